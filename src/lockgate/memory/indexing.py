"""Search by meaning: turns values and queries into vectors of length one."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any, Required, TypedDict

from lockgate.core.errors import UsageError
from lockgate.core.store import Fields
from lockgate.isolation.drivers import Driver
from lockgate.memory.checks import check_settings
from lockgate.memory.entries import Vector
from lockgate.memory.paths import check_paths, texts_at


class IndexConfig(TypedDict, total=False):
    """How a store embeds its items, to search them by meaning."""

    embed: Required[Any]
    """A function from texts to vectors, an object with `embed_documents` and `embed_query`, or "provider:model"."""
    dims: int
    """The length of a vector. The default is that of the first."""
    fields: list[str] | None
    """The paths to embed in a value, such as `pages[*].text`. The default, `$`, is all of it."""


class Index:
    """Calls the application's embedder, and checks what it returns."""

    def __init__(self, config: IndexConfig) -> None:
        from lockgate.models.embeddings import Embedder, resolve_embedder
        from lockgate.models.embeddings.adapted import Adapted

        check_settings("index", config, IndexConfig.__annotations__)
        embed = config.get("embed")
        self._embedder = resolve_embedder(embed) if isinstance(embed, str | Embedder) else Adapted(embed)
        self._needs_numpy = not isinstance(self._embedder, Adapted)
        self._dims, self._fields = config.get("dims"), config.get("fields") or ["$"]
        check_paths(self._fields)

    def texts(self, value: Mapping[str, Any], fields: Fields) -> list[str]:
        """What to embed of a value: `fields`, or with None the index's own, or with False nothing."""
        if fields is False:
            return []
        paths = self._fields if fields is None else fields
        check_paths(paths)
        return [text for path in paths for text in texts_at(value, path)]

    async def embed_documents(self, texts: Iterable[str], driver: Driver) -> dict[str, Vector]:
        """The vector of each text, from one call."""
        distinct = list(dict.fromkeys(texts))
        return dict(zip(distinct, await self._embed(distinct, False, driver), strict=True)) if distinct else {}

    async def embed_query(self, query: str, driver: Driver) -> Vector:
        """The vector of a query."""
        return (await self._embed([query], True, driver))[0]

    async def _embed(self, texts: list[str], query: bool, driver: Driver) -> list[Vector]:
        if self._needs_numpy:
            return self._vectors(await self._embedder.embed(texts, driver, query=query), len(texts))
        return self._vectors(await self._embedder.compute(texts, query, driver), len(texts))

    def _vectors(self, returned: Any, count: int) -> list[Vector]:
        try:
            vectors = [tuple(map(float, vector)) for vector in returned]
        except (TypeError, ValueError, OverflowError):
            vectors = []
        if len(vectors) != count or not all(vector and all(map(math.isfinite, vector)) for vector in vectors):
            raise UsageError(f"`embed` must return one list of finite numbers for each text, and it was given {count}.")
        self._dims = self._dims or len(vectors[0])
        for vector in vectors:
            if len(vector) != self._dims:
                raise UsageError(
                    f"`embed` gave a vector of {len(vector)} numbers, but `dims` is {self._dims!r}. Make them agree."
                )
        return [_unit(vector) for vector in vectors]


def _unit(vector: Vector) -> Vector:
    length = math.hypot(*vector) or 1.0
    return tuple([number / length for number in vector])
