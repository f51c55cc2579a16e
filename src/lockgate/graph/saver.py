"""Stores a frame's checkpoints in the journal, and restores a frame from one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from lockgate.core.messages import Message
from lockgate.graph.frame import Frame, Task
from lockgate.graph.scheduler import Target, Writes
from lockgate.graph.types import Send
from lockgate.journal.changes import Change, Encoded, diff, extension
from lockgate.journal.codec import Codec
from lockgate.journal.log import ThreadLog
from lockgate.journal.records import Step, StoredTask, Wrote
from lockgate.journal.state import Checkpoint

_IMMUTABLE = frozenset([str, Message])


class Saver:
    """Writes one frame's records. `origin` holds what each of its checkpoints says of where it came from."""

    def __init__(self, frame: Frame, log: ThreadLog, origin: Mapping[str, Any]) -> None:
        self._frame, self._log, self._codec, self._origin = frame, log, frame.plan.codec, origin
        self._flushes = frame.settings.durability != "exit"
        self._origin_is_stored = self._rebased = False
        # Copies of the stored lists whose items cannot change. Growth in those is found without encoding them.
        self._lists: dict[str, list[Any]] = {}

    @property
    def latest(self) -> Checkpoint | None:
        """The namespace's latest checkpoint."""
        return self._log.state.checkpoints.get(self._frame.ns)

    def changes(self, updated: Mapping[str, Any]) -> dict[str, Change | None]:
        """What to store for these new values. Raises `CodecError` if one cannot be stored."""
        latest = self.latest
        stored = latest.values if latest else {}
        gone: dict[str, Change | None] = {}
        if self._rebased:
            self._rebased, updated = False, {**self._frame.values, **updated}
            gone = {key: None for key in stored if key not in updated}
        return gone | {key: self._change(key, stored.get(key), value) for key, value in updated.items()}

    def rebase(self) -> None:
        """Note that the frame's values are not those of the latest checkpoint, so the next must say all of them."""
        self._rebased = True

    def save(
        self,
        changed: Mapping[str, Change | None],
        source: str = "loop",
        *,
        after: Task | None = None,
        parent: int | None = None,
        flush: bool = True,
    ) -> None:
        """Store the frame as it now stands. `after` is the task that led here, if there was only one."""
        frame = self._frame
        origin = None
        if source != "loop" or not self._origin_is_stored:
            origin = {**self._origin, "source": source} | ({} if parent is None else {"parent": parent})
            self._origin_is_stored = True
        tasks = [task.node.name if task.send is None else self._encode_send(task.send) for task in frame.tasks]
        writes = None if after is None else [(key, self._refer(key, value)) for key, value in after.writes]
        step = Step(
            frame.ns,
            frame.tick,
            frame.step,
            frame.run.account.steps,
            changed,
            tasks,
            sorted(frame.waiting),
            writes,
            origin,
        )
        self._log.append(step, frame.account.actor)
        if flush and self._flushes:
            self._log.flush()

    def save_task(self, task: Task) -> None:
        """Store what a task came to, so that it need not run again if its step does not finish."""
        writes = [(key, self._encode(key, value)) for key, value in task.writes]
        goto = [target if isinstance(target, str) else self._encode_send(target) for target in task.goto]
        task.record(Wrote(self._frame.ns, task.key, writes, goto))
        if self._flushes:
            self._log.flush()

    def _change(self, key: str, stored: Encoded | None, value: Any) -> Change:
        known = self._lists.pop(key, None)
        if type(value) is list:
            if known is not None:
                added = value[len(known) :]
                known += added
                if known == value and _IMMUTABLE.issuperset(map(type, added)):
                    self._lists[key] = known
                    return extension(self._encode(key, added))
            if _IMMUTABLE.issuperset(map(type, value)):
                self._lists[key] = value.copy()
        return diff(stored, self._encode(key, value))

    def _refer(self, key: str, written: Any) -> bytes | int:
        """A write as a reference into the key's new value, where that holds it, or else encoded."""
        value = self._frame.values[key]
        if written is value:
            return True
        if type(written) is list and type(value) is list and 0 < len(written) <= len(value):
            same = _same_message if self._frame.plan.channels[key].holds_messages else _same_object
            if all(map(same, written, value[-len(written) :])):
                return len(written)
        return self._encode(key, written)

    def _encode(self, key: str, value: Any) -> bytes:
        return self._codec.encode(value, f"the state key {key!r}")

    def _encode_send(self, send: Send) -> StoredTask:
        return send.node, self._codec.encode(send.arg, f"the input for {send.node!r}")


def _same_object(written: Any, stored: Any) -> bool:
    return written is stored


def _same_message(written: Any, stored: Any) -> bool:
    """Whether `stored` is `written`, given an id."""
    return written is stored or (type(written) is Message and written.id is None and written.content is stored.content)


def restore(frame: Frame, point: Checkpoint, *, known_tasks_only: bool = False) -> None:
    """Put a frame at a checkpoint, with the results of the tasks that had finished there."""
    plan = frame.plan
    frame.values = plan.empty_state() | decode_values(plan.codec, point.values, plan.state.keys)
    frame.tick, frame.step, frame.labels, frame.waiting = point.tick, point.step, point.labels, set(point.waiting)
    stored = point.tasks
    if known_tasks_only:  # They will not run, so it does not matter if the graph has lost their nodes.
        stored = [task for task in stored if (task if isinstance(task, str) else task[0]) in plan.nodes]
    frame.assign(decode_targets(plan.codec, stored))
    for task in frame.tasks:
        if wrote := point.wrote.get(task.key):
            task.done = True
            task.writes, task.goto = decode_writes(plan.codec, wrote.writes), decode_targets(plan.codec, wrote.goto)


def decode_values(codec: Codec, stored: Mapping[str, Encoded], keys: Iterable[str] | None) -> dict[str, Any]:
    """The stored values of `keys`, or of all. A key that the schema has lost stays in the journal, unread."""
    wanted = stored if keys is None else [key for key in keys if key in stored]
    return {key: codec.decode(stored[key], f"the state key {key!r}") for key in wanted}


def decode_targets(codec: Codec, stored: Sequence[StoredTask]) -> list[Target]:
    """Stored tasks as node names and `Send`s."""
    return [t if isinstance(t, str) else Send(t[0], codec.decode(t[1], f"the input for {t[0]!r}")) for t in stored]


def decode_writes(codec: Codec, stored: Sequence[Sequence[Any]]) -> Writes:
    """A task's stored writes."""
    return [(key, codec.decode(value, f"the state key {key!r}")) for key, value in stored]
