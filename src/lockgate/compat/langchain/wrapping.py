"""Puts a function of ours around a method of one of LangChain's base classes."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from lockgate.core.late_imports import unguarded


def wrap(cls: object, **around: Callable[..., Any]) -> None:
    """Replace each named method with a call of the given function, which gets the method as its first argument."""
    for name, function in around.items():
        setattr(cls, name, _method(unguarded(getattr(cls, name)), function))


def _method(original: Any, function: Callable[..., Any]) -> Any:
    def method(*args: Any, **kwargs: Any) -> Any:
        return function(original, *args, **kwargs)

    async def amethod(*args: Any, **kwargs: Any) -> Any:
        return await function(original, *args, **kwargs)

    return functools.wraps(original)(amethod if inspect.iscoroutinefunction(function) else method)
