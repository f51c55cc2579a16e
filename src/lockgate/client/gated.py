"""A served graph as a tool: what the gate runs for it, and how a pause there becomes a pause here."""

from __future__ import annotations

import asyncio
import hashlib
import inspect
import logging
import threading
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Annotated, Any

from lockgate.client.errand import Address, Errand, Standing
from lockgate.client.sending import RunOptions
from lockgate.core.errors import LockgateError, ToolError
from lockgate.core.redaction.redactor import MIN_LENGTH
from lockgate.core.requests import Request
from lockgate.core.text import show_call
from lockgate.gate.parameters import Context
from lockgate.gate.questions import interrupt
from lockgate.gate.scope import SubScope
from lockgate.gate.secrets.injection import Secret
from lockgate.gate.secrets.shield import current_shield
from lockgate.gate.tools import Tool, ToolOptions
from lockgate.gate.traits import Traits
from lockgate.graph.types import Command
from lockgate.isolation.drivers import Driver, Overdue
from lockgate.isolation.halt import GRACE_SECONDS, Halted

_TRAITS = Traits(links="inert", outlives_turn=False)
"""A model there could build a link from what it was sent. And a call that may pause needs its turn to wait in."""

_CALL_OFF_SECONDS = 10.0

log = logging.getLogger("lockgate.client")


class RemoteTool(Tool[..., Any]):
    """`fn` is the tool outside a run. Within one, `order` makes a run of its arguments, and `read` a result of that.

    Its result is never trusted. It is idempotent since a repeat finds the first run again.
    """

    def __init__(
        self,
        fn: Callable[..., Any],
        address: Address,
        api_key: Secret | str | None,
        order: Callable[..., tuple[Any, RunOptions]],
        read: Callable[[Any], Any],
        options: ToolOptions,
    ) -> None:
        super().__init__(_with_injected(fn, api_key), **options, idempotent=True, traits=_TRAITS)  # type: ignore[misc]
        self._address, self._api_key, self._order, self._read = address, api_key, order, read
        self.native = self._run

    async def _run(self, values: Mapping[str, Any], body: SubScope, driver: Driver) -> Any:
        given: dict[str, Any] = self.parameters.invoke(dict, values, body)
        key, api_key = given.pop("ctx").idempotency_key, given.pop("api_key", self._api_key)
        if isinstance(self._api_key, str) and len(self._api_key) >= MIN_LENGTH:
            current_shield().learn(self._api_key, self.name)
        input, options = self._order(**given)
        errand = Errand(self.name, self._address, api_key, key, options, is_new=_is_new(body))
        standing, asked = await self._await(partial(errand.begin, input), errand, body, driver), Counter[str]()

        def ask(about: str, value: Any) -> Any:
            """Each question has a place of its own, since a later entry does not meet the earlier ones again."""
            asked[about := f"{standing.run}\0{about}"] += 1
            place = hashlib.blake2b(f"{about}\0{asked[about]}".encode(errors="replace"), digest_size=8).hexdigest()
            with SubScope(body, f"{body.key}|{place}"):
                return interrupt(value)

        while standing.state.next or standing.state.interrupts:
            standing = await self._await(self._after_pause(errand, standing, ask), errand, body, driver)
        return self._read(standing.state.values)

    def _after_pause(
        self, errand: Errand, standing: Standing, ask: Callable[[str, Any], Any]
    ) -> Callable[[], Awaitable[Standing]]:
        """Put a pause to a person here. Only answers to questions are passed on: a call is approved where it runs."""
        waiting, where = standing.state.interrupts, f"{self.name}, in thread {errand.thread} at {self._address.url},"
        if questions := [one for one in waiting if not isinstance(one.value, Request)]:
            if not all(one.id for one in questions):  # An older server, which takes one bare answer.
                return partial(errand.go_on, standing, Command(resume=ask("", questions[0].value)))
            return partial(
                errand.go_on, standing, Command(resume={one.id: ask(one.id, one.value) for one in questions})
            )
        if waiting:
            calls = "; ".join(f"request {one.id}, about {show_call(one.value.tool, one.value.args)}" for one in waiting)
            ask("calls", f"{where} waits for an answer to {calls}. Answer on that server, then answer this to go on.")
            return errand.look
        ask("breakpoint", f"{where} has paused before {', '.join(standing.state.next)}. Answer this to go on.")
        return partial(errand.go_on, standing, None)

    async def _await(
        self, work: Callable[[], Awaitable[Standing]], errand: Errand, body: SubScope, driver: Driver
    ) -> Standing:
        account = body.account
        timeout = account.tool_timeout(self.timeout)
        try:
            standing: Standing = await driver.bounded(work, True, min(timeout, account.seconds_left()), body.run.halt)
        except Overdue:
            await _call_off(errand, self.name, driver, _CALL_OFF_SECONDS if timeout < account.seconds_left() else 0)
            raise ToolError(
                f"{self.name} was given up after {timeout:g} seconds. It may have done part of its work."
            ) from None
        except (Halted, KeyboardInterrupt, asyncio.CancelledError):
            await _call_off(errand, self.name, driver, GRACE_SECONDS)
            raise
        except GeneratorExit:
            await _call_off(errand, self.name, driver, 0)
            raise
        return standing


async def _call_off(errand: Errand, name: str, driver: Driver, patience: float) -> None:
    """On a thread of its own, which outlives the run and its event loop, and which the process waits for."""
    mailbox = driver.mailbox()

    def cancel() -> None:
        try:
            asyncio.run(asyncio.wait_for(errand.call_off(), _CALL_OFF_SECONDS))
        except (LockgateError, TimeoutError) as error:
            log.warning("The run of %s in thread %s could not be cancelled. %s", name, errand.thread, error)
        finally:
            mailbox.put()

    threading.Thread(target=cancel, name="lockgate-cancel", daemon=False).start()
    if patience:
        await mailbox.get(patience)


def _is_new(body: SubScope) -> bool:
    """Whether this is the first attempt at the call."""
    entry = body.run.log.state.entry(body.place.ns, body.key)
    assert entry is not None
    was_approved = entry.before == "answered" and entry.ask is not None and entry.ask.kind == "approval"
    return entry.before == "new" or (was_approved and entry.result is None)


def _with_injected(fn: Callable[..., Any], api_key: Secret | str | None) -> Callable[..., Any]:
    """`fn`, declaring as well what the gate is to fill in."""
    hints: dict[str, Any] = {"ctx": Context[Any]}
    if isinstance(api_key, Secret):
        hints["api_key"] = Annotated[str, api_key]

    def call(*args: Any, **kwargs: Any) -> Any:
        return fn(*args, **kwargs)

    own = inspect.signature(fn, eval_str=True)
    added = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=hint) for name, hint in hints.items()]
    signature = own.replace(parameters=[*own.parameters.values(), *added])
    call.__annotations__ = {p.name: p.annotation for p in signature.parameters.values()}
    vars(call)["__signature__"] = signature
    return call
