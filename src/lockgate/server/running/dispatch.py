"""How workers learn of the runs that are on offer.

The table of runs is the truth, and a claim there decides who has a run. So a dispatch may deliver an offer twice,
or late; and if it can lose one, `mend` makes it again.
"""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from lockgate.core.errors import JournalError
from lockgate.core.extras import needs_extra
from lockgate.journal.journal import Journal
from lockgate.server.running.bell import WORK, Bell
from lockgate.server.running.runs import Runs

LOOK_SECONDS = 0.5
"""How often a worker looks for offers unasked."""


class Shift(NamedTuple):
    """A worker, as a dispatch sees it. `attend` claims a run by id and blocks until it is over. It never raises."""

    runs: Runs
    graphs: Collection[str]
    room: int
    attend: Callable[[str], None]
    closing: threading.Event


class Dispatch(ABC):
    """Carries offers from wherever they are made to the workers."""

    @abstractmethod
    def offer(self, run: str, graph: str) -> None:
        """Say that a run can be claimed. It never raises."""

    @abstractmethod
    def listen(self) -> None:
        """Have the bell hear of the runs on other machines, from now on. It is for a process that follows runs."""

    @abstractmethod
    def deliver(self, shift: Shift) -> None:
        """Have a worker attend to offers, each on a thread, with at most its `room` at once. Returns when it closes."""

    @abstractmethod
    def mend(self) -> None:
        """Make again the offers that were lost, and tidy up. Servers call it every few seconds."""

    @abstractmethod
    def close(self) -> None:
        """Let go of what it holds."""


class LocalDispatch(Dispatch):
    """For one machine: the bell rings, and workers look in the table."""

    def __init__(self, bell: Bell) -> None:
        self._bell = bell

    def offer(self, run: str, graph: str) -> None:
        self._bell.ring(WORK)

    def listen(self) -> None:
        """There are no other machines."""

    def deliver(self, shift: Shift) -> None:
        news, taken = threading.Event(), set[str]()
        self._bell.listeners.append(lambda topic: news.set() if topic == WORK else None)
        threads = ThreadPoolExecutor(shift.room, "lockgate-run")

        def attend(run: str) -> None:
            shift.attend(run)
            was_full = len(taken) >= shift.room
            taken.discard(run)
            if was_full:
                news.set()

        while not shift.closing.is_set():
            news.clear()
            with suppress(JournalError):  # The runs under way report it.
                offered = shift.runs.offered(shift.graphs, shift.room) if len(taken) < shift.room else []
                for run in offered:
                    if run not in taken and len(taken) < shift.room:
                        taken.add(run)
                        threads.submit(attend, run)
            news.wait(LOOK_SECONDS)
        threads.shutdown(wait=False)

    def mend(self) -> None:
        """An offer is its row, and cannot be lost."""

    def close(self) -> None:
        """It holds nothing."""


def dispatch_for(journal: Journal, bell: Bell) -> Dispatch:
    """The dispatch that suits a journal."""
    if not journal.annex.is_networked:
        return LocalDispatch(bell)
    with needs_extra("postgres", "A server on Postgres"):
        from lockgate.server.running.postgres import PostgresDispatch
    return PostgresDispatch(journal, bell)
