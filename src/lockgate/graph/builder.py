"""`StateGraph`: collects nodes and edges, checks them, and compiles them to a plan."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Generic, Literal, Self, TypeVar

from lockgate.core.errors import UsageError, did_you_mean
from lockgate.graph.compiled import CompiledStateGraph, node_names
from lockgate.graph.messages import RemoveMessage
from lockgate.graph.plan import Branch, Function, Join, NativeNode, Node, Plan
from lockgate.graph.runtime import as_function
from lockgate.graph.schema import Channel, View, channels_of, is_schema, view_of
from lockgate.graph.types import END, START, Command, Overwrite
from lockgate.isolation.drivers import Driver
from lockgate.journal.catalog import field_hints
from lockgate.journal.codec import Codec
from lockgate.journal.journal import Journal

S = TypeVar("S")

NodeLike = Callable[..., Any] | NativeNode


class _Start(NativeNode):
    """The task that writes a graph's input to its state."""

    async def run_as_node(self, input: Any, task: Any, driver: Driver) -> Any:
        return input


class StateGraph(Generic[S]):
    """A graph of nodes that read and update a shared state.

    The state's schema is a TypedDict, a dataclass or a Pydantic model. A key annotated as
    `Annotated[T, reducer]` merges its updates with that function; any other key holds its last.
    """

    def __init__(
        self, state_schema: type[S], context_schema: Any = None, *, input_schema: Any = None, output_schema: Any = None
    ) -> None:
        self.state_schema, self.context_schema = state_schema, context_schema
        self.input_schema, self.output_schema = input_schema or state_schema, output_schema or state_schema
        self.nodes: dict[str, Node] = {}
        self.edges: set[tuple[str, str]] = set()
        self._joins: set[tuple[tuple[str, ...], str]] = set()
        self._branches: dict[str, list[Branch]] = {}
        self._channels: dict[str, Channel] = {}
        self._hints: list[object] = [Overwrite, RemoveMessage]
        self._views: dict[Any, View] = {}
        for schema in (state_schema, self.input_schema, self.output_schema):
            self._view(schema)

    def add_node(
        self,
        node: str | NodeLike,
        action: NodeLike | None = None,
        *,
        defer: bool = False,
        metadata: Mapping[str, Any] | None = None,
        input_schema: Any = None,
        destinations: Mapping[str, str] | Sequence[str] | None = None,
    ) -> Self:
        """Add a function, a compiled graph or an agent, under its own name or the one given first.

        A node that is deferred waits until nothing else is ready to run.
        """
        if isinstance(node, str):
            name = str.__str__(node)
        else:
            name, action = getattr(node, "name", None) or getattr(node, "__name__", type(node).__name__), node
        self._check_name(name)
        body: Function | NativeNode
        if isinstance(action, NativeNode):
            body, hints = action, []
            self._hints += action.stored_types()
        else:
            body = as_function(action, f"Node {name!r}")
            hints = self._hints_of(body)
        if destinations is None:
            destinations = _goto_names(hints[-1]) if hints else ()
        self.nodes[name] = Node(
            name,
            body,
            self._view(input_schema or self._schema_in(hints) or self.state_schema),
            defer=defer,
            metadata=metadata or {},
            destinations=destinations if isinstance(destinations, Mapping) else dict.fromkeys(destinations),
        )
        return self

    def add_edge(self, start_key: str | Sequence[str], end_key: str) -> Self:
        """Run `end_key` after `start_key` or, given several, once all of them have run."""
        sources = (start_key,) if isinstance(start_key, str) else tuple(start_key)
        if END in sources or end_key == START:
            raise UsageError("An edge cannot leave END or enter START. Turn it around.")
        if isinstance(start_key, str):
            self.edges.add((start_key, end_key))
        else:
            self._joins.add((sources, end_key))
        return self

    def add_conditional_edges(
        self, source: str, path: Callable[..., Any], path_map: Mapping[Any, str] | Sequence[str] | None = None
    ) -> Self:
        """After `source`, run whatever `path` returns: a node's name, a `Send`, END, or a list of those.

        With `path_map`, what it returns is looked up there.
        """
        route = as_function(path, f"The edge from {source!r}")
        hints = self._hints_of(route)
        if path_map is None and typing.get_origin(hints[-1]) is Literal:
            path_map = typing.get_args(hints[-1])
        targets: Mapping[Hashable, str] | None = None
        if path_map is not None:
            targets = dict(path_map) if isinstance(path_map, Mapping) else {name: name for name in path_map}
        schema = self._schema_in(hints)
        view = self._view(schema) if schema else None
        self._branches.setdefault(source, []).append(
            Branch(getattr(path, "__name__", "condition"), route, view, targets)
        )
        return self

    def add_sequence(self, nodes: Sequence[NodeLike | tuple[str, NodeLike]]) -> Self:
        """Add nodes, each with an edge to the next."""
        if not nodes:
            raise UsageError("A sequence needs at least one node.")
        previous = None
        for node in nodes:
            self.add_node(*node) if isinstance(node, tuple) else self.add_node(node)
            name = next(reversed(self.nodes))
            if previous is not None:
                self.add_edge(previous, name)
            previous = name
        return self

    def set_entry_point(self, key: str) -> Self:
        """Add an edge from START."""
        return self.add_edge(START, key)

    def set_conditional_entry_point(
        self, path: Callable[..., Any], path_map: Mapping[Any, str] | Sequence[str] | None = None
    ) -> Self:
        """Add a conditional edge from START."""
        return self.add_conditional_edges(START, path, path_map)

    def set_finish_point(self, key: str) -> Self:
        """Add an edge to END."""
        return self.add_edge(key, END)

    def compile(
        self,
        checkpointer: Journal | bool | None = None,
        *,
        interrupt_before: Sequence[str] | Literal["*"] | None = None,
        interrupt_after: Sequence[str] | Literal["*"] | None = None,
        name: str | None = None,
    ) -> CompiledStateGraph[S]:
        """Check the graph and freeze it. With a `Journal` as `checkpointer`, its threads are stored.

        A subgraph uses its parent's. With True it keeps its state from call to call, and with False it has none.
        """
        if not isinstance(checkpointer, Journal | bool | None):
            raise UsageError(f"A checkpointer must be a Journal, not a {type(checkpointer).__name__}. Pass Journal().")
        self._check_edges()
        is_open = self._view(self.state_schema).keys is None
        plan = Plan(
            name or "graph",
            self._wired_nodes(),
            dict(self._channels),
            View(None if is_open else tuple(self._channels)),
            self._view(self.input_schema),
            self._view(self.output_schema),
            Codec(self._hints),
            self.context_schema,
            checkpointer,
            node_names(interrupt_before, self.nodes, "interrupt_before"),
            node_names(interrupt_after, self.nodes, "interrupt_after"),
        )
        return CompiledStateGraph(plan, self)

    def _view(self, schema: Any) -> View:
        """A schema's view. Its keys join the state."""
        if not isinstance(schema, Hashable) or schema not in self._views:
            for key, channel in channels_of(schema).items():
                known = self._channels.setdefault(key, channel)
                if channel.reducer and known.reducer is None:
                    self._channels[key] = channel
                elif channel.reducer and not _same_function(channel.reducer, known.reducer):
                    raise UsageError(f"State key {key!r} has different reducers in two schemas. Give it one.")
            self._hints.append(schema)
            self._views[schema] = view_of(schema)
        return self._views[schema]

    def _hints_of(self, function: Function) -> list[Any]:
        """The annotations of a function's first parameter and of its result."""
        fn = function.fn if inspect.isroutine(function.fn) else type(function.fn).__call__
        hints = field_hints(fn)
        try:
            first = next(iter(inspect.signature(function.fn).parameters))
        except ValueError:
            first = ""
        self._hints += hints.values()
        return [hints.get(first), hints.get("return")]

    @staticmethod
    def _schema_in(hints: Sequence[Any]) -> Any:
        return hints[0] if hints and is_schema(hints[0]) else None

    def _check_name(self, name: str) -> None:
        if name in self.nodes:
            raise UsageError(f"Node {name!r} is already present. Give each node its own name.")
        if name in (START, END) or not name or ":" in name or "|" in name:
            raise UsageError(f"{name!r} cannot name a node. It must not be START or END, or hold ':' or '|'.")

    def _check_edges(self) -> None:
        links = [
            *self.edges,
            *((source, target) for sources, target in self._joins for source in sources),
            *((name, target) for name, node in self.nodes.items() for target in node.destinations),
        ]
        for source, branches in self._branches.items():
            links += [(source, target) for branch in branches for target in (branch.targets or {0: END}).values()]
        for source, target in links:
            for name in (source, target):
                if name not in self.nodes and name not in (START, END):
                    raise UsageError(
                        f"The edge from {source!r} to {target!r} names the unknown node {name!r}. "
                        f"Add that node first.{did_you_mean(name, self.nodes)}"
                    )
        if not any(source == START for source, _ in links):
            raise UsageError("The graph must have an entrypoint. Add an edge from START to its first node.")

    def _wired_nodes(self) -> dict[str, Node]:
        nodes = {START: Node(START, _Start(), self._view(self.state_schema)), **self.nodes}
        edges: dict[str, list[str]] = {}
        for source, target in self.edges:
            if target != END:
                edges.setdefault(source, []).append(target)
        joins: dict[str, list[Join]] = {}
        for sources, target in sorted(self._joins):
            join = Join(target, {source: f"{'+'.join(sources)}:{target}:{source}" for source in sources})
            for source in sources if target != END else ():
                joins.setdefault(source, []).append(join)
        return {
            name: replace(
                node,
                edges=tuple(edges.get(name, ())),
                joins=tuple(joins.get(name, ())),
                branches=tuple(self._branches.get(name, ())),
            )
            for name, node in nodes.items()
        }


def _goto_names(returns: Any) -> Sequence[str]:
    """The nodes that a return annotation such as `Command[Literal["a", "b"]]` names."""
    for hint in (returns, *typing.get_args(returns)):
        if typing.get_origin(hint) is Command and typing.get_origin(typing.get_args(hint)[0]) is Literal:
            return typing.get_args(typing.get_args(hint)[0])
    return ()


def _same_function(a: Any, b: Any) -> bool:
    # Two lambdas cannot be compared, and schemas that repeat a key often repeat its lambda.
    return bool(a == b) or "<lambda>" in (getattr(a, "__name__", ""), getattr(b, "__name__", ""))
