"""Whether calls that would ask for approval run instead. Only `lockgate.unsafe` switches this on."""

from __future__ import annotations

from contextvars import ContextVar

everywhere: set[object] = set()
"""The switches that are on for the whole process."""

here: ContextVar[bool] = ContextVar("lockgate_observing", default=False)


def is_observing() -> bool:
    """Whether approvals are off for the calling code."""
    return bool(everywhere) or here.get()
