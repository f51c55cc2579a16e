"""Sends one request through the google-genai SDK. This is the only module that imports it."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

import httpx2
from google.genai import Client, errors, types
from google.genai.client import DebugConfig
from pydantic import ValidationError

from lockgate.core.errors import UsageError, did_you_mean
from lockgate.models.remote.endpoint import Endpoint
from lockgate.models.remote.faults import Fault
from lockgate.models.remote.transport import as_faults, documents_in, http_client, setting_up
from lockgate.models.remote.wire import Json

# Otherwise the SDK sets out to run tools itself.
_ONE_REQUEST = {"automatic_function_calling": {"disable": True}}


class GeminiClient:
    """The SDK's client, on our connections, and deaf to the variables that would send it to another server."""

    def __init__(self, endpoint: Endpoint) -> None:
        with setting_up():
            self._http = http_client(endpoint)
            self._http.event_hooks["response"].append(_take_over)
            options = types.HttpOptions(base_url=endpoint.root, api_version="v1beta", httpx_async_client=self._http)
            live = DebugConfig(client_mode=None)
            self._sdk = Client(vertexai=False, api_key="unused", http_options=options, debug_config=live)

    async def close(self) -> None:
        """Close the connections."""
        self._sdk.close()
        await self._sdk.aio.aclose()
        await self._http.aclose()

    async def generate(
        self, endpoint: Endpoint, *, model: str, contents: Any, config: Json, stream: bool
    ) -> AsyncGenerator[str, None]:
        """The answer's JSON documents."""
        headers = {"x-goog-api-key": endpoint.key or "unused", **endpoint.headers}
        settings = _checked(config | _ONE_REQUEST | {"http_options": {"headers": headers}})
        with as_faults(errors.APIError):
            response = await self._send(stream, model=model, contents=contents, config=settings)
            async with aclosing(response), aclosing(documents_in(response)) as documents:
                async for document in documents:
                    yield document

    async def _send(self, stream: bool, **request: Any) -> httpx2.Response:
        try:
            if stream:
                await anext(await self._sdk.aio.models.generate_content_stream(**request))
            else:
                await self._sdk.aio.models.generate_content(**request)
        except _Answered as answered:
            return answered.response
        except ValueError as error:
            raise UsageError(
                f"The Gemini SDK refused the request: {error} Check the model's name and settings."
            ) from None
        raise Fault("no_reply")


class _Answered(Exception):
    def __init__(self, response: httpx2.Response) -> None:
        self.response = response


async def _take_over(response: httpx2.Response) -> None:
    """Take a response before the SDK reads it, as for the other providers.

    The SDK's reader cannot be closed midway, so after a stop it would leave the model writing.
    """
    ours = httpx2.Response(response.status_code, headers=response.headers, stream=response.stream)
    ours.request, response.stream = response.request, httpx2.ByteStream(b"")
    raise _Answered(ours)


def _checked(config: Json) -> types.GenerateContentConfig:
    try:
        return types.GenerateContentConfig.model_validate(config)
    except ValidationError as error:
        first = error.errors()[0]
        name, known = ".".join(map(str, first["loc"])), types.GenerateContentConfig.model_fields
        raise UsageError(
            f"Gemini cannot take the setting {name!r}: {first['msg']}.{did_you_mean(name, known.keys() - {name})} "
            "Use the fields of google.genai.types.GenerateContentConfig."
        ) from None
