"""The journal's tables and queries, for every backend. Everything here is already sealed."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, Literal, NamedTuple, TypeAlias

from lockgate.core.errors import JournalError, Tampered, ThreadBusy, UsageError
from lockgate.core.users import User
from lockgate.journal import row_tables
from lockgate.journal.sealing import Row

ShelfName: TypeAlias = Literal["secrets", "quotas"]

OWN_LOG = 0
"""Stands for the journal's own log, where a thread's id is expected."""

_PAGE = 500

_UNFINISHED = "(waits = 1 OR holder IS NOT NULL) AND erased = 0"

_SCHEMA = (
    "CREATE TABLE lockgate_meta (name TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID",
    """CREATE TABLE lockgate_threads (
        id INTEGER PRIMARY KEY, tenant TEXT NOT NULL, owner TEXT NOT NULL, name TEXT NOT NULL,
        head INTEGER NOT NULL, graph TEXT, status TEXT, updated REAL NOT NULL, signature BLOB NOT NULL,
        holder TEXT, fence INTEGER NOT NULL, expires REAL NOT NULL, erased INTEGER NOT NULL,
        waits INTEGER NOT NULL)""",
    # `erased` is 0 or the thread's own id, so that a name has one live thread and any number of erased ones.
    "CREATE UNIQUE INDEX lockgate_named ON lockgate_threads (tenant, owner, name, erased)",
    f"CREATE INDEX lockgate_unfinished ON lockgate_threads (tenant, owner) WHERE {_UNFINISHED}",
    "CREATE INDEX lockgate_recent ON lockgate_threads (tenant, owner, updated) WHERE status IS NOT NULL",
    # SQLite may leave stale copies of a row that it moves. Rows that are only ever added at the end, and
    # overwritten at the same size, never move: so each key is in one place, and can be destroyed there.
    "CREATE TABLE lockgate_keys (thread INTEGER PRIMARY KEY, key BLOB NOT NULL)",
    # `id` is the thread's id times 2**32, plus the record's number. SQLite appends far more cheaply by one integer.
    """CREATE TABLE lockgate_records (
        id INTEGER PRIMARY KEY, kind TEXT NOT NULL, run TEXT NOT NULL, parent_run TEXT,
        actor TEXT NOT NULL, time INTEGER NOT NULL, body BLOB NOT NULL, link BLOB NOT NULL)""",
    "CREATE INDEX lockgate_starts ON lockgate_records (run) WHERE kind = 'start'",
    """CREATE TABLE lockgate_notes (
        seq INTEGER PRIMARY KEY, event TEXT NOT NULL, actor TEXT NOT NULL, time INTEGER NOT NULL,
        body BLOB NOT NULL, link BLOB NOT NULL)""",
    "CREATE INDEX lockgate_notes_by_event ON lockgate_notes (event, seq)",
    """CREATE TABLE lockgate_inbox (
        thread INTEGER NOT NULL, subject TEXT NOT NULL, body BLOB, PRIMARY KEY (thread, subject)) WITHOUT ROWID""",
    # In these two, `scope` is a keyed hash of what an entry is filed under, and `body` is sealed.
    "CREATE TABLE lockgate_secrets (scope BLOB PRIMARY KEY, body BLOB NOT NULL) WITHOUT ROWID",
    "CREATE TABLE lockgate_quotas (scope BLOB PRIMARY KEY, body BLOB NOT NULL) WITHOUT ROWID",
    "CREATE INDEX lockgate_unread ON lockgate_inbox (thread) WHERE body IS NOT NULL",
    # `due` is never later than the thread expires.
    "CREATE TABLE lockgate_expiries (thread INTEGER PRIMARY KEY, due REAL NOT NULL)",
    "CREATE INDEX lockgate_due ON lockgate_expiries (due)",
    """CREATE TABLE lockgate_cards (
        kind TEXT NOT NULL, scope BLOB NOT NULL, tenant TEXT NOT NULL, owner TEXT NOT NULL, due REAL,
        body BLOB NOT NULL, PRIMARY KEY (kind, scope)) WITHOUT ROWID""",
    "CREATE INDEX lockgate_cards_owned ON lockgate_cards (tenant, owner, kind)",
    "CREATE INDEX lockgate_cards_due ON lockgate_cards (kind, due) WHERE due IS NOT NULL",
    *row_tables.SCHEMA,
)

_ROWS_AT_ONCE = 8
_LAST_SEQ = (1 << 32) - 1
_SEQ = f"id & {_LAST_SEQ}"
_BETWEEN = "id BETWEEN (?1 << 32) + ?2 AND (?1 << 32) + ?3"
"""Selects the records of a thread, from one number to another."""
_NOTES = "SELECT seq, 'noted', event, NULL, actor, time, body, link FROM lockgate_notes"
_THREADS = """SELECT id, tenant, owner, name, (SELECT key FROM lockgate_keys WHERE thread = id),
              head, graph, status, updated, signature, holder, fence, expires, erased, waits FROM lockgate_threads"""


def subject_of(owner: User, name: str) -> str:
    """What a transaction on one thread is `about`."""
    return f"thread\n{owner.tenant}\n{owner.id}\n{name}"


@cache
def _append(count: int) -> str:
    """The statement that adds this many records, if their writer still has the lease."""
    one = """SELECT (id << 32) + ?, ?, ?, ?, ?, ?, ?, ? FROM lockgate_threads
             WHERE id = ? AND fence = ? AND holder IS NOT NULL"""
    return "INSERT INTO lockgate_records " + " UNION ALL ".join([one] * count)


class ThreadRow(NamedTuple):
    """A thread's row: who owns it, its wrapped key, how its last writer left it, and its lease.

    It `waits` if it was left running, paused, or with a request open.
    """

    id: int
    tenant: str
    owner: str
    name: str
    key: bytes
    head: int
    graph: str | None
    status: str | None
    updated: float
    signature: bytes
    holder: str | None = None
    fence: int = 0
    expires: float = 0.0
    erased: int = 0
    waits: int = 0

    @property
    def user(self) -> User:
        """The owner."""
        try:
            return User(self.owner, tenant=self.tenant)
        except UsageError:
            raise Tampered(f"The owner of thread number {self.id} was changed. Restore a backup.") from None


_NO_ROW = ThreadRow(0, "", "", "", b"", 0, None, None, 0.0, b"")
_TEXT = (str, type(None))
_TYPES: tuple[Any, ...] = (int, str, str, str, bytes, int, _TEXT, _TEXT, float, bytes, _TEXT, int, float, int, int)
_LAST_TIME = 2.5e11  # In the year 9892. A `datetime` goes little further.


def _thread_row(stored: Sequence[Any]) -> ThreadRow:
    """A damaged file can hold anything in any column. Such a row loses its signature, and so fails as a forged one."""
    row = ThreadRow._make(stored)
    if not all(map(isinstance, row, _TYPES)):
        sound = (value if isinstance(value, kind) else no for value, kind, no in zip(row, _TYPES, _NO_ROW, strict=True))
        row = ThreadRow._make(sound)._replace(signature=b"")
    if 0 <= row.updated < _LAST_TIME and 0 <= row.fence < 1 << 62:
        return row
    return row._replace(updated=0.0, fence=0, signature=b"")


def _matching(**columns: str | None) -> tuple[str, list[str]]:
    """The conditions that each column has its value, unless that is None, and the values."""
    given = {column: value for column, value in columns.items() if value is not None}
    return " ".join(f"AND {column} = ?" for column in given), list(given.values())


def busy(row: ThreadRow) -> ThreadBusy:
    """The error for a thread that has another writer."""
    return ThreadBusy(f"Thread {row.name!r} is busy with another run. Wait for it to end, or stop it.")


class Database(row_tables.RowTables):
    """The journal's queries. A backend adds the connection."""

    is_networked = False

    @property
    @abstractmethod
    def place(self) -> str | None:
        """Where the database is, by whichever path it was reached. None if it is in memory."""

    @abstractmethod
    def _tables(self) -> set[str]:
        """The names of all tables, the application's too."""

    def damage(self) -> str | None:
        """What is wrong with the database's own structure, such as an index, if the backend can tell."""
        return None

    def scrub(self, done: str) -> None:
        """Leave no copy of what was removed in the log, or say what prevents that. Call it outside a transaction."""
        if not self.empty_log(wait=True):
            raise JournalError(
                f"{done}, but an old copy stays in the log of {self.where} while another program is reading that. "
                "Close the program, and do this again."
            )

    def _meta(self) -> dict[str, Any]:
        return {row[0]: row[-1] for row in self._all("SELECT * FROM lockgate_meta")}

    def meta(self) -> dict[str, Any] | None:
        """The journal's own settings, or None if the database has no journal yet. Other tables may share it."""
        tables = self._tables()
        if "lockgate_meta" in tables:
            meta = self._meta()
            if isinstance(meta.get("format"), int):
                return meta
        if any(name.startswith("lockgate_") for name in tables):
            raise JournalError(f"The database at {self.where} is not a Lockgate journal. Use another path.")
        return None

    def create(self, meta: Mapping[str, object]) -> None:
        """Make the tables."""
        for statement in _SCHEMA:
            self._run(statement)
        for item in meta.items():
            self._run("INSERT INTO lockgate_meta VALUES (?, ?)", item)

    def _threads(self, clauses: str, values: Sequence[object]) -> list[ThreadRow]:
        return list(map(_thread_row, self._all(f"{_THREADS} {clauses}", values)))

    def thread(self, tenant: str, owner: str, name: str) -> ThreadRow | None:
        """One user's thread of this name, unless it was erased."""
        rows = self._threads("WHERE tenant = ? AND owner = ? AND name = ? AND erased = 0", (tenant, owner, name))
        return rows[0] if rows else None

    def numbered(self, id: int) -> ThreadRow | None:
        """The thread with this id."""
        rows = self._threads("WHERE id = ?", (id,))
        return rows[0] if rows else None

    def threads_of(
        self, owner: User, *, status: str | None = None, graph: str | None = None, most: int | None = None
    ) -> list[ThreadRow]:
        """One user's threads that were last left so, the most recent first. Erased ones only if `status` asks."""
        matches, values = _matching(tenant=owner.tenant, owner=owner.id, status=status, graph=graph)
        clauses = f"WHERE status IS NOT NULL AND (erased != 0) = ? {matches} ORDER BY updated DESC, id DESC LIMIT ?"
        return self._threads(clauses, (status == "erased", *values, min(most or _LAST_SEQ, _LAST_SEQ)))

    def unfinished(self, tenant: str | None = None, owner: str | None = None) -> list[ThreadRow]:
        """The threads that wait or have a writer, dead or alive: one user's, a tenant's or all. The oldest is first."""
        matches, values = _matching(tenant=tenant, owner=owner)
        rows = self._threads(f"INDEXED BY lockgate_unfinished WHERE {_UNFINISHED} {matches}", values)
        return sorted(rows, key=lambda row: row.id)

    def threads_from(self, first: int, most: int, *, backwards: bool = False, **wanted: str | None) -> list[ThreadRow]:
        """The threads from the number `first` on, or back, whose columns have the `wanted` values."""
        side, order = ("<=", "DESC") if backwards else (">=", "ASC")
        matches, values = _matching(**wanted)
        return self._threads(f"WHERE id {side} ? {matches} ORDER BY id {order} LIMIT ?", (first, *values, most))

    def threads(self, **wanted: str | None) -> Iterator[ThreadRow]:
        """All threads whose columns have the `wanted` values, erased ones too, the oldest first."""
        return self._paged(-(1 << 63), *_matching(**wanted))

    def idle_since(self, time: float, after: int, *, unpruned: bool) -> Iterator[ThreadRow]:
        """The live threads past a number that were last used before `time`, or only those with something to prune."""
        last_kind = "SELECT kind FROM lockgate_records WHERE lockgate_records.id = (lockgate_threads.id << 32) + head"
        matches = f"""AND erased = 0 AND updated < ? AND status != 'running'
                      AND NOT (? AND coalesce(({last_kind}), '') = 'pruned')"""
        return self._paged(after, matches, (time, unpruned))

    def _paged(self, after: int, matches: str, values: Sequence[object]) -> Iterator[ThreadRow]:
        # A damaged file can give rows out of order, and the same page would then come for ever.
        while rows := self._threads(f"WHERE id > ? {matches} ORDER BY id LIMIT {_PAGE}", (after, *values)):
            yield from rows
            if len(rows) < _PAGE or rows[-1].id <= after:
                return
            after = rows[-1].id

    def next_thread_id(self) -> int:
        """The id for a new thread. Ids have no gaps, so that a missing thread shows."""
        return int(self._all("SELECT coalesce(max(id), 0) + 1 FROM lockgate_threads")[0][0])

    def add_thread(self, row: ThreadRow) -> None:
        """Store a new thread."""
        self._run("INSERT INTO lockgate_threads VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row[:4] + row[5:])
        self._run("INSERT INTO lockgate_keys VALUES (?, ?)", (row.id, row.key))

    def wrapping(self, thread: int = OWN_LOG) -> tuple[bytes, bytes]:
        """The master key's fingerprint and, as of the same moment, a thread's wrapped key."""
        query = """SELECT value, (SELECT key FROM lockgate_keys WHERE thread = ?)
                   FROM lockgate_meta WHERE name = 'fingerprint'"""
        return next(iter(self._all(query, (thread,))), (b"", b""))

    def set_key(self, thread: int, key: bytes) -> None:
        """Overwrite a thread's wrapped key."""
        self._run("UPDATE lockgate_keys SET key = ? WHERE thread = ?", (key, thread))

    def set_meta(self, name: str, value: bytes) -> None:
        """Overwrite one of the journal's own settings."""
        self._run("UPDATE lockgate_meta SET value = ? WHERE name = ?", (value, name))

    def set_due(self, thread: int, due: float | None) -> None:
        """Note when to look whether a thread has expired, or with None that there is no need."""
        if due is None:
            self._run("DELETE FROM lockgate_expiries WHERE thread = ?", (thread,))
        else:
            query = "INSERT INTO lockgate_expiries VALUES (?1, ?2) ON CONFLICT (thread) DO UPDATE SET due = ?2"
            self._run(query, (thread, float(due)))

    def due(self, now: float, most: int | None = None) -> list[ThreadRow]:
        """The live threads that may have expired."""
        soonest = "SELECT thread FROM lockgate_expiries WHERE due <= ? ORDER BY due LIMIT ?"
        return self._threads(f"WHERE erased = 0 AND id IN ({soonest})", (float(now), most or _LAST_SEQ))

    def destroy_key(self, thread: int) -> None:
        """Overwrite a thread's key, drop its notes and free its name. Old pages last until `empty_log`."""
        self._mark_erased(thread)
        self._run("DELETE FROM lockgate_inbox WHERE thread = ?", (thread,))
        self.set_due(thread, None)

    def _mark_erased(self, thread: int) -> None:
        self.set_key(thread, bytes(len(self.wrapping(thread)[1])))
        self._run("UPDATE lockgate_threads SET erased = id WHERE id = ?", (thread,))

    def take(self, row: ThreadRow) -> None:
        """Store the row's lease, or raise `ThreadBusy` if another was taken since the row was read."""
        query = "UPDATE lockgate_threads SET holder = ?1, fence = ?2, expires = ?3 WHERE id = ?4 AND fence = ?2 - 1"
        if not self._run(query, (row.holder, row.fence, row.expires, row.id)).rowcount:
            raise busy(row)

    def renew(self, rows: Sequence[ThreadRow], expires: float) -> set[tuple[int, int]]:
        """Extend the leases that no other writer has taken. Gives the id and fence of each that was extended."""
        query = "UPDATE lockgate_threads SET expires = ? WHERE id = ? AND fence = ?"
        with self.transaction():
            return {(row.id, row.fence) for row in rows if self._run(query, (expires, row.id, row.fence)).rowcount}

    def release(self, row: ThreadRow) -> None:
        """End the row's lease and store how it leaves the thread, unless another writer has taken it."""
        self._run(
            """UPDATE lockgate_threads SET holder = ?, expires = 0, head = ?, graph = ?, status = ?, waits = ?,
               updated = ?, signature = ? WHERE id = ? AND fence = ?""",
            (row.holder, row.head, row.graph, row.status, row.waits, row.updated, row.signature, row.id, row.fence),
        )

    def append(self, thread: ThreadRow, rows: Sequence[Row], *, durable: bool) -> bool:
        """Add all of the rows, or none and return False if the thread has another writer."""
        if len(rows) <= _ROWS_AT_ONCE and not durable:
            return self._insert(thread, rows)
        with self.transaction(durable=durable):
            return self._insert_all(thread, rows)

    def _insert_all(self, thread: ThreadRow, rows: Sequence[Row]) -> bool:
        """Call it while other writers are kept out, so that only the first rows can be turned away."""
        return all(self._insert(thread, rows[i : i + _ROWS_AT_ONCE]) for i in range(0, len(rows), _ROWS_AT_ONCE))

    def _insert(self, thread: ThreadRow, rows: Sequence[Row]) -> bool:
        values: tuple[object, ...] = ()
        for row in rows:
            values += (*row, thread.id, thread.fence)
        return bool(self._run(_append(len(rows)), values).rowcount)

    def rows(self, thread: int, first: int = 1) -> Iterator[Row]:
        """A thread's records from `first` on."""
        while page := self._page(thread, first):
            yield from page
            if len(page) < _PAGE:
                return
            first = page[-1].seq + 1

    def rewrite(self, thread: int, first: int, shrink: Callable[[Row], Row]) -> None:
        """Replace a thread's records from `first` on. Updating them in place would leave their pages half empty."""
        while page := [shrink(row) for row in self._page(thread, first)]:
            self._run(f"DELETE FROM lockgate_records WHERE {_BETWEEN}", (thread, first, page[-1].seq))
            for row in page:
                self._run("INSERT INTO lockgate_records VALUES ((? << 32) + ?, ?, ?, ?, ?, ?, ?, ?)", (thread, *row))
            first = page[-1].seq + 1

    def _page(self, thread: int, first: int) -> list[Row]:
        query = f"SELECT {_SEQ}, kind, run, parent_run, actor, time, body, link FROM lockgate_records WHERE {_BETWEEN}"
        return list(map(Row._make, self._all(f"{query} ORDER BY id LIMIT {_PAGE}", (thread, first, _LAST_SEQ))))

    def link(self, thread: int, seq: int) -> bytes | None:
        """The link of one record."""
        if thread == OWN_LOG:
            rows = self._all("SELECT link FROM lockgate_notes WHERE seq = ?", (seq,))
        else:
            rows = self._all(f"SELECT link FROM lockgate_records WHERE {_BETWEEN}", (thread, seq, seq))
        return rows[0][0] if rows else None

    def length(self, thread: int) -> int:
        """The number of a thread's last record, or 0."""
        if thread == OWN_LOG:
            return int(self._all("SELECT coalesce(max(seq), 0) FROM lockgate_notes")[0][0])
        query = f"SELECT {_SEQ} FROM lockgate_records WHERE {_BETWEEN} ORDER BY id DESC LIMIT 1"
        rows = self._all(query, (thread, 1, _LAST_SEQ))
        return rows[0][0] if rows else 0

    def add_note(self, row: Row) -> None:
        """Add a record to the journal's own log."""
        self._run("INSERT INTO lockgate_notes VALUES (?, ?, ?, ?, ?, ?)", (row.seq, row.run, *row[4:]))

    def notes(self, after: int = 0) -> Iterator[Row]:
        """The records of the journal's own log: those after a number, or all."""
        after = after or -(1 << 63)
        while rows := self._all(f"{_NOTES} WHERE seq > ? ORDER BY seq LIMIT ?", (after, _PAGE)):
            yield from map(Row._make, rows)
            if len(rows) < _PAGE:
                return
            after = rows[-1][0]

    def last_note(self, event: str) -> Row | None:
        """The last record of an event in the journal's own log."""
        rows = self._all(f"{_NOTES} WHERE event = ? ORDER BY seq DESC LIMIT 1", (event,))
        return Row(*rows[0]) if rows else None

    def last(self, thread: int, kind: str, *, after: int = 0, until: int | None = None) -> int | None:
        """The number of a thread's last record of a kind, past `after` and up to `until`."""
        query = f"SELECT {_SEQ} FROM lockgate_records WHERE {_BETWEEN} AND kind = ?4 ORDER BY id DESC LIMIT 1"
        rows = self._all(query, (thread, after + 1, _LAST_SEQ if until is None else until, kind))
        return rows[0][0] if rows else None

    def starts(self, thread: int) -> list[tuple[int, str]]:
        """The number and run of each record that starts a run."""
        query = f"SELECT {_SEQ}, run FROM lockgate_records WHERE {_BETWEEN} AND kind = 'start' ORDER BY id"
        return self._all(query, (thread, 1, _LAST_SEQ))

    def span_of(self, thread: int, run: str) -> tuple[int, int | None] | None:
        """The numbers of the records that start a run and the next one, or None if the thread has no such run."""
        starts = f"{_BETWEEN} AND kind = 'start'"
        query = f"SELECT min({_SEQ}) FROM lockgate_records INDEXED BY lockgate_starts WHERE {starts} AND run = ?4"
        if (first := self._all(query, (thread, 1, _LAST_SEQ, run))[0][0]) is None:
            return None
        query = f"SELECT {_SEQ} FROM lockgate_records WHERE {starts} ORDER BY id LIMIT 1"
        rows = self._all(query, (thread, first + 1, _LAST_SEQ))
        return first, rows[0][0] if rows else None

    def strays(self) -> list[tuple[int, int]]:
        """The thread and number of records that no thread accounts for."""
        return self._all(
            f"""SELECT id >> 32, min({_SEQ}) FROM lockgate_records
                WHERE {_SEQ} = 0 OR id >> 32 NOT IN (SELECT id FROM lockgate_threads) GROUP BY id >> 32"""
        )

    def shelved(self, table: ShelfName, scope: bytes | None = None) -> list[tuple[bytes, bytes]]:
        """The scope and body of one entry of a table, or of all."""
        query = f"SELECT scope, body FROM lockgate_{table}"
        return self._all(query) if scope is None else self._all(f"{query} WHERE scope = ?", (scope,))

    def shelve(self, table: ShelfName, scope: bytes, body: bytes | None) -> None:
        """Store an entry, or with None remove it."""
        if body is None:
            self._run(f"DELETE FROM lockgate_{table} WHERE scope = ?", (scope,))
        else:
            query = f"INSERT INTO lockgate_{table} VALUES (?1, ?2) ON CONFLICT (scope) DO UPDATE SET body = ?2"
            self._run(query, (scope, body))

    def drop_cards(self, tenant: str, owner: str) -> None:
        """Remove all of a user's cards."""
        self._run("DELETE FROM lockgate_cards WHERE tenant = ? AND owner = ?", (tenant, owner))

    def post(self, thread: int, subject: str, body: bytes) -> bool:
        """Leave a note for a thread's writer. Only the first on a subject is ever accepted."""
        query = "INSERT INTO lockgate_inbox VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        return bool(self._run(query, (thread, subject, body)).rowcount)

    def unread(self, thread: int) -> list[tuple[str, bytes]]:
        """The subject and body of each note that the thread's writer has yet to take in."""
        return self._all("SELECT subject, body FROM lockgate_inbox WHERE thread = ? AND body IS NOT NULL", (thread,))

    def unread_subjects(self) -> set[tuple[int, str]]:
        """The thread and subject of every unread note."""
        return set(
            self._all("SELECT thread, subject FROM lockgate_inbox INDEXED BY lockgate_unread WHERE body IS NOT NULL")
        )

    def mark_read(self, thread: int, subject: str) -> None:
        """Drop a note's body. Its subject stays taken."""
        self._run("UPDATE lockgate_inbox SET body = NULL WHERE thread = ? AND subject = ?", (thread, subject))
