"""Makes a request through the guard: redirects are checked one by one, and time and size are capped."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from lockgate.isolation.http.guard import Guard, HttpError

if TYPE_CHECKING:
    import httpx2

MAX_BYTES = 5_000_000
TIMEOUT = 30.0

_CONNECT_SECONDS = 10.0
_MAX_URL = 8_000
_HEADERS = {"User-Agent": "Lockgate/1 (an agent's tool)", "Accept-Encoding": "gzip"}
_HARMLESS = ("accept", "accept-language")


@dataclass(frozen=True, slots=True)
class Reply:
    """An answer. `url` is where it came from in the end, and `is_cut` that `body` is only its start.

    It `is_internal` if any host on the way was not public. A request that changes something has done so once a status
    has come, so if its body then cannot be read, that too is only cut.
    """

    url: str
    status: int
    headers: Mapping[str, str]
    body: bytes
    charset: str | None
    is_cut: bool
    is_internal: bool

    @property
    def media_type(self) -> str:
        """The `Content-Type`, without its parameters."""
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()


def open_client(
    guard: Guard,
    *,
    headers: Mapping[str, str] | None = None,
    max_bytes: int = MAX_BYTES,
    timeout: float | None = TIMEOUT,
) -> httpx2.AsyncClient:
    """A guarded client, for a library that wants one. It follows no redirect, and `timeout` is for each read."""
    import httpx2

    from lockgate.isolation.http.transport import GuardedTransport

    return httpx2.AsyncClient(
        transport=GuardedTransport(guard, max_bytes),
        headers={**_HEADERS, **(headers or {})},
        timeout=httpx2.Timeout(timeout, connect=_CONNECT_SECONDS),
        trust_env=False,
    )


async def request(
    guard: Guard,
    method: str,
    url: str,
    *,
    headers: Mapping[str, str] | None = None,
    body: bytes | None = None,
    redirects: int = 5,
    may_follow: Callable[[str], bool] = lambda url: True,
    max_bytes: int = MAX_BYTES,
    timeout: float = TIMEOUT,
) -> Reply:
    """Make one request, all within `timeout`. Any status is an answer; anything else raises `HttpError`.

    Only a GET follows `redirects`: a body goes where it was approved to go, or nowhere. A redirect that it
    does not follow, as to a URL that `may_follow` refuses, is the answer.
    """
    import httpx2

    target = checked_url(url)
    try:
        async with asyncio.timeout(timeout), open_client(guard, max_bytes=max_bytes, timeout=None) as client:
            hops = redirects if method == "GET" else 0
            return await _follow(client, method, target, dict(headers or {}), body, hops, may_follow)
    # The cause tells the gate whether an action may have happened.
    except TimeoutError as error:
        raise HttpError(f"{target.host} gave no whole answer within {timeout:g} seconds.") from error
    except httpx2.LocalProtocolError:  # Its text would quote the header, which may hold a key.
        raise HttpError("The request has a header that HTTP cannot carry, so it was not sent.") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
        raise HttpError(f"The request to {target.host} failed ({str(error) or type(error).__name__}).") from error


def checked_url(url: str) -> httpx2.URL:
    """A URL that means to this client what it looks like to a person. Raises `HttpError`."""
    import httpx2

    if len(url) > _MAX_URL:
        raise HttpError(f"The URL is longer than {_MAX_URL:,} characters. Shorten it.")
    try:
        parsed = httpx2.URL(url.strip())
        is_whole = parsed.scheme in ("http", "https") and bool(parsed.host)
    except (httpx2.InvalidURL, UnicodeError) as error:
        raise HttpError(f"That is not a valid URL ({error}).") from None
    if not is_whole:
        raise HttpError("Give a whole URL that starts with https:// or http://.")
    if parsed.userinfo or b"%" in parsed.raw_host or b"\\" in parsed.raw_host:
        raise HttpError("A URL with a user name, a password or escapes in its host hides where it leads. Remove them.")
    return parsed


async def _follow(
    client: httpx2.AsyncClient,
    method: str,
    url: httpx2.URL,
    headers: dict[str, str],
    body: bytes | None,
    hops: int,
    may_follow: Callable[[str], bool],
) -> Reply:
    from lockgate.isolation.http.transport import IS_INTERNAL, PUBLIC_ONLY

    was_internal = was_public = False
    for _ in range(hops + 1):
        client.cookies.clear()
        extensions = {PUBLIC_ONLY: was_public}
        async with client.stream(method, url, headers=headers, content=body, extensions=extensions) as response:
            is_internal: bool = response.extensions[IS_INTERNAL]
            was_internal, was_public = was_internal or is_internal, was_public or not is_internal
            is_redirect = hops and response.has_redirect_location
            onward = checked_url(str(url.join(response.headers["location"]))) if is_redirect else None
            if onward is None or not may_follow(str(onward)):
                data, is_cut = await _read(response)
                charset = response.charset_encoding
                return Reply(str(url), response.status_code, response.headers, data, charset, is_cut, was_internal)
        if (onward.scheme, onward.raw_host, onward.port) != (url.scheme, url.raw_host, url.port):
            headers = {name: value for name, value in headers.items() if name.lower() in _HARMLESS}
        url = onward
    raise HttpError(f"The page redirects more than {hops} times, so it was given up.")


async def _read(response: httpx2.Response) -> tuple[bytes, bool]:
    import httpx2

    from lockgate.isolation.http.transport import TooLarge

    data = bytearray()
    try:
        async for chunk in response.aiter_bytes():
            data += chunk
    except (HttpError, httpx2.HTTPError) as error:
        if response.request.method == "GET" and not isinstance(error, TooLarge):
            raise
        return bytes(data), True
    return bytes(data), False
