"""`StateGraph`: collects nodes and edges, checks them, and compiles them to a plan."""

from __future__ import annotations

import typing
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from types import GenericAlias
from typing import TYPE_CHECKING, Any, Generic, Literal, Self, TypeVar

from lockgate.core.adapters import adapter
from lockgate.core.errors import UsageError, WrongType
from lockgate.core.limits import Limits
from lockgate.core.store import BaseStore
from lockgate.gate.grants import Grant
from lockgate.gate.policy import Policy
from lockgate.graph.alone import NodeHandle, NodeHandles
from lockgate.graph.cache import BaseCache
from lockgate.graph.checks import check_link, check_links, check_name
from lockgate.graph.compiled import CompiledStateGraph, check_storage, checked_checkpointer, govern
from lockgate.graph.configs import formerly
from lockgate.graph.foreign import refuse_langgraphs
from lockgate.graph.functions import Hints, Named, as_function, hints_of, named_in
from lockgate.graph.invoking import node_names
from lockgate.graph.messages import RemoveMessage
from lockgate.graph.plan import Branch, Function, Join, NativeNode, Node, Plan
from lockgate.graph.policies import CachePolicy, Policies, RetryPolicy, Seconds, TimeoutPolicy
from lockgate.graph.schema import Channel, View, is_schema, read_schema
from lockgate.graph.types import END, START, Command, Overwrite
from lockgate.isolation.drivers import Driver
from lockgate.journal.journal import Journal
from lockgate.journal.recall import RecallingCodec

S = TypeVar("S")

NodeLike = Callable[..., Any] | NativeNode


class _Start(NativeNode):
    """The task that writes a graph's input to its state."""

    async def run_as_node(self, input: Any, task: Any, driver: Driver) -> Any:
        return input


class StateGraph(Generic[S]):
    """A graph of nodes that read and update a shared state.

    The state's schema is a TypedDict, a dataclass or a Pydantic model. A key annotated as
    `Annotated[T, reducer]` merges its updates with that function; any other key holds its last. Any other
    type, such as `int` or `Annotated[list, reducer]`, makes a state of one value.
    """

    if not TYPE_CHECKING:
        __class_getitem__ = classmethod(GenericAlias)  # LangGraph's takes up to four type arguments.

    @formerly(input="input_schema", output="output_schema", config_schema="context_schema")
    def __init__(
        self, state_schema: type[S], context_schema: Any = None, *, input_schema: Any = None, output_schema: Any = None
    ) -> None:
        self.state_schema, self.context_schema = state_schema, context_schema
        self.input_schema, self.output_schema = input_schema or state_schema, output_schema or state_schema
        self._nodes: dict[str, Node] = {}
        self.edges: set[tuple[str, str]] = set()
        self.waiting_edges: set[tuple[tuple[str, ...], str]] = set()
        self._branches: dict[str, list[Branch]] = {}
        self.channels: dict[str, Channel] = {}
        self._hints: list[object] = [Overwrite, RemoveMessage]
        self._named_classes: list[type] = []
        self._views: dict[int, View] = {}
        self._default_policies = Policies()
        self._default_handler: Node | None = None
        for schema in (state_schema, self.input_schema, self.output_schema):
            self._view(schema)

    @property
    def nodes(self) -> Mapping[str, NodeHandle]:
        """The nodes so far, by name. Each can be invoked alone."""
        return NodeHandles(self._nodes, self._plan)

    @property
    def branches(self) -> Mapping[str, Mapping[str, Branch]]:
        """The conditional edges, by their source and then by their function's name."""
        return {source: {branch.name: branch for branch in some} for source, some in self._branches.items()}

    @formerly(input="input_schema", retry="retry_policy")
    def add_node(
        self,
        node: str | NodeLike,
        action: NodeLike | None = None,
        *,
        defer: bool = False,
        metadata: Mapping[str, Any] | None = None,
        input_schema: Any = None,
        destinations: Mapping[str, str] | Sequence[str] | None = None,
        retry_policy: RetryPolicy | Sequence[RetryPolicy] | None = None,
        cache_policy: CachePolicy | None = None,
        timeout: Seconds | TimeoutPolicy | None = None,
        error_handler: Callable[..., Any] | None = None,
    ) -> Self:
        """Add a function, a compiled graph or an agent, under its own name or the one given first.

        A node that is deferred waits until nothing else is ready to run. If it fails and has no retries
        left, `error_handler` runs in its place, and may take a parameter `error`.
        """
        if isinstance(node, str):
            name = str.__str__(node)
        elif action is not None:
            raise WrongType(f"A node's name comes first. Write add_node({action!r}, your_function).")
        else:
            name, action = getattr(node, "name", None) or getattr(node, "__name__", type(node).__name__), node
        if isinstance(action, StateGraph):
            raise WrongType(f"Node {name!r} is a graph that is not compiled. Add its compile() instead.")
        refuse_langgraphs(action, only="ToolNode")
        check_name(name, self._nodes)
        body: Function | NativeNode
        if not isinstance(action, NativeNode) and (convert := adapter("node", type(action))):
            action = convert(action)
        if isinstance(action, NativeNode):
            body, hints = action, Hints()
            named = Named([action] if action.subgraph() else [], tools=list(action.gated_tools()))
            self._hints += action.stored_types()
        else:
            body = as_function(action, f"Node {name!r}")
            hints, named = self._read(body)
        if destinations is None:
            destinations = _goto_names(hints.result)
        elif isinstance(destinations, str):
            destinations = [destinations]
        self._nodes[name] = Node(
            name,
            body,
            self._view(input_schema or (hints.first if is_schema(hints.first) else self.state_schema)),
            defer=defer,
            metadata=metadata or {},
            destinations=destinations if isinstance(destinations, Mapping) else dict.fromkeys(destinations),
            policies=Policies.of(retry_policy, cache_policy, timeout),
            handler=self._handler(f"__error_handler__{name}", error_handler),
            inner=next(iter(named.graphs), None),
            tools=tuple(named.tools),
            rank=len(self._nodes),
        )
        return self

    def set_node_defaults(
        self,
        *,
        retry_policy: RetryPolicy | Sequence[RetryPolicy] | None = None,
        cache_policy: CachePolicy | None = None,
        timeout: Seconds | TimeoutPolicy | None = None,
        error_handler: Callable[..., Any] | None = None,
    ) -> Self:
        """Set what applies to each node, added before or after, that has none of its own."""
        given = Policies.of(retry_policy, cache_policy, timeout) or Policies()
        self._default_policies = given.over(self._default_policies)
        self._default_handler = self._handler("__default_error_handler__", error_handler) or self._default_handler
        return self

    def add_edge(self, start_key: str | Sequence[str], end_key: str) -> Self:
        """Run `end_key` after `start_key` or, given several, once all of them have run."""
        sources = (
            tuple(start_key) if isinstance(start_key, Iterable) and not isinstance(start_key, str) else (start_key,)
        )
        if not sources:
            raise UsageError(f"The edge to {end_key!r} has no source, so it would never be taken. Name one.")
        for source in sources:
            check_link(source, end_key)
        if isinstance(start_key, str):
            self.edges.add((start_key, end_key))
        else:
            self.waiting_edges.add((sources, end_key))
        return self

    def add_conditional_edges(
        self, source: str, path: Callable[..., Any], path_map: Mapping[Any, str] | Sequence[str] | None = None
    ) -> Self:
        """After `source`, run whatever `path` returns: a node's name, a `Send`, END, or a list of those.

        With `path_map`, what it returns is looked up there.
        """
        check_link(source, END)
        route = as_function(path, f"The edge from {source!r}")
        if any(branch.route.fn == route.fn for branch in self._branches.get(source, ())):
            raise UsageError(f"That conditional edge from {source!r} already exists. Add it once, with all its paths.")
        hints, _ = self._read(route)
        if path_map is None and typing.get_origin(hints.result) is Literal:
            path_map = typing.get_args(hints.result)
        targets: Mapping[Hashable, str] | None = None
        if path_map is not None:
            targets = dict(path_map) if isinstance(path_map, Mapping) else {name: name for name in path_map}
        view = self._view(hints.first) if is_schema(hints.first) else None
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
            name = next(reversed(self._nodes))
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

    def validate(self) -> Self:
        """Raise if an edge names an unknown node, or none leaves START. `compile` does this too."""
        links = [
            *self.edges,
            *((source, target) for sources, target in self.waiting_edges for source in sources),
            *((name, target) for name, node in self._nodes.items() for target in node.destinations),
        ]
        for source, branches in self._branches.items():
            links += [(source, target) for branch in branches for target in (branch.targets or {0: END}).values()]
        check_links(links, self._nodes)
        return self

    def compile(
        self,
        checkpointer: Journal | bool | None = None,
        *,
        store: BaseStore | None = None,
        cache: BaseCache | None = None,
        interrupt_before: Sequence[str] | Literal["*"] | None = None,
        interrupt_after: Sequence[str] | Literal["*"] | None = None,
        name: str | None = None,
        migrate: Callable[[dict[str, Any]], Mapping[str, Any]] | None = None,
        policy: Policy | None = None,
        grants: Iterable[Grant] = (),
        limits: Limits | None = None,
        trusted_hosts: Iterable[str] | None = None,
        debug: bool = False,
    ) -> CompiledStateGraph[S]:
        """Check the graph and freeze it. With a `Journal` as `checkpointer`, its threads are stored.

        A subgraph uses its parent's. With True it keeps its state from call to call, and with False it has none.
        `migrate` gets the values of each checkpoint that is opened, old or new, and returns them as they should be.
        `policy`, `grants` and `limits` hold for each of its runs.
        `trusted_hosts` are those whose images and links a model may still write once the thread is tainted.
        """
        check_storage(store, cache)
        self.validate()
        plan = replace(
            self._plan(),
            name=name or "graph",
            checkpointer=checked_checkpointer(checkpointer),
            interrupt_before=node_names(interrupt_before, self._nodes, "interrupt_before"),
            interrupt_after=node_names(interrupt_after, self._nodes, "interrupt_after"),
            store=store,
            cache=cache,
            migrate=migrate,
        )
        graph = CompiledStateGraph(plan, self.input_schema, self.output_schema, self)
        govern(graph, policy, grants, limits, trusted_hosts)
        graph.debug = debug
        return graph

    def _plan(self) -> Plan:
        nodes, state = self._wired_nodes(), self._view(self.state_schema)
        return Plan(
            "graph",
            nodes,
            dict(self.channels),
            View(tuple(self.channels), state.build if state.keys == tuple(self.channels) else None, state.root),
            self._view(self.input_schema),
            self._view(self.output_schema),
            RecallingCodec([*self._hints, *self._named_classes]),
            self.context_schema,
        )

    def _view(self, schema: Any) -> View:
        """A schema's view. Its keys join the state, unless that is one value, which every node then sees whole."""
        if id(schema) not in self._views:
            view, channels = read_schema(schema)
            state = self._views.get(id(self.state_schema), view)
            if state.root or view.root:
                view, channels = state, channels if state is view else {}
            for key, channel in channels.items():
                known = self.channels.setdefault(key, channel)
                if channel.reducer and known.reducer is None:
                    self.channels[key] = channel
                elif channel.reducer and not _same_function(channel.reducer, known.reducer):
                    raise UsageError(f"State key {key!r} has different reducers in two schemas. Give it one.")
            self._hints.append(schema)
            self._views[id(schema)] = view
        return self._views[id(schema)]

    def _read(self, function: Function) -> tuple[Hints, Named]:
        """A function's annotations, and what it names. The classes in both may be stored."""
        hints, named = hints_of(function.fn), named_in(function.fn)
        self._hints += hints.all
        self._named_classes += named.classes
        for graph in named.graphs:
            self._hints += graph.stored_types()
        return hints, named

    def _handler(self, name: str, fn: Callable[..., Any] | None) -> Node | None:
        if fn is None:
            return None
        body = as_function(fn, f"The error handler {getattr(fn, '__name__', fn)!r}", handles_errors=True)
        self._read(body)
        return Node(name, body, self._view(self.state_schema))

    def _wired_nodes(self) -> dict[str, Node]:
        nodes = {START: Node(START, _Start(), self._view(self.state_schema))}
        for name, node in self._nodes.items():
            policies = (node.policies or Policies()).over(self._default_policies)
            handler = node.handler or self._default_handler
            nodes[name] = replace(node, policies=None if policies == Policies() else policies, handler=handler)
        edges: dict[str, list[str]] = {}
        for source, target in self.edges:
            if target != END:
                edges.setdefault(source, []).append(target)
        joins: dict[str, list[Join]] = {}
        awaits: dict[str, list[Join]] = {}
        for sources, target in sorted(self.waiting_edges):
            join = Join.of(sources, target)
            awaits.setdefault(target, []).append(join)
            for source in sources if target != END else ():
                joins.setdefault(source, []).append(join)
        return {
            name: replace(
                node,
                edges=tuple(edges.get(name, ())),
                joins=tuple(joins.get(name, ())),
                awaits=tuple(awaits.get(name, ())),
                branches=self._branches_of(node) if name in self._branches else (),
            )
            for name, node in nodes.items()
        }

    def _branches_of(self, node: Node) -> tuple[Branch, ...]:
        # A node may write keys that it does not read, and its edges must see those.
        view = node.view if node.view.build else replace(node.view, keys=tuple(self.channels))
        return tuple(replace(branch, view=branch.view or view) for branch in self._branches[node.name])


def _goto_names(returns: Any) -> Sequence[str]:
    """The nodes that a return annotation such as `Command[Literal["a", "b"]]` names."""
    for hint in (returns, *typing.get_args(returns)):
        if typing.get_origin(hint) is Command and typing.get_origin(typing.get_args(hint)[0]) is Literal:
            return typing.get_args(typing.get_args(hint)[0])
    return ()


def _same_function(a: Any, b: Any) -> bool:
    # Two lambdas cannot be compared, and schemas that repeat a key often repeat its lambda.
    return bool(a == b) or "<lambda>" in (getattr(a, "__name__", ""), getattr(b, "__name__", ""))
