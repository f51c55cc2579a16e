"""Writes text that a regular expression is likely to match. Whoever uses it checks that it does."""

from __future__ import annotations

import re
import warnings
from importlib import import_module
from typing import Any

_TRIED = "a1A_- .@/"
_CLASSES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w", "NOT_DIGIT": r"\D", "NOT_SPACE": r"\S", "NOT_WORD": r"\W"}


def texts_like(pattern: str) -> list[str]:
    """A short text and a longer one, which differ wherever the pattern leaves a choice. Empty if it cannot be read."""
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = import_module("re._parser").parse(pattern)
    except (re.error, RecursionError, OverflowError):
        return []
    return [_spell(parsed, is_long) for is_long in (True, False)]


def _spell(parts: Any, is_long: bool) -> str:
    return "".join(_part(str(kind), body, is_long) for kind, body in parts)


def _part(kind: str, body: Any, is_long: bool) -> str:
    match kind:
        case "LITERAL":
            return chr(body)
        case "ANY":
            return "a"
        case "NOT_LITERAL":
            return "b" if body == ord("a") else "a"
        case "IN":
            return _one_of([(str(kind), value) for kind, value in body], is_long)
        case "BRANCH":
            return _spell(body[1][-is_long], is_long)
        case "SUBPATTERN":
            return _spell(body[-1], is_long)
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            least, most, inner = body
            return _spell(inner, is_long) * min(max(int(least), 8 if is_long else 1), int(most))
    return ""


def _one_of(members: list[tuple[str, Any]], is_long: bool) -> str:
    is_negated = members[0][0] == "NEGATE"
    own = [chr(value if kind == "LITERAL" else value[1]) for kind, value in members if kind in ("LITERAL", "RANGE")]
    tried = [*own, *_TRIED] if is_long else [*_TRIED, *own]
    return next((char for char in tried if any(_holds(*member, char) for member in members) != is_negated), "")


def _holds(kind: str, value: Any, char: str) -> bool:
    if kind == "CATEGORY":
        return re.match(_CLASSES[str(value).removeprefix("CATEGORY_")], char) is not None
    return bool(value[0] <= ord(char) <= value[1] if kind == "RANGE" else value == ord(char))
