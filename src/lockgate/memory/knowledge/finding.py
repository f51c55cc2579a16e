"""Keeps a search index in step with a stored knowledge base, and turns its hits into passages."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import Any

from lockgate.core.labels import CLEAN, Labels
from lockgate.memory.knowledge.chunking import Chunk
from lockgate.memory.knowledge.citations import marker_for
from lockgate.memory.knowledge.embedding import Space, as_rows
from lockgate.memory.knowledge.results import Passage
from lockgate.memory.knowledge.storage import PAGE, Record, Storage, terms_of
from lockgate.memory.search import TERMS_VERSION, SearchIndex

# Larger batches need more memory on the way, and smaller ones leave a search more places to look.
_CHUNKS_AT_ONCE = 8_192


class Finder:
    """The index holds terms and vectors. Only the text of a search's results is read and decrypted."""

    def __init__(self, storage: Storage, *, has_vectors: bool) -> None:
        self.storage, self._has_vectors = storage, has_vectors
        self._clear()

    def find(self, query: str, vector: Any, space: Space, limit: int) -> tuple[list[Passage], Labels]:
        """The best passages, and the labels of their documents."""
        return self.storage.reading(partial(self._find, query, vector, space, limit))

    def _find(self, query: str, vector: Any, space: Space, limit: int) -> tuple[list[Passage], Labels]:
        storage = self.storage
        if self._has_vectors:
            storage.check(space.embedder, space)
        if self._epoch is not storage.epoch:
            self._catch_up()
        hits = self._index.search(query, vector, limit=limit)
        records = [storage.records[hit.key[0]] for hit in hits]
        places = [divmod(hit.key[1], PAGE) for hit in hits]
        pages = storage.pages([record.keys("text")[page] for record, (page, _) in zip(records, places, strict=True)])
        passages = [
            _passage(record, Chunk(*page[row]), hit.score)
            for hit, record, page, (_, row) in zip(hits, records, pages, places, strict=True)
        ]
        return passages, reduce(Labels.union, (record.labels for record in records), CLEAN)

    def _clear(self) -> None:
        self._index: SearchIndex[tuple[str, int]] = SearchIndex()
        self._indexed: dict[str, Record] = {}
        self._epoch: object = None

    def _catch_up(self) -> None:
        records = self.storage.records
        stale = [
            old for source, old in self._indexed.items() if old.version != getattr(records.get(source), "version", "")
        ]
        if 2 * len(stale) > len(self._indexed):  # Starting again is quicker, and the vectors may have another size.
            self._clear()
            stale = []
        try:
            for old in stale:
                for number in range(self._indexed.pop(old.source).chunks):
                    self._index.remove((old.source, number))
        except BaseException:
            self._clear()
            raise
        for batch in _batches([records[source] for source in sorted(records.keys() - self._indexed.keys())]):
            self._add(batch)
        self._epoch = self.storage.epoch

    def _add(self, records: Sequence[Record]) -> None:
        pages = self.storage.pages([key for record in records for key in record.keys("index")])
        keys = [(record.source, number) for record in records for number in range(record.chunks)]
        if all(page["terms_version"] == TERMS_VERSION for page in pages):
            terms = [packed for page in pages for packed in page["terms"]]
        else:
            terms = [terms_of(record, chunk) for record in records for chunk in self.storage.chunks(record)]
        vectors = None
        if self._has_vectors and keys:
            vectors = as_rows(b"".join([page.pop("vectors") for page in pages]), len(keys))
        try:
            self._index.extend(keys, terms, vectors)
            self._indexed.update((record.source, record) for record in records)
        except BaseException:  # An index that was interrupted may be half changed.
            self._clear()
            raise


def _batches(records: Sequence[Record]) -> Iterator[Sequence[Record]]:
    start = size = 0
    for end, record in enumerate(records, 1):
        size += record.chunks
        if size >= _CHUNKS_AT_ONCE or end == len(records):
            yield records[start:end]
            start, size = end, 0


def _passage(record: Record, chunk: Chunk, score: float) -> Passage:
    marker = marker_for(record.name, chunk.where, chunk.text)
    return Passage(marker, record.name, chunk.where, chunk.text, record.source, record.title, score)
