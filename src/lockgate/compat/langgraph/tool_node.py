"""LangGraph's `ToolNode`: its inputs, outputs and errors, with each call through the gate."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict

from langchain_core.messages import AIMessage, RemoveMessage, ToolMessage
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langchain_core.tools import tool as langchain_tool

from lockgate.agent.tool_node import answer_all, call_keys, entry_of_call, hidden_from
from lockgate.compat.langchain.injection import CallScope, Site
from lockgate.compat.langchain.messages import as_langchain, with_id
from lockgate.compat.langchain.runnables import types_in
from lockgate.compat.langchain.tool_calls import CONTROL_TYPES, LangChainCall, as_answer
from lockgate.compat.langchain.tools import LangChainTool
from lockgate.compat.langgraph.routing import messages_in
from lockgate.compat.langgraph.tool_errors import Handling, error_handler, only_invalid_arguments
from lockgate.core.errors import (
    CallRefused,
    JournalError,
    LimitReached,
    ToolError,
    Unsupported,
    UsageError,
)
from lockgate.core.labels import Labels
from lockgate.core.messages import ToolCall
from lockgate.gate.calls import DirectCall, Impossible, ModelsCall, as_text
from lockgate.gate.gate import perform
from lockgate.gate.operation import Kept, Operation
from lockgate.gate.reveal import reveal
from lockgate.gate.scope import Pause, Scope, SubScope, current, effect_key
from lockgate.gate.tools import Effects, Tool
from lockgate.gate.toolsets import as_tools
from lockgate.gate.uncertainty import why_no_result
from lockgate.graph.builder import StateGraph
from lockgate.graph.frame import Task, task_of
from lockgate.graph.functions import named_in
from lockgate.graph.messages import REMOVE_ALL_MESSAGES
from lockgate.graph.plan import NativeNode
from lockgate.graph.types import START, Command, Send
from lockgate.isolation.drivers import ASYNC, SYNC, Driver, finish
from lockgate.isolation.halt import Halted

Call = Mapping[str, Any]


class ToolNode(NativeNode, Runnable[Any, Any]):
    """Runs the tool calls of the last AI message side by side, and answers each.

    Args:
        tools: LangChain's tools, Lockgate's, or plain functions.
        effects: By a tool's name: its effect, or the options of `lockgate.tool`. An undeclared tool always asks.
        handle_tool_errors: Which errors go back to the model. By default, only invalid arguments. A rejection, a
            timeout and a `ToolError` always do.
        messages_key: The state key that holds the conversation.
    """

    name: str

    def __init__(
        self,
        tools: Sequence[Any],
        *,
        effects: Effects | None = None,
        name: str = "tools",
        tags: Sequence[str] | None = None,
        handle_tool_errors: Handling = only_invalid_arguments,
        messages_key: str = "messages",
        wrap_tool_call: Any = None,
        awrap_tool_call: Any = None,
    ) -> None:
        if wrap_tool_call or awrap_tool_call:
            raise Unsupported(
                "ToolNode has no wrap_tool_call: a call is changed only by an approver's Edit. "
                "Declare effects for approvals, use handle_tool_errors for errors, or wrap the tool's own function."
            )
        self.name, self.tags, self._key, self._handle = name, tags, messages_key, error_handler(handle_tool_errors)
        is_list = isinstance(tools, Iterable) and not isinstance(tools, BaseTool | str)
        self.gated = as_tools(list(map(_as_candidate, tools)) if is_list else tools, effects)
        self.tools_by_name: dict[str, Any] = {name: getattr(tool, "inner", tool) for name, tool in self.gated.items()}

    def invoke(self, input: Any, config: Any = None, **options: Any) -> Any:
        """Answer the calls in a state, a list of messages or a list of calls. Outside a run, this makes one."""
        return finish(self._invoke(input, config, options, SYNC))

    async def ainvoke(self, input: Any, config: Any = None, **options: Any) -> Any:
        """`invoke`, on the running event loop."""
        return await self._invoke(input, config, options, ASYNC)

    async def run_as_node(self, input: Any, task: Task, driver: Driver) -> Any:
        return await self._invoke(input, None, {}, driver)

    def stored_types(self) -> Iterable[object]:
        hints: list[object] = list(CONTROL_TYPES)
        for tool in self.gated.values():
            hints += types_in(tool.inner) if isinstance(tool, LangChainTool) else named_in(tool.fn).classes
        return hints

    def gated_tools(self) -> Iterable[Any]:
        return self.gated.values()

    def hidden_from(self, scope: Scope) -> frozenset[str]:
        """The names of the tools that a model is not to be told of here.

        :meta private:
        """
        return hidden_from(scope, self.gated.values())

    def settle(self, task: Task) -> Any:
        input, answers = task.input(), []
        calls = self._calls_in(input)
        for call, key in zip(calls, call_keys(effect_key(task.place.key, 0), calls), strict=True):
            entry = entry_of_call(task, key)
            if entry and entry.status == "ok" and entry.result:
                stored = entry.result.value
                result = task.codec.lenient().decode(stored, call["name"]) if isinstance(stored, bytes) else None
                answers.append(self._message_within(result, call))
            elif entry and entry.status == "moved":
                answers.append(self._message_within(why_no_result(entry), call))
            else:
                answers.append(_error(call, why_no_result(entry)))
        return self._as_update(answers, input)

    async def _invoke(self, input: Any, config: Any, options: dict[str, Any], driver: Driver) -> Any:
        if (scope := current.get()) is None:
            return await self._in_own_run(input, config, options, driver)
        try:
            return await self._run(input, SubScope(scope, scope.next_key()), driver)
        except (Pause, Halted) as signal:
            scope.unwind(signal)

    async def _in_own_run(self, input: Any, config: Any, options: Any, driver: Driver) -> Any:
        alone = _Alone(self, input)
        builder = StateGraph(_Nothing).add_node(self.name, alone).add_edge(START, self.name)
        graph = builder.compile(store=options.pop("store", None), name=self.name)
        ending = await graph._invoke({}, config, options, driver)
        return alone.output if alone.output is not None else ending

    async def _run(self, input: Any, outer: Scope, driver: Driver) -> Any:
        calls, task, key = self._calls_in(input), task_of(outer), outer.place.key
        state = task.node.view.of(task.frame.values, task.frame.steps_left) if _is_calls(input) else input
        sites = [Site(state, call["id"], tuple(self.tools_by_name.values())) for call in calls]
        scopes = [CallScope(outer, own, site) for own, site in zip(call_keys(key, calls), sites, strict=True)]
        width = task.frame.settings.config.get("max_concurrency") or 0
        results = await answer_all(self._answer, calls, scopes, driver, width)
        return self._combine([part for parts in results for part in parts], input)

    async def _answer(self, call: Call, scope: CallScope, driver: Driver) -> list[Any]:
        op = self._operation(call, scope)
        try:
            result = as_answer(await perform(op, scope, driver), op, call["id"] or "")
        except (JournalError, LimitReached) as error:
            if not isinstance(error, ToolError):
                raise
            return [_error(call, str(error))]
        except Exception as error:
            return [_error(call, self._words_for(error, op))]
        parts = result if isinstance(result, list) else [result]
        self._check_commands(parts, call)
        return [with_id(part) if isinstance(part, ToolMessage) else part for part in parts]

    def _operation(self, call: Call, scope: CallScope) -> Operation:
        tool = self.gated.get(call["name"])
        if isinstance(tool, LangChainTool):
            return LangChainCall(tool, call["args"], scope.site)
        spelled = ToolCall(call["name"], as_text(reveal(call["args"])), call["id"] or "")
        if tool is None:
            hidden = self.hidden_from(scope)
            names = ", ".join(name for name in self.gated if name not in hidden)
            return Impossible(spelled, f"Error: {spelled.name} is not a valid tool, try one of [{names}].")
        return _OwnCall(tool, spelled) if type(tool) is Tool else tool.operation(spelled)

    def _words_for(self, error: Exception, op: Operation) -> Any:
        if isinstance(error, CallRefused) and isinstance(op, LangChainCall) and (fault := op.fault()):
            if (excuse := op.excuse(fault)) is not None:
                return excuse
            error = fault
        elif isinstance(error, ToolError):
            return str(error)
        if (words := self._handle(error)) is None:
            raise error
        return words

    def _calls_in(self, input: Any) -> Sequence[Call]:
        if _is_calls(input):
            return list(input)
        if not (messages := messages_in(input, self._key)):
            raise UsageError(f"No message found in input. Put the conversation under the key {self._key!r}.")
        for message in map(as_langchain, reversed(messages)):
            if isinstance(message, AIMessage):
                return message.tool_calls
        raise UsageError("No AIMessage found in input. A tool node follows a model's reply.")

    def _as_update(self, messages: list[Any], input: Any) -> Any:
        return messages if isinstance(input, list) and not _is_calls(input) else {self._key: messages}

    def _combine(self, parts: list[Any], input: Any) -> Any:
        """The answers as one update or, with commands, as a list. The `Send`s to the parent become one command."""
        if not any(isinstance(part, Command) for part in parts):
            return self._as_update(parts, input)
        handoffs = [part for part in parts if _only_sends_to_parent(part)]
        rest = [part for part in parts if not _only_sends_to_parent(part)]
        sends = [send for command in handoffs for send in command.goto]
        updates = [part if isinstance(part, Command) else self._as_update([part], input) for part in rest]
        return updates + ([Command(graph=Command.PARENT, goto=sends)] if sends else [])

    def _check_commands(self, parts: list[Any], call: Call) -> None:
        """Raise unless a result answers its call, leaves the graph, or clears the conversation."""
        messages: list[Any] = [part for part in parts if isinstance(part, ToolMessage)]
        commands = [part for part in parts if isinstance(part, Command)]
        messages += [message for command in commands for message in self._written_by(command)]
        answers = [m for m in messages if isinstance(m, ToolMessage) and m.tool_call_id == call["id"]]
        for answer in answers:
            answer.name = call["name"]
        clears = any(isinstance(m, RemoveMessage) and m.id == REMOVE_ALL_MESSAGES for m in messages)
        if commands and not (answers or clears or any(command.graph for command in commands)):
            raise UsageError(
                f"Expected to have a matching ToolMessage in Command.update for tool {call['name']!r}. "
                f"Have it return Command(update={{{self._key!r}: [ToolMessage(..., tool_call_id=tool_call_id)]}})."
            )

    def _written_by(self, command: Command[Any]) -> list[Any]:
        update = command.update
        written = update if isinstance(update, list) else messages_in(update, self._key)
        return list(map(as_langchain, written if isinstance(written, list) else [] if written is None else [written]))

    def _message_within(self, result: Any, call: Call) -> ToolMessage:
        """The message, in a recorded result, that answers its call."""
        parts = result if isinstance(result, list) else [result]
        written = [m for part in parts for m in (self._written_by(part) if isinstance(part, Command) else [part])]
        answer = next((m for m in written if isinstance(m, ToolMessage) and m.tool_call_id == call["id"]), None)
        text = result if isinstance(result, str) else "The call ran."
        return answer or ToolMessage(text, tool_call_id=call["id"] or "", name=call["name"])


class _OwnCall(ModelsCall):
    """A model's call of one of Lockgate's own tools, which here may return a command."""

    def keep(self, value: Any, scope: Scope) -> Kept:
        if isinstance(value, Command | ToolMessage):
            return DirectCall(self.tool, {}).keep(value, scope)
        return super().keep(value, scope)

    def replay(self, encoded: bytes | None, scope: Scope) -> Any:
        return DirectCall(self.tool, {}).replay(encoded, scope)


class _Nothing(TypedDict):
    pass


class _Alone(NativeNode):
    """A tool node as the only node of a run. Its input and its output are not state, so they can have any form."""

    output: Any = None

    def __init__(self, node: ToolNode, input: Any) -> None:
        self._node, self._input = node, input

    async def run_as_node(self, input: Any, task: Task, driver: Driver) -> None:
        # Nothing says who wrote the calls, or what their author had read.
        task.mark(Labels(("resent history",), ("resent history",)))
        self.output = await self._node.run_as_node(self._input, task, driver)

    def stored_types(self) -> Iterable[object]:
        return self._node.stored_types()


def _as_candidate(tool: Any) -> Any:
    if isinstance(tool, dict):
        raise Unsupported(f"{tool!r} is a tool that the provider runs, past the gate. Give a tool of your own instead.")
    return tool if isinstance(tool, BaseTool | Tool) or not callable(tool) else langchain_tool(tool)


def _is_calls(input: Any) -> bool:
    return (
        isinstance(input, list) and bool(input) and isinstance(input[-1], dict) and input[-1].get("type") == "tool_call"
    )


def _only_sends_to_parent(part: Any) -> bool:
    if not isinstance(part, Command) or part.graph != Command.PARENT or part.update is not None:
        return False
    return isinstance(part.goto, list) and bool(part.goto) and all(isinstance(target, Send) for target in part.goto)


def _error(call: Call, content: Any) -> Any:
    return with_id(ToolMessage(content, tool_call_id=call["id"] or "", name=call["name"], status="error"))
