"""The journal's tables in SQLite, in a file or in memory."""

from __future__ import annotations

from lockgate.journal.connection import Connection
from lockgate.journal.database import Database


class SqliteDatabase(Connection, Database):
    """The queries are in SQLite's own dialect, so they go to it as they are."""

    @property
    def place(self) -> str | None:
        return str(self.path.resolve()) if self.path else None

    def _tables(self) -> set[str]:
        return {name for (name,) in self._all("SELECT name FROM sqlite_master WHERE type = 'table'")}
