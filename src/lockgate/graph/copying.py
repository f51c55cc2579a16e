"""Copies a thread's checkpoints to a new thread.

The copy is as tainted as the original. It has none of its effects, approvals or grants, so a step that was under way
begins again, and asks again.

What a thread shows is redacted against its owner's vault. Another user's copy would lose that, so it has only the
outermost graph's latest checkpoint, redacted before it is stored.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace

from lockgate.core.errors import UsageError
from lockgate.core.redaction.data import map_text
from lockgate.core.users import User
from lockgate.gate.run import RunContext
from lockgate.gate.secrets.shield import Shield
from lockgate.graph.frame import Frame, Settings
from lockgate.graph.plan import Plan
from lockgate.graph.saver import encode_targets, restore
from lockgate.journal.journal import Journal
from lockgate.journal.records import Label, Noted, Snapshot, Step
from lockgate.journal.state import Checkpoint, ThreadState
from lockgate.journal.thread import Thread


def copy_thread(journal: Journal, name: str, owner: User, new_name: str, user: User, plan: Plan | None) -> None:
    """Give `user` a new thread that goes on from one of `owner`'s. Another user's is read with `plan`, its graph's."""
    source, state = journal.read(name, owner)
    steps: list[Step] = []
    if is_own := user.id == owner.id:
        state = ThreadState()
        for step, state in _steps(source):  # noqa: B007 - The last state has the labels of all the steps.
            steps.append(step)
    elif "" not in state.checkpoints:
        return
    elif plan is None:
        raise UsageError(f"The graph of thread {name!r} is not served here, so only its owner can copy it.")
    else:
        steps.append(_redacted(name, state, plan, Shield(owner, journal)()))
    with closing(journal.open(new_name, user, create=True)) as log:
        if log.state.run is not None:
            raise UsageError(f"Thread {new_name!r} has run already. Copy to a new id.")
        if state.graph is None:
            return
        run = RunContext(log, journal, user, new_name, f"user:{user.id}")
        run.start(state.graph, {})
        actor, (tainted, private) = run.account.actor, state.labels
        if not is_own:  # What another user wrote is not this one's word.
            tainted, private = ((*some, "another user's thread") for some in (tainted, private))
        log.append(Noted("copied", {"thread": name, "owner": owner.id}), actor)
        log.append(Label(tainted, private, sorted(state.links) if is_own else ()), actor)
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


def _redacted(name: str, state: ThreadState, plan: Plan, redact: Callable[[str], str]) -> Step:
    """The latest checkpoint. Nothing encoded is carried over unread, since it could hide a secret."""
    frame, point = Frame(plan, Settings(), name), state.checkpoints[""]
    frame.state = state
    restore(frame, point)
    values = {
        key: plan.codec.encode(map_text(value, redact), f"the state key {key!r}")
        for key, value in frame.values.items()
        if key in point.values or plan.migrate
    }
    targets = (to if isinstance(to, str) else replace(to, arg=map_text(to.arg, redact)) for to in frame.targets)
    tasks = encode_targets(plan.codec, targets)
    origin = {"source": point.source, "parent": 0, "ran": point.ran}
    return Step("", point.tick, point.step, 0, values, tasks, point.waiting, None, origin)


def _lasts(ns: str, point: Checkpoint | None) -> bool:
    return not ns or bool(point and point.origin.get("keep"))


def _whole(ns: str, point: Checkpoint) -> Step:
    origin = {**point.origin, "source": point.source, "parent": 0, "ran": point.ran}
    values = {key: bytes(value) for key, value in point.values.items()}
    return Step(ns, point.tick, point.step, 0, values, point.tasks, point.waiting, None, origin)
