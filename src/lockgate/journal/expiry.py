"""When a thread expires. Its records say how long it lasts; the database only has a note of when to look."""

from __future__ import annotations

import math
from datetime import timedelta

from lockgate.core.errors import UsageError
from lockgate.journal import leases
from lockgate.journal.state import ThreadState
from lockgate.journal.thread import Thread


def checked_lifetime(after: object) -> float | None:
    """A length of time in seconds, or None for no end."""
    if after is None:
        return None
    if not isinstance(after, timedelta) or after <= timedelta(0):
        raise UsageError(
            f"A thread cannot expire after {after!r}. Give a timedelta above 0, such as timedelta(days=30)."
        )
    return after.total_seconds()


def due(state: ThreadState) -> float:
    """When the thread expires, unless it is used before."""
    if state.expiry is None or state.expiry.seconds is None or state.run is None:
        return math.inf
    return max(state.run.last_active, state.expiry_set) + state.expiry.seconds


def has_expired(thread: Thread, state: ThreadState, now: float) -> bool:
    """Whether a reader must not see the thread. One whose run is under way is in use, however long a step takes."""
    return now >= due(state) and not (state.status == "running" and leases.is_held(thread.database, thread.row))
