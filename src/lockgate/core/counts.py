"""The check of arguments that count something."""

from __future__ import annotations

from lockgate.core.errors import UsageError


def checked_count(name: str, value: object, least: int = 1) -> int:
    """`value`, if it is a whole number that is large enough."""
    if type(value) is not int or value < least:
        raise UsageError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return value


def check_counts(least: int = 1, /, **counts: object) -> None:
    """`checked_count`, for several arguments by name."""
    for name, count in counts.items():
        checked_count(name, count, least)
