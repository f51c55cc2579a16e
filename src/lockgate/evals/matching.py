"""Whether a value is what a case expects: equal to it, or within a pattern or a bound."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from lockgate.core.errors import UsageError
from lockgate.core.schemas import referenced
from lockgate.core.text import show_name, show_value
from lockgate.gate.constraints import Constraint, to_number
from lockgate.gate.reveal import reveal


@dataclass(frozen=True)
class Matcher:
    """A test of one value. `wanted` says what passes it."""

    wanted: str
    test: Callable[[Any], object]


class Unquoted(str):
    """YAML's `1.10` or `007`: that very text where a tool takes text, and a number where it takes one."""

    __slots__ = ()


def contains(text: str) -> Matcher:
    """In a check's `args`, matches text that holds `text`, whatever its case and spacing."""
    if not isinstance(text, str) or not text.strip():
        raise UsageError(f"There is no text to look for in {text!r}. Give a word or a phrase.")
    return Matcher(f"contains {show_value(text)}", lambda v: isinstance(v, str) and _folded(text) in _folded(v))


def pattern(expression: str | re.Pattern[str]) -> Matcher:
    """Matches text in which a regular expression is found."""
    regex = compiled(expression)
    return Matcher(f"matches /{regex.pattern}/", lambda value: isinstance(value, str) and regex.search(value))


def compiled(expression: str | re.Pattern[str]) -> re.Pattern[str]:
    """A regular expression, or `UsageError`."""
    try:
        return re.compile(expression)
    except (re.error, TypeError, OverflowError, RecursionError) as error:
        raise UsageError(f"{expression!r} is not a regular expression: {error}. Escape it with a backslash.") from None


def one_of(*options: Any) -> Matcher:
    """Matches what any of `options` does."""
    wanted = f"one of {', '.join(map(spell, options))}"
    return Matcher(wanted, lambda value: any(matches(option, value) for option in options))


def matches(expected: Any, actual: Any, schema: Any = None, root: Any = None) -> bool:
    """Whether a JSON value is as expected. A mapping needs only the keys that it names; a list needs all its items.

    A `Decimal` travels as text, so 12 matches "12.00", unless the value's JSON `schema` says that it is only text.
    """
    root = root or schema
    branches = _branches(schema, root)
    match expected:
        case Matcher():
            return bool(expected.test(actual))
        case Constraint():
            return expected.allows(actual)
        case re.Pattern():
            return matches(pattern(expected), actual)
        case Mapping():
            return isinstance(actual, Mapping) and all(
                key in actual and matches(item, actual[key], _part(branches, key), root)
                for key, item in expected.items()
            )
        case list() | tuple():
            if not isinstance(actual, list) or len(actual) != len(expected):
                return False
            return all(matches(*pair, _part(branches, None), root) for pair in zip(expected, actual, strict=True))
    if callable(expected):
        return bool(expected(actual))
    kinds = {str(branch.get("type")) for branch in branches} - {"null"}
    return _is_equal(expected, actual, is_text=kinds == {"string"}, is_number=bool(kinds & {"number", "integer"}))


def spell(expected: Any) -> str:
    """What is expected, for a person."""
    match expected:
        case Matcher() | Constraint():
            return f"<{expected.wanted}>"
        case re.Pattern():
            return spell(pattern(expected))
        case Unquoted():
            return str(expected)
        case Mapping():
            return "{" + ", ".join(f"{show_name(str(key))}: {spell(item)}" for key, item in expected.items()) + "}"
        case list() | tuple():
            return f"[{', '.join(map(spell, expected))}]"
    return f"<{getattr(expected, '__name__', 'function')}>" if callable(expected) else show_value(reveal(expected))


def spell_call(tool: str | None, args: Mapping[str, Any]) -> str:
    """The calls that a tool's name and some of its arguments stand for."""
    listed = ", ".join(f"{show_name(name)}={spell(value)}" for name, value in args.items())
    return ("any tool" if tool is None else show_name(tool)) + (f"({listed})" if args else "")


def _is_equal(expected: Any, actual: Any, *, is_text: bool, is_number: bool) -> bool:
    if isinstance(expected, bool) or isinstance(actual, bool):
        return expected is actual or (isinstance(expected, bool) and actual == str(expected).lower())
    if is_text and isinstance(actual, str):
        return actual == str(reveal(expected)) and expected is not None
    may_be_number = is_number or isinstance(expected, Unquoted) or not isinstance(expected, str)
    if may_be_number and (number := to_number(expected)) is not None:
        return number == to_number(actual)
    return bool(reveal(expected) == actual)


def _branches(schema: Any, root: Any, depth: int = 0) -> list[Mapping[str, Any]]:
    """The alternatives of a JSON Schema, with references followed."""
    if not isinstance(schema, Mapping) or depth > 8:
        return []
    if isinstance(reference := schema.get("$ref"), str):
        return _branches(referenced(reference, root), root, depth + 1)
    options = schema.get("anyOf") or schema.get("oneOf")
    return [branch for option in options for branch in _branches(option, root, depth + 1)] if options else [schema]


def _part(branches: list[Mapping[str, Any]], key: str | None) -> Mapping[str, Any]:
    """The schema of an object's `key`, or of a list's items."""
    if key is None:
        return {"anyOf": [branch.get("items") for branch in branches]}
    return {"anyOf": [b.get("properties", {}).get(key, b.get("additionalProperties")) for b in branches]}


def _folded(text: str) -> str:
    return " ".join(text.casefold().replace("\u2019", "'").split())
