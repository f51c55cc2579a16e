"""Replies that are sent as they come, and that notice when their caller leaves."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine, Mapping
from contextlib import aclosing, suppress
from typing import Any, TypeVar

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from lockgate.server.http.hub import HangUp

T = TypeVar("T")

EVENT_STREAM = "text/event-stream"
PULSE = b": pulse\n\n"


def sse(name: str | None, data: bytes, id: int | None = None) -> bytes:
    """One server-sent event. `data` is JSON, on one line."""
    head = "" if name is None else f"event: {' '.join(name.splitlines())}\n"
    return head.encode() + b"data: " + data + (b"\n\n" if id is None else b"\nid: %d\n\n" % id)


class Live(Response):
    """`on_leave` is as for `unless_left`."""

    def __init__(
        self,
        chunks: AsyncGenerator[bytes, None],
        media_type: str,
        headers: Mapping[str, str] | None = None,
        on_leave: Callable[[], object] | None = None,
    ) -> None:
        self.status_code, self.media_type, self.background = 200, media_type, None
        self.init_headers({**(headers or {}), "X-Accel-Buffering": "no"})
        self._chunks, self._on_leave = chunks, on_leave

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        with suppress(ClientDisconnect):
            await unless_left(receive, self._send(send), self._on_leave)

    async def _send(self, send: Send) -> None:
        with suppress(HangUp):  # A reply that is left unfinished breaks its connection.
            async with aclosing(self._chunks) as chunks:
                async for chunk in chunks:
                    await send({"type": "http.response.body", "body": chunk, "more_body": True})
            await send({"type": "http.response.body"})


async def unless_left(receive: Receive, work: Coroutine[Any, Any, T], on_leave: Callable[[], object] | None) -> T:
    """What `work` gives. If the caller goes first, it calls `on_leave` off the event loop, and raises."""
    working, leaving = asyncio.create_task(work), asyncio.create_task(_left(receive))
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
    finally:
        has_left = working.cancel()
        leaving.cancel()
    if not has_left:
        return working.result()
    if on_leave:
        await run_in_threadpool(on_leave)
    raise ClientDisconnect


async def _left(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
