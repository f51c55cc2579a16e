"""The models that speak Chat Completions."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from contextlib import aclosing
from decimal import Decimal
from functools import cached_property
from typing import Any

from lockgate.core.errors import UsageError
from lockgate.core.model import AsyncModel, ModelReply, ModelRequest
from lockgate.isolation.drivers import SYNC, finish
from lockgate.models.chat.endpoint import Endpoint, ollama_endpoint, openai_endpoint
from lockgate.models.chat.faults import Fault
from lockgate.models.chat.reply import ReplyAssembler
from lockgate.models.chat.request import build_body, checked_settings, encode
from lockgate.models.pricing import Tokens, price


class OpenAIChat(AsyncModel):
    """A model at OpenAI, or on any server that speaks its Chat Completions protocol.

    `base_url` defaults to OPENAI_BASE_URL and `api_key` to OPENAI_API_KEY, both read at the first
    call. That key is not sent to a different server that `base_url` names. Every other keyword, such
    as `temperature` or `max_tokens`, and every item of `extra_body`, is a field of each request.
    """

    _provider = "openai"
    _locate = staticmethod(openai_endpoint)

    def __init__(
        self,
        name: str,
        *,
        api_key: str | None = None,
        base_url: str | None = None,
        max_retries: int = 2,
        extra_body: Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        if not isinstance(name, str) or not name or not name.isprintable() or name != name.strip():
            raise UsageError(
                f"{name!r} is not a model's name. Write '{self._provider}:NAME', with no space around NAME."
            )
        if type(max_retries) is not int or max_retries < 0:
            raise UsageError(f"max_retries must be a whole number, 0 or more, not {max_retries!r}.")
        if not isinstance(api_key, str | None) or not isinstance(base_url, str | None):
            raise UsageError("api_key and base_url must be strings. Leave one out to use its default.")
        self.name = f"{self._provider}:{name}"
        self._model = name
        self._api_key = api_key
        self._base_url = base_url
        self._max_retries = max_retries
        self._settings = checked_settings({**settings, **(extra_body or {})})

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._model!r})"

    def complete(self, request: ModelRequest) -> ModelReply:
        """Get one reply, or raise `ModelError`. This also works inside a running event loop."""
        # An event loop gives the call a true deadline. A socket's timeout starts again with every byte.
        reply: ModelReply = finish(SYNC.call(lambda: self.acomplete(request), True))
        return reply

    async def acomplete(self, request: ModelRequest) -> ModelReply:
        """Get one reply, or raise `ModelError`."""
        endpoint = self._endpoint
        body = build_body(self._model, request, self._settings, for_openai=endpoint.is_openai)
        try:
            reply = await self._receive(encode(body), request)
            message = reply.message(request.messages)
            tokens = reply.tokens(prompt=encode([body["messages"], body.get("tools", [])]))
        except Fault as fault:
            raise fault.explain(self.name, endpoint) from None
        return ModelReply(message, tokens.input, tokens.output, self._cost(reply.model, tokens))

    @cached_property
    def _endpoint(self) -> Endpoint:
        return self._locate(self._base_url, self._api_key)

    async def _receive(self, body: str, request: ModelRequest) -> ReplyAssembler:
        from lockgate.models.chat.transport import exchange

        reply = ReplyAssembler()
        deadline = asyncio.timeout(request.timeout)
        try:
            async with deadline, aclosing(exchange(self, self._endpoint, body, self._max_retries)) as documents:
                async for document in documents:
                    if (text := reply.add(document)) and request.on_text is not None:
                        request.on_text(text)
        except TimeoutError:
            if not deadline.expired():
                raise  # It came from on_text.
            raise Fault("timeout", f"{request.timeout:g} s") from None
        return reply

    def _cost(self, served_by: str, tokens: Tokens) -> Decimal | None:
        if not self._endpoint.is_openai:
            return None
        # An alias can point at a snapshot with its own price, or at one too new for the table.
        cost = price("openai", served_by, tokens) if served_by else None
        return price("openai", self._model, tokens) if cost is None else cost


class OllamaChat(OpenAIChat):
    """A model on an Ollama server. `base_url` defaults to OLLAMA_HOST; OPENAI_API_KEY is never sent."""

    _provider = "ollama"
    _locate = staticmethod(ollama_endpoint)
