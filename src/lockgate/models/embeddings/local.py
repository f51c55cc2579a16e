"""Embeddings from an ONNX model in this process. No text leaves the machine."""

from __future__ import annotations

import os
import threading
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from lockgate.core.counts import checked_count
from lockgate.core.errors import UsageError
from lockgate.core.extras import needs_extra
from lockgate.isolation.drivers import Driver
from lockgate.models.embedder import Embedder, Vectors
from lockgate.models.hub.pins import DEFAULT_EMBEDDER
from lockgate.models.hub.source import Source

if TYPE_CHECKING:
    from lockgate.models.embeddings.encoder import Encoder

_loading = threading.Lock()
_loaded: dict[Source, Encoder] = {}


class LocalEmbedder(Embedder):
    """A sentence encoder with ONNX weights that runs on this machine's CPU. It loads at first use.

    `name` is "ORG/NAME", "ORG/NAME@REVISION" or a folder. `pooling`, `max_tokens` and the prefixes default to what
    its sentence-transformers files say, or else to mean pooling, 512 tokens and no prefix. A text is cut off after
    `max_tokens`.
    """

    def __init__(
        self,
        name: str | os.PathLike[str] = DEFAULT_EMBEDDER,
        *,
        pooling: Literal["mean", "cls"] | None = None,
        max_tokens: int | None = None,
        query_prefix: str | None = None,
        document_prefix: str | None = None,
    ) -> None:
        if pooling not in (None, "mean", "cls"):
            raise UsageError(f"pooling must be 'mean' or 'cls', not {pooling!r}.")
        if max_tokens is not None:
            checked_count("max_tokens", max_tokens, 3)
        if not isinstance(query_prefix, str | None) or not isinstance(document_prefix, str | None):
            raise UsageError("query_prefix and document_prefix must be strings, such as 'query: '.")
        self._source, self._pooling, self._max_tokens = Source.parse(name), pooling, max_tokens
        self._query_prefix, self._document_prefix = query_prefix, document_prefix
        # Whatever changes a document's vector is part of the name.
        chosen = {"pooling": pooling, "max_tokens": max_tokens, "document_prefix": document_prefix}
        self.name = f"hf:{self._source}" + "".join(f" {k}={v!r}" for k, v in chosen.items() if v is not None)

    def load(self) -> None:
        """Download the model if need be, check it and load it, rather than at first use. A process does so once."""
        self._encoder()

    def token_limit(self) -> int:
        return self._encoder().room(self._max_tokens) - self.count_tokens(self._prefix(query=False))

    def count_tokens(self, text: str) -> int:
        return self._encoder().count(text)

    async def compute(self, texts: list[str], query: bool, driver: Driver) -> Any:
        return await driver.call(partial(self._encode, texts, query), False)

    def _encode(self, texts: list[str], query: bool) -> Vectors:
        prefix = self._prefix(query)
        return self._encoder().encode([prefix + text for text in texts], self._pooling, self._max_tokens)

    def _prefix(self, query: bool) -> str:
        given = self._query_prefix if query else self._document_prefix
        return self._encoder().prefix(query) if given is None else given

    def _encoder(self) -> Encoder:
        if (encoder := _loaded.get(self._source)) is None:
            with needs_extra("knowledge", f"The embedder {self.name}"), _loading:
                from lockgate.models.embeddings.encoder import Encoder

                encoder = _loaded[self._source] = _loaded.get(self._source) or Encoder(self._source)
        return encoder
