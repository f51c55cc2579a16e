"""Where a call stands, and what to do with it next. There is no I/O here.

A booking has one state, which every copy of the server sees. Its thread says how far the run has come.

    booked ──begin──> open ──> over, or rejected
     │  ^              │  ^
cancel  want      cancel  want
     v  │              v  │
    withdrawn ─begin─> cancelled

`begin` is booked once the thread exists, and before any effect. So a call that has begun and has no thread was erased.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

from lockgate.journal.records import Status

HOUR = 3600
DAY = 24 * HOUR
_BRIEFLY = 300

State: TypeAlias = Literal["booked", "withdrawn", "open", "cancelled", "over", "rejected"]
Event: TypeAlias = Literal["begin", "cancel", "want"]
Step: TypeAlias = Literal["begin", "resume", "wait", "leave", "conclude", "erased"]

_MOVES: dict[Event, dict[State, State]] = {
    "begin": {"booked": "open", "withdrawn": "cancelled"},
    "cancel": {"booked": "withdrawn", "open": "cancelled"},
    "want": {"withdrawn": "booked", "cancelled": "open"},
}


class Booking(NamedTuple):
    """One call. `call` is the same for its repeats, and `active` is when it last did anything.

    `asked` gives the time of each request by its id, and `tainted` and `private` the sources that it read itself.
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
    state: State = "booked"
    delivered: float | None = None

    @property
    def is_over(self) -> bool:
        """Whether nothing more will run."""
        return self.state in ("over", "rejected")

    @property
    def is_cancelled(self) -> bool:
        """Whether its client has called it off, so that it takes a repeat to go on."""
        return self.state in _MOVES["want"]

    @property
    def fresh_until(self) -> float:
        """A day after it ran, or its result was handed over."""
        return max(self.active, self.delivered or 0) + DAY

    def after(self, event: Event) -> State:
        """The state that an event leads to. One that does not apply changes nothing."""
        return _MOVES[event].get(self.state, self.state)

    def takes_repeats(self, now: float) -> bool:
        """Whether the same call, made now, is this one again."""
        if self.delivered is not None:
            return self.state == "rejected" and now < self.delivered + _BRIEFLY
        matters = self.asked or self.spent.get("actions")
        if not matters and (self.is_over or self.is_cancelled):  # To read afresh is better than a stale result.
            return now < self.active + _BRIEFLY
        return now < self.active + (DAY if self.is_over else 7 * DAY)


class Standing(NamedTuple):
    """How far a call's thread has come.

    `open` has the ids of the requests that can still be answered, and `answered` of those whose answer, or
    expiry, the run has yet to act on. `is_woken` is whether any of that is news since it paused.
    """

    status: Status
    reason: str | None = None
    open: frozenset[str] = frozenset()
    answered: frozenset[str] = frozenset()
    is_woken: bool = False


def is_with_a_person(booking: Booking, thread: Standing | None) -> bool:
    """Whether a request is open, or its answer is yet to be acted on. No cancellation counts then.

    Clients also cancel when they time out, and whoever answers expects the call to go on.
    """
    return thread is not None and not (thread.open | thread.answered).isdisjoint(booking.asked)


def next_step(booking: Booking | None, thread: Standing | None, *, has_client: bool) -> Step:
    """What a process does with a call. It `has_client` if one has made the call there, with its arguments."""
    if booking is None or (thread is None and booking.state not in ("booked", "withdrawn")):
        return "erased"
    if thread is None:
        return "begin" if has_client and not booking.is_cancelled else "leave"
    if thread.status not in ("paused", "running") and thread.reason != "cancelled":
        return "conclude"
    if booking.is_cancelled and not is_with_a_person(booking, thread):
        return "leave"
    if thread.status == "paused" and thread.open and not thread.is_woken:
        return "wait"
    # With no client to ask for it, a call goes on only for the sake of an answer.
    return "resume" if has_client or booking.asked or thread.answered else "leave"
