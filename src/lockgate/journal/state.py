"""What a thread's records add up to.

The same fold serves a live run and one that is loaded after a crash, so the two cannot disagree.
Snapshots store these classes by name and field: a field may be added with a default, never renamed.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, Literal, TypeAlias

from lockgate.core.errors import JournalError
from lockgate.core.labels import CLEAN, Labels
from lockgate.core.limits import Usage
from lockgate.journal import changes, instances
from lockgate.journal import records as r
from lockgate.journal.codec import Codec

EntryStatus: TypeAlias = Literal[
    "new", "asked", "answered", "started", "paused", "ok", "error", "refused", "skipped", "moved"
]


@dataclass(slots=True)
class Ledger:
    """What a run or sub-agent has spent, its own sub-agents included.

    `awaited` holds the model calls that have yet to say what they used, and `most_*` is the most that one has.
    """

    parent: str | None = None
    model_calls: int = 0
    tool_calls: int = 0
    actions: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: Decimal = Decimal(0)
    unpriced_calls: int = 0
    last_call: bytes = b""
    repeats: int = 0
    awaited: set[tuple[str, str]] = field(default_factory=set)
    most_tokens: int = 0
    most_cost: float = 0.0
    previews: int = 0

    def spend(self, input_tokens: int, output_tokens: int, cost: str | None) -> None:
        """Add what a model call used."""
        self.input_tokens += input_tokens
        self.output_tokens += output_tokens
        if input_tokens + output_tokens > self.most_tokens:
            self.most_tokens = input_tokens + output_tokens
        if cost is None:
            self.unpriced_calls += 1
        else:
            self.cost += Decimal(cost)
            self.most_cost = max(self.most_cost, float(cost))


@dataclass(slots=True)
class RunState:
    """A thread's latest run. `seconds` is its active time up to `since`, when it last started or resumed."""

    id: str
    limits: dict[str, float]
    since: float
    last_active: float
    ledgers: dict[str, Ledger]
    status: r.Status = "running"
    reason: str | None = None
    steps: int = 0
    seconds: float = 0.0
    terms: r.Start | None = None
    grants: list[r.Granted] = field(default_factory=list)
    grant_uses: dict[str, int] = field(default_factory=dict)
    skipped: list[r.Skipped] = field(default_factory=list)

    def accounts(self, actor: r.Actor) -> list[Ledger]:
        """The actor's ledger, then that of each run above it."""
        chain = [self.ledgers.get(actor.run) or self.ledgers.setdefault(actor.run, Ledger(actor.parent_run))]
        while (parent := chain[-1].parent) is not None:
            chain.append(self.ledgers[parent])
        return chain

    @property
    def active_seconds(self) -> float:
        """The time spent running, as far as the records show."""
        return self.seconds + (max(0, self.last_active - self.since) if self.status == "running" else 0)

    @property
    def usage(self) -> Usage:
        """What the whole run has used."""
        total = self.ledgers[self.id]
        return Usage(
            self.steps,
            total.model_calls,
            total.tool_calls,
            total.actions,
            total.input_tokens,
            total.output_tokens,
            total.cost,
            total.unpriced_calls,
            self.active_seconds,
        )


@dataclass(slots=True)
class Checkpoint:
    """A namespace's latest step, with what its tasks have done since. `labels` are those at its start.

    `origin` is that of the latest step that was not a plain turn of the loop, and `origin_tick` its tick.
    `ran` names the nodes of the latest step that had any, not counting those that a `Send` ran.
    """

    tick: int = 0
    step: int = -2
    time: float = 0.0
    values: dict[str, changes.Encoded] = field(default_factory=dict)
    tasks: Sequence[r.StoredTask] = ()
    waiting: Sequence[str] = ()
    labels: Labels = CLEAN
    origin: Mapping[str, Any] = field(default_factory=dict)
    origin_tick: int = 0
    wrote: dict[str, r.Wrote] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    children: list[str] = field(default_factory=list)
    ran: Sequence[str] = ()

    @property
    def source(self) -> str:
        """What made this checkpoint: `input`, `loop`, `update` or `fork`."""
        return str(self.origin["source"]) if self.origin_tick == self.tick else "loop"

    @property
    def parent(self) -> int:
        """The tick of the checkpoint that this one follows, or 0."""
        return int(self.origin.get("parent", self.tick - 1)) if self.origin_tick == self.tick else self.tick - 1


@dataclass(slots=True)
class Entry:
    """Where one effect or question stands. `edit` is the answer that changed its arguments, if one did."""

    call: bytes
    status: EntryStatus = "new"
    category: r.Category | None = None
    ask: r.Ask | None = None
    asker: str = ""
    answer: r.Answered | None = None
    edit: r.Answered | None = None
    result: r.Result | None = None
    reason: str = ""
    before: EntryStatus = "new"
    """Its status before its latest intent."""
    fact: str | None = None
    """That of its latest request for approval, if it has had one. Requests of other kinds leave it."""


@dataclass(slots=True)
class ThreadState:
    """A thread after `seq` records. It holds only work in flight; finished steps leave just their values.

    `woken` lists the tasks, as `(ns, task)`, that got an answer since the run last paused. `overtaken` has the
    fingerprints of the actions in a step that an edit then replaced, until the next step is over. One that
    `was_restored` from an older copy has forgotten some of what it did.
    """

    seq: int = 0
    graph: str | None = None
    run: RunState | None = None
    labels: Labels = CLEAN
    links: set[str] = field(default_factory=set)
    checkpoints: dict[str, Checkpoint] = field(default_factory=dict)
    entries: dict[str, dict[str, Entry]] = field(default_factory=dict)
    woken: set[tuple[str, ...]] = field(default_factory=set)
    cited: set[bytes] = field(default_factory=set)
    deferred: dict[str, r.Deferred] = field(default_factory=dict)
    overtaken: set[bytes] = field(default_factory=set)
    expiry: r.Expiry | None = None
    expiry_set: float = 0.0
    was_restored: bool = False

    def apply(self, record: r.Record) -> None:
        """Take in the next record."""
        _FOLD[type(record.body)](self, record.body, record)
        self.seq = record.seq

    @property
    def status(self) -> r.Status | None:
        """That of the latest run. A thread whose deferred calls are not over is not done."""
        if self.run is None:
            return None
        return "paused" if self.run.status == "done" and self.deferred else self.run.status

    def entry(self, ns: str, key: str) -> Entry | None:
        """What is recorded of an effect or question, if anything."""
        return self.entries[ns].get(key) if ns in self.entries else None

    def waiting(self) -> list[tuple[r.Ask, Entry]]:
        """The requests that have no answer yet, in the order of their tasks."""
        entries = (entry for by_key in self.entries.values() for entry in by_key.values())
        asks = [(entry.ask, entry) for entry in entries if entry.status == "asked" and entry.ask]
        return sorted(asks, key=lambda pair: _position(pair[0]))

    def copy(self) -> ThreadState:
        """An equal state, which further records change apart from this one. They share what is immutable."""
        state: ThreadState = _copied(self)
        return state

    def snapshot(self) -> r.Snapshot:
        """This state as a record."""
        for checkpoint in self.checkpoints.values():
            checkpoint.values = {key: bytes(value) for key, value in checkpoint.values.items()}
        return r.Snapshot(_CODEC.encode(self, "a snapshot"))

    @staticmethod
    def restore(snapshot: r.Snapshot) -> ThreadState:
        """The state that a snapshot holds."""
        state: ThreadState = _CODEC.decode(snapshot.state, "a snapshot")
        return state

    def _noted(self, body: r.Noted, record: r.Record) -> None:
        self.was_restored |= body.event == r.RESTORED

    def _start(self, body: r.Start, record: r.Record) -> None:
        self.graph = body.graph
        run_id = record.actor.run
        self.run = RunState(run_id, dict(body.limits), record.time, record.time, {run_id: Ledger()}, terms=body)

    def _resume(self, body: r.Resume, record: r.Record) -> None:
        run = self._running(record, active=False)
        run.seconds = run.active_seconds
        run.since = run.last_active = record.time
        run.status, run.reason = "running", None
        run.limits.update(body.limits)
        for ledger in run.ledgers.values():
            ledger.awaited.clear()

    def _end(self, body: r.End, record: r.Record) -> None:
        run = self._running(record)
        run.status, run.reason, run.steps, run.seconds = body
        self.woken.clear()

    def _step(self, body: r.Step, record: r.Record) -> None:
        run = self._running(record)
        run.steps = max(run.steps, body.steps)
        point = self.checkpoints.get(body.ns) or self.checkpoints.setdefault(body.ns, Checkpoint())
        if body.tick != point.tick:
            if body.origin is not None and body.origin["source"] == "update":
                begun = (entry for ns, by_key in self.entries.items() if ns != r.APART for entry in by_key.values())
                self.overtaken.update(entry.call for entry in begun if entry.category == "action")
            elif self.overtaken and not body.ns:
                self.overtaken.clear()
            self._forget_work(body.ns, point)
            point.tick, point.step, point.time = body.tick, body.step, record.time
            if body.origin is None:
                point.ran = [task for task in point.tasks if type(task) is str] or point.ran
            else:
                point.origin, point.origin_tick, point.ran = body.origin, body.tick, body.origin["ran"]
                if "owner" in body.origin:  # A subgraph that is edited after its end may have outlived its owner.
                    self.checkpoints.get(body.origin["owner"], self.checkpoints[""]).children.append(body.ns)
        point.tasks, point.waiting, point.labels = body.tasks, body.waiting, self.labels
        values = point.values
        for key, change in body.changes.items():
            if change is None:
                del values[key]
            else:
                values[key] = changes.apply(values.get(key), change)

    def _forget_work(self, ns: str, point: Checkpoint) -> None:
        self.entries.pop(ns, None)
        if point.wrote or point.errors or point.children:
            for child in dict.fromkeys(point.children):
                if inner := self.checkpoints.get(child):
                    self._forget_work(child, inner)
                    if not inner.origin.get("keep"):
                        del self.checkpoints[child]
            point.wrote, point.errors, point.children = {}, {}, []

    def _wrote(self, body: r.Wrote, record: r.Record) -> None:
        point = self.checkpoints[body.ns]
        point.wrote[body.task] = body
        if not body.handled:
            point.errors.pop(body.task, None)

    def _failed(self, body: r.Failed, record: r.Record) -> None:
        prefix = body.task + "|"
        if not body.will_retry and (point := self.checkpoints.get(body.ns)):
            point.errors[body.task] = body.error
        for key, entry in self.entries.get(body.ns, {}).items():
            if entry.status == "error" and key.startswith(prefix):
                entry.status, entry.edit, entry.category, entry.fact = "new", None, None, None

    def _label(self, body: r.Label, record: r.Record) -> None:
        self._mark(body.tainted, body.private)
        self.links.update(body.links)
        self._cite(body.cited)

    def _cite(self, digests: bytes | None) -> None:
        if digests:
            self.cited.update(digests[at : at + r.DIGEST_SIZE] for at in range(0, len(digests), r.DIGEST_SIZE))

    def _mark(self, tainted: Sequence[str], private: Sequence[str]) -> None:
        if tainted or private:
            self.labels = self.labels.union(Labels(tuple(tainted), tuple(private)))

    def _ask(self, body: r.Ask, record: r.Record) -> None:
        entry = self._entry(body)
        entry.status, entry.ask, entry.asker, entry.answer = "asked", body, record.actor.name, None
        if body.kind == "approval":
            entry.edit, entry.fact = None, body.fact

    def _previewed(self, body: r.Previewed, record: r.Record) -> None:
        for ledger in self._running(record).accounts(record.actor):
            ledger.previews += 1

    def _answered(self, body: r.Answered, record: r.Record) -> None:
        entry = self.entries[body.ns][body.key]
        assert entry.ask is not None
        entry.status, entry.answer = "answered", body
        if body.verdict == "Edit":
            entry.edit = body
        self.woken.update(tuple(task) for task in entry.ask.path)

    def _intent(self, body: r.Intent, record: r.Record) -> None:
        entry = self._entry(body)
        first, category = entry.category is None, body.category
        entry.before, entry.status, entry.category = entry.status, "started", category
        if body.grant is not None:
            uses = self._running(record).grant_uses
            uses[body.grant] = uses.get(body.grant, 0) + 1
        for depth, ledger in enumerate(self._running(record).accounts(record.actor)):
            if category == "model":
                ledger.model_calls += 1
                ledger.awaited.add((body.ns, body.key))
            elif first and body.args is not None:
                ledger.tool_calls += 1
                ledger.actions += category == "action"
                if depth == 0:
                    ledger.repeats = ledger.repeats + 1 if ledger.last_call == body.call else 1
                    ledger.last_call = body.call

    def _result(self, body: r.Result, record: r.Record) -> None:
        run = self._running(record)
        self._mark(body.tainted, body.private)
        self._cite(body.cited)
        # A call that its task stopped waiting for can end after its step did.
        if entry := self.entry(body.ns, body.key):
            entry.status, entry.result = body.status, body
        if body.usage or (entry and entry.category == "model"):
            for ledger in run.accounts(record.actor):
                ledger.awaited.discard((body.ns, body.key))
                if body.usage:
                    ledger.spend(*body.usage)

    def _voided(self, body: r.Voided, record: r.Record) -> None:
        entry = self.entries[body.ns][body.key]
        entry.status = entry.before

    def _refused(self, body: r.Refused, record: r.Record) -> None:
        entry = self._entry(body)
        entry.status, entry.reason = "refused", body.reason

    def _granted(self, body: r.Granted, record: r.Record) -> None:
        self._running(record).grants.append(body)

    def _skipped(self, body: r.Skipped, record: r.Record) -> None:
        self._entry(body).status = "skipped"
        self._running(record).skipped.append(body)

    def _deferred(self, body: r.Deferred, record: r.Record) -> None:
        self.deferred[body.id] = body
        if body.moved:
            old, key = self.entries[body.moved[0]][body.moved[1]], body.key
            assert old.ask is not None
            moved = replace(old, ask=old.ask._replace(ns=r.APART, key=key, path=()))
            self.entries.setdefault(r.APART, {})[key], old.status = moved, "moved"

    def _joined(self, body: r.Joined, record: r.Record) -> None:
        del self.deferred[body.id]
        apart = self.entries.pop(r.APART, {}).items()
        self.entries[r.APART] = {key: entry for key, entry in apart if not key.startswith(f"{body.id}|")}

    def _expiry(self, body: r.Expiry, record: r.Record) -> None:
        self.expiry, self.expiry_set = body, record.time

    def _entry(self, body: r.Ask | r.Intent | r.Refused | r.Skipped) -> Entry:
        entries = self.entries.setdefault(body.ns, {})
        return entries.get(body.key) or entries.setdefault(body.key, Entry(body.call))

    def _running(self, record: r.Record, active: bool = True) -> RunState:
        assert self.run is not None
        if active:
            self.run.last_active = record.time
        return self.run


def _copied(value: Any) -> Any:
    cls = type(value)
    if cls in (ThreadState, RunState, Ledger, Checkpoint, Entry):
        return cls(*[_copied(getattr(value, name)) for name in cls.__slots__])
    if cls is dict:
        return {key: _copied(item) for key, item in value.items()}
    if cls is list or cls is set:  # Their items are records, texts and tuples.
        return value.copy()
    return bytes(value) if cls is bytearray else value


def _position(ask: r.Ask) -> list[tuple[int, str]]:
    """Sorts requests by where they were made, since calls that run side by side are recorded in any order."""
    return [(len(part), part) for part in (*(task for _, task in ask.path), ask.ns, *ask.key.split("|"))]


_FOLD: dict[type, Callable[[ThreadState, Any, r.Record], None]] = {
    r.Start: ThreadState._start,
    r.Resume: ThreadState._resume,
    r.End: ThreadState._end,
    r.Step: ThreadState._step,
    r.Wrote: ThreadState._wrote,
    r.Failed: ThreadState._failed,
    r.Label: ThreadState._label,
    r.Ask: ThreadState._ask,
    r.Previewed: ThreadState._previewed,
    r.Answered: ThreadState._answered,
    r.Intent: ThreadState._intent,
    r.Result: ThreadState._result,
    r.Refused: ThreadState._refused,
    r.Granted: ThreadState._granted,
    r.Skipped: ThreadState._skipped,
    r.Deferred: ThreadState._deferred,
    r.Joined: ThreadState._joined,
    r.Voided: ThreadState._voided,
    r.Expiry: ThreadState._expiry,
    r.Noted: ThreadState._noted,
    r.Snapshot: lambda state, body, record: None,
    r.Pruned: lambda state, body, record: None,
}


class _SnapshotCodec(Codec):
    @staticmethod
    def _rebuild(cls: Any, stored: Any, *rest: Any) -> Any:
        """A field that came later may hold a restriction, so it must not be left out as an application's would be."""
        if not stored.keys() <= cls.__annotations__.keys():
            raise JournalError("A thread's snapshot was written by a later Lockgate. Upgrade this one.")
        return instances.rebuild(cls, stored, *rest)


_CODEC = _SnapshotCodec([ThreadState])
