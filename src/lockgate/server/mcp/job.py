"""Takes one call to its end, through its pauses, whether or not a client is waiting for it."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from lockgate.core.errors import JournalError, ThreadBusy, ThreadNotFound
from lockgate.core.labels import CLEAN, Labels
from lockgate.core.messages import ToolCall
from lockgate.core.requests import Reject, Request
from lockgate.core.users import User
from lockgate.graph.session import Repeated
from lockgate.journal import inbox
from lockgate.journal.codec import PLAIN
from lockgate.journal.records import Answered, Ask, Result
from lockgate.journal.state import RunState, ThreadState
from lockgate.journal.thread import Thread
from lockgate.server.mcp import replies
from lockgate.server.mcp.book import HOUR
from lockgate.server.mcp.budget import caps_of, spending
from lockgate.server.mcp.offer import Offer
from lockgate.server.mcp.replies import Reply

POLL_SECONDS = 0.2


class Patience(NamedTuple):
    """How many requests a user's calls may have open at once, and may make in an hour."""

    waiting: int
    hourly: int


class _Standing(NamedTuple):
    stored: Thread
    state: ThreadState
    run: RunState


class Job:
    """One booked call in this process. Other processes may have it too: the thread's lease lets one run it.

    `call` is known only if a client has made it here. `waiters` counts the clients that wait for `task`, and
    `requests` are those that the call waits for. The task gives None if it leaves the call for a repeat.
    """

    def __init__(
        self, offer: Offer, user: User, thread: str, call: ToolCall | None, slots: asyncio.Semaphore, most: Patience
    ) -> None:
        self.user, self.thread, self.call, self.waiters = user, thread, call, 0
        self.requests: Sequence[Request] = ()
        self.is_paused = False
        self._offer, self._journal, self._book = offer, offer.journal, offer.book(user)
        self._slots, self._most = slots, most
        self.task = asyncio.create_task(self._work())

    async def _work(self) -> Reply | None:
        while True:
            standing = self._look(self.thread)
            if standing is None:
                if self.call is None:
                    return None
                await self._advance(partial(self._offer.begin, self.user, self.thread, self.call))
            elif standing.run.status == "paused" and not self._is_answered(standing):
                self.is_paused = True
                self._ration(standing)
                await asyncio.sleep(POLL_SECONDS)
            elif standing.run.status in ("paused", "running") or standing.run.reason == "cancelled":
                if not self._is_wanted(standing):
                    return None
                await self._advance(partial(self._offer.resume, self.user, self.thread))
            else:
                return self._conclude(standing)

    def _look(self, thread: str) -> _Standing | None:
        try:
            stored, state = self._journal.read(thread, self.user)
        except ThreadNotFound:
            return None
        assert state.run is not None
        return _Standing(stored, state, state.run)

    def _pending(self, standing: _Standing | None) -> list[Request]:
        return inbox.pending(standing.stored, standing.state, self._journal.clock()) if standing else []

    def _is_answered(self, standing: _Standing) -> bool:
        """Whether any request has been answered since the pause, or has expired."""
        waiting = standing.state.waiting()
        return bool(standing.state.woken) or not waiting or len(self._pending(standing)) < len(waiting)

    def _is_wanted(self, standing: _Standing) -> bool:
        """Whether to go on. With no client to ask for it, that is only for the sake of a person's answer."""
        booking = self._book.get(self.thread)
        if booking is None or booking.is_dormant:
            return False
        return self.call is not None or any(isinstance(record.body, Ask) for record in standing.stored.records())

    async def _advance(self, step: Callable[[], Awaitable[None]]) -> None:
        self.requests, self.is_paused = (), False
        rationing = asyncio.create_task(self._keep_rationing())
        try:
            async with self._slots:
                await step()
        except (ThreadBusy, Repeated):  # Another process has it.
            await asyncio.sleep(POLL_SECONDS)
        except Exception:
            if (standing := self._look(self.thread)) is None or standing.run.status != "failed":
                raise
        finally:
            rationing.cancel()
            if (standing := self._look(self.thread)) and standing.run.status != "running":
                self._book.amend(self.thread, spent=spending(standing.run.usage), active=self._journal.clock())
                self._ration(standing)

    async def _keep_rationing(self) -> None:
        """An agent's requests are open from when they are made, though it pauses only once its other calls end."""
        with suppress(JournalError):  # The run meets the same fault, and reports it.
            while True:
                await asyncio.sleep(POLL_SECONDS)
                if standing := self._look(self.thread):
                    self._ration(standing)

    def _ration(self, standing: _Standing) -> None:
        """Let new requests stand while there is room for them, and turn the rest down."""
        pending, excess = self._pending(standing), []
        for request in pending:
            if request not in self.requests and not self._admits(request):
                excess.append(request)
        self.requests = [request for request in pending if request not in excess]
        for request in excess:
            inbox.post(standing.stored, request.id, Reject(replies.TOO_MANY_REQUESTS), "lockgate", PLAIN)
        if any(request.kind == "question" for request in excess):  # A tool that asks cannot go on with no answer.
            self._journal.stop(self.thread, user=self.user)

    def _admits(self, request: Request) -> bool:
        with self._book.alone() as bookings:
            now, own = self._journal.clock(), bookings.get(self.thread)
            if own is None or request.id in own.asked:
                return True
            asking = [booking for booking in bookings.values() if booking.asked]
            hourly = sum(now < when + HOUR for booking in asking for when in booking.asked.values())
            still_open = [(b, self._pending(self._look(b.thread))) for b in asking if not b.is_over]
            waiting = sum(other.id in booking.asked for booking, others in still_open for other in others)
            # That an action may have happened is never kept from a person.
            if request.kind != "unknown_outcome" and (hourly >= self._most.hourly or waiting >= self._most.waiting):
                return False
            self._book.amend(self.thread, asked={**own.asked, request.id: now})
        return True

    def _conclude(self, standing: _Standing) -> Reply:
        """The call's reply. What it read is booked first, so that later calls are decided on that too."""
        result = self._offer.result(self.thread, standing.state) if standing.run.status == "done" else None
        caps = caps_of(self._offer.limits)
        reply = Reply(result.content, result.error) if result else replies.cut_short(standing.run, caps)
        read, was_rejected = CLEAN, False
        for record in standing.stored.records():
            if isinstance(body := record.body, Result):
                read = read.union(Labels(tuple(body.tainted), tuple(body.private)))
            elif isinstance(body, Answered) and body.verdict == "Reject" and record.actor.name != "lockgate":
                was_rejected = reply.is_error
        self._book.amend(
            self.thread,
            spent=spending(standing.run.usage),
            tainted=list(read.tainted),
            private=list(read.private),
            is_over=True,
            was_rejected=was_rejected,
        )
        return reply
