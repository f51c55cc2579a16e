"""Tool calls as operations for the gate: one that a model asked for, and one that code made directly."""

from __future__ import annotations

import hashlib
import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from lockgate.core.errors import CallRefused, CodecError, ToolError, describe
from lockgate.core.labels import Labels
from lockgate.core.messages import ToolCall
from lockgate.core.redaction.known import redact
from lockgate.gate.cells import redact_json
from lockgate.gate.decision import is_action
from lockgate.gate.labels import Intake, has_free_text
from lockgate.gate.operation import Kept, Operation
from lockgate.gate.previews import Preview
from lockgate.gate.reveal import reveal
from lockgate.gate.scope import Scope, SubScope
from lockgate.gate.uncertainty import ToolTimeout
from lockgate.isolation.drivers import Driver, Overdue, is_async_callable
from lockgate.journal.codec import PLAIN
from lockgate.journal.records import Previewed

if TYPE_CHECKING:
    from lockgate.gate.tools import Tool

_spell = json.JSONEncoder(sort_keys=True).encode


class _ToolOperation(Operation):
    tool: Tool[..., Any]

    def __init__(self, tool: Tool[..., Any], spelled: str) -> None:
        self.tool, self.name, self.effect, self.approvers = tool, tool.name, tool.effect, tool.approvers
        self.category = "action" if is_action(tool.effect) else "tool"
        self.idempotent = tool.idempotent or self.category == "tool"
        self.call, self.links = fingerprint(tool.name, spelled), tool.traits.links

    @property
    def fn(self) -> Callable[..., Any]:
        """The function that this call runs."""
        return self.tool.fn

    async def preview(self, scope: Scope, driver: Driver) -> Preview | None:
        if (preview := self.tool.preview) is None:
            return None
        _count_preview(self.name, scope)
        try:
            named = self.tool.parameters.for_preview(preview, self.arguments.values, scope)
            given = await self._bounded(partial(preview, **named), is_async_callable(preview), scope, driver)
            text, fact = given if isinstance(given, Preview) else (given, None)
            _spell(fact)  # One that cannot be recorded is a failure of the preview.
            return Preview(str(text), fact)
        except CallRefused:
            raise
        except Exception as error:
            if not self.tool.traits.needs_preview:
                return Preview(f"The preview failed ({describe(error)}).")
            if isinstance(error, ToolError) and not isinstance(error, ToolTimeout):
                raise CallRefused(str(error)) from None
            raise CallRefused(
                f"{self.name} did not run, since its preview failed and nobody can approve it unseen "
                f"({describe(error).rstrip('.')}). Call it again by itself, or tell the user."
            ) from None

    async def execute(self, body: SubScope, driver: Driver) -> Any:
        tool, values = self.tool, self.arguments.values
        if tool.native is not None:
            return await tool.native(values, body, driver)
        if not tool.isolate:
            call = partial(tool.parameters.invoke, self.fn, values, body)
            return await self._bounded(call, tool.is_async, body, driver)
        from lockgate.gate.isolated.outside import in_worker

        with in_worker(tool, self.fn, body, wants_text=self.by_model) as remote:
            return await self._bounded(partial(tool.parameters.invoke, remote, values, body), False, body, driver)

    async def _bounded(self, fn: Callable[[], Any], is_async: bool, scope: Scope, driver: Driver) -> Any:
        account = scope.account
        timeout = account.tool_timeout(self.tool.timeout)
        try:
            value = await driver.bounded(fn, is_async, min(timeout, account.seconds_left()), scope.run.halt)
        except Overdue:
            account.seconds_left()
            raise ToolTimeout(f"{self.name} timed out after {timeout:g} seconds.") from None
        if type(value) is str:
            return value
        # A wrapper can hand back work that has yet to be done. That too belongs inside the gate.
        if inspect.iscoroutine(value):
            return await self._bounded(lambda: value, True, scope, driver)
        if isinstance(value, Iterator):
            return await self._bounded(partial(list, value), False, scope, driver)
        return value

    def error_labels(self) -> Labels:
        own = (self.name,)
        return Labels(() if self.tool.traits.reach == "nowhere" else own, own if self.tool.private else ())

    def _labelled(self, value: object) -> tuple[Any, Labels]:
        """A result without its `Untrusted` wrappers, and its labels."""
        intake = None if type(value) is str else Intake()
        value = intake.unwrap(value) if intake else value
        taints = not self.tool.trusted and (intake is None or has_free_text(value))
        own = Labels((self.name,) if taints else (), (self.name,) if self.tool.private else ())
        return value, own.union(intake.labels) if intake else own

    def _accept(self, given: Mapping[str, Any], text: str | None = None) -> None:
        try:
            self.arguments = self.tool.parameters.validate(given, text)
        except CallRefused:
            self.args = reveal(given)
            raise
        self.args = self.arguments.shown


class ModelsCall(_ToolOperation):
    """A call that a model asked for. Its result is the text that the model will read, even if it fails."""

    error_is_result = by_model = True

    def __init__(self, tool: Tool[..., Any], call: ToolCall) -> None:
        self._call, self._fault = call, ""
        try:
            self._given = call.parse()
            spelled = _spell(self._given)
        except (ValueError, RecursionError) as error:
            self._fault, spelled = str(error), call.arguments
        super().__init__(tool, spelled)

    @property
    def fn(self) -> Callable[..., Any]:
        return self.tool.views.for_model if self.tool.views else self.tool.fn

    def validate(self, edit: Mapping[str, Any] | None) -> None:
        if edit is not None:
            return self._accept(edit)
        if self._fault:
            raise CallRefused(
                f"The arguments for {self.name} are not a valid JSON object ({self._fault}). "
                "It did not run. Call it again with complete JSON."
            )
        return self._accept(self._given, self._call.arguments.strip())

    def keep(self, value: Any, scope: Scope) -> Kept:
        value, labels = self._labelled(value)
        text = redact(as_text(value)) if isinstance(value, str) else redact_json(self._as_json(value))
        return Kept(text, PLAIN.encode(text, f"the result of {self.name}"), labels)

    def _as_json(self, value: object) -> str:
        return as_text(value)


class DirectCall(_ToolOperation):
    """A call that a node or another tool made. Its result is the value itself."""

    def __init__(self, tool: Tool[..., Any], given: Mapping[str, Any]) -> None:
        self._given = given
        super().__init__(tool, _spell(reveal(given)))

    def validate(self, edit: Mapping[str, Any] | None) -> None:
        self._accept(self._given if edit is None else edit)

    def keep(self, value: Any, scope: Scope) -> Kept:
        value, labels = self._labelled(value)
        try:
            encoded = (self.tool.codec | scope.codec).encode(value, f"the result of {self.name}")
        except CodecError as error:
            # The call has happened, and that must be recorded even if its result cannot be.
            return Kept(value, None, labels, error=error if scope.run.resumable else None)
        return Kept(value, encoded, labels)

    def replay(self, encoded: bytes | None, scope: Scope) -> Any:
        if encoded is None:
            raise CodecError(
                f"{self.name} has already run here, but its result could not be stored. "
                "Make it return plain data, and give the thread new input."
            )
        return (self.tool.codec | scope.codec).decode(encoded, f"the result of {self.name}")


class Impossible(Operation):
    """A call that cannot be made. It goes to the gate all the same, so that its refusal is on record."""

    category = "tool"

    def __init__(self, call: ToolCall, reason: str) -> None:
        self.name, self.call, self._reason = call.name, fingerprint(call.name, call.arguments), reason

    def validate(self, edit: Mapping[str, Any] | None) -> None:
        raise CallRefused(self._reason)

    async def execute(self, body: SubScope, driver: Driver) -> Any:
        raise CallRefused(self._reason)


def _count_preview(name: str, scope: Scope) -> None:
    """A preview does work that nobody has approved, so a run may have only as many as it may have tool calls."""
    log, account = scope.run.log, scope.account
    with log.lock:
        assert log.state.run is not None
        account.reserve_preview(log.state.run)
        scope.record(Previewed(name))


def fingerprint(name: str, spelled: str) -> bytes:
    """What tells one call from another."""
    return hashlib.blake2b(f"{name}\0{spelled}".encode(errors="surrogatepass"), digest_size=16).digest()


def as_text(value: object) -> str:
    """A result as a model reads it: text as it is, and anything else as JSON."""
    if isinstance(value, str):
        return str.__str__(value)  # A plain `str`, also of a subclass.
    from pydantic_core import to_json

    try:
        return to_json(value, fallback=str).decode()
    except ValueError:
        return repr(value)
