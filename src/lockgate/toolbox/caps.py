"""The bounds that every shipped tool puts on what it gives, and the checks of the options that several take."""

from __future__ import annotations

import math
from collections.abc import Iterable

from lockgate.core.errors import UsageError

MAX_CHARS = 30_000
"""How much text a tool gives a model at once, unless it is told otherwise."""


def clipped(text: str, limit: int, advice: str = "") -> str:
    """`text`, or its start with a note that says how much is missing. `advice` is how to get the rest."""
    if len(text) <= limit:
        return text
    return f"{text[:limit]}\n[Cut off after {limit:,} of {len(text):,} characters.{f' {advice}' if advice else ''}]"


def check_caps(**caps: float) -> None:
    """Raise unless each of these arguments is a finite number above 0."""
    for name, cap in caps.items():
        if isinstance(cap, bool) or not isinstance(cap, int | float) or not 0 < cap < math.inf:
            raise UsageError(f"{name} must be a number above 0, not {cap!r}.")


def check_flags(**flags: bool) -> None:
    """Raise unless each of these arguments is a boolean, since a text such as "no" would count as true."""
    for name, flag in flags.items():
        if not isinstance(flag, bool):
            raise UsageError(f"{name} must be True or False, not {flag!r}.")


def reusable(approvers: str | Iterable[str]) -> str | tuple[str, ...]:
    """Approvers for several tools. The first would use up an iterator, and leave the others to the thread's owner."""
    return approvers if isinstance(approvers, str) else tuple(approvers)
