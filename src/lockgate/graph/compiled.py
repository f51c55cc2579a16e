"""`CompiledStateGraph`: the public face of a plan. To the ways of running it, it adds its threads and its shape."""

from __future__ import annotations

import copy
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from types import GenericAlias, MappingProxyType
from typing import TYPE_CHECKING, Any, Generic, NoReturn, Self, TypeVar

from lockgate.core import adapters
from lockgate.core.errors import ThreadNotFound, Unsupported, UsageError, WrongType, did_you_mean
from lockgate.core.limits import Limits
from lockgate.core.store import BaseStore
from lockgate.core.users import User
from lockgate.gate.authority import checked_rules
from lockgate.gate.grants import Grant
from lockgate.gate.links.addresses import checked_hosts
from lockgate.gate.policy import Policy
from lockgate.gate.scope import current
from lockgate.gate.secrets.shield import Shield
from lockgate.graph import history
from lockgate.graph.alone import NodeHandle, NodeHandles, NotOffered
from lockgate.graph.cache import BaseCache, namespace_of
from lockgate.graph.chunks import NO_EVENT_STREAM
from lockgate.graph.configs import merge_configs, required_thread
from lockgate.graph.editing import edit
from lockgate.graph.foreign import refuse_langgraphs
from lockgate.graph.invoking import Invocable, caps_of, node_names
from lockgate.graph.plan import Plan
from lockgate.graph.schema import Channel, as_model
from lockgate.graph.session import check_graph
from lockgate.graph.types import Config, StateSnapshot, StateUpdate
from lockgate.graph.undo import UNDO
from lockgate.isolation.drivers import ASYNC, SYNC, Driver, finish
from lockgate.journal.journal import Journal

if TYPE_CHECKING:
    from pydantic import BaseModel

    from lockgate.graph.builder import StateGraph
    from lockgate.graph.drawing import Drawing

S = TypeVar("S")

Who = User | str | None
Steps = Sequence[Sequence[StateUpdate]]


def checked_checkpointer(checkpointer: object) -> Journal | bool | None:
    """A `checkpointer` argument, checked."""
    refuse_langgraphs(checkpointer)
    if not isinstance(checkpointer, Journal | bool | None):
        raise WrongType(f"Invalid checkpointer: a {type(checkpointer).__name__} is not a Journal. Pass Journal().")
    return checkpointer


def check_storage(store: object, cache: object) -> None:
    """Refuse a `store` or a `cache` that is not one."""
    refuse_langgraphs(store, cache)
    if not isinstance(store, BaseStore | None) or not isinstance(cache, BaseCache | None):
        raise WrongType("The store and the cache must be Lockgate's. Import their classes from lockgate.")


def govern(
    graph: Invocable, policy: Policy | None, grants: Iterable[Grant], limits: Limits | None, hosts: Iterable[str] | None
) -> None:
    """Set what holds for each of a new graph's runs."""
    rules = checked_rules(policy, grants, graph.plan.all_tools(), is_agent=False)
    graph.plan = replace(graph.plan, rules=rules, trusted_hosts=checked_hosts(hosts))
    graph.config = {"limits": limits} if caps_of(limits) else None


def _breakpoints(graph: Invocable, names: Sequence[str] | None) -> frozenset[str]:
    return node_names(names, graph.plan.nodes, "A breakpoint")


def _of_plan(field: str, doc: str, check: Any = lambda graph, value: value) -> Any:
    """An attribute that stands for a field of the plan. Setting it swaps the plan, so runs under way keep theirs."""

    def write(graph: Invocable, value: Any) -> None:
        graph.plan = replace(graph.plan, **{field: check(graph, value)})

    return property(lambda graph: getattr(graph.plan, field), write, doc=doc)


class CompiledStateGraph(Invocable, Generic[S]):
    """A graph that is ready to run. It holds no state of its own, so one serves any number of threads at once.

    `config` lies under that of each run. Setting `step_timeout` bounds each step, in seconds, with `StepTimeoutError`.
    """

    InputType: Any = None
    OutputType: Any = None
    name = _of_plan("name", "The name that its threads record.")
    checkpointer = _of_plan("checkpointer", "Where its threads are stored.", lambda _, new: checked_checkpointer(new))
    store = _of_plan("store", "The store of its nodes.")
    cache = _of_plan("cache", "The cache of its nodes that have a `cache_policy`.")
    context_schema = _of_plan("context_schema", "The type of a run's `context`.")
    interrupt_before_nodes = _of_plan("interrupt_before", "The nodes before which it pauses.", _breakpoints)
    interrupt_after_nodes = _of_plan("interrupt_after", "The nodes after which it pauses.", _breakpoints)

    if not TYPE_CHECKING:
        __class_getitem__ = classmethod(GenericAlias)  # LangGraph's takes up to four type arguments.

        def __getattr__(self, name):
            if name.startswith("__"):  # `copy` and the like probe for these, and need no advice.
                raise AttributeError(name)
            adapters.load()  # LangChain may have been imported since, and gives graphs the methods of a runnable.
            if hasattr(type(self), name):
                return object.__getattribute__(self, name)
            raise NotOffered("A graph", name, dir(type(self)), "For its shape, use get_graph(), nodes or channels.")

    def __init__(self, plan: Plan, input_schema: Any, output_schema: Any, builder: StateGraph[S] | None = None) -> None:
        """:meta private:"""
        super().__init__(plan)
        self.InputType, self.OutputType, self.builder = input_schema, output_schema, builder

    @property
    def nodes(self) -> Mapping[str, NodeHandle]:
        """The nodes by name, START among them. Each can be invoked alone."""
        return NodeHandles(self.plan.nodes, lambda: self.plan)

    @property
    def channels(self) -> Mapping[str, Channel]:
        """The state's keys, each with its reducer."""
        return MappingProxyType(self.plan.channels)

    @property
    def input_schema(self) -> type[BaseModel]:
        """The graph's input as a Pydantic model. `InputType` is the schema as it was given."""
        return self.get_input_schema()

    @property
    def output_schema(self) -> type[BaseModel]:
        """The graph's output as a Pydantic model. `OutputType` is the schema as it was given."""
        return self.get_output_schema()

    def get_name(self, suffix: str | None = None, *, name: str | None = None) -> str:
        """The graph's name."""
        return (name or self.plan.name) + (suffix or "")

    def copy(self, update: Mapping[str, Any] | None = None) -> Self:
        """A copy of this graph with these attributes set, such as another `checkpointer`."""
        graph = copy.copy(self)
        for name, value in (update or {}).items():
            if name not in vars(self) and not hasattr(type(self), name):
                raise UsageError(
                    f"A graph has no attribute {name!r} to set.{did_you_mean(name, dir(self))} "
                    "For another policy, grants or limits, compile its builder again."
                )
            setattr(graph, name, value)
        return graph

    def with_config(self, config: Config | None = None, **more: Any) -> Self:
        """A copy of this graph whose runs start from this config."""
        return self.copy({"config": merge_configs(self.config, config, more)})

    def get_state(self, config: Config, *, subgraphs: bool = False, user: Who = None) -> StateSnapshot:
        """The thread's latest checkpoint, or the one that `config` names."""
        config = merge_configs(self.config, config)
        reader = self._reader(config, user)
        return (reader and reader.get(config, subgraphs)) or history.empty_snapshot(config)

    async def aget_state(self, config: Config, *, subgraphs: bool = False, user: Who = None) -> StateSnapshot:
        """`get_state`, off the event loop."""
        read = partial(self.get_state, config, subgraphs=subgraphs, user=user)
        snapshot: StateSnapshot = await ASYNC.call(read, False)
        return snapshot

    def get_state_history(
        self,
        config: Config,
        *,
        filter: Mapping[str, Any] | None = None,
        before: Config | None = None,
        limit: int | None = None,
        user: Who = None,
    ) -> Iterator[StateSnapshot]:
        """The thread's checkpoints, newest first. Run with one's `config` to fork the thread there."""
        config = merge_configs(self.config, config)
        if not isinstance(filter, Mapping | None):
            raise WrongType(f"The filter is {filter!r}. Give a dict of metadata, such as {{'source': 'loop'}}.")
        reader, before = self._reader(config, user), merge_configs(before)
        return islice(reader.history(config, filter, before) if reader else (), limit and max(limit, 0))

    async def aget_state_history(self, config: Config, **options: Any) -> AsyncIterator[StateSnapshot]:
        """`get_state_history`, off the event loop."""
        for snapshot in await ASYNC.call(lambda: list(self.get_state_history(config, **options)), False):
            yield snapshot

    def update_state(
        self, config: Config, values: Any, as_node: str | None = None, task_id: str | None = None, *, user: Who = None
    ) -> Config:
        """Add a checkpoint as if `as_node`, or else the node that ran last, had returned `values`. Gives its config."""
        return self.bulk_update_state(config, [[StateUpdate(values, as_node, task_id)]], user=user)

    async def aupdate_state(
        self, config: Config, values: Any, as_node: str | None = None, task_id: str | None = None, *, user: Who = None
    ) -> Config:
        """`update_state`, on the running event loop."""
        return await self.abulk_update_state(config, [[StateUpdate(values, as_node, task_id)]], user=user)

    def bulk_update_state(self, config: Config, supersteps: Steps, *, user: Who = None) -> Config:
        """`update_state` for several steps, each of which may have several updates."""
        return finish(self._edit(config, supersteps, user, SYNC))

    async def abulk_update_state(self, config: Config, supersteps: Steps, *, user: Who = None) -> Config:
        """`bulk_update_state`, on the running event loop."""
        return await self._edit(config, supersteps, user, ASYNC)

    def undo(self, config: Config, **options: Any) -> Any:
        """Run the `undo` hooks of the thread's actions, the newest first. It returns, and pauses, as `invoke` does."""
        return self.invoke(UNDO, config, **options)

    async def aundo(self, config: Config, **options: Any) -> Any:
        """`undo`, on the running event loop."""
        return await self.ainvoke(UNDO, config, **options)

    def clear_cache(self, nodes: Sequence[str] | None = None) -> None:
        """Forget the cached results of these nodes, or of all."""
        if self.plan.cache is None:
            raise UsageError(f"{self.name!r} has no cache to clear. Compile it with cache=InMemoryCache().")
        names = node_names(nodes or "*", self.plan.nodes, "clear_cache")
        self.plan.cache.clear([namespace_of(self.plan.nodes[name]) for name in names])

    async def aclear_cache(self, nodes: Sequence[str] | None = None) -> None:
        """`clear_cache`, for async code."""
        self.clear_cache(nodes)

    def get_subgraphs(self, *, namespace: str | None = None, recurse: bool = False) -> Iterator[tuple[str, Any]]:
        """The graphs that its nodes are or name, each with its node's name; with `recurse`, theirs too."""
        for name, node in self.plan.nodes.items():
            found = [(name, node.inner)] if node.inner else []
            if recurse and isinstance(node.inner, CompiledStateGraph):
                found += [(f"{name}|{below}", graph) for below, graph in node.inner.get_subgraphs(recurse=True)]
            yield from (pair for pair in found if namespace in (None, pair[0]))

    async def aget_subgraphs(self, **options: Any) -> AsyncIterator[tuple[str, Any]]:
        """`get_subgraphs`, for async code."""
        for pair in self.get_subgraphs(**options):
            yield pair

    def get_graph(self, config: Config | None = None, *, xray: bool | int = False) -> Drawing:
        """A picture of the graph. With `xray` it shows the inside of subgraphs: all of them, or that many levels."""
        from lockgate.graph.drawing import draw

        return draw(self.plan, xray)

    async def aget_graph(self, config: Config | None = None, *, xray: bool | int = False) -> Drawing:
        """`get_graph`, for async code."""
        return self.get_graph(xray=xray)

    def get_input_schema(self, config: Config | None = None) -> type[BaseModel]:
        """The graph's input as a Pydantic model."""
        return as_model(self.InputType, self.get_name("Input"))

    def get_output_schema(self, config: Config | None = None) -> type[BaseModel]:
        """The graph's output as a Pydantic model."""
        return as_model(self.OutputType, self.get_name("Output"))

    def get_input_jsonschema(self, config: Config | None = None) -> dict[str, Any]:
        """The JSON Schema of the graph's input."""
        return self.get_input_schema().model_json_schema()

    def get_output_jsonschema(self, config: Config | None = None) -> dict[str, Any]:
        """The JSON Schema of the graph's output."""
        return self.get_output_schema().model_json_schema()

    def get_state_jsonschema(self) -> dict[str, Any]:
        """The JSON Schema of the graph's whole state."""
        schema = self.builder.state_schema if self.builder else self.OutputType
        return as_model(schema, self.get_name("State")).model_json_schema()

    def get_context_jsonschema(self) -> dict[str, Any] | None:
        """The JSON Schema of the graph's context, if it has one."""
        return None if self.context_schema is None else as_model(self.context_schema, "Context").model_json_schema()

    def stream_events(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Not offered. The error says what to use instead."""
        raise Unsupported(NO_EVENT_STREAM)

    astream_events = astream_log = stream_events

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return self.get_graph()._repr_mimebundle_(**options)

    async def _edit(self, config: Config, steps: Steps, user: Who, driver: Driver) -> Config:
        self._journal()
        if current.get() is not None:
            raise UsageError("update_state was called inside a run. Have the node return its update instead.")
        call = self._invocation(None, config, {"user": user}, None)
        with Shield(call.user, call.journal), adapters.around_graphs():  # An edge may call a model or a tool.
            ns, tick = await edit(call, steps, driver)
        edited = history.checkpoint_config(call.thread, ns, tick)
        return self.get_state(edited, user=user).config if ns else edited

    def _reader(self, config: Config, user: Who) -> history.Reader | None:
        journal, name, scope = self._journal(), required_thread(config), current.get()
        try:
            thread, state = journal.read(name, journal.user(user or (scope.run.user if scope else None)))
        except ThreadNotFound:
            return None
        check_graph(self.plan, name, state)
        return history.Reader(self.plan, thread, state, history.namespace_in(config, self.plan))
