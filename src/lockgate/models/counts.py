"""The check of an argument that counts something."""

from __future__ import annotations

from lockgate.core.errors import UsageError


def checked_count(name: str, value: object, least: int = 1) -> int:
    """`value`, if it is a whole number that is large enough."""
    if type(value) is not int or value < least:
        raise UsageError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return value
