"""The tables and queries of sealed rows, for every backend. Everything here is already sealed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

from lockgate.journal.connection import BaseConnection

T = TypeVar("T")

SCHEMA = (
    # `label` is a keyed hash of the collection's name, and `slot` of a row's key.
    """CREATE TABLE lockgate_collections (
        id INTEGER PRIMARY KEY, tenant TEXT NOT NULL, owner TEXT NOT NULL, label BLOB NOT NULL,
        head BLOB NOT NULL)""",
    "CREATE UNIQUE INDEX lockgate_labelled ON lockgate_collections (tenant, owner, label)",
    # Apart, and never deleted from, for the same reason as the keys of threads.
    "CREATE TABLE lockgate_collection_keys (collection INTEGER PRIMARY KEY, key BLOB NOT NULL)",
    """CREATE TABLE lockgate_rows (
        collection INTEGER NOT NULL, slot BLOB NOT NULL, version INTEGER NOT NULL, stamp BLOB NOT NULL,
        body BLOB NOT NULL)""",
    "CREATE UNIQUE INDEX lockgate_slotted ON lockgate_rows (collection, slot)",
    "CREATE INDEX lockgate_changed ON lockgate_rows (collection, version, slot, stamp)",
)

_AT_ONCE = 190  # With five values a row, this keeps within the oldest SQLite's limit.
_COLLECTIONS = """SELECT id, tenant, owner, label, (SELECT key FROM lockgate_collection_keys WHERE collection = id),
                  head FROM lockgate_collections"""


class CollectionRow(NamedTuple):
    """Who owns a collection, its wrapped key, and its sealed account of the rows that it holds."""

    id: int
    tenant: str
    owner: str
    label: bytes
    key: bytes
    head: bytes


class RowTables(BaseConnection):
    """The queries of collections and their rows. Call those that write in a transaction."""

    def collection(self, tenant: str, owner: str, label: bytes) -> CollectionRow | None:
        """One owner's collection."""
        rows = self._all(f"{_COLLECTIONS} WHERE tenant = ? AND owner = ? AND label = ?", (tenant, owner, label))
        return CollectionRow(*rows[0]) if rows else None

    def collections(self, of: tuple[str, str] | None = None) -> list[CollectionRow]:
        """The collections of one tenant and owner, or of all."""
        where = "WHERE tenant = ? AND owner = ?" if of else ""
        return [CollectionRow(*row) for row in self._all(f"{_COLLECTIONS} {where} ORDER BY id", of or ())]

    def next_collection_id(self) -> int:
        """The id for a new collection, which no other has had."""
        return int(self._all("SELECT coalesce(max(collection), 0) + 1 FROM lockgate_collection_keys")[0][0])

    def add_collection(self, row: CollectionRow) -> None:
        """Store a new collection."""
        self._run("INSERT INTO lockgate_collections VALUES (?, ?, ?, ?, ?)", (*row[:4], row.head))
        self._run("INSERT INTO lockgate_collection_keys VALUES (?, ?)", (row.id, row.key))

    def set_collection_key(self, collection: int, key: bytes) -> None:
        """Overwrite a collection's wrapped key."""
        self._run("UPDATE lockgate_collection_keys SET key = ? WHERE collection = ?", (key, collection))

    def drop_collection(self, row: CollectionRow) -> None:
        """Overwrite a collection's key, and remove the rest. Old pages last until `empty_log`."""
        self.set_collection_key(row.id, bytes(len(row.key) if isinstance(row.key, bytes) else 0))
        self._run("DELETE FROM lockgate_rows WHERE collection = ?", (row.id,))
        self._run("DELETE FROM lockgate_collections WHERE id = ?", (row.id,))

    def stamps(self, collection: int, since: int) -> dict[bytes, bytes]:
        """By slot, the stamp of each row that was written after a version."""
        query = "SELECT slot, stamp FROM lockgate_rows WHERE collection = ? AND version > ?"
        return dict(self._all(query, (collection, since)))

    def bodies(self, collection: int, slots: Sequence[bytes]) -> Iterator[tuple[bytes, bytes | None]]:
        """Each slot, with the body of its row if it has one."""
        for part in _parts(slots):
            query = f"SELECT slot, body FROM lockgate_rows WHERE collection = ? AND slot IN ({_marks(part)})"
            found = dict(self._all(query, (collection, *part)))
            yield from ((slot, found.get(slot)) for slot in part)

    def put_rows(self, collection: int, version: int, stamp: bytes, rows: Sequence[tuple[bytes, bytes]]) -> None:
        """Add or replace rows, given as slots and bodies."""
        for part in _parts(rows):
            self._run(
                f"""INSERT INTO lockgate_rows VALUES {_marks(part, "(?, ?, ?, ?, ?)")} ON CONFLICT (collection, slot)
                    DO UPDATE SET version = excluded.version, stamp = excluded.stamp, body = excluded.body""",
                [value for slot, body in part for value in (collection, slot, version, stamp, body)],
            )

    def remove_rows(self, collection: int, slots: Sequence[bytes]) -> None:
        """Remove the rows in these slots."""
        for part in _parts(slots):
            query = f"DELETE FROM lockgate_rows WHERE collection = ? AND slot IN ({_marks(part)})"
            self._run(query, (collection, *part))

    def set_collection_head(self, collection: int, head: bytes) -> None:
        """Store a collection's account of its rows."""
        self._run("UPDATE lockgate_collections SET head = ? WHERE id = ?", (head, collection))


def _parts(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[at : at + _AT_ONCE] for at in range(0, len(items), _AT_ONCE))


def _marks(items: Sequence[object], mark: str = "?") -> str:
    return ", ".join([mark] * len(items))
