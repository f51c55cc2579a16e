"""Writes JSON that any server can read, and reads what a server wrote without trusting its shape."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, TypeAlias, TypeVar

from lockgate.models.remote.faults import Fault

T = TypeVar("T")
Json: TypeAlias = dict[str, Any]


def encode(value: object) -> str:
    """Compact JSON that any server can decode."""
    return mend(json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=dict))


def mend(text: str) -> str:
    """Join split surrogate pairs, and replace lone surrogates, which UTF-8 cannot carry."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def parse(document: str) -> Json:
    """A whole body or one event's data. Raises `Fault` if it is not an object, or reports an error."""
    try:
        value = json.loads(document)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise Fault("malformed", document.strip() or "an empty body")
    if value.get("error") or "error" in (value.get("object"), value.get("type")):
        raise Fault.reported(document)
    return value


def is_json(text: str) -> bool:
    """Whether a text is a whole JSON value."""
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def expect(kind: type[T], value: object) -> T:
    """`value` if it is of that kind, or the kind's empty value in place of null."""
    if value is None:
        return kind()
    if not isinstance(value, kind):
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
