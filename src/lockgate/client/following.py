"""Starts a run or joins one, and follows it to its end over as many connections as that takes."""

from __future__ import annotations

import re
import time
import uuid
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from typing import Any, Self
from urllib.parse import quote, unquote

import httpx2

from lockgate.client import shapes
from lockgate.client.errors import ConnectionLost, ServerError, Unreachable
from lockgate.client.link import Link, Tries, fits_header, parsed, path_to, senseless
from lockgate.client.sending import RunOptions
from lockgate.client.shapes import Receipt, RunId, StreamPart
from lockgate.core.errors import UsageError, WrongType

_RUN = re.compile(r"/threads/([^/]+)/runs/([^/?]+)")
_HEALTHY_SECONDS = 5.0


def runs_path(thread: str | None) -> str:
    """Where a run is started."""
    return "/runs" if thread is None else path_to("threads", thread, "runs")


def path_of(run: RunId) -> str:
    """Where a run is."""
    if isinstance(run, str):
        raise WrongType("A run is found by its thread as well as its id. Give what `start` gave, or RunId(thread, id).")
    if isinstance(run, Receipt) and not run.can_follow:
        raise UsageError("The answer was recorded, but began no run that you may read. Check `can_follow` first.")
    return path_to("threads", run.thread, "runs", run.id)


def key_header(options: RunOptions) -> dict[str, str]:
    """What makes a start safe to send again."""
    return {"Idempotency-Key": quote(options.get("idempotency_key") or str(uuid.uuid4()))}


class Following:
    """`run` is known once the server has accepted it."""

    _path: str
    _body: dict[str, Any]
    _headers: dict[str, str]
    _on_start: Callable[[RunId], object] | None = None
    _resends = False

    def __init__(self, link: Link, run: RunId | None = None) -> None:
        self._link, self.run, self._tries = link, run, Tries(link)
        self._opened = time.monotonic()

    @classmethod
    def new(cls, link: Link, body: dict[str, Any], options: RunOptions, *, resends: bool) -> Self:
        """A run that is yet to start. Only a server that heeds `Idempotency-Key` is one to which it `resends`."""
        self = cls(link)
        self._path, self._body, self._headers = runs_path(options.get("thread")), body, key_header(options)
        self._on_start, self._resends = options.get("on_start"), resends
        return self

    async def result(self) -> Any:
        """The run's last state. Raises `RunFailed`."""
        while True:
            try:
                values = await self._link.json_of(await self._open("wait", "join"))
            except (Unreachable, ConnectionLost, ServerError) as error:
                await self._recover(error)
                continue
            if isinstance(values, dict) and "__error__" in values:
                raise shapes.failure_from(values["__error__"])
            return values

    async def parts(self, after: str = "", modes: Sequence[str] = ()) -> AsyncGenerator[StreamPart, None]:
        """The run's events, each once. Raises `RunFailed`."""
        if not fits_header(after):
            raise UsageError(f"{after!r} is not the id of an event. Give the `id` of a StreamPart.")
        link, has_gap = self._link, False
        while True:
            try:
                last = {"Last-Event-ID": after or "-1"}  # Without one, LangGraph's server skips what has happened.
                response = await self._open("stream", "stream", headers=last, params={"stream_mode": list(modes)})
                try:
                    with link.failures():
                        async with aclosing(link.events(response)) as events:
                            async for event in events:
                                after, has_gap, self._tries.failures = event.id or after, not event.id, 0
                                if part := self._part(event):
                                    yield part
                finally:
                    await link.drop(response)
                return
            except (Unreachable, ConnectionLost, ServerError) as error:
                if has_gap:  # A server that does not number its events cannot say which were missed.
                    raise
                await self._recover(error)

    async def _open(self, starting: str, joining: str, **more: Any) -> httpx2.Response:
        self._opened = time.monotonic()
        if self.run:
            return await self._link.open("GET", f"{path_of(self.run)}/{joining}", **more)
        response = await self._link.open("POST", f"{self._path}/{starting}", self._body, headers=self._headers)
        self._tries.arrived()
        # Only the ids are taken from it, so that the key goes to no other address.
        if found := _RUN.search(response.headers.get("content-location", "")):
            self.run = RunId(unquote(found[1]), unquote(found[2]))
            try:
                if self._on_start:
                    self._on_start(self.run)
            except BaseException:
                await self._link.drop(response)
                raise
        return response

    async def _recover(self, error: Unreachable | ConnectionLost | ServerError) -> None:
        if self.run and isinstance(error, ConnectionLost) and time.monotonic() > self._opened + _HEALTHY_SECONDS:
            self._tries.failures = 0  # A long, quiet run may outlast any number of a proxy's time limits.
        await self._tries.after(error, repeatable=self.run is not None or self._resends)

    def _part(self, event: httpx2.ServerSentEvent) -> StreamPart | None:
        if not fits_header(event.id):
            raise senseless("An event has an id that could not be sent back.")
        mode, *namespace = event.event.split("|")
        if mode == "end" or not event.data:
            return None
        data = parsed(event.data)
        if mode == "error":
            raise shapes.failure_from(data)
        data = shapes.with_interrupts(data) if mode in ("values", "updates") else data
        return StreamPart(mode, data, tuple(namespace), event.id, self.run or RunId("", ""))
