"""Takes one call to its end, through its pauses, whether or not a client is waiting for it."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from lockgate.core.errors import JournalError, NothingToResume, ThreadBusy
from lockgate.core.labels import CLEAN, Labels
from lockgate.core.messages import ToolCall
from lockgate.core.requests import Request
from lockgate.core.users import User
from lockgate.graph.session import Repeated
from lockgate.journal.records import Answered, Label, Result
from lockgate.server.mcp import replies
from lockgate.server.mcp.budget import caps_of, spending
from lockgate.server.mcp.lookout import Lookout, Sight
from lockgate.server.mcp.offer import Offer
from lockgate.server.mcp.rationing import Patience, ration
from lockgate.server.mcp.replies import Reply
from lockgate.server.mcp.states import Step, is_with_a_person, next_step

POLL_SECONDS = 0.2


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
        self._offer, self._book, self._lookout = offer, offer.book(user), Lookout(offer.journal, user, thread)
        self._slots, self._most = slots, most
        self._running: asyncio.Task[None] | None = None
        self.task = asyncio.create_task(self._work())

    def abandon(self) -> None:
        """Stop the call, in whichever process it runs, because its last client here has cancelled it.

        The one call that a person has approved is not cut in half. An agent or a program is stopped even so,
        since it may go on to anything.
        """
        tool, booking = self._offer.tools.get(self.call.name) if self.call else None, self._book.get(self.thread)
        is_single = tool is not None and tool.plan is None and not tool.callees
        if not (self.task.done() or (is_single and booking and booking.asked)):
            self._book.move(self.thread, "cancel")
            self._supervise()

    async def _work(self) -> Reply | None:
        while True:
            match self._decide():
                case "begin" | "resume", _:
                    await self._advance()
                case "wait", _:
                    await asyncio.sleep(POLL_SECONDS)
                case "conclude", Sight() as sight:
                    return self._conclude(sight)
                case "erased", _:
                    self._book.amend(self.thread, state="over")
                    return replies.erased(self._book.get(self.thread))
                case _:
                    return None

    def _decide(self) -> tuple[Step, Sight | None]:
        # The booking is read first, since one that has begun had its thread by then.
        booking, sight = self._book.get(self.thread), self._lookout.look()
        self.requests = ration(self._offer, self.user, sight, self._most) if sight and sight.requests else ()
        if sight and sight.requests:
            booking, sight = self._book.get(self.thread), self._lookout.look()
        standing = sight.standing if sight else None
        if booking and booking.is_cancelled and (self.waiters or is_with_a_person(booking, standing)):
            self._book.move(self.thread, "want")
            booking = booking._replace(state=booking.after("want"))
        return next_step(booking, standing, has_client=self.call is not None), sight

    async def _advance(self) -> None:
        running = self._running = asyncio.create_task(self._run())
        try:
            while not (await asyncio.wait([running], timeout=POLL_SECONDS))[0]:
                self._supervise()
            if not running.cancelled():
                running.result()
        finally:
            self._stop()
            await asyncio.gather(running, return_exceptions=True)
            if (sight := self._lookout.look()) and sight.run.status != "running":
                self._book.amend(self.thread, spent=spending(sight.run.usage), active=self._book.clock())
                ration(self._offer, self.user, sight, self._most)

    async def _run(self) -> None:
        try:
            async with self._slots:
                step, _ = self._decide()  # Anything may have happened during the wait for a slot.
                if step == "begin" and self.call:
                    await self._offer.begin(self.user, self.thread, self.call)
                elif step == "resume":
                    await self._offer.resume(self.user, self.thread)
        except (ThreadBusy, Repeated, NothingToResume):  # Another process has it, or has erased it.
            await asyncio.sleep(POLL_SECONDS)
        except Exception:
            if (sight := self._lookout.look()) is None or sight.run.status != "failed":
                raise

    def _supervise(self) -> None:
        """Any copy of the server may cancel a running call, and an agent's requests are open before it pauses."""
        with suppress(JournalError):  # The run meets the same fault, and reports it.
            if self._decide()[0] in ("leave", "erased"):
                self._stop()

    def _stop(self) -> None:
        if self._running and not self._running.cancelling():  # A second time would cut its winding down short.
            self._running.cancel()

    def _conclude(self, sight: Sight) -> Reply:
        """The call's reply. What it read is booked first, so that later calls are decided on that too."""
        result = self._offer.result(self.thread, sight.state) if sight.run.status == "done" else None
        caps = caps_of(self._offer.limits)
        reply = Reply(result.content, result.error) if result else replies.cut_short(sight.run, caps)
        read, was_rejected = CLEAN, False
        for record in sight.stored.records():
            is_ours = record.actor.name == "lockgate"
            if isinstance(body := record.body, Result) or (isinstance(body, Label) and is_ours):
                read = read.union(Labels(tuple(body.tainted), tuple(body.private)))
            elif isinstance(body, Answered) and body.verdict == "Reject" and not is_ours:
                was_rejected = reply.is_error
        self._book.amend(
            self.thread,
            spent=spending(sight.run.usage),
            tainted=list(read.tainted),
            private=list(read.private),
            state="rejected" if was_rejected else "over",
        )
        return reply
