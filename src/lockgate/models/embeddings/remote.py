"""Embeddings from a provider. Addresses, keys, retries and errors are those of its chat models."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, ClassVar

from lockgate.core.counts import checked_count
from lockgate.core.errors import ModelError, UsageError
from lockgate.gate.embedding_calls import Embedded, embed_remotely
from lockgate.isolation.drivers import Driver
from lockgate.models.clients import client_for
from lockgate.models.embedder import Embedder, as_matrix
from lockgate.models.pricing import Tokens, estimate_tokens, price
from lockgate.models.remote.connection import ApiKey, Connection
from lockgate.models.remote.endpoint import Endpoint, Service
from lockgate.models.remote.faults import Fault
from lockgate.models.remote.services import AZURE, GEMINI, OLLAMA, OPENAI
from lockgate.models.remote.wire import Json, count, encode, objects, parse

# OpenAI takes 300,000 tokens in one request, and a token is never less than a byte.
_BATCH_BYTES = 300_000
_OPENAI_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


class OpenAIEmbedder(Embedder):
    """An embedding model at OpenAI, or on any server that has its /embeddings.

    `api_key`, `base_url`, `max_retries` and `headers` are as on `OpenAIChat`. `dimensions` asks for shorter
    vectors, and `batch_size` is the most texts in one request.
    """

    _provider: ClassVar[str] = "openai"
    _service: ClassVar[Service] = OPENAI

    def __init__(
        self,
        name: str,
        *,
        api_key: ApiKey = None,
        base_url: str | None = None,
        max_retries: int = 2,
        headers: Mapping[str, str] | None = None,
        dimensions: int | None = None,
        batch_size: int = 100,
    ) -> None:
        if not isinstance(name, str) or not re.fullmatch(r"[!-~]+", name):
            raise UsageError(f"{name!r} is not a model's name. Write '{self._provider}:NAME', with no spaces.")
        self.name, self._model = f"{self._provider}:{name}", name
        self._connection = Connection(
            self.name, self._service, api_key=api_key, base_url=base_url, max_retries=max_retries, headers=headers
        )
        self._batch_size = checked_count("batch_size", batch_size)
        self._dimensions = None if dimensions is None else checked_count("dimensions", dimensions)

    async def compute(self, texts: list[str], query: bool, driver: Driver) -> Any:
        send = partial(self._send, query)
        # Providers refuse an empty text, and the whole batch with it.
        batches = _batches([text or " " for text in texts], self._batch_size)
        parts = [await embed_remotely(self.name, send, True, batch, driver) for batch in batches]
        return [vector for part in parts for vector in part]

    def _request(self, texts: list[str], query: bool) -> tuple[str, Json]:
        """The path to post to, and the body."""
        shorter = {"dimensions": self._dimensions} if self._dimensions else {}
        return "/embeddings", {"model": self._model, "input": texts, "encoding_format": "float", **shorter}

    def _credentials(self, endpoint: Endpoint) -> dict[str, str]:
        is_openais = endpoint.ambient and self._service is OPENAI
        headers = {name: os.environ.get(variable, "") for name, variable in _OPENAI_HEADERS.items() if is_openais}
        return headers | {"Authorization": endpoint.key and f"Bearer {endpoint.key}"}

    def _read(self, answer: Json) -> tuple[list[Any], int]:
        """The vectors in the order of their texts, and the tokens that the server counted."""
        items = sorted(objects(answer.get("data")), key=lambda item: count(item, "index"))
        return [item.get("embedding") for item in items], count(answer, "usage", "prompt_tokens")

    async def _send(self, query: bool, texts: list[str], timeout: float) -> Embedded:
        endpoint = await self._connection.with_fresh_key()
        try:
            async with asyncio.timeout(timeout) as clock:
                answer = await self._post(endpoint, *self._request(texts, query), clock.when() or 0)
            vectors, tokens = self._read(answer)
        except Fault as fault:
            if fault.kind == "too_long":
                raise ModelError(f"{self.name} found a text too long. Split it, or lower batch_size.") from None
            raise fault.explain(self.name, endpoint, "text embeddings") from None
        except TimeoutError:
            raise Fault("timeout", f"{timeout:g} s").explain(self.name, endpoint, "text embeddings") from None
        tokens = tokens or sum(map(estimate_tokens, texts))
        prices = self._service.prices if endpoint.is_own else None
        cost = price(prices, self._model.removeprefix("models/"), Tokens(tokens, 0)) if prices else None
        return Embedded(as_matrix(vectors, len(texts), self.name).astype("float32"), tokens, cost)

    async def _post(self, endpoint: Endpoint, path: str, body: Json, ends: float) -> Json:
        client = await client_for(self, partial(_Client, endpoint))
        given = {"Content-Type": "application/json", **self._credentials(endpoint), **endpoint.headers}
        headers = {name.lower(): value for name, value in given.items() if value}
        retries = 0
        while True:
            try:
                return await client.post(endpoint.root.rstrip("/") + path, encode(body), headers)
            except Fault as fault:
                await self._connection.wait_after(fault, retries, ends)
            retries += 1


class AzureEmbedder(OpenAIEmbedder):
    """An embedding deployment on Azure OpenAI, by its name. The arguments are those of `OpenAIEmbedder`."""

    _provider, _service = "azure", AZURE


class OllamaEmbedder(OpenAIEmbedder):
    """An embedding model on an Ollama server. The arguments are those of `OpenAIEmbedder`."""

    _provider, _service = "ollama", OLLAMA


class GeminiEmbedder(OpenAIEmbedder):
    """An embedding model of the Gemini API. The arguments are those of `OpenAIEmbedder`. It needs no SDK."""

    _provider, _service = "gemini", GEMINI

    def _request(self, texts: list[str], query: bool) -> tuple[str, Json]:
        model = f"models/{self._model.removeprefix('models/')}"
        fields: Json = {"outputDimensionality": self._dimensions} if self._dimensions else {}
        if not re.match(r"models/gemini-embedding-[1-9]", model):  # These take no task type.
            fields["taskType"] = "RETRIEVAL_QUERY" if query else "RETRIEVAL_DOCUMENT"
        requests = [{"model": model, "content": {"parts": [{"text": text}]}, **fields} for text in texts]
        return f"/v1beta/{model}:batchEmbedContents", {"requests": requests}

    def _credentials(self, endpoint: Endpoint) -> dict[str, str]:
        return {"x-goog-api-key": endpoint.key}

    def _read(self, answer: Json) -> tuple[list[Any], int]:
        vectors = [item.get("values") for item in objects(answer.get("embeddings"))]
        return vectors, count(answer, "usageMetadata", "promptTokenCount")


class _Client:
    def __init__(self, endpoint: Endpoint) -> None:
        from lockgate.models.remote.transport import http_client, setting_up

        with setting_up():
            self._http = http_client(endpoint)

    async def close(self) -> None:
        await self._http.aclose()

    async def post(self, url: str, body: str, headers: Mapping[str, str]) -> Json:
        from lockgate.models.remote.transport import as_faults

        with as_faults(OSError):
            response = await self._http.post(url, content=body.encode(), headers=headers)
            response.raise_for_status()
        return parse(response.content.decode("utf-8-sig", "replace"))


def _batches(texts: list[str], most: int) -> Iterator[list[str]]:
    batch, size = list[str](), 0
    for text in texts:
        length = len(text.encode())
        if batch and (len(batch) == most or size + length > _BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(text)
        size += length
    yield batch
