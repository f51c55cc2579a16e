"""Calls the application's code for a case, sync or async, in such a way that a case that runs late can be ended."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable, Mapping
from contextlib import ExitStack, asynccontextmanager, contextmanager
from contextvars import copy_context
from functools import partial
from typing import Any

from lockgate.isolation.drivers import ASYNC, SYNC, finish


class Caller:
    """Has an event loop for the cases of one thread, so that code which blocks it holds up no other thread's."""

    def __init__(self) -> None:
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)

    def __call__(self, fn: Callable[[], Any]) -> Any:
        """What `fn` gives, awaited if need be."""
        value = finish(SYNC.call(fn, False))
        if not inspect.isawaitable(value):
            return value
        try:
            return self._wait(ASYNC.call(lambda: value, True))
        finally:
            if inspect.iscoroutine(value) and inspect.getcoroutinestate(value) == inspect.CORO_CREATED:
                value.close()  # The case was over before it could start.

    def enter(self, fn: Callable[..., Any], arguments: Mapping[str, Any], stack: ExitStack) -> Any:
        """What `fn` returns or yields. The rest of a generator runs as `stack` closes."""
        bare = inspect.unwrap(fn)
        if inspect.isgeneratorfunction(bare):
            manager = (fn if bare is not fn else contextmanager(fn))(**arguments)
            value = self(manager.__enter__)
            stack.callback(manager.__exit__, None, None, None)  # As with a fixture, a failure skips none of it.
        elif inspect.isasyncgenfunction(bare):
            manager = (fn if bare is not fn else asynccontextmanager(fn))(**arguments)
            value = self(manager.__aenter__)
            stack.callback(lambda: self._wait(manager.__aexit__(None, None, None)))
        else:
            value = self(partial(fn, **arguments))
        return value

    def close(self) -> None:
        """Close the loop."""
        self._runner.close()

    def _wait(self, coroutine: Any) -> Any:
        return self._runner.run(coroutine, context=copy_context())


def wanted_by(fn: Callable[..., Any], offered: Mapping[str, Any], skip: int = 0) -> dict[str, Any]:
    """Those of `offered` that `fn` names as parameters, after its first `skip`."""
    try:
        names = list(inspect.signature(fn).parameters)[skip:]
    except ValueError:  # Some built-in functions have no signature.
        return {}
    return {name: offered[name] for name in names if name in offered}
