"""Lets one test body exercise both the sync and the async face of an agent or a graph."""

import asyncio
import inspect
from collections.abc import Iterator


class Sync:
    """Calls each method as it is. Streams come back as lists."""

    def __init__(self, target):
        self._target = target

    def __getattr__(self, name):
        def call(*args, **kwargs):
            result = getattr(self._target, name)(*args, **kwargs)
            return list(result) if isinstance(result, Iterator) else result

        return call


class Async(Sync):
    """Calls each method's async twin on a new event loop. Streams come back as lists."""

    def __getattr__(self, name):
        async def call(*args, **kwargs):
            result = getattr(self._target, f"a{name}")(*args, **kwargs)
            return await result if inspect.isawaitable(result) else [item async for item in result]

        return lambda *args, **kwargs: asyncio.run(call(*args, **kwargs))


DRIVERS = {"sync": Sync, "async": Async}
