"""The ways to run a compiled graph. Each public method only picks a driver for the shared logic."""

from __future__ import annotations

from collections.abc import AsyncIterator, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal, TypedDict, Unpack, get_args

from lockgate.core import adapters
from lockgate.core.errors import (
    ApprovalNeeded,
    GraphDrained,
    GraphRecursionError,
    LimitReached,
    OutsideRun,
    RunStopped,
    UsageError,
    WrongType,
    did_you_mean,
)
from lockgate.core.limits import Limits
from lockgate.core.users import User
from lockgate.gate.authority import NO_TERMS, checked_terms, refuse_terms
from lockgate.gate.dry_runs import SKIPPED, skipped_in
from lockgate.gate.grants import Grant
from lockgate.gate.ledger import DEFAULTS, Account, OverLimit
from lockgate.gate.run import new_id
from lockgate.gate.scope import Pause, Scope, SubScope, current
from lockgate.gate.secrets.shield import Shield
from lockgate.gate.stand_ins import journal_for
from lockgate.gate.tools import Tool
from lockgate.graph import feed as feeds
from lockgate.graph.chunks import Chunks, Form, Modes, Version
from lockgate.graph.configs import merge_configs, required_thread, thread_in, with_durability
from lockgate.graph.frame import Frame, Settings, Task, task_id, task_of
from lockgate.graph.loop import THREADS, Draining, run_all
from lockgate.graph.plan import NativeNode, Plan
from lockgate.graph.reporter import to_interrupt
from lockgate.graph.schema import is_schema
from lockgate.graph.session import Ending, Invocation, run_root
from lockgate.graph.subgraphs import run_subgraph
from lockgate.graph.types import START, Config, Durability, Interrupt, RunControl
from lockgate.isolation.drivers import ASYNC, SYNC, Driver, finish
from lockgate.journal.journal import Journal, resolve_user
from lockgate.journal.records import Actor


class RunOptions(TypedDict, total=False):
    """The keyword arguments that all ways of running a graph share. `Invocable.invoke` describes them."""

    context: Any
    user: User | str | None
    by: User | str | None
    limits: Limits | None
    grants: Iterable[Grant]
    tools: Iterable[Tool[..., Any] | str] | None
    dry_run: bool
    durability: Durability | None
    interrupt_before: Sequence[str] | Literal["*"] | None
    interrupt_after: Sequence[str] | Literal["*"] | None
    control: RunControl | None
    stream_mode: Modes | None
    print_mode: Modes
    subgraphs: bool
    output_keys: str | Sequence[str] | None
    version: Version
    debug: bool | None


class Invocable(NativeNode):
    """A plan that can be run, and be a node of another. `config` lies under that of each run."""

    config: Config | None = None
    stream_mode: Modes = "updates"
    step_timeout: float | None = None
    debug = False

    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    def invoke(self, input: Any, config: Config | None = None, **options: Unpack[RunOptions]) -> Any:
        """Run to the end or to a pause, and return the state. A pause adds `__interrupt__` to it.

        `input` is new input, a `Command`, or None to go on with the thread in `config`. With a
        `stream_mode` other than "values", it returns the list of that stream's chunks.

        Args:
            config: `thread_id` and your own keys under `configurable`; `recursion_limit`, `max_concurrency`, `tags`
                and `metadata`.
            context: Reaches nodes as `runtime.context` and tools as `ctx.deps`. It is never stored.
            user: Whose thread it is.
            by: Who gives the answers in a `Command`, if not `user`.
            limits: Adjusts the graph's limits for this run.
            grants: What this run may do unasked.
            tools: The only tools that this run may call.
            dry_run: Skip the actions, as `Agent.run` does.
            durability: With "exit", a step is stored only if it has an effect, or is the last.
            interrupt_before: The nodes to pause before, or "*". Likewise `interrupt_after`.
            control: A `RunControl`, with which to drain the run.
            output_keys: The keys to return, or one name for its bare value.
            print_mode: The stream modes whose chunks are printed. `debug=True` prints updates and values.
            version: With "v2", this gives a `GraphOutput`, and a stream gives dicts of `type`, `ns` and `data`.
        """
        return finish(self._invoke(input, config, options, SYNC))

    async def ainvoke(self, input: Any, config: Config | None = None, **options: Unpack[RunOptions]) -> Any:
        """`invoke`, on the running event loop."""
        return await self._invoke(input, config, options, ASYNC)

    def stream(self, input: Any, config: Config | None = None, **options: Unpack[RunOptions]) -> Iterator[Any]:
        """Run, and yield the chunks of `stream_mode` as they come. It takes the arguments of `invoke`.

        A list of modes adds the mode to each chunk, and `subgraphs=True` the namespace.
        """
        feed = self._feed(options.get("stream_mode") or self.stream_mode, options)
        return feeds.stream(partial(self._run, input, config, options, feed), feed)

    def astream(self, input: Any, config: Config | None = None, **options: Unpack[RunOptions]) -> AsyncIterator[Any]:
        """`stream`, on the running event loop."""
        feed = self._feed(options.get("stream_mode") or self.stream_mode, options)
        return feeds.astream(partial(self._run, input, config, options, feed), feed)

    def batch(
        self,
        inputs: Sequence[Any],
        config: Config | Sequence[Config] | None = None,
        *,
        return_exceptions: bool = False,
        **options: Unpack[RunOptions],
    ) -> list[Any]:
        """`invoke` for each input, side by side, with one config or one for each. Those on one thread take turns."""
        return finish(self._batch(inputs, config, return_exceptions, options, SYNC))

    async def abatch(
        self,
        inputs: Sequence[Any],
        config: Config | Sequence[Config] | None = None,
        *,
        return_exceptions: bool = False,
        **options: Unpack[RunOptions],
    ) -> list[Any]:
        """`batch`, on the running event loop."""
        return await self._batch(inputs, config, return_exceptions, options, ASYNC)

    async def run_as_node(self, input: Any, task: Task, driver: Driver) -> Any:
        frame, outer = await self._run_within(task, input, None, {}, None, driver), task.frame.plan.state
        output = self.plan.output.pick(frame.values)
        return output if outer.root or self.plan.output.root else outer.pick(output)

    def stored_types(self) -> Iterable[object]:
        return self.plan.codec.classes.values()

    def subgraph(self) -> Plan:
        return self.plan

    async def _invoke(self, input: Any, config: Config | None, options: RunOptions, driver: Driver) -> Any:
        plan, mode = self.plan, options.get("stream_mode") or "values"
        if mode != "values":
            feed = self._feed(mode, {**options, "output_keys": options.get("output_keys") or plan.output.keys})
            await self._run(input, config, options, feed, driver)
            return list(feed.events)
        form = Form(plan, options.get("version", "v1"), options.get("output_keys"))
        prints = self.debug or options.get("debug") or options.get("print_mode")
        frame, interrupts = await self._run(input, config, options, self._feed((), options) if prints else None, driver)
        values = frame.with_finished_tasks() if frame.tasks else frame.values
        view = plan.output if form.keys is None else plan.state
        result = form.result(view.pick(values) if frame.was_written or interrupts else None, view, interrupts)
        if frame.caller is None and frame.run.is_dry and type(result) is dict:
            result[SKIPPED] = skipped_in(frame.state)
        return result

    async def _batch(
        self, inputs: Sequence[Any], config: Any, return_exceptions: bool, options: RunOptions, driver: Driver
    ) -> list[Any]:
        if isinstance(inputs, Mapping | str):
            raise WrongType(f"A batch takes a list of inputs, not a {type(inputs).__name__}. Put it in one.")
        has_many = isinstance(config, list | tuple)
        configs = list(map(merge_configs, config)) if has_many else [merge_configs(config)] * len(inputs)
        if len(configs) != len(inputs):
            raise UsageError(f"There are {len(inputs)} inputs and {len(configs)} configs. Give one, or one for each.")
        results: list[Any] = [None] * len(inputs)

        async def run(index: int, scope: Scope | None, driver: Driver) -> None:
            token = current.set(scope)
            try:
                results[index] = await self._invoke(inputs[index], configs[index], options, driver)
            except Exception as error:
                if not return_exceptions:
                    raise
                results[index] = error
            finally:
                current.reset(token)

        async def run_in_turn(queue: list[int], driver: Driver) -> None:
            for index in queue:
                await run(index, scopes[index], driver)

        width = (configs and configs[0].get("max_concurrency")) or (THREADS if driver is SYNC else 0)
        scopes = [_own_scope() for _ in inputs]
        jobs = [partial(run_in_turn, queue) for queue in self._queues(configs)]
        await run_all(jobs, driver, width or len(jobs))
        return results

    def _queues(self, configs: Sequence[Config | None]) -> list[list[int]]:
        """The places of a batch's inputs, grouped by the thread that they write to."""
        queues: dict[str | int, list[int]] = {}
        has_threads = isinstance(self.plan.checkpointer, Journal) and current.get() is None
        for index, config in enumerate(configs):
            thread = thread_in(merge_configs(self.config, config)) if has_threads else None
            queues.setdefault(index if thread is None else thread, []).append(index)
        return list(queues.values())

    async def _run(
        self, input: Any, config: Config | None, options: RunOptions, feed: Chunks | None, driver: Driver
    ) -> tuple[Frame, list[Interrupt]]:
        if options.keys() - RunOptions.__optional_keys__:
            if "checkpoint_during" in options:
                return await self._run(input, config, with_durability(options), feed, driver)
            unknown = min(options.keys() - RunOptions.__optional_keys__)
            raise UsageError(
                f"A graph's run takes no argument {unknown!r}.{did_you_mean(unknown, RunOptions.__optional_keys__)}"
            )
        if (scope := current.get()) is not None:
            return await self._run_within(scope, input, config, options, feed, driver), []
        call = self._invocation(input, config, options, feed)
        with Shield(call.user, call.journal), adapters.around_graphs():
            ending = await run_root(call, driver)
        return ending.frame, interrupts_of(ending)

    async def _run_within(
        self, scope: Scope, input: Any, config: Config | None, options: RunOptions, feed: Chunks | None, driver: Driver
    ) -> Frame:
        refuse_terms(self.plan.name, options)
        outer = task_of(scope).frame.settings
        merged = merge_configs(outer.config, self.config, config)
        if isinstance(self.plan.checkpointer, Journal) and thread_in(merged) != thread_in(outer.config):
            raise UsageError(
                f"{self.plan.name!r} was called inside a run, so it is part of that run's thread and cannot have its "
                "own. Drop the thread_id; compile it with checkpointer=True to keep its state between calls."
            )
        inherited: RunOptions = {"context": outer.context, "durability": outer.durability, "control": outer.control}
        settings = self._settings(merged, inherited | options)
        # A node that passes its config on has not asked for a second account with the same limits.
        given = [(self.config or {}).get("limits"), (config or {}).get("limits"), options.get("limits")]
        if given[1] is outer.config.get("limits"):
            del given[1]
        account = self._account_within(scope, {k: v for limits in given for k, v in caps_of(limits).items()})
        with adapters.around_graphs():
            return await run_subgraph(self.plan, input, settings, scope, driver, account=account, feed=feed)

    def _account_within(self, scope: Scope, caps: Mapping[str, float]) -> Account | None:
        """An account of its own, if it has limits or is an agent, whose calls are found again by its name."""
        if not caps and not self.plan.rules.is_agent:
            return None
        above, (ns, key, _) = scope.account, scope.place
        id = task_id(above.actor.run, ns, f"{key}#{scope.subgraphs}").replace("-", "")[:16]
        name = f"agent:{self.plan.name}" if self.plan.rules.is_agent else above.actor.name
        return Account(Actor(name, id, above.actor.run), caps, above)

    def _invocation(self, input: Any, config: Config | None, options: RunOptions, feed: Chunks | None) -> Invocation:
        config = merge_configs(self.config, config)
        journal = None if self.plan.checkpointer in (None, False) else self._journal()
        settings = self._settings(config, options)
        caps = caps_of(config.get("limits")) | caps_of(options.get("limits"))
        if (most := config.get("recursion_limit")) is not None and most > caps.get("steps", DEFAULTS["steps"]):
            caps["steps"] = most
        user, by = options.get("user"), options.get("by")
        return Invocation(
            self.plan,
            input,
            settings,
            journal,
            journal.user(user) if journal else resolve_user(user),
            required_thread(config) if journal else new_id(),
            f"graph:{self.plan.name}",
            caps,
            None if by is None else resolve_user(by),
            feed=feed,
            terms=checked_terms(options, self.plan.all_tools(), None) if options else NO_TERMS,
        )

    def _settings(self, config: Config, options: RunOptions) -> Settings:
        plan, context = self.plan, options.get("context")
        if isinstance(context, dict) and is_schema(plan.context_schema):
            context = plan.context_schema(**context)
        if (durability := options.get("durability") or "sync") not in _DURABILITIES:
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
            options.get("control") or RunControl(),
            self.step_timeout,
        )

    def _feed(self, modes: Modes, options: RunOptions) -> Chunks:
        form = Form(self.plan, options.get("version", "v1"), options.get("output_keys"))
        printed: Modes = ("updates", "values") if self.debug or options.get("debug") else options.get("print_mode", ())
        return Chunks(self.plan, modes, printed, options.get("subgraphs", False), form)

    def _journal(self) -> Journal:
        if self.plan.checkpointer is True:
            raise OutsideRun("checkpointer=True cannot be used for root graphs, only for subgraphs. Pass a Journal.")
        if not isinstance(self.plan.checkpointer, Journal):
            raise UsageError(f"No checkpointer set on {self.plan.name!r}. Compile it with checkpointer=Journal().")
        return journal_for(self.plan.checkpointer)


_DURABILITIES = get_args(Durability)


def invocation_of(graph: Invocable, input: Any, config: Config, options: RunOptions) -> Invocation:
    """What `graph.invoke` would ask of the engine, for a caller who drives the run itself."""
    return graph._invocation(input, config, options, None)


def caps_of(limits: object) -> dict[str, float]:
    """The limits that a `limits` argument names, checked."""
    if not isinstance(limits, Limits | None):
        raise WrongType(f"limits must be a Limits, not {limits!r}. Write, for example, Limits(model_calls=200).")
    return {} if limits is None else dict(limits.named())


def node_names(names: Sequence[str] | None, nodes: Collection[str], what: str) -> frozenset[str]:
    """A list of nodes, or "*" for all, checked."""
    if names == "*":
        return frozenset(nodes) - {START}
    is_one = isinstance(names, str) or (names and not isinstance(names, Iterable))
    chosen: frozenset[Any] = frozenset([names] if is_one else names or ())
    for name in chosen - set(nodes):
        raise UsageError(f"{what} names {name!r}, which is not a node.{did_you_mean(name, nodes)}")
    return chosen


def _own_scope() -> Scope | None:
    """Inside a run, a scope for one input of a batch, so that its address does not depend on which starts first."""
    return None if (scope := current.get()) is None else SubScope(scope, scope.next_key())


def interrupts_of(ending: Ending) -> list[Interrupt]:
    """What a run waits for. Graphs return no status, so any other early end is raised."""
    frame, signal = ending
    if signal is None:
        return []
    if isinstance(signal, OverLimit):
        error = GraphRecursionError if signal.reason == "steps" else LimitReached
        raise error(f"The run {signal}. {signal.advice}", signal.reason)
    if isinstance(signal, Draining):
        raise GraphDrained(signal.why)
    if not isinstance(signal, Pause):
        raise RunStopped(f"The run on thread {frame.thread!r} was stopped. Invoke it with None to go on.")
    if not frame.run.resumable and (calls := [request for request in signal.requests if request.kind != "question"]):
        raise ApprovalNeeded(
            f"A call to {calls[0].tool} needs an answer. {calls[0].why} "
            "The graph has no checkpointer to wait with; compile it with checkpointer=Journal().",
            calls,
        )
    return list(map(to_interrupt, signal.requests))
