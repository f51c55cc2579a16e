"""Pruning and erasing: the two ways in which stored bytes go away.

Each first appends a record that says so, which only a holder of the key can do. A dropped body leaves its
digest, so the chain holds; and a body that is gone with no such record after it fails verification.
Both run inside one transaction that holds the thread's lease, and end by releasing it.
"""

from __future__ import annotations

from lockgate.journal.records import Actor, Body, Erased, Pruned, Record
from lockgate.journal.sealing import STATE_KINDS, Row
from lockgate.journal.state import ThreadState
from lockgate.journal.thread import Thread


def prune(thread: Thread, state: ThreadState, now: float) -> None:
    """Put one snapshot in place of the thread's steps, writes and earlier snapshots."""
    assert state.run is not None
    first, snapshot = thread.horizon(), thread.seq + 1

    def shrink(row: Row) -> Row:
        return row.dropped() if row.kind in STATE_KINDS and row.seq < snapshot else row

    if first == 1 or thread.seq > first + 1:  # Else nothing has happened since it was last pruned.
        _append(thread, state, state.snapshot(), now)
        _append(thread, state, Pruned(), now)
        thread.database.rewrite(thread.row.id, first, shrink)
    # Tidying a thread is not using it, so it keeps its age.
    thread.release(state.graph, state.run.status, max(thread.row.updated, state.run.last_active))


def erase(thread: Thread, state: ThreadState, now: float) -> None:
    """Drop every body of the thread, and destroy its key."""
    _append(thread, state, Erased(), now)
    thread.database.rewrite(thread.row.id, 1, Row.dropped)
    thread.database.destroy_key(thread.row.id)
    thread.release(state.graph, "erased", now)


def _append(thread: Thread, state: ThreadState, body: Body, now: float) -> None:
    assert state.run is not None
    actor = Actor(f"user:{thread.owner.id}", state.run.id)
    thread.write([Record(thread.seq + 1, actor, now, body)], durable=False)
