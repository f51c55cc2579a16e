"""Runs a coroutine for a sync caller, so that an adapter is written once.

An event loop also gives sync calls a true deadline. A socket timeout starts again with every byte.
"""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


def run_blocking(work: Coroutine[Any, Any, T]) -> T:
    """Run `work` on a loop of its own: in this thread, unless a loop is running here already."""
    # With a factory, the runner leaves the thread's default loop alone.
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    if _in_event_loop():
        return _run_in_thread(runner, work)
    with runner:
        return runner.run(work)


def _in_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _run_in_thread(runner: asyncio.Runner, work: Coroutine[Any, Any, T]) -> T:
    loop = runner.get_loop()
    task = loop.create_task(work)

    def drive() -> T:
        with runner:
            return loop.run_until_complete(task)

    with ThreadPoolExecutor(1, "lockgate-model") as pool:
        try:
            return pool.submit(drive).result()
        finally:
            # After Ctrl-C the task is still running. Otherwise the loop is closed, and refuses.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(task.cancel)
