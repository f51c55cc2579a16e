"""The half of `Journal` that makes threads go away: pruning, erasing, retention and expiry."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from lockgate.core import settings
from lockgate.core.errors import Tampered, ThreadBusy, ThreadNotFound
from lockgate.core.users import User, checked_name
from lockgate.journal import expiry, leases, retention
from lockgate.journal.base import SYSTEM, JournalBase
from lockgate.journal.database import ThreadRow
from lockgate.journal.retention import Retained, Sweep
from lockgate.journal.state import ThreadState
from lockgate.journal.thread import Thread
from lockgate.journal.witnessing import Watch, or_warn

_SWEEP_SECONDS = 3600
_SWEEP_THREADS = 10
_EXPIRY_SECONDS = 60


class TidyingJournal(JournalBase):
    """Finds a thread, and drops its bytes when asked to or when its time is up."""

    _sweeping: Sweep | None = None
    _next_sweep = -math.inf
    _next_expiry = -math.inf

    def prune(self, thread: str, *, user: User | str | None = None) -> None:
        """Drop a thread's earlier states, and free their bytes. Its latest state and its audit trail stay."""
        owner = self.user(user)
        self._tidy(thread, owner, partial(retention.prune, now=self.clock(), actor=f"user:{owner.id}"))
        self._database.empty_log(wait=False)

    def erase(self, thread: str, *, user: User | str | None = None) -> None:
        """Destroy a thread's key and contents, and free its id. Erasing it again does no harm."""
        owner = self.user(user)
        try:
            self._erase(thread, owner, f"user:{owner.id}")
        except ThreadNotFound:  # An earlier erasure may have been cut off before the log was emptied.
            if not any(self._database.threads(tenant=owner.tenant, owner=owner.id, name=thread)):
                raise
        self._database.scrub(f"Thread {thread!r} is erased")

    def retain(self, *, by: User | str | None = None, dry_run: bool = False) -> Retained:
        """Prune and erase the threads that have expired or are past the operator's ages, or only list them."""
        expired = self._erase_expired(dry_run=dry_run)
        sweep = Sweep(self._database, self._tidy, settings.current())
        done = self._sweep(sweep, f"user:{self.user(by).id}", dry_run=dry_run)
        pruned = [thread for thread in done.pruned if thread not in expired.erased]
        erased, damaged = expired.erased + done.erased, expired.damaged + done.damaged
        return Retained(pruned, list(dict.fromkeys(erased)), list(dict.fromkeys(damaged)))

    def _erase(self, name: str, user: User, actor: str) -> None:
        """A thread that has yet to run is erased too, since the annex may hold what is sealed under its key."""
        self._tidy(name, user, partial(retention.erase, now=self.clock(), actor=actor), needs_run=False)

    def _tidy(
        self, name: str, user: User, act: Callable[[Thread, ThreadState], bool | None], *, needs_run: bool = True
    ) -> bool:
        """Hold a thread for one durable transaction, so that all of `act` is done or none.

        `act` releases the thread, or changes nothing and gives False.
        """
        witnessing = self._witnessing()
        head = witnessing.latest(slot := witnessing.slot(user.tenant, user.id, checked_name(name, "thread id")))
        with self._holding(name, user) as (lease, thread, state):
            witnessing.require(name, head, lease.row)
            if state.run is None and needs_run:
                raise not_found(name, user)
            if act(thread, state) is False:
                lease.give_back()
                return False
        with or_warn(f"The new end of thread {name!r} is not witnessed."):
            Watch(witnessing, slot, head.era if head else 0).tell(thread.row.id, thread.seq, thread.link)
        return True

    @contextmanager
    def _holding(self, name: str, user: User) -> Iterator[tuple[leases.Lease, Thread, ThreadState]]:
        """One durable transaction under a thread's lease, which the block must end."""
        with ExitStack() as after, self._database.transaction(durable=True):
            lease = leases.Lease(self._database, self._row(name, user))
            after.callback(lease.drop)
            thread = self._open(lease.row)
            yield lease, thread, thread.load()

    def _sweep(self, sweep: Sweep, actor: str, *, dry_run: bool = False, most: int | None = None) -> Retained:
        self._settle()
        done = sweep.go_on(self.clock(), actor, dry_run=dry_run, most=most)
        if (done.pruned or done.erased) and not dry_run:
            self._note("retention applied", actor, {"pruned": len(done.pruned), "erased": len(done.erased)})
            self._database.empty_log(wait=most is None)
        return done

    def _sweep_if_due(self, rules: settings.Settings) -> None:
        """Apply the retention a little at a time as threads are opened, so that it needs no daemon."""
        if (sweep := self._sweeping) is None or sweep.rules is not rules or self.clock() >= self._next_sweep:
            sweep = self._sweeping = Sweep(self._database, self._tidy, rules)
            self._next_sweep = self.clock() + _SWEEP_SECONDS
        if not sweep.is_over:
            sweep.is_over = True  # Meanwhile no other run takes a turn, and after a failure none does for an hour.
            with or_warn("The retention was not applied."):
                done = self._sweep(sweep, SYSTEM, most=_SWEEP_THREADS)
                sweep.is_over = len(done.pruned) + len(done.erased) < _SWEEP_THREADS

    def _erase_expired(self, *, dry_run: bool = False, most: int | None = None) -> Retained:
        self._next_expiry = later = self.clock() + _EXPIRY_SECONDS
        done, rows = Retained(), self._database.due(self.clock(), most)
        for row in rows:
            owner = row.user
            try:
                if self._erase_if_expired(row.name, owner, dry_run=dry_run):
                    done.erased.append((owner, row.name))
            except (ThreadBusy, ThreadNotFound, Tampered) as error:
                if isinstance(error, Tampered):
                    done.damaged.append((owner, row.name))
                if len(rows) == most:  # It must not keep those behind it from their turn.
                    self._database.set_due(row.id, later)
        if done.erased and not dry_run:
            self._database.empty_log(wait=most is None)
        if len(rows) == most:
            self._next_expiry = -math.inf
        return done

    def _erase_if_expired(self, name: str, user: User, *, dry_run: bool = False) -> bool:
        found = []

        def if_due(thread: Thread, state: ThreadState) -> bool:
            now, due = self.clock(), expiry.due(state)
            if now < due:
                self._database.set_due(thread.row.id, None if due == math.inf else due)
                return False
            found.append(name)
            if not dry_run:
                retention.erase(thread, state, now, SYSTEM)
            return not dry_run

        self._tidy(name, user, if_due)
        return bool(found)

    def _refuse_if_expired(self, thread: Thread, state: ThreadState) -> None:
        """An expired thread is not there for a reader, who also sets off its erasure."""
        if state.expiry and expiry.has_expired(thread, state, self.clock()):
            with (
                or_warn(f"Thread {thread.name!r} has expired, but is not erased yet."),
                suppress(ThreadBusy, ThreadNotFound),
            ):
                self._erase_if_expired(thread.name, thread.owner)
                self._database.empty_log(wait=False)
            raise ThreadNotFound(f"Thread {thread.name!r} has expired. Start a new one; it may have the same id.")

    def _row(self, name: str, user: User) -> ThreadRow:
        if row := self._database.thread(user.tenant, user.id, checked_name(name, "thread id")):
            return row
        raise not_found(name, user)

    def _open(self, row: ThreadRow) -> Thread:
        return Thread(self._database, self._master, self._chain, row)


def not_found(name: str, user: User) -> ThreadNotFound:
    return ThreadNotFound(
        f"User {user.id!r} has no thread {name!r}. Check the id and the user; "
        "`lockgate threads list --user ID` shows a user's threads."
    )
