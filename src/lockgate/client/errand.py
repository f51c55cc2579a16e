"""One gated call's work on a server: starting its run once, finding that again, and calling it off.

All of its runs carry the call's idempotency key in their metadata. So the server itself says how far the call has
come, after a crash or a pause, whether or not it heeds `Idempotency-Key`.
"""

from __future__ import annotations

import asyncio
import uuid
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import httpx2

from lockgate.client.calls import AsyncClient
from lockgate.client.errors import ConnectionLost, RunFailed, ServerError, Unreachable
from lockgate.client.following import Following, key_header, runs_path
from lockgate.client.link import TIMEOUT, AsyncLink, Link
from lockgate.client.sending import RunOptions, body_for
from lockgate.client.shapes import RunInfo
from lockgate.core.errors import ToolError
from lockgate.core.hosts import NamedHost
from lockgate.graph.types import StateSnapshot
from lockgate.isolation.http import Guard, HttpError, open_client
from lockgate.isolation.http.transport import TooLarge, port_of

MARK = "lockgate_call"
MOST_BYTES = 50_000_000

_PAGE = 100
_OPEN = ("pending", "running")
_STRAGGLER_LOOKS, _STRAGGLER_SECONDS = 10, 0.3


@dataclass(frozen=True, slots=True)
class Address:
    """An assistant on a server."""

    url: str
    assistant: str
    headers: Mapping[str, str] = field(repr=False)
    retries: int


class Standing(NamedTuple):
    """The `state` that the call's latest run has left."""

    run: str
    state: StateSnapshot


class Errand:
    """If it `is_new`, no earlier attempt can have sent anything. `options` are those of its first run."""

    def __init__(
        self, name: str, address: Address, api_key: str | None, key: str, options: RunOptions, *, is_new: bool
    ) -> None:
        self._name, self._address, self._api_key, self._key, self._options = name, address, api_key, key, options
        self.thread = options.get("thread") or str(uuid.UUID(key))  # LangGraph's server takes only UUIDs.
        self._may_have_begun, self._is_starting = not is_new, False

    async def begin(self, input: Any) -> Standing:
        """Start the run, unless an earlier attempt has, and wait until it ends or pauses."""
        async with self._connected() as link:
            await AsyncClient.over(link).create_thread(self.thread)
            if await self._latest(link) is None:
                await self._start(link, input, self._options, self._key)
            self._may_have_begun = True
            return await self._settle(link)

    async def go_on(self, after: Standing, input: Any) -> Standing:
        """Resume from a pause."""
        options = self._options.copy()
        options.pop("checkpoint_id", None)
        async with self._connected() as link:
            await self._start(link, input, options, f"{self._key}-{after.run}")
            return await self._settle(link)

    async def look(self) -> Standing:
        """Wait for whatever has been set going on the server since."""
        async with self._connected() as link:
            return await self._settle(link)

    async def call_off(self) -> None:
        """Cancel the run. If its start was cut off, the server may be about to accept it still."""
        async with self._connected() as link:
            for _ in range(_STRAGGLER_LOOKS if self._may_have_begun else 0):
                if (run := await self._latest(link)) and run.status in _OPEN:
                    await AsyncClient.over(link).cancel(run)
                    return
                if not self._is_starting:
                    return
                await asyncio.sleep(_STRAGGLER_SECONDS)

    async def _start(self, link: Link, input: Any, options: RunOptions, key: str) -> None:
        # No text in a run is known to be the words of the user whose key this is.
        own: RunOptions = {"thread": self.thread, "untrusted": True, "metadata": {MARK: self._key}}
        body = body_for(self._address.assistant, input, options | own)
        body["multitask_strategy"] = "reject"  # A start that was given up for lost may have arrived since.
        before, self._may_have_begun, self._is_starting = self._may_have_begun, True, True
        try:
            headers = key_header({"idempotency_key": key})
            await link.call("POST", runs_path(self.thread), body, repeatable=False, headers=headers)
        except (Unreachable, ServerError) as error:
            if isinstance(error, Unreachable) or error.status < 500:
                self._may_have_begun, self._is_starting = before, False
            raise
        self._is_starting = False

    async def _settle(self, link: Link) -> Standing:
        run = await self._latest(link)
        while run is not None:
            await Following(link, run).result()
            state = await AsyncClient.over(link).get_state(self.thread)
            # Read after the state, to be sure that this is the run which left it.
            newest = next(iter(await AsyncClient.over(link).runs(self.thread, limit=1)), None)
            if newest is None or newest.metadata.get(MARK) != self._key:
                break
            if newest.id != run.id:
                run = newest
            elif newest.status in _OPEN:
                await asyncio.sleep(_STRAGGLER_SECONDS)
            elif newest.status in ("error", "timeout"):
                raise RunFailed(newest.status, "The server's log may say why.")
            elif newest.status == "interrupted" and not state.interrupts:
                raise ToolError(f"The run of {self._name} was stopped. It may have done part of its work.")
            else:
                return Standing(run.id, state)
        raise ToolError(
            f"{self._name} has run, but its result is gone: thread {self.thread!r} on its server has moved on since."
        )

    async def _latest(self, link: Link) -> RunInfo | None:
        offset = 0
        while True:
            runs = await AsyncClient.over(link).runs(self.thread, limit=_PAGE, offset=offset)
            if (ours := next((run for run in runs if run.metadata.get(MARK) == self._key), None)) or len(runs) < _PAGE:
                return ours
            offset += _PAGE

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[Link]:
        """Once the run may have begun, no failure to hear of it may pass for its not having happened."""
        url, headers, retries = self._address.url, self._address.headers, self._address.retries
        where = httpx2.URL(url)
        guard = Guard([NamedHost(where.raw_host.decode().lower().removesuffix("."), port_of(where))])
        try:
            async with aclosing(open_client(guard, max_bytes=MOST_BYTES, timeout=TIMEOUT)) as http:
                yield AsyncLink(http, url, self._api_key, headers, retries)
        except (Unreachable, ServerError, HttpError) as error:
            if not self._may_have_begun or isinstance(error, TooLarge):
                raise
            raise ConnectionLost(f"The run of {self._name} could not be followed. {error}") from None
