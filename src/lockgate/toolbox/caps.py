"""The bounds that every shipped tool puts on what it takes and gives."""

from __future__ import annotations

import math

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
