"""Streams: the feed that a run fills, and the two drivers that hand its events to a caller as they come.

Both are lazy. The run takes its next step only when the caller has asked for more, and a caller who
stops reading stops the run.
"""

from __future__ import annotations

import asyncio
import types
from collections import deque
from collections.abc import AsyncIterator, Callable, Collection, Generator, Iterator
from contextlib import suppress
from contextvars import copy_context
from typing import Any

from lockgate.isolation.drivers import (
    AsyncDriver,
    BlockingMailbox,
    LoopMailbox,
    Mailbox,
    Outcome,
    SyncDriver,
    Work,
)
from lockgate.isolation.halt import Halt


class Feed:
    """Events on their way to one caller. `shape` makes a chunk of a namespace, a mode and its data.

    The events of a `live` feed can come from inside a node, while it runs.
    """

    def __init__(
        self,
        modes: Collection[str],
        shape: Callable[[tuple[str, ...], str, Any], Any],
        *,
        subgraphs: bool = False,
        live: bool = False,
    ) -> None:
        self.modes, self.shape, self.subgraphs, self.live = modes, shape, subgraphs, live
        self.events: deque[Any] = deque()
        self.wake: Callable[[], None] | None = None

    def offer(self, ns: tuple[str, ...], mode: str, data: Any) -> None:
        """Add a chunk of one of this feed's modes."""
        self.put(self.shape(ns, mode, data))

    def shows_any(self, ns: tuple[str, ...], keys: Collection[str]) -> bool:
        """Whether the caller would see a write to any of these state keys."""
        return True

    def put(self, event: Any) -> None:
        """Add an event, from any thread."""
        self.events.append(event)
        if (wake := self.wake) is not None:
            wake()


def stream(work: Work[Any], feed: Feed) -> Iterator[Any]:
    """Run `work` on the caller's thread, and yield what it puts in `feed`."""
    driver = _SyncPump(feed)
    # In a context of its own, so that the caller's code between two events is not taken to be in the run.
    context, run = copy_context(), work(driver)
    try:
        while True:
            try:
                context.run(run.send, None)
            except StopIteration:
                break
            except Exception:
                yield from _drain(feed)
                raise
            yield from _drain(feed)
        yield from _drain(feed)
    finally:
        driver.closed = True
        context.run(run.close)


async def astream(work: Work[Any], feed: Feed) -> AsyncIterator[Any]:
    """Run `work` as a task, and yield what it puts in `feed`."""
    mailbox, driver = LoopMailbox(), _AsyncPump(feed)
    feed.wake = mailbox.put
    cancel = driver.spawn(lambda: work(driver), True, mailbox)
    outcome = None
    try:
        while outcome is None:
            driver.wants_more.set()
            outcome = await mailbox.get()
            driver.wants_more.clear()
            for event in _drain(feed):
                yield event
        outcome.unwrap()
    finally:
        if outcome is None and cancel():
            with suppress(TimeoutError):
                async with asyncio.timeout(5):
                    while await mailbox.get() is None:
                        pass


def _drain(feed: Feed) -> Iterator[Any]:
    while feed.events:
        yield feed.events.popleft()


@types.coroutine
def _let_events_out() -> Generator[None, None, None]:
    yield


class _SyncPump(SyncDriver):
    """The sync driver, but it suspends to `stream` whenever it would wait while there are events."""

    def __init__(self, feed: Feed) -> None:
        self.feed, self.closed = feed, False

    def mailbox(self) -> Mailbox:
        return _PumpMailbox(self)

    async def call(self, fn: Callable[[], Any], is_async: bool) -> Any:
        if self.feed.live:
            return await self.bounded(fn, is_async, float("inf"), Halt())
        return await super().call(fn, is_async)

    async def breathe(self) -> None:
        if self.feed.events and not self.closed:
            await _let_events_out()


class _PumpMailbox(BlockingMailbox):
    def __init__(self, pump: _SyncPump) -> None:
        super().__init__()
        self._pump = pump

    async def get(self, timeout: float | None = None) -> Outcome | None:
        feed = self._pump.feed
        feed.wake = self.put
        try:
            await self._pump.breathe()
            return await super().get(timeout)
        finally:
            feed.wake = None


class _AsyncPump(AsyncDriver):
    """The async driver, but between steps it waits until the caller has taken every event."""

    def __init__(self, feed: Feed) -> None:
        super().__init__()
        self._feed, self.wants_more = feed, asyncio.Event()

    async def breathe(self) -> None:
        if self._feed.events:
            self.wants_more.clear()
        await self.wants_more.wait()
        await super().breathe()
