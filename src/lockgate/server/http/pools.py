"""Threads for what every run needs of the database. Slow routes, which use the framework's, cannot fill them."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

# Kept apart, so that a queue of writes holds up neither the door nor the streams.
_READERS = ThreadPoolExecutor(8, "lockgate-read")
_WRITERS = ThreadPoolExecutor(32, "lockgate-write")


def reading(read: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Awaitable[T]:
    """Make a short read."""
    return asyncio.get_running_loop().run_in_executor(_READERS, partial(read, *args, **kwargs))


def writing(write: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Awaitable[T]:
    """Make a short write."""
    return asyncio.get_running_loop().run_in_executor(_WRITERS, partial(write, *args, **kwargs))
