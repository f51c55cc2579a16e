"""Bounds the requests that a user's calls put to people, so that a client cannot wear an approver down."""

from __future__ import annotations

from typing import NamedTuple

from lockgate.core.requests import Reject, Request
from lockgate.core.users import User
from lockgate.journal import inbox
from lockgate.journal.codec import PLAIN
from lockgate.server.mcp import replies
from lockgate.server.mcp.lookout import Lookout, Sight
from lockgate.server.mcp.offer import Offer
from lockgate.server.mcp.states import HOUR, Booking


class Patience(NamedTuple):
    """How many requests a user's calls may have open at once, and may make in an hour."""

    waiting: int
    hourly: int


def ration(offer: Offer, user: User, sight: Sight, most: Patience) -> list[Request]:
    """Let a call's new requests stand while there is room for them, and turn the rest down. Gives those that stand."""
    thread, standing = sight.stored.name, []
    own = offer.book(user).get(thread)
    for request in sight.requests:
        if own is None or request.id in own.asked or _admits(offer, user, request, most):
            standing.append(request)
            continue
        inbox.post(sight.stored, request.id, Reject(replies.TOO_MANY_REQUESTS), "lockgate", PLAIN)
        if request.kind == "question":  # A tool that asks cannot go on with no answer.
            offer.journal.stop(thread, user=user)
    return standing


def _admits(offer: Offer, user: User, request: Request, most: Patience) -> bool:
    def still_open(booking: Booking) -> int:
        sight = Lookout(offer.journal, user, booking.thread).look()
        return len(sight.standing.open.intersection(booking.asked)) if sight else 0

    book = offer.book(user)
    with book.alone():
        now, own = book.clock(), book.get(request.thread)
        if own is None or request.id in own.asked:
            return True
        hourly = sum(now < when + HOUR for booking in book.recent() for when in booking.asked.values())
        waiting = sum(still_open(booking) for booking in book.owed() if booking.asked and not booking.is_over)
        # That an action may have happened is never kept from a person.
        if request.kind != "unknown_outcome" and (hourly >= most.hourly or waiting >= most.waiting):
            return False
        book.amend(own.thread, asked={**own.asked, request.id: now}, active=now)
    return True
