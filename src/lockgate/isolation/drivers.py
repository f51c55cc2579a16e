"""The two ways to wait.

The scheduler and the gate are written once, as coroutines that wait only through a `Driver`. The async
driver suspends them on the event loop. The sync driver blocks instead, so under it they never suspend,
and `finish` runs them with no event loop at all.
"""

from __future__ import annotations

import asyncio
import inspect
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, TypeVar

from lockgate.isolation import workers
from lockgate.isolation.halt import GRACE_SECONDS, Halt, Halted, present
from lockgate.isolation.interrupts import Errand

T = TypeVar("T")

Work = Callable[["Driver"], Coroutine[Any, Any, T]]
"""Logic that runs under whichever driver it is given."""

Cancel = Callable[[], object]

_NEVER = float("inf")


class Overdue(Exception):
    """A call outlasted its timeout. If it was sync, it may still be running."""


class Outcome(NamedTuple):
    """How a call ended."""

    value: Any = None
    error: BaseException | None = None

    def unwrap(self) -> Any:
        """Return the call's value, or raise its error."""
        if self.error is not None:
            raise self.error
        return self.value


class Mailbox(ABC):
    """Carries outcomes from any thread to one waiter."""

    @abstractmethod
    def put(self, outcome: Outcome | None = None) -> None:
        """Deliver an outcome, or with none just wake the waiter."""

    @abstractmethod
    async def get(self, timeout: float | None = None) -> Outcome | None:
        """The next outcome. None means a wake-up or the timeout."""


class Driver(ABC):
    """Runs application code and waits for it."""

    @abstractmethod
    def mailbox(self) -> Mailbox:
        """A mailbox that this driver can wait on."""

    @abstractmethod
    def spawn(self, fn: Callable[[], Any], is_async: bool, mailbox: Mailbox) -> Cancel:
        """Start `fn` beside the caller, and post its outcome."""

    @abstractmethod
    def fork(self, work: Work[None], mailbox: Mailbox) -> Cancel:
        """Start `work` beside the caller, and post its outcome."""

    @abstractmethod
    async def call(self, fn: Callable[[], Any], is_async: bool) -> Any:
        """Run `fn` to its end, or until the present run's."""

    @abstractmethod
    async def breathe(self) -> None:
        """Between steps, give way to whoever shares the caller's thread."""

    async def result_of(self, fn: Callable[[], Any], is_async: bool) -> Any:
        """`call`, for application code, which may be a lambda around an async function."""
        value = await self.call(fn, is_async)
        return await self.call(lambda: value, True) if inspect.iscoroutine(value) else value

    async def bounded(self, fn: Callable[[], Any], is_async: bool, timeout: float, halt: Halt) -> Any:
        """Run `fn`, but stop waiting with `Overdue` after `timeout`, or `Halted` when the run ends."""
        halt = present.get(halt)
        halt.check()
        mailbox = self.mailbox()
        cancel = self.spawn(fn, is_async, mailbox)
        try:
            outcome = await self.receive(mailbox, timeout, halt)
        except BaseException:
            cancel()
            raise
        if outcome is None:
            cancel()
            raise Overdue
        if outcome.error is not None and not isinstance(outcome.error, Exception):
            halt.check()  # That may be what cancelled it.
        return outcome.unwrap()

    async def receive(self, mailbox: Mailbox, timeout: float, halt: Halt) -> Outcome | None:
        """The next outcome, or None after `timeout`. Raises `Halted` when the run ends first."""
        deadline = time.monotonic() + timeout
        halt.watchers.add(mailbox.put)
        try:
            while True:
                halt.check()
                if (left := deadline - time.monotonic()) <= 0:
                    return None
                if (outcome := await mailbox.get(min(left, 3600))) is not None:
                    return outcome
        finally:
            halt.watchers.discard(mailbox.put)

    async def sleep(self, seconds: float, halt: Halt) -> None:
        """Wait, unless the run ends first."""
        await self.receive(self.mailbox(), seconds, halt)

    async def gather(self, jobs: Iterable[Work[None]], width: int) -> None:
        """Run `jobs`, up to `width` at a time, starting them in order."""
        waiting = deque(jobs)

        async def lane(driver: Driver) -> None:
            while True:
                try:
                    job = waiting.popleft()
                except IndexError:
                    return
                await job(driver)

        mailbox, halt = self.mailbox(), present.get(None) or Halt()
        lanes = [self.fork(lane, mailbox) for _ in range(min(width, len(waiting)))]
        running = len(lanes)
        try:
            while running:
                if (outcome := await self.receive(mailbox, _NEVER, halt)) is not None:
                    running -= 1
                    outcome.unwrap()
        except Halted:  # The jobs have been told too. One that is blocked is left behind.
            waiting.clear()
            await self._linger(mailbox, running)
            for cancel in lanes:
                cancel()
            raise
        except BaseException:
            waiting.clear()
            # Tasks get a moment to clean up. Threads end when the run halts.
            if any([cancel() for cancel in lanes]):  # noqa: C419
                await self._linger(mailbox, running)
            raise

    async def _linger(self, mailbox: Mailbox, count: int) -> None:
        """Wait a moment for this many outcomes."""
        deadline = time.monotonic() + GRACE_SECONDS
        while count and (left := deadline - time.monotonic()) > 0:
            count -= await mailbox.get(left) is not None


class BlockingMailbox(Mailbox):
    """A mailbox whose waiter blocks its thread."""

    def __init__(self) -> None:
        self._queue: SimpleQueue[Outcome | None] = SimpleQueue()

    def put(self, outcome: Outcome | None = None) -> None:
        self._queue.put(outcome)

    async def get(self, timeout: float | None = None) -> Outcome | None:
        try:
            return self._queue.get(timeout=timeout)
        except Empty:
            return None


class SyncDriver(Driver):
    """Runs sync code inline, and async code on a background loop."""

    def mailbox(self) -> Mailbox:
        return BlockingMailbox()

    def spawn(self, fn: Callable[[], Any], is_async: bool, mailbox: Mailbox) -> Cancel:
        # The call heeds the halt itself. Its waiter may be a stream that nobody reads, or have met Ctrl-C by now.
        if not is_async:
            return _on_thread(fn, mailbox, present.get(None))
        fn, loop = partial(ASYNC.call, fn, True), workers.background_loop()
        if workers.running_loop() is loop:  # The caller is about to block that loop.
            return _on_thread(lambda: asyncio.run(fn()), mailbox)
        return asyncio.run_coroutine_threadsafe(_post(fn, mailbox), loop).cancel

    def fork(self, work: Work[None], mailbox: Mailbox) -> Cancel:
        return _on_thread(lambda: finish(work(SYNC)), mailbox)

    async def call(self, fn: Callable[[], Any], is_async: bool) -> Any:
        if is_async:
            return await self.bounded(fn, True, _NEVER, Halt())
        return copy_context().run(Errand(fn, present.get(None)).run)

    async def breathe(self) -> None:
        return


class LoopMailbox(Mailbox):
    """A mailbox whose waiter suspends on the running event loop."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._queue: deque[Outcome | None] = deque()
        self._waiter: asyncio.Future[None] | None = None

    def put(self, outcome: Outcome | None = None) -> None:
        self._queue.append(outcome)
        if workers.running_loop() is self._loop:
            self._wake()
        else:
            with suppress(RuntimeError):  # An overdue call can outlive the loop.
                self._loop.call_soon_threadsafe(self._wake)

    def _wake(self, timed_out: bool = False) -> None:
        if (timed_out or self._queue) and self._waiter is not None and not self._waiter.done():
            self._waiter.set_result(None)

    async def get(self, timeout: float | None = None) -> Outcome | None:
        if not self._queue:
            self._waiter = self._loop.create_future()
            timer = None if timeout is None else self._loop.call_later(timeout, self._wake, True)
            try:
                await self._waiter
            finally:
                if timer is not None:
                    timer.cancel()
        return self._queue.popleft() if self._queue else None


class AsyncDriver(Driver):
    """Runs async code on the caller's loop, and sync code on threads."""

    _SLICE_SECONDS = 0.002

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()
        self._give_way_at = 0.0

    def mailbox(self) -> Mailbox:
        return LoopMailbox()

    def spawn(self, fn: Callable[[], Any], is_async: bool, mailbox: Mailbox) -> Cancel:
        if not is_async:
            return _on_thread(fn, mailbox)
        task = asyncio.create_task(_post(fn, mailbox))
        self._tasks.add(task)  # The loop itself holds tasks only weakly.
        task.add_done_callback(self._tasks.discard)
        return task.cancel

    def fork(self, work: Work[None], mailbox: Mailbox) -> Cancel:
        return self.spawn(partial(work, ASYNC), True, mailbox)

    async def call(self, fn: Callable[[], Any], is_async: bool) -> Any:
        if (halt := present.get(None)) is None:
            return await fn() if is_async else (await asyncio.to_thread(capture, fn)).unwrap()
        if not is_async:  # Not on the loop's own threads, which are few, and which its end waits for.
            return await self.bounded(fn, False, _NEVER, halt)
        awaited = _Awaited(asyncio.current_task())
        halt.watchers.add(cancel := awaited.cancel)
        try:
            halt.check()
            return await fn()
        except (Exception, asyncio.CancelledError):
            if awaited.is_only_cancellation():
                halt.check()
            raise
        finally:
            halt.watchers.discard(cancel)
            awaited.end()

    async def breathe(self) -> None:
        # Nodes that never await would starve the loop, but a turn of it at every step costs more than a step.
        if time.monotonic() >= self._give_way_at:
            self._give_way_at = time.monotonic() + self._SLICE_SECONDS  # One turn serves every run on the loop.
            await asyncio.sleep(0)
            self._give_way_at = time.monotonic() + self._SLICE_SECONDS


class _Awaited:
    """A stretch of an asyncio task that any thread can cancel. Past its end, the task is as if nobody had."""

    __slots__ = ("_cancelled", "_task")

    def __init__(self, task: asyncio.Task[Any] | None) -> None:
        self._task, self._cancelled = task, False

    def cancel(self) -> None:
        if (task := self._task) is not None:
            with suppress(RuntimeError):  # Its loop has closed.
                task.get_loop().call_soon_threadsafe(self._cancel)

    def _cancel(self) -> None:
        self._cancelled = self._task is not None and self._task.cancel()

    def is_only_cancellation(self) -> bool:
        """Whether this has cancelled the task, and no outer stretch or caller has as well."""
        return self._cancelled and self._task is not None and self._task.cancelling() == 1

    def end(self) -> None:
        task, self._task = self._task, None
        if self._cancelled and task is not None:
            task.uncancel()


SYNC = SyncDriver()
ASYNC = AsyncDriver()


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run to its end a coroutine that waits only through the sync driver.

    It has a context of its own, so that a Ctrl-C at the wrong moment cannot leave the caller inside a run.
    """
    try:
        copy_context().run(coroutine.send, None)
    except StopIteration as stop:
        return stop.value  # type: ignore[no-any-return]
    coroutine.close()
    raise RuntimeError("A coroutine suspended under the sync driver.")


def is_async_callable(fn: Callable[..., Any]) -> bool:
    """Whether calling `fn` gives a coroutine, as far as its definition tells."""
    return inspect.iscoroutinefunction(fn) or inspect.iscoroutinefunction(type(fn).__call__)


def capture(fn: Callable[[], Any]) -> Outcome:
    """Call `fn`, and give how it ended."""
    try:
        return Outcome(fn())
    except BaseException as error:
        return Outcome(error=error)


def _on_thread(fn: Callable[[], Any], mailbox: Mailbox, halt: Halt | None = None) -> Cancel:
    context, errand = copy_context(), Errand(fn, halt)
    workers.submit(lambda: partial(mailbox.put, context.run(capture, errand.run)))
    return errand.interrupt


async def _post(fn: Callable[[], Any], mailbox: Mailbox) -> None:
    try:
        mailbox.put(Outcome(await fn()))
    except BaseException as error:
        mailbox.put(Outcome(error=error))
