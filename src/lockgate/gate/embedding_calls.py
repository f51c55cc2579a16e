"""A request for embeddings from a provider as an operation for the gate. To policy and limits it is a model call."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from lockgate.core.errors import CallRefused
from lockgate.core.labels import CLEAN
from lockgate.core.redaction.known import redact
from lockgate.gate import scope as scopes
from lockgate.gate.gate import perform
from lockgate.gate.ledger import DEFAULTS
from lockgate.gate.model_calls import reply_in_time
from lockgate.gate.operation import Kept, Operation
from lockgate.gate.scope import Scope, SubScope
from lockgate.isolation.drivers import Driver
from lockgate.journal.codec import PLAIN


class Embedded(NamedTuple):
    """A provider's vectors, one a text, and what they used. `cost` is in US dollars, or None if it is unknown."""

    vectors: Any
    tokens: int
    cost: Decimal | None = None


Send = Callable[[list[str], float], Embedded | Awaitable[Embedded]]
"""Sends texts to a provider, within a number of seconds."""


async def embed_remotely(name: str, send: Send, is_async: bool, texts: Sequence[str], driver: Driver) -> Any:
    """The vectors of `texts`, which leave without their secrets. Within a run, the request passes the gate."""
    if scopes.is_worker:
        raise CallRefused(scopes.BEYOND_THE_GATE.format(f"The embedder {name}"))
    if (scope := scopes.current.get()) is None:
        safe = [redact(text) for text in texts]
        return (await driver.call(lambda: send(safe, DEFAULTS["model_timeout"]), is_async)).vectors
    # Vectors are too bulky to record, so a task that is entered again asks again, and that is one more effect.
    # These have a scope of their own, so that the task's later effects keep their numbers.
    with SubScope(scope, scope.next_key()) as own:
        while (vectors := await perform(_EmbeddingCall(name, send, is_async, texts), own, driver)) is None:
            pass
    return vectors


class _EmbeddingCall(Operation):
    category = "model"
    call = b"embed"

    def __init__(self, name: str, send: Send, is_async: bool, texts: Sequence[str]) -> None:
        self.name, self._send, self._is_async, self._texts = name, send, is_async, texts

    async def execute(self, body: SubScope, driver: Driver) -> Any:
        safe, timeout = [redact(text) for text in self._texts], body.account.cap("model_timeout")
        return await reply_in_time(self.name, lambda: self._send(safe, timeout), self._is_async, body, driver)

    def keep(self, value: Embedded, scope: Scope) -> Kept:
        usage = (value.tokens, 0, None if value.cost is None else str(value.cost))
        return Kept(value.vectors, PLAIN.encode({"embedded": len(self._texts)}, "a count of texts"), CLEAN, usage)

    def replay(self, encoded: bytes | None, scope: Scope) -> None:
        return None
