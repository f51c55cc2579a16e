"""Keeps a model's client, and so its connections, open between calls.

A connection belongs to the event loop that opened it, so a model has one client for each loop. All are closed
when their loop shuts down. That of a model which is gone is closed at the loop's next call.
"""

from __future__ import annotations

import asyncio
import weakref
from collections.abc import AsyncGenerator, Callable
from typing import Any, Protocol, TypeVar, cast


class Client(Protocol):
    """Anything that holds connections."""

    async def close(self) -> None:
        """Close them all."""


C = TypeVar("C", bound=Client)


class _Shelf:
    """The clients of one loop, each with a weak reference to its owner."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.clients: list[tuple[weakref.ref[Any], Client]] = []
        self.keeper = self._keep(loop)

    async def _keep(self, loop: asyncio.AbstractEventLoop) -> AsyncGenerator[None, None]:
        # A loop has no hook for its own end, but it does close the async generators that it has started.
        try:
            yield
        finally:
            del _shelves[loop]
            for _, client in self.clients:
                await client.close()

    async def close_orphans(self) -> None:
        while orphan := next((pair for pair in self.clients if pair[0]() is None), None):
            self.clients = [pair for pair in self.clients if pair is not orphan]
            await orphan[1].close()


_shelves: dict[asyncio.AbstractEventLoop, _Shelf] = {}


async def client_for(owner: object, make: Callable[[], C]) -> C:
    """The client that `owner` has on the running loop, made if this is its first call there."""
    loop = asyncio.get_running_loop()
    if (shelf := _shelves.get(loop)) is None:
        for other in list(_shelves):
            if other.is_closed():  # It skipped its shutdown, so only the garbage collector can close its sockets.
                _shelves.pop(other, None)
        shelf = _shelves[loop] = _Shelf(loop)
        await anext(shelf.keeper)
    await shelf.close_orphans()
    for ref, client in shelf.clients:
        if ref() is owner:
            return cast(C, client)
    made = make()
    shelf.clients.append((weakref.ref(owner), made))
    return made
