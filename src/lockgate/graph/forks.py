"""Time travel: puts a frame at the checkpoint that its config names, and branches off from there.

A branch gets new ticks, so its tasks and effects get new ids. Nothing that was approved on the old
branch counts on the new one.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from lockgate.core.errors import InvalidUpdateError
from lockgate.graph import entry
from lockgate.graph.frame import Frame, Task, checkpoint_id, task_id, task_key
from lockgate.graph.history import namespace_in, newest_first, no_checkpoint, past_at, tick_in
from lockgate.graph.saver import restore, restore_task
from lockgate.graph.scheduler import Writes
from lockgate.graph.types import StateUpdate
from lockgate.journal.changes import Change
from lockgate.journal.records import Step
from lockgate.journal.state import Checkpoint, ThreadState
from lockgate.journal.thread import Thread


@dataclass(frozen=True, slots=True)
class Level:
    """One namespace's checkpoint. `last_tick` is the highest that the namespace has used."""

    ns: str
    point: Checkpoint
    last_tick: int
    is_present: bool


@dataclass(slots=True)
class Position:
    """A checkpoint, after those of the graphs above it."""

    levels: list[Level] = field(default_factory=list)
    is_named: bool = False

    @property
    def is_past(self) -> bool:
        """Whether going on from here means branching off."""
        return not all(level.is_present for level in self.levels)


def locate(frame: Frame, *, named: bool = True) -> Position:
    """Where the root frame's config points. Unless `named`, where the thread is now."""
    thread, state, config = frame.run.log.thread, frame.state, frame.settings.config
    if frame.saver is None or thread is None or "" not in state.checkpoints:
        return Position()
    ns = namespace_in(config, frame.plan) if named else ""
    tick = tick_in(config, thread.name, ns) if named else None
    innermost = _level(thread, state, ns, tick)
    above = innermost.point.origin.get("parents", {})
    return Position([*(_level(thread, state, *place) for place in above.items()), innermost], tick is not None)


def enter(frame: Frame, level: Level, *, known_tasks_only: bool = False) -> None:
    """Put a frame at a checkpoint. From one that is past, its next checkpoint branches off."""
    assert frame.saver is not None
    restore(frame, level.point, known_tasks_only=known_tasks_only)
    if not level.is_present:
        frame.tick = level.last_tick
        frame.saver.rebase()
        frame.saver.follow(level.point.tick)


def replaying(position: Position, state: ThreadState) -> Position:
    """`position`, as one to run again from. A step that has had an effect is never begun afresh unasked."""
    if not position.is_named or any(entry.call for entries in state.entries.values() for entry in entries.values()):
        return position
    levels = position.levels
    if len(levels) == 1 and levels[0].point.source in ("update", "fork"):
        return position
    return afresh(position)


def afresh(position: Position) -> Position:
    """`position`, as one to branch off from, whatever its tasks have done."""
    levels = [replace(level, point=replace(level.point, wrote={}), is_present=False) for level in position.levels]
    return Position(levels, True)


def branch_off(frame: Frame, position: Position) -> None:
    """Store a fork of each checkpoint from the first that is past. The root frame has entered its own."""
    old, *inner = position.levels
    moved = not old.is_present
    if moved:
        frame.assign(frame.targets)
        entry.new_checkpoint(frame, "fork")
        rewind_subgraphs(frame, position)
    if inner and frame.saver:
        frame.saver.catch_up()
    owner, ticks = "", {"": frame.tick}
    for level in inner:
        address = level.point.origin["caller"]
        if moved and (address := _readdress(frame.thread, address, old, owner, ticks[owner])) is None:
            return
        moved = moved or not level.is_present
        ns = level.ns if level.point.origin.get("keep") else address
        if moved:
            _copy(frame, level, ns, {"caller": address, "owner": owner, "parents": dict(ticks)})
        old, owner, ticks[ns] = level, ns, frame.state.checkpoints[ns].tick


def task_to_edit(frame: Frame, position: Position, edit: StateUpdate) -> Task:
    """The task whose place an edit takes, among those of the checkpoint that the frame has entered."""
    for task in frame.tasks:
        id = task_id(frame.thread, "", task.key_at(position.levels[0].point.tick))
        if task.node.name == edit.as_node and edit.task_id in (None, id):
            return task
    raise InvalidUpdateError(f"{edit.as_node!r} has no such task at that checkpoint. Name one that is due there.")


def branch_off_edited(frame: Frame, position: Position, edited: Task, writes: Writes) -> None:
    """`branch_off`, with `writes` in place of one task's work. The tasks that had finished beside it stay so."""
    assert frame.saver is not None
    assert frame.run.log.thread is not None
    tick = position.levels[0].point.tick
    past = past_at(frame.run.log.thread, "", tick) if len(frame.tasks) > 1 else None
    finished = past.point.wrote if past else {}
    frame.given = {edited.key_at(frame.tick + 1): writes}
    branch_off(frame, position)
    for task in frame.tasks:
        is_rewound = task.node.subgraph is not None and task.node.subgraph.checkpointer is True
        if task.key not in frame.given and not is_rewound and (wrote := finished.get(task.key_at(tick))):
            task.enter()
            restore_task(task, wrote)
            frame.saver.save_task(task)


def rewind_subgraphs(frame: Frame, position: Position) -> None:
    """Take the subgraphs that keep their state back to what they held at a position's outermost checkpoint."""
    thread, named = frame.run.log.thread, {level.ns for level in position.levels}
    kept = {ns: point for ns, point in frame.state.checkpoints.items() if point.origin.get("keep") and ns not in named}
    if not kept or thread is None:
        return
    tick = position.levels[0].point.tick
    states = (state.checkpoints for _, state in thread.replay())
    then = next(points for points in states if "" in points and points[""].tick == tick)
    for ns, now in kept.items():
        point = then.get(ns) or Checkpoint(step=-3, origin=now.origin)
        if point.tick != now.tick:
            _copy(frame, Level(ns, point, now.tick, False), ns, {"caller": ""})


def _level(thread: Thread, state: ThreadState, ns: str, tick: int | None) -> Level:
    latest = state.checkpoints.get(ns)
    if latest is not None and tick in (None, latest.tick):
        return Level(ns, latest, latest.tick, True)
    last_tick = 0
    for past in newest_first(thread, ns):
        last_tick = last_tick or past.point.tick
        if tick in (None, past.point.tick):
            return Level(ns, replace(past.checkpoint(), wrote={}), last_tick, False)
    raise no_checkpoint(thread.name, checkpoint_id(thread.name, ns, tick) if tick else ns)


def _readdress(thread: str, address: str, old: Level, ns: str, tick: int) -> str | None:
    """The address that a subgraph has once its owner, which was `old`, is at `tick` of `ns`."""
    head, *tail = address.removeprefix(old.ns and f"{old.ns}|").split("|")
    name, _, id = head.partition(":")
    for index, task in enumerate(old.point.tasks):
        which = task if isinstance(task, str) else index
        if task_id(thread, old.ns, task_key(old.point.tick, which)) == id:
            return "|".join(filter(None, [ns, f"{name}:{task_id(thread, ns, task_key(tick, which))}", *tail]))
    return None


def _copy(frame: Frame, level: Level, ns: str, place: dict[str, object]) -> None:
    point, there = level.point, frame.state.checkpoints.get(ns)
    changes: dict[str, Change | None] = dict.fromkeys(there.values if there else ())
    changes |= {key: bytes(value) for key, value in point.values.items()}
    tick, parent = (level.last_tick + 1, point.tick) if ns == level.ns else (1, 0)
    origin = {**point.origin, **place, "source": "fork", "parent": parent, "ran": point.ran}
    step = Step(ns, tick, point.step + 1, frame.account.steps, changes, point.tasks, point.waiting, None, origin)
    frame.run.log.append(step, frame.account.actor)
