"""Reads a thread's checkpoints: the latest, an earlier one, or all of them."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, TypeAlias

from lockgate.core.errors import UsageError
from lockgate.graph.frame import Frame, Settings, Task, checkpoint_id, shared_ns, task_key
from lockgate.graph.plan import Plan
from lockgate.graph.reporter import as_result, to_interrupt
from lockgate.graph.runtime import task_path
from lockgate.graph.saver import BackwardDecoder, Decode, decode_value, restore
from lockgate.graph.scheduler import Writes
from lockgate.graph.types import Config, PregelTask, StateSnapshot
from lockgate.journal import changes, inbox
from lockgate.journal.codec import Codec
from lockgate.journal.records import Ask, End, Failed, Record, Snapshot, Step, Wrote
from lockgate.journal.state import Checkpoint, ThreadState
from lockgate.journal.thread import Thread

Asks: TypeAlias = dict[str, list[tuple[Ask, str]]]
"""Requests, each with who made it, by the key of the task that waits for them."""


@dataclass(slots=True)
class Past:
    """A checkpoint as its namespace left it, with the requests that its tasks last made.

    If it had one task, `writes` are that task's, and refer to the values of the checkpoint `after` it.
    """

    point: Checkpoint
    values: Mapping[str, Callable[[], bytes]]
    asks: Asks = field(default_factory=dict)
    writes: Sequence[Sequence[Any]] | None = None
    after: Past | None = None

    def checkpoint(self) -> Checkpoint:
        """The checkpoint, with its values."""
        return replace(self.point, values={key: thaw() for key, thaw in self.values.items()})

    def result(self, codec: Codec, decode: Decode, keys: Container[str] | None = None) -> Writes | None:
        """What its one task wrote, to `keys` or to any. None if it had several, or no step led on from it."""
        if self.writes is None or self.after is None or len(self.point.tasks) != 1:
            return None
        result = []
        for key, stored in self.writes:
            if keys is None or key in keys:
                is_whole = isinstance(stored, bytes)
                value = decode_value(codec, key, stored) if is_whole else decode(codec, key, self.after.values[key]())
                result.append((key, value[-stored:] if type(stored) is int else value))
        return result


def newest_first(thread: Thread, ns: str) -> Iterator[Past]:
    """The checkpoints of a namespace. The records before the last snapshot are read only if theirs are asked for."""
    recent: list[Past] = []
    if (snapshot := thread.database.last(thread.row.id, "snapshot")) is not None:
        recent = _scan(thread.replay_from(snapshot + 1), ns)[1:]  # The first may have begun before the snapshot.
        yield from reversed(recent)
    for past in reversed(_scan(thread.replay(), ns)):
        if not recent or past.point.tick < recent[0].point.tick:
            yield past


def past_at(thread: Thread, ns: str, tick: int | None) -> Past | None:
    """The checkpoint at a tick, or with None the latest."""
    return next((past for past in newest_first(thread, ns) if tick in (None, past.point.tick)), None)


def _scan(replay: Iterable[tuple[Record, ThreadState]], ns: str) -> list[Past]:
    found = dict[int, Past]()
    last: Past | None = None
    for record, state in replay:
        match record.body:
            case Step() as step if step.ns == ns:
                past = _past(state.checkpoints[ns])
                if last is not None and last.point.tick == step.tick:
                    last.point.tasks, last.values = step.tasks, past.values
                    continue
                if parent := found.get(past.point.parent):
                    _note_results(parent, step, past)
                last = found[step.tick] = past
            case Snapshot() if not found and ns in state.checkpoints:  # What came before it was pruned.
                point = state.checkpoints[ns]
                last = found[point.tick] = _past(point)
                last.point.wrote, last.point.errors = dict(point.wrote), dict(point.errors)
                last.asks = _asks_by_task(state, ns)
            case Wrote() as wrote if last and wrote.ns == ns:
                last.point.wrote[wrote.task] = wrote
            case Failed() as failed if last and failed.ns == ns and not failed.will_retry:
                last.point.errors[failed.task] = failed.error
            case Ask() | End() if last and state.checkpoints.get(ns) and state.checkpoints[ns].tick == last.point.tick:
                last.asks |= _asks_by_task(state, ns)
    return list(found.values())


def _note_results(parent: Past, step: Step, child: Past) -> None:
    """Give a checkpoint's tasks the results that led on from it, unless they have theirs."""
    if parent.writes is None:
        parent.writes, parent.after = step.writes, child
    if step.origin and step.tick == parent.point.tick + 1:
        for which, writes in step.origin.get("edits", ()):
            key = task_key(parent.point.tick, which)
            parent.point.wrote.setdefault(key, Wrote(step.ns, key, writes, ()))


def _asks_by_task(state: ThreadState, ns: str) -> Asks:
    asks: Asks = {}
    for ask, entry in state.waiting():
        for task_ns, key in ask.path:
            if task_ns == ns:
                asks.setdefault(key, []).append((ask, entry.asker))
    return asks


def _past(point: Checkpoint) -> Past:
    values = {key: changes.freeze(value) for key, value in point.values.items()}
    return Past(replace(point, values={}, wrote={}, errors={}), values)


def tick_in(config: Config, thread: str, ns: str) -> int | None:
    """The tick of the checkpoint that a config names, if it names one."""
    id = config.get("configurable", {}).get("checkpoint_id")
    if id is None:
        return None
    head = str(id).partition("-")[0]
    if len(head) == 8 and set(head) <= set("0123456789abcdef") and checkpoint_id(thread, ns, int(head, 16)) == id:
        return int(head, 16)
    raise no_checkpoint(thread, id)


class Reader:
    """Makes the snapshots of one namespace of a thread."""

    def __init__(self, plan: Plan, thread: Thread, state: ThreadState, ns: str) -> None:
        self._root, self._thread, self._state, self._ns = plan, thread, state, ns
        self._plan, self._decode = plan_at(plan, ns), BackwardDecoder()

    def get(self, config: Config, subgraphs: bool) -> StateSnapshot | None:
        """The checkpoint that `config` names, else the latest."""
        tick, latest = tick_in(config, self._thread.name, self._ns), self._state.checkpoints.get(self._ns)
        if latest is not None and tick in (None, latest.tick):
            asks = _asks_by_task(self._state, self._ns)
            return self._snapshot(latest, asks, None, subgraphs, with_pending=tick is None)
        past = past_at(self._thread, self._ns, tick)
        return None if past is None else self._past_snapshot(past, subgraphs)

    def history(
        self, config: Config, filter: Mapping[str, Any] | None, before: Config | None
    ) -> Iterator[StateSnapshot]:
        """The checkpoints older than `before` whose metadata includes `filter`, newest first.

        If `config` names a checkpoint, there is only that one.
        """
        name = self._thread.name
        only, end = tick_in(config, name, self._ns), tick_in(before, name, self._ns) if before else None
        for past in newest_first(self._thread, self._ns):
            is_wanted = only in (None, past.point.tick) and (end is None or past.point.tick < end)
            if is_wanted and (filter or {}).items() <= metadata_of(name, past.point).items():
                yield self._past_snapshot(past, subgraphs=False)

    def _past_snapshot(self, past: Past, subgraphs: bool) -> StateSnapshot:
        result = past.result(self._plan.codec, self._decode, self._plan.channels)
        return self._snapshot(past.checkpoint(), past.asks, result, subgraphs, with_pending=False)

    def _snapshot(
        self, point: Checkpoint, asks: Asks, result: Any, subgraphs: bool, *, with_pending: bool
    ) -> StateSnapshot:
        plan, frame = self._plan, Frame(self._plan, Settings(), self._thread.name, self._ns)
        restore(frame, point, known_tasks_only=True, decode=self._decode)
        tasks = sorted(frame.tasks, key=lambda task: -1 if task.send else task.node.rank)
        shown = tuple(self._task(task, point, asks, result, subgraphs) for task in tasks)
        return StateSnapshot(
            plan.state.pick(frame.with_finished_tasks() if with_pending else frame.values),
            tuple(task.node.name for task in tasks if not (with_pending and task.done)),
            self._config(point, point.tick),
            metadata_of(self._thread.name, point),
            datetime.fromtimestamp(point.time, UTC).isoformat(),
            self._config(point, point.parent) if point.parent else None,
            shown,
            tuple(interrupt for task in shown for interrupt in task.interrupts),
        )

    def _task(self, task: Task, point: Checkpoint, asks: Asks, result: Any, subgraphs: bool) -> PregelTask:
        thread, name, key = self._thread, task.node.name, task.key
        interrupts = tuple(
            to_interrupt(inbox.to_request(ask, asker, thread.name, thread.owner, self._plan.codec))
            for ask, asker in asks.get(key, ())
        )
        state: Any = None
        if (inner := task.node.subgraph) and inner.checkpointer is not False:
            ns = shared_ns(task.ns) if inner.checkpointer is True else task.ns
            state = {"configurable": {"thread_id": thread.name, "checkpoint_ns": ns if subgraphs else task.ns}}
            if subgraphs:
                state = Reader(self._root, thread, self._state, ns).get({}, subgraphs) or empty_snapshot(state)
        error, writes = point.errors.get(key), task.writes if task.done else result
        if writes is None or (error and task.node.handler):
            result = None
        else:
            result = dict(writes).get(root) if (root := self._plan.state.root) else as_result(writes)
        return PregelTask(task.id, name, task_path(task), error, interrupts, state, result)

    def _config(self, point: Checkpoint, tick: int) -> Config:
        config = checkpoint_config(self._thread.name, self._ns, tick)
        if self._ns:
            address, parents = config["configurable"], _parents(self._thread.name, point)
            address["checkpoint_map"] = {**parents, self._ns: address["checkpoint_id"]}
        return config


def checkpoint_config(thread: str, ns: str, tick: int) -> Config:
    """The config that names a checkpoint."""
    id = checkpoint_id(thread, ns, tick)
    return {"configurable": {"thread_id": thread, "checkpoint_ns": ns, "checkpoint_id": id}}


def metadata_of(thread: str, point: Checkpoint) -> dict[str, Any]:
    """What a snapshot says of a checkpoint: its own facts, and the plain values of its run's config."""
    own = {"source": point.source, "step": point.step, "parents": _parents(thread, point)}
    return own | {key: value for key, value in point.origin.get("metadata", {}).items() if key not in own}


def _parents(thread: str, point: Checkpoint) -> dict[str, str]:
    return {ns: checkpoint_id(thread, ns, tick) for ns, tick in point.origin.get("parents", {}).items()}


def namespace_in(config: Config, plan: Plan) -> str:
    """The namespace that a config names."""
    ns: str = config.get("configurable", {}).get("checkpoint_ns") or ""
    return shared_ns(ns) if ns and plan_at(plan, ns).checkpointer is True else ns


def empty_snapshot(config: Config) -> StateSnapshot:
    """The snapshot of a thread or a subgraph that has not started."""
    return StateSnapshot({}, (), config, None, None, None, (), ())


def plan_at(plan: Plan, ns: str) -> Plan:
    """The plan of the subgraph that a namespace belongs to."""
    for part in ns.split("|") if ns else ():
        name = part.partition(":")[0]
        if inner := plan.nodes[name].subgraph if name in plan.nodes else None:
            plan = inner
        elif not name.replace(".", "").isdigit():
            raise UsageError(f"{plan.name!r} has no subgraph {name!r}. Take the config from a snapshot's task.")
    return plan


def no_checkpoint(thread: str, id: object) -> UsageError:
    """The error for a checkpoint that is not there."""
    return UsageError(f"Thread {thread!r} has no checkpoint {id!r}. Take the config from get_state_history().")
