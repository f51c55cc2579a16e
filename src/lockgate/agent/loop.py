"""The agent's loop as a graph: the model speaks, its calls are answered, and it speaks again."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from lockgate.agent.results import Text, ToolCalled
from lockgate.agent.tool_node import EVENTS, ToolNode, announce, tools_condition
from lockgate.core.messages import Message
from lockgate.core.model import Model
from lockgate.core.store import BaseStore
from lockgate.gate.gate import perform
from lockgate.gate.model_calls import ModelCall
from lockgate.gate.scope import effect_key
from lockgate.graph.builder import StateGraph
from lockgate.graph.frame import Task
from lockgate.graph.hosts import trusted_hosts
from lockgate.graph.messages import MessagesState
from lockgate.graph.plan import NativeNode, Plan
from lockgate.graph.types import START
from lockgate.isolation.drivers import Driver
from lockgate.journal.codec import PLAIN


def build_loop(
    name: str, model: Callable[[], Model], instructions: str, tools: ToolNode, store: BaseStore | None
) -> Plan:
    """The plan of an agent. `model` is asked for at each call, so that tests can swap it."""
    graph = StateGraph(MessagesState)
    graph.add_node("model", _ModelNode(model, instructions, tools)).add_node("tools", tools)
    graph.add_edge(START, "model").add_edge("tools", "model")
    graph.add_conditional_edges("model", tools_condition)
    return graph.compile(name=name, store=store).plan


class _ModelNode(NativeNode):
    opens_with_effect = True

    def __init__(self, model: Callable[[], Model], instructions: str, tools: ToolNode) -> None:
        self._model, self._tools = model, tools
        self._preamble = [Message("system", instructions)] if instructions else []

    async def run_as_node(self, input: Any, task: Task, driver: Driver) -> Any:
        reporter = task.frame.reporter
        listening = reporter is not None and not reporter.modes.isdisjoint((EVENTS, "messages"))

        def on_text(text: str) -> None:
            assert reporter is not None
            announce(task, Text, text)
            reporter.text(task, Message("assistant", text))

        messages, tools = self._preamble + input["messages"], self._tools.offered(task)
        call = ModelCall(self._model(), messages, tools, on_text if listening else None, trusted_hosts(task.frame))
        task.commit_follows = task.frame.may_share_commits
        reply: Message = await perform(call, task, driver)
        if listening:
            if reply.content and not task.streamed:  # It was replayed, or the model cannot stream.
                announce(task, Text, reply.content)
            for tool_call in reply.tool_calls:
                announce(task, ToolCalled, tool_call)
        return {"messages": [reply]}

    def settle(self, task: Task) -> Any:
        """Keep the half of a reply that was streamed, since someone has read it."""
        entry = task.frame.state.entry(task.place.ns, effect_key(task.place.key, 0))
        if entry and entry.result and isinstance(entry.result.value, bytes) and entry.result.status == "paused":
            return {"messages": [PLAIN.decode(entry.result.value, "half a reply")]}
        return None
