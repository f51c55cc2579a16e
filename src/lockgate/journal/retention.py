"""Pruning and erasing: the two ways in which stored bytes go away.

Each first appends a record that says so, which only a holder of the key can do. A dropped body leaves its
digest, so the chain holds; and a body that is gone with no such record after it fails verification.
Both run inside one transaction that holds the thread's lease, and end by releasing it.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from lockgate.core.errors import Tampered, ThreadBusy, ThreadNotFound
from lockgate.core.settings import Settings
from lockgate.core.users import User
from lockgate.journal import bookmarks, inbox, scratch
from lockgate.journal.database import Database, ThreadRow
from lockgate.journal.recall import forget_conversations
from lockgate.journal.records import Actor, Body, Erased, Pruned, Record
from lockgate.journal.rotation import erasure_of
from lockgate.journal.sealing import STATE_KINDS, Chain, Row
from lockgate.journal.state import ThreadState
from lockgate.journal.thread import Thread

_DAY = 24 * 3600

Tidy = Callable[[str, User, Callable[[Thread, ThreadState], bool | None]], bool]
_Deed = Callable[[Thread, ThreadState], None]


@dataclass(slots=True)
class Retained:
    """What `Journal.retain` did, as the owner and id of each thread. `damaged` ones fail their check, and were left."""

    pruned: list[tuple[User, str]] = field(default_factory=list)
    erased: list[tuple[User, str]] = field(default_factory=list)
    damaged: list[tuple[User, str]] = field(default_factory=list)


class Sweep:
    """One pass of the retention over all threads, which can be made a few at a time. It erases, and then prunes."""

    def __init__(self, database: Database, tidy: Tidy, rules: Settings) -> None:
        self._database, self._tidy, self.rules = database, tidy, rules
        self._reached = {erase: 0, prune: 0}
        self.is_over = False
        """Whether it needs no further turn, as whoever gives it turns has found."""

    def go_on(self, now: float, actor: str, *, dry_run: bool = False, most: int | None = None) -> Retained:
        """Tidy up to `most` more of the threads that have been idle for too long."""
        done, seen = Retained(), set[int]()
        for act, days, owed in (
            (erase, self.rules.erase_after_days, done.erased),
            (prune, self.rules.prune_after_days, done.pruned),
        ):
            since = now - (days or 0) * _DAY
            deed = None if dry_run else partial(act, now=now, actor=actor)
            for row in self._database.idle_since(since, self._reached[act], unpruned=act is prune) if days else ():
                if len(done.erased) + len(done.pruned) == most:
                    return done
                self._reached[act] = row.id
                try:
                    if row.id not in seen and self._if_idle(row, since, now, deed):
                        seen.add(row.id)
                        owed.append((row.user, row.name))
                except (ThreadBusy, ThreadNotFound):
                    continue
                except Tampered:
                    seen.add(row.id)
                    done.damaged.append((row.user, row.name))
            self._reached[act] = sys.maxsize
        return done

    def _if_idle(self, row: ThreadRow, since: float, now: float, deed: _Deed | None) -> bool:
        """Do the deed if the thread is idle, and say whether it is."""
        is_idle = False

        def under_lease(thread: Thread, state: ThreadState) -> bool:
            nonlocal is_idle
            is_idle = _is_idle(thread, state, since, now)  # Of the checked state: the listing may be stale or forged.
            if is_idle and deed:
                deed(thread, state)
            return is_idle and deed is not None

        self._tidy(row.name, row.user, under_lease)
        return is_idle


def _is_idle(thread: Thread, state: ThreadState, since: float, now: float) -> bool:
    run, asks = state.run, [ask for ask, _ in state.waiting()]
    if run is None or run.status == "running" or max(thread.row.updated, run.last_active) >= since:
        return False
    if state.status == "paused" and (not asks or thread.database.unread(thread.row.id)):  # It waits to be resumed.
        return False
    return all(inbox.is_expired(ask, now) for ask in asks)


def erasure(database: Database, chain: Chain, row: ThreadRow) -> Record:
    """The last record of an erased thread, from its header."""
    if (last := erasure_of(database, chain, row)) is None:
        raise Tampered(f"Thread {row.name!r} is marked as erased, and was not. Run `lockgate audit verify`.")
    return Record(last.seq, Actor(last.actor, last.run), last.time / 1e6, Erased())


def prune(thread: Thread, state: ThreadState, now: float, actor: str) -> None:
    """Put one snapshot in place of the thread's steps, writes and earlier snapshots."""
    assert state.run is not None
    first, snapshot = thread.horizon(), thread.seq + 1

    def shrink(row: Row) -> Row:
        return row.dropped() if row.kind in STATE_KINDS and row.seq < snapshot else row

    if first == 1 or thread.seq > first + 1:  # Else nothing has happened since it was last pruned.
        _append(thread, state, state.snapshot(), now, actor)
        _append(thread, state, Pruned(), now, actor)
        thread.database.rewrite(thread.row.id, first, shrink)
    # Tidying a thread is not using it, so it keeps its age.
    last_used = max(thread.row.updated, state.run.last_active)
    thread.release(state.graph, state.status, last_used, is_asking=bool(state.waiting()))


def erase(thread: Thread, state: ThreadState, now: float, actor: str) -> None:
    """Drop every body of the thread, and destroy its key."""
    _append(thread, state, Erased(), now, actor)
    thread.database.rewrite(thread.row.id, 1, Row.dropped)
    thread.database.destroy_key(thread.row.id)
    thread.release(state.graph, "erased", now)
    scratch.remove(thread.genesis)
    bookmarks.forget(thread.genesis)
    forget_conversations()


def _append(thread: Thread, state: ThreadState, body: Body, now: float, actor: str) -> None:
    thread.write([Record(thread.seq + 1, Actor(actor, state.run.id if state.run else ""), now, body)], durable=False)
