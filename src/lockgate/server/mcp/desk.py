"""Receives clients' calls: tells a repeat from a new call, and waits for each no longer than a client will.

Each call is a run on a thread of its own, so one that waits for a person holds up no other.
"""

from __future__ import annotations

import asyncio
import json
import logging
import math
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NoReturn, Self, TypeAlias
from weakref import WeakValueDictionary

from lockgate.core.errors import CallRefused, JournalError, UsageError, describe
from lockgate.core.messages import ToolCall
from lockgate.core.users import User
from lockgate.gate.decision import is_action
from lockgate.gate.run import new_id
from lockgate.server.mcp import replies
from lockgate.server.mcp.budget import caps_of, exhausted
from lockgate.server.mcp.job import POLL_SECONDS, Job
from lockgate.server.mcp.offer import THREAD_PREFIX, Offer
from lockgate.server.mcp.rationing import Patience
from lockgate.server.mcp.replies import Reply
from lockgate.server.mcp.states import Booking

Progress: TypeAlias = Callable[[str], Awaitable[None]]

WAIT_SECONDS, MAX_WAITING, MAX_REQUESTS = 45.0, 10, 30

_MAX_ARGUMENTS = 1_000_000
_MAX_NAME = 128
_PROGRESS_SECONDS = 5
_ATTEND_SECONDS, _RETRY_SECONDS = 1.0, 30
_NOTE_SECONDS = 60

_log = logging.getLogger("lockgate.mcp")


class Desk:
    """Serves an `Offer` to any number of users, on one event loop. Leaving its `async with` stops what is running.

    Args:
        wait: Seconds after which an unfinished call is answered with where it stands. It goes on all the same.
        max_waiting: How many requests a user's calls may have open at once. Further ones are rejected.
        max_requests: How many they may make in an hour.
    """

    def __init__(
        self,
        offer: Offer,
        *,
        wait: float = WAIT_SECONDS,
        max_waiting: int = MAX_WAITING,
        max_requests: int = MAX_REQUESTS,
    ) -> None:
        for name, value in (("wait", wait), ("max_waiting", max_waiting), ("max_requests", max_requests)):
            if not isinstance(value, int | float) or not 0 <= value < math.inf:
                raise UsageError(f"{name} must be a finite number, 0 or more, not {value!r}.")
        self.offer, self._wait, self._most = offer, wait, Patience(max_waiting, max_requests)
        self._jobs: dict[str, Job] = {}
        self._slots = WeakValueDictionary[tuple[str, str], asyncio.Semaphore]()
        self._noted: dict[User, float] = {}
        self._retry_at: dict[str, float] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        tasks = [job.task for job in self._jobs.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def call(self, user: User, name: str, arguments: Mapping[str, Any], tell: Progress | None = None) -> Reply:
        """Make a call for an authenticated user, or join the same one if its result is still owed.

        `tell` hears where it stands meanwhile. Cancelling this stops the work, unless a request is open.
        """
        try:
            return await self._call(user, name[:_MAX_NAME], arguments, tell)
        except Exception as error:  # Its words are for the operator, and may name the host's files.
            _log.warning("A call of %r cannot go on: %s", name[:_MAX_NAME], describe(error))
            return Reply(replies.BROKEN)

    async def attend(self, user: User) -> NoReturn:
        """Keep taking up the user's calls that other processes have left, so that an answer is all that they need."""
        seen: dict[str, Booking] = {}
        while True:
            try:
                bookings = self.offer.book(user).owed()
            except JournalError as error:
                _log.warning("Cannot look for calls that wait: %s", error)
                await asyncio.sleep(_NOTE_SECONDS)
                continue
            left = {b.thread: b for b in bookings if b.server == self.offer.id and not b.is_over}
            for thread, booking in left.items():
                if thread not in self._jobs and self._is_due(thread, has_changed=booking != seen.get(thread)):
                    self._start(user, thread, None)
            for thread in seen.keys() - left.keys():
                self._retry_at.pop(thread, None)
            seen = left
            await asyncio.sleep(_ATTEND_SECONDS)

    def _is_due(self, thread: str, *, has_changed: bool) -> bool:
        """A call that met a fault, such as a broken policy, is tried again now and then, whatever its booking says."""
        return self.offer.journal.clock() >= self._retry_at[thread] if thread in self._retry_at else has_changed

    async def _call(self, user: User, name: str, arguments: Mapping[str, Any], tell: Progress | None) -> Reply:
        call, book = ToolCall(name, json.dumps(arguments), f"call_{new_id()}"), self.offer.book(user)
        try:
            booking = self._booked(user, name, json.dumps([name, arguments], sort_keys=True))
        except CallRefused as refusal:
            self._note(user, name, str(refusal))
            return Reply(f"{refusal} The call did not run.")
        job = self._joined(user, booking.thread, call)
        await self._await(job, tell)
        if not job.task.done() or job.task.cancelled() or (reply := job.task.result()) is None:
            return replies.unfinished(job.requests)
        if booking.delivered is not None:
            return reply._replace(note=replies.NOT_ASKED_AGAIN)
        book.amend(booking.thread, delivered=book.clock())
        return reply._replace(note=replies.ended_earlier(booking.active)) if booking.is_over else reply

    def _booked(self, user: User, name: str, spelled: str) -> Booking:
        """The booking that a call repeats, or else a new one."""
        if len(spelled) > _MAX_ARGUMENTS:
            raise CallRefused(f"The arguments are longer than {_MAX_ARGUMENTS:,} characters of JSON. Send less.")
        offer, book = self.offer, self.offer.book(user)
        call, caps = offer.journal.derive_id(offer.id, spelled), caps_of(offer.limits)
        acts = name in offer.listed(user) and is_action(offer.tools[name].effect)
        with book.alone():
            now = book.clock()
            if earlier := next((booking for booking in book.owed() if booking.call == call), None):
                return earlier
            if not (limit := exhausted(book, offer.id, call, caps, acts=acts)):
                book.add(booking := Booking(THREAD_PREFIX + new_id(), offer.id, call, now, now, {"tool_calls": 1}, {}))
                return booking
        raise CallRefused(replies.over_limit(limit, caps))

    def _joined(self, user: User, thread: str, call: ToolCall) -> Job:
        self.offer.book(user).move(thread, "want")
        if (job := self._jobs.get(thread)) is None or job.task.done():
            return self._start(user, thread, call)
        job.user, job.call = user, call
        return job

    def _start(self, user: User, thread: str, call: ToolCall | None) -> Job:
        width = int(caps_of(self.offer.limits)["concurrency"])
        slots = self._slots.setdefault((user.tenant, user.id), asyncio.Semaphore(width))
        self._retry_at.pop(thread, None)
        job = self._jobs[thread] = Job(self.offer, user, thread, call, slots, self._most)
        job.task.add_done_callback(lambda _: self._forget(job))
        return job

    def _forget(self, job: Job) -> None:
        if self._jobs.get(job.thread) is job:
            del self._jobs[job.thread]
        if not job.task.cancelled() and (error := job.task.exception()):
            self._retry_at[job.thread] = self.offer.journal.clock() + _RETRY_SECONDS
            if not job.waiters:
                _log.warning("The call on thread %s cannot go on: %s", job.thread, describe(error))

    async def _await(self, job: Job, tell: Progress | None) -> None:
        job.waiters += 1
        try:
            try:
                await self._keep_telling(job, tell)
            finally:
                job.waiters -= 1
        except asyncio.CancelledError:
            if not job.waiters:
                job.abandon()
            raise

    async def _keep_telling(self, job: Job, tell: Progress | None) -> None:
        told, told_at = replies.progress(()), time.monotonic()
        deadline = told_at + self._wait
        while not (await asyncio.wait([job.task], timeout=POLL_SECONDS))[0]:
            now, standing = time.monotonic(), replies.progress(job.requests)
            if tell and (standing != told or now >= told_at + _PROGRESS_SECONDS):
                told, told_at = standing, now
                await tell(standing)
            if now >= deadline:
                return

    def _note(self, user: User, name: str, why: str) -> None:
        """Record a call that got no thread, but not so often that a client could fill the journal that way."""
        journal, now = self.offer.journal, self.offer.journal.clock()
        self._noted = {other: when for other, when in self._noted.items() if now < when + _NOTE_SECONDS}
        if user not in self._noted:
            self._noted[user] = now
            journal.note("mcp call refused", user, tool=name, why=why)
