"""The HTTP under every SDK: one kind of client, one reader of events, and each failure as a `Fault`."""

from __future__ import annotations

import asyncio
import ssl
from collections.abc import AsyncGenerator, Callable, Collection, Iterator, Mapping
from contextlib import aclosing, contextmanager, suppress
from functools import cache
from typing import Any

import httpx2

from lockgate.core.errors import describe
from lockgate.models.remote.endpoint import Endpoint
from lockgate.models.remote.faults import Fault

# The caller's deadline bounds the whole call. This only lets a dead address be retried within it.
TIMEOUT = httpx2.Timeout(None, connect=10)
# Runs have their own limit on concurrency. An idle connection outlasts the tool calls between two turns.
_POOL = httpx2.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=60)
_LAST_BYTES_SECONDS = 0.25
_NEUTRAL_HEADERS = ("accept", "content-type", "user-agent", "anthropic-version")


def http_client(endpoint: Endpoint) -> httpx2.AsyncClient:
    """A client that follows no redirect, since the key would go along."""
    query = endpoint.query

    async def complete(request: httpx2.Request) -> None:
        request.extensions["timeout"] = TIMEOUT.as_dict()
        if query:
            request.url = request.url.copy_merge_params(query)

    hooks = {"request": [complete]}
    return httpx2.AsyncClient(verify=_tls(), follow_redirects=False, limits=_POOL, timeout=TIMEOUT, event_hooks=hooks)


@contextmanager
def setting_up() -> Iterator[None]:
    """Wraps the making of an SDK's client."""
    try:
        yield
    except Exception as error:
        # The error's text can quote a proxy's URL, password and all.
        raise Fault("setup", type(error).__name__) from None


@contextmanager
def as_faults(sdk_error: type[Exception]) -> Iterator[None]:
    """Wraps an exchange with a server. `sdk_error` is the base of the SDK's own errors."""
    try:
        yield
    except (sdk_error, httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
        raise _fault(error) from None


class Poster:
    """Posts JSON through OpenAI's or Anthropic's client, which have the same shape, and reads the answer itself.

    `make` is the client's class, `omit` its mark for a header to leave out, and `base_error` that of its errors.
    """

    def __init__(self, make: Callable[..., Any], omit: object, base_error: type[Exception], endpoint: Endpoint) -> None:
        self._omit, self._base_error = omit, base_error
        with setting_up():
            # Given no key, an SDK would look for one. `_headers` decides what is sent.
            self._sdk = make(api_key="unused", base_url=endpoint.root, max_retries=0, http_client=http_client(endpoint))

    async def close(self) -> None:
        """Close the connections."""
        await self._sdk.close()

    async def post(self, endpoint: Endpoint, path: str, body: str, last: Collection[str]) -> AsyncGenerator[str, None]:
        """The answer's JSON documents."""
        with as_faults(self._base_error):
            options = {"headers": self._headers(endpoint)}
            response = await self._sdk.post(
                path, cast_to=httpx2.Response, content=body.encode(), options=options, stream=True
            )
            async with aclosing(response), aclosing(documents_in(response, last)) as documents:
                async for document in documents:
                    yield document

    def _headers(self, endpoint: Endpoint) -> Mapping[str, object]:
        """The key, and none of the headers that the SDK takes from the environment unless they belong."""
        names = () if endpoint.ambient else self._sdk.default_headers
        headers = {name.lower(): (name, self._omit) for name in names if name.lower() not in _NEUTRAL_HEADERS}
        headers["authorization"] = "Authorization", f"Bearer {endpoint.key}" if endpoint.key else self._omit
        headers |= {name.lower(): (name, value) for name, value in endpoint.headers.items()}
        return dict(headers.values())


async def documents_in(response: httpx2.Response, last: Collection[str] = ()) -> AsyncGenerator[str, None]:
    """A response's body, or the data of each of its events. One whose name or data is in `last` ends a stream."""
    if not response.is_success:
        await response.aread()
        response.raise_for_status()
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
        if data in last or event.event in last:
            break
    # Only a response that was read to its end leaves its connection fit for the next.
    with suppress(TimeoutError, httpx2.HTTPError, OSError):
        async with asyncio.timeout(_LAST_BYTES_SECONDS):
            async for _ in events:
                pass


def _fault(error: BaseException) -> Fault:
    if isinstance(response := getattr(error, "response", None), httpx2.Response):
        body = response.text if response.is_closed else ""
        return Fault.reported(body, response.status_code, response.headers)
    cause = error if isinstance(error, httpx2.HTTPError) else error.__cause__ or error
    never_met = isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError | httpx2.InvalidURL)
    return Fault("unreachable" if never_met else "broken", _root_cause(cause))


@cache
def _tls() -> ssl.SSLContext:
    """Loading certificates is most of the cost of a client, so all clients share one context."""
    return httpx2.create_ssl_context()


def _root_cause(error: BaseException) -> str:
    return str(error) or (_root_cause(error.__cause__) if error.__cause__ else describe(error))
