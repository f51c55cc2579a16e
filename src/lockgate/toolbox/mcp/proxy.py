"""A sandboxed server's only way out: an HTTP proxy that connects to the declared hosts, and to no other."""

from __future__ import annotations

import asyncio
import re
import socket
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from urllib.parse import urlsplit

from lockgate.core.hosts import NamedHost
from lockgate.isolation.http import Guard, HttpError

PORT = 3128

ENV = {
    **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), f"http://127.0.0.1:{PORT}"),
    "NODE_USE_ENV_PROXY": "1",
}

LAUNCHER = f"""
import os, socket, sys
with socket.socket(fileno=int(sys.argv[1])) as line, socket.create_server(("127.0.0.1", {PORT})) as door:
    socket.send_fds(line, [b"."], [door.fileno()])
try:
    os.execvp(sys.argv[2], sys.argv[2:])
except OSError as error:
    sys.exit(f"{{sys.argv[2]}}: {{error.strerror}}")
"""
"""Runs first in the sandbox. It hands out a port of the sandbox's own loopback, and then becomes the server."""

_MOST_CLIENTS, _MOST_ADDRESSES, _SECONDS, _CHUNK = 64, 4, 10, 1 << 16
_REQUEST = re.compile(r"([A-Z]+) ([!-~]+) (HTTP/1\.[01])")
_REPLACED = (b"host", b"connection", b"proxy-connection", b"proxy-authorization")

_Link = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class _Refusal(Exception):
    def __init__(self, status: HTTPStatus, why: str) -> None:
        self.reply = f"HTTP/1.1 {status.value} {status.phrase}\r\nConnection: close\r\n\r\n{why}\n".encode()


class Proxy:
    """Serves one sandbox."""

    def __init__(self, hosts: Sequence[NamedHost], guard: Guard) -> None:
        self._hosts, self._guard = hosts, guard

    async def serve(self, line: socket.socket) -> None:
        """Take the port that `LAUNCHER` sends down `line`, and serve it until cancelled."""
        loop, room = asyncio.get_running_loop(), asyncio.Semaphore(_MOST_CLIENTS)

        def leave(client: socket.socket, _: object) -> None:
            client.close()
            room.release()

        if (door := await _received(line)) is None:
            return
        with door:
            async with asyncio.TaskGroup() as clients:
                while await room.acquire():
                    client, _ = await loop.sock_accept(door)
                    clients.create_task(self._attend(client)).add_done_callback(partial(leave, client))

    async def _attend(self, client: socket.socket) -> None:
        with suppress(OSError, EOFError, asyncio.LimitOverrunError):
            inner = await asyncio.open_connection(sock=client)
            try:
                await self._relay(inner)
            except _Refusal as refusal:
                inner[1].write(refusal.reply)
            finally:
                inner[1].transport.abort()

    async def _relay(self, inner: _Link) -> None:
        async with asyncio.timeout(_SECONDS):
            host, port, head = _read(await inner[0].readuntil(b"\r\n\r\n"))
        outer = await self._connect(host, port)
        try:
            if head is None:
                inner[1].write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                outer[1].write(head)
            await asyncio.gather(_pump(inner[0], outer[1]), _pump(outer[0], inner[1]))
        finally:
            outer[1].transport.abort()

    async def _connect(self, host: str, port: int) -> _Link:
        # This comes before the name is resolved, since a DNS query can carry data too.
        if not any(named.covers(host, port) for named in self._hosts):
            raise _Refusal(HTTPStatus.FORBIDDEN, f"{NamedHost(host, port)} is not among this extension's hosts.")
        try:
            addresses = await self._guard.addresses(host, port)
        except HttpError as error:
            raise _Refusal(HTTPStatus.FORBIDDEN, str(error)) from None
        for address in addresses[:_MOST_ADDRESSES]:
            with suppress(OSError):
                async with asyncio.timeout(_SECONDS):
                    return await asyncio.open_connection(str(address), port)
        raise _Refusal(HTTPStatus.BAD_GATEWAY, f"{host} did not answer.")


async def _received(line: socket.socket) -> socket.socket | None:
    loop, is_readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(line, is_readable.set)
    try:
        await is_readable.wait()
    finally:
        loop.remove_reader(line)
    _, descriptors, *_ = socket.recv_fds(line, 1, 1)
    if not descriptors:
        return None
    door = socket.socket(fileno=descriptors[0])
    door.set_inheritable(False)
    door.setblocking(False)
    return door


def _read(head: bytes) -> tuple[str, int, bytes | None]:
    """A request's host and port and, unless it asks for a tunnel, its head as that host should get it."""
    first, *headers = head.removesuffix(b"\r\n\r\n").split(b"\r\n")
    with suppress(ValueError):
        if request := _REQUEST.fullmatch(first.decode("ascii")):
            method, target, version = request.groups()
            url = urlsplit(f"//{target}" if method == "CONNECT" else target)
            if url.hostname and "@" not in url.netloc and re.fullmatch(r"[\w.-]+|[0-9a-f:.]+", url.hostname):
                if method == "CONNECT" and url.port:
                    return url.hostname, url.port, None
                if url.scheme == "http":
                    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
                    start = f"{method} {path} {version}\r\nHost: {url.netloc}\r\nConnection: close".encode()
                    kept = [line for line in headers if line.partition(b":")[0].strip().lower() not in _REPLACED]
                    return url.hostname, url.port or 80, b"\r\n".join([start, *kept, b"", b""])
    raise _Refusal(HTTPStatus.BAD_REQUEST, "Send CONNECT with a host and port, or a request for a whole http:// URL.")


async def _pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Copy one direction, and pass its end on once all is written."""
    writer.transport.set_write_buffer_limits(0)
    with suppress(OSError):
        while chunk := await reader.read(_CHUNK):
            writer.write(chunk)
            await writer.drain()
    with suppress(OSError):
        writer.write_eof()
