"""Reads a thread's checkpoints: the latest, an earlier one, or all of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from lockgate.core.errors import UsageError
from lockgate.graph.frame import Frame, Settings, Task, checkpoint_id
from lockgate.graph.plan import NativeNode, Plan
from lockgate.graph.reporter import to_interrupt
from lockgate.graph.runtime import task_path
from lockgate.graph.saver import decode_values, restore
from lockgate.graph.types import Config, PregelTask, StateSnapshot
from lockgate.journal import changes, inbox
from lockgate.journal.records import Ask, Failed, Step, Wrote
from lockgate.journal.state import Checkpoint, ThreadState
from lockgate.journal.thread import Thread


@dataclass(slots=True)
class Past:
    """A checkpoint as its namespace left it, with the requests that its tasks last made.

    If it had one task, `writes` are that task's, and refer to the values of the checkpoint `after` it.
    """

    point: Checkpoint
    values: Mapping[str, Callable[[], bytes]]
    asks: dict[tuple[str, str], tuple[Ask, str]] = field(default_factory=dict)
    writes: Sequence[Sequence[Any]] | None = None
    after: Past | None = None

    def checkpoint(self) -> Checkpoint:
        """The checkpoint, with its values."""
        return replace(self.point, values={key: thaw() for key, thaw in self.values.items()})


def scan(thread: Thread, ns: str) -> dict[int, Past]:
    """Every checkpoint of a namespace by its tick, oldest first."""
    state, found = ThreadState(), dict[int, Past]()
    last: Past | None = None
    for record in thread.records():
        state.apply(record)
        match record.body:
            case Step() as step if step.ns == ns:
                point = state.checkpoints[ns]
                values = {key: changes.freeze(value) for key, value in point.values.items()}
                if last is not None and last.point.tick == step.tick:
                    last.point.tasks, last.values = step.tasks, values
                    continue
                found[step.tick] = past = Past(replace(point, values={}, wrote={}, errors={}), values)
                if last is not None and step.writes is not None and point.source == "loop":
                    last.writes, last.after = step.writes, past
                last = past
            case Wrote() as wrote if last and wrote.ns == ns:
                last.point.wrote[wrote.task] = wrote
            case Failed() as failed if last and failed.ns == ns:
                last.point.errors[failed.task] = failed.error
            case Ask() as ask if last and any(task[0] == ns for task in ask.path):
                last.asks[ask.ns, ask.key.partition("?")[0]] = ask, record.actor.name
    return found


def tick_in(config: Config, thread: str, ns: str) -> int | None:
    """The tick of the checkpoint that a config names, if it names one."""
    id = config.get("configurable", {}).get("checkpoint_id")
    if id is None:
        return None
    head = str(id).partition("-")[0]
    if len(head) == 8 and set(head) <= set("0123456789abcdef") and checkpoint_id(thread, ns, int(head, 16)) == id:
        return int(head, 16)
    raise _no_checkpoint(thread, id)


def position(frame: Frame, *, for_new_input: bool = False) -> int | None:
    """Put a frame at the checkpoint that its config names, else the latest. Gives the tick of an earlier one."""
    saver, thread = frame.saver, frame.run.log.thread
    if saver is None or thread is None or (latest := saver.latest) is None:
        return None
    tick = tick_in(frame.settings.config, frame.thread, frame.ns)
    if tick is None or tick == latest.tick:
        restore(frame, latest, known_tasks_only=for_new_input)
        return None
    if (past := scan(thread, frame.ns).get(tick)) is None:
        raise _no_checkpoint(frame.thread, frame.checkpoint_id(tick))
    restore(frame, replace(past.checkpoint(), wrote={}), known_tasks_only=for_new_input)
    frame.tick = latest.tick
    saver.rebase()
    return tick


class Reader:
    """Makes the snapshots of one namespace of a thread."""

    def __init__(self, plan: Plan, thread: Thread, state: ThreadState, ns: str) -> None:
        self._root, self._thread, self._state, self._ns = plan, thread, state, ns
        self._plan = plan_at(plan, ns)

    def get(self, config: Config, subgraphs: bool) -> StateSnapshot | None:
        """The checkpoint that `config` names, else the latest."""
        tick, latest = tick_in(config, self._thread.name, self._ns), self._state.checkpoints.get(self._ns)
        if latest is not None and tick in (None, latest.tick):
            asks = [(ask, entry.asker) for ask, entry in self._state.waiting()]
            return self._snapshot(latest, asks, None, subgraphs, with_pending=tick is None)
        found = scan(self._thread, self._ns)
        past = found.get(tick or max(found, default=0))
        return None if past is None else self._past_snapshot(past, subgraphs)

    def history(self, filter: Mapping[str, Any] | None, before: Config | None) -> Iterator[StateSnapshot]:
        """The checkpoints older than `before` whose metadata includes `filter`, newest first."""
        end = tick_in(before, self._thread.name, self._ns) if before else None
        for tick, past in reversed(scan(self._thread, self._ns).items()):
            if (end is None or tick < end) and (filter or {}).items() <= self._metadata(past.point).items():
                yield self._past_snapshot(past, subgraphs=False)

    def _past_snapshot(self, past: Past, subgraphs: bool) -> StateSnapshot:
        result = None
        if past.writes is not None and past.after is not None:
            result = {key: self._written(key, stored, past.after) for key, stored in past.writes}
        return self._snapshot(past.checkpoint(), list(past.asks.values()), result, subgraphs, with_pending=False)

    def _written(self, key: str, stored: bytes | int, after: Past) -> Any:
        encoded = stored if isinstance(stored, bytes) else after.values[key]()
        value = decode_values(self._plan.codec, {key: encoded}, None)[key]
        return value[-stored:] if type(stored) is int else value

    def _snapshot(
        self, point: Checkpoint, asks: Sequence[tuple[Ask, str]], result: Any, subgraphs: bool, *, with_pending: bool
    ) -> StateSnapshot:
        plan, frame = self._plan, Frame(self._plan, Settings(), self._thread.name, self._ns)
        restore(frame, point, known_tasks_only=True)
        declared = {name: index for index, name in enumerate(plan.nodes)} if len(frame.tasks) > 1 else {}
        tasks = sorted(frame.tasks, key=lambda task: -1 if task.send else declared.get(task.node.name, 0))
        shown = tuple(self._task(task, point, asks, result, subgraphs) for task in tasks)
        return StateSnapshot(
            plan.state.pick(frame.with_finished_tasks() if with_pending else frame.values),
            tuple(task.node.name for task in tasks if not (with_pending and task.done)),
            self._config(point, point.tick),
            self._metadata(point),
            datetime.fromtimestamp(point.time, UTC).isoformat(),
            self._config(point, point.parent) if point.parent else None,
            shown,
            tuple(interrupt for task in shown for interrupt in task.interrupts),
        )

    def _task(
        self, task: Task, point: Checkpoint, asks: Sequence[tuple[Ask, str]], result: Any, subgraphs: bool
    ) -> PregelTask:
        thread, name, key = self._thread, task.node.name, task.key
        interrupts = tuple(
            to_interrupt(inbox.to_request(ask, asker, thread.name, thread.owner, self._plan.codec))
            for ask, asker in asks
            if any(tuple(waiter) == (self._ns, key) for waiter in ask.path)
        )
        state: Any = None
        if isinstance(task.node.body, NativeNode) and task.node.body.subgraph():
            state = {"configurable": {"thread_id": thread.name, "checkpoint_ns": task.ns}}
            if subgraphs:
                state = Reader(self._root, thread, self._state, task.ns).get({}, subgraphs) or empty_snapshot(state)
        path = task_path(name, task.index if task.send else None)
        result = dict(task.writes) if task.done else result
        return PregelTask(task.id, name, path, point.errors.get(key), interrupts, state, result)

    def _parents(self, point: Checkpoint) -> dict[str, str]:
        return {ns: checkpoint_id(self._thread.name, ns, tick) for ns, tick in point.origin.get("parents", {}).items()}

    def _metadata(self, point: Checkpoint) -> dict[str, Any]:
        own = {"source": point.source, "step": point.step, "parents": self._parents(point)}
        return own | {key: value for key, value in point.origin.get("metadata", {}).items() if key not in own}

    def _config(self, point: Checkpoint, tick: int) -> Config:
        id = checkpoint_id(self._thread.name, self._ns, tick)
        address: dict[str, Any] = {"thread_id": self._thread.name, "checkpoint_ns": self._ns, "checkpoint_id": id}
        if self._ns:
            address["checkpoint_map"] = {**self._parents(point), self._ns: id}
        return {"configurable": address}


def empty_snapshot(config: Config) -> StateSnapshot:
    """The snapshot of a thread or a subgraph that has not started."""
    return StateSnapshot({}, (), config, None, None, None, (), ())


def plan_at(plan: Plan, ns: str) -> Plan:
    """The plan of the subgraph that a namespace belongs to."""
    for part in ns.split("|") if ns else ():
        name = part.partition(":")[0]
        body = plan.nodes[name].body if name in plan.nodes else None
        if inner := isinstance(body, NativeNode) and body.subgraph():
            plan = inner
        elif not name.replace(".", "").isdigit():
            raise UsageError(f"{plan.name!r} has no subgraph {name!r}. Take the config from a snapshot's task.")
    return plan


def _no_checkpoint(thread: str, id: object) -> UsageError:
    return UsageError(f"Thread {thread!r} has no checkpoint {id!r}. Take the config from get_state_history().")
