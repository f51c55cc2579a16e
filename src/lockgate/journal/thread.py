"""One stored thread: seals its records on the way in, and checks and opens them on the way out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from lockgate.core.errors import JournalError, Tampered, ThreadNotFound
from lockgate.journal import bookmarks
from lockgate.journal.codec import packer, unpack
from lockgate.journal.database import Database, ThreadRow, subject_of
from lockgate.journal.records import BODIES, KINDS, Actor, Body, Record, Snapshot
from lockgate.journal.rotation import Master, genesis
from lockgate.journal.sealing import STATE_KINDS, Chain, Cipher, Row
from lockgate.journal.state import ThreadState

_ROW_OVERHEAD = 64
_new_row = partial(tuple.__new__, Row)  # `Row._make`, at a third of the cost.


def sign_head(chain: Chain, row: ThreadRow, link: bytes) -> bytes:
    """The signature on how the last writer left a thread. `link` is that of record number `row.head`."""
    return chain.sign("head", link, row.head, row.graph, row.status, row.waits, row.updated)


class _StateDropped(JournalError):
    """The state that was asked for is older than the thread's last pruning."""


class Thread:
    """Reads and writes one thread.

    After `load`, `link` is that of the last record, and the sizes say how much lies behind the last snapshot.
    """

    def __init__(self, database: Database, master: Master, chain: Chain, row: ThreadRow) -> None:
        self.database, self.row, self.chain = database, row, chain
        self.name, self.owner = row.name, row.user
        self.link = self.genesis = genesis(chain, row)
        key = master.unwrap(row, self.genesis)
        if key is None:
            raise self._tampered("its key does not belong to it")
        self.cipher, self._pack = Cipher(key), packer()
        self.seq = self.snapshot_bytes = self.tail_bytes = self.tail_records = 0

    @property
    def subject(self) -> str:
        """What a transaction on this thread is about."""
        return subject_of(self.owner, self.name)

    def records(self, *, after: int = 0) -> Iterator[Record]:
        """The records past a number, oldest first, but for those whose bodies pruning dropped."""
        return (record for record, _ in self._read(after + 1, skip_pruned=True))

    def replay(self, *, with_pruned: bool = False) -> Iterator[tuple[Record, ThreadState]]:
        """Each record, with the state after it. The state is one object, which changes as the replay goes on.

        A pruned thread starts with the `Snapshot` that stands for what was dropped. `with_pruned` puts
        first what is left of the records before it; their states have runs and ledgers, but no checkpoints.
        """
        state, whole = ThreadState(), True
        for record, _ in self._read(1 if with_pruned else self.horizon(), skip_pruned=with_pruned):
            whole = whole and record.seq == state.seq + 1
            if not whole and isinstance(record.body, Snapshot):
                state, whole = ThreadState.restore(record.body), True
            state.apply(record)
            yield record, state

    def replay_from(self, first: int) -> Iterator[tuple[Record, ThreadState]]:
        """`replay`, from record number `first` on, or from the first after it that pruning has left."""
        if first <= self.horizon():
            yield from self.replay()
            return
        state = self.load(first - 1)
        for record, _ in self._read(first):
            state.apply(record)
            yield record, state

    def horizon(self) -> int:
        """The number of the first record that pruning has left whole, along with all after it."""
        if (seq := self.database.last(self.row.id, "pruned")) is None:
            return 1
        row = next(self.database.rows(self.row.id, seq), None)
        if not row or not self.chain.follows(self._link_before(seq), row) or self.cipher.open(row.body) is None:
            raise self._unreadable(seq)
        return seq - 1

    def load(self, until: int | None = None) -> ThreadState:
        """The thread's state now, or after record number `until`. Reads from the last snapshot on."""
        try:
            return self._load(until)
        except _StateDropped:  # If it was pruned during the reading, there is now a later snapshot to start from.
            return self._load(until)

    def _load(self, until: int | None) -> ThreadState:
        state = (self._at_bookmark() if until is None else None) or ThreadState()
        first = self.database.last(self.row.id, "snapshot", after=state.seq, until=until) or state.seq + 1
        for record, row in self._read(first):
            if until is not None and record.seq > until:
                break
            if isinstance(record.body, Snapshot):
                state = ThreadState.restore(record.body)
            state.apply(record)
            if until is None:
                self._passed([row])
        head = self.database.link(self.row.id, self.row.head) if self.row.head else self.genesis
        if head is None or sign_head(self.chain, self.row, head) != self.row.signature:
            raise self._tampered("it does not end as its last writer left it")
        if until is None and state.seq - first >= bookmarks.LONG_THREAD:
            self.set_bookmark(state)
        return state

    def _at_bookmark(self) -> ThreadState | None:
        mark = bookmarks.find(self.database, self.genesis)
        if mark is None or self.database.link(self.row.id, mark.state.seq) != mark.link:
            return None
        self.seq, self.link = mark.state.seq, mark.link
        self.snapshot_bytes, self.tail_bytes, self.tail_records = mark.sizes
        return mark.state.copy()

    def set_bookmark(self, state: ThreadState) -> None:
        """Let the next load of a long thread start from `state`, which is that after the last record."""
        if self.seq >= bookmarks.LONG_THREAD:
            sizes = self.snapshot_bytes, self.tail_bytes, self.tail_records
            bookmarks.keep(self.database, self.genesis, bookmarks.Bookmark(state.copy(), self.link, sizes))

    def after_run(self, run: str) -> ThreadState | None:
        """The thread's state as a run left it, or None if it has had no run of that id."""
        if (span := self.database.span_of(self.row.id, run)) is None:
            return None
        return self.load(span[1] - 1 if span[1] else self.seq)

    def write(self, records: Sequence[Record], *, durable: bool) -> None:
        """Append records, all or none, under the lease in `row`."""
        rows, link, seal, chain, pack = [], self.link, self.cipher.seal, self.chain.link, self._pack
        for seq, (name, run, parent), time, body in records:
            header = (seq, KINDS[type(body)], run, parent, name, int(time * 1e6))
            sealed = seal(pack(body))
            link = chain(link, pack(header), sealed)
            rows.append(_new_row((*header, sealed, link)))
        if not self.database.append(self.row, rows, durable=durable):
            raise JournalError(
                f"This run stalled past its lease on thread {self.name!r}, and another has taken over. "
                "Leave the thread to that one."
            )
        self._passed(rows)

    def release(self, graph: str | None, status: str | None, now: float, *, is_asking: bool = False) -> None:
        """End the lease, and sign where the thread ends so that nothing can be cut off it unnoticed."""
        waits = int(is_asking or status in ("running", "paused"))
        row = self.row._replace(holder=None, head=self.seq, graph=graph, status=status, waits=waits, updated=float(now))
        self.database.release(row._replace(signature=sign_head(self.chain, row, self.link)))

    def _passed(self, rows: Sequence[Row]) -> None:
        self.seq, self.link = rows[-1].seq, rows[-1].link
        for row in rows:
            if row.kind == "snapshot":
                self.snapshot_bytes, self.tail_bytes, self.tail_records = len(row.body), 0, 0
            else:
                self.tail_bytes += len(row.body) + _ROW_OVERHEAD
                self.tail_records += 1

    def _read(self, first: int, *, skip_pruned: bool = False) -> Iterator[tuple[Record, Row]]:
        link, horizon = self._link_before(first), 1
        for expected, row in enumerate(self.database.rows(self.row.id, first), first):
            if not self.chain.follows(link, row):
                raise self._unreadable(expected)
            link = row.link
            if (plain := self.cipher.open(row.body)) is not None:
                actor = Actor(row.actor, row.run, row.parent_run)
                yield Record(row.seq, actor, row.time / 1e6, self._body(row, plain)), row
                continue
            horizon = horizon if row.seq < horizon else self.horizon()
            if row.seq >= horizon or row.kind not in STATE_KINDS:
                raise self._unreadable(expected)
            if not skip_pruned:
                raise _StateDropped(
                    f"Thread {self.name!r} was pruned, and its state of that time is gone. "
                    "Read its latest state; to repeat an old request, give it a new id."
                )

    def _body(self, row: Row, plain: bytes) -> Body:
        try:
            return BODIES[row.kind](*unpack(plain))  # type: ignore[no-any-return]
        except (KeyError, TypeError):  # The record is authentic, so it has a kind or a field that came later.
            raise JournalError(
                f"Record {row.seq} of thread {self.name!r} was written by a later Lockgate. Upgrade this one."
            ) from None

    def _link_before(self, seq: int) -> bytes:
        return self.genesis if seq == 1 else self.database.link(self.row.id, seq - 1) or b""

    def _unreadable(self, seq: int) -> ThreadNotFound | Tampered:
        if (row := self.database.numbered(self.row.id)) and row.erased:
            return ThreadNotFound(f"Thread {self.name!r} was erased while it was being read. Start a new one.")
        return self._tampered(f"record {seq} is not the one that was written")

    def _tampered(self, problem: str) -> Tampered:
        return Tampered(
            f"Thread {self.name!r} cannot be trusted: {problem}. "
            "Run `lockgate audit verify`, and restore the journal from a backup."
        )
