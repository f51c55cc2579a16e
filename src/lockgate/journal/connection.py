"""What a journal needs of a connection, and a SQLite one that threads can share and forks leave alone."""

from __future__ import annotations

import os
import sqlite3
import threading
import time
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from lockgate.core.errors import JournalError

_BUSY_SECONDS = 10
_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.0002, 0.02

_ADVICE = {
    "SQLITE_FULL": "the disk is full. Free some space, then try again",
    "SQLITE_IOERR": "the disk is full or failing. Free some space or check the disk, then try again",
    "SQLITE_BUSY": "another program has kept it locked. Close that program and try again",
    "SQLITE_CANTOPEN": "it cannot be opened for writing. Fix its permissions, or set LOCKGATE_HOME",
    "SQLITE_READONLY": "it is read-only. Fix its permissions, or set LOCKGATE_HOME",
    "SQLITE_NOTADB": "it is not a SQLite database, or its start is damaged. Check the path, or {mend}",
    "SQLITE_CORRUPT": "the file is damaged. Keep a copy, and {mend}",
}


class BaseConnection(ABC):
    """A way to the database that threads share. It takes queries in SQLite's dialect, and its errors say what to do."""

    skew = 0.0
    """How far the database's clock is ahead of this machine's, in seconds."""

    def __init__(self, where: str) -> None:
        self.where = where
        self._lock = threading.RLock()
        self._on_commit: list[Callable[[], None]] | None = None

    @property
    def lock(self) -> AbstractContextManager[object]:
        """Keeps out this process's other threads that have it, or are in a transaction about everything."""
        return self._lock

    def reserved(self) -> AbstractContextManager[object]:
        """Within it, this thread does not queue for a connection behind others, nor wait for a server that is down.

        A database with one connection is not closed meanwhile.
        """
        return self.lock

    @abstractmethod
    def close(self) -> None:
        """Let go of the database. The next use opens it again."""

    @abstractmethod
    def transaction(self, *, durable: bool = False, about: str | None = None) -> AbstractContextManager[None]:
        """Make the enclosed calls one write, while no other transaction runs in any process.

        Those that are `about` different subjects may run side by side, if the backend can do that.
        A `durable` one survives a power cut, as do all before it. Within another it is simply a part of that one;
        if that is about a subject, those about other subjects go on.
        """

    def after_commit(self, act: Callable[[], None]) -> None:
        """Call `act` once the present transaction is committed, and never if it is not."""
        assert self._on_commit is not None
        self._on_commit.append(act)

    @abstractmethod
    def empty_log(self, *, wait: bool) -> bool:
        """Drop what old pages can be dropped. False if another program's reading prevents that."""

    @abstractmethod
    def _run(self, query: str, values: Sequence[object] = ()) -> Any:
        """Write, and give a cursor that has the `rowcount`."""

    @abstractmethod
    def _all(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        """Read."""


class Connection(BaseConnection):
    """A connection to SQLite. With no `path` the database is in memory."""

    noun, mend = "journal", "restore it from a backup"
    waits = True
    """Whether a query waits for a lock that another connection has."""

    def __init__(self, path: Path | None) -> None:
        super().__init__(str(path) if path else "memory://")
        self.path = path
        self._connection: sqlite3.Connection | None = None
        self._has_log = False
        self._closer: weakref.finalize[[], Connection] | None = None
        if path:
            close_before_forks(self)

    def close(self) -> None:
        with self._lock:
            if self.path and self._closer:
                self._closer()
                self._connection = None

    @contextmanager
    def transaction(self, *, durable: bool = False, about: str | None = None) -> Iterator[None]:
        with self._lock:
            if self._on_commit is not None:
                yield
                return
            if not self._has_log:
                self._use_log()
            if durable:
                self._run("PRAGMA synchronous = FULL")
            waiting: list[Callable[[], None]] = []
            try:
                self._on_commit = waiting
                self._run("BEGIN IMMEDIATE")
                yield
                self._run("COMMIT")
            finally:
                self._on_commit = None
                if self._connection and self._connection.in_transaction:
                    with suppress(sqlite3.Error):
                        self._connection.rollback()
                if durable:
                    self._run("PRAGMA synchronous = NORMAL")
        for act in waiting:
            act()

    def empty_log(self, *, wait: bool) -> bool:
        """Write the log into the file, and cut it to nothing. False if another program's reading prevents that."""
        deadline = time.monotonic() + (_BUSY_SECONDS if wait else 0)
        while True:
            with self._lock:
                # Every writer is held up for as long as SQLite waits for readers, so it waits in short turns.
                self._run("PRAGMA busy_timeout = 50")
                try:
                    [(busy, _, _)] = self._all("PRAGMA wal_checkpoint(TRUNCATE)")
                finally:
                    self._run("PRAGMA busy_timeout = 0")
            if not busy or time.monotonic() >= deadline:
                return not busy
            time.sleep(0.05)

    def _run(self, query: str, values: Sequence[object] = ()) -> sqlite3.Cursor:
        with self._lock:
            began = None
            while True:
                try:
                    return (self._connection or self._connect()).execute(query, values)
                except (sqlite3.Error, UnicodeDecodeError) as error:
                    waited = time.monotonic() - (began := began or time.monotonic())
                    if _family(error) != "SQLITE_BUSY" or not self.waits or waited >= _BUSY_SECONDS:
                        raise self._explain(error) from error
                # SQLite's own pauses soon outlast a whole transaction, so the file would stand idle under load.
                time.sleep(min(max(waited / 16, _SHORTEST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS))

    def _all(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        with self._lock:
            try:
                return self._run(query, values).fetchall()
            except (sqlite3.Error, UnicodeDecodeError) as error:
                raise self._explain(error) from error

    def _connect(self) -> sqlite3.Connection:
        if self.path and not os.path.exists(self.path):
            _create_private(self.path, self.noun)
        connection = sqlite3.connect(self.path or ":memory:", timeout=0, isolation_level=None, check_same_thread=False)
        connection.text_factory = lambda raw: raw.decode(errors="replace")
        try:
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute("PRAGMA fullfsync = ON")  # On macOS a plain fsync stops at the drive's cache.
        except BaseException:
            connection.close()
            raise
        self._closer = weakref.finalize(self, connection.close)
        self._closer.atexit = self.path is not None
        self._connection, self._has_log = connection, False
        return connection

    def _use_log(self) -> None:
        """Switch to write-ahead logging. That changes the file, so it waits until the file is known to be ours."""
        if self._all("PRAGMA page_count") == [(0,)]:  # Only an empty file can be told to give freed pages back.
            self._run("PRAGMA auto_vacuum = FULL")
        self._all("PRAGMA journal_mode = WAL")
        self._has_log = True

    def _explain(self, error: Exception) -> JournalError:
        advice = f"{error}. Run `lockgate audit verify`, or {self.mend}"
        if known := _ADVICE.get(_family(error)):
            advice = known.format(mend=self.mend)
        return JournalError(f"Cannot use the {self.noun} at {self.where}: {advice}.")


def is_busy(error: JournalError) -> bool:
    """Whether it failed only because another program had the file locked."""
    return _family(error.__cause__) == "SQLITE_BUSY"


def _family(error: BaseException | None) -> str:
    if isinstance(error, UnicodeDecodeError):  # SQLite's message quotes a damaged schema.
        return "SQLITE_CORRUPT"
    return "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])


def _create_private(path: Path, noun: str) -> None:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    except OSError as error:
        raise JournalError(
            f"Cannot create the {noun} at {path}: {error.strerror}. "
            f"Point LOCKGATE_HOME or the {noun}'s location at a writable folder."
        ) from None


_open: weakref.WeakSet[BaseConnection] = weakref.WeakSet()
_held_for_fork: list[BaseConnection] = []


def close_before_forks(connection: BaseConnection) -> None:
    """A connection must not cross a fork. So it is closed before each, and reopens on its next use."""
    _open.add(connection)


def _before_fork() -> None:
    for connection in list(_open):
        connection._lock.acquire()
        _held_for_fork.append(connection)
        connection.close()


def _after_fork() -> None:
    while _held_for_fork:
        _held_for_fork.pop()._lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
