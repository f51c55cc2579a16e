"""Search by meaning: turns values and queries into vectors of length one."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, Required, TypedDict

from lockgate.core.errors import UsageError
from lockgate.core.extras import needs_extra
from lockgate.core.store import Fields
from lockgate.isolation.drivers import ASYNC, Driver, is_async_callable
from lockgate.memory.checks import check_settings
from lockgate.memory.entries import Vector
from lockgate.memory.paths import check_paths, texts_at


class IndexConfig(TypedDict, total=False):
    """How a store embeds. `dims` is the length of a vector, and `fields` are paths into a value.

    `embed` is "provider:model", a function, sync or async, from a list of texts to a list of vectors, or an
    object with `embed_documents` and `embed_query`.
    """

    embed: Required[Any]
    dims: int
    fields: list[str] | None


class Index:
    """Calls the application's embedder, and checks what it returns."""

    def __init__(self, config: IndexConfig) -> None:
        check_settings("index", config, IndexConfig.__annotations__)
        self._embedder, self._dims = config.get("embed"), config.get("dims")
        if isinstance(self._embedder, str):
            self._embedder = _named(self._embedder)
        self._fields = config.get("fields") or ["$"]
        check_paths(self._fields)
        self._is_object = all(hasattr(self._embedder, name) for name in ("embed_documents", "embed_query"))
        if not self._is_object and not callable(self._embedder):
            raise UsageError(
                f"`embed` cannot be a {type(self._embedder).__name__}. Pass a function from a list of texts to a "
                "list of vectors, or an object with embed_documents and embed_query."
            )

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
        if not distinct:
            return {}
        returned = await _call(self._method("embed_documents", driver), list(distinct), driver)
        return dict(zip(distinct, self._vectors(returned, len(distinct)), strict=True))

    async def embed_query(self, query: str, driver: Driver) -> Vector:
        """The vector of a query."""
        if not self._is_object:
            return (await self.embed_documents([query], driver))[query]
        return self._vectors([await _call(self._method("embed_query", driver), query, driver)], 1)[0]

    def _method(self, name: str, driver: Driver) -> Any:
        if not self._is_object:
            return self._embedder
        return (driver is ASYNC and getattr(self._embedder, f"a{name}", None)) or getattr(self._embedder, name)

    def _vectors(self, returned: Any, count: int) -> list[Vector]:
        try:
            vectors = [tuple(map(float, vector)) for vector in returned]
        except (TypeError, ValueError):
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


def _named(name: str) -> Any:
    with needs_extra("knowledge", "An embedder that is given by name"):
        from lockgate.models.embeddings import resolve_embedder
    return resolve_embedder(name)


def _unit(vector: Vector) -> Vector:
    length = math.hypot(*vector) or 1.0
    return tuple([number / length for number in vector])


async def _call(fn: Callable[[Any], Any], argument: object, driver: Driver) -> Any:
    result = await driver.call(partial(fn, argument), is_async_callable(fn))
    # A lambda around an async function does not look async until it is called.
    return await driver.call(lambda: result, True) if inspect.isawaitable(result) else result
