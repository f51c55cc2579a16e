"""Stores a frame's checkpoints in the journal, and restores a frame from one."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from lockgate.core.errors import UsageError
from lockgate.core.messages import Message
from lockgate.graph.frame import Frame, Task
from lockgate.graph.growth import Growth, holds_models
from lockgate.graph.plan import Plan
from lockgate.graph.policies import Timeout
from lockgate.graph.scheduler import Target, Writes
from lockgate.graph.types import Send
from lockgate.journal.changes import Change, Encoded, added, diff, extension
from lockgate.journal.codec import Codec
from lockgate.journal.log import ThreadLog
from lockgate.journal.records import Step, StoredTask, Wrote
from lockgate.journal.state import Checkpoint

Decode: TypeAlias = Callable[[Codec, str, Encoded], Any]
"""Reads the stored value of a state key."""

_IMMUTABLE = frozenset([str, Message])


@dataclass(slots=True)
class _Owed:
    """A checkpoint that is yet to be stored, with the keys written since the last and its finished tasks."""

    keys: set[str] = field(default_factory=set)
    source: str = "loop"
    finished: list[Task] = field(default_factory=list)


class Saver:
    """Writes one frame's records. `origin` holds what each of its checkpoints says of where it came from.

    With durability "exit" it writes nothing until `catch_up`, and then only the checkpoint that the frame is at.
    """

    def __init__(self, frame: Frame, log: ThreadLog, origin: Mapping[str, Any]) -> None:
        self._frame, self._log, self._codec, self._origin = frame, log, frame.plan.codec, origin
        self.is_lazy = frame.settings.durability == "exit"
        self._origin_is_stored = self._rebased = False
        self._parent: int | None = None
        self._owed: _Owed | None = None
        self._edits: list[Any] = []
        # Copies of the stored lists whose items cannot change. Growth in those is found without encoding them.
        self._lists: dict[str, list[Any]] = {}
        self._models: dict[str, Growth] = {}

    @property
    def latest(self) -> Checkpoint | None:
        """The namespace's latest stored checkpoint."""
        return self._log.state.checkpoints.get(self._frame.ns)

    @property
    def source(self) -> str:
        """What made the checkpoint that the frame is at."""
        return self._owed.source if self._owed else self.latest.source if self.latest else "input"

    def rebase(self) -> None:
        """Note that the frame's values are not those of the latest checkpoint, so the next must say all of them."""
        self._rebased = True

    def take_as_stored(self, values: Mapping[str, Any]) -> None:
        """Note that these are the latest checkpoint's own values, so that the next need only encode their growth."""
        self._lists = {key: value.copy() for key, value in values.items() if _is_fixed_list(value)}

    def follow(self, parent: int) -> None:
        """Make the next checkpoint a child of the one at this tick."""
        self._parent = parent

    def stand_in(self, edit: Task, due: Task) -> None:
        """Have the next checkpoint say that an edit took the place of one of its parent's tasks."""
        self._edits.append((due.node.name if due.send is None else due.index, self._encode_writes(edit.writes)))

    def save(self, written: Iterable[str], source: str = "loop", after: Task | None = None) -> None:
        """Store the frame as it now stands, in which the keys `written` have changed.

        `after` is the task that led here, if there was only one. Raises `CodecError` if a value cannot be stored.
        """
        if not self.is_lazy:
            return self._write(written, source, after)
        if self._owed is None:
            if self._parent is None:
                self._parent = self.latest.tick if self.latest else 0
            self._owed = _Owed()
        self._owed.keys.update(written)
        self._owed.source, self._owed.finished = source, []
        return None

    def save_task(self, task: Task) -> None:
        """Store what a task came to, so that it need not run again if its step does not finish."""
        with self._log.lock:
            if self._owed is not None:
                return self._owed.finished.append(task)
        goto = encode_targets(self._codec, task.goto)
        task.record(Wrote(self._frame.ns, task.key, self._encode_writes(task.writes), goto, task.handled))
        return self.flush()

    def flush(self) -> None:
        """Commit what was saved, unless that is left for the next effect or the end."""
        if not self.is_lazy:
            self._log.flush()

    def catch_up(self) -> None:
        """Store the present checkpoint, if that was put off. Those of the frames above must be stored already."""
        if self.is_lazy:
            with self._log.lock:
                if (owed := self._owed) is not None:
                    try:
                        self._write(owed.keys, owed.source, None)
                    except BaseException:  # It is tried again as the run ends, and must not take any growth as stored.
                        self._lists, self._models = {}, {}
                        raise
                    self._owed = None
                    for task in owed.finished:
                        self.save_task(task)

    def _write(self, written: Iterable[str], source: str, after: Task | None) -> None:
        frame, latest = self._frame, self.latest
        stored, values = latest.values if latest else {}, frame.values
        changed: dict[str, Change | None] = {}
        if self._rebased:
            written, changed = values, {key: None for key in stored if key not in values}
        for key in written:
            changed[key] = self._change(key, stored.get(key), values[key])
        origin = None
        if source != "loop" or self._parent is not None or not self._origin_is_stored:
            origin = {**self._origin, "source": source, "ran": frame.ran}
            origin |= {} if self._parent is None else {"parent": self._parent}
            if self._edits:
                origin["edits"], self._edits = self._edits, []
            if frame.given and (keys := [task.key for task in frame.tasks if task.key in frame.given]):
                origin["given"] = {key: self._encode_writes(frame.given[key]) for key in keys}
        tasks = [task.node.name if task.send is None else _encode_send(self._codec, task.send) for task in frame.tasks]
        writes = None if after is None else [(key, self._refer(key, value)) for key, value in after.writes]
        waiting, steps = sorted(frame.waiting), frame.run.account.steps
        step = Step(frame.ns, frame.tick, frame.step, steps, changed, tasks, waiting, writes, origin)
        self._log.append(step, frame.account.actor)
        self._origin_is_stored, self._rebased, self._parent = True, False, None

    def _change(self, key: str, stored: Encoded | None, value: Any) -> Change:
        known = self._lists.pop(key, None)
        growth = self._models.pop(key, None) if self._models else None
        if type(value) is list:
            if known is not None:
                tail = value[len(known) :]
                known += tail
                if known == value and _is_fixed_list(tail):
                    self._lists[key] = known
                    return extension(self._encode(key, tail))
            if _is_fixed_list(value):
                self._lists[key] = value.copy()
            elif holds_models(value):
                growth = growth or Growth()
                more = growth.added(value)
                change = diff(stored, self._encode(key, value)) if more is None else extension(self._encode(key, more))
                self._models[key] = growth
                return change
        return diff(stored, self._encode(key, value))

    def _refer(self, key: str, written: Any) -> bytes | int:
        """A write as a reference into the key's new value, where that holds it, or else encoded."""
        value = self._frame.values[key]
        if written is value:
            return True
        if type(written) is list and type(value) is list and 0 < len(written) <= len(value):
            same = _same_message if self._frame.plan.channels[key].holds_messages else operator.is_
            if all(map(same, written, value[-len(written) :])):
                return len(written)
        return self._encode(key, written)

    def _encode(self, key: str, value: Any) -> bytes:
        return self._codec.encode(value, f"the state key {key!r}")

    def _encode_writes(self, writes: Writes) -> list[tuple[str, bytes]]:
        return [(key, self._encode(key, value)) for key, value in writes]


def _is_fixed_list(value: Any) -> bool:
    return type(value) is list and _IMMUTABLE.issuperset(map(type, value))


def _same_message(written: Any, stored: Any) -> bool:
    """Whether `stored` is `written`, given an id."""
    return written is stored or (type(written) is Message and written.id is None and written.content is stored.content)


def decode_value(codec: Codec, key: str, stored: Encoded) -> Any:
    """The stored value of a state key."""
    return codec.decode(stored, f"the state key {key!r}")


class BackwardDecoder:
    """`decode_value`, for one checkpoint after another, newest first. A list that only grew is decoded once."""

    def __init__(self) -> None:
        self._lists: dict[str, tuple[bytes, list[Any]]] = {}

    def __call__(self, codec: Codec, key: str, stored: Encoded) -> Any:
        later = self._lists.get(key)
        if later and added(change := diff(stored, later[0])) is not None:
            value = later[1][: len(later[1]) - change[0]]
        elif not _is_fixed_list(value := decode_value(codec, key, stored)):
            return value
        self._lists[key] = bytes(stored), value
        return value.copy()


def restore(frame: Frame, point: Checkpoint, *, known_tasks_only: bool = False, decode: Decode = decode_value) -> None:
    """Put a frame at a checkpoint, with the results of the tasks that had finished there."""
    plan = frame.plan
    if plan.migrate is None:  # A key that the schema has lost stays in the journal, unread.
        values = {key: decode(plan.codec, key, point.values[key]) for key in plan.channels if key in point.values}
        if frame.saver and frame.saver.latest is point:
            frame.saver.take_as_stored(values)
    else:
        lenient = plan.codec.lenient()
        migrated = plan.migrate({key: decode(lenient, key, stored) for key, stored in point.values.items()})
        if not isinstance(migrated, Mapping):
            raise UsageError(f"The migrate function of {plan.name!r} returned {migrated!r}. Return the state's values.")
        values = {key: value for key, value in migrated.items() if key in plan.channels}
        if frame.saver:
            frame.saver.rebase()
    frame.values, frame.ran, frame.was_written = plan.empty_state() | values, point.ran, True
    frame.tick, frame.step, frame.labels, frame.waiting = point.tick, point.step, point.labels, set(point.waiting)
    stored = point.tasks
    if known_tasks_only:  # They will not run, so it does not matter if their nodes or types are gone.
        stored = [task for task in stored if (task if isinstance(task, str) else task[0]) in plan.nodes]
    frame.assign(decode_targets(plan.codec.lenient() if known_tasks_only else plan.codec, stored))
    if point.origin_tick == point.tick and not known_tasks_only:
        frame.given = {key: _known_writes(plan, writes) for key, writes in point.origin.get("given", {}).items()}
    for task in frame.tasks:
        if wrote := point.wrote.get(task.key):
            restore_task(task, wrote)


def restore_task(task: Task, wrote: Wrote) -> None:
    """Give a task the result that is on record."""
    plan = task.frame.plan
    task.done, task.handled = True, wrote.handled
    task.writes, task.goto = _known_writes(plan, wrote.writes), decode_targets(plan.codec, wrote.goto)


def _known_writes(plan: Plan, stored: Sequence[Sequence[Any]]) -> Writes:
    return [(key, decode_value(plan.codec, key, value)) for key, value in stored if key in plan.channels]


def encode_targets(codec: Codec, targets: Iterable[Target]) -> list[StoredTask]:
    """Node names and `Send`s as they are stored."""
    return [target if isinstance(target, str) else _encode_send(codec, target) for target in targets]


def _encode_send(codec: Codec, send: Send) -> StoredTask:
    return send.node, codec.encode(send.arg, f"the input for {send.node!r}"), *(Timeout.of(send.timeout) or ())


def decode_targets(codec: Codec, stored: Sequence[StoredTask]) -> list[Target]:
    """Stored tasks as node names and `Send`s."""
    return [task if isinstance(task, str) else _decode_send(codec, *task) for task in stored]


def _decode_send(codec: Codec, node: str, arg: bytes, *timeout: Any) -> Send:
    return Send(node, codec.decode(arg, f"the input for {node!r}"), timeout=Timeout(*timeout) if timeout else None)
