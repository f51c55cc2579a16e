"""Writes JSON that any server can read, and reads what a server wrote without trusting its shape."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain
from typing import Any, TypeAlias, TypeVar

from lockgate.models.remote.faults import Fault

T = TypeVar("T")
Json: TypeAlias = dict[str, Any]

# What can only just be parsed would overflow the stack when it is written again, inside a request or a record.
_DEEPEST = 100


def encode(value: object) -> str:
    """Compact JSON that any server can decode."""
    return mend(json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=dict))


def mend(text: str) -> str:
    """Join split surrogate pairs, and replace lone surrogates, which UTF-8 cannot carry."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def parse(document: str) -> Json:
    """A whole body or one event's data. Raises `Fault` if it is not an object, or reports an error."""
    try:
        value = _loads(document)
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise Fault("malformed", document.strip() or "an empty body")
    if value.get("error") or "error" in (value.get("object"), value.get("type")):
        raise Fault.reported(document)
    return value


def is_json(text: str) -> bool:
    """Whether a text is a whole JSON value, of a depth that can be sent on."""
    try:
        _loads(text)
    except ValueError:
        return False
    return True


def _loads(text: str) -> Any:
    with suppress(RecursionError):
        level = [value := json.loads(text)]
        for _ in range(_DEEPEST):
            nested = [part.values() if type(part) is dict else part for part in level if type(part) in (dict, list)]
            if not (level := list(chain.from_iterable(nested))):
                return value
    raise ValueError("It is nested too deeply.")


def expect(kind: type[T], value: object) -> T:
    """`value` if it is of that kind, or the kind's empty value in place of null."""
    if value is None:
        return kind()
    if type(value) is not kind:
        raise Fault("malformed", f"expected {kind.__name__}, found {type(value).__name__}")
    return value


def objects(value: object) -> list[Json]:
    """`value`, if it is a list of objects."""
    return [expect(dict, item) for item in expect(list, value)]


def count(usage: Mapping[str, Any], *path: str) -> int:
    """The number of tokens at a path within a report of usage, or 0 if there is no sane one."""
    value: Any = usage
    for name in path:
        value = value.get(name) if isinstance(value, Mapping) else None
    return int(value) if isinstance(value, int | float) and 0 < value < 1e15 else 0
