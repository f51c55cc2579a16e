"""Redacts the text within a value, and keeps its types. What holds no secret is not copied."""

from __future__ import annotations

import copy
import dataclasses
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from pathlib import PurePath
from types import MappingProxyType, SimpleNamespace
from typing import Any, TypeVar, cast

from lockgate.core.attachments import Attachment
from lockgate.core.errors import LockgateError
from lockgate.core.messages import Message
from lockgate.core.redaction.known import redactor

T = TypeVar("T")

_TEXTLESS = frozenset({type(None), bool, int, float})


def redact_data(value: T) -> T:
    """`value` with each string in it redacted: in collections, dataclasses and Pydantic models, at any depth."""
    return map_text(value, redactor())


def map_text(value: T, change: Callable[[str], str], messages: dict[int, Any] | None = None) -> T:
    """`value` with `change` applied to each string in it. `change` returns a string that it leaves as it is.

    `messages` remembers, from call to call, what became of each message.
    """
    return cast(T, change(str(value)) if type(value) is str else _Walk(change, messages).visit(value))


class _Walk:
    def __init__(self, change: Callable[[str], str], messages: dict[int, Any] | None) -> None:
        self._change, self._messages = change, {} if messages is None else messages
        # Each value is kept with its result, so that its id is not used again.
        self._met: dict[int, tuple[Any, Any]] = {}

    def visit(self, value: Any) -> Any:
        kind = type(value)
        if kind is str:
            return self._change(value)
        if kind in _TEXTLESS:
            return value
        known = self._messages if kind is Message else self._met
        if (met := known.get(id(value)) or self._met.get(id(value))) is None:
            self._met[id(value)] = value, value  # A value that holds itself ends here.
            met = known[id(value)] = value, self._rebuilt(value)
        return met[1]

    def _rebuilt(self, value: Any) -> Any:
        if isinstance(value, dict | MappingProxyType):
            return self._mapping(value)
        if isinstance(value, list | tuple | set | frozenset | deque):
            return value if (items := self._all(value)) is None else _like(value, items)
        if type(value) is Message and not (value.tool_calls or value.reasoning):
            content = self.visit(value.content)
            return value if content is value.content else dataclasses.replace(value, content=content)
        if isinstance(value, Enum | type | Attachment):
            return value
        if isinstance(value, str | PurePath):
            return value if (new := self._change(text := str(value))) is text else type(value)(new)
        if isinstance(value, bytes | bytearray):
            new = self._change(text := value.decode(errors="surrogateescape"))
            return value if new is text else type(value)(new.encode(errors="surrogateescape"))
        if isinstance(value, Exception):
            text = f"{type(value).__name__}: {value}"
            return value if (new := self._change(text)) is text else LockgateError(new)
        return self._object(value)

    def _all(self, items: Iterable[Any]) -> list[Any] | None:
        """The items after the change, or None if none changed."""
        new, changed = [], False
        for item in items:
            new.append(visited := self.visit(item))
            changed = changed or visited is not item
        return new if changed else None

    def _mapping(self, value: Mapping[Any, Any]) -> Any:
        keys, items = self._all(value), self._all(value.values())
        if keys is None and items is None:
            return value
        new = copy.copy(value) if isinstance(value, dict) else {}
        new.clear()
        for key, item in zip(keys or value, items or value.values(), strict=True):
            while isinstance(key, str) and key in new:  # Two secrets can have the same marker.
                key += "'"
            new[key] = item
        return new if isinstance(value, dict) else MappingProxyType(new)

    def _object(self, value: Any) -> Any:
        if dataclasses.is_dataclass(value):
            # A provider's own fields, such as signatures, must go back to it unchanged.
            opaque = "extra" if type(value).__module__ == Message.__module__ else None
            names = [field.name for field in dataclasses.fields(value) if field.name != opaque]
        elif hasattr(type(value), "__pydantic_fields__"):
            names = ["__dict__", "__pydantic_extra__", "__pydantic_private__"]
        elif isinstance(value, SimpleNamespace):
            names = list(vars(value))
        else:
            return value
        old = [getattr(value, name, None) for name in names]
        if (new := self._all(old)) is None:
            return value
        twin = copy.copy(value)
        for name, before, after in zip(names, old, new, strict=True):
            if after is not before:
                object.__setattr__(twin, name, after)
        return twin


def _like(old: Any, items: list[Any]) -> Any:
    if isinstance(old, deque):
        return type(old)(items, old.maxlen)
    return old._make(items) if hasattr(old, "_make") else type(old)(items)
