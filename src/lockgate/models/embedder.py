"""What an embedder is to the rest of Lockgate. Naming one needs no extra, so numpy is imported on use."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

from lockgate.core.errors import ModelError, WrongType
from lockgate.core.extras import needs_extra
from lockgate.isolation.drivers import ASYNC, SYNC, Driver, finish
from lockgate.models.pricing import estimate_tokens

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Vectors: TypeAlias = "NDArray[np.float32]"


class Embedder(ABC):
    """Turns texts into float32 vectors of length one. It needs the extra `knowledge`.

    Vectors can be compared only if their embedders share a `name`. For one of your own, give `resolve_embedder` a
    function, or an object with `embed_documents` and `embed_query`.
    """

    name: str = "embedder"
    """What a policy, the audit trail and a knowledge base know it by."""

    def embed_documents(self, texts: Iterable[str]) -> Vectors:
        """One row for each text that is to be found."""
        return finish(self.embed(texts, SYNC))

    async def aembed_documents(self, texts: Iterable[str]) -> Vectors:
        """`embed_documents`, for async code."""
        return await self.embed(texts, ASYNC)

    def embed_query(self, text: str) -> Vectors:
        """The vector of a text to search with."""
        return finish(self.embed([text], SYNC, query=True)).reshape(-1)

    async def aembed_query(self, text: str) -> Vectors:
        """`embed_query`, for async code."""
        return (await self.embed([text], ASYNC, query=True)).reshape(-1)

    async def embed(self, texts: Iterable[str], driver: Driver, *, query: bool = False) -> Vectors:
        """One row for each text, for logic that is written once for both drivers.

        :meta private:
        """
        with needs_extra("knowledge", "Search by meaning"):
            import numpy as np

        given = _checked(texts)
        if not given:
            return np.empty((0, 0), np.float32)
        rows = {text: row for row, text in enumerate(dict.fromkeys(given))}
        vectors = as_matrix(await self.compute(list(rows), query, driver), len(rows), self.name)
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        units: Vectors = (vectors / np.where(lengths > 0, lengths, 1)).astype(np.float32)
        return units if len(rows) == len(given) else units[[rows[text] for text in given]]

    def token_limit(self) -> int | None:
        """How many tokens of a document are embedded, if that is known. The rest are cut off."""
        return None

    def count_tokens(self, text: str) -> int:
        """The length of a text to this embedder, or an estimate of it."""
        return estimate_tokens(text)

    @abstractmethod
    async def compute(self, texts: list[str], query: bool, driver: Driver) -> Any:
        """A vector of any length for each of these distinct texts. Wait only through `driver`.

        :meta private:
        """

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"


def as_matrix(returned: Any, count: int, name: str) -> NDArray[np.float64]:
    """What an embedder returned, if that is `count` vectors of one size."""
    import numpy as np

    try:
        matrix = np.asarray(returned if hasattr(returned, "__len__") else list(returned), np.float64)
    except (TypeError, ValueError, OverflowError):
        matrix = np.empty(0)
    if matrix.ndim != 2 or len(matrix) != count or not matrix.size or not np.isfinite(matrix).all():
        raise ModelError(
            f"{name} was given {count} text{'s' * (count != 1)}, and did not return as many vectors. "
            "An embedder must return one list of finite numbers for each text, all of one size."
        )
    return matrix


def _checked(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
        raise WrongType(f"Give a list of texts to embed, not a {type(texts).__name__}. For one text, use embed_query.")
    given = list(texts)
    for text in given:
        if not isinstance(text, str):
            raise WrongType(f"Only text can be embedded, not a {type(text).__name__}. Turn it into a string first.")
    # Half a surrogate pair, as a badly decoded file leaves, can be neither tokenized nor sent.
    return [text if text.isascii() else text.encode(errors="replace").decode() for text in given]
