"""One budget for all of a user's calls of a server in the last hour. Otherwise each call would bring a new one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import takewhile

from lockgate.core import settings
from lockgate.core.limits import Limits, Usage
from lockgate.gate.ledger import DEFAULTS, Account, OverLimit
from lockgate.server.mcp.book import Book
from lockgate.server.mcp.states import Booking

SHARED = ("tool_calls", "actions", "model_calls", "tokens", "cost", "seconds")
"""The limits that calls share. `repeats` and `concurrency` also span calls, and the rest bound each by itself."""

_LOOP_SECONDS = 60


def caps_of(limits: Limits) -> dict[str, float]:
    """Every limit's value, under the operator's ceilings."""
    ceilings = settings.current().ceilings
    return {name: min(cap, ceilings.get(name, cap)) for name, cap in {**DEFAULTS, **limits.named()}.items()}


def spending(usage: Usage) -> dict[str, float]:
    """What a call has taken from the budget. Even one that was refused counts, since it fills the journal."""
    return {name: float(getattr(usage, name)) for name in SHARED} | {"tool_calls": max(1, usage.tool_calls)}


def exhausted(book: Book, server: str, call: str, caps: Mapping[str, float], *, acts: bool) -> str | None:
    """The limit that leaves no room for a new call, if any. Nobody should be asked about one that could not run."""
    recent = _recent(book, server)
    for limit in ("tool_calls", "seconds", *["actions"] * acts):
        if _total(recent, limit) >= caps[limit]:
            return limit
    # A client also has tools that are not ours, so only in quick succession are the same calls known to be a loop.
    since = book.clock() - _LOOP_SECONDS
    latest = sorted((booking for booking in recent if booking.began > since), key=lambda booking: booking.began)
    in_a_row = sum(1 for _ in takewhile(lambda booking: booking.call == call, reversed(latest)))
    return "repeats" if in_a_row >= caps["repeats"] else None


class SharedAccount(Account):
    """Takes the place of a run's `own` account, and books each effect before it starts.

    So calls that run side by side, in any number of processes, cannot together overshoot.
    """

    __slots__ = ("_book", "_thread")

    def __init__(self, own: Account, book: Book, thread: str) -> None:
        super().__init__(own.actor, own.caps, ceilings=own.ceilings)
        self.carry_over(own.steps, own.seconds)
        self._book, self._thread = book, thread

    def allow(self, limit: str, wanted: float) -> None:
        super().allow(limit, wanted)
        if limit not in SHARED or not wanted:
            return
        with self._book.alone():
            if (own := self._book.get(self._thread)) is None:
                raise OverLimit(limit, self.caps[limit], self)
            others = [other for other in _recent(self._book, own.server) if other is not own]
            if _total(others, limit) + wanted > self.caps[limit]:
                raise OverLimit(limit, self.caps[limit], self)
            self._book.amend(own.thread, spent={**own.spent, limit: wanted}, active=self._book.clock())


def _recent(book: Book, server: str) -> list[Booking]:
    return [booking for booking in book.recent() if booking.server == server]


def _total(bookings: Iterable[Booking], limit: str) -> float:
    return sum(booking.spent.get(limit, 0) for booking in bookings)
