"""`handle_tool_errors`: which of a tool's errors go back to the model, and in what words."""

from __future__ import annotations

import typing
from collections.abc import Callable
from types import UnionType
from typing import Any, TypeAlias

from lockgate.compat.langchain.tool_calls import ToolInvocationError
from lockgate.core.errors import UsageError
from lockgate.graph.functions import hints_of

Handling: TypeAlias = bool | str | Callable[..., str] | type[Exception] | tuple[type[Exception], ...]


def only_invalid_arguments(error: ToolInvocationError) -> str:
    """The default: the model hears of its own mistakes, and any other error ends the run."""
    return error.message


def error_handler(handling: Handling, template: str = "Error: {!r}") -> Callable[[Exception], Any]:
    """A function that gives the words for an error, or None if it is to be raised."""

    def standard(error: Exception) -> str:
        return f"{template.format(error)}\n Please fix your mistakes."

    kinds: tuple[type, ...] = (Exception,) if handling else ()
    word: Callable[[Any], Any] = standard
    if isinstance(handling, type | tuple):
        kinds = _error_types(handling if isinstance(handling, tuple) else (handling,))
    elif isinstance(handling, str):
        word = lambda error: handling  # noqa: E731
    elif callable(handling):
        word, hint = handling, hints_of(handling).first
        if hint not in (None, Any) and not isinstance(hint, str):
            kinds = _error_types(
                typing.get_args(hint) if typing.get_origin(hint) in (typing.Union, UnionType) else (hint,)
            )
    elif not isinstance(handling, bool):
        raise UsageError(f"{handling!r} cannot handle errors. Give a bool, a string, exception types or a function.")
    return lambda error: word(error) if isinstance(error, kinds) else None


def _error_types(kinds: tuple[Any, ...]) -> tuple[type, ...]:
    for kind in kinds:
        if not (isinstance(kind, type) and issubclass(kind, BaseException)):
            raise UsageError(f"Errors are handled by their type, and {kind!r} is not an Exception type. Name one.")
    return kinds
