"""Exact search by cosine, and how its scores are blended with those of keywords. Only this part needs numpy."""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from lockgate.core.errors import UsageError
from lockgate.core.extras import needs_extra

with needs_extra("knowledge", "Search by meaning"):
    import numpy as np
    from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]

NO_MATCH = -np.inf

_SMALLEST_BLOCK, _LARGEST_BLOCK = 16, 16_384
_LEAST_SPREAD = 0.2
_BELOW_AVERAGE = 0.01
# The best vector always leads in full, while only a text with all of the query's words does.
_WORDS_SHARE = 0.6


def unit_rows(vectors: Any, dims: int | None) -> Floats:
    """A copy of `vectors` as rows of length one, each of `dims` numbers if that is known."""
    try:
        rows = np.array(vectors, np.float32)
    except (TypeError, ValueError):
        rows = np.empty(0, np.float32)
    if rows.ndim != 2 or not rows.size or not np.isfinite(squares := np.einsum("ij,ij->i", rows, rows)).all():
        raise UsageError("Vectors must be lists of finite numbers, all of one length. Check what the embedder returns.")
    if dims not in (None, rows.shape[1]):
        raise UsageError(f"A vector has {rows.shape[1]} numbers, but those in the index have {dims}. Use one embedder.")
    rows /= np.sqrt(np.where(squares > 0, squares, 1))[:, None]
    return rows


class Vectors:
    """Rows that each belong to a slot. They are kept in blocks, so that growing never copies them."""

    def __init__(self, dims: int) -> None:
        self.dims = dims
        self._blocks: list[Floats] = []
        self._owners = array("I")
        self._room = 0

    def add(self, slots: Sequence[int], rows: Floats) -> None:
        """Append rows from `unit_rows`, one for each of `slots`."""
        self._owners.extend(slots)
        while len(rows):
            if not self._room:
                self._room = min(max(len(self._owners), _SMALLEST_BLOCK), _LARGEST_BLOCK)
                self._blocks.append(np.empty((self._room, self.dims), np.float32))
            taken, start = min(self._room, len(rows)), len(self._blocks[-1]) - self._room
            self._blocks[-1][start : start + taken] = rows[:taken]
            rows, self._room = rows[taken:], self._room - taken

    def kept(self, slots: Sequence[int], size: int) -> Vectors:
        """The rows of these slots, out of `size`, with the slots numbered afresh in this order."""
        moved = np.full(size, -1)
        moved[list(slots)] = range(len(slots))
        kept, owners = Vectors(self.dims), moved[np.array(self._owners)]
        for block in self._filled():
            own, owners = owners[: len(block)], owners[len(block) :]
            kept.add(own[own >= 0].tolist(), block[own >= 0])
        return kept

    def cosines(self, query: Floats, is_live: bytearray) -> Floats:
        """For each slot the cosine of its nearest row, or `NO_MATCH` if it has none or is not live."""
        cosines = np.full(len(is_live), NO_MATCH, np.float32)
        if self._blocks:
            # Not `@`, whose threads spin on after it and take the cores from the next query's embedding.
            products = np.concatenate([np.vecdot(block, query) for block in self._filled()])
            np.maximum.at(cosines, np.array(self._owners), products)
        cosines[np.array(is_live) == 0] = NO_MATCH
        return cosines

    def _filled(self) -> list[Floats]:
        return [*self._blocks[:-1], *(last[: len(last) - self._room] for last in self._blocks[-1:])]


def blend(keywords: Floats, cosines: Floats) -> Floats:
    """Mixes each slot's keyword score with how far its cosine is on the way from the average to the best.

    Adding up ranks would forget by how much a text leads, and so bury the only one that has a rare name or code.
    The average stands in for "unrelated", since each embedder has its own idea of that.
    """
    has_vector = cosines > NO_MATCH
    meaning = np.zeros_like(cosines)
    if len(known := cosines[has_vector]):
        average = known.mean()
        lead = (known - average) / max(known.max() - average, _LEAST_SPREAD)
        meaning[has_vector] = np.maximum(lead, lead * _BELOW_AVERAGE)
    return np.where(has_vector | (keywords > 0), _WORDS_SHARE * keywords + (1 - _WORDS_SHARE) * meaning, NO_MATCH)


def best_first(scores: Floats, floor: float, batch: int) -> Iterator[tuple[int, float]]:
    """Slots that score above `floor`, with their scores. It sorts a growing batch at a time, as they are wanted."""
    slots = np.flatnonzero(scores > floor)
    while len(slots):
        left = scores[slots]
        is_next = left >= (np.partition(left, -batch)[-batch] if batch < len(left) else floor)
        chosen = slots[is_next][np.argsort(-left[is_next], kind="stable")]
        yield from zip(chosen.tolist(), scores[chosen].tolist(), strict=True)
        slots, batch = slots[~is_next], batch * 16
