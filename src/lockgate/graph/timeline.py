"""A thread's records as what each node of its outermost graph did, run by run.

Values stay encoded, so that a reader pays only for those that it shows.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal, NamedTuple, TypeAlias

from lockgate.core.labels import CLEAN, Labels
from lockgate.graph.frame import task_id, task_key
from lockgate.journal import changes
from lockgate.journal import records as r
from lockgate.journal.state import Checkpoint, RunState, ThreadState

TurnStatus: TypeAlias = Literal["running", "done", "waiting", "failed", "stopped"]
CallStatus: TypeAlias = Literal["running", "done", "waiting", "failed", "rejected", "refused", "skipped", "stopped"]

_RESULTS: dict[str, CallStatus] = {"ok": "done", "error": "failed", "paused": "waiting"}
_LEFT: dict[str, TurnStatus] = {"running": "running", "paused": "waiting"}


class Write(NamedTuple):
    """What a node wrote to a key: all that `read` gives or, with a `tail`, that many of its last items."""

    key: str
    read: Callable[[], bytes]
    tail: int = 0


@dataclass(slots=True)
class Spending:
    """`cost` omits the calls of models that have no known price."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost: Decimal = Decimal(0)

    def add(self, input_tokens: int, output_tokens: int, cost: str | None) -> None:
        """Count a model's call."""
        self.input_tokens += input_tokens
        self.output_tokens += output_tokens
        self.cost += Decimal(cost or 0)


@dataclass(slots=True)
class Call:
    """One effect or question, at any depth below a node. `outcome` is its encoded result, or why it has none."""

    name: str
    actor: str
    began: float
    category: r.Category | Literal["question"] = "tool"
    status: CallStatus = "running"
    args: str | None = None
    outcome: bytes | str | None = None
    request: str | None = None
    seconds: float = 0
    spent: Spending = field(default_factory=Spending)


@dataclass(slots=True)
class Turn:
    """One node's part in one step. It ran from the checkpoint `before`, and led to `after`.

    `seconds` leave out the time for which its run stood still.
    """

    node: str
    id: str
    step: int
    before: int
    began: float
    after: int | None = None
    status: TurnStatus = "running"
    error: str | None = None
    seconds: float = 0
    spent: Spending = field(default_factory=Spending)
    calls: list[Call] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)


@dataclass(slots=True)
class Timeline:
    """A run, through all its pauses. `labels` are its thread's at its end, and `forked_from` is a tick."""

    run: RunState
    began: float
    labels: Labels = CLEAN
    forked_from: int | None = None
    turns: list[Turn] = field(default_factory=list)


def timelines(thread: str, replay: Iterable[tuple[r.Record, ThreadState]]) -> Iterator[Timeline]:
    """The runs in a stretch of a thread's records, the oldest first."""
    reader: _Reader | None = None
    for record, state in replay:
        if state.run and (reader is None or reader.timeline.run.id != state.run.id):
            if reader:
                yield reader.finished()
            reader = _Reader(thread, Timeline(state.run, record.time))
        if reader:
            reader.take(record, state)
    if reader:
        yield reader.finished()


class _Reader:
    def __init__(self, thread: str, timeline: Timeline) -> None:
        self.timeline, self._thread = timeline, thread
        self._tick, self._since, self._now = 0, timeline.began, timeline.began
        self._open: dict[str, Turn] = {}
        self._by_id: dict[str, Turn] = {}
        self._calls: dict[tuple[str, str], tuple[Turn, Call]] = {}

    def take(self, record: r.Record, state: ThreadState) -> None:
        self.timeline.labels, self._now = state.labels, record.time
        match body := record.body:
            case r.Step(ns=""):
                self._step(body, state.checkpoints[""])
            case r.Wrote(ns="") if turn := self._open.get(body.task):
                turn.writes = [Write(key, changes.freeze(value)) for key, value in body.writes]
                self._end(turn, "failed" if body.handled else "done")
            case r.Failed(ns="", will_retry=False) if turn := self._open.get(body.task):
                turn.error = body.error
                self._end(turn, "failed")
            case r.End():
                for turn in self._open.values():
                    self._end(turn, _LEFT.get(body.status, "stopped"))
            case r.Resume():
                self._since = record.time
                for turn in (turn for turn in self._open.values() if turn.status != "done" and not turn.writes):
                    turn.status, turn.error = "running", None
            case r.Ask() | r.Intent() | r.Refused() | r.Skipped():
                self._begin_call(body, record)
            case r.Answered() | r.Result() | r.Voided() if found := self._calls.get((body.ns, body.key)):
                self._end_call(body, *found)

    def finished(self) -> Timeline:
        status = self.timeline.run.status
        for turn in self._open.values():
            self._end(turn, _LEFT.get(status, "stopped"))
        for turn in self.timeline.turns:
            if turn.node == r.APART:
                turn.status = "waiting" if any(call.status == "waiting" for call in turn.calls) else "done"
            elif turn.status == "waiting" and status not in _LEFT:
                turn.status = "stopped"
            for call in turn.calls if turn.status in ("stopped", "failed") else ():
                call.status = "stopped" if call.status in ("running", "waiting") else call.status
        return self.timeline

    def _step(self, step: r.Step, point: Checkpoint) -> None:
        if step.tick != self._tick:
            if point.source == "fork" and not self.timeline.turns:
                self.timeline.forked_from = point.parent
            for turn in self._open.values():
                self._close(turn, step, point)
            self._tick, self._since, self._open = step.tick, self._now, {}
        for index, task in enumerate(step.tasks):
            node, key = (
                (task, task_key(step.tick, task)) if isinstance(task, str) else (task[0], task_key(step.tick, index))
            )
            if key not in self._open:
                turn = Turn(node, task_id(self._thread, "", key), step.step + 1, step.tick, self._now)
                self._open[key] = self._by_id[turn.id] = turn
                self.timeline.turns.append(turn)

    def _close(self, turn: Turn, step: r.Step, point: Checkpoint) -> None:
        if point.source != "loop":  # An edit took the place of its step.
            turn.status = "stopped" if turn.status in ("running", "waiting") else turn.status
            return
        self._end(turn, "done")
        turn.after = step.tick
        for key, stored in step.writes or ():
            is_whole = isinstance(stored, bytes)
            tail = stored if type(stored) is int else 0
            turn.writes.append(Write(key, changes.freeze(stored if is_whole else point.values[key]), tail))

    def _end(self, turn: Turn, status: TurnStatus) -> None:
        if turn.status == "running":
            turn.status, turn.seconds = status, turn.seconds + max(self._now - self._since, 0)

    def _turn_of(self, ns: str, key: str) -> Turn | None:
        """A subgraph's namespace starts with its caller's name and, unless it keeps its state, that task's id."""
        if ns.partition("|")[0] == r.APART:
            if r.APART not in self._by_id:
                self._by_id[r.APART] = Turn(r.APART, r.APART, 0, self._tick, self._now)
                self.timeline.turns.append(self._by_id[r.APART])
            return self._by_id[r.APART]
        if not ns:
            return self._open.get(key.partition("|")[0])
        name, _, id = ns.partition("|")[0].partition(":")
        return self._by_id.get(id) or next((turn for turn in self._open.values() if turn.node == name), None)

    def _begin_call(self, body: r.Ask | r.Intent | r.Refused | r.Skipped, record: r.Record) -> None:
        turn, call = self._calls.get((body.ns, body.key)) or (self._turn_of(body.ns, body.key), None)
        if turn is None:
            return
        if call is None or call.status == "failed":
            call = Call(body.tool if isinstance(body, r.Ask) else body.name, record.actor.name, record.time)
            self._calls[body.ns, body.key] = turn, call
            turn.calls.append(call)
        match body:
            case r.Ask(kind="question") if not body.tool:
                call.category, call.status, call.request = "question", "waiting", body.id
            case r.Ask():
                call.status, call.args, call.request = "waiting", body.args, body.id
            case r.Intent():
                call.category, call.status, call.args, call.began = body.category, "running", body.args, record.time
            case r.Refused():
                call.status, call.outcome = "rejected" if call.status == "rejected" else "refused", body.reason
            case r.Skipped():
                call.status, call.args = "skipped", body.args

    def _end_call(self, body: r.Answered | r.Result | r.Voided, turn: Turn, call: Call) -> None:
        match body:
            case r.Answered(verdict="Reject"):
                call.status = "rejected"
            case r.Answered(verdict="Answer" | "Happened"):
                call.status = "done"
            case r.Voided():
                call.status, call.outcome = "stopped", body.reason
            case r.Result():
                call.status, call.outcome = _RESULTS[body.status], body.value
                call.seconds += max(self._now - call.began, 0)
                for spent in (call.spent, turn.spent) if body.usage else ():
                    spent.add(*body.usage or ())
