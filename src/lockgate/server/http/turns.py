"""Makes a user's costly requests take turns, so that one user cannot have all of a server's threads."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Depends
from starlette.requests import Request

from lockgate.core.users import User
from lockgate.server.refusals import TooMany

MOST_IN_LINE = 16


class Turns:
    """Those who wait hold no thread. It is used from the event loop alone."""

    def __init__(self) -> None:
        self._locks: dict[tuple[str, str], asyncio.Lock] = {}
        self._in_line: Counter[tuple[str, str]] = Counter()

    @asynccontextmanager
    async def of(self, user: User) -> AsyncIterator[None]:
        """Wait until the user's earlier requests are done, or refuse if there are too many."""
        if self._in_line[who := (user.tenant, user.id)] >= MOST_IN_LINE:
            raise TooMany(f"You have {MOST_IN_LINE} requests at work on flows, which is the limit. Wait for some.")
        self._in_line[who] += 1
        try:
            async with self._locks.setdefault(who, asyncio.Lock()):
                yield
        finally:
            self._in_line[who] -= 1
            if not self._in_line[who]:
                del self._in_line[who], self._locks[who]


async def _turn(request: Request) -> AsyncIterator[None]:
    async with request.app.state.front.turns.of(request.scope["lockgate.caller"].user):
        yield


IN_TURN = (Depends(_turn, scope="function"),)
"""The `dependencies` of a route whose work grows with the size of a flow."""
