"""Makes requests of one server, and repeats those that it is safe to.

All above this is written once, as coroutines that wait only through a `Link`. A `BlockingLink` never suspends them.
"""

from __future__ import annotations

import asyncio
import json
import random
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import httpx2

from lockgate.client.errors import ConnectionLost, ServerError, Unreachable
from lockgate.core.errors import UsageError
from lockgate.isolation.http.client import checked_url
from lockgate.isolation.http.guard import HttpError
from lockgate.isolation.http.transport import trust_store

TIMEOUT, RETRIES = 60.0, 5

_FIRST_SECONDS, _MOST_SECONDS = 0.25, 10.0
_PASSING = (502, 503, 504)
_MOST_DETAIL = 2000


class Link(ABC):
    """`retries` is how many failures in a row are put up with."""

    def __init__(self, url: str, api_key: str | None, headers: Mapping[str, str] | None, retries: int) -> None:
        self.url, self.retries = server_url(url), retries
        self._headers = {**(headers or {}), **({"X-Api-Key": api_key.strip()} if api_key else {})}
        if not all(fits_header(text) for pair in self._headers.items() for text in pair):
            # The library's own error would quote the key.
            raise UsageError("The key, or a header, has a character that HTTP cannot carry. Check how it was copied.")

    async def call(self, method: str, path: str, body: Any = None, *, repeatable: bool = True, **more: Any) -> Any:
        """The JSON of the answer. A request that is not `repeatable` is sent again only if it surely had no effect."""
        tries = Tries(self)
        while True:
            try:
                return await self.json_of(await self.open(method, path, body, **more))
            except (Unreachable, ConnectionLost, ServerError) as error:
                await tries.after(error, repeatable=repeatable)

    async def open(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        headers: Mapping[str, str] | None = None,
        params: Mapping[str, Any] | None = None,
    ) -> httpx2.Response:
        """One try. The answer is a success, and is yet to be read."""
        content = None if body is None else json.dumps(body, separators=(",", ":")).encode()
        headers = {**self._headers, **({"Content-Type": "application/json"} if content else {}), **(headers or {})}
        with self.failures():
            response = await self._send(method, self.url + path, content=content, headers=headers, params=params)
            if not response.is_success:
                raise _refusal(response, await self._read(response))
        return response

    async def json_of(self, response: httpx2.Response) -> Any:
        """Read an answer to its end."""
        with self.failures():
            body = await self._read(response)
        return parsed(body) if body.strip() else None

    @contextmanager
    def failures(self) -> Iterator[None]:
        """Turns the library's errors into ours."""
        try:
            yield
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout) as error:
            raise Unreachable(f"Cannot reach {self.url} ({_said(error)}). Check that its server runs.") from error
        except (httpx2.SSEError, httpx2.DecodingError) as error:
            raise senseless(str(error)) from None
        except httpx2.TransportError as error:
            raise ConnectionLost(f"The connection to {self.url} was lost ({_said(error)}).") from error

    @abstractmethod
    def events(self, response: httpx2.Response) -> AsyncGenerator[httpx2.ServerSentEvent, None]:
        """The events of an answer."""

    @abstractmethod
    async def drop(self, response: httpx2.Response) -> None:
        """Let go of an answer, read or not."""

    @abstractmethod
    async def sleep(self, seconds: float) -> None:
        """Wait."""

    @abstractmethod
    async def close(self) -> None:
        """Close the connections."""

    @abstractmethod
    async def _send(self, method: str, url: str, **parts: Any) -> httpx2.Response: ...

    @abstractmethod
    async def _read(self, response: httpx2.Response) -> bytes: ...


class AsyncLink(Link):
    """Waits on the running event loop."""

    def __init__(
        self, http: httpx2.AsyncClient, url: str, api_key: str | None, headers: Mapping[str, str] | None, retries: int
    ) -> None:
        super().__init__(url, api_key, headers, retries)
        self._http = http

    async def events(self, response: httpx2.Response) -> AsyncGenerator[httpx2.ServerSentEvent, None]:
        async for event in httpx2.EventSource(response, max_event_size=None):
            yield event

    async def drop(self, response: httpx2.Response) -> None:
        await response.aclose()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def close(self) -> None:
        await self._http.aclose()

    async def _send(self, method: str, url: str, **parts: Any) -> httpx2.Response:
        return await self._http.send(self._http.build_request(method, url, **parts), stream=True)

    async def _read(self, response: httpx2.Response) -> bytes:
        try:
            return await response.aread()
        finally:
            await response.aclose()


class BlockingLink(Link):
    """Blocks its thread."""

    def __init__(
        self, http: httpx2.Client, url: str, api_key: str | None, headers: Mapping[str, str] | None, retries: int
    ) -> None:
        super().__init__(url, api_key, headers, retries)
        self._http = http

    async def events(self, response: httpx2.Response) -> AsyncGenerator[httpx2.ServerSentEvent, None]:
        for event in httpx2.EventSource(response, max_event_size=None):
            yield event

    async def drop(self, response: httpx2.Response) -> None:
        response.close()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def close(self) -> None:
        self._http.close()

    async def _send(self, method: str, url: str, **parts: Any) -> httpx2.Response:
        return self._http.send(self._http.build_request(method, url, **parts), stream=True)

    async def _read(self, response: httpx2.Response) -> bytes:
        try:
            return response.read()
        finally:
            response.close()


class Tries:
    """Counts one request's failures."""

    def __init__(self, link: Link) -> None:
        self._link, self.failures, self._may_have_arrived = link, 0, False

    def arrived(self) -> None:
        """The server has the request, so no later failure may pass for its not having been sent."""
        self._may_have_arrived = True

    async def after(self, error: Unreachable | ConnectionLost | ServerError, *, repeatable: bool) -> None:
        """Wait until the next try, or raise if there is to be none."""
        status, asked = (error.status, error.retry_after or 0) if isinstance(error, ServerError) else (None, 0)
        is_unsure = isinstance(error, ConnectionLost) or status in _PASSING
        self._may_have_arrived |= is_unsure
        may_repeat = repeatable if is_unsure else status in (None, 429)
        if not may_repeat or self.failures >= self._link.retries or asked > _MOST_SECONDS:
            if isinstance(error, Unreachable) and self._may_have_arrived:
                raise ConnectionLost(f"The connection was lost, and could not be made again. {error}") from None
            raise error
        self.failures += 1
        usual = min(_FIRST_SECONDS * 2 ** (self.failures - 1), _MOST_SECONDS)
        await self._link.sleep(max(asked, usual * random.uniform(0.5, 1)))


def http_options(timeout: float) -> dict[str, Any]:
    """For a client of the application's own. Each open stream holds a connection, so those have no limit."""
    if not isinstance(timeout, int | float | None) or (timeout is not None and timeout <= 0):
        raise UsageError(f"A client's timeout must be seconds above 0, not {timeout!r}.")
    return {"timeout": timeout, "verify": trust_store(), "limits": httpx2.Limits(max_connections=None)}


def server_url(url: object) -> str:
    """A server's address, checked, to which a path can be added."""
    try:
        found = checked_url(url if isinstance(url, str) else "")
    except HttpError as error:
        raise UsageError(f"The server's address cannot be used. {error}") from None
    if found.query or found.fragment:
        raise UsageError("A server's address has no query or fragment. Write it as in http://127.0.0.1:8000.")
    return str(found).rstrip("/")


def path_to(*parts: object) -> str:
    """A path of which no part can reach another route."""
    for part in map(str, parts):
        if part in ("", ".", "..") or "/" in part:
            raise UsageError(f"{part!r} cannot be the id of a thread, a run or a request. Check it.")
    return "".join(f"/{quote(str(part), safe='')}" for part in parts)


def fits_header(text: str) -> bool:
    """Whether HTTP can carry `text` as it is."""
    return text.isascii() and text.isprintable()


def parsed(text: str | bytes) -> Any:
    """The server's JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise senseless("It is not JSON.") from None


def senseless(why: str) -> ServerError:
    """The error for a success that is not in the protocol."""
    return ServerError(200, f"That is not an answer of an agent server, so check the address. {why}")


def _refusal(response: httpx2.Response, body: bytes) -> ServerError:
    try:
        said = json.loads(body)
        detail = said.get("detail") or said["message"]
    except (ValueError, RecursionError, AttributeError, KeyError):
        detail = body.decode(errors="replace").strip() or response.reason_phrase
    if response.is_redirect:
        detail = "It redirects, and the key is not sent on. Use the address that it redirects to."
    wait = response.headers.get("retry-after", "")[:9]
    return ServerError(response.status_code, str(detail)[:_MOST_DETAIL], float(wait) if wait.isdecimal() else None)


def _said(error: Exception) -> str:
    return str(error).rstrip(".") or type(error).__name__
