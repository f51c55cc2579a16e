"""Calls of LangChain's tools as operations for the gate."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, ToolException

from lockgate.agent.tool_node import edit_note
from lockgate.compat.langchain.injection import Site
from lockgate.compat.langchain.runnables import run_config
from lockgate.core.errors import CallRefused, ToolError
from lockgate.core.labels import Labels
from lockgate.core.messages import ToolCall
from lockgate.gate.calls import DirectCall, ModelsCall, as_text
from lockgate.gate.operation import Kept, Operation
from lockgate.gate.reveal import reveal
from lockgate.gate.scope import Scope, SubScope
from lockgate.gate.secrets.injection import Secret
from lockgate.graph.frame import current_task
from lockgate.graph.types import Command, Overwrite, Send
from lockgate.isolation.drivers import Driver

if TYPE_CHECKING:
    from lockgate.compat.langchain.tools import LangChainTool

CONTROL_TYPES = (Command, Send, Overwrite)

cleared: ContextVar[BaseTool | None] = ContextVar("lockgate_cleared_tool", default=None)
"""The tool whose next `run` is the call that the gate has just let through."""


class ToolInvocationError(ToolException):
    """A model gave a tool arguments that do not fit.

    `source` is the validator's own error, and `filtered_errors` are those of its details that the model can put right.
    """

    def __init__(
        self, tool_name: str, source: Exception, tool_kwargs: dict[str, Any], filtered_errors: list[Any] | None = None
    ) -> None:
        self.tool_name, self.source = tool_name, source
        self.tool_kwargs, self.filtered_errors = tool_kwargs, filtered_errors
        problems = "\n".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in filtered_errors or ()) or source
        self.message = (
            f"Error invoking tool {tool_name!r} with kwargs {tool_kwargs} with error:\n {problems}\n"
            " Please fix the error and try again."
        )
        super().__init__(self.message)


class LangChainCall(DirectCall):
    """A call whose result is what the tool gives. With a `site` it is a model's, and that is a message or a command.

    A model cannot set the tool's hidden arguments. Code that calls the tool itself can.
    """

    def __init__(self, tool: LangChainTool, given: Mapping[str, Any], site: Site | None = None) -> None:
        self._own, self._site, self._chosen = tool, site, tool.chosen(given)
        self._injected = tool.injected(site) if site else {k: v for k, v in given.items() if k in tool.hidden}
        self._injected = {k: v for k, v in self._injected.items() if k not in tool.secrets}
        plain = {} if site else {k: v for k, v in self._injected.items() if isinstance(v, str | int | float)}
        super().__init__(tool, self._chosen | plain)
        self.by_model = site is not None

    @property
    def secrets(self) -> Mapping[str, Secret]:
        return self._own.secrets

    def _secret_values(self, body: Scope) -> dict[str, str]:
        return {name: secret.injector(body) for name, secret in self.secrets.items()}

    def validate(self, edit: Mapping[str, Any] | None) -> None:
        self._passed = self._chosen if edit is None else self._own.chosen(edit)
        try:
            self.arguments = self._own.check(self._passed, self._injected)
        except ToolInvocationError as error:
            self.args = reveal(self._passed)
            raise CallRefused(error.message) from None
        self.args = self.arguments.shown

    def fault(self) -> ToolInvocationError | None:
        """What is wrong with the arguments, if anything. A refusal that is replayed holds only its text."""
        try:
            self._own.check(self._chosen, self._injected)
        except ToolInvocationError as error:
            return error
        return None

    def excuse(self, fault: ToolInvocationError) -> str | None:
        """The answer to invalid arguments that the tool's own `handle_validation_error` gives, if it has one."""
        handler: Any = self._own.inner.handle_validation_error
        if callable(handler):
            return str(handler(fault.source))
        return "Tool input validation error" if handler is True else handler or None

    async def execute(self, body: SubScope, driver: Driver) -> Any:
        inner, is_async = self._own.inner, self._own.runs_async(driver)
        input = self._passed | self._injected | self._secret_values(body)
        if self._site is not None:
            input = {"type": "tool_call", "name": self.name, "args": input, "id": self._site.call_id or ""}
        start = partial(inner.ainvoke if is_async else inner.invoke, input, run_config())
        token = cleared.set(inner)
        try:
            return await self._bounded(start, is_async, body, driver)
        finally:
            with suppress(ValueError):  # A stream that is dropped is closed from another context.
                cleared.reset(token)

    def _labelled(self, value: object) -> tuple[Any, Labels]:
        if not isinstance(value, ToolMessage):
            return super()._labelled(value)
        # LangChain has made text of the result, so one with no words in it is told by reading it back.
        content: Any = value.content
        with suppress(ValueError, TypeError, RecursionError):
            content = json.loads(content)
        return value, super()._labelled((content, value.artifact))[1]


class AgentsCall(ModelsCall):
    """An `Agent`'s call of a LangChain tool. Its result is text."""

    def __init__(self, tool: LangChainTool, call: ToolCall) -> None:
        super().__init__(tool, call)
        self._own, self._site = tool, Site(current_task("A tool").input(), call.id)

    @property
    def secrets(self) -> Mapping[str, Secret]:
        return self._own.secrets

    def _accept(self, given: Mapping[str, Any], text: str | None = None) -> None:
        self._inner = LangChainCall(self._own, given, self._site)
        try:
            self._inner.validate(None)
        finally:
            self.args = self._inner.args
        self.arguments = self._inner.arguments

    async def execute(self, body: SubScope, driver: Driver) -> ToolMessage:
        result = await self._inner.execute(body, driver)
        if not isinstance(result, ToolMessage):
            raise ToolError(f"{self.name} ran, but returned a Command, which an Agent cannot follow. Use create_agent.")
        if result.status == "error":
            raise ToolError(result.text)
        return result

    def keep(self, value: Any, scope: Scope) -> Kept:
        if not isinstance(value, ToolMessage):  # A person has said what the call came to.
            return super().keep(value, scope)
        content = value.content
        text = content if isinstance(content, str) else str(value.text) or content
        return super().keep(text, scope)._replace(labels=self._inner._labelled(value)[1])


def as_answer(result: Any, call: Operation, call_id: str) -> Any:
    """A result as the answer to a model's call. It may be a bare value, if a person gave it for an unknown outcome."""
    parts = result if isinstance(result, list) and result else [result]
    if not all(isinstance(part, ToolMessage | Command) for part in parts):
        result = ToolMessage(as_text(result), tool_call_id=call_id, name=call.name)
    if isinstance(result, ToolMessage) and call.edited is not None:
        note, content = edit_note(call.edited), result.content
        result.content = content + note if isinstance(content, str) else [*content, {"type": "text", "text": note}]
    return result
