"""Copies a journal from SQLite to Postgres. Importing this needs the `postgres` extra.

The file is only read, and is kept from every other program meanwhile. The copy is made, read back and audited in one
transaction, so a failure at any point leaves Postgres as it was. Nothing is decrypted on the way.
"""

from __future__ import annotations

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from lockgate.core.errors import JournalError, Tampered, ThreadBusy, UsageError
from lockgate.journal import leases, urls
from lockgate.journal.connection import is_busy
from lockgate.journal.journal import Journal
from lockgate.journal.keys import Keys
from lockgate.journal.postgres import PostgresDatabase, quoted
from lockgate.journal.sqlite import SqliteDatabase
from lockgate.journal.verify import Audit, audit
from lockgate.journal.witness import Witness

_OURS = "lockgate_"
_SCHEMA = "SELECT type, name, sql FROM sqlite_master WHERE tbl_name GLOB ? AND sql IS NOT NULL ORDER BY rowid"


@dataclass(frozen=True, slots=True)
class Copied:
    """The number of rows in each table, and the check that the journal and its copy gave alike."""

    tables: dict[str, int]
    audit: Audit


def copy_journal(
    source: str, target: str, *, keys: Keys | None = None, witness: Witness | None = None, damaged: bool = False
) -> Copied:
    """Copy the journal at `source` into the database at `target`, which must have none.

    One that fails `verify` is refused, unless it may be `damaged`: then the copy has the same faults.
    """
    if urls.is_postgres(source) or urls.path_of(source) is None:
        raise UsageError("The journal to copy must be a SQLite file. Between Postgres servers, use pg_dump.")
    if not urls.is_postgres(target):
        raise UsageError("A journal is copied to Postgres. Give a URL such as postgresql://user@host/database.")
    with (
        closing(PostgresDatabase(target)) as new,
        Journal(source, keys=keys, witness=witness, create=False) as journal,
    ):
        old = journal._database
        assert isinstance(old, SqliteDatabase)
        _require_empty(new)
        _keep_others_out(old)
        report, expected = journal.verify(), audit(old, journal._master, journal._chain)
        if report.problems and not damaged:
            raise Tampered(
                f"The journal at {old.where} fails its check, so it was not copied: {report.problems[0]}. "
                "See `lockgate audit verify`. To copy it as it is, pass --even-if-damaged."
            )
        with new.transaction():
            new.take_time()
            _require_empty(new)
            tables = _copy_tables(old, new)
            found = audit(new, journal._master.of_copy(new), journal._chain)
            if _outline(found) != _outline(expected):
                raise _differs(new, "it does not give the same audit")
        return Copied(tables, report)


def _require_empty(new: PostgresDatabase) -> None:
    if taken := sorted(name for name in new._tables() if name.startswith(_OURS)):
        raise JournalError(
            f"The database at {new.where} has Lockgate's tables already, such as {taken[0]}, and journals cannot be "
            "merged. Copy to an empty database or schema, before anything else uses it."
        )


def _keep_others_out(old: SqliteDatabase) -> None:
    """Until `old` is closed. An idle server counts too: it would go on to write what the copy lacks."""
    if held := next((row for row in old.unfinished() if leases.is_held(old, row)), None):
        raise ThreadBusy(f"Thread {held.name!r} of {held.owner!r} is running. Let it end or stop it, then copy again.")
    old.waits = False
    old._run("PRAGMA locking_mode = EXCLUSIVE")
    try:
        with old.transaction():
            pass
    except JournalError as error:
        if not is_busy(error):
            raise
        raise JournalError(
            f"Another program has the journal at {old.where} open, and what it writes would be left behind. "
            "Close that program, then copy again."
        ) from None


def _copy_tables(old: SqliteDatabase, new: PostgresDatabase) -> dict[str, int]:
    counts = {}
    # Indexes come last, since it is quicker to build them than to keep them up.
    for kind, name, statement in sorted(old._all(_SCHEMA, (f"{_OURS}*",)), key=lambda made: made[0] != "table"):
        try:
            new._run(statement)
            if kind == "table":
                new.load(name, _rows(old, name))
        except (JournalError, sqlite3.Error) as error:
            raise JournalError(f"Nothing was copied, because of the {kind} {name}. {error}") from None
        if kind == "table":
            counts[name], _ = tally = _tally(_rows(old, name))
            if new.scan(name, _tally) != tally:
                raise _differs(new, f"a value in {name} is not of its column's type, and came back changed")
    return counts


def _rows(old: SqliteDatabase, table: str) -> Iterator[Sequence[Any]]:
    for row in old._run(f"SELECT * FROM {quoted(table)}"):
        # Only SQLite can hold a number among bytes.
        yield (row[0], str(row[1]).encode()) if table == "lockgate_meta" and type(row[1]) is int else row


def _tally(rows: Iterable[Sequence[Any]]) -> tuple[int, int]:
    """The number of rows, and a digest of them that does not depend on their order."""
    count = digest = 0
    for row in rows:
        plain = repr([int(value) if isinstance(value, bool) else value for value in row])
        count, digest = count + 1, digest + int.from_bytes(hashlib.sha256(plain.encode()).digest())
    return count, digest


def _outline(report: Audit) -> tuple[int, int, int]:
    return report.threads, report.records, len(report.problems)


def _differs(new: PostgresDatabase, how: str) -> JournalError:
    return JournalError(
        f"The copy in {new.where} was not kept, since {how}. Run `lockgate audit verify` on the original."
    )
