"""A knowledge base's use of its embedder, and how it tells that embedder from another."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from lockgate.core.errors import UsageError
from lockgate.isolation.drivers import Driver
from lockgate.models.pricing import estimate_tokens

if TYPE_CHECKING:
    from lockgate.models.embeddings import Embedder, Vectors

_PROBE = "The quick brown fox paid invoice 2041 in Zurich, and asked for a refund a month later."
# A provider's vectors for one text vary a little from call to call.
_MOST_DRIFT = 0.1
# A provider is best asked seldom. A local model gains nothing by that, and the progress bar would stand still.
_TEXTS_PER_CALL, _TEXTS_PER_LOCAL_CALL = 256, 32


class EmbedderChanged(UsageError):
    """A knowledge base holds the vectors of another embedder than the one that it is used with."""


class Space(NamedTuple):
    """What made a set of vectors: the embedder's name, and its vector for a fixed text.

    The name alone would miss a function, or a served model, that has changed. With no name there are no vectors.
    """

    embedder: str | None = None
    probe: bytes = b""

    def fits(self, other: Space) -> bool:
        """Whether the vectors of the two can be compared."""
        if self.embedder != other.embedder or len(self.probe) != len(other.probe):
            return False
        own, theirs = (struct.unpack(f"<{len(space.probe) // 2}e", space.probe) for space in (self, other))
        return math.dist(own, theirs) < _MOST_DRIFT


class Embedding:
    """An embedder or, for False, none. Vectors are stored as 16-bit floats, which rank as well in half the room."""

    def __init__(self, spec: object) -> None:
        self._embedder: Embedder | None = None
        self._space: Space | None = None
        self.texts_at_once = _TEXTS_PER_CALL
        if spec is not False:
            from lockgate.models.embeddings import LocalEmbedder, resolve_embedder

            self._embedder = resolve_embedder(spec)
            if isinstance(self._embedder, LocalEmbedder):
                self.texts_at_once = _TEXTS_PER_LOCAL_CALL
        self.name = self._embedder.name if self._embedder else None

    def token_limit(self, wanted: int) -> int:
        """`wanted`, or less if the embedder would cut that off."""
        return min(wanted, (self._embedder and self._embedder.token_limit()) or wanted)

    def count_tokens(self, text: str) -> int:
        """The length of a text, to the embedder."""
        return self._embedder.count_tokens(text) if self._embedder else estimate_tokens(text)

    async def space(self, driver: Driver) -> Space:
        """The space of its vectors. Finding out takes one call."""
        if self._space is None:
            self._space = Space(self.name, *await self.documents([_PROBE], driver))
        return self._space

    async def documents(self, texts: Sequence[str], driver: Driver) -> list[bytes]:
        """The vector of each text, as it is stored."""
        if self._embedder is None:
            return [b""] * len(texts)
        return [row.tobytes() for row in (await self._embedder.embed(texts, driver)).astype("<f2")]

    async def query(self, text: str, driver: Driver) -> Vectors | None:
        """The vector to search with."""
        return (await self._embedder.embed([text], driver, query=True)).reshape(-1) if self._embedder else None


def as_rows(stored: bytes, count: int) -> Any:
    """`count` stored vectors, joined, as a matrix."""
    import numpy as np

    return np.frombuffer(stored, "<f2").reshape(count, -1)
