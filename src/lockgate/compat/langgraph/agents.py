"""LangChain's `create_agent`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Any, NotRequired, TypedDict

from langchain_core.messages import AnyMessage, SystemMessage

from lockgate.compat.langchain.messages import add_messages
from lockgate.compat.langchain.runnables import call
from lockgate.compat.langgraph import prebuilt
from lockgate.compat.langgraph.builder import StateGraph
from lockgate.compat.langgraph.structured import Format
from lockgate.compat.langgraph.tool_node import ToolNode
from lockgate.core.errors import Unsupported, UsageError
from lockgate.gate.tools import Effects
from lockgate.graph.compiled import CompiledStateGraph
from lockgate.graph.frame import current_task
from lockgate.graph.types import END, START
from lockgate.isolation.drivers import Driver
from lockgate.journal.catalog import field_hints, is_typed_dict


class _State(TypedDict):
    messages: Annotated[list[AnyMessage], add_messages]
    structured_response: NotRequired[Any]


def create_agent(
    model: Any,
    tools: Sequence[Any] | None = None,
    *,
    effects: Effects | None = None,
    system_prompt: str | SystemMessage | None = None,
    middleware: Sequence[Any] = (),
    response_format: Any = None,
    state_schema: Any = None,
    context_schema: Any = None,
    transformers: Any = None,
    name: str | None = None,
    **options: Any,
) -> CompiledStateGraph[Any]:
    """A graph in which the node `model` calls a model, and the node `tools` answers its calls.

    `effects` declares the tools, as on `ToolNode`. Further arguments go to `compile`: `checkpointer`, `policy`,
    `grants`, `limits`, `trusted_hosts` and so on.
    """
    if middleware:
        raise Unsupported(
            "create_agent takes no middleware. For approvals, declare effects=; for call limits, pass limits= to the "
            "run; for anything else, use create_react_agent's prompt, pre_model_hook and post_model_hook."
        )
    if transformers:
        raise Unsupported("create_agent takes no transformers. Use stream() with stream_mode=['messages', 'updates'].")
    node = prebuilt.tool_node(tools, effects)
    agent = _Agent(prebuilt.chat_model(model), node, system_prompt, name, response_format)
    graph = StateGraph(_with_own_keys(state_schema), context_schema)
    graph.add_node("model", prebuilt.Step(agent.speak, agent.format.types if agent.format else ()))
    graph.add_edge(START, "model")
    if node.gated:
        graph.add_node("tools", node)
        may_end = agent.direct or agent.answers
        graph.add_conditional_edges("tools", agent.tools_to_model, ["model", *([END] if may_end else [])])
    if paths := [*(["tools"] if node.gated else []), *(["model"] if agent.format else [])]:
        graph.add_conditional_edges("model", agent.model_to_tools, [*paths, END])
    else:
        graph.add_edge("model", END)
    compiled = prebuilt.compile_agent(graph, name, options)
    return compiled.with_config(metadata={"lc_agent_name": name}) if name else compiled


def _with_own_keys(schema: Any) -> Any:
    """The caller's keys and the agent's. Those of LangChain's own `AgentState` give way to ours."""
    if schema is None:
        return _State
    if not is_typed_dict(schema):
        raise UsageError(f"The state_schema of create_agent must be a TypedDict, not {schema!r}. Subclass AgentState.")
    hints = {key: hint for key, hint in field_hints(schema).items() if key not in ("jump_to", "structured_response")}
    own = field_hints(_State)
    if "messages" in hints and "add_messages" in repr(hints["messages"]):
        del hints["messages"]
    make: Any = TypedDict
    return make(schema.__name__, own | hints, total=False)


class _Agent:
    def __init__(self, model: Any, tools: ToolNode, prompt: Any, name: str | None, response_format: Any) -> None:
        if not hasattr(model, "bind_tools"):
            raise UsageError(f"A {type(model).__name__} is not a chat model. Give one, or its name.")
        self._model, self._tools, self._name = model, tools, name
        self._preamble = [] if prompt is None else [SystemMessage(prompt) if isinstance(prompt, str) else prompt]
        self.format = None if response_format is None else Format(response_format, model)
        self.direct, self.answers = prebuilt.direct_tools(tools), self.format.tool_names if self.format else set()
        self._bound = lru_cache(self._bind)

    def _bind(self, hidden: frozenset[str]) -> Any:
        tools = prebuilt.bindable(self._tools, hidden)
        if self.format:
            return self.format.bind(self._model, tools)
        return self._model.bind_tools(tools, tool_choice=None) if tools else self._model

    async def speak(self, state: Any, driver: Driver) -> dict[str, Any]:
        model = self._bound(self._tools.hidden_from(current_task("An agent")))
        reply = await call(model, [*self._preamble, *state["messages"]], driver)
        reply.name = self._name or reply.name
        if self.format is None:
            return {"messages": [reply]}
        return self.format.read(reply)

    def model_to_tools(self, state: Any) -> Any:
        if self._tools.gated and (calls := prebuilt.open_calls(state)):
            return prebuilt.one_task_each(calls)
        _, answers = prebuilt.last_turn(state)
        return "model" if self.answers and answers and state.get("structured_response") is None else END

    def tools_to_model(self, state: Any) -> str:
        reply, _ = prebuilt.last_turn(state)
        called = {call["name"] for call in reply.tool_calls} if reply else set()
        is_answered = called & self.answers and state.get("structured_response") is not None
        own = called & self._tools.gated.keys()
        return END if is_answered or (own and own <= self.direct) else "model"
