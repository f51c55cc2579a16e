"""The journal's tables in SQLite, in a file or in memory."""

from __future__ import annotations

import sqlite3
from contextlib import closing, nullcontext
from pathlib import Path

from lockgate.core.errors import JournalError
from lockgate.journal.connection import Connection
from lockgate.journal.database import Database


class SqliteDatabase(Connection, Database):
    """The queries are in SQLite's own dialect, so they go to it as they are."""

    @property
    def place(self) -> str | None:
        return str(self.path.resolve()) if self.path else None

    def damage(self) -> str | None:
        # It takes long, so it has a connection of its own, if another can reach the database.
        is_shared = self.path and self._all("PRAGMA locking_mode") == [("normal",)]
        with closing(Connection(self.path)) if is_shared else nullcontext(self) as connection:
            verdict = str(connection._all("PRAGMA integrity_check(1)")[0][0])
        return None if verdict == "ok" else verdict.splitlines()[-1]

    def copy_to(self, path: Path) -> None:
        """Fill an empty file with the database as it is at one moment. Writers are not held up."""
        with closing(Connection(self.path)) if self.path else nullcontext(self) as source, source.lock:
            source._all("SELECT 1")  # It connects, and waits for any lock that stands in the way of that.
            assert source._connection is not None
            try:
                with closing(sqlite3.connect(path)) as target:
                    source._connection.backup(target)
            except sqlite3.Error as error:
                raise JournalError(
                    f"Cannot copy the journal at {self.where} to {path.parent}: {error}. "
                    "Check that folder's free space, and run `lockgate audit verify`."
                ) from None

    def _tables(self) -> set[str]:
        return {name for (name,) in self._all("SELECT name FROM sqlite_master WHERE type = 'table'")}
