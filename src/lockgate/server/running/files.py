"""Users' files, in the journal's database, where every server and worker finds them.

A file is stored in parts, sealed under a key of its owner's that goes when they are erased.
"""

from __future__ import annotations

import hashlib
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from lockgate.core.errors import JournalError, Tampered
from lockgate.core.users import User
from lockgate.journal.journal import Journal
from lockgate.journal.row_sealing import Seal
from lockgate.server.refusals import Conflict, Invalid, NotFound, TooLarge
from lockgate.server.settings import ServerSettings

PART_BYTES = 1 << 20
MOST_FILES, LONGEST_NAME = 10_000, 255
ANY_TYPE = "application/octet-stream"

_STALLED_SECONDS = 3600
ID = re.compile(r"file-[0-9a-f]{32}")
_LABEL = re.compile(rf"[^\x00-\x1f\x7f-\x9f\ud800-\udfff]{{1,{LONGEST_NAME}}}")
_WHOLE = "SELECT id, body FROM lockgate_files WHERE collection = ? AND body IS NOT NULL"


@dataclass(frozen=True, slots=True)
class File:
    """`name` and `media_type` are what its sender said. They are text, and neither a path nor a fact."""

    id: str
    owner: User
    name: str
    media_type: str
    size: int
    sha256: str
    created: float


class _Key(NamedTuple):
    collection: int
    seal: Seal


class Files:
    """Stores, finds and reads files. Each call names the owner, and reaches nobody else's."""

    def __init__(self, journal: Journal, settings: ServerSettings) -> None:
        self._journal, self._annex, self._settings = journal, journal.annex, settings

    def add(self, owner: User, name: str, data: bytes | Iterable[bytes], media_type: str = ANY_TYPE) -> File:
        """Store a file, given whole or in pieces of any size."""
        upload = self.begin(owner, name, media_type, len(data) if isinstance(data, bytes) else 0)
        try:
            for piece in [data] if isinstance(data, bytes) else data:
                upload.write(piece)
            return upload.finish()
        finally:
            upload.close()

    def begin(self, owner: User, name: str, media_type: str = ANY_TYPE, size: int = 0) -> Upload:
        """Start to store a file. If its `size` is known and there is no room for that, it is refused now."""
        for what, text in (("name", name), ("type", media_type)):
            if not _LABEL.fullmatch(text):
                raise Invalid(f"A file's {what} is 1 to {LONGEST_NAME} characters, none a control one. Change it.")
        key, id = self._key(owner, create=True), f"file-{secrets.token_hex(16)}"
        assert key is not None
        with self._holding(key):
            if self._check_room(key, size, size) >= MOST_FILES:
                raise TooLarge(f"You have {MOST_FILES:,} files, which is the limit. Delete some.")
            query = "INSERT INTO lockgate_files (id, collection, size, updated) VALUES (?, ?, 0, ?)"
            self._annex.run(query, id, key.collection, self._annex.now())
        return Upload(self, key, id, owner, name, media_type)

    def check_size(self, size: int) -> None:
        """Refuse a file that is too large for anyone."""
        if size > self._settings.file_bytes:
            raise TooLarge(f"The file is past the limit, {self._settings.limit('file_bytes')}. Shrink or split it.")

    def get(self, owner: User, id: str) -> File:
        """One of a user's files."""
        if ID.fullmatch(id) and (key := self._key(owner)):
            for row in self._annex.all(f"{_WHOLE} AND id = ?", key.collection, id):
                return _file(key, owner, *row)
        raise _no_file(id)

    def of(self, owner: User, limit: int = MOST_FILES, offset: int = 0) -> list[File]:
        """A user's files, the newest first."""
        if (key := self._key(owner)) is None:
            return []
        rows = self._annex.all(f"{_WHOLE} ORDER BY updated DESC, id LIMIT ? OFFSET ?", key.collection, limit, offset)
        return [_file(key, owner, *row) for row in rows]

    def parts(self, file: File) -> Iterator[bytes]:
        """A file's bytes, each part checked as it is read. It raises rather than end early."""
        key, query = self._key(file.owner), "SELECT body FROM lockgate_file_parts WHERE file = ? AND start = ?"
        for start in range(0, file.size, PART_BYTES):
            rows = self._annex.all(query, file.id, start)
            if (part := key.seal.open(rows[0][0], _context(file.id, start)) if key and rows else None) is None:
                self.get(file.owner, file.id)  # It may only have been deleted meanwhile.
                raise _changed(file.id)
            yield part

    def read(self, file: File) -> bytes:
        """A file's bytes, all at once."""
        return b"".join(self.parts(file))

    def remove(self, file: File) -> None:
        """Delete a file. A thread to which it was attached keeps its own copy."""
        self._drop(file.id)

    def tidy(self) -> None:
        """Free the files of erased users, which nothing can open any more, and uploads that were cut off."""
        query = """SELECT id FROM lockgate_files f WHERE (body IS NULL AND updated < ?)
                   OR NOT EXISTS (SELECT 1 FROM lockgate_collections c WHERE c.id = f.collection) LIMIT 1000"""
        for (id,) in self._annex.all(query, self._annex.now() - _STALLED_SECONDS):
            self._drop(id)

    def _key(self, owner: User, *, create: bool = False) -> _Key | None:
        rows = self._journal.rows("files", user=owner)
        seal = rows.seal(create=create)
        return _Key(rows.number, seal) if seal and rows.number else None

    def _holding(self, key: _Key, *, durable: bool = False) -> AbstractContextManager[None]:
        return self._annex.transaction(f"files {key.collection}", durable=durable)

    def _check_room(self, key: _Key, size: int, more: int) -> int:
        """Refuse a file of `size` that adds `more` to what its owner has. Gives how many files that is."""
        settings = self._settings
        self.check_size(size)
        query = "SELECT count(*), coalesce(sum(size), 0) FROM lockgate_files WHERE collection = ?"
        [(count, used)] = self._annex.all(query, key.collection)
        if used + more > settings.file_bytes_per_user:
            limit = settings.limit("file_bytes_per_user")
            raise TooLarge(f"With this your files would be past their limit, {limit}. Delete some.")
        return int(count)

    def _drop(self, id: str) -> None:
        with self._annex.transaction(id, durable=True):
            self._annex.run("DELETE FROM lockgate_files WHERE id = ?", id)
            self._annex.run("DELETE FROM lockgate_file_parts WHERE file = ?", id)


class Upload:
    """A file on its way in. It counts against the quota as it grows, and nobody sees it before `finish`."""

    def __init__(self, files: Files, key: _Key, id: str, owner: User, name: str, media_type: str) -> None:
        self._files, self._annex, self._key = files, files._annex, key
        self._id, self._owner, self._labels = id, owner, {"name": name, "media_type": media_type}
        self._rest, self._size, self._digest, self._is_finished = b"", 0, hashlib.sha256(), False

    def write(self, data: bytes) -> None:
        """Add to the file."""
        data = self._rest + data
        end = len(data) - len(data) % PART_BYTES
        for start in range(0, end, PART_BYTES):
            self._store(data[start : start + PART_BYTES])
        self._rest = data[end:]

    def finish(self) -> File:
        """Make the file visible. Once this returns, it is on the disk."""
        with self._files._holding(self._key, durable=True):
            if self._rest:
                self._store(self._rest)
            measures = {"size": self._size, "sha256": self._digest.hexdigest(), "created": self._annex.now()}
            facts: dict[str, Any] = {**self._labels, **measures}
            self._update("body", self._key.seal.close(facts, _context(self._id, "facts")))
        self._is_finished = True
        return File(self._id, self._owner, **facts)

    def close(self) -> None:
        """Drop what was stored, unless it is finished."""
        if not self._is_finished:
            with suppress(JournalError):  # `tidy` will.
                self._files._drop(self._id)

    def _store(self, part: bytes) -> None:
        sealed, size = self._key.seal.close(part, _context(self._id, self._size)), self._size + len(part)
        with self._files._holding(self._key):
            self._files._check_room(self._key, size, len(part))
            self._update("size", size)
            query = "INSERT INTO lockgate_file_parts (file, start, body) VALUES (?, ?, ?)"
            self._annex.run(query, self._id, self._size, sealed)
        self._digest.update(part)
        self._size = size

    def _update(self, column: str, value: object) -> None:
        query = f"UPDATE lockgate_files SET {column} = ?, updated = ? WHERE id = ?"
        if not self._annex.run(query, value, self._annex.now(), self._id):
            raise Conflict("The upload stood still for too long, and was dropped. Send it again.")


def _file(key: _Key, owner: User, id: str, body: bytes) -> File:
    if (facts := key.seal.open(body, _context(id, "facts"))) is None:
        raise _changed(id)
    return File(id, owner, **facts)


def _context(id: str, place: Any) -> bytes:
    return f"{id} {place}".encode()


def _no_file(id: str) -> NotFound:
    return NotFound(f"You have no file {id[:100]!r}. GET /files lists yours.")


def _changed(id: str) -> Tampered:
    return Tampered(f"The stored file {id} was changed. Upload it again, or restore a backup.")
