"""LangGraph's `create_react_agent`."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Annotated, Any, Literal, NotRequired

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage
from langchain_core.runnables import Runnable, RunnableBinding, RunnableSequence
from pydantic import BaseModel
from typing_extensions import TypedDict

from lockgate.compat.langchain.messages import add_messages
from lockgate.compat.langchain.runnables import call
from lockgate.compat.langgraph import prebuilt
from lockgate.compat.langgraph.builder import StateGraph
from lockgate.compat.langgraph.routing import messages_in
from lockgate.compat.langgraph.tool_node import ToolNode
from lockgate.core.errors import UsageError
from lockgate.gate.tools import Effects
from lockgate.graph.attempts import bind
from lockgate.graph.compiled import CompiledStateGraph
from lockgate.graph.frame import current_task
from lockgate.graph.functions import as_function
from lockgate.graph.plan import Function
from lockgate.graph.runtime import get_runtime
from lockgate.graph.schema import RemainingSteps
from lockgate.graph.types import END, START
from lockgate.isolation.drivers import Driver, is_async_callable
from lockgate.journal.catalog import field_hints

_STRUCTURE = "generate_structured_response"


class AgentState(TypedDict):
    """The state of a prebuilt agent. Subclass it to add keys."""

    messages: Annotated[Sequence[BaseMessage], add_messages]
    remaining_steps: NotRequired[RemainingSteps]


class AgentStatePydantic(BaseModel):
    """`AgentState` as a Pydantic model."""

    messages: Annotated[Sequence[BaseMessage], add_messages]
    remaining_steps: RemainingSteps = 25


class AgentStateWithStructuredResponse(AgentState):
    """`AgentState` with the answer that `response_format` asks for."""

    structured_response: Any


class AgentStateWithStructuredResponsePydantic(AgentStatePydantic):
    """`AgentStateWithStructuredResponse` as a Pydantic model."""

    structured_response: Any = None


class _ModelInput(TypedDict):
    llm_input_messages: list[BaseMessage]


def create_react_agent(
    model: Any,
    tools: Sequence[Any] | ToolNode,
    *,
    effects: Effects | None = None,
    prompt: Any = None,
    response_format: Any = None,
    pre_model_hook: Any = None,
    post_model_hook: Any = None,
    state_schema: Any = None,
    context_schema: Any = None,
    config_schema: Any = None,
    version: Literal["v1", "v2"] = "v2",
    name: str | None = None,
    **options: Any,
) -> CompiledStateGraph[Any]:
    """A graph in which the node `agent` calls a model, and the node `tools` answers its calls.

    `effects` declares the tools, as on `ToolNode`. Further arguments go to `compile`: `checkpointer`, `policy`,
    `grants`, `limits`, `trusted_hosts` and so on.
    """
    if version not in ("v1", "v2"):
        raise UsageError(f"Invalid version {version!r}. Use 'v1' or 'v2'.")
    schema = state_schema or (AgentState if response_format is None else AgentStateWithStructuredResponse)
    needed = {"messages", "remaining_steps", *(() if response_format is None else ["structured_response"])}
    if missing := needed - field_hints(schema).keys():
        raise UsageError(f"Missing required key(s) {missing} in state_schema. Subclass AgentState, or add them.")
    node = prebuilt.tool_node(tools, effects)
    agent = _Agent(prebuilt.chat_model(model), node, prompt, name, response_format)
    graph = StateGraph(schema, context_schema or config_schema)
    graph.add_node("agent", prebuilt.Step(agent.speak))
    first, last = "pre_model_hook" if pre_model_hook else "agent", "post_model_hook" if post_model_hook else "agent"
    end = END if response_format is None else _STRUCTURE
    if node.gated:
        graph.add_node("tools", node)
    if pre_model_hook:
        graph._view(_ModelInput)
        graph.add_node(first, pre_model_hook).add_edge(first, "agent")
    if post_model_hook:
        graph.add_node(last, post_model_hook).add_edge("agent", last)
    if response_format is not None:
        graph.add_node(end, prebuilt.Step(agent.structure, [agent.format])).add_edge(end, END)
    _Routes(first, last, end, version == "v2", prebuilt.direct_tools(node)).add_to(graph)
    return prebuilt.compile_agent(graph, name, options)


@dataclass(frozen=True)
class _Routes:
    first: str
    last: str
    end: str
    task_per_call: bool
    direct: set[str]

    def add_to(self, graph: StateGraph) -> None:
        graph.add_edge(START, self.first)
        if "tools" not in graph.nodes:
            graph.add_edge(self.last, self.end)
            return
        again = [self.first] if self.last != "agent" else []
        graph.add_conditional_edges(self.last, self.should_continue, [*again, "tools", self.end])
        if self.direct:
            graph.add_conditional_edges("tools", self.route_tool_responses, [self.first, END])
        else:
            graph.add_edge("tools", self.first)

    def should_continue(self, state: Any) -> Any:
        if calls := prebuilt.open_calls(state):
            return prebuilt.one_task_each(calls) if self.task_per_call else "tools"
        is_answered = self.last != "agent" and isinstance(messages_in(state)[-1], ToolMessage)
        return self.first if is_answered else self.end

    def route_tool_responses(self, state: Any) -> str:
        reply, _ = prebuilt.last_turn(state)
        return END if reply and any(call["name"] in self.direct for call in reply.tool_calls) else self.first


class _Agent:
    def __init__(self, model: Any, tools: ToolNode, prompt: Any, name: str | None, response_format: Any) -> None:
        self._is_dynamic = callable(model) and not isinstance(model, Runnable)
        self._model, self._tools, self._bound = model, tools, lru_cache(partial(_with_tools, model, tools))
        if not self._is_dynamic:
            self._bound(frozenset())  # A mistake in the model shows here.
        self._name, self._direct = name, prebuilt.direct_tools(tools)
        self._prompt = SystemMessage(prompt) if isinstance(prompt, str) else prompt
        if not isinstance(self._prompt, SystemMessage | Runnable | None):
            self._prompt = as_function(prompt, "The prompt")
        self._advice, self.format = response_format if isinstance(response_format, tuple) else (None, response_format)

    async def speak(self, state: Any, driver: Driver) -> dict[str, Any]:
        messages = current_task("An agent").frame.values.get("llm_input_messages") or messages_in(state)
        _check_history(messages)
        seen = {**state, "messages": messages} if isinstance(state, Mapping) else _with_messages(state, messages)
        reply = await call(await self._choose(state, driver), await self._input(seen, driver), driver)
        reply.name = self._name
        left = messages_in(state, "remaining_steps")
        ends_anyway = all(call["name"] in self._direct for call in reply.tool_calls)
        if left is not None and ((left < 2 and reply.tool_calls) or (left < 1 and ends_anyway)):
            reply = AIMessage("Sorry, need more steps to process this request.", id=reply.id)
        return {"messages": [reply]}

    async def structure(self, state: Any, driver: Driver) -> dict[str, Any]:
        messages = [*([SystemMessage(self._advice)] if self._advice else []), *messages_in(state)]
        model = _bare(await self._choose(state, driver)).with_structured_output(self.format)
        return {"structured_response": await call(model, messages, driver)}

    async def _choose(self, state: Any, driver: Driver) -> Any:
        hidden = self._tools.hidden_from(current_task("An agent"))
        if not self._is_dynamic:
            return self._bound(hidden)
        chosen = await driver.result_of(partial(self._model, state, get_runtime()), is_async_callable(self._model))
        return _without(prebuilt.chat_model(chosen), hidden)

    async def _input(self, state: Any, driver: Driver) -> Any:
        prompt = self._prompt
        if isinstance(prompt, Function):
            return await driver.result_of(bind(prompt, state, current_task("An agent")), prompt.is_async)
        if isinstance(prompt, Runnable):
            return await call(prompt, state, driver)
        return [*([prompt] if prompt else []), *messages_in(state)]


def _with_messages(state: Any, messages: Sequence[BaseMessage]) -> Any:
    state = copy.copy(state)
    object.__setattr__(state, "messages", messages)
    return state


def _model_step(model: Any) -> Any:
    steps = model.steps if isinstance(model, RunnableSequence) else [model]
    return next((step for step in steps if hasattr(step, "bind_tools")), model)


def _bare(model: Any) -> Any:
    model = _model_step(model)
    return model.bound if isinstance(model, RunnableBinding) else model


def _with_tools(model: Any, node: ToolNode, hidden: frozenset[str]) -> Any:
    step = _model_step(model)
    if not isinstance(model, Runnable) or not hasattr(step, "bind_tools"):
        raise UsageError(
            f"A {type(model).__name__} is not a chat model. Give one, its name, or a function of the state."
        )
    if not (isinstance(step, RunnableBinding) and "tools" in step.kwargs):
        tools = prebuilt.bindable(node, hidden)
        return model.bind_tools(tools) if tools else model  # type: ignore[attr-defined]
    if (bound := set(map(_name_of, step.kwargs["tools"]))) != node.gated.keys():
        raise UsageError(
            f"The tools in model.bind_tools() ({bound}) and those given to create_react_agent must match. "
            "Give the model unbound."
        )
    return _without(model, hidden)


def _without(model: Any, hidden: frozenset[str]) -> Any:
    """A model to which the application has bound tools, without those of these names."""
    step = _model_step(model)
    if not (hidden and isinstance(step, RunnableBinding) and "tools" in step.kwargs):
        return model
    kwargs = {**step.kwargs, "tools": [tool for tool in step.kwargs["tools"] if _name_of(tool) not in hidden]}
    if not kwargs["tools"]:  # Providers refuse an empty list, and these options without one.
        kwargs = {k: v for k, v in kwargs.items() if k not in ("tools", "tool_choice", "parallel_tool_calls")}
    narrowed = step.model_copy(update={"kwargs": kwargs})
    return narrowed if step is model else RunnableSequence(*(narrowed if s is step else s for s in model.steps))


def _name_of(tool: Any) -> Any:
    return (tool.get("function", tool) if isinstance(tool, dict) else vars(tool)).get("name")


def _check_history(messages: Sequence[Any]) -> None:
    answered = {message.tool_call_id for message in messages if isinstance(message, ToolMessage)}
    calls = (call for message in messages if isinstance(message, AIMessage) for call in message.tool_calls)
    if unanswered := [call for call in calls if call["id"] not in answered]:
        raise UsageError(
            f"Found AIMessages with tool_calls that do not have a corresponding ToolMessage: {unanswered[:3]}. "
            "Providers refuse such a history. Answer each call, or remove its message."
        )
