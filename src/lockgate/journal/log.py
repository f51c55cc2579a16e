"""A thread that is open for writing."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import suppress

from lockgate.core.errors import JournalError
from lockgate.core.requests import Reject
from lockgate.journal import inbox
from lockgate.journal.codec import PLAIN, unpack
from lockgate.journal.leases import Lease, stop_subject
from lockgate.journal.records import Actor, Body, End, Record
from lockgate.journal.state import ThreadState
from lockgate.journal.thread import Thread

# A snapshot is due when the records since the last one outweigh it this many times. That bounds both
# the replay on loading and, as a share of the thread, the bytes that snapshots take.
_SNAPSHOT_RATIO = 5
_SNAPSHOT_MIN_RECORDS = 400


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

    def attach(self, thread: Thread, lease: Lease) -> None:
        """Write to `thread` from now on."""
        self.thread, self.lease = thread, lease

    @property
    def is_open(self) -> bool:
        """Whether records can still be added."""
        return self._refusal is None

    def append(self, body: Body, actor: Actor) -> None:
        """Add a record."""
        with self.lock:
            if self._refusal is not None:
                raise JournalError(self._refusal)
            record = Record(self.state.seq + 1, actor, self.clock(), body)
            self.state.apply(record)
            self._unwritten.append(record)

    def flush(self, *, durable: bool = False) -> None:
        """Write what was appended, so that it survives the process, or if `durable` a power cut."""
        with self.lock:
            if self._refusal is not None:
                raise JournalError(self._refusal)
            thread, records = self.thread, self._unwritten
            if thread is None or not records:
                return
            if (
                thread.tail_records >= _SNAPSHOT_MIN_RECORDS
                and thread.tail_bytes >= thread.snapshot_bytes * _SNAPSHOT_RATIO
            ):
                self.append(self.state.snapshot(), self.actor("lockgate"))
            try:
                thread.write(records, durable=durable)
            except BaseException as error:
                # `state` is now ahead of the database, so nothing more may be built on it.
                self._refusal = str(error) or "A write to the journal was interrupted. Resume the thread."
                raise
            self._unwritten = []

    def actor(self, name: str) -> Actor:
        """`name` as the author of a record in the latest run."""
        assert self.state.run is not None
        return Actor(name, self.state.run.id)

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

    def abandon(self, reason: str, why: str, actor: str) -> None:
        """End a run that is paused or orphaned, and reject the approvals that it waits for."""
        run = self.state.run
        if run is None or self.thread is None:
            return
        for ask, _ in self.state.waiting():
            if ask.kind == "approval":
                inbox.post(self.thread, ask.id, Reject(why), actor, PLAIN)
        self.collect()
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
                with suppress(JournalError), thread.database.transaction():
                    thread.database.mark_read(thread.row.id, self._stop_subject)
                    if whole:
                        run = self.state.run
                        thread.release(self.state.graph, run.status if run else None, self.clock())
                    else:
                        thread.release(thread.row.graph, "running" if thread.seq else None, self.clock())
            finally:
                lease.drop()

    @property
    def _stop_subject(self) -> str:
        assert self.thread is not None
        return stop_subject(self.thread.row)
