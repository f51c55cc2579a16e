"""The application's own function or object, or one of LangChain's, as an `Embedder`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from lockgate.core.errors import WrongType
from lockgate.gate.embedding_calls import Embedded, Send, embed_remotely
from lockgate.gate.secrets.models import learn_keys
from lockgate.isolation.drivers import ASYNC, SYNC, Driver, finish, is_async_callable
from lockgate.models.embedder import Embedder
from lockgate.models.pricing import estimate_tokens

_IN_PROCESS = ("langchain_core", "langchain_huggingface")


class Adapted(Embedder):
    """Calls a function from texts to vectors, or an object with `embed_documents` and `embed_query`.

    `compute` needs no numpy, so a store can use one in the base install.
    """

    def __init__(self, inner: Any) -> None:
        if isinstance(inner, type):
            raise WrongType(f"{inner.__name__} is a class. Give an instance of it as the embedder.")
        self._is_object = all(callable(getattr(inner, name, None)) for name in ("embed_documents", "embed_query"))
        if not (self._is_object or callable(inner)):
            raise WrongType(
                f"A value of type {type(inner).__name__} is not an embedder. Give a string such as 'openai:NAME', a "
                "function from a list of texts to a list of vectors, or an object with embed_documents and embed_query."
            )
        self._inner, self.name = inner, _name_of(inner)
        self._owner = getattr(function := _unwrapped(inner), "__self__", function)
        # Application code is trusted, but LangChain's integrations send their texts to a provider.
        packages = {base.__module__.partition(".")[0] for base in type(self._owner).__mro__}
        self._is_remote = any(name.startswith("langchain") and name not in _IN_PROCESS for name in packages)

    async def compute(self, texts: list[str], query: bool, driver: Driver) -> Any:
        if not self._is_remote:
            return await self._call(texts, query, driver)
        learn_keys(self._owner)

        async def send(safe: list[str], timeout: float) -> Embedded:
            # In a tuple, since to the gate None would mean that the request has yet to be made.
            return Embedded((await self._call(safe, query, driver),), sum(map(estimate_tokens, safe)))

        sender: Send = (lambda *args: finish(send(*args))) if driver is SYNC else send
        (vectors,) = await embed_remotely(self.name, sender, driver is not SYNC, texts, driver)
        return vectors

    async def _call(self, texts: list[str], query: bool, driver: Driver) -> Any:
        if not self._is_object:
            return await _result(self._inner, list(texts), driver)
        if query:
            return [await _result(self._method("embed_query", driver), text, driver) for text in texts]
        return await _result(self._method("embed_documents", driver), list(texts), driver)

    def _method(self, name: str, driver: Driver) -> Any:
        return (driver is ASYNC and getattr(self._inner, f"a{name}", None)) or getattr(self._inner, name)


async def _result(fn: Callable[[Any], Any], argument: object, driver: Driver) -> Any:
    return await driver.result_of(partial(fn, argument), is_async_callable(fn))


def _unwrapped(inner: Any) -> Any:
    return _unwrapped(inner.func) if isinstance(inner, partial) else inner


def _name_of(inner: Any) -> str:
    """A name that is the same in every process, and that tells two models of one class apart."""
    inner = _unwrapped(inner)
    own = getattr(inner, "__qualname__", type(inner).__qualname__)
    named = (getattr(inner, field, None) for field in ("model", "model_name", "model_id", "name"))
    model = next((value for value in named if isinstance(value, str) and value), None)
    return f"{own}:{model}" if model else str(own)
