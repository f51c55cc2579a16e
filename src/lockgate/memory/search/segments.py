"""The postings of many texts that came at once, in a few numpy arrays: quick to build, and compact."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lockgate.memory.search.terms import MAX_COUNT, split_terms


class Segment:
    """Postings, sorted by their terms."""

    def __init__(self, terms: NDArray[np.uint32], postings: NDArray[np.uint32]) -> None:
        is_first = np.ones(len(terms), bool)
        is_first[1:] = terms[1:] != terms[:-1]
        starts = np.flatnonzero(is_first)
        self._terms, self._edges, self._postings = terms[starts], np.append(starts, len(terms)), postings

    def __len__(self) -> int:
        return len(self._postings)

    def postings(self, term: int) -> bytes:
        """Those of one term, as the bytes of an array."""
        at = self._terms.searchsorted(np.uint32(term))
        if at == len(self._terms) or self._terms[at] != term:
            return b""
        return self._postings[self._edges[at] : self._edges[at + 1]].tobytes()

    def kept(self, slots: Sequence[int], size: int) -> Segment:
        """The postings of these slots, out of `size`, with the slots numbered afresh in this order."""
        moved = np.full(size, -1, np.int32)
        moved[list(slots)] = range(len(slots))
        owners = moved[self._postings >> 8]
        stays, terms = owners >= 0, np.repeat(self._terms, np.diff(self._edges))
        return Segment(terms[stays], owners[stays].astype(np.uint32) << 8 | self._postings[stays] & MAX_COUNT)


def segment_of(packed: Sequence[bytes], first_slot: int) -> tuple[Segment, list[int]]:
    """A segment of texts with these terms, and the length of each. One sort groups all their postings."""
    hashes, counts = zip(*map(split_terms, packed), strict=True)
    sizes, all_counts = np.array(list(map(len, counts))), np.frombuffer(b"".join(counts), np.uint8)
    totals = np.zeros(len(all_counts) + 1, np.uint32)
    np.cumsum(all_counts, out=totals[1:])
    lengths = np.diff(totals[np.append(0, sizes.cumsum())])
    slots = np.arange(first_slot, first_slot + len(packed), dtype=np.uint32)
    pairs = np.empty((len(all_counts), 2), "<u4")
    pairs[:, 0] = np.repeat(slots << 8, sizes) | all_counts
    pairs[:, 1] = np.frombuffer(b"".join(hashes), "<u4")
    pairs.reshape(-1).view("<u8").sort()
    return Segment(pairs[:, 1], pairs[:, 0].astype(np.uint32)), lengths.tolist()
