"""Application code around an agent's model and tool calls. What a hook gives back has yet to pass the gate."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, TypeAlias, TypeVar

from lockgate.core.errors import ToolError, UsageError, WrongType, describe, did_you_mean
from lockgate.core.messages import Message, MessageLike, ToolCall, to_messages
from lockgate.core.redaction.known import redact
from lockgate.core.users import User
from lockgate.gate.run import new_id
from lockgate.gate.scope import Scope, SubScope
from lockgate.graph.frame import Task
from lockgate.isolation.drivers import Driver, is_async_callable

T = TypeVar("T")

Purpose: TypeAlias = Literal["reply", "summary", "check"]
Perhaps: TypeAlias = T | Awaitable[T | None] | None

_POINTS = ("before_model", "after_model", "before_tool", "after_tool")


@dataclass(frozen=True, slots=True)
class HookContext:
    """What a hook is told of its run.

    `deps` is the run's `context`. `purpose` is what the model is called for: a `reply`, a `summary` or a `check`.
    """

    deps: Any
    user: User
    thread: str
    agent: str
    purpose: Purpose


class Hooks:
    """Code to run around an agent's model and tool calls.

    Subclass it, and write any of the four methods, sync or async. Returning None changes nothing.
    """

    only_observes = False
    """Set it if `after_model` never changes a reply, so that replies are still streamed as they come."""

    def before_model(self, ctx: HookContext, messages: list[Message]) -> Perhaps[Sequence[MessageLike]]:
        """Give the messages to send in place of these. The thread keeps its own."""
        return None

    def after_model(self, ctx: HookContext, reply: Message) -> Perhaps[Message | str]:
        """Give the reply to keep in place of this one. Text replaces all of it, calls too."""
        return None

    def before_tool(self, ctx: HookContext, call: ToolCall) -> Perhaps[Mapping[str, Any]]:
        """Give the arguments to use in place of the call's own, or raise `ToolError` to refuse it."""
        return None

    def after_tool(self, ctx: HookContext, call: ToolCall, result: Message) -> Perhaps[str]:
        """Give the text that the model reads in place of the result's. The thread's labels stay."""
        return None


class HookChain:
    """An agent's hooks, by the point that they act at. Each gets what the one before it gave."""

    def __init__(self, hooks: Iterable[Hooks]) -> None:
        given = list(hooks) if isinstance(hooks, Iterable) else None
        if given is None or not all(isinstance(hook, Hooks) for hook in given):
            raise WrongType(f"hooks must be a list of instances of Hooks subclasses, not {hooks!r}.")
        for hook in given:
            _check_spelling(hook)
        self.at = {point: [getattr(hook, point) for hook in given if _has(hook, point)] for point in _POINTS}
        self.holds_back_text = any(_has(hook, "after_model") and not hook.only_observes for hook in given)


class HookCalls:
    """Runs a chain within one task. Each call has a scope of its own, so its effects shift no other's number."""

    def __init__(self, chain: HookChain, task: Task, driver: Driver, scope: Scope | None = None) -> None:
        self._at, self._task, self._driver, self._scope = chain.at, task, driver, scope or task
        self._holds_back_text, self._count = chain.holds_back_text, 0

    async def before_model(self, messages: list[Message], purpose: Purpose) -> list[Message]:
        """The messages to send."""
        for hook in self._at["before_model"]:
            if (given := await self._call(hook, list | tuple, "a list", list(messages), purpose=purpose)) is not None:
                messages = to_messages(list(given))
        return messages

    async def after_model(self, reply: Message) -> Message:
        """The reply to keep."""
        for hook in self._at["after_model"]:
            if (given := await self._call(hook, Message | str, "text or a Message", reply)) is None:
                continue
            if not self._holds_back_text:
                raise UsageError(f"{_name(hook)} changed a reply, but only_observes is set. Take one of those out.")
            reply = Message("assistant", given) if isinstance(given, str) else _as_reply(given, hook)
        return reply

    async def before_tool(self, call: ToolCall) -> ToolCall | str:
        """The call to make, or why it is refused."""
        from pydantic_core import to_jsonable_python

        for hook in self._at["before_tool"]:
            try:
                given = await self._call(hook, Mapping, "a dict of all the arguments", call)
            except ToolError as refusal:
                return f"{describe(refusal)} It did not run."
            if given is not None:
                call = replace(call, arguments=json.dumps(dict(given), default=to_jsonable_python))
        return call

    async def after_tool(self, call: ToolCall, result: Message) -> Message:
        """The result to keep."""
        for hook in self._at["after_tool"]:
            if (given := await self._call(hook, str, "text", call, result)) is not None:
                result = replace(result, content=redact(given))
        return result

    async def _call(
        self, hook: Callable[..., Any], kind: Any, wanted: str, *args: Any, purpose: Purpose = "reply"
    ) -> Any:
        task, self._count = self._task, self._count + 1
        context = HookContext(task.deps, task.run.user, task.run.thread, task.frame.plan.name, purpose)
        task.run.log.flush()  # The step before may be waiting to share a commit, and a hook can take any time.
        with SubScope(self._scope, f"{self._scope.place.key}|hook{self._count}"):
            given = await self._driver.result_of(partial(hook, context, *args), is_async_callable(hook))
        if given is not None and not isinstance(given, kind):
            raise WrongType(f"{_name(hook)} returned a {type(given).__name__}. Return {wanted}, or None.")
        return given


def _has(hook: Hooks, point: str) -> bool:
    return getattr(getattr(hook, point), "__func__", None) is not getattr(Hooks, point)


def _check_spelling(hook: Hooks) -> None:
    """A guard under a misspelt name would never run, and nobody would notice."""
    for name in dir(type(hook)):
        if name.startswith(("before_", "after_")) and name not in _POINTS:
            raise UsageError(
                f"{type(hook).__name__}.{name} would never be called. "
                f"The hooks are {', '.join(_POINTS)}.{did_you_mean(name, _POINTS)}"
            )


def _as_reply(message: Message, hook: Callable[..., Any]) -> Message:
    if message.role != "assistant":
        raise UsageError(f"{_name(hook)} returned a {message.role} message. Return an assistant's, or text.")
    calls = (call if call.id else replace(call, id=f"call_{new_id()}") for call in message.tool_calls)
    return replace(message, tool_calls=tuple(calls))


def _name(hook: Callable[..., Any]) -> str:
    return str(getattr(hook, "__qualname__", hook))
