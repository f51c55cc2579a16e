"""A thread that is open for writing."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeGuard

from lockgate.core.errors import JournalError
from lockgate.core.requests import Reject
from lockgate.journal import inbox
from lockgate.journal.codec import PLAIN, unpack
from lockgate.journal.leases import Lease, stop_subject
from lockgate.journal.records import (
    APART,
    Actor,
    Ask,
    Body,
    End,
    Expiry,
    Intent,
    Joined,
    Record,
    Refused,
    Snapshot,
    Voided,
)
from lockgate.journal.state import ThreadState
from lockgate.journal.thread import Thread
from lockgate.journal.witnessing import Watch, or_warn

# A snapshot is due when the records since the last one outweigh it this many times. That bounds both
# the replay on loading and, as a share of the thread, the bytes that snapshots take.
_SNAPSHOT_RATIO = 5
_SNAPSHOT_MIN_RECORDS = 400

_INTERRUPTED = "A write to the journal was interrupted. Resume the thread."
_END_UNWITNESSED = "The end of a run is recorded, but not witnessed."

_new_record = partial(tuple.__new__, Record)  # `Record._make`, at a third of the cost.


class ThreadLog:
    """Appends records to `state` at once, and to the database at the next `flush`.

    A log that is not attached to a stored thread only keeps its records, in case it comes to be.
    Hold `lock` to read `state` and append as one act.
    """

    def __init__(self, clock: Callable[[], float], state: ThreadState | None = None) -> None:
        self.clock = clock
        self.state = state or ThreadState()
        self.lock = threading.RLock()
        self.thread: Thread | None = None
        self.lease: Lease | None = None
        self._unwritten: list[Record] = []
        self._refusal: str | None = None
        self._watch: Watch | None = None
        self._has_end = self._has_voided = False

    def attach(self, thread: Thread, lease: Lease, watch: Watch) -> None:
        """Write to `thread` from now on, and tell `watch` of each action and each run's end."""
        self.thread, self.lease, self._watch = thread, lease, watch

    @property
    def is_open(self) -> bool:
        """Whether records can still be added."""
        return self._refusal is None

    def append(self, body: Body, actor: Actor) -> None:
        """Add a record."""
        with self.lock:
            if self._refusal is not None:
                raise JournalError(self._refusal)
            record = _new_record((self.state.seq + 1, actor, self.clock(), body))
            try:
                self.state.apply(record)
                self._unwritten.append(record)
                if type(body) is End:
                    self._has_end = True
            except BaseException:  # Such as Ctrl-C. `state` may hold half of the record, so the run ends as in a crash.
                self._refusal = _INTERRUPTED
                raise

    def flush(self, *, durable: bool = False) -> None:
        """Write what was appended, so that it survives the process, or if `durable` a power cut.

        A durable write is also witnessed, or raises.
        """
        with self.lock:
            if self._refusal is not None:
                raise JournalError(self._refusal)
            thread, records = self.thread, self._unwritten
            if thread is None or not records or (watch := self._watch) is None:
                return
            if (
                thread.tail_records >= _SNAPSHOT_MIN_RECORDS
                and thread.tail_bytes >= thread.snapshot_bytes * _SNAPSHOT_RATIO
            ):
                self.append(self.state.snapshot(), self.actor("lockgate"))
            try:
                thread.write(records, durable=durable or (self._has_end and watch.needs_sync))
            except BaseException as error:
                # `state` is now ahead of the database, so nothing more may be built on it.
                self._refusal = str(error) or _INTERRUPTED
                raise
            self._unwritten = []
            has_end, self._has_end = self._has_end, False
            if durable:
                self._witness_or_void(thread, watch, records)
            elif has_end:
                with suppress(JournalError) if self._has_voided else or_warn(_END_UNWITNESSED):
                    watch.tell(thread.row.id, thread.seq, thread.link)

    def _witness_or_void(self, thread: Thread, watch: Watch, records: list[Record]) -> None:
        try:
            watch.tell(thread.row.id, thread.seq, thread.link)
        except JournalError as error:
            # The action is known not to have run. Left open, its intent would make a person say whether it did.
            last = next(record for record in reversed(records) if not isinstance(record.body, Snapshot))
            if isinstance(intent := last.body, Intent):
                self._has_voided = True
                self.append(Voided(intent.ns, intent.key, str(error)), last.actor)
                self.flush()
            raise

    def actor(self, name: str) -> Actor:
        """`name` as the author of a record in the latest run."""
        assert self.state.run is not None
        return Actor(name, self.state.run.id)

    def set_expiry(self, expiry: Expiry, actor: str) -> None:
        """Record how long the thread lasts, unless that is known, or `expiry` gives way to the thread's own."""
        old = self.state.expiry
        if self.thread is None or (not expiry.own and old and (old.own or old == expiry)):
            return
        if expiry.seconds is not None:  # A first look that is too early only finds when to look again.
            self.thread.database.set_due(self.thread.row.id, self.clock() + (0 if old else expiry.seconds))
        self.append(expiry, self.actor(actor))

    def collect(self) -> bool:
        """Record the answers that wait in the inbox, and reject what has expired. True if there were any."""
        with self.lock:
            if self.thread is None or not (waiting := self.state.waiting()):
                return False
            for ask, _ in waiting:
                if inbox.is_expired(ask, self.clock()):
                    inbox.post(self.thread, ask.id, Reject("nobody answered in time"), "lockgate", PLAIN)
            notes = [note for note in inbox.unread(self.thread, self.state) if note[0] != self._stop_subject]
            for _, actor, answered in notes:
                if answered:
                    self.append(answered, self.actor(actor))
            self.flush()
            for subject, _, _ in notes:
                self.thread.database.mark_read(self.thread.row.id, subject)
            return any(answered for _, _, answered in notes)

    def abandon(self, reason: str, why: str, actor: str, *, keep_deferred: bool = False) -> None:
        """End a run that is paused or orphaned, and call off what waits for approval, or has it and has not begun.

        With `keep_deferred`, those that wait for someone else, apart from any step, stay open.
        """
        run = self.state.run
        if run is None or self.thread is None:
            return

        def ends(ask: Ask | None) -> TypeGuard[Ask]:
            return ask is not None and ask.precedes_call and not (keep_deferred and ask.ns == APART and ask.approvers)

        for ask, _ in self.state.waiting():
            if ends(ask):
                inbox.post(self.thread, ask.id, Reject(why), actor, PLAIN)
        self.collect()
        for entry in [entry for by_key in self.state.entries.values() for entry in by_key.values()]:
            if (
                entry.status == "answered"
                and ends(asked := entry.ask)
                and entry.answer
                and entry.answer.verdict != "Reject"
            ):
                reason_given = f"The call was approved, but then {why}. It did not run."
                self.append(Refused(asked.ns, asked.key, asked.call, asked.tool, reason_given), self.actor(actor))
        for call in list(self.state.deferred.values()):
            if self.state.entry(APART, call.key) is None:  # An undoing whose turn has not come.
                self.append(Joined(call.id), self.actor(actor))
        if run.status in ("running", "paused"):
            self.append(End("stopped", reason, run.steps, run.active_seconds), self.actor(actor))

    def stopper(self) -> str | None:
        """Who has asked, through the inbox, for this writer's run to stop."""
        if self.thread is not None:
            for subject, note in self.thread.database.unread(self.thread.row.id):
                if subject == self._stop_subject and (plain := self.thread.cipher.open(note, subject.encode())):
                    return str(unpack(plain))
        return None

    def close(self) -> None:
        """Refuse further records, drop any that were not flushed, and free the thread."""
        with self.lock:
            whole = self._refusal is None and not self._unwritten
            self._refusal = self._refusal or "This run has ended, so nothing more can be done in its name."
            thread, lease, self.lease = self.thread, self.lease, None
            if thread is None or lease is None:
                return
            try:
                # Failing to release loses nothing: the lease lapses, and the records stand.
                with suppress(JournalError), thread.database.transaction(about=thread.subject):
                    thread.database.mark_read(thread.row.id, self._stop_subject)
                    if whole:
                        state = self.state
                        thread.set_bookmark(state)
                        thread.release(state.graph, state.status, self.clock(), is_asking=bool(state.waiting()))
                    else:
                        thread.release(thread.row.graph, "running" if thread.seq else None, self.clock())
            finally:
                lease.drop()

    @property
    def _stop_subject(self) -> str:
        assert self.thread is not None
        return stop_subject(self.thread.row)
