"""The application's own function or object, or one of LangChain's, as an `Embedder`."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from lockgate.gate.embedding_calls import Embedded, embed_remotely
from lockgate.gate.secrets.models import learn_keys
from lockgate.isolation.drivers import ASYNC, SYNC, Driver, finish, is_async_callable
from lockgate.models.embedder import Embedder, as_matrix
from lockgate.models.pricing import estimate_tokens

_IN_PROCESS = ("langchain_core", "langchain_huggingface")


def has_methods(candidate: object) -> bool:
    """Whether an object embeds as LangChain's do."""
    return all(callable(getattr(candidate, name, None)) for name in ("embed_documents", "embed_query"))


class Adapted(Embedder):
    """Calls a function from texts to vectors, or an object with `embed_documents` and `embed_query`."""

    def __init__(self, inner: Any) -> None:
        self._inner, self._is_object = inner, has_methods(inner)
        self.name = _name_of(inner)
        # Application code is trusted, but LangChain's integrations send their texts to a provider.
        packages = {base.__module__.partition(".")[0] for base in type(inner).__mro__}
        self._is_remote = any(name.startswith("langchain") and name not in _IN_PROCESS for name in packages)

    async def compute(self, texts: list[str], query: bool, driver: Driver) -> Any:
        if not self._is_remote:
            return await self._call(texts, query, driver)
        learn_keys(self._inner)

        async def send(safe: list[str], timeout: float) -> Embedded:
            vectors = as_matrix(await self._call(safe, query, driver), len(safe), self.name)
            return Embedded(vectors, sum(map(estimate_tokens, safe)))

        if driver is SYNC:
            return await embed_remotely(self.name, lambda *args: finish(send(*args)), False, texts, driver)
        return await embed_remotely(self.name, send, True, texts, driver)

    async def _call(self, texts: list[str], query: bool, driver: Driver) -> Any:
        if not self._is_object:
            return await _result(self._inner, list(texts), driver)
        if query:
            return [await _result(self._method("embed_query", driver), text, driver) for text in texts]
        return await _result(self._method("embed_documents", driver), list(texts), driver)

    def _method(self, name: str, driver: Driver) -> Any:
        return (driver is ASYNC and getattr(self._inner, f"a{name}", None)) or getattr(self._inner, name)


async def _result(fn: Callable[[Any], Any], argument: object, driver: Driver) -> Any:
    result = await driver.call(partial(fn, argument), is_async_callable(fn))
    # A lambda around an async function does not look async until it is called.
    return await driver.call(lambda: result, True) if inspect.isawaitable(result) else result


def _name_of(inner: Any) -> str:
    """A name that is the same in every process, and that tells two models of one class apart."""
    while isinstance(inner, partial):
        inner = inner.func
    own = getattr(inner, "__qualname__", type(inner).__qualname__)
    named = (getattr(inner, field, None) for field in ("model", "model_name", "model_id", "name"))
    model = next((value for value in named if isinstance(value, str) and value), None)
    return f"{own}:{model}" if model else str(own)
