"""The threads that run application code on a run's behalf.

They are daemons, unlike a `ThreadPoolExecutor`'s: a tool that hangs past its timeout must not keep the
process from exiting, or hold a place that the next tool needs.
"""

from __future__ import annotations

import asyncio
import atexit
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

_IDLE_SECONDS = 30
_EXIT_SECONDS = 1

Job = Callable[[], Callable[[], None]]
"""Does the work, and returns the function that reports it."""

_idle: list[SimpleQueue[Job]] = []
_loop: asyncio.AbstractEventLoop | None = None
_loop_lock = threading.Lock()


def submit(job: Job) -> None:
    """Start `job` at once, on an idle thread or a new one."""
    try:
        jobs = _idle.pop()
    except IndexError:
        jobs = SimpleQueue()
        threading.Thread(target=_work, args=(jobs,), name="lockgate-worker", daemon=True).start()
    jobs.put(job)


def later(seconds: float, fn: Callable[[], None]) -> None:
    """Call `fn` on another thread, after a while."""

    def job() -> Callable[[], None]:
        time.sleep(seconds)
        fn()
        return lambda: None

    submit(job)


def _work(jobs: SimpleQueue[Job]) -> None:
    while True:
        try:
            report = jobs.get(timeout=_IDLE_SECONDS)()
        except Empty:
            try:
                _idle.remove(jobs)
            except ValueError:
                continue  # Claimed just now: a job is on its way.
            return
        # Idle before reporting, so that the waiter's next job finds this thread and starts no other.
        _idle.append(jobs)
        report()
        del report


def background_loop() -> asyncio.AbstractEventLoop:
    """The loop on which sync runs await async code. There is one, since async clients bind to their loop."""
    global _loop
    with _loop_lock:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_loop.run_forever, name="lockgate-loop", daemon=True).start()
        return _loop


def started_loop() -> asyncio.AbstractEventLoop | None:
    """The background loop, if anything has needed it."""
    return _loop


def running_loop() -> asyncio.AbstractEventLoop | None:
    """The event loop that is running on this thread, if any."""
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


@atexit.register
def _shut_down_loop() -> None:
    """Let what lives on the background loop, such as a model's connections, close as under `asyncio.run`."""
    if _loop is not None:
        with suppress(TimeoutError):
            asyncio.run_coroutine_threadsafe(_loop.shutdown_asyncgens(), _loop).result(_EXIT_SECONDS)


def _forget_threads() -> None:
    global _loop, _loop_lock
    _idle.clear()
    _loop, _loop_lock = None, threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)
