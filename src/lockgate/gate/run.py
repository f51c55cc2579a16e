"""The state of one run while this process is running it, and the records that open and close it."""

from __future__ import annotations

import os
import warnings
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from lockgate.core import settings
from lockgate.core.errors import LockgateWarning
from lockgate.core.users import User
from lockgate.gate.authority import NO_TERMS, Terms, new_grants
from lockgate.gate.grants import Grant
from lockgate.gate.ledger import ROOT_CAPS, Account, ceiling_advice
from lockgate.gate.stand_ins import journal_for
from lockgate.isolation.drivers import Driver
from lockgate.isolation.halt import Halt, Halted
from lockgate.journal.journal import Journal
from lockgate.journal.log import ThreadLog
from lockgate.journal.records import Actor, End, Noted, Resume, Start, Status

_WIND_DOWN_POLL_SECONDS = 0.005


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
    `acting` holds the actions under way, and `kept` the step and the caller that each stateful subgraph last had.
    """

    account: Account
    early: EarlyAnswer | None = None
    is_winding_down = False
    is_unattended = False
    """Whether each request for approval will be denied unseen."""
    asked_at: Mapping[str, int] | None = None
    """If the run goes on by itself after a crash: the tick of each namespace when a caller last asked it to."""

    def __init__(self, log: ThreadLog, journal: Journal | None, user: User, thread: str, agent: str) -> None:
        self.log, self.journal, self.user, self.thread, self._agent = log, journal, user, thread, agent
        self.resumable = log.thread is not None
        self.halt = Halt()
        self.acting: set[object] = set()
        self.kept: dict[str, tuple[object, str]] = {}
        self._ceilings = settings.current().ceilings
        self._heed_stops()

    def start(
        self, graph: str, limits: Mapping[str, float], run_id: str | None = None, terms: Terms = NO_TERMS
    ) -> None:
        """Begin a new run."""
        self.log.append(
            Start(graph, limits, sorted(self.user.roles), terms.dry_run, list(terms.withheld), terms.only),
            Actor(f"user:{self.user.id}", run_id or new_id()),
        )
        self._open_account()

    def resume(self, limits: Mapping[str, float], by: User) -> None:
        """Go on with the thread's latest run."""
        self.log.append(Resume(limits), self.log.actor(f"user:{by.id}"))
        self._open_account()

    def grant(self, grants: Sequence[Grant], by: User) -> None:
        """Let the run make these calls unasked, unless it has been let already."""
        assert self.log.state.run is not None
        for record in new_grants(self.log.state.run, grants) if grants else ():
            self.log.append(record, self.log.actor(f"user:{by.id}"))

    @property
    def is_dry(self) -> bool:
        """Whether the run only reads."""
        run = self.log.state.run
        return bool(run and run.terms and run.terms.dry_run)

    async def wind_down(self, driver: Driver) -> None:
        """Start no more actions, and let those end that a paused node has left running beside it."""
        with self.log.lock:
            self.is_winding_down = True
        with suppress(Halted):
            while self.acting:
                await driver.sleep(_WIND_DOWN_POLL_SECONDS, self.halt)

    def end(self, status: Status, reason: str | None = None) -> None:
        """Record how the run ends, or stands still."""
        stopper = self.log.stopper() if status == "stopped" else None
        actor = self.log.actor(stopper) if stopper else self.account.actor
        limit = reason if status == "stopped" and reason and self.account.is_at_ceiling(reason) else None
        if limit:
            self.log.append(Noted("ceiling reached", {limit: self.account.caps[limit]}), actor)
        self.log.append(End(status, reason, self.account.steps, self.account.seconds), actor)
        self.log.flush()
        if limit and self._agent.startswith("agent:"):  # A graph raises, but an agent gives only the limit's name.
            said = f"The run reached the operator's ceiling of {limit}={self.account.caps[limit]:g}."
            warnings.warn(f"{said} {ceiling_advice(limit)}", LockgateWarning, stacklevel=1)

    def ensure_recorded(self) -> None:
        """Give the run a stored thread, if it has none yet."""
        if self.resumable:
            return
        with self.log.lock:
            if self.log.thread is None:
                self.halt.check()
                self.journal = journal_for(self.journal)
                self.journal.open(self.thread, self.user, create=True, log=self.log)
                self._heed_stops()

    def _open_account(self) -> None:
        run = self.log.state.run
        assert run is not None
        self.account = Account(Actor(self._agent, run.id), {**ROOT_CAPS, **run.limits}, ceilings=self._ceilings)
        self.account.carry_over(run.steps, run.seconds)

    def _heed_stops(self) -> None:
        if self.log.lease is not None:
            self.log.lease.on_stop = lambda: self.halt.set("stopped")
