"""Sends each request to an address that the guard has checked, and bounds what comes back."""

from __future__ import annotations

import ssl
from collections.abc import AsyncIterator
from functools import lru_cache

import httpx2

from lockgate.isolation.http.guard import AddressRefused, Guard, HttpError, is_public

IS_INTERNAL = "lockgate_is_internal"
"""The extension in which a response says whether it came from a host that is not public."""

PUBLIC_ONLY = "lockgate_public_only"
"""The extension with which a request keeps away from internal hosts, also from those that are named."""

_MOST_ADDRESSES = 4


class TooLarge(HttpError):
    """A body outgrew its cap, before or after it was decompressed."""


class GuardedTransport(httpx2.AsyncBaseTransport):
    """Uses no proxy, since that would resolve the name again. Bodies come out decompressed."""

    def __init__(self, guard: Guard, max_bytes: int) -> None:
        self._guard, self._max_bytes = guard, max_bytes
        # Connections are pooled by address. One whose certificate was checked for a name must serve no other.
        self._pools: dict[str, httpx2.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url = request.url
        host, port = url.raw_host.decode("ascii"), port_of(url)
        if url.scheme not in ("http", "https") or not host or not 0 < port < 2**16:
            raise HttpError("Only http and https URLs with a host can be requested, as in https://example.com/page.")
        addresses = await self._guard.addresses(host, port)
        is_internal = not all(map(is_public, addresses))
        if is_internal and request.extensions.get(PUBLIC_ONLY):
            raise AddressRefused(f"A public site redirected to the internal host {host}, which was not followed.")
        if (pool := self._pools.get(host)) is None:
            pool = self._pools[host] = httpx2.AsyncHTTPTransport(verify=trust_store())
        *others, last = addresses[:_MOST_ADDRESSES]
        for address in others:
            try:
                return self._bounded(await pool.handle_async_request(_pinned(request, str(address))), is_internal)
            except (httpx2.ConnectError, httpx2.ConnectTimeout):
                continue  # Nothing was sent.
        return self._bounded(await pool.handle_async_request(_pinned(request, str(last))), is_internal)

    async def aclose(self) -> None:
        while self._pools:
            await self._pools.popitem()[1].aclose()

    def _bounded(self, raw: httpx2.Response, is_internal: bool) -> httpx2.Response:
        headers = httpx2.Headers(raw.headers)
        if headers.pop("content-encoding", None):
            headers.pop("content-length", None)
        body, extensions = _Body(raw, self._max_bytes), {**raw.extensions, IS_INTERNAL: is_internal}
        return httpx2.Response(raw.status_code, headers=headers, stream=body, extensions=extensions)


class _Body(httpx2.AsyncByteStream):
    def __init__(self, raw: httpx2.Response, max_bytes: int) -> None:
        self._raw, self._max_bytes = raw, max_bytes

    async def __aiter__(self) -> AsyncIterator[bytes]:
        # Layer upon layer can swell between the decoders, where nothing counts it.
        if len(self._raw.headers.get_list("content-encoding", split_commas=True)) > 1:
            raise HttpError("The answer is compressed several times over, so it was not read.")
        room = self._max_bytes
        async for chunk in self._raw.aiter_bytes():
            yield chunk[:room]
            room -= len(chunk)
            if room < 0:
                raise TooLarge(f"The answer is larger than the limit of {self._max_bytes:,} bytes.")

    async def aclose(self) -> None:
        await self._raw.aclose()


def port_of(url: httpx2.URL) -> int:
    """The port that a URL leads to."""
    return url.port if url.port is not None else 443 if url.scheme == "https" else 80


@lru_cache(maxsize=1)
def trust_store() -> ssl.SSLContext:
    """The system's certificates, or those that `SSL_CERT_FILE` or `SSL_CERT_DIR` names."""
    return httpx2.create_ssl_context()


def _pinned(request: httpx2.Request, address: str) -> httpx2.Request:
    """The request, aimed at an address. Its `Host` header and the name on the certificate stay those of its URL."""
    extensions = {**request.extensions, "sni_hostname": request.url.raw_host.decode("ascii").removesuffix(".")}
    url = request.url.copy_with(host=address)
    return httpx2.Request(request.method, url, headers=request.headers, stream=request.stream, extensions=extensions)
