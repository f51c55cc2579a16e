"""Sends one request through the OpenAI SDK. This is the only module that imports it."""

from __future__ import annotations

import asyncio
import ssl
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from functools import cache
from urllib.parse import parse_qsl, urlsplit

import httpx2
import openai

from lockgate.core.errors import describe
from lockgate.models.chat.endpoint import Endpoint
from lockgate.models.chat.faults import Fault
from lockgate.models.chat.reply import END_OF_STREAM
from lockgate.models.clients import client_for

# The caller's deadline bounds the whole call. This only lets a dead address be retried within it.
_TIMEOUT = httpx2.Timeout(None, connect=10)
# Runs have their own limit on concurrency. An idle connection outlasts the tool calls between two turns.
_POOL = httpx2.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=60)
_LAST_BYTES_SECONDS = 0.25
_NEUTRAL_HEADERS = ("Accept", "Content-Type", "User-Agent")


async def exchange(model: object, endpoint: Endpoint, body: str, max_retries: int) -> AsyncGenerator[str, None]:
    """Post `body` on a connection of `model`'s, and yield the answer's JSON documents. Every failure is a `Fault`."""
    try:
        client = await client_for(model, lambda: _client(endpoint, max_retries))
        response = await client.post(
            "/chat/completions",
            cast_to=httpx2.Response,
            content=body.encode(),
            options={"headers": _headers(client, endpoint)},
            stream=True,
        )
        async with aclosing(response), aclosing(_documents(response)) as documents:
            async for document in documents:
                yield document
    except openai.APIStatusError as error:
        raise Fault.reported(error.response.text, error.status_code) from None
    except openai.APIConnectionError as error:
        cause = error.__cause__ or error
        hung_up = isinstance(cause, httpx2.ReadError | httpx2.RemoteProtocolError)
        raise Fault("broken" if hung_up else "unreachable", _root_cause(cause)) from None
    except (openai.OpenAIError, httpx2.HTTPError, OSError) as error:
        raise Fault("broken", _root_cause(error)) from None


async def _documents(response: httpx2.Response) -> AsyncGenerator[str, None]:
    # The answer decides, not the request: some servers ignore "stream".
    if "text/event-stream" not in response.headers.get("content-type", "").lower():
        yield (await response.aread()).decode("utf-8-sig", "replace")
        return
    events = aiter(httpx2.EventSource(response, max_event_size=None))
    async for event in events:
        if event.event == "error":
            raise Fault.reported(event.data)
        if data := event.data.strip():
            yield data
        if data == END_OF_STREAM:
            break
    # Only a response that was read to its end leaves its connection fit for the next.
    with suppress(TimeoutError, httpx2.HTTPError, OSError):
        async with asyncio.timeout(_LAST_BYTES_SECONDS):
            async for _ in events:
                pass


def _client(endpoint: Endpoint, max_retries: int) -> openai.AsyncOpenAI:
    url = urlsplit(endpoint.url)
    try:
        return openai.AsyncOpenAI(
            # Given no key, the SDK would take OPENAI_API_KEY. `_headers` decides what is sent.
            api_key="unused",
            base_url=httpx2.URL(url._replace(query="", fragment="").geturl()),
            default_query=dict(parse_qsl(url.query)),
            max_retries=max_retries,
            timeout=_TIMEOUT,
            http_client=httpx2.AsyncClient(verify=_tls(), follow_redirects=False, limits=_POOL),
        )
    except (httpx2.InvalidURL, openai.OpenAIError, ImportError, OSError, ValueError) as error:
        # The error's text can quote a proxy's URL, password and all.
        raise Fault("setup", type(error).__name__) from None


def _headers(client: openai.AsyncOpenAI, endpoint: Endpoint) -> dict[str, str | openai.Omit]:
    """The key, and none of the headers that the SDK takes from OPENAI_* variables unless they belong."""
    withheld = [] if endpoint.ambient else [h for h in client.default_headers if h not in _NEUTRAL_HEADERS]
    headers: dict[str, str | openai.Omit] = dict.fromkeys(withheld, openai.omit)
    headers["Authorization"] = f"Bearer {endpoint.key}" if endpoint.key else openai.omit
    return headers


@cache
def _tls() -> ssl.SSLContext:
    """Loading certificates is most of the cost of a client, so all clients share one context."""
    return httpx2.create_ssl_context()


def _root_cause(error: BaseException) -> str:
    return str(error) or (_root_cause(error.__cause__) if error.__cause__ else describe(error))
