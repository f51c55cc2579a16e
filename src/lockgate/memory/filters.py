"""Decides which values pass a search's filter, and which namespaces meet a listing's conditions."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import Any

from lockgate.core.errors import UsageError
from lockgate.core.store import MatchCondition, Namespace

Test = Callable[[Any], bool]
_Comparison = Callable[[Any, Any], bool]


def compile_filter(filter: Mapping[str, Any] | None) -> Test:
    """A test of an item's value. A faulty filter is refused here, even if there is nothing to search."""
    if not isinstance(filter, Mapping | None):
        raise UsageError(f"A filter must be a dict, not a {type(filter).__name__}. Write {{'field': value}}.")
    if joined := {"$and", "$or", "$not"}.intersection(filter or ()):
        raise UsageError(f"A filter has no {min(joined)}. All its fields must match; search once for each choice.")
    return _fields(filter or {})


def meets(namespace: Namespace, condition: MatchCondition) -> bool:
    """Whether a namespace starts, or ends, with the condition's parts."""
    size = len(condition.path)
    if size > len(namespace):
        return False
    parts = namespace[:size] if condition.match_type == "prefix" else namespace[len(namespace) - size :]
    return all(wanted in ("*", part) for wanted, part in zip(condition.path, parts, strict=True))


def _fields(wanted: Mapping[str, Any]) -> Test:
    tests = {name: _test(part) for name, part in wanted.items()}
    return lambda value: isinstance(value, Mapping) and all(test(value.get(name)) for name, test in tests.items())


def _test(wanted: Any) -> Test:
    if isinstance(wanted, Mapping):
        return _operators(wanted) if any(str(name).startswith("$") for name in wanted) else _fields(wanted)
    if isinstance(wanted, list | tuple):
        tests = [_test(part) for part in wanted]
        return lambda value: (
            isinstance(value, list | tuple) and len(value) == len(tests) and all(map(operator.call, tests, value))
        )
    return lambda value: bool(value == wanted)


def _operators(wanted: Mapping[str, Any]) -> Test:
    for name in wanted:
        if name not in _OPERATORS:
            raise UsageError(f"Unsupported operator: {name!r}. A filter can use {', '.join(_OPERATORS)}.")
    return lambda value: all(_OPERATORS[name](value, operand) for name, operand in wanted.items())


def _ordering(compare: _Comparison) -> _Comparison:
    """Compares as numbers what reads as numbers, and the rest as it is. What has no order does not match."""

    def holds(value: Any, bound: Any) -> bool:
        try:
            if isinstance(value, str) or isinstance(bound, str):
                value, bound = float(value), float(bound)
        except (TypeError, ValueError, OverflowError):
            pass
        try:
            return compare(value, bound)
        except TypeError:
            return False

    return holds


_OPERATORS: dict[str, _Comparison] = {
    "$eq": operator.eq,
    "$ne": operator.ne,
    "$gt": _ordering(operator.gt),
    "$gte": _ordering(operator.ge),
    "$lt": _ordering(operator.lt),
    "$lte": _ordering(operator.le),
}
