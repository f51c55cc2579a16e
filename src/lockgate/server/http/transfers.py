"""Files on their way in and out."""

from __future__ import annotations

import re
from typing import Protocol
from urllib.parse import quote

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from lockgate.server.running.files import PART_BYTES, File


class Receiver(Protocol):
    """An `Upload`, or something that unwraps a body on the way to one."""

    def write(self, data: bytes) -> None: ...
    def finish(self) -> File: ...
    def close(self) -> None: ...


async def receive(request: Request, upload: Receiver) -> File:
    """Store a request's body as it comes. If that fails, nothing is left of it."""
    try:
        held = bytearray()
        async for chunk in request.stream():
            held += chunk
            if len(held) >= PART_BYTES:
                await run_in_threadpool(upload.write, bytes(held))
                held.clear()
        await run_in_threadpool(upload.write, bytes(held))
        return await run_in_threadpool(upload.finish)
    finally:
        await run_in_threadpool(upload.close)


def to_be_saved(name: str) -> dict[str, str]:
    """The headers with which a browser saves a reply under a name, and neither shows nor runs it."""
    name = re.sub(r"[/\\]", "_", name)
    plain = re.sub(r"[^A-Za-z0-9._ -]", "_", name)
    return {
        "Content-Disposition": f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name)}",
        "Content-Security-Policy": "default-src 'none'; sandbox",
        "Cross-Origin-Resource-Policy": "same-origin",
    }
