"""A worker: carries out runs, each on a thread, and looks after them from a few more."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from lockgate.core.errors import JournalError
from lockgate.isolation import interrupts, workers
from lockgate.journal.leases import process_name
from lockgate.server.running.attempt import Attempt
from lockgate.server.running.bell import CANCEL, WORK
from lockgate.server.running.dispatch import Shift
from lockgate.server.running.runs import Cancellation
from lockgate.server.site import Site

DEFIANCE_SECONDS = 3.0
"""How long code that was told to stop may go on, before the worker is given up."""

_BLOCKED_LOOP_SECONDS = 30.0
_LOOK_SECONDS = 0.25
_BATCH_SECONDS = 0.02

log = logging.getLogger("lockgate.server")


class Worker:
    """`on_stuck` is called if it closes because of code that will not stop. Only the process's end can stop that."""

    def __init__(self, site: Site, on_stuck: Callable[[], None] = lambda: None) -> None:
        self._site, self._on_stuck, self._name = site, on_stuck, process_name()
        self._attempts: set[Attempt] = set()
        self._closing, self._has_events, self._has_cancels = threading.Event(), threading.Event(), threading.Event()
        self._loop_asked: float | None = None
        self._last_cancel, self._suspects = 0.0, threading.Lock()
        site.bell.listeners.append(lambda topic: self._has_cancels.set() if topic == CANCEL else None)

    def work(self) -> None:
        """Take runs until `close`. Then hand each over once its present step is stored, or the time is up."""
        site = self._site
        shift = Shift(site.runs, site.graphs, site.settings.runs_per_worker, self._attend, self._closing)
        for job in (lambda: self._deliver(shift), self._store_events, self._look_after):
            threading.Thread(target=job, name="lockgate-worker", daemon=True).start()
        while not self._closing.wait(_LOOK_SECONDS):
            pass  # A signal that another thread gets is handled only when this one wakes.
        deadline = time.monotonic() + site.settings.drain_seconds
        while (busy := [one for one in self._attempts.copy() if not one.is_over]) and time.monotonic() < deadline:
            for attempt in busy:
                attempt.control.request_drain()
            time.sleep(_BATCH_SECONDS)

    def close(self) -> None:
        """Take no more runs."""
        self._closing.set()
        self._site.bell.hear(WORK)

    def _deliver(self, shift: Shift) -> None:
        try:
            self._site.dispatch.deliver(shift)
        finally:
            self._closing.set()

    def _attend(self, id: str) -> None:
        try:
            if not self._closing.is_set() and (attempt := self._claim(id)):
                try:
                    attempt.carry_out()
                finally:
                    self._attempts.discard(attempt)
        except Exception as error:  # The run stays on offer or, if it was claimed, is rescued.
            log.error("Run %s was dropped: %s", id, error, exc_info=not isinstance(error, JournalError))
            time.sleep(_LOOK_SECONDS)

    def _claim(self, id: str) -> Attempt | None:
        with ExitStack() as counting:

            def has_room(crashes: int) -> bool:
                """Runs that died together are kept ever further apart, so that the one at fault is left alone."""
                if crashes < 2:
                    return True
                counting.enter_context(self._suspects)
                most = self._site.settings.runs_per_worker >> 2 * (crashes - 1)
                return sum(one.run.crashes >= crashes for one in self._attempts.copy()) < max(most, 1)

            if (run := self._site.runs.claim(id, self._name, has_room)) is None:
                return None
            self._attempts.add(attempt := Attempt(self._site, run, self._has_events.set))
            return attempt

    def _store_events(self) -> None:
        """Events go in batches, so a short run's are stored along with its end."""
        while self._has_events.wait():
            time.sleep(_BATCH_SECONDS)
            self._has_events.clear()
            for attempt in self._attempts.copy():
                try:
                    attempt.store_events()
                except JournalError:
                    self._has_events.set()
                    time.sleep(_BATCH_SECONDS)

    def _look_after(self) -> None:
        while True:
            self._has_cancels.wait(_LOOK_SECONDS)
            self._has_cancels.clear()
            if attempts := self._attempts.copy():
                with suppress(JournalError):
                    held = self._site.runs.held_by(self._name)
                    for attempt in attempts:
                        self._look_at(attempt, *held.get(attempt.run.id, (0, None, None)))
            if not self._closing.is_set() and self._is_stuck():
                log.warning("Code that was told to stop is still running. Its worker hands over its runs, and ends.")
                self._on_stuck()
                self.close()

    def _look_at(self, attempt: Attempt, turn: int, cancel: Cancellation | None, canceller: str | None) -> None:
        try:
            if turn != attempt.run.turn:
                attempt.control.request_drain("another worker has the run")
            elif cancel and canceller:
                self._last_cancel = time.monotonic()
                attempt.cancel(cancel, canceller)
            attempt.look_in()
        except Exception as error:  # One broken thread must not keep the others from being stopped.
            log.error("Cannot tend run %s: %s", attempt.run.id, error, exc_info=not isinstance(error, JournalError))

    def _is_stuck(self) -> bool:
        if interrupts.longest_defiance() > DEFIANCE_SECONDS:
            return True
        # All async nodes share one loop, so one that blocks it holds up the rest.
        if self._loop_asked is None and (loop := workers.started_loop()):
            self._loop_asked = time.monotonic()
            loop.call_soon_threadsafe(setattr, self, "_loop_asked", None)
        if (asked := self._loop_asked) is None:
            return False
        return time.monotonic() - asked > (DEFIANCE_SECONDS if self._last_cancel > asked else _BLOCKED_LOOP_SECONDS)
