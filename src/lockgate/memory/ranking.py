"""Orders a store's items for a query: by meaning alone, or by words and meaning together."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from lockgate.memory.entries import Address, Entry, Vector

if TYPE_CHECKING:
    from lockgate.memory.search import SearchIndex

Scored = tuple[Entry, float | None]


def by_meaning(entries: Iterable[Entry], query: Vector, known: Mapping[Address, float]) -> list[Scored]:
    """Entries by the cosine of their nearest vector, unless that is `known`: best first, then those with none."""

    def cosine(entry: Entry) -> float | None:
        own = (sum(map(operator.mul, query, vector)) for vector in _vectors(entry, len(query)))
        return known[entry.address] if entry.address in known else max(own, default=None)

    scored = [(entry, cosine(entry)) for entry in entries]
    return sorted(scored, key=lambda pair: math.inf if pair[1] is None else -pair[1])


class Ranker:
    """An index of words and vectors. It is built from `entries()` for the first search, and kept up after that."""

    def __init__(self, entries: Callable[[], Iterable[Entry]]) -> None:
        self._entries = entries
        self._index: SearchIndex[Address] | None = None
        self._dims = 0

    def reset(self) -> None:
        """Forget the index."""
        self._index = None

    def replace(self, old: Entry | None, new: Entry | None) -> None:
        """Follow a change of one item."""
        if self._index is None or (old and new and (old.origin, old.version) == (new.origin, new.version)):
            return
        if old:
            self._index.remove(old.address)
        if new:
            self._add(self._index, new)

    def search(
        self,
        words: str,
        vector: Vector | None,
        limit: int,
        where: Callable[[Address], bool],
        known: Mapping[Address, float],
    ) -> list[tuple[Address, float]]:
        """The best items that have one of the words, a vector to compare or a `known` cosine, with their scores."""
        if self._index is None or (vector is not None and len(vector) != self._dims):
            from lockgate.memory.search import SearchIndex

            index = SearchIndex[Address]()
            self._index, self._dims = None, len(vector or ())
            for entry in self._entries():
                self._add(index, entry)
            self._index = index
        hits = self._index.search(words, vector, limit=limit, where=where, known=known)
        return [(hit.key, hit.score) for hit in hits]

    def _add(self, index: SearchIndex[Address], entry: Entry) -> None:
        if entry.value is not None and entry.is_indexed:
            index.add(entry.address, "\n".join([entry.key, *_words(entry.value, set())]), _vectors(entry, self._dims))


def _vectors(entry: Entry, dims: int) -> list[Vector]:
    """Those of another length are from another embedder, and say nothing about this query."""
    return [vector for vector in entry.vectors if len(vector) == dims]


def _words(value: Any, seen: set[int]) -> Iterator[str]:
    if isinstance(value, Mapping | list | tuple | set | frozenset):
        if id(value) not in seen:
            seen.add(id(value))
            for part in value.values() if isinstance(value, Mapping) else value:
                yield from _words(part, seen)
    elif not isinstance(value, bool | bytes | None):
        yield str(value)
