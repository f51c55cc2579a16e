"""`CompiledStateGraph`: the public face of a plan. Each method only picks a driver for the shared logic."""

from __future__ import annotations

from collections.abc import AsyncIterator, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, Generic, Literal, TypedDict, TypeVar, Unpack, get_args

from lockgate.core.errors import (
    ApprovalNeeded,
    GraphRecursionError,
    LimitReached,
    RunStopped,
    ThreadNotFound,
    UsageError,
    did_you_mean,
)
from lockgate.core.limits import Limits
from lockgate.core.users import User
from lockgate.gate.ledger import DEFAULTS, OverLimit
from lockgate.gate.run import new_id
from lockgate.gate.scope import Pause, Scope, current
from lockgate.graph import feed as feeds
from lockgate.graph import history
from lockgate.graph.feed import Feed
from lockgate.graph.frame import Settings, Task, task_of
from lockgate.graph.plan import NativeNode, Plan
from lockgate.graph.reporter import to_interrupt
from lockgate.graph.schema import is_schema
from lockgate.graph.session import Ending, Invocation, check_graph, run_root
from lockgate.graph.subgraphs import run_subgraph
from lockgate.graph.types import INTERRUPT, START, Config, Durability, StateSnapshot, StreamMode
from lockgate.isolation.drivers import ASYNC, SYNC, Driver, finish
from lockgate.journal.journal import Journal, resolve_user

if TYPE_CHECKING:
    from lockgate.graph.builder import StateGraph

S = TypeVar("S")


class RunOptions(TypedDict, total=False):
    """The keyword arguments that all ways of running a graph share.

    `context` reaches nodes and tools, and is never stored. `by` is who gives the answers in a `Command`,
    if not `user`. With `durability="exit"`, steps are written only before an effect and at the end.
    """

    context: Any
    user: User | str | None
    by: User | str | None
    limits: Limits | None
    durability: Durability | None
    interrupt_before: Sequence[str] | Literal["*"] | None
    interrupt_after: Sequence[str] | Literal["*"] | None


class CompiledStateGraph(NativeNode, Generic[S]):
    """A graph that can be run, and be a node of another. It holds no state of its own."""

    def __init__(self, plan: Plan, builder: StateGraph[S]) -> None:
        self.plan, self.builder = plan, builder
        self.name, self.checkpointer = plan.name, plan.checkpointer

    def invoke(self, input: Any, config: Config | None = None, **options: Unpack[RunOptions]) -> Any:
        """Run to the end or to a pause, and return the state. A pause adds `__interrupt__` to it.

        `input` is new input, a `Command`, or None to go on with the thread in `config`.
        """
        return finish(self._run(input, config, options, None, SYNC))

    async def ainvoke(self, input: Any, config: Config | None = None, **options: Unpack[RunOptions]) -> Any:
        """`invoke`, on the running event loop."""
        return await self._run(input, config, options, None, ASYNC)

    def stream(
        self,
        input: Any,
        config: Config | None = None,
        *,
        stream_mode: StreamMode | Sequence[StreamMode] = "updates",
        subgraphs: bool = False,
        **options: Unpack[RunOptions],
    ) -> Iterator[Any]:
        """Run, and yield chunks as they come. Several modes add the mode to each, and `subgraphs` the namespace."""
        feed = _feed(stream_mode, subgraphs)
        return feeds.stream(partial(self._run, input, config, options, feed), feed)

    def astream(
        self,
        input: Any,
        config: Config | None = None,
        *,
        stream_mode: StreamMode | Sequence[StreamMode] = "updates",
        subgraphs: bool = False,
        **options: Unpack[RunOptions],
    ) -> AsyncIterator[Any]:
        """`stream`, on the running event loop."""
        feed = _feed(stream_mode, subgraphs)
        return feeds.astream(partial(self._run, input, config, options, feed), feed)

    def get_state(self, config: Config, *, subgraphs: bool = False, user: User | str | None = None) -> StateSnapshot:
        """The thread's latest checkpoint, or the one that `config` names."""
        reader = self._reader(config, user)
        return (reader and reader.get(config, subgraphs)) or history.empty_snapshot(config)

    async def aget_state(
        self, config: Config, *, subgraphs: bool = False, user: User | str | None = None
    ) -> StateSnapshot:
        """`get_state`, off the event loop."""
        snapshot: StateSnapshot = await ASYNC.call(
            partial(self.get_state, config, subgraphs=subgraphs, user=user), False
        )
        return snapshot

    def get_state_history(
        self,
        config: Config,
        *,
        filter: Mapping[str, Any] | None = None,
        before: Config | None = None,
        limit: int | None = None,
        user: User | str | None = None,
    ) -> Iterator[StateSnapshot]:
        """The thread's checkpoints, newest first. Run with one's `config` to fork the thread there."""
        reader = self._reader(config, user)
        return islice(reader.history(filter, before) if reader else (), limit)

    async def aget_state_history(self, config: Config, **options: Any) -> AsyncIterator[StateSnapshot]:
        """`get_state_history`, off the event loop."""
        for snapshot in await ASYNC.call(lambda: list(self.get_state_history(config, **options)), False):
            yield snapshot

    async def run_as_node(self, input: Any, task: Task, driver: Driver) -> Any:
        output = await self._run_within(task, input, None, {}, None, driver)
        return task.frame.plan.state.pick(output)

    def stored_types(self) -> Iterable[object]:
        return self.plan.codec.classes.values()

    def subgraph(self) -> Plan:
        return self.plan

    async def _run(
        self, input: Any, config: Config | None, options: RunOptions, feed: Feed | None, driver: Driver
    ) -> Any:
        if options.keys() - RunOptions.__optional_keys__:
            unknown = min(options.keys() - RunOptions.__optional_keys__)
            raise UsageError(
                f"A graph's run takes no argument {unknown!r}.{did_you_mean(unknown, RunOptions.__optional_keys__)}"
            )
        if (scope := current.get()) is not None:
            return await self._run_within(scope, input, config, options, feed, driver)
        return self._output(await run_root(self._invocation(input, config or {}, options, feed), driver))

    async def _run_within(
        self, scope: Scope, input: Any, config: Config | None, options: RunOptions, feed: Feed | None, driver: Driver
    ) -> dict[str, Any]:
        outer = task_of(scope).frame.settings
        merged = merge_configs(outer.config, config or {})
        if isinstance(self.checkpointer, Journal) and _thread_in(merged) != _thread_in(outer.config):
            raise UsageError(
                f"{self.name!r} was called inside a run, so it is part of that run's thread and cannot have its own. "
                "Drop the thread_id; compile it with checkpointer=True to keep its state between calls."
            )
        settings = self._settings(merged, {"context": outer.context, "durability": outer.durability, **options})
        return self.plan.output.pick((await run_subgraph(self.plan, input, settings, scope, driver, feed=feed)).values)

    def _invocation(self, input: Any, config: Config, options: RunOptions, feed: Feed | None) -> Invocation:
        journal = None if self.checkpointer in (None, False) else self._journal()
        limits = (options.get("limits") or Limits()).named()
        if (most := config.get("recursion_limit")) is not None and most > limits.get("steps", DEFAULTS["steps"]):
            limits["steps"] = most
        user, by = options.get("user"), options.get("by")
        return Invocation(
            self.plan,
            input,
            self._settings(config, options),
            journal,
            journal.user(user) if journal else resolve_user(user),
            _required_thread(config) if journal else new_id(),
            f"graph:{self.name}",
            limits,
            None if by is None else resolve_user(by),
            feed=feed,
        )

    def _settings(self, config: Config, options: RunOptions) -> Settings:
        plan, context = self.plan, options.get("context")
        if isinstance(context, dict) and is_schema(plan.context_schema):
            context = plan.context_schema(**context)
        if (durability := options.get("durability") or "sync") not in get_args(Durability):
            raise UsageError(f"{durability!r} is not a durability. Use 'sync', 'async' or 'exit'.")
        if not isinstance(most := config.get("recursion_limit", 1), int) or most < 1:
            raise UsageError(f"recursion_limit must be at least 1, not {most!r}.")
        before, after = options.get("interrupt_before"), options.get("interrupt_after")
        return Settings(
            config,
            context,
            durability,
            node_names(before, plan.nodes, "interrupt_before") if before else plan.interrupt_before,
            node_names(after, plan.nodes, "interrupt_after") if after else plan.interrupt_after,
        )

    def _output(self, ending: Ending) -> Any:
        frame, signal = ending.frame, ending.signal
        if signal is None:
            return self.plan.output.pick(frame.values)
        if isinstance(signal, OverLimit):
            error = GraphRecursionError if signal.reason == "steps" else LimitReached
            raise error(f"The run {signal}. Pass limits=Limits({signal.reason}=...) to allow more.", signal.reason)
        if not isinstance(signal, Pause):
            raise RunStopped(f"The run on thread {frame.thread!r} was stopped. Invoke it with None to go on.")
        if not frame.run.resumable and (calls := [r for r in signal.requests if r.kind != "question"]):
            raise ApprovalNeeded(
                f"A call to {calls[0].tool} needs an answer. {calls[0].why} "
                "The graph has no checkpointer to wait with; compile it with checkpointer=Journal().",
                calls,
            )
        output = self.plan.output.pick(frame.with_finished_tasks())
        return output | ({INTERRUPT: list(map(to_interrupt, signal.requests))} if signal.requests else {})

    def _journal(self) -> Journal:
        if not isinstance(self.checkpointer, Journal):
            raise UsageError(f"No checkpointer set on {self.name!r}. Compile it with checkpointer=Journal().")
        return self.checkpointer

    def _reader(self, config: Config, user: User | str | None) -> history.Reader | None:
        journal, name = self._journal(), _required_thread(config)
        try:
            thread, state = journal.read(name, journal.user(user))
        except ThreadNotFound:
            return None
        check_graph(self.plan, name, state)
        return history.Reader(self.plan, thread, state, config["configurable"].get("checkpoint_ns") or "")


def node_names(names: Sequence[str] | None, nodes: Collection[str], what: str) -> frozenset[str]:
    """A list of nodes, or "*" for all, checked."""
    if names == "*":
        return frozenset(nodes) - {START}
    chosen = frozenset([names] if isinstance(names, str) else names or ())
    for name in chosen - set(nodes):
        raise UsageError(f"{what} names {name!r}, which is not a node.{did_you_mean(name, nodes)}")
    return chosen


def merge_configs(base: Config, extra: Config) -> Config:
    """`extra` laid over `base`."""
    nested = {
        key: {**base[key], **extra[key]} for key in ("configurable", "metadata") if base.get(key) and extra.get(key)
    }
    return {**base, **extra, **nested}


def _thread_in(config: Config) -> str | None:
    thread = config.get("configurable", {}).get("thread_id", config.get("thread_id"))
    return None if thread is None else str(thread)


def _required_thread(config: Config) -> str:
    if (thread := _thread_in(config)) is None:
        raise UsageError('A graph with a checkpointer needs a thread. Pass {"configurable": {"thread_id": ...}}.')
    return thread


def _feed(stream_mode: str | Sequence[str], subgraphs: bool) -> Feed:
    several = not isinstance(stream_mode, str)
    modes = frozenset([stream_mode] if isinstance(stream_mode, str) else stream_mode)
    for mode in modes - set(get_args(StreamMode)):
        raise UsageError(f"{mode!r} is not a stream mode. Use {', '.join(get_args(StreamMode))}.")

    def shape(ns: tuple[str, ...], mode: str, data: Any) -> Any:
        if subgraphs:
            return (ns, mode, data) if several else (ns, data)
        return (mode, data) if several else data

    return Feed(modes, shape, subgraphs=subgraphs, live=subgraphs or not modes.isdisjoint(("custom", "messages")))
