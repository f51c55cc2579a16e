"""The state of one run while this process is running it, and the records that open and close it."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from typing import NamedTuple

from lockgate.core.users import User
from lockgate.gate.ledger import ROOT_CAPS, Account
from lockgate.isolation.halt import Halt
from lockgate.isolation.slots import Slots
from lockgate.journal.journal import Journal, default_journal
from lockgate.journal.log import ThreadLog
from lockgate.journal.records import Actor, End, Resume, Start, Status


def new_id() -> str:
    """A random id for a run, a thread or a message."""
    return os.urandom(8).hex()


class EarlyAnswer(NamedTuple):
    """An answer that came while nothing was asked. It goes to the first question in one of these outermost tasks."""

    value: bytes
    by: Actor
    tasks: Collection[str]


class RunContext:
    """What all the tasks of a run share. `agent` is the actor of what it does, such as `agent:mail`.

    A run that is not `resumable` has no checkpointer. It opens a thread only if it has an effect to record.
    """

    account: Account
    slots: Slots
    early: EarlyAnswer | None = None

    def __init__(self, log: ThreadLog, journal: Journal | None, user: User, thread: str, agent: str) -> None:
        self.log, self.journal, self.user, self.thread, self._agent = log, journal, user, thread, agent
        self.resumable = log.thread is not None
        self.halt = Halt()
        self._heed_stops()

    def start(self, graph: str, limits: Mapping[str, float], run_id: str | None = None) -> None:
        """Begin a new run."""
        self.log.append(Start(graph, limits), Actor(f"user:{self.user.id}", run_id or new_id()))
        self._open_account()

    def resume(self, limits: Mapping[str, float], by: User) -> None:
        """Go on with the thread's latest run."""
        self.log.append(Resume(limits), self.log.actor(f"user:{by.id}"))
        self._open_account()

    def end(self, status: Status, reason: str | None = None) -> None:
        """Record how the run ends, or stands still."""
        stopper = self.log.stopper() if status == "stopped" else None
        actor = self.log.actor(stopper) if stopper else self.account.actor
        self.log.append(End(status, reason, self.account.steps, self.account.seconds), actor)
        self.log.flush()

    def ensure_recorded(self) -> None:
        """Give the run a stored thread, if it has none yet."""
        with self.log.lock:
            if self.log.thread is None:
                self.halt.check()
                self.journal = self.journal or default_journal()
                self.journal.open(self.thread, self.user, create=True, log=self.log)
                self._heed_stops()

    def _open_account(self) -> None:
        run = self.log.state.run
        assert run is not None
        self.account = Account(Actor(self._agent, run.id), {**ROOT_CAPS, **run.limits})
        self.account.carry_over(run.steps, run.seconds)
        self.slots = Slots(int(self.account.caps["concurrency"]))

    def _heed_stops(self) -> None:
        if self.log.lease is not None:
            self.log.lease.on_stop = lambda: self.halt.set("stopped")
