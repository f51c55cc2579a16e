"""The journal's tables in Postgres. Importing this needs the `postgres` extra.

Appends, which are most writes, are one statement that locks only its thread's row. So runs do not wait for each
other, and a process that freezes during one holds nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, TypeVar

from lockgate.core.errors import JournalError
from lockgate.journal.database import Database, ThreadRow
from lockgate.journal.postgres_connection import IN_DOUBT, PostgresConnection, Session, UniqueViolation, own_settings
from lockgate.journal.postgres_dialect import only_reads
from lockgate.journal.sealing import Row

T = TypeVar("T")

ERASE = "lockgate_erase"
"""The function by which a role that cannot rewrite records erases a thread."""

_MAY_REWRITE = "SELECT has_table_privilege('lockgate_records', 'update')"
_MAY_ERASE = f"SELECT has_function_privilege(to_regprocedure('{ERASE}(bigint)'), 'execute')"

# Whoever takes the lease updates the thread's row. So they wait for the append and then read it, or it is turned away.
_APPEND = """
    WITH held AS (
        SELECT id << 32 AS base FROM lockgate_threads
        WHERE id = $1 AND fence = $2 AND holder = $3 AND {settings} FOR NO KEY UPDATE
    ), checked AS (
        SELECT base, $4 = 0 OR EXISTS (SELECT FROM lockgate_records WHERE id = base + $4) AS is_whole FROM held
    ), added AS (
        INSERT INTO lockgate_records SELECT base + seq, kind, run, parent_run, actor, time, body, link
        FROM checked, (VALUES {rows}) AS new (seq, kind, run, parent_run, actor, time, body, link) WHERE is_whole
    )
    SELECT is_whole FROM checked"""
_IS_STORED = "SELECT FROM lockgate_records WHERE id = $1 AND link = $2"
_ROWS_AT_ONCE = 1000
_SHRINK = """UPDATE lockgate_records SET body = new.body FROM unnest($2::bigint[], $3::bytea[]) AS new (seq, body)
             WHERE id = ($1 << 32) + seq"""

# A row that is locked is left for the next poll, so that one slow writer does not cost all the others their leases.
_RENEW = """
    UPDATE lockgate_threads SET expires = $1 WHERE id IN (
        SELECT id FROM lockgate_threads JOIN unnest($2::bigint[], $3::bigint[]) AS ours (id, fence) USING (id, fence)
        WHERE {settings} FOR NO KEY UPDATE OF lockgate_threads SKIP LOCKED
    ) RETURNING id, fence"""


class PostgresDatabase(PostgresConnection, Database):
    """What Postgres needs beyond the dialect."""

    is_networked = True

    @property
    def place(self) -> str:
        return self.where

    def create(self, meta: Mapping[str, object]) -> None:
        super().create({**meta, "format": str(meta["format"]).encode()})

    def next_thread_id(self) -> int:
        """It stays the next until the transaction ends. A sequence would leave a gap for each that is rolled back."""
        self._lock_common()
        return super().next_thread_id()

    def add_thread(self, row: ThreadRow) -> None:
        self._run(
            f"""WITH keyed AS (INSERT INTO lockgate_keys VALUES ($1, $15))
                INSERT INTO lockgate_threads VALUES ({_marks(1, 14)})""",
            (*row[:4], *row[5:], row.key),
        )

    def renew(self, rows: Sequence[ThreadRow], expires: float) -> set[tuple[int, int]]:
        query = _RENEW.format(settings=own_settings())
        values = (expires, [row.id for row in rows], [row.fence for row in rows])
        return set(self.repeating(lambda session: session.execute(query, values).fetchall()))

    def append(self, thread: ThreadRow, rows: Sequence[Row], *, durable: bool) -> bool:
        if len(rows) <= _ROWS_AT_ONCE:
            return self._append(thread, rows)
        with self._transaction():
            return all(self._append(thread, rows[i : i + _ROWS_AT_ONCE]) for i in range(0, len(rows), _ROWS_AT_ONCE))

    def _append(self, thread: ThreadRow, rows: Sequence[Row]) -> bool:
        marks = ", ".join(f"({_marks(5 + 8 * index, 8)})" for index in range(len(rows)))
        query, before = _APPEND.format(settings=own_settings(), rows=marks), rows[0].seq - 1
        values = (thread.id, thread.fence, thread.holder, before, *(value for row in rows for value in row))

        def send(session: Session) -> list[Any]:
            try:
                return session.execute(query, values).fetchall()
            except UniqueViolation:
                # An attempt whose answer was lost may have stored them. The last link vouches for all.
                last = (thread.id << 32) + rows[-1].seq, rows[-1].link
                if self._mine.transaction or not session.execute(_IS_STORED, last).rowcount:
                    raise
                return [(True,)]

        if (held := self.repeating(send, IN_DOUBT)) and not held[0][0]:
            raise JournalError(
                f"The journal at {self.where} has lost record {before} of thread {thread.name!r}, as after "
                "a failover to a replica that lagged. Run `lockgate audit verify`."
            )
        return bool(held)

    def rewrite(self, thread: int, first: int, shrink: Callable[[Row], Row]) -> None:
        """Only bodies change, a page at a time, since all other transactions wait."""
        if self._holds(_MAY_REWRITE):
            while page := self._page(thread, first):
                if shrunk := [new for row in page if (new := shrink(row)) != row]:
                    self._run(_SHRINK, (thread, [row.seq for row in shrunk], [row.body for row in shrunk]))
                first = page[-1].seq + 1
        elif self.last(thread, "erased") is None:  # Else the bodies go with the key.
            raise self._needs_owner("Pruning", "Connect as the journal's owner to prune, or to apply the retention")

    def _mark_erased(self, thread: int) -> None:
        if self._holds(_MAY_REWRITE):
            super()._mark_erased(thread)
        elif self._holds(_MAY_ERASE):
            self._run(f"SELECT {ERASE}(?)", (thread,))
        else:
            raise self._needs_owner(
                "Erasing", "Connect as the journal's owner, or have the owner allow it with `lockgate journal grant`"
            )

    def _holds(self, condition: str) -> bool:
        return bool(self._all(condition)[0][0])

    def _needs_owner(self, what: str, advice: str) -> JournalError:
        return JournalError(f"{what} changes records, which the role at {self.where} may not do. {advice}.")

    def verbatim(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        """Run what is in the dialect of Postgres already, and give its rows."""

        def send(session: Session) -> list[Any]:
            cursor = session.execute(query, values or None)
            return cursor.fetchall() if cursor.description else []

        with nullcontext() if only_reads(query) else self._transaction():
            return self.repeating(send)

    def load(self, table: str, rows: Iterable[Sequence[Any]]) -> None:
        """Add rows in bulk."""

        def send(session: Session) -> None:
            with session.cursor().copy(f"COPY {quoted(table)} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)

        with self._transaction():
            self.repeating(send)

    def scan(self, table: str, read: Callable[[Iterable[Sequence[Any]]], T]) -> T:
        """Give `read` a table's rows as they arrive."""
        query = f"SELECT * FROM {quoted(table)}"
        return self.repeating(lambda session: read(session.cursor(binary=True).stream(query)))

    def _tables(self) -> set[str]:
        return {name for (name,) in self._all("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")}

    def _meta(self) -> dict[str, Any]:
        self._set_clock()
        meta = super()._meta()
        version = meta.get("format")
        return meta | {"format": int(version)} if isinstance(version, bytes) and version.isdigit() else meta


def quoted(name: str) -> str:
    """A name as an identifier in SQL."""
    return '"' + name.replace('"', '""') + '"'


def _marks(first: int, count: int) -> str:
    return ", ".join(f"${number}" for number in range(first, first + count))
