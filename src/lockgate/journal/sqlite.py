"""The journal's tables in SQLite, in a file or in memory. Everything here is already sealed."""

from __future__ import annotations

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from lockgate.core.errors import JournalError
from lockgate.journal.sealing import Row

_BUSY_SECONDS = 10
_PAGE = 500

_SCHEMA = (
    "CREATE TABLE meta (name TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID",
    """CREATE TABLE threads (
        id INTEGER PRIMARY KEY, tenant TEXT NOT NULL, owner TEXT NOT NULL, name TEXT NOT NULL,
        key BLOB, head INTEGER NOT NULL, graph TEXT, status TEXT, updated REAL NOT NULL, signature BLOB NOT NULL,
        holder TEXT, fence INTEGER NOT NULL, expires REAL NOT NULL,
        UNIQUE (tenant, owner, name))""",
    "CREATE INDEX unfinished ON threads (tenant) WHERE status IS NOT 'done' OR holder IS NOT NULL",
    """CREATE TABLE records (
        thread INTEGER NOT NULL, seq INTEGER NOT NULL, kind TEXT NOT NULL, run TEXT NOT NULL, parent_run TEXT,
        actor TEXT NOT NULL, time INTEGER NOT NULL, body BLOB NOT NULL, link BLOB NOT NULL,
        PRIMARY KEY (thread, seq)) WITHOUT ROWID""",
    """CREATE TABLE inbox (
        thread INTEGER NOT NULL, subject TEXT NOT NULL, body BLOB, PRIMARY KEY (thread, subject)) WITHOUT ROWID""",
    "CREATE INDEX unread ON inbox (thread) WHERE body IS NOT NULL",
)

_APPEND = """INSERT INTO records SELECT id, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10 FROM threads
             WHERE id = ?1 AND fence = ?2 AND holder IS NOT NULL"""
_ROWS = "SELECT seq, kind, run, parent_run, actor, time, body, link FROM records"

_ADVICE = {
    "SQLITE_FULL": "the disk is full. Free some space, then resume the thread",
    "SQLITE_IOERR": "the disk is full or failing. Free some space or check the disk, then resume the thread",
    "SQLITE_BUSY": "another program has kept it locked. Close that program and try again",
    "SQLITE_CANTOPEN": "it cannot be opened for writing. Fix its permissions, or set LOCKGATE_HOME",
    "SQLITE_READONLY": "it is read-only. Fix its permissions, or set LOCKGATE_HOME",
    "SQLITE_NOTADB": "it is not a SQLite database. Check the path",
    "SQLITE_CORRUPT": "the file is damaged. Restore it from a backup",
}


class ThreadRow(NamedTuple):
    """A thread's row: who owns it, its wrapped key, how its last writer left it, and its lease."""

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


class Database:
    """One connection, shared by threads. With no `path` the database is in memory."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.where = str(path) if path else "memory://"
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._closer: weakref.finalize[[], Database] | None = None
        if path:
            _files.add(self)

    def close(self) -> None:
        """Let go of the file. The next use opens it again."""
        with self._lock:
            if self.path and self._closer:
                self._closer()
                self._connection = None

    @contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[None]:
        """Make the enclosed calls one write. A `durable` one survives a power cut, as do all before it."""
        with self._lock:
            if durable:
                self._run("PRAGMA synchronous = FULL")
            try:
                self._run("BEGIN IMMEDIATE")
                yield
                self._run("COMMIT")
            finally:
                if self._connection and self._connection.in_transaction:
                    with suppress(sqlite3.Error):
                        self._connection.rollback()
                if durable:
                    self._run("PRAGMA synchronous = NORMAL")

    def meta(self) -> dict[str, Any] | None:
        """The journal's own settings, or None if the database is still empty."""
        tables = {name for (name,) in self._all("SELECT name FROM sqlite_master WHERE type = 'table'")}
        if "meta" in tables:
            return dict(self._all("SELECT * FROM meta"))
        if tables & {"threads", "records", "inbox"}:
            raise JournalError(f"The database at {self.where} is not a Lockgate journal. Use another path.")
        return None

    def create(self, meta: Mapping[str, object]) -> None:
        """Make the tables."""
        for statement in _SCHEMA:
            self._run(statement)
        for item in meta.items():
            self._run("INSERT INTO meta VALUES (?, ?)", item)

    def thread(self, tenant: str, owner: str, name: str) -> ThreadRow | None:
        """One user's thread of this name."""
        rows = self._all("SELECT * FROM threads WHERE tenant = ? AND owner = ? AND name = ?", (tenant, owner, name))
        return ThreadRow(*rows[0]) if rows else None

    def threads_of(self, tenant: str, owner: str) -> list[ThreadRow]:
        """One user's threads, the most recent first."""
        query = "SELECT * FROM threads WHERE tenant = ? AND owner = ? ORDER BY updated DESC, id DESC"
        return [ThreadRow(*row) for row in self._all(query, (tenant, owner))]

    def threads(self, *, unfinished: bool = False) -> Iterator[ThreadRow]:
        """Everyone's threads, the oldest first."""
        if unfinished:
            query = "SELECT * FROM threads INDEXED BY unfinished WHERE status IS NOT 'done' OR holder IS NOT NULL"
            yield from sorted(ThreadRow(*row) for row in self._all(query))
            return
        after = -(1 << 63)
        while rows := self._all("SELECT * FROM threads WHERE id > ? ORDER BY id LIMIT ?", (after, _PAGE)):
            yield from (ThreadRow(*row) for row in rows)
            after = rows[-1][0]

    def next_thread_id(self) -> int:
        """The id for a new thread. Ids have no gaps, so that a missing thread shows."""
        return int(self._all("SELECT coalesce(max(id), 0) + 1 FROM threads")[0][0])

    def add_thread(self, row: ThreadRow) -> None:
        """Store a new thread."""
        self._run("INSERT INTO threads VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)

    def take(self, row: ThreadRow) -> None:
        """Store the row's lease."""
        query = "UPDATE threads SET holder = ?, fence = ?, expires = ? WHERE id = ?"
        self._run(query, (row.holder, row.fence, row.expires, row.id))

    def renew(self, row: ThreadRow, expires: float) -> bool:
        """Extend the row's lease, unless another writer has taken it."""
        query = "UPDATE threads SET expires = ? WHERE id = ? AND fence = ?"
        return self._run(query, (expires, row.id, row.fence)).rowcount == 1

    def release(self, row: ThreadRow) -> None:
        """End the row's lease and store how it leaves the thread, unless another writer has taken it."""
        self._run(
            """UPDATE threads SET holder = NULL, head = ?, graph = ?, status = ?, updated = ?, signature = ?
               WHERE id = ? AND fence = ?""",
            (row.head, row.graph, row.status, row.updated, row.signature, row.id, row.fence),
        )

    def append(self, thread: ThreadRow, rows: Sequence[Row], *, durable: bool) -> bool:
        """Add all of the rows, or none and return False if the thread has another writer."""
        if len(rows) == 1 and not durable:
            return self._insert(thread, rows[0])
        with self.transaction(durable=durable):
            # The transaction keeps other writers out, so only the first row can be turned away.
            return all(self._insert(thread, row) for row in rows)

    def _insert(self, thread: ThreadRow, row: Row) -> bool:
        return self._run(_APPEND, (thread.id, thread.fence, *row)).rowcount == 1

    def rows(self, thread: int, first: int = 1) -> Iterator[Row]:
        """A thread's records from `first` on."""
        query = f"{_ROWS} WHERE thread = ? AND seq > ? ORDER BY seq LIMIT ?"
        after = first - 1
        while True:
            page = self._all(query, (thread, after, _PAGE))
            yield from map(Row._make, page)
            if len(page) < _PAGE:
                return
            after = page[-1][0]

    def link(self, thread: int, seq: int) -> bytes | None:
        """The link of one record."""
        rows = self._all("SELECT link FROM records WHERE thread = ? AND seq = ?", (thread, seq))
        return rows[0][0] if rows else None

    def last(self, thread: int, kind: str, until: int | None = None) -> int | None:
        """The number of a thread's last record of a kind, up to `until`."""
        query = "SELECT seq FROM records WHERE thread = ? AND seq <= ? AND kind = ? ORDER BY seq DESC LIMIT 1"
        rows = self._all(query, (thread, 1 << 62 if until is None else until, kind))
        return rows[0][0] if rows else None

    def starts(self, thread: int) -> list[tuple[int, str]]:
        """The number and run of each record that starts a run."""
        return self._all("SELECT seq, run FROM records WHERE thread = ? AND kind = 'start' ORDER BY seq", (thread,))

    def strays(self) -> list[tuple[int, int]]:
        """The thread and number of records that no thread accounts for."""
        return self._all(
            """SELECT thread, min(seq) FROM records
               WHERE seq < 1 OR thread NOT IN (SELECT id FROM threads) GROUP BY thread"""
        )

    def post(self, thread: int, subject: str, body: bytes) -> bool:
        """Leave a note for a thread's writer. Only the first on a subject is ever accepted."""
        return self._run("INSERT OR IGNORE INTO inbox VALUES (?, ?, ?)", (thread, subject, body)).rowcount == 1

    def unread(self, thread: int) -> list[tuple[str, bytes]]:
        """The subject and body of each note that the thread's writer has yet to take in."""
        return self._all("SELECT subject, body FROM inbox WHERE thread = ? AND body IS NOT NULL", (thread,))

    def unread_subjects(self) -> set[tuple[int, str]]:
        """The thread and subject of every unread note."""
        return set(self._all("SELECT thread, subject FROM inbox INDEXED BY unread WHERE body IS NOT NULL"))

    def mark_read(self, thread: int, subject: str) -> None:
        """Drop a note's body. Its subject stays taken."""
        self._run("UPDATE inbox SET body = NULL WHERE thread = ? AND subject = ?", (thread, subject))

    def _run(self, query: str, values: Sequence[object] = ()) -> sqlite3.Cursor:
        with self._lock:
            try:
                return (self._connection or self._connect()).execute(query, values)
            except sqlite3.Error as error:
                raise self._explain(error) from error

    def _all(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        with self._lock:
            try:
                return self._run(query, values).fetchall()
            except sqlite3.Error as error:
                raise self._explain(error) from error

    def _connect(self) -> sqlite3.Connection:
        if self.path and not os.path.exists(self.path):
            _create_private(self.path)
        connection = sqlite3.connect(
            self.path or ":memory:", timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        self._closer = weakref.finalize(self, connection.close)
        self._closer.atexit = self.path is not None
        connection.text_factory = lambda raw: raw.decode(errors="replace")
        _use_wal(connection)
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("PRAGMA fullfsync = ON")  # On macOS a plain fsync stops at the drive's cache.
        self._connection = connection
        return connection

    def _explain(self, error: sqlite3.Error) -> JournalError:
        family = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
        advice = _ADVICE.get(family, f"{error}. Run `lockgate audit verify`, or restore it from a backup")
        return JournalError(f"Cannot use the journal at {self.where}: {advice}.")


def _create_private(path: Path) -> None:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    except OSError as error:
        raise JournalError(
            f"Cannot create the journal at {path}: {error.strerror}. "
            "Point LOCKGATE_HOME or the journal's URL at a writable folder."
        ) from None


def _use_wal(connection: sqlite3.Connection) -> None:
    """Switch to write-ahead logging. SQLite does not wait for the lock that this needs, so we do."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


# A SQLite connection must not cross a fork. Each is closed before one, and reopens on its next use.
_files: weakref.WeakSet[Database] = weakref.WeakSet()
_held_for_fork: list[Database] = []


def _before_fork() -> None:
    for database in list(_files):
        database._lock.acquire()
        _held_for_fork.append(database)
        database.close()


def _after_fork() -> None:
    while _held_for_fork:
        _held_for_fork.pop()._lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
