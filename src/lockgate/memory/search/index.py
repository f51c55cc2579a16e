"""The index that stores and knowledge bases rank with: keywords, vectors, or both at once."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache
from importlib.util import find_spec
from itertools import islice
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from lockgate.core.errors import UsageError
from lockgate.memory.search.keywords import Keywords
from lockgate.memory.search.terms import pack_terms, query_terms

if TYPE_CHECKING:
    from lockgate.memory.search.vectors import Floats, Vectors

K = TypeVar("K", bound=Hashable)

_WORTH_NUMPY = 500
"""With fewer texts than this, plain Python is done before numpy is imported."""


class Hit(NamedTuple, Generic[K]):
    """What a search found."""

    key: K
    score: float


class SearchIndex(Generic[K]):
    """Keys, each with the words of a text and any number of vectors. It keeps no text. Threads may share it.

    A change that is interrupted, as by Ctrl-C, may be half made: build a new index then.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._keys: list[K] = []
        self._is_live = bytearray()
        self._slots: dict[K, int] = {}
        self._keywords = Keywords()
        self._vectors: Vectors | None = None

    def __len__(self) -> int:
        return len(self._slots)

    def add(self, key: K, text: str = "", vectors: Any = ()) -> None:
        """Index `key` by a text and a list of vectors, in place of what it had."""
        terms = pack_terms(text)
        with self._lock:
            rows = self._unit_rows(vectors) if len(vectors) else None
            self._keywords.add(terms)
            self._admit([key], rows, len(vectors))

    def extend(self, keys: Sequence[K], terms: Sequence[bytes], vectors: Any = None) -> None:
        """`add` in bulk. Each key has the result of `pack_terms`, and one row of `vectors` if there are any."""
        if len(terms) != len(keys) or (vectors is not None and len(vectors) != len(keys)):
            raise UsageError(f"There are {len(keys)} keys, so there must be as many terms and vectors.")
        with self._lock:
            rows = self._unit_rows(vectors) if keys and vectors is not None else None
            if len(keys) >= _WORTH_NUMPY and _has_numpy():
                self._keywords.add_with_numpy(terms)
            else:
                for packed in terms:
                    self._keywords.add(packed)
            self._admit(keys, rows, 1)

    def remove(self, key: K) -> None:
        """Forget `key`, if it is there."""
        with self._lock:
            self._retire(key)
            self._tidy()

    def search(
        self,
        text: str | None = None,
        vector: Any = None,
        *,
        limit: int = 10,
        where: Callable[[K], bool] | None = None,
        known: Mapping[K, float] | None = None,
    ) -> list[Hit[K]]:
        """The best keys that `where` accepts, best first, and among equals in the order added.

        By `text` alone, a key needs one of its words. By `vector` alone, the score is the cosine.
        `where` is asked in order of rank, and only until there are enough hits.
        `known` has the cosines of keys whose vectors are kept elsewhere.
        """
        terms = query_terms(text or "")
        with self._lock:
            if limit <= 0 or not self._slots:
                return []
            ranked = self._rank(terms, vector, limit, known or {})
            wanted = (pair for pair in ranked if where is None or where(self._keys[pair[0]]))
            return [Hit(self._keys[slot], score) for slot, score in islice(wanted, limit)]

    def _rank(
        self, terms: dict[int, int], vector: Any, limit: int, known: Mapping[K, float]
    ) -> Iterable[tuple[int, float]]:
        if known or (vector is not None and self._vectors is not None):
            from lockgate.memory.search.vectors import NO_MATCH, Vectors, best_first, blend

            query = self._unit_rows([vector])[0]
            cosines = (self._vectors or Vectors(len(query))).cosines(query, self._is_live)
            if given := {self._slots[key]: cosine for key, cosine in known.items() if key in self._slots}:
                cosines[list(given)] = list(given.values())
            scores = blend(self._keywords.scores_with_numpy(terms), cosines) if terms else cosines
            return best_first(scores, NO_MATCH, limit)
        if len(self._keys) >= _WORTH_NUMPY and _has_numpy():
            from lockgate.memory.search.vectors import best_first

            return best_first(self._keywords.scores_with_numpy(terms), 0, limit)
        return sorted(self._keywords.scores(terms).items(), key=lambda pair: (-pair[1], pair[0]))

    def _unit_rows(self, vectors: Any) -> Floats:
        from lockgate.memory.search.vectors import unit_rows

        return unit_rows(vectors, self._vectors.dims if self._vectors else None)

    def _admit(self, keys: Sequence[K], rows: Floats | None, rows_per_key: int) -> None:
        """Give `keys` the slots that the keywords have just taken."""
        slots = range(len(self._keys), len(self._keys) + len(keys))
        self._keys += keys
        self._is_live += b"\1" * len(keys)
        for key, slot in zip(keys, slots, strict=True):
            self._retire(key)
            self._slots[key] = slot
        if rows is not None:
            from lockgate.memory.search.vectors import Vectors

            self._vectors = self._vectors or Vectors(rows.shape[1])
            self._vectors.add([slot for slot in slots for _ in range(rows_per_key)], rows)
        self._tidy()

    def _retire(self, key: K) -> None:
        if (slot := self._slots.pop(key, None)) is not None:
            self._is_live[slot] = 0
            self._keywords.remove(slot)

    def _tidy(self) -> None:
        """Free the room of removed keys once they are the majority, which keeps the cost of each one constant."""
        if len(self._keys) <= 2 * len(self._slots):
            return
        slots = list(self._slots.values())
        self._keywords.keep(slots)
        self._vectors = self._vectors.kept(slots, len(self._keys)) if self._vectors and slots else None
        self._keys, self._is_live = list(self._slots), bytearray(b"\1" * len(slots))
        self._slots = {key: slot for slot, key in enumerate(self._keys)}


@cache
def _has_numpy() -> bool:
    return find_spec("numpy") is not None
