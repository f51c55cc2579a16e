"""A user's recent MCP calls, kept in the journal so that every server process, now or later, sees the same.

Each call has a thread, which holds its arguments and its result. The book holds only what ties calls together.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from lockgate.core.labels import Labels
from lockgate.core.users import User
from lockgate.journal.journal import Journal

CLIENT = "the MCP client"
"""The source, in every call's labels, that stands for all that the calling model has read."""

HOUR = 3600
_DAY = 24 * HOUR
_BRIEFLY = 300


class Booking(NamedTuple):
    """One call. `call` is the same for its repeats, and `active` is when it last did anything.

    `asked` gives the time of each request by its id, and `tainted` and `private` the sources that it read itself.
    One that its client has cancelled `is_dormant`: only a repeat takes it up again.
    """

    thread: str
    server: str
    call: str
    began: float
    active: float
    spent: Mapping[str, float]
    asked: Mapping[str, float]
    tainted: Sequence[str] = ()
    private: Sequence[str] = ()
    is_dormant: bool = False
    is_over: bool = False
    was_rejected: bool = False
    delivered: float | None = None

    def is_fresh(self, now: float) -> bool:
        """Whether it ran, or its result was handed over, in the last day."""
        return now < max(self.active, self.delivered or 0) + _DAY

    def takes_repeats(self, now: float) -> bool:
        """Whether the same call, made now, is this one again."""
        if self.delivered is not None:
            return self.was_rejected and now < self.delivered + _BRIEFLY
        matters = self.asked or self.spent.get("actions")
        if not matters and (self.is_over or self.is_dormant):  # To read afresh is better than a stale result.
            return now < self.active + _BRIEFLY
        return now < self.active + (_DAY if self.is_over else 7 * _DAY)


class Book:
    """The bookings of one user, with all of their servers."""

    def __init__(self, journal: Journal, user: User) -> None:
        self.clock, self._rows = journal.clock, journal.rows("mcp calls", user=user)
        self._known: dict[str, Booking] = {}

    @contextmanager
    def alone(self) -> Iterator[Mapping[str, Booking]]:
        """The bookings by thread, which nobody else can change within the block. Be quick."""
        with self._rows.alone():
            for thread, fields in self._rows.changes().items():
                if fields is None:
                    self._known.pop(thread, None)
                else:
                    self._known[thread] = Booking(**fields)
            yield self._known

    def all(self) -> list[Booking]:
        """The bookings as they stand, the oldest first."""
        with self.alone() as bookings:
            return sorted(bookings.values(), key=lambda booking: booking.began)

    def add(self, booking: Booking) -> None:
        """Enter a new call, and drop those that no longer bear on any."""
        now = self.clock()
        old = [b.thread for b in self.all() if not (b.is_fresh(now) or b.takes_repeats(now))]
        self._rows.write({**dict.fromkeys(old), booking.thread: booking._asdict()})

    def get(self, thread: str) -> Booking | None:
        """A call's booking, unless its user has been erased since."""
        with self.alone() as bookings:
            return bookings.get(thread)

    def amend(self, thread: str, **changes: Any) -> None:
        """Change some fields of a booking."""
        with self.alone() as bookings:
            if (old := bookings.get(thread)) and (new := old._replace(**changes)) != old:
                self._rows.write({thread: new._asdict()})

    def labels(self) -> Labels:
        """What the calling model must be taken to have read: anything at all, and by name the last day's results."""
        labels, now = Labels((CLIENT,), (CLIENT,)), self.clock()
        for booking in self.all():
            if booking.is_fresh(now):
                labels = labels.union(Labels(tuple(booking.tainted), tuple(booking.private)))
        return labels
