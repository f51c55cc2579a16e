"""Values that come out of a program: as text for a model, as the arguments of a call, and whole.

A value of a few bytes can hold one list twice at each of sixty levels, so nothing here walks one to its end.
"""

from __future__ import annotations

import json
import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

from pydantic_monty import MontyClassProxy, MontyNamedTuple

from lockgate.gate.reveal import reveal

MOST_ARGUMENT_CHARS = 1_000_000

_MOST_DEPTH = 50
_MOST_BITS = 14_000  # Python refuses to write a longer integer in decimal.
_BRACKETS: dict[type, tuple[str, str]] = {
    list: ("[", "]"),
    tuple: ("(", ")"),
    set: ("{", "}"),
    frozenset: ("frozenset({", "})"),
    deque: ("deque([", "])"),
}


def shown(value: Any, limit: int) -> str:
    """Text as it is, and anything else as Python would show it, cut off after `limit` characters."""
    text = ""
    for piece in [value] if isinstance(value, str) else _pieces(value, 0):
        text += piece[: limit + 1]
        if len(text) > limit:
            return f"{text[:limit]}\n[The value is cut off after {limit:,} characters. Give a part or a summary.]"
    return text


def as_json(names: Sequence[str], args: Sequence[Any], kwargs: Mapping[str, Any]) -> str:
    """A call's arguments as a model would write them. Raises `TypeError` if they do not fit these parameters."""
    if len(args) > len(names):
        raise TypeError(f"takes {len(names)} arguments, but {len(args)} were given")
    given = dict(zip(names, args, strict=False))
    if twice := given.keys() & kwargs.keys():
        raise TypeError(f"got two values for {min(twice)!r}")
    return json.dumps(_Flattening(MOST_ARGUMENT_CHARS).of(given | dict(kwargs), 0), ensure_ascii=False)


def whole(value: Any, most: int) -> Any:
    """A value as JSON values, of up to about `most` characters. Raises `TypeError`, with the fix, if it is not."""
    return _Whole(most).of(value, 0)


class _Flattening:
    each = 2
    """What a part takes up, besides its text."""
    too_much = "was given too much. The most is {most:,} characters, {depth} deep"

    def __init__(self, most: int) -> None:
        self._most = self._room = most

    def of(self, value: Any, depth: int) -> Any:
        self._room -= len(value) + self.each if isinstance(value, str | bytes) else self.each
        if self._room < 0 or depth > _MOST_DEPTH or _is_huge(value):
            raise TypeError(self.too_much.format(most=self._most, depth=_MOST_DEPTH))
        if isinstance(value, MontyClassProxy):
            value = value.attributes
        if isinstance(value, dict):
            keys = (self.of(key, depth + 1) for key in value)
            names = (key if isinstance(key, str) else json.dumps(key) for key in keys)
            return {name: self.of(item, depth + 1) for name, item in zip(names, value.values(), strict=True)}
        if isinstance(value, list | tuple | set | frozenset | deque):
            items = [self.of(item, depth + 1) for item in value]
            # Here a set's order differs from process to process, and the call must be the same in each.
            return sorted(items, key=json.dumps) if isinstance(value, set | frozenset) else items
        return self.leaf(value)

    def leaf(self, value: Any) -> Any:
        return reveal(value)


class _Whole(_Flattening):
    each = 8
    too_much = "Its result is over the limit of {most:,} characters, {depth} deep. Give a part or a summary."

    def leaf(self, value: Any) -> Any:
        if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
            return value
        if isinstance(value, Decimal | date | time | timedelta):
            return reveal(value)
        raise TypeError(f"Its result holds {value!r:.60}, which is not JSON. Give text, numbers, lists and dicts.")


def _is_huge(value: object) -> bool:
    return isinstance(value, int) and value.bit_length() > _MOST_BITS


def _pieces(value: Any, depth: int) -> Iterator[str]:
    if depth > _MOST_DEPTH:
        yield "..."
    elif isinstance(value, MontyClassProxy):
        yield from _instance(value.name, value.attributes, depth)
    elif isinstance(value, MontyNamedTuple):
        yield from _instance(value._type_name, dict(zip(value._fields, value, strict=True)), depth)
    elif isinstance(value, dict):
        pairs = ((_pieces(key, depth + 1), [": "], _pieces(item, depth + 1)) for key, item in value.items())
        yield from _listed("{", pairs, "}")
    elif (brackets := _BRACKETS.get(type(value))) and value:
        closing = ",)" if type(value) is tuple and len(value) == 1 else brackets[1]
        yield from _listed(brackets[0], ((_pieces(item, depth + 1),) for item in value), closing)
    else:
        yield f"<an integer of {value.bit_length():,} bits>" if _is_huge(value) else repr(value)


def _instance(name: str, fields: Mapping[str, Any], depth: int) -> Iterator[str]:
    return _listed(f"{name}(", (([f"{key}="], _pieces(value, depth + 1)) for key, value in fields.items()), ")")


def _listed(opening: str, items: Iterable[Iterable[Iterable[str]]], closing: str) -> Iterator[str]:
    yield opening
    for index, parts in enumerate(items):
        yield ", " if index else ""
        for part in parts:
            yield from part
    yield closing
