"""How a knowledge base lies in the journal's sealed rows.

One collection has a small record for each document, and is followed for changes. The other has the pages of each
version of a document: for up to 64 chunks, one row with their text and one with their terms and vectors. A record
and its pages are written in one transaction, so there is never half a document.
"""

from __future__ import annotations

import os
import re
import shlex
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

from lockgate.core.errors import Tampered
from lockgate.core.labels import Labels
from lockgate.core.users import User
from lockgate.journal.journal import Journal
from lockgate.memory.knowledge.chunking import Chunk
from lockgate.memory.knowledge.embedding import EmbedderChanged, Space
from lockgate.memory.search import TERMS_VERSION, pack_terms

T = TypeVar("T")

PREFIX = "knowledge/"
PAGE = 64

_SPACE = ""
"""The key of the row that says what made the vectors. No source has it."""


class Record(NamedTuple):
    """A document. `digest` is of its content, `recipe` says how that was read, and `stat` lets a file go unread."""

    source: str
    name: str
    is_file: bool
    digest: bytes
    stat: str | None
    recipe: dict[str, Any]
    tainted: Sequence[str]
    private: Sequence[str]
    title: str = ""
    chunks: int = 0
    updated: float = 0.0
    version: str = ""
    space: str = ""

    @property
    def labels(self) -> Labels:
        """What the run that ingested it had read."""
        return Labels(tuple(self.tainted), tuple(self.private))

    def labelled(self, labels: Labels) -> Record:
        """This record, with those labels as well."""
        tainted, private = self.labels.union(labels)
        return self._replace(tainted=tainted, private=private)

    def keys(self, kind: str) -> list[str]:
        """The keys of its pages of one kind: "text" or "index"."""
        return [f"{self.version}/{page}/{kind}" for page in range(-(-self.chunks // PAGE))]


class Draft(NamedTuple):
    """A document that is ready to store, with a vector for each chunk."""

    record: Record
    chunks: Sequence[Chunk]
    vectors: Sequence[bytes]


class _Gone(Exception):
    """A record's pages are not there."""


class Storage:
    """One owner's knowledge base. Use its attributes and pages only within `reading`."""

    def __init__(self, name: str, journal: Journal, user: User, *, shared: bool) -> None:
        self.name, self._rows = name, partial(journal.rows, user=user, tenant_wide=shared)
        self._owner_flags = [*(["--tenant-wide"] if shared else ["--user", user.id]), "--tenant", user.tenant]
        self._pages = self._rows(f"{PREFIX}{name}/pages")
        self._lock = threading.RLock()
        self._forget()

    def reading(self, read: Callable[[], T]) -> T:
        """Call `read` on the documents as they now stand, and again if another process replaces one under it."""
        with self._lock:
            self._catch_up()
            while True:
                try:
                    return read()
                except _Gone:
                    if not self._catch_up():
                        raise Tampered(
                            f"The knowledge base {self.name!r} cannot be trusted: a document's text is missing. "
                            "Restore the journal from a backup, or drop the base and ingest it again."
                        ) from None

    def all_records(self) -> list[Record]:
        """The records, by source."""
        return [self.records[source] for source in sorted(self.records)]

    def pages(self, keys: Sequence[str]) -> list[Any]:
        """The pages with these keys, in their order."""
        found = self._pages.get_many(keys)
        if len(found) < len(set(keys)):
            raise _Gone
        return [found[key] for key in keys]

    def chunks(self, record: Record) -> list[Chunk]:
        """All of a document's chunks."""
        return [Chunk(*chunk) for page in self.pages(record.keys("text")) for chunk in page]

    def vectors(self, record: Record) -> list[bytes]:
        """The stored vector of each of a document's chunks."""
        joined = b"".join(page["vectors"] for page in self.pages(record.keys("index")))
        size = len(joined) // max(record.chunks, 1)
        return [joined[number * size : (number + 1) * size] for number in range(record.chunks)]

    def check(self, embedder: str | None, space: Space | None = None, *, whole: bool = True) -> None:
        """Raise if the vectors are another embedder's. Unless `whole`, some may have yet to be made again."""
        if not self.records:
            return
        made, given = self.space.embedder or "no embedder", embedder or "no embedder"
        if embedder != self.space.embedder:
            problem = f"was made with {made}, and is now used with {given}. Use it with {made} or, to change over"
        elif space and not space.fits(self.space):
            problem = f"has vectors that {given} no longer gives. Go back to the old one or, to change over"
        elif whole and self._spaces[self.space_id] < len(self.records):
            problem = f"is half-way through a change to {made}. To finish that"
        else:
            return
        raise EmbedderChanged(f"The knowledge base {self.name!r} {problem}, {self._how_to_reembed(embedder)}.")

    def adopt(self, space: Space) -> None:
        """Make `space` the base's. Documents with other vectors stay, and wait for new ones."""
        with self._lock, self._documents.alone():
            self._catch_up()
            if not (self.space_id and space.fits(self.space)):
                self._documents.write({_SPACE: [_new_id(), *space]})

    def put(self, drafts: Sequence[Draft], space: Space, *, only_stale: bool = False) -> None:
        """Store documents in place of their old versions. With `only_stale`, not those changed since they were read."""
        made = [_with_pages(draft) for draft in drafts]
        with self._lock, self._documents.alone():
            self._catch_up()
            self.check(space.embedder, space, whole=False)
            space_id = self.space_id if self.space_id and space.fits(self.space) else _new_id()
            records: dict[str, Any] = {} if space_id == self.space_id else {_SPACE: [space_id, *space]}
            pages: dict[str, Any] = {}
            for draft, (record, own_pages) in zip(drafts, made, strict=True):
                if not only_stale or self._is_current(draft.record):
                    pages |= self._without_pages(record.source) | own_pages
                    records[record.source] = record._replace(space=space_id)._asdict()
            self._pages.write(pages)
            self._documents.write(records)

    def amend(self, records: Iterable[Record]) -> None:
        """Store new facts about documents, unless they have been replaced since they were read."""
        with self._lock, self._documents.alone():
            self._catch_up()
            current = [new.labelled(self.records[new.source].labels) for new in records if self._is_current(new)]
            self._documents.write({record.source: record._asdict() for record in current})

    def remove(self, sources: Sequence[str]) -> None:
        """Remove documents, for good."""
        with self._lock, self._documents.alone(durable=True):
            self._catch_up()
            self._pages.write({key: None for source in sources for key in self._without_pages(source)})
            self._documents.write(dict.fromkeys(sources))
        self._pages.scrub()

    def drop(self) -> None:
        """Destroy the base's keys and rows."""
        with self._lock:
            self._documents.drop()  # First, so that no record is ever without its pages.
            self._pages.drop()

    def _how_to_reembed(self, embedder: str | None) -> str:
        if embedder and not re.fullmatch(r"[a-z]+:\S+", embedder):  # The command line has no way to name it.
            return "call reembed()"
        command = ["ingest", self.name, "--reembed", "--embedder", embedder or "none", *self._owner_flags]
        return f"call reembed() or run `lockgate knowledge {shlex.join(command)}`"

    def _is_current(self, record: Record) -> bool:
        return record.source in self.records and self.records[record.source].version == record.version

    def _without_pages(self, source: str) -> dict[str, None]:
        old = self.records.get(source)
        return dict.fromkeys([*old.keys("text"), *old.keys("index")]) if old else {}

    def _forget(self) -> None:
        self._documents = self._rows(f"{PREFIX}{self.name}")
        self.records: dict[str, Record] = {}
        self.space, self.space_id = Space(), ""
        self._spaces: Counter[str] = Counter()
        self.epoch = object()
        """Another object whenever a document may have changed."""

    def _catch_up(self) -> bool:
        """Take in what any process has written, and say whether there was any."""
        try:
            changes = self._documents.changes()
            for source, value in changes.items():
                self._take(source, value)
            if changes:
                self.epoch = object()
        except BaseException:  # Changes are told only once.
            self._forget()
            raise
        return bool(changes)

    def _take(self, source: str, value: Any) -> None:
        if source == _SPACE:
            self.space_id, self.space = (value[0], Space(*value[1:])) if value else ("", Space())
            return
        if old := self.records.pop(source, None):
            self._spaces[old.space] -= 1
        if value is not None:
            self.records[source] = Record(**value)
            self._spaces[value["space"]] += 1


def terms_of(record: Record, chunk: Chunk) -> bytes:
    """The terms by which a chunk is found: its own, and those of its document's name and title and of its heading."""
    return pack_terms(f"{record.name} {record.title} {chunk.embedded}")


def _with_pages(draft: Draft) -> tuple[Record, dict[str, Any]]:
    record = draft.record._replace(version=_new_id(), chunks=len(draft.chunks))
    pages: dict[str, Any] = {}
    for start, text, index in zip(
        range(0, record.chunks, PAGE), record.keys("text"), record.keys("index"), strict=True
    ):
        chunks = draft.chunks[start : start + PAGE]
        pages[text] = [list(chunk) for chunk in chunks]
        pages[index] = {
            "terms_version": TERMS_VERSION,
            "terms": [terms_of(record, chunk) for chunk in chunks],
            "vectors": b"".join(draft.vectors[start : start + PAGE]),
        }
    return record, pages


def _new_id() -> str:
    return os.urandom(8).hex()
