"""One worker's turn at one run: taking its thread, running the graph, and recording how that ended.

Whatever happened to earlier turns, the journal says how far they got, and its lease keeps them from going further.
"""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from lockgate.core import adapters
from lockgate.core.errors import (
    CodecError,
    GraphDrained,
    JournalError,
    LimitReached,
    LockgateError,
    NothingToResume,
    RunStopped,
    Tampered,
    ThreadBusy,
    ThreadNotFound,
    WrongKey,
)
from lockgate.gate.secrets.shield import Shield
from lockgate.graph.invoking import interrupts_of
from lockgate.graph.session import run_on
from lockgate.graph.types import RunControl
from lockgate.isolation.drivers import SYNC, finish
from lockgate.journal.log import ThreadLog
from lockgate.server import logs
from lockgate.server.access.accounts import SERVER
from lockgate.server.refusals import Refusal, TooMany
from lockgate.server.running import admission, calls, outbox
from lockgate.server.running.asks import has_answers
from lockgate.server.running.halts import Halted
from lockgate.server.running.meter import Meter
from lockgate.server.running.recorder import Backlog, Recorder
from lockgate.server.running.runs import Cancellation, Outcome, ServedRun
from lockgate.server.site import Site

MOST_CRASHES = 8
CAPPED_SECONDS = 30.0
_MOST_FAILURES = 5
_BUSY_SECONDS, _RETRY_SECONDS = 0.05, 0.5

log = logging.getLogger("lockgate.server")


class Attempt:
    """`carry_out` runs on a thread of its own. The worker's other threads call the rest."""

    def __init__(self, site: Site, run: ServedRun, on_events: Callable[[], None]) -> None:
        self.site, self.run, self.control, self._on_events = site, run, RunControl(), on_events
        self.backlog = Backlog(run.events, self._heed_backlog)
        self.is_over = False
        self._meter = Meter(site, run.place.owner)
        self._log: ThreadLog | None = None
        self._lock = threading.RLock()
        self._verdict: Outcome | None = None
        self._failures = 0
        self._delay: float | None = None

    def carry_out(self) -> None:
        """Go on until the run has ended, is handed back or is another worker's. It outlasts the database's outages."""
        if self.run.order.modes:
            self.backlog.add("metadata", {"run_id": self.run.id, "attempt": self.run.turn})
        while not self.is_over:
            try:
                self._try()
            except JournalError as error:
                log.warning("Run %s will be tried again. %s", self.run.id, error)
                self._failures += 1
                self._await_database()
                if self._failures > _MOST_FAILURES:
                    with suppress(JournalError):
                        self._conclude(_failure(error))

    def cancel(self, how: Cancellation, by: str, verdict: Outcome | None = None) -> None:
        """Stop the run. It is safe to repeat."""
        with self._lock:
            if self.run.cancel in (how, "rollback") or self.is_over:
                return
            if self._log and self._log.is_open and self.run.cancel is None:
                self.site.journal.stop(self.run.place.name, user=self.run.place.owner, by=by)
            self.run, self._verdict = replace(self.run, cancel=how, canceller=by), verdict

    def look_in(self) -> None:
        """Charge what the run has spent so far, and conclude it if the engine had to end it without its thread."""
        with self._lock:
            if (held := self._log) is None or self.is_over:
                return None
            if held.lease is None and held.state.status == "stopped":
                return self._conclude(calls.outcome_in(held.state))
            try:
                self._meter.charge_so_far(held.state)
            except TooMany as error:
                self.cancel("interrupt", SERVER.id, _failure(error))

    def store_events(self) -> None:
        """Store the backlog."""
        with self._lock:
            if not self.is_over and (events := self.backlog.peek()):
                with self.site.annex.transaction(self.run.place):
                    self.site.events.append(self.run, self.backlog.stored, events)
                self.backlog.drop(len(events))

    def _heed_backlog(self, is_full: bool) -> None:
        # Whoever has the lock may be waiting for the thread's log, which the caller may hold.
        if is_full and self._lock.acquire(blocking=False):
            try:
                with suppress(JournalError):
                    self.store_events()
            finally:
                self._lock.release()
        self._on_events()

    def _try(self) -> None:
        try:
            outcome = self._run(held) if (held := self._take_thread()) else None
        except GraphDrained:
            outcome = None
        except RunStopped:
            outcome = Outcome("interrupted")
        except BaseException as error:
            if isinstance(error, JournalError) and not isinstance(error, Tampered | WrongKey | CodecError):
                raise
            if self._is_fenced_off():  # It failed on a state that others have since moved on from.
                raise JournalError("It stalled past its lease on the thread, and another has taken over.") from error
            if not isinstance(error, LockgateError):
                log.error("Run %s of %r failed.", self.run.id, self.run.graph, exc_info=error, extra=logs.SEALED)
            outcome = _failure(error)
        self._conclude(outcome)

    def _take_thread(self) -> ThreadLog | None:
        """Wait for the thread's lease, which a dead worker may hold a little longer. None to give up this turn."""
        place = self.run.place
        while not self.control.drain_requested:
            try:
                with self._lock:
                    if self.site.annex.numbered(place.number):
                        self._log = self.site.journal.open(place.name, place.owner, create=True)
                    if not (self._log and self._log.thread and self._log.thread.row.id == place.number):
                        raise ThreadNotFound(f"Thread {place.name!r} was erased, or has expired. Start a new one.")
                # Asked under the lease, since this process may have been frozen while others ran on.
                return self._log if self._is_mine() and self._begin(self._log) else None
            except ThreadBusy:
                time.sleep(_BUSY_SECONDS)
        return None

    def _begin(self, held: ThreadLog) -> bool:
        if self.run.mark is not None:
            return True
        with self._lock:
            begun = self.site.runs.begin(
                self.run, held.state.seq, calls.order_at_start(self.site, self.run, held.state)
            )
            self.run = begun or self.run
        return begun is not None

    def _run(self, held: ThreadLog) -> Outcome | None:
        site, run, state = self.site, self.run, held.state
        if run.order.follow_up or run.turn > 1 or self._failures:
            held.collect()  # An earlier try may have got as far as posting its answers.
        is_begun = calls.has_recorded(site, run, state, "start", "resume")
        if run.cancel or run.crashes > MOST_CRASHES:
            if is_begun or (run.order.follow_up and has_answers(state)):
                held.abandon("stopped", "the run was stopped", f"user:{run.canceller or SERVER.id}")
                held.flush()
            said = f"Its workers died {run.crashes} times. See the server's log for what kills them."
            return Outcome("interrupted") if run.cancel else Outcome("error", ("WorkerLost", said))
        if is_begun and calls.has_ended(state) and not (self._failures and state.status == "failed"):
            return calls.outcome_in(state)
        account = admission.runner(site, run.place.owner)
        target = site.target_to_run(run, account.user)
        if run.order.follow_up and not is_begun:
            if not has_answers(state):
                return Outcome("success")
            try:
                site.halts.check(account.user)
                site.spend.left(account)
            except (Halted, TooMany):  # What was approved must not be dropped. Either may be lifted at any time.
                self._delay = CAPPED_SECONDS
                return None
        site.halts.check(account.user)  # It may have been accepted just as the others were cancelled.
        with Shield(account.user, site.journal), adapters.around_graphs():
            call = calls.prepare(site, run, target, account.user, held, self.control, is_begun=is_begun)
            if state.run is None and not calls.can_begin(call):
                raise NothingToResume(f"Thread {run.place.name!r} has not run yet. Give it an input.")
            call.limits = self._meter.begin(account, call, state)
            call.feed = Recorder(target, run.order, self.backlog) if run.order.modes else None
            ending = finish(run_on(call, held, SYNC))
            interrupts = interrupts_of(ending)
            is_wanted = run.order.wants_result or run.order.webhook
            return Outcome("success", None, calls.result(target, ending, interrupts) if is_wanted else None)

    def _conclude(self, outcome: Outcome | None) -> None:
        """Free the thread and end the run in one transaction, so that whoever sees the one sees the other.

        With no `outcome` the run is handed back.
        """
        site, place = self.site, self.run.place
        with self._lock:
            if self.is_over:
                return
            if self.run.cancel == "rollback" and outcome and self._log:
                self._roll_back(self._log)
            outcome, held = outcome and (self._verdict or outcome), self._log
            events = self.backlog.peek()
            # The log's lock comes before the database's, as it does for the run's own writes.
            with held.lock if held else self._lock, site.annex.transaction(place):
                if events:
                    site.events.append(self.run, self.backlog.stored, events)
                if held:
                    held.close()
                    if held.state.seq == self.run.mark:
                        self.run = replace(self.run, mark=None)
                if has_ended := bool(outcome and site.runs.end(self.run, outcome)):
                    site.threads.touch(place)
                    if held:
                        outbox.post_requests(site, self.run, site.asks.index(place, held.state))
                elif self._delay and not self.run.cancel:
                    site.runs.postpone(self.run, self._delay)
                else:
                    site.runs.hand_back(self.run)
                if held:
                    self._meter.charge_rest(held.state, has_ended=has_ended)
            self.is_over = True

    def _roll_back(self, held: ThreadLog) -> None:
        self._meter.charge_so_far(held.state, is_capped=False)
        held.close()
        with suppress(ThreadBusy, ThreadNotFound):
            try:
                if self._is_mine():
                    calls.roll_back(self.site, self.run)
            except Refusal as error:
                log.warning("Run %s: %s", self.run.id, error)
            self._log = self.site.journal.open(self.run.place.name, self.run.place.owner)

    def _is_mine(self) -> bool:
        now = self.site.runs.find(self.run.id, self.run.place)
        if now is None or (now.status, now.turn) != ("running", self.run.turn):
            return False
        with self._lock:
            self.run = replace(now, cancel=self.run.cancel, canceller=self.run.canceller) if self.run.cancel else now
        return True

    def _is_fenced_off(self) -> bool:
        lease = self._log.lease if self._log else None
        now = lease and lease.database.numbered(lease.row.id)
        return bool(lease and now and now.fence != lease.row.fence)

    def _await_database(self) -> None:
        with self._lock:
            if self._log:
                self._log.close()
            self._log = None
        while True:
            time.sleep(_RETRY_SECONDS)
            with suppress(JournalError):
                self.is_over = self.is_over or not self._is_mine()
                return


def _failure(error: BaseException) -> Outcome:
    is_late = isinstance(error, LimitReached) and error.limit == "seconds"
    text = str(error).encode(errors="replace").decode()
    return Outcome("timeout" if is_late else "error", (type(error).__name__, text))
