"""An inverted index that scores by BM25. It works without numpy, and is far quicker in bulk with it.

Texts are numbered from 0 as they come; the number is their slot. A posting is a slot and a count in one integer.
"""

from __future__ import annotations

import math
import struct
from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from lockgate.memory.search.terms import MAX_COUNT, split_terms

if TYPE_CHECKING:
    from lockgate.memory.search.segments import Segment
    from lockgate.memory.search.vectors import Floats

_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75
_GONE = -1


class Keywords:
    """Scores are scaled by the query: a text of average length that has each of its terms once scores 1."""

    def __init__(self) -> None:
        self._postings: defaultdict[int, array[int]] = defaultdict(partial(array, "I"))
        self._segments: list[Segment] = []
        self._lengths = array("i")
        self._count = self._total_length = 0

    def add(self, packed: bytes) -> None:
        """Give the next slot to a text with these terms."""
        hashes, counts = split_terms(packed)
        slot = len(self._lengths)
        self._take_slots([sum(counts)])
        for term, count in zip(struct.unpack(f"<{len(counts)}I", hashes), counts, strict=True):
            self._postings[term].append(slot << 8 | count)

    def add_with_numpy(self, packed: Sequence[bytes]) -> None:
        """`add` for many texts."""
        from lockgate.memory.search.segments import segment_of

        segment, lengths = segment_of(packed, len(self._lengths))
        self._segments.append(segment)
        self._take_slots(lengths)

    def remove(self, slot: int) -> None:
        """Leave a text out of all scores. Its postings stay until `keep`."""
        self._count -= 1
        self._total_length -= self._lengths[slot]
        self._lengths[slot] = _GONE

    def keep(self, slots: Sequence[int]) -> None:
        """Drop all but these slots, and number them afresh in this order."""
        moved = {old: new << 8 for new, old in enumerate(slots)}
        for term, postings in list(self._postings.items()):
            if staying := [moved[each >> 8] | each & MAX_COUNT for each in postings if each >> 8 in moved]:
                self._postings[term] = array("I", staying)
            else:
                del self._postings[term]
        self._segments = [left for segment in self._segments if (left := segment.kept(slots, len(self._lengths)))]
        self._lengths = array("i", [self._lengths[slot] for slot in slots])

    def scores(self, terms: Mapping[int, int]) -> dict[int, float]:
        """By slot, the score of each text that has any of the terms, which come with their weights."""
        scores: defaultdict[int, float] = defaultdict(float)
        lengths, full_score = self._lengths, 0.0
        for term, weight in terms.items():
            live = [each for each in self._postings_of(term) if lengths[each >> 8] != _GONE]
            full_score += (worth := weight * self._rarity(len(live)))
            for each in live:
                scores[each >> 8] += worth * self._weight(each & MAX_COUNT, lengths[each >> 8])
        return {slot: score / full_score for slot, score in scores.items()}

    def scores_with_numpy(self, terms: Mapping[int, int]) -> Floats:
        """`scores`, as an array with 0 for the other slots."""
        import numpy as np

        lengths = np.array(self._lengths).astype(np.float32)
        scores, full_score = np.zeros(len(lengths), np.float32), 0.0
        for term, weight in terms.items():
            postings = np.frombuffer(self._postings_of(term), np.uint32)
            if self._count < len(lengths):
                postings = postings[lengths[postings >> 8] != _GONE]
            full_score += (worth := weight * self._rarity(len(postings)))
            if len(postings):
                slots, counts = (postings >> 8).astype(np.intp), (postings & MAX_COUNT).astype(np.float32)
                scores[slots] += worth * self._weight(counts, lengths[slots])
        scores /= full_score or 1.0
        return scores

    def _postings_of(self, term: int) -> array[int]:
        postings = array("I", b"".join([segment.postings(term) for segment in self._segments]))
        postings.extend(self._postings.get(term, ()))
        return postings

    def _take_slots(self, lengths: Sequence[int]) -> None:
        self._lengths.extend(lengths)
        self._count += len(lengths)
        self._total_length += sum(lengths)

    def _rarity(self, holders: int) -> float:
        return math.log(1 + (self._count - holders + 0.5) / (holders + 0.5))

    def _weight(self, count: Any, length: Any) -> Any:
        """What a term adds that occurs `count` times in a text of this length. Takes numbers or arrays."""
        stretch = 1 - _LENGTH_WEIGHT + length * (_LENGTH_WEIGHT * self._count / self._total_length)
        return count * (_SATURATION + 1) / (count + _SATURATION * stretch)
