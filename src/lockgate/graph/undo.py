"""Finds the actions that a thread has taken, and which of them can be taken back."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, Final, Literal

from lockgate.graph import entry
from lockgate.graph.deferred import find_tool
from lockgate.graph.frame import Frame
from lockgate.graph.plan import Plan
from lockgate.graph.types import Command
from lockgate.journal.records import APART, Deferred, Intent, Result
from lockgate.journal.thread import Thread

UNDO: Final = Command[Any]()
"""As a run's input, and known by its identity: take back what the thread has done."""

_PREFIX = "undo"
"""Starts the id of an undoing, and so the keys of all that its hook calls. Those are not undone in turn."""


@dataclass(frozen=True, slots=True)
class Action:
    """An action that a thread took. It stands, was undone, has no `undo` hook, or may not have happened."""

    tool: str
    args: dict[str, Any]
    status: Literal["stands", "undone", "no_hook", "unknown"]


def actions_in(thread: Thread, plan: Plan | None) -> list[tuple[Action, Deferred]]:
    """The thread's actions, the newest first, each with the call that would undo it. Failed ones are left out."""
    begun: dict[tuple[str, str], Deferred] = {}
    ended: dict[tuple[str, str], str] = {}
    undoings: dict[tuple[str, str], int] = {}
    for record in thread.records():
        match record.body:
            case Deferred(key=key, undoes=int(seq)):
                undoings[APART, key] = seq
            case Intent(ns=ns, key=key, category="action", name=name, args=args) if not (
                ns == APART and key.startswith(_PREFIX)
            ):
                agent = record.actor.name.partition(":")[2]
                begun[ns, key] = Deferred("", agent, name, args or "{}", undoes=record.seq)
            case Intent(ns=ns, key=key) if (ns, key) in undoings:
                ended[ns, key] = "started"
            case Result(ns=ns, key=key, status=status, value=value):
                ended[ns, key] = status
                if (ns, key) in begun and isinstance(value, bytes):
                    begun[ns, key] = begun[ns, key]._replace(result=value)
    undone = {seq for place, seq in undoings.items() if ended.get(place) == "ok"}
    cut_short = {seq for place, seq in undoings.items() if ended.get(place) == "started"}

    def status_of(place: tuple[str, str], call: Deferred) -> Any:
        if ended.get(place) != "ok" or call.undoes in cut_short:
            return "unknown"
        if call.undoes in undone:
            return "undone"
        found = plan and find_tool(plan, call.agent, call.name)
        return "stands" if plan is None or (found and found[0].undo) else "no_hook"

    taken = [(place, call) for place, call in begun.items() if ended.get(place) != "error"]
    taken.sort(key=lambda pair: -(pair[1].undoes or 0))
    return [(Action(call.name, json.loads(call.args), status_of(place, call)), call) for place, call in taken]


def begin(frame: Frame) -> None:
    """Drop the step that the frame stands at, and line up the undoing of each action that stands."""
    log = frame.run.log
    assert log.thread is not None
    if frame.tasks:
        updated = entry.settle(frame)
        frame.values.update(updated)
        frame.reopen_joins()
        frame.assign([])
        entry.new_checkpoint(frame, "update", updated)
    under_way = {call.undoes for call in frame.state.deferred.values()}
    for action, call in actions_in(log.thread, frame.plan):
        if action.status == "stands" and call.undoes not in under_way:
            log.append(call._replace(id=f"{_PREFIX}{frame.state.seq}"), log.actor(f"user:{frame.run.user.id}"))
