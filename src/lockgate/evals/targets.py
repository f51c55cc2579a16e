"""One way to talk to whatever is tested: an agent, a graph or a function."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from lockgate.agent.agent import Agent
from lockgate.agent.loop import conduct_of
from lockgate.agent.results import Run
from lockgate.agent.runner import Runner
from lockgate.core.adapters import adapter
from lockgate.core.errors import LimitReached, RunStopped, UsageError
from lockgate.core.limits import Limits
from lockgate.core.messages import Message, to_message
from lockgate.core.requests import AnyAnswer, Request
from lockgate.core.users import User
from lockgate.evals.calling import Caller, wanted_by
from lockgate.evals.observing import as_text, field_names
from lockgate.evals.transcript import Conversation, Said
from lockgate.gate.reveal import reveal
from lockgate.gate.tools import Tool
from lockgate.graph.builder import StateGraph
from lockgate.graph.compiled import CompiledStateGraph
from lockgate.graph.types import Command
from lockgate.journal.journal import Journal

Turn = str | Mapping[str, Any]

THREAD = "case"


@dataclass(frozen=True)
class Stage:
    """What a case gives its target."""

    call: Caller
    journal: Journal
    user: User
    limits: Limits | None
    conversation: Conversation

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments of a run."""
        return {"user": self.user, "context": self.conversation.context, "limits": self.limits}


class Target(ABC):
    """Both methods give the reply, or None if there is none yet."""

    can_resume = True

    @abstractmethod
    def send(self, turn: Turn) -> str | None:
        """Pass on the user's message."""

    @abstractmethod
    def resume(self, request: Request, answer: AnyAnswer, by: User) -> str | None:
        """Answer a request, and go on."""


def check_target(target: object) -> None:
    """Refuse what cannot be tested."""
    if isinstance(target, StateGraph):
        raise UsageError("The target is a graph that is not compiled. Give builder.compile().")
    if not isinstance(target, Runner | CompiledStateGraph) and not callable(target):
        raise UsageError(
            f"The target is of type {type(target).__name__}. "
            "Give an Agent, a compiled graph, or a function from the user's message to a reply."
        )


def on_stage(target: Any, resume: Callable[..., Any] | None, stage: Stage) -> Target:
    """`target`, ready for one conversation."""
    if isinstance(target, Runner):
        return _AgentTarget(target, stage)
    return _GraphTarget(target, stage) if isinstance(target, CompiledStateGraph) else _Function(target, resume, stage)


class _AgentTarget(Target):
    def __init__(self, agent: Runner[Any], stage: Stage) -> None:
        self._agent, self._stage = copy.copy(agent), stage
        self._agent.approver = None  # Only the case answers.
        stage.conversation._tools |= _schemas(agent.subgraph().all_tools())
        stage.conversation._has_all_tools = True
        output = conduct_of(agent.subgraph()).output if isinstance(agent, Agent) else None
        stage.conversation._reply_fields = field_names(output and output.spec.parameters)

    def send(self, turn: Turn) -> str | None:
        return _reply_in(self._stage.call(partial(self._agent.arun, turn, thread=THREAD, **self._stage.options)))

    def resume(self, request: Request, answer: AnyAnswer, by: User) -> str | None:
        stage = self._stage
        return _reply_in(stage.call(partial(self._agent.aresume, THREAD, {request.id: answer}, by=by, **stage.options)))


class _GraphTarget(Target):
    def __init__(self, graph: CompiledStateGraph[Any], stage: Stage) -> None:
        self._graph, self._stage = graph.copy({"checkpointer": stage.journal}), stage
        self._last: Message | None = None
        stage.conversation._tools |= _schemas(graph.plan.all_tools())

    def send(self, turn: Turn) -> str | None:
        view = self._graph.plan.input
        if isinstance(turn, Mapping) or view.root:
            return self._invoke(copy.deepcopy(turn))
        if "messages" in view.keys:
            return self._invoke({"messages": [{"role": "user", "content": turn}]})
        if len(view.keys) == 1:
            return self._invoke(dict.fromkeys(view.keys, turn))
        raise UsageError(
            f"The graph's input has no `messages`, but {', '.join(view.keys)}. "
            "Write each turn as a mapping of those, or test a function that calls the graph."
        )

    def resume(self, request: Request, answer: AnyAnswer, by: User) -> str | None:
        return self._invoke(Command(resume={request.id: answer}), by=by)

    def _invoke(self, input: Any, **more: Any) -> str | None:
        config = {"configurable": {"thread_id": THREAD}}
        try:
            state = self._stage.call(partial(self._graph.ainvoke, input, config, **self._stage.options, **more))
        except (LimitReached, RunStopped):  # The journal says that it stopped, and why.
            return None
        if isinstance(state, dict) and "__interrupt__" in state:
            return None
        if (last := _last_message(state)) is not None:
            earlier, self._last = self._last, last
            if last == earlier and isinstance(input, Command):
                return None
        return _reply_in(state)


class _Function(Target):
    def __init__(self, fn: Callable[..., Any], resume: Callable[..., Any] | None, stage: Stage) -> None:
        self._fn, self._resume, self._stage, self.can_resume = fn, resume, stage, resume is not None

    def send(self, turn: Turn) -> str | None:
        return self._call(self._fn, copy.deepcopy(turn))

    def resume(self, request: Request, answer: AnyAnswer, by: User) -> str | None:
        if self._resume is None:
            raise UsageError(
                "The case answers a request, but a function cannot be made to go on. "
                "Give the suite `resume`, a function of the request that resumes its thread."
            )
        self._stage.journal.answer(request, answer, by=by)
        return self._call(self._resume, request)

    def _call(self, fn: Callable[..., Any], first: object) -> str | None:
        stage = self._stage
        said = [event for event in stage.conversation.events if isinstance(event, Said) and event.by != "note"]
        history = [Message("user" if one.by == "user" else "assistant", one.text) for one in said]
        earlier = history if isinstance(first, Request) else history[:-1]
        offered = {**stage.options, "thread": THREAD, "journal": stage.journal, "history": earlier}
        value = stage.call(partial(fn, first, **wanted_by(fn, offered, skip=1)))
        if isinstance(value, Iterator):
            value = stage.call(partial("".join, map(str, value)))
        elif hasattr(value, "__anext__"):
            value = stage.call(partial(_joined, value))
        return _reply_in(value)


async def _joined(pieces: Any) -> str:
    return "".join([str(piece) async for piece in pieces])


def _reply_in(value: Any) -> str | None:
    if isinstance(value, Run):
        is_typed = not isinstance(value.output, str | None)
        return value.messages[-1].content if is_typed else value.output
    if isinstance(value, dict) and "__interrupt__" in value:
        return None
    if (message := _last_message(value)) is not None:
        return message.content if message.role == "assistant" else None
    return None if value is None else as_text(reveal(value))


def _last_message(value: Any) -> Message | None:
    """`value` if it is a message, or else the last of its `messages`."""
    messages = value.get("messages") if isinstance(value, Mapping) else getattr(value, "messages", None)
    if messages and isinstance(messages, list):
        return to_message(messages[-1])
    return to_message(value) if isinstance(value, Message) or adapter("message", type(value)) else None


def _schemas(tools: Iterable[Tool[..., Any]]) -> dict[str, Mapping[str, Any]]:
    return {tool.name: tool.spec.parameters for tool in tools}
