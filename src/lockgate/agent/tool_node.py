"""`ToolNode`: runs the tool calls in a conversation's last message, each through the gate."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Literal, TypeVar

from lockgate.agent.events import announce
from lockgate.agent.results import ToolCalled, ToolReturned
from lockgate.core.adapters import adapter
from lockgate.core.errors import JournalError, ToolError, UsageError, did_you_mean
from lockgate.core.messages import Message, ToolCall, to_message
from lockgate.core.model import ToolSpec
from lockgate.core.text import show_call, show_value
from lockgate.gate.calls import Impossible
from lockgate.gate.gate import perform
from lockgate.gate.operation import Operation
from lockgate.gate.reveal import reveal
from lockgate.gate.scope import Scope, SubScope, effect_key
from lockgate.gate.standing import edited_arguments
from lockgate.gate.tools import Effects, Tool, with_callees
from lockgate.gate.toolsets import as_tools
from lockgate.gate.uncertainty import why_no_result
from lockgate.graph.frame import Task
from lockgate.graph.loop import run_all
from lockgate.graph.plan import Attendant, NativeNode
from lockgate.graph.types import END
from lockgate.isolation.drivers import Driver
from lockgate.journal.codec import DISPLAY, PLAIN
from lockgate.journal.state import Entry, ThreadState

T = TypeVar("T")


class ToolNode(NativeNode):
    """A node that answers each tool call of the last message with one tool message.

    The calls run side by side. A call that fails or is refused gets the reason as its answer.
    `effects` declares, by name, tools that do not declare themselves.
    """

    opens_with_effect = _announces = True

    def __init__(
        self,
        tools: Iterable[Any],
        *,
        effects: Effects | None = None,
        name: str = "tools",
        messages_key: str = "messages",
    ) -> None:
        self.name, self._key = name, messages_key
        self.tools_by_name = as_tools(tools, effects)
        self._specs = tuple(tool.spec for tool in self.tools_by_name.values())

    async def run_as_node(self, input: Any, task: Task, driver: Driver) -> Any:
        request = _last_message(input, self._key)
        scopes = [SubScope(task, key) for key in call_keys(task.place.key, request.tool_calls)]
        if len(scopes) == 1:
            scopes[0].commit_follows = task.frame.may_share_commits
        answer = partial(self._answer, request, task)
        calls = list(zip(request.tool_calls, self.planned(input), strict=True))
        return {self._key: await answer_all(answer, calls, scopes, driver)}

    def planned(self, input: Any) -> Sequence[ToolCall | str]:
        """For each call that the last message asks for, the call to make, or why none is made.

        :meta private:
        """
        return _last_message(input, self._key).tool_calls

    def offered(self, scope: Scope) -> Sequence[ToolSpec]:
        """The tools to tell a model of: all but those that it could never call here.

        :meta private:
        """
        tools = self.tools_by_name.values()
        hidden = hidden_from(scope, with_callees(tools))
        return [tool.spec_without(hidden) for tool in tools if tool.name not in hidden] if hidden else self._specs

    def gated_tools(self) -> Iterable[Tool[..., Any]]:
        return self.tools_by_name.values()

    def attendant(self, task: Task, driver: Driver) -> Attendant:
        return Announcer(task)

    def settle(self, task: Task) -> Any:
        state, calls = task.frame.state, _last_message(task.input(), self._key).tool_calls
        answers = []
        for call, key in zip(calls, call_keys(task.place.key, calls), strict=True):
            entry = entry_of_call(task, key)
            edited = edited_arguments(entry, DISPLAY) if entry else None
            if entry and entry.status == "ok" and entry.result and isinstance(entry.result.value, bytes):
                answers.append(_message(call, PLAIN.decode(entry.result.value, f"the result of {call.name}"), edited))
            else:
                why = why_no_result(entry) + (_left_waiting(state) if entry and entry.category == "agent" else "")
                why += _made_through(task, key) if entry and self._has_callees(call.name) else ""
                answers.append(_message(call, why, edited, error=not (entry and entry.status == "moved")))
        return {self._key: answers}

    async def _answer(
        self, request: Message, task: Task, planned: tuple[ToolCall, ToolCall | str], scope: SubScope, driver: Driver
    ) -> Message:
        call, made = planned
        op = Impossible(call, made) if isinstance(made, str) else self._operation(request, made, scope)
        is_news = task.frame.reporter and self._announces and not _is_answered(entry_of_call(task, scope.key))
        try:
            text, error = await perform(op, scope, driver), False
        except Exception as failure:
            # The model can do nothing about a broken journal, or about a sub-agent's unreachable model.
            if isinstance(failure, JournalError) or (op.category == "agent" and not isinstance(failure, ToolError)):
                raise
            text, error = op.explain(failure), True
        message = _message(call, text, op.edited, error=error)
        if is_news:
            announce(task, ToolReturned, call, message)
        return message

    def _has_callees(self, name: str) -> bool:
        return name in self.tools_by_name and bool(self.tools_by_name[name].callees)

    def _operation(self, request: Message, call: ToolCall, scope: Scope) -> Operation:
        tool = self.tools_by_name.get(call.name)
        if tool is None:
            names = [spec.name for spec in self.offered(scope)]
            known = f"The tools are: {', '.join(names)}." if names else "There are none."
            return Impossible(call, f"There is no tool {call.name!r}. {known}{did_you_mean(call.name, names)}")
        if request.incomplete and call is request.tool_calls[-1] and not call.arguments.strip():
            return Impossible(
                call, "The reply was cut off before this call's arguments. It did not run. Call it again."
            )
        return tool.operation(call)


class Announcer(Attendant):
    """Tells whoever streams the run of the calls that are made through a tool, as of any others."""

    def __init__(self, task: Task) -> None:
        self.task = task

    def called(self, call: ToolCall) -> None:
        announce(self.task, ToolCalled, call)

    def returned(self, call: ToolCall, result: Message) -> None:
        announce(self.task, ToolReturned, call, result)


def call_keys(key: str, calls: Sequence[object]) -> list[str]:
    """The key of each call's scope, within the scope that has this key."""
    return [effect_key(key, index) for index in range(len(calls))]


def entry_of_call(task: Task, key: str) -> Entry | None:
    """What the journal knows of the call whose scope has this key."""
    return task.frame.state.entry(task.place.ns, effect_key(key, 0))


async def answer_all(
    answer: Callable[..., Awaitable[T]], calls: Sequence[Any], scopes: Sequence[Scope], driver: Driver, width: int = 0
) -> list[T]:
    """`answer(call, scope, driver)` for each call, side by side.

    The scopes are all made first, so that no call is decided on what another has read in the meantime.
    """
    if len(calls) <= 1:
        return [await answer(calls[0], scopes[0], driver)] if calls else []
    answers: dict[int, T] = {}

    async def job(index: int, driver: Driver) -> None:
        answers[index] = await answer(calls[index], scopes[index], driver)

    jobs = [partial(job, index) for index in range(len(calls))]
    await run_all(jobs, driver, int(width or scopes[0].account.cap("concurrency")))
    return [answers[index] for index in range(len(calls))]


def hidden_from(scope: Scope, tools: Iterable[Tool[..., Any]]) -> frozenset[str]:
    """The names of those tools that could never be called here, and that a model is therefore not told of."""
    authority, run = scope.authority, scope.run.log.state.run
    assert run is not None
    assert run.terms is not None
    if not authority.policies and not run.terms.withheld and run.terms.only is None:
        return frozenset()
    return frozenset(tool.name for tool in tools if authority.hides(tool, scope.run.user, run))


def tools_condition(state: Any, messages_key: str = "messages") -> Literal["tools", "__end__"]:
    """A conditional edge: to the node "tools" if the last message calls any, and otherwise to END."""
    return "tools" if _last_message(state, messages_key).tool_calls else END


def _last_message(state: Any, key: str) -> Message:
    messages = state.get(key) if isinstance(state, dict) else getattr(state, key, None)
    if messages and isinstance(last := messages[-1], Message):
        return last
    if messages and adapter("message", type(last)):
        return to_message(last)
    raise UsageError(f"There are no messages under the state key {key!r}. Use MessagesState, or set messages_key.")


def _is_answered(entry: Entry | None) -> bool:
    return entry is not None and entry.status in ("ok", "error", "refused")


def _left_waiting(state: ThreadState) -> str:
    """What to add about a sub-agent that was cut short, if calls wait for staff."""
    calls = [show_call(call.name, json.loads(call.args)) for call in state.deferred.values() if call.moved]
    return f" These calls wait for approval, and their outcome will follow: {', '.join(calls)}." if calls else ""


def _made_through(task: Task, key: str) -> str:
    """What to add about a call that was cut short, through which a model has made others."""
    state, within = task.frame.state, f"{effect_key(key, 0)}|"
    inner = [entry for at, entry in state.entries[task.place.ns].items() if at.startswith(within)]
    count = sum(entry.category in ("action", "agent") for entry in inner)
    begun = f" It had begun {count} of its actions, which may stand. Do not repeat those." if count else ""
    return begun + _left_waiting(state)


def edit_note(edited: Mapping[str, Any]) -> str:
    """What to add to a result, so that the model knows which call it is the result of."""
    return f"\n(The approver changed the arguments to {show_value(reveal(edited))}.)"


def _message(call: ToolCall, text: str, edited: Mapping[str, Any] | None, *, error: bool = False) -> Message:
    if edited is not None:
        text += edit_note(edited)
    return Message("tool", text, tool_call_id=call.id, name=call.name, error=error)
