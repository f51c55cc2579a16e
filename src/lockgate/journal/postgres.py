"""The journal's tables in Postgres. Importing this needs the `postgres` extra.

`transaction` takes one lock for the whole journal, as in SQLite. Appends, which are most writes, lock only their
thread's row, so runs do not wait for each other.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from lockgate.core.errors import JournalError
from lockgate.journal.database import Database, ThreadRow
from lockgate.journal.postgres_connection import PostgresConnection
from lockgate.journal.sealing import Row

# Whoever takes the lease updates this row. So they wait for the append and then read it, or it is turned away.
_HOLD = """SELECT EXISTS (SELECT 1 FROM lockgate_records WHERE lockgate_records.id = (?1 << 32) + ?4)
           FROM lockgate_threads WHERE id = ?1 AND fence = ?2 AND holder = ?3 FOR UPDATE"""


class PostgresDatabase(PostgresConnection, Database):
    """What Postgres needs beyond the dialect."""

    is_networked = True

    @property
    def place(self) -> str:
        return self.where

    def create(self, meta: Mapping[str, object]) -> None:
        super().create({**meta, "format": str(meta["format"]).encode()})

    def append(self, thread: ThreadRow, rows: Sequence[Row], *, durable: bool) -> bool:
        with self._transaction():
            if not (held := self._all(_HOLD, (thread.id, thread.fence, thread.holder, before := rows[0].seq - 1))):
                return False
            if before and not held[0][0]:
                raise JournalError(
                    f"The journal at {self.where} has lost record {before} of thread {thread.name!r}, as after "
                    "a failover to a replica that lagged. Run `lockgate audit verify`."
                )
            return self._insert_all(thread, rows)

    def _tables(self) -> set[str]:
        return {name for (name,) in self._all("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")}

    def _meta(self) -> dict[str, Any]:
        meta = super()._meta()
        version = meta.get("format")
        return meta | {"format": int(version)} if isinstance(version, bytes) and version.isdigit() else meta
