"""Copies a thread's checkpoints to a new thread.

The copy is as tainted as the original. It has none of its effects, approvals or grants, so a step that was under way
begins again, and asks again.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing

from lockgate.core.errors import UsageError
from lockgate.core.users import User
from lockgate.gate.run import RunContext
from lockgate.journal.journal import Journal
from lockgate.journal.records import Label, Noted, Snapshot, Step
from lockgate.journal.state import Checkpoint, ThreadState
from lockgate.journal.thread import Thread


def copy_thread(journal: Journal, name: str, owner: User, new_name: str, user: User) -> None:
    """Give `user` a new thread with the history of one of `owner`'s."""
    source, _ = journal.read(name, owner)
    state = ThreadState()
    steps = []
    for step, state in _steps(source):  # noqa: B007 - The last state has the labels of all the steps.
        steps.append(step)
    with closing(journal.open(new_name, user, create=True)) as log:
        if log.state.run is not None:
            raise UsageError(f"Thread {new_name!r} has run already. Copy to a new id.")
        if state.graph is None:
            return
        run = RunContext(log, journal, user, new_name, f"user:{user.id}")
        run.start(state.graph, {})
        actor, (tainted, private) = run.account.actor, state.labels
        if user.id != owner.id:  # What another user wrote is not this one's word.
            tainted, private = ((*some, "another user's thread") for some in (tainted, private))
        log.append(Noted("copied", {"thread": name, "owner": owner.id}), actor)
        log.append(Label(tainted, private, sorted(state.links) if user.id == owner.id else ()), actor)
        for step in steps:
            log.append(step._replace(steps=0), actor)
        run.end("paused" if log.state.checkpoints[""].tasks else "done")


def _steps(thread: Thread) -> Iterator[tuple[Step, ThreadState]]:
    """The steps of the outermost graph, and of the subgraphs that keep their state."""
    is_first = True
    for record, state in thread.replay():
        if isinstance(step := record.body, Step) and _lasts(step.ns, state.checkpoints.get(step.ns)):
            yield step, state
        elif isinstance(record.body, Snapshot) and is_first:  # What came before it was pruned.
            yield from ((_whole(ns, point), state) for ns, point in state.checkpoints.items() if _lasts(ns, point))
        is_first = False


def _lasts(ns: str, point: Checkpoint | None) -> bool:
    return not ns or bool(point and point.origin.get("keep"))


def _whole(ns: str, point: Checkpoint) -> Step:
    origin = {**point.origin, "source": point.source, "parent": 0, "ran": point.ran}
    values = {key: bytes(value) for key, value in point.values.items()}
    return Step(ns, point.tick, point.step, 0, values, point.tasks, point.waiting, None, origin)
