"""What `create_react_agent` and `create_agent` share: their model, their tools, and the routes between the two."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage

from lockgate.compat.langchain.models import LockgateChatModel, as_schema
from lockgate.compat.langgraph.builder import StateGraph
from lockgate.compat.langgraph.routing import messages_in
from lockgate.compat.langgraph.tool_node import ToolNode
from lockgate.core.errors import UsageError
from lockgate.core.model import Model
from lockgate.gate.authority import Rules, checked_grants
from lockgate.gate.tools import Effects, Tool
from lockgate.graph.compiled import CompiledStateGraph
from lockgate.graph.foreign import refuse_langgraphs
from lockgate.graph.frame import Task
from lockgate.graph.plan import NativeNode
from lockgate.graph.types import Send
from lockgate.isolation.drivers import Driver
from lockgate.models import resolve_model


class Step(NativeNode):
    """A node that is written once, for both drivers."""

    def __init__(self, run: Callable[[Any, Driver], Awaitable[Any]], types: Iterable[object] = ()) -> None:
        self._run, self._types = run, list(types)

    async def run_as_node(self, input: Any, task: Task, driver: Driver) -> Any:
        return await self._run(input, driver)

    def stored_types(self) -> Iterable[object]:
        return self._types


def chat_model(model: Any) -> Any:
    """A model for LangChain. A name goes to LangChain if it has that provider's package, and else to Lockgate."""
    if isinstance(model, str):
        with suppress(ImportError):
            return import_module("langchain.chat_models").init_chat_model(model)
    return LockgateChatModel(inner=resolve_model(model)) if isinstance(model, str | Model) else model


def tool_node(tools: Any, effects: Effects | None) -> ToolNode:
    """An agent's tools as a node."""
    if not isinstance(tools, ToolNode):
        refuse_langgraphs(tools)
        return ToolNode(tools or [], effects=effects)
    if effects:
        raise UsageError("The tools are a ToolNode already. Give effects= to that.")
    return tools


def bindable(node: ToolNode, hidden: Collection[str] = ()) -> list[Any]:
    """A node's tools, for `bind_tools`."""
    tools = (tool for name, tool in node.tools_by_name.items() if name not in hidden)
    return [as_schema(tool.spec) if isinstance(tool, Tool) else tool for tool in tools]


def compile_agent(builder: StateGraph, name: str | None, options: Mapping[str, Any]) -> CompiledStateGraph[Any]:
    """The graph as an agent: one whose model chooses the calls, so that what it calls can only narrow its rules."""
    graph = builder.compile(name=name, **options)
    rules = graph.plan.rules
    grants = checked_grants(rules.grants, graph.plan.all_tools(), all_known=True)
    graph.plan = replace(graph.plan, rules=Rules(rules.policy, grants, is_agent=True))
    return graph


def last_turn(state: Any) -> tuple[AIMessage | None, list[ToolMessage]]:
    """The model's last message, and the answers that follow it."""
    answers: list[ToolMessage] = []
    for message in reversed(messages_in(state)):
        if isinstance(message, AIMessage):
            return message, answers
        if isinstance(message, ToolMessage):
            answers.append(message)
    return None, answers


def open_calls(state: Any) -> list[Any]:
    """The calls of the model's last message that have no answer."""
    reply, answers = last_turn(state)
    answered = {answer.tool_call_id for answer in answers}
    return [call for call in reply.tool_calls if call["id"] not in answered] if reply else []


def one_task_each(calls: Sequence[Any]) -> list[Send]:
    """A task for each call, so that one that waits for an answer holds up no other's result."""
    return [Send("tools", [{**call, "type": "tool_call"}]) for call in calls]


def direct_tools(node: ToolNode) -> set[str]:
    """The tools whose result ends the run."""
    return {name for name, tool in node.tools_by_name.items() if getattr(tool, "return_direct", False)}
