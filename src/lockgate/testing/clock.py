"""A clock that moves only when it is told to."""

from __future__ import annotations

import time
from datetime import timedelta


class Clock:
    """A clock for `Journal(clock=)` that moves only when told to.

    It dates records and expires approvals; timeouts and leases use real time.
    """

    def __init__(self, *, now: float | None = None) -> None:
        # A whole second, which a record holds exactly. A rounded date could fall just after the moment advanced to.
        self.now = float(int(time.time())) if now is None else now

    def __call__(self) -> float:
        return self.now

    def advance(self, seconds: float = 0, *, minutes: float = 0, hours: float = 0, days: float = 0) -> None:
        """Move forward."""
        self.now += timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds).total_seconds()
