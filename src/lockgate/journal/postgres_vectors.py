"""Vectors that belong to sealed rows, kept by pgvector in the clear so that the database can compare them.

Each is known by a tag: its length, and a keyed hash of it and of its row's key. A row lists its tags under its seal,
so a vector that is read back can be checked. The database itself removes a row's vectors with the row.
"""

from __future__ import annotations

import struct
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property

from lockgate.core.errors import JournalError, UsageError
from lockgate.journal.journal import Journal
from lockgate.journal.postgres import PostgresDatabase
from lockgate.journal.row_sealing import Seal
from lockgate.journal.rows import Rows

Vector = Sequence[float]

_MOST_DIMS = 16_000
_TAG = 18
_AT_ONCE = 500

_EXTENSION = "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'"
_SCHEMA = (
    """CREATE TABLE lockgate_vectors (
        collection bigint, slot bytea, tag bytea, embedding {0}.vector NOT NULL, PRIMARY KEY (collection, slot, tag),
        FOREIGN KEY (collection, slot) REFERENCES lockgate_rows (collection, slot) ON DELETE CASCADE)""",
    # By default a long vector lies in another table, and is fetched from there for each comparison.
    "ALTER TABLE lockgate_vectors ALTER embedding SET STORAGE MAIN",
)
_ADD = """INSERT INTO lockgate_vectors SELECT $1, slot, tag, embedding::{0}.vector
          FROM unnest($2::bytea[], $3::bytea[], $4::text[]) AS new (slot, tag, embedding)
          ON CONFLICT (collection, slot, tag) DO UPDATE SET embedding = excluded.embedding"""
_SOME = "collection = $1 AND slot = ANY($2::bytea[]) AND tag = ANY($3::bytea[])"
_COMPARE = f"""SELECT string_agg(tag || float8send({{0}}.inner_product(embedding, $2::{{0}}.vector)), '')
               FROM lockgate_vectors WHERE collection = $1 AND {{0}}.vector_dims(embedding) = $3
               AND length(tag) = {_TAG}"""


def prepare(journal: Journal) -> None:
    """Make the table, and the extension, unless they are there."""
    database = journal._database
    assert isinstance(database, PostgresDatabase)
    if "lockgate_vectors" in database._tables():
        return
    with database.transaction():
        if "lockgate_vectors" in database._tables():
            return
        try:
            database.verbatim("CREATE EXTENSION IF NOT EXISTS vector")
        except JournalError as error:
            raise JournalError(
                f"The database at {database.where} lacks pgvector. Install it on the server, and have a superuser "
                "run CREATE EXTENSION vector in this database."
            ) from error
        [(schema,)] = database._all(_EXTENSION)
        for statement in _SCHEMA:
            database.verbatim(statement.format(schema))


class RowVectors:
    """The vectors of one collection. Use it right after reading or writing `rows`, and write in their transaction."""

    def __init__(self, rows: Rows) -> None:
        assert isinstance(rows._database, PostgresDatabase)
        self._rows, self._database = rows, rows._database

    def tag(self, seal: Seal, key: str, vector: Vector) -> bytes:
        """What stands for a vector in the row of this key."""
        if len(vector) > _MOST_DIMS:
            raise UsageError(f"pgvector takes {_MOST_DIMS:,} numbers in a vector, not {len(vector):,}. Embed in fewer.")
        return len(vector).to_bytes(2) + seal.slot(f"vector {_packed(vector).hex()} {key}")

    def add(self, seal: Seal, vectors: Sequence[tuple[str, bytes, Vector]]) -> None:
        """Store vectors, each given after its row's key and its tag."""
        for at in range(0, len(vectors), _AT_ONCE):
            keys, tags, some = zip(*vectors[at : at + _AT_ONCE], strict=True)
            self._query(_ADD, list(map(seal.slot, keys)), list(tags), list(map(_text, some)))

    def remove(self, seal: Seal, tags: Mapping[str, Collection[bytes]]) -> None:
        """Remove the vectors with these tags, which are given by their rows' keys."""
        self._query(f"DELETE FROM lockgate_vectors WHERE {_SOME}", *_chosen(seal, tags))

    def compare(self, query: Vector) -> dict[bytes, float]:
        """By tag, what the database says is the inner product with each vector of the same length."""
        if len(query) > _MOST_DIMS:
            return {}
        [(packed,)] = self._query(_COMPARE, _text(query), len(query))
        return dict(struct.iter_unpack(f">{_TAG}sd", packed or b""))

    def read(self, tags: Mapping[str, Collection[bytes]]) -> dict[bytes, Vector]:
        """Those of the vectors that are there, and are as they were written."""
        if (seal := self._rows.seal(create=False)) is None:
            return {}
        keys = {tag: key for key, own in tags.items() for tag in own}
        query = f"SELECT tag, {{0}}.vector_send(embedding) FROM lockgate_vectors WHERE {_SOME}"
        found = ((tag, _unpacked(sent[4:])) for tag, sent in self._query(query, *_chosen(seal, tags)))
        return {tag: vector for tag, vector in found if self.tag(seal, keys[tag], vector) == tag}

    @cached_property
    def _schema(self) -> str:
        """The extension's, which need not be on the search path."""
        for (schema,) in self._database._all(_EXTENSION):
            return str(schema)
        raise JournalError(f"pgvector was removed from {self._database.where}, with its vectors. Restore a backup.")

    def _query(self, query: str, *values: object) -> list[tuple[bytes, ...]]:
        collection = self._rows._row and self._rows._row.id
        return self._database.verbatim(query.format(self._schema), (collection, *values))


def dims_of(tag: bytes) -> int:
    """The length of the vector that a tag stands for."""
    return int.from_bytes(tag[:2])


def _chosen(seal: Seal, tags: Mapping[str, Collection[bytes]]) -> Iterable[list[bytes]]:
    return [seal.slot(key) for key in tags], [tag for own in tags.values() for tag in own]


def _packed(vector: Vector) -> bytes:
    return struct.pack(f">{len(vector)}f", *vector)


def _unpacked(packed: bytes) -> Vector:
    return struct.unpack(f">{len(packed) // 4}f", packed)


def _text(vector: Vector) -> str:
    """Rounded here, so that the database holds the very numbers that the tag was made from."""
    return f"[{','.join(f'{number:.9g}' for number in _unpacked(_packed(vector)))}]"
