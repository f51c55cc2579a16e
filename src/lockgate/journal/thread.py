"""One stored thread: seals its records on the way in, and checks and opens them on the way out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from lockgate.core.errors import JournalError, Tampered
from lockgate.core.users import User
from lockgate.journal.codec import pack, unpack
from lockgate.journal.records import BODIES, KINDS, Actor, Record, Snapshot
from lockgate.journal.sealing import Chain, Cipher, MasterKey, Row
from lockgate.journal.sqlite import Database, ThreadRow
from lockgate.journal.state import ThreadState

_ROW_OVERHEAD = 64


def genesis(chain: Chain, row: ThreadRow) -> bytes:
    """The link before a thread's first record. It binds the records, and the thread's key, to the owner."""
    return chain.sign("thread", row.id, row.tenant, row.owner, row.name)


def sign_head(chain: Chain, row: ThreadRow, link: bytes) -> bytes:
    """The signature on how the last writer left a thread. `link` is that of record number `row.head`."""
    return chain.sign("head", link, row.head, row.graph, row.status)


class Thread:
    """Reads and writes one thread.

    After `load`, `link` is that of the last record, and the sizes say how much lies behind the last snapshot.
    """

    def __init__(self, database: Database, master: MasterKey, chain: Chain, row: ThreadRow) -> None:
        self.database, self.row, self._chain = database, row, chain
        self.name, self.owner = row.name, User(row.owner, tenant=row.tenant)
        self.link = self.genesis = genesis(chain, row)
        key = master.open(row.key, self.genesis)
        if key is None:
            raise self._tampered("its key does not belong to it")
        self.cipher = Cipher(key)
        self.seq = self.snapshot_bytes = self.tail_bytes = self.tail_records = 0

    def records(self) -> Iterator[Record]:
        """Every record, oldest first."""
        return (record for record, _ in self._read(1))

    def replay(self) -> Iterator[tuple[Record, ThreadState]]:
        """Each record, with the state after it. The state is one object, which changes as the replay goes on.

        A pruned thread starts with the `Snapshot` that stands for what was dropped.
        """
        first = (self.database.last(self.row.id, "pruned") or 2) - 1
        state = ThreadState()
        for record, _ in self._read(first):
            if record.seq == first and isinstance(record.body, Snapshot):
                state = ThreadState.restore(record.body)
            state.apply(record)
            yield record, state

    def load(self, until: int | None = None) -> ThreadState:
        """The thread's state now, or after record number `until`. Reads from the last snapshot on."""
        state = ThreadState()
        for record, row in self._read(self.database.last(self.row.id, "snapshot", until) or 1):
            if until is not None and record.seq > until:
                break
            if isinstance(record.body, Snapshot):
                state = ThreadState.restore(record.body)
            state.apply(record)
            if until is None:
                self._passed(row)
        head = self.database.link(self.row.id, self.row.head) if self.row.head else self.genesis
        if head is None or sign_head(self._chain, self.row, head) != self.row.signature:
            raise self._tampered("it does not end as its last writer left it")
        return state

    def after_run(self, run: str) -> ThreadState | None:
        """The thread's state as a run left it, or None if it has had no run of that id."""
        starts = self.database.starts(self.row.id)
        for index, (_, id) in enumerate(starts):
            if id == run:
                return self.load(starts[index + 1][0] - 1 if index + 1 < len(starts) else self.seq)
        return None

    def write(self, records: Sequence[Record], *, durable: bool) -> None:
        """Append records, all or none, under the lease in `row`."""
        rows, link = [], self.link
        for seq, (name, run, parent), time, body in records:
            header = (seq, KINDS[type(body)], run, parent, name, int(time * 1e6))
            sealed = self.cipher.seal(pack(body))
            link = self._chain.link(link, header, sealed)
            rows.append(Row(*header, sealed, link))
        if not self.database.append(self.row, rows, durable=durable):
            raise JournalError(
                f"This run stalled past its lease on thread {self.name!r}, and another has taken over. "
                "Leave the thread to that one."
            )
        for row in rows:
            self._passed(row)

    def release(self, graph: str | None, status: str | None, now: float) -> None:
        """End the lease, and sign where the thread ends so that nothing can be cut off it unnoticed."""
        row = self.row._replace(head=self.seq, graph=graph, status=status, updated=now)
        self.database.release(row._replace(signature=sign_head(self._chain, row, self.link)))

    def _passed(self, row: Row) -> None:
        self.seq, self.link = row.seq, row.link
        if row.kind == "snapshot":
            self.snapshot_bytes, self.tail_bytes, self.tail_records = len(row.body), 0, 0
        else:
            self.tail_bytes += len(row.body) + _ROW_OVERHEAD
            self.tail_records += 1

    def _read(self, first: int) -> Iterator[tuple[Record, Row]]:
        link = self.genesis if first == 1 else self.database.link(self.row.id, first - 1) or b""
        for expected, row in enumerate(self.database.rows(self.row.id, first), first):
            plain = self.cipher.open(row.body) if self._chain.follows(link, row) else None
            if plain is None:
                raise self._tampered(f"record {expected} is not the one that was written")
            link = row.link
            actor = Actor(row.actor, row.run, row.parent_run)
            yield Record(row.seq, actor, row.time / 1e6, BODIES[row.kind](*unpack(plain))), row

    def _tampered(self, problem: str) -> Tampered:
        return Tampered(
            f"Thread {self.name!r} cannot be trusted: {problem}. "
            "Run `lockgate audit verify`, and restore the journal from a backup."
        )
