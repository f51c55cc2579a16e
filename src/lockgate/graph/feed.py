"""Streams: the feed that a run fills, and the two drivers that hand its events to a caller as they come.

Both are lazy. The run takes its next step only when the caller has asked for more, and a caller who
stops reading stops the run. So does one who turns to the same thread again without closing the stream.
"""

from __future__ import annotations

import asyncio
import types
from collections import deque
from collections.abc import AsyncIterator, Callable, Collection, Generator, Iterator
from contextlib import suppress
from contextvars import ContextVar, copy_context
from typing import Any

from lockgate.isolation.drivers import (
    AsyncDriver,
    BlockingMailbox,
    Driver,
    LoopMailbox,
    Mailbox,
    Outcome,
    SyncDriver,
    Work,
)
from lockgate.isolation.halt import Halt, Halted


class Feed:
    """Events on their way to one caller. `shape` makes a chunk of a namespace, a mode and its data.

    The events of a `live` feed can come from inside a node, while it runs.
    """

    thread: object = None
    """What tells the thread that its run holds from every other."""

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


_being_read: ContextVar[tuple[_SyncPump | _AsyncPump, ...]] = ContextVar("lockgate_streams", default=())


def stream(work: Work[Any], feed: Feed) -> Iterator[Any]:
    """Run `work` on the caller's thread, and yield what it puts in `feed`."""
    pump = _SyncPump(work, feed)
    _note_reader(pump)
    try:
        while not pump.is_over:
            try:
                pump.turn()
            except Exception:
                yield from _drain(feed)
                raise
            yield from _drain(feed)
    finally:
        pump.close()


async def astream(work: Work[Any], feed: Feed) -> AsyncIterator[Any]:
    """Run `work` as a task, and yield what it puts in `feed`."""
    mailbox, pump = LoopMailbox(), _AsyncPump(feed)
    feed.wake = mailbox.put
    cancel = pump.spawn(lambda: pump.carry(work), True, mailbox)
    _note_reader(pump)
    outcome = None
    try:
        while outcome is None:
            pump.wants_more.set()
            outcome = await mailbox.get()
            pump.wants_more.clear()
            for event in _drain(feed):
                yield event
        if not pump.is_left:
            outcome.unwrap()
    finally:
        if outcome is None and cancel():
            with suppress(TimeoutError):
                async with asyncio.timeout(5):
                    while await mailbox.get() is None:
                        pass


async def leave_streams_on(thread: object, driver: Driver) -> None:
    """End, after its present step, a run on this thread that waits for the calling code to read on."""
    for pump in _being_read.get():
        if pump.feed.thread == thread and not pump.is_over:
            await pump.leave(driver)


def _note_reader(pump: _SyncPump | _AsyncPump) -> None:
    _being_read.set((*(other for other in _being_read.get() if not other.is_over), pump))


def _drain(feed: Feed) -> Iterator[Any]:
    while feed.events:
        yield feed.events.popleft()


@types.coroutine
def _let_events_out() -> Generator[None, None, None]:
    yield


class _SyncPump(SyncDriver):
    """The sync driver, but it suspends to `stream` whenever it would wait while there are events."""

    def __init__(self, work: Work[Any], feed: Feed) -> None:
        self.feed, self.is_over, self._is_left = feed, False, False
        # In a context of its own, so that the caller's code between two events is not taken to be in the run.
        self._context, self._run = copy_context(), work(self)

    def turn(self) -> None:
        """Run until there are events to hand out, or to the end."""
        self.is_over = True
        with suppress(StopIteration):
            self._context.run(self._run.send, None)
            self.is_over = False

    async def leave(self, driver: Driver) -> None:
        self._is_left = True
        with suppress(Exception, Halted):  # It is on record, and the caller has moved on.
            self.turn()

    def close(self) -> None:
        self.is_over = self._is_left = True
        self._context.run(self._run.close)

    def mailbox(self) -> Mailbox:
        return _PumpMailbox(self)

    async def call(self, fn: Callable[[], Any], is_async: bool) -> Any:
        if self.feed.live:
            return await self.bounded(fn, is_async, float("inf"), Halt())
        return await super().call(fn, is_async)

    async def hand_out(self) -> None:
        if self.feed.events and not self._is_left:
            await _let_events_out()

    async def breathe(self) -> None:
        await self.hand_out()
        if self._is_left:
            raise Halted("cancelled")


class _PumpMailbox(BlockingMailbox):
    def __init__(self, pump: _SyncPump) -> None:
        super().__init__()
        self._pump = pump

    async def get(self, timeout: float | None = None) -> Outcome | None:
        feed = self._pump.feed
        feed.wake = self.put
        try:
            await self._pump.hand_out()
            return await super().get(timeout)
        finally:
            feed.wake = None


class _AsyncPump(AsyncDriver):
    """The async driver, but between steps it waits until the caller has taken every event."""

    def __init__(self, feed: Feed) -> None:
        super().__init__()
        self.feed, self.wants_more, self.is_left = feed, asyncio.Event(), False
        self._loop, self._ended = asyncio.get_running_loop(), asyncio.Event()

    @property
    def is_over(self) -> bool:
        return self._ended.is_set()

    async def carry(self, work: Work[Any]) -> None:
        try:
            await work(self)
        finally:
            self._ended.set()

    async def leave(self, driver: Driver) -> None:
        if isinstance(driver, AsyncDriver) and asyncio.get_running_loop() is self._loop:
            self.is_left = True
            self.wants_more.set()
            await self._ended.wait()

    async def breathe(self) -> None:
        if self.feed.events and not self.is_left:
            self.wants_more.clear()
        await self.wants_more.wait()
        if self.is_left:
            raise Halted("cancelled")
        await super().breathe()
