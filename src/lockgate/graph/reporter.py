"""Turns what happens in a frame into the chunks of each stream mode. It exists only while someone listens."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from lockgate.core.messages import Message
from lockgate.core.redaction.known import redactor
from lockgate.core.redaction.pieces import RedactedPieces
from lockgate.core.requests import Request
from lockgate.gate.scope import Pause
from lockgate.graph.feed import Feed
from lockgate.graph.frame import Frame, Task
from lockgate.graph.runtime import PREVIOUS, config_at, task_metadata, triggers_of
from lockgate.graph.types import INTERRUPT, METADATA, START, Interrupt

# A chunk is more often a whole message than a piece, so it does not wait for the sake of its last few characters.
_SLACK = 5

foreign_messages: list[Callable[[Task], None]] = []
"""Each reports another library's messages, among those that a task wrote."""


def to_interrupt(request: Request) -> Interrupt:
    """A request as graphs show it."""
    return Interrupt(request.value if request.kind == "question" else request, request.id)


def with_pause(values: Any, pause: dict[str, Any]) -> dict[str, Any]:
    """A state with its `__interrupt__` key. One that is no dict has to give way to it."""
    return values | pause if isinstance(values, dict) else pause


def as_update(writes: Sequence[tuple[str, Any]]) -> Any:
    """A task's writes as a dict, or as a list of them if a key was written twice."""
    merged = dict(writes)
    return merged if len(merged) == len(writes) else [{key: value} for key, value in writes]


def as_result(writes: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """A task's writes as a dict. A key that was written twice lists its values under `$writes`."""
    grouped: dict[str, list[Any]] = {}
    for key, value in writes:
        if key != PREVIOUS:
            grouped.setdefault(key, []).append(value)
    return {key: values[0] if len(values) == 1 else {"$writes": values} for key, values in grouped.items()}


class Reporter:
    """Reports on one frame, to each of its `listeners`."""

    def __init__(self, frame: Frame, listeners: Sequence[Feed]) -> None:
        self._frame, self.listeners = frame, listeners
        self.modes = {mode for feed in listeners for mode in feed.modes}
        self._path = tuple(frame.ns.split("|")) if frame.ns else ()
        self._written: dict[str, RedactedPieces] = {}

    def custom(self, task: Task, chunk: Any) -> None:
        """A node has written a chunk. Strings in a row may be one text, with a secret across two of them."""
        if "custom" not in self.modes:
            return
        if type(chunk) is not str or not chunk:
            self._end_text(task)
            self.emit("custom", chunk)
            return
        for safe in self._written.setdefault(task.id, RedactedPieces(redactor, _SLACK)).feed(chunk):
            self.emit("custom", safe)

    def _end_text(self, task: Task) -> None:
        if self._written and (pieces := self._written.pop(task.id, None)):
            for rest in pieces.end():
                self.emit("custom", rest)

    def emit(self, mode: str, data: Any) -> None:
        """Give a chunk to those who listen to its mode."""
        for feed in self.listeners:
            if mode in feed.modes:
                feed.offer(self._path, mode, data)

    def resumed(self) -> None:
        """The frame goes on from a checkpoint."""
        self._values()
        if self._frame.saver:
            self.checkpoint(self._frame.saver.source)

    def step_begins(self) -> None:
        """The tasks of a step are about to run."""
        for task in self._frame.tasks:
            if task.node.name != START:
                self.task_begins(task)
            if task.done:
                self._update(task, cached=True)

    def task_begins(self, task: Task) -> None:
        """A task is about to run."""
        self._debug("tasks", "task", lambda: self._task_start(task))

    def task_ended(self, task: Task, error: BaseException | None = None) -> None:
        """A task returned, paused or failed."""
        self._end_text(task)
        if task.node.name == START or (isinstance(error, Pause) and not error.requests):
            return
        if error is None:
            if "messages" in self.modes:
                self._messages(task)
            self._update(task, task.cached)
            if task.cached:
                return
        elif isinstance(error, Pause) and not task.is_call:
            self._interrupts(error.requests)
        self._debug("tasks", "task_result", lambda: self._task_result(task, error))

    def step_ended(self, updated: Mapping[str, Any], source: str) -> None:
        """A step's writes are merged and stored."""
        if updated and "values" in self.modes:
            values = self._frame.plan.state.pick(self._frame.values)
            for feed in self.listeners:
                if "values" in feed.modes and feed.shows_any(self._path, updated):
                    feed.offer(self._path, "values", values.copy() if type(values) is dict else values)
        self.checkpoint(source)

    def paused(self) -> None:
        """The step cannot end until its tasks have their answers."""
        frame = self._frame
        if "values" in self.modes and frame.caller is None and any(task.done and task.writes for task in frame.tasks):
            self.emit("values", frame.plan.state.pick(frame.with_finished_tasks()))

    def at_breakpoint(self) -> None:
        """The run stops between two steps, of this graph or of one below it."""
        self._interrupts(())

    def checkpoint(self, source: str) -> None:
        """A checkpoint was stored."""
        if self._frame.saver:
            self._debug("checkpoints", "checkpoint", lambda: self._checkpoint(source))

    def text(self, task: Task, chunk: Message) -> None:
        """A model has written more of its reply."""
        task.streamed = True
        task.progress()
        self.emit("messages", (chunk, task_metadata(task)))

    def _interrupts(self, requests: Sequence[Request]) -> None:
        interrupts = tuple(map(to_interrupt, requests))
        self.emit("updates", {INTERRUPT: interrupts})
        if interrupts:
            self._values({INTERRUPT: interrupts})

    def _values(self, pause: dict[str, Any] | None = None) -> None:
        if "values" in self.modes:
            values = self._frame.plan.state.pick(self._frame.values)
            self.emit("values", with_pause(values, pause) if pause else values)

    def _update(self, task: Task, cached: bool) -> None:
        if "updates" in self.modes:
            if task.is_call or self._frame.plan.state.root:
                update = task.writes[0][1] if task.writes else None
            else:
                update = as_update(task.writes) or None
            self.emit("updates", {task.outcome_of.name: update, **({METADATA: {"cached": True}} if cached else {})})

    def _messages(self, task: Task) -> None:
        """Report the messages that a node wrote, unless they were streamed or are not new."""
        for report in foreign_messages:
            report(task)
        # An agent runs its graph within an effect, where the task does not count it.
        has_inner = task.subgraphs or (task.node.inner is not None and task.node.inner is task.node.body)
        if task.streamed or (has_inner and any(feed.subgraphs for feed in self.listeners)):
            return
        for key, value in task.writes:
            new = [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, Message)]
            old = self._frame.values.get(key) if any(message.id for message in new) else None
            seen = {m.id for m in old if isinstance(m, Message)} if isinstance(old, list) else set()
            for message in new:
                if message.id is None or message.id not in seen:
                    self.emit("messages", (message, task_metadata(task)))

    def _debug(self, mode: str, kind: str, payload: Callable[[], Any]) -> None:
        if mode in self.modes:
            self.emit(mode, payload())
        if "debug" in self.modes:
            step, now = self._frame.step + (mode == "tasks"), datetime.now(UTC).isoformat()
            self.emit("debug", {"step": step, "timestamp": now, "type": kind, "payload": payload()})

    def _task_start(self, task: Task) -> dict[str, Any]:
        chunk = {"id": task.id, "name": task.node.name, "input": task.input(), "triggers": triggers_of(task)}
        metadata = {**(self._frame.settings.config.get("metadata") or {}), **task.node.metadata}
        return chunk | ({"metadata": metadata} if metadata else {})

    def _task_result(self, task: Task, error: BaseException | None) -> dict[str, Any]:
        asked = map(to_interrupt, error.requests) if isinstance(error, Pause) else ()
        return {
            "id": task.id,
            "name": task.outcome_of.name,
            "error": error if isinstance(error, Exception) else None,
            "result": as_result(task.writes) if error is None else {},
            "interrupts": [{"value": interrupt.value, "id": interrupt.id} for interrupt in asked],
        }

    def _checkpoint(self, source: str) -> dict[str, Any]:
        frame = self._frame
        stored = frame.saver.latest if frame.saver else None
        before = stored.parent if stored and stored.tick == frame.tick else frame.tick - 1
        outer = frame.parent.checkpoint_map() if frame.parent else {}
        return {
            "config": config_at(frame, frame.tick),
            "parent_config": config_at(frame, before) if before else None,
            "values": frame.plan.state.pick(frame.values),
            "metadata": {"source": source, "step": frame.step, "parents": outer},
            "next": [task.node.name for task in frame.tasks],
            "tasks": [
                {"id": task.id, "name": task.node.name, "interrupts": (), "state": self._subgraph_config(task)}
                for task in frame.tasks
            ],
        }

    def _subgraph_config(self, task: Task) -> dict[str, Any] | None:
        if (inner := task.node.subgraph) and inner.checkpointer is not False:
            return {"configurable": {"thread_id": self._frame.thread, "checkpoint_ns": task.ns}}
        return None
