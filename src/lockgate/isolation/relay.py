"""A sync driver for runs that make many calls with timeouts, and need not stay on the caller's thread.

The plain driver hands each such call to a worker and waits, which costs two thread switches. Here the whole
run moves to a worker, which suspends it and makes each call itself, while the caller's thread keeps the time.
If a call is overdue, that worker is left to it, and the run goes on from where it was suspended on another.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Generator
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

from lockgate.isolation import workers
from lockgate.isolation.drivers import (
    SYNC,
    BlockingMailbox,
    Driver,
    Mailbox,
    Outcome,
    Overdue,
    SyncDriver,
    Work,
    capture,
)
from lockgate.isolation.halt import Halt, Halted
from lockgate.isolation.interrupts import Errand

T = TypeVar("T")

# A signal that comes just as a thread starts to wait is only handled once that wait is over.
_LONGEST_WAIT = 0.25


async def relayed(work: Work[T], driver: Driver) -> T:
    """Run `work` under a relay in place of the plain sync driver. Any other driver runs it as it is."""
    if driver is not SYNC or workers.running_loop():
        return await work(driver)
    result: T = (await _Relay(work).oversee()).unwrap()
    return result


class _Call:
    """What a suspended run waits for."""

    def __init__(self, fn: Callable[[], Any], timeout: float, halt: Halt) -> None:
        self.errand, self.context = Errand(fn), copy_context()
        self.deadline, self.halt = time.monotonic() + timeout, halt

    def __await__(self) -> Generator[_Call, Outcome, Any]:
        return (yield self).unwrap()


class _Relay(SyncDriver):
    def __init__(self, work: Work[Any]) -> None:
        self._run, self._context = work(self), copy_context()
        self._overseer = BlockingMailbox()
        self._looks_at = float("inf")
        # The call that is being made. Whoever takes it out, its worker or the overseer, goes on with the run.
        self._open: dict[_Call, bool] = {}
        self.interruption: list[BaseException] = []
        self.waiting_on: Mailbox | None = None

    def mailbox(self) -> Mailbox:
        return _Interruptible(self)

    async def bounded(self, fn: Callable[[], Any], is_async: bool, timeout: float, halt: Halt) -> Any:
        if is_async:
            return await super().bounded(fn, is_async, timeout, halt)
        halt.watchers.add(self._overseer.put)
        halt.check()
        return await _Call(fn, timeout, halt)

    async def oversee(self) -> Outcome:
        """Start the run, and wait for its end. Ctrl-C is passed on to it, and a second one ends the waiting."""
        try:
            workers.submit(partial(self._carry, None))
            return await self._watch()
        except BaseException as interruption:
            self.interruption.append(interruption)
            if mailbox := self.waiting_on:
                mailbox.put()
            ending = await self._watch()
            return ending if ending.error else Outcome(error=interruption)

    async def _watch(self) -> Outcome:
        while True:
            if self._looks_at <= time.monotonic():
                self._looks_at = float("inf")
            for call in list(self._open):
                if not (self.interruption or call.halt.reason or call.deadline <= time.monotonic()):
                    self._looks_at = min(self._looks_at, call.deadline)
                elif self._open.pop(call, False):
                    call.errand.interrupt()
                    workers.submit(partial(self._carry, Outcome(error=self._reason_to_leave(call))))
            if ending := await self._overseer.get(max(0, min(self._looks_at - time.monotonic(), _LONGEST_WAIT))):
                return ending

    def _reason_to_leave(self, call: _Call) -> BaseException:
        if self.interruption:
            return self.interruption.pop()
        return Halted(call.halt.reason) if call.halt.reason else Overdue()

    def _carry(self, outcome: Outcome | None) -> Callable[[], None]:
        while True:
            try:
                call: _Call = self._context.run(self._run.send, outcome)
            except StopIteration as stop:
                return partial(self._overseer.put, Outcome(stop.value))
            except BaseException as error:
                return partial(self._overseer.put, Outcome(error=error))
            self._open[call] = True
            if self.interruption or call.halt.reason:  # The overseer may have looked just before the call was there.
                self._overseer.put()
                return _nothing
            if call.deadline < self._looks_at:  # Seldom, since most deadlines are later than those before.
                self._looks_at = call.deadline
                self._overseer.put()
            outcome = call.context.run(capture, call.errand.run)
            if not self._open.pop(call, False):
                return _nothing


class _Interruptible(BlockingMailbox):
    """A mailbox whose waiter gets the Ctrl-C that reached the overseer."""

    def __init__(self, relay: _Relay) -> None:
        super().__init__()
        self._relay = relay

    async def get(self, timeout: float | None = None) -> Outcome | None:
        relay = self._relay
        relay.waiting_on = self
        if relay.interruption:
            raise relay.interruption.pop()
        return await super().get(timeout)


def _nothing() -> None:
    pass
