"""An agent, a graph or a flow, made ready to be served."""

from __future__ import annotations

import asyncio
import inspect
import sys
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeGuard

from lockgate.agent.agent import Agent
from lockgate.core.errors import UsageError
from lockgate.core.store import BaseStore
from lockgate.core.users import User
from lockgate.graph.builder import StateGraph
from lockgate.graph.compiled import CompiledStateGraph
from lockgate.graph.invoking import Invocable
from lockgate.graph.messages import MessagesState
from lockgate.graph.types import INTERRUPT
from lockgate.journal.journal import Journal
from lockgate.server.tables import FLOWS

if TYPE_CHECKING:
    from lockgate.flows.runner import CompiledFlow
    from lockgate.flows.wiring import Wiring

Kind: TypeAlias = Literal["agent", "graph", "flow"]
MakeContext: TypeAlias = Callable[[User, Mapping[str, Any]], Any]
Edition: TypeAlias = Sequence[tuple[str, str, int]]
"""The versions of a stored flow and of its sub-flows: what each is called, its id and its number. The flow is first."""

_UNNAMED = "graph"
_ASSISTANTS = uuid.UUID("6c6f636b-6761-7465-8000-617373697374")


@dataclass(frozen=True, slots=True)
class Served:
    """An agent, a graph or a flow, with what only a server needs to know of it.

    `context` is called in the worker before each run, with the user and with the `context` that the client sent.
    What it returns reaches tools as `Context.deps`, and is never stored. `description` is what clients, and the
    models of MCP clients, are told of it.
    """

    target: Any
    _: KW_ONLY
    context: MakeContext | None = None
    description: str | None = None


@dataclass(frozen=True, slots=True)
class Target:
    """What is served under a `name`. An `agent` shows and takes only its messages."""

    name: str
    graph: CompiledStateGraph[Any]
    agent: Agent[Any] | None = None
    context: MakeContext | None = None
    description: str | None = None
    flow: CompiledFlow | None = None
    edition: Edition = ()

    @property
    def kind(self) -> Kind:
        """Which of the three it is."""
        return "flow" if self.flow else "agent" if self.agent else "graph"

    @property
    def wiring(self) -> Wiring | None:
        """Its nodes and edges, if it is a flow that has such."""
        return self.flow.wiring if self.flow else None

    @property
    def assistant_id(self) -> str:
        """That of the assistant that comes with it, on every server."""
        return self.name if self.name.startswith(FLOWS) else str(uuid.uuid5(_ASSISTANTS, self.name))

    @property
    def takes_messages(self) -> bool:
        """Whether one can chat with it."""
        return "messages" in self.graph.plan.input.keys

    def shown(self, values: Any) -> Any:
        """A state or an update, as clients see it."""
        if self.agent is None or not isinstance(values, dict):
            return values
        return {key: value for key, value in values.items() if key in ("messages", INTERRUPT)}

    def check_written(self, values: Any) -> None:
        """Refuse input or an update that would reach into an agent's own bookkeeping."""
        if self.agent and values is not None and not (isinstance(values, dict) and values.keys() == {"messages"}):
            example = '{"messages": [{"role": "user", "content": "Hello"}]}'
            raise UsageError(f"{self.name!r} is an agent, and takes only messages. Send, for example, {example}.")

    def check_flow_input(self, input: Any, user: User) -> None:
        """Refuse what a flow does not take, and a run for which the user lacks a model, a secret or a file."""
        if self.flow is None or input is None:
            return
        if not (isinstance(input, dict) and input.keys() <= set(self.graph.plan.input.keys)):
            raise UsageError(f"{self.name!r} is a flow, and takes only messages, payload and tweaks. Send those.")
        self.flow.check_run(user, input.get("tweaks"))

    def check_steered(self) -> None:
        """Refuse to write a flow's state or to choose its next node, which would get round the limits on tweaks."""
        if self.flow:
            raise UsageError(f"{self.name!r} is a flow, and only its nodes change its state. Give it new input.")


def target_of(name: str, found: object, journal: Journal, store: BaseStore) -> Target:
    """What the application named, on the server's journal. One with no store of its own gets the server's.

    A graph with no name of its own takes `name`. An agent keeps its own, by which the command line resumes it.
    """
    served = found if isinstance(found, Served) else Served(found)
    thing, agent = _made(name, served.target), None
    if _is_flow(thing):
        flow, about = thing.on(journal, store), thing.wiring.flow.description if thing.wiring else None
        return Target(name, flow.graph, None, served.context, served.description or about, flow)
    if isinstance(thing, Agent):
        agent, thing = thing, CompiledStateGraph(thing.subgraph(), MessagesState, MessagesState)
        thing.config = {"limits": agent.limits}
    elif isinstance(thing, StateGraph):
        thing = thing.compile(name=name)
    if not isinstance(thing, CompiledStateGraph):
        is_foreign = type(thing).__module__.partition(".")[0] == "langgraph"
        fix = "Import its names from lockgate.compat.langgraph." if is_foreign else "Name an Agent or a graph."
        raise UsageError(f"Cannot serve {name!r}, which is a {type(thing).__module__}.{type(thing).__name__}. {fix}")
    graph = thing.copy()
    graph.plan = replace(graph.plan, checkpointer=journal, store=graph.plan.store or store)
    if agent is None and graph.plan.name == _UNNAMED:
        graph.plan = replace(graph.plan, name=name)
    return Target(name, graph, agent, served.context, served.description)


def _is_flow(thing: object) -> TypeGuard[CompiledFlow]:
    """Flows are slow to import, and an application that has one has imported them."""
    runner = sys.modules.get("lockgate.flows.runner")
    return runner is not None and isinstance(thing, runner.CompiledFlow)


def _made(name: str, thing: Any) -> Any:
    """The thing itself, or what it returns if it is a function."""
    if isinstance(thing, Invocable) or not inspect.isfunction(thing):
        return thing
    try:
        inspect.signature(thing).bind()
    except TypeError:
        raise UsageError(
            f"Cannot serve {name!r}: a function that makes a graph is called once, with no arguments. "
            "Have the nodes read the run's config or context instead."
        ) from None
    if inspect.iscoroutinefunction(thing):
        return asyncio.run(thing())
    return thing()
