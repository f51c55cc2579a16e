"""Brings a knowledge base into line with its sources, doing only the work that their changes call for."""

from __future__ import annotations

import hashlib
import os
import stat
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

from lockgate.core.errors import UsageError, describe
from lockgate.core.progress import Bar, progress
from lockgate.gate.scope import current
from lockgate.isolation.drivers import Driver
from lockgate.memory.knowledge.chunking import Chunk, chunks_of
from lockgate.memory.knowledge.embedding import Embedding, Space
from lockgate.memory.knowledge.results import IngestReport
from lockgate.memory.knowledge.sources import Order, Source, files_in, is_gone, is_within, remembered
from lockgate.memory.knowledge.storage import Draft, Record, Storage
from lockgate.memory.readers import Document, Section, read_document

_RECIPE_VERSION = 2
"""Changes whenever a file would be read or cut up differently, so that the next ingest does so."""

_CHUNKS_AT_ONCE = 256
# File times can be this coarse, so a file that is any newer may yet change without them showing it.
_SETTLED_SECONDS = 2


class _Read(NamedTuple):
    """A document that waits for vectors, and those that its earlier version had, by their text."""

    record: Record
    chunks: list[Chunk]
    known: dict[str, bytes]


class Ingestion:
    """One pass over a knowledge base. It stores a few documents at a time, so a pass that is cut short loses little."""

    def __init__(
        self, storage: Storage, embedding: Embedding, chunk_tokens: int, clock: Callable[[], float], driver: Driver
    ) -> None:
        self._storage, self._embedding, self._chunk_tokens = storage, embedding, chunk_tokens
        self._clock, self._driver = clock, driver
        self._report = IngestReport()
        self._amended: list[Record] = []

    async def ingest(self, order: Order) -> IngestReport:
        """Take in files and texts, and remove the files that have gone from the order's folders."""
        report, storage = self._report, self._storage
        await self._call(storage.reading, partial(storage.check, self._embedding.name))
        self._before: dict[str, Record] = await self._call(storage.reading, lambda: dict(storage.records))
        files = await self._call(files_in, order.paths, report)
        texts = [Source(name, name, text) for name, text in order.texts.items()]
        sources = {source.key: source for source in [*files, *texts]}
        await self._work(f"Ingesting into {storage.name}", [partial(self._read, s, order) for s in sources.values()])
        if self._amended:
            await self._call(storage.amend, self._amended)
        if order.paths:
            report.removed, report.missing = await self._call(self._gone, order.paths, sources)
        if report.removed:
            await self._call(storage.remove, report.removed)
        return report

    async def reembed(self) -> IngestReport:
        """Give each document that lacks them the vectors of the present embedder, from its stored text."""
        storage = self._storage
        await self._call(storage.adopt, await self._embedding.space(self._driver))
        self._before = await self._call(storage.reading, lambda: dict(storage.records))
        jobs = [partial(storage.reading, partial(self._read_stored, source)) for source in sorted(self._before)]
        await self._work(f"Embedding {storage.name} again", jobs, only_stale=True)
        return self._report

    async def _work(self, label: str, jobs: Sequence[Callable[[], _Read | None]], *, only_stale: bool = False) -> None:
        waiting: list[_Read] = []
        with progress(label, total=len(jobs)) as bar:
            for job in jobs:
                if (read := await self._call(job)) is None:
                    bar.advance()
                    continue
                waiting.append(read)
                if sum(len(each.chunks) or 1 for each in waiting) >= _CHUNKS_AT_ONCE:
                    await self._store(waiting, bar, only_stale)
                    waiting = []
            if waiting:
                await self._store(waiting, bar, only_stale)

    async def _store(self, batch: Sequence[_Read], bar: Bar, only_stale: bool) -> None:
        storage, space = self._storage, await self._embedding.space(self._driver)
        await self._call(storage.reading, partial(storage.check, space.embedder, space, whole=False))
        vectors = {text: vector for read in batch for text, vector in read.known.items()}
        wanted = dict.fromkeys(chunk.embedded for read in batch for chunk in read.chunks)
        missing = [text for text in wanted if text not in vectors]
        for start in range(0, len(missing), step := self._embedding.texts_at_once):
            texts = missing[start : start + step]
            vectors.update(zip(texts, await self._embedding.documents(texts, self._driver), strict=True))
            bar.advance(len(batch) * len(texts) / len(missing))
        drafts = [Draft(read.record, read.chunks, [vectors[chunk.embedded] for chunk in read.chunks]) for read in batch]
        await self._call(partial(storage.put, drafts, space, only_stale=only_stale))
        bar.advance(0 if missing else len(batch))
        self._report.embedded += len(missing) if space != Space() else 0
        for source in (read.record.source for read in batch):
            (self._report.updated if source in self._before else self._report.added).append(source)

    def _read(self, source: Source, order: Order) -> _Read | None:
        """A source in chunks, unless it is as it was or cannot be read."""
        old = self._before.get(source.key)
        try:
            record = self._describe(source, old, order)
            if old and (old.digest, old.recipe) == (record.digest, record.recipe):
                self._leave(old, record)
                return None
            document = _document(source, record, order)
        except Exception as error:
            self._report.failed[source.key] = _why(error, is_stored=old is not None)
            return None
        if document.notes:
            self._report.notes[source.key] = list(document.notes)
        chunks = self._chunks((section.text, section.where) for section in document.sections)
        earlier = old or self._by_digest.get(record.digest)  # A file that was moved or copied has its vectors too.
        known = self._storage.reading(partial(self._vectors_of, earlier.source)) if earlier else {}
        if earlier and any(chunk.embedded in known for chunk in chunks):
            record = record.labelled(earlier.labels)  # Text that stays keeps the labels that it came with.
        return _Read(record._replace(title=document.title, updated=self._clock()), chunks, known)

    def _leave(self, old: Record, seen: Record) -> None:
        self._report.unchanged.append(old.source)
        if (old.stat, old.labels) != (seen.stat, old.labels.union(seen.labels)):
            self._amended.append(old._replace(stat=seen.stat).labelled(seen.labels))

    def _read_stored(self, source: str) -> _Read | None:
        if (record := self._storage.records.get(source)) is None:
            return None
        if record.space == self._storage.space_id:
            self._report.unchanged.append(source)
            return None
        return _Read(record, self._chunks(chunk[:2] for chunk in self._storage.chunks(record)), {})

    def _describe(self, source: Source, old: Record | None, order: Order) -> Record:
        recipe = {"version": _RECIPE_VERSION, "chunk_tokens": self._chunk_tokens}
        if source.text is None:
            digest, seen = _fingerprint(source.key, old)
            twin = None if old and old.digest == digest else self._by_digest.get(digest)  # It was moved or copied.
            recipe |= remembered(order.options, *(record.recipe for record in (old, twin) if record))
        else:
            digest, seen = _digest_of(source.text), None
        name = old.name if old else source.name  # However it is reached later, it is cited the same.
        return Record(source.key, name, source.text is None, digest, seen, recipe, *order.labels_of(source))

    def _chunks(self, sections: Iterable[tuple[str, str]]) -> list[Chunk]:
        most, count = self._embedding.token_limit(self._chunk_tokens), self._embedding.count_tokens
        return [chunk for text, where in sections for chunk in chunks_of(text, where, most, count)]

    @cached_property
    def _by_digest(self) -> dict[bytes, Record]:
        return {record.digest: record for record in self._before.values()}

    def _vectors_of(self, source: str) -> dict[str, bytes]:
        storage = self._storage
        storage.check(self._embedding.name)
        if (record := storage.records.get(source)) is None:
            return {}
        return dict(zip((chunk.embedded for chunk in storage.chunks(record)), storage.vectors(record), strict=True))

    def _gone(self, paths: Sequence[str], sources: Mapping[str, Source]) -> tuple[list[str], list[str]]:
        """The stored files that are there no more: those of the folders in `paths`, and the others."""
        folders = [path for path in paths if os.path.isdir(path)]
        unseen = (source for source, record in self._before.items() if record.is_file and source not in sources)
        gone = set(filter(is_gone, unseen))
        within = {source for source in gone if any(is_within(source, folder) for folder in folders)}
        return sorted(within), sorted(gone - within)

    async def _call(self, fn: Callable[..., Any], *args: Any) -> Any:
        if (scope := current.get()) is not None:
            scope.check()  # A call that was stopped, or is overdue, writes no more.
        return await self._driver.call(partial(fn, *args), False)


def _fingerprint(path: str, old: Record | None) -> tuple[bytes, str | None]:
    """A file's digest, and what will show next time that it has not changed."""
    found = os.stat(path)
    if not stat.S_ISREG(found.st_mode):
        raise UsageError("It is not a regular file. Save its content as one.")
    seen = f"{found.st_size}/{found.st_mtime_ns}/{found.st_ctime_ns}"
    if old and old.stat == seen:
        return old.digest, seen
    is_settled = time.time() - max(found.st_mtime, found.st_ctime) > _SETTLED_SECONDS
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").digest(), seen if is_settled else None


def _digest_of(text: str | Document) -> bytes:
    parts = [text] if isinstance(text, str) else (f"{len(s.text)} {s.text}{s.where}\0" for s in text.sections)
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.encode(errors="surrogatepass"))
    return digest.digest()


def _document(source: Source, record: Record, order: Order) -> Document:
    if source.text is not None:
        return Document("", (Section(source.text, ""),)) if isinstance(source.text, str) else source.text
    choices = remembered({}, record.recipe)
    return read_document(
        source.key, password=order.options.get("password"), limits=order.options.get("limits"), **choices
    )


def _why(error: Exception, *, is_stored: bool) -> str:
    if isinstance(error, FileNotFoundError):
        why = "There is no such file or folder. Check the path; to ingest text itself, pass texts={name: text}."
    elif isinstance(error, OSError) and error.strerror:
        why = f"It cannot be read: {error.strerror}."
    else:
        why = describe(error)
    return f"{why} Its earlier version stays until it is removed." if is_stored else why
