"""Limits how fast each caller may send requests to this server."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable

from lockgate.server.refusals import TooMany
from lockgate.server.settings import ServerSettings

_BURST_SECONDS = 2.0
_TIDY_AT = 10_000


class Rates:
    """A caller may run ahead of the rate by two seconds' worth. It is used from the event loop alone."""

    def __init__(self, settings: ServerSettings, clock: Callable[[], float] = time.monotonic) -> None:
        self._settings, self._clock = settings, clock
        self._paid_until: dict[Hashable, float] = {}
        self._tidy_at = _TIDY_AT

    def count(self, caller: Hashable) -> None:
        """Count a request, or refuse it."""
        now = self._clock()
        ahead = max(self._paid_until.get(caller, now) - now, 0)
        if ahead >= _BURST_SECONDS:
            limit = self._settings.limit("requests_per_second")
            raise TooMany(f"You are past the limit on requests, {limit}. Slow down.", max(ahead - _BURST_SECONDS, 1))
        self._paid_until[caller] = now + ahead + 1 / self._settings.requests_per_second
        if len(self._paid_until) > self._tidy_at:
            self._paid_until = {who: until for who, until in self._paid_until.items() if until > now}
            self._tidy_at = _TIDY_AT + 2 * len(self._paid_until)
