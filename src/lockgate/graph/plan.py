"""A compiled graph: frozen, and with all worked out that does not depend on a run."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from lockgate.core.messages import Message, ToolCall
from lockgate.core.store import BaseStore
from lockgate.gate.authority import NO_RULES, Rules
from lockgate.gate.scope import Scope
from lockgate.gate.tools import Tool, with_callees
from lockgate.graph.policies import Policies
from lockgate.graph.schema import Channel, View
from lockgate.graph.types import START
from lockgate.isolation.drivers import Driver
from lockgate.journal.codec import Codec
from lockgate.journal.journal import Journal

if TYPE_CHECKING:
    from lockgate.graph.cache import BaseCache
    from lockgate.graph.frame import Task


class Attendant:
    """What a node does around the calls that a model makes through another tool. This one does nothing.

    `vet` is called only if it `vets`, and `revise` only if it `revises`, each once a call and in a scope of its own.
    """

    vets = revises = False

    async def vet(self, call: ToolCall, scope: Scope) -> ToolCall | str:
        """The call to make, or why none is made."""
        return call

    async def revise(self, call: ToolCall, result: Message, scope: Scope) -> Message:
        """The result to pass on."""
        return result

    def called(self, call: ToolCall) -> None:
        """Hear of a call that has yet to pass the gate."""

    def returned(self, call: ToolCall, result: Message) -> None:
        """Hear of its answer."""


class NativeNode(ABC):
    """A node that runs under the engine's own driver, such as a subgraph, an agent or a set of tools."""

    name: str
    opens_with_effect = False
    """Whether the first thing that it does is to pass the gate, whose commit can then be the last step's too.

    :meta private:
    """
    is_gated_call = False
    """Whether it is itself one call of its `gated_tools`, so that a function which names it has those tools.

    :meta private:
    """

    @abstractmethod
    async def run_as_node(self, input: Any, task: Task, driver: Driver) -> Any:
        """Do the node's work, and return what a node function would.

        :meta private:
        """

    def settle(self, task: Task) -> Any:
        """The update that leaves the state valid if new input overtakes this unfinished task. Runs nothing.

        :meta private:
        """
        return None

    def stored_types(self) -> Iterable[object]:
        """Type hints for what the node may have the graph store.

        :meta private:
        """
        return ()

    def gated_tools(self) -> Iterable[Tool[..., Any]]:
        """The tools that the node calls at a model's request.

        :meta private:
        """
        return ()

    def attendant(self, task: Task, driver: Driver) -> Attendant:
        """Who attends to the calls that are made through those tools.

        :meta private:
        """
        return Attendant()

    def subgraph(self) -> Plan | None:
        """The graph that the node runs, if it is one.

        :meta private:
        """
        return None


@dataclass(frozen=True, slots=True)
class Function:
    """A node's or an edge's function. `extras` pairs its further parameters with how to fill them."""

    fn: Callable[..., Any]
    is_async: bool
    extras: tuple[tuple[str, Callable[[Task], Any]], ...] = ()


@dataclass(frozen=True, slots=True)
class Branch:
    """A conditional edge. `targets` maps what it returns to nodes, if the builder was told.

    With no `view` of its own, it sees the state in the type that its node does.
    """

    name: str
    route: Function
    view: View | None
    targets: Mapping[Hashable, str] | None


@dataclass(frozen=True, slots=True)
class Join:
    """An edge that waits for all of several nodes. Each has a token, which it leaves in `waiting`."""

    target: str
    tokens: Mapping[str, str]

    @staticmethod
    def of(sources: Sequence[str], target: str) -> Join:
        """The join of these nodes. Its tokens are stored, so they name it by a digest, however wide it is."""
        id = hashlib.blake2b("|".join(sources).encode(errors="surrogatepass"), digest_size=8).hexdigest()
        return Join(target, {source: f"{id}:{target}:{source}" for source in sources})

    def is_complete(self, waiting: set[str]) -> bool:
        """Whether all of them have run."""
        return len(waiting) >= len(self.tokens) and waiting.issuperset(self.tokens.values())


@dataclass(frozen=True, slots=True)
class Node:
    """A node, with the edges that leave it. `inner` is the subgraph that it is, or that its function names.

    If it fails for good, its `handler` runs in its place, and those edges are not followed.
    """

    name: str
    body: Function | NativeNode
    view: View
    edges: tuple[str, ...] = ()
    branches: tuple[Branch, ...] = ()
    joins: tuple[Join, ...] = ()
    defer: bool = False
    metadata: Mapping[str, Any] = field(default_factory=dict)
    destinations: Mapping[str, str | None] = field(default_factory=dict)
    policies: Policies | None = None
    handler: Node | None = None
    inner: NativeNode | None = None
    rank: int = 0
    """How many nodes were added before it."""
    awaits: tuple[Join, ...] = ()
    """The joins that lead to it."""
    tools: tuple[Tool[..., Any], ...] = ()
    """The tools that it is known to call."""

    @property
    def subgraph(self) -> Plan | None:
        """The plan of `inner`."""
        return self.inner.subgraph() if self.inner else None


@dataclass(frozen=True, slots=True)
class Plan:
    """A graph, ready to run. `nodes` includes START, and `entry` is the one that gets the input."""

    name: str
    nodes: Mapping[str, Node]
    channels: Mapping[str, Channel]
    state: View
    input: View
    output: View
    codec: Codec
    context_schema: Any = None
    checkpointer: Journal | bool | None = None
    interrupt_before: frozenset[str] = frozenset()
    interrupt_after: frozenset[str] = frozenset()
    store: BaseStore | None = None
    cache: BaseCache | None = None
    migrate: Callable[[dict[str, Any]], Mapping[str, Any]] | None = None
    entry: str = START
    rules: Rules = NO_RULES
    trusted_hosts: frozenset[str] | None = None

    @property
    def conversation(self) -> str | None:
        """The state key that holds messages, or the first of several."""
        return next((key for key, channel in self.channels.items() if channel.holds_messages), None)

    def all_tools(self) -> Iterator[Tool[..., Any]]:
        """The tools that its nodes are known to call, and those of the graphs and agents within it."""
        for node in self.nodes.values():
            yield from (tools := list(with_callees(node.tools)))
            for plan in filter(None, (node.subgraph, *(tool.plan for tool in tools))):
                yield from plan.all_tools()

    def empty_state(self) -> dict[str, Any]:
        """The values of a new thread."""
        return {key: channel.empty() for key, channel in self.channels.items() if channel.empty}
