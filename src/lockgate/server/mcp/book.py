"""A user's recent MCP calls, kept in the journal so that every server process, now or later, sees the same.

Each call has a thread, which holds its arguments and its result. The book holds only what ties calls together.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from lockgate.core.labels import Labels
from lockgate.core.users import User
from lockgate.journal.journal import Journal
from lockgate.server.mcp.states import HOUR, Booking, Event

CLIENT = "the MCP client"
"""The source, in every call's labels, that stands for all that the calling model has read."""


class Book:
    """The bookings of one user, with all of their servers.

    What a call needs of them is indexed as they change, so that it does not pay for the whole day's.
    """

    def __init__(self, journal: Journal, user: User) -> None:
        self.clock, self._rows = journal.clock, journal.rows("mcp_bookings", user=user)
        self._known: dict[str, Booking] = {}
        self._recent: dict[str, Booking] = {}
        self._owed: dict[str, Booking] = {}
        self._tainted: dict[str, float] = {}
        self._private: dict[str, float] = {}
        self._swept = -math.inf

    def alone(self) -> AbstractContextManager[None]:
        """Keeps everyone else from changing the book within the block. Be quick."""
        return self._rows.alone()

    def get(self, thread: str) -> Booking | None:
        """A call's booking, unless its user has been erased since."""
        with self._current():
            return self._known.get(thread)

    def all(self) -> list[Booking]:
        """Every booking."""
        with self._current():
            return list(self._known.values())

    def recent(self) -> list[Booking]:
        """The calls that did anything in the last hour."""
        now = self.clock()
        return self._still(self._recent, lambda booking: now < booking.active + HOUR)

    def owed(self) -> list[Booking]:
        """The calls that a repeat would join."""
        now = self.clock()
        return self._still(self._owed, lambda booking: booking.takes_repeats(now))

    def labels(self) -> Labels:
        """What the calling model must be taken to have read: anything at all, and by name the last day's results."""
        now = self.clock()
        with self._current():
            tainted, private = ([s for s, end in read.items() if now < end] for read in (self._tainted, self._private))
        return Labels((CLIENT,), (CLIENT,)).union(Labels(tuple(tainted), tuple(private)))

    def add(self, booking: Booking) -> None:
        """Enter a new call and, once an hour, drop those that no longer bear on any."""
        now, old = self.clock(), []
        with self.alone():
            if now >= self._swept + HOUR:
                self._swept = now
                old = [b.thread for b in self.all() if not (now < b.fresh_until or b.takes_repeats(now))]
            self._rows.write({**dict.fromkeys(old), booking.thread: booking._asdict()})

    def amend(self, thread: str, **changes: Any) -> None:
        """Change some fields of a booking."""
        with self.alone():
            if (old := self.get(thread)) and (new := old._replace(**changes)) != old:
                self._rows.write({thread: new._asdict()})

    def move(self, thread: str, event: Event) -> None:
        """Put a call in the state that an event leads to."""
        with self.alone():
            if booking := self.get(thread):
                self.amend(thread, state=booking.after(event))

    def _still(self, index: dict[str, Booking], belongs: Callable[[Booking], bool]) -> list[Booking]:
        """What time has left of an index. A booking that changes enters it again."""
        with self._current():
            for thread in [thread for thread, booking in index.items() if not belongs(booking)]:
                del index[thread]
            return list(index.values())

    @contextmanager
    def _current(self) -> Iterator[None]:
        """A tool's thread books its effects too. Reads are polled, so they must not take the journal's write lock."""
        with self._rows.steady():
            self._catch_up()
            yield

    def _catch_up(self) -> None:
        changes = self._rows.changes()
        if gone := [thread for thread, fields in changes.items() if fields is None]:
            for thread in gone:
                self._known.pop(thread, None)
            for index in (self._recent, self._owed, self._tainted, self._private):
                index.clear()
            for booking in list(self._known.values()):
                self._enter(booking)
        for booking in sorted((Booking(**fields) for fields in changes.values() if fields), key=lambda b: b.began):
            self._enter(booking)

    def _enter(self, booking: Booking) -> None:
        self._known[booking.thread] = self._recent[booking.thread] = self._owed[booking.thread] = booking
        for read, sources in ((self._tainted, booking.tainted), (self._private, booking.private)):
            for source in sources:
                read[source] = max(read.get(source, -math.inf), booking.fresh_until)
