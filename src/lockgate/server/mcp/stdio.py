"""Serves one user over the process's standard streams. Whoever could start the process is that user."""

from __future__ import annotations

import asyncio
import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, TextIO

from lockgate.core.extras import needs_extra
from lockgate.core.users import User
from lockgate.isolation.drivers import ASYNC
from lockgate.isolation.halt import Halt
from lockgate.server.mcp.desk import Desk
from lockgate.server.mcp.protocol import mcp_server

with needs_extra("mcp", "The MCP server"):
    import anyio
    from mcp.server.stdio import stdio_server


class Wire(NamedTuple):
    """The streams from and to the client."""

    incoming: TextIO
    outgoing: TextIO


class _Reader(anyio.AsyncFile[str]):
    """Reads on a thread that can be left behind. On one of anyio's, Ctrl-C would wait for the client's next line."""

    async def readline(self) -> str:
        line: str = await ASYNC.bounded(self.wrapped.readline, False, math.inf, Halt())
        return line


@contextmanager
def claimed_streams() -> Iterator[Wire]:
    """Take stdin and stdout for the protocol, for good. Do it before any of the application's code is loaded.

    What that code, or a child of it, then prints goes to stderr, even at exit, and what it reads is empty.
    """
    sys.stdout.flush()
    # Closing the reader would wait for the thread that may still be blocked on it.
    incoming = os.fdopen(os.dup(0), encoding="utf-8", errors="replace", closefd=False)
    outgoing = os.fdopen(os.dup(1), "w", encoding="utf-8", newline="\n")
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    try:
        yield Wire(incoming, outgoing)
    finally:
        with suppress(BrokenPipeError):
            outgoing.close()


async def serve(desk: Desk, user: User, wire: Wire) -> None:
    """Serve until the client hangs up."""
    server = mcp_server(desk, lambda _: user)
    async with desk:
        attending = asyncio.create_task(desk.attend(user))
        try:
            async with stdio_server(_Reader(wire.incoming), anyio.wrap_file(wire.outgoing)) as (read, write):
                await server.run(read, write, server.create_initialization_options())
        except* BrokenPipeError:
            pass
        finally:
            attending.cancel()
