"""Finds the actions that a thread has taken, and which of them can be taken back."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, Final, Literal

from lockgate.core.errors import UsageError
from lockgate.graph import entry
from lockgate.graph.deferred import find_tool
from lockgate.graph.frame import Frame
from lockgate.graph.messages import note
from lockgate.graph.plan import Plan
from lockgate.graph.types import Command
from lockgate.journal.records import APART, Deferred, Intent, Result
from lockgate.journal.state import Entry
from lockgate.journal.thread import Thread

UNDO: Final = Command[Any]()
"""As a run's input, and known by its identity: take back what the thread has done."""

_PREFIX = "undo"
"""Starts the id of an undoing, and so the keys of all that its hook calls. Those are not undone in turn."""


@dataclass(frozen=True, slots=True)
class TakenAction:
    """An action that a thread took. It stands, was undone, has no `undo` hook, or may not have happened."""

    tool: str
    args: dict[str, Any]
    status: Literal["stands", "undone", "no_hook", "unknown"]


def actions_in(thread: Thread, plan: Plan | None) -> list[tuple[TakenAction, Deferred]]:
    """The thread's actions, the newest first, each with the call that would undo it. Failed ones are left out."""
    begun: dict[tuple[str, str], Deferred] = {}
    ended: dict[tuple[str, str], str] = {}
    undoings: dict[tuple[str, str], int] = {}
    latest: dict[tuple[str, str], int] = {}
    for record in thread.records():
        match record.body:
            case Deferred(key=key, undoes=int(seq)):
                undoings[APART, key] = seq
            case Intent(ns=ns, key=key, category="action", name=name, args=args) if not (
                ns == APART and key.startswith(_PREFIX)
            ):
                agent = record.actor.name.partition(":")[2]
                begun[ns, key] = Deferred("", agent, name, args or "{}", undoes=record.seq)
                latest[ns, key] = record.seq
            case Intent(ns=ns, key=key) if (ns, key) in undoings:
                ended[ns, key] = "started"
            case Result(ns=ns, key=key, status=status, value=value):
                ended[ns, key], latest[ns, key] = status, record.seq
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
    # Calls that begin side by side take their turns at a file or a row in any order, so go by when each ended.
    taken.sort(key=lambda pair: -latest[pair[0]])
    return [(TakenAction(call.name, json.loads(call.args), status_of(place, call)), call) for place, call in taken]


def check(frame: Frame) -> None:
    """Refuse while resuming can still finish or settle an action. Undoing drops its step, which would strand it."""
    log = frame.run.log
    assert log.thread is not None
    log.collect()
    places = {(ns, key) for ns, by_key in log.state.entries.items() for key, e in by_key.items() if _is_open(e)}
    places -= {(ns, key) for ns, key in places if ns == APART and key.startswith(_PREFIX)}
    if places:
        intents = (record.body for record in log.thread.records() if isinstance(record.body, Intent))
        names = dict.fromkeys(intent.name for intent in intents if (intent.ns, intent.key) in places)
        raise UsageError(
            f"Nothing was undone, because a call of {', '.join(names)} was cut short and may be partly done. "
            f"Resume thread {frame.thread!r} first, which finishes it or asks what happened. Then undo."
        )


def begin(frame: Frame) -> None:
    """Drop the step that the frame stands at, and line up the undoing of each action that stands."""
    log = frame.run.log
    assert log.thread is not None
    if frame.tasks:
        entry.new_checkpoint(frame, "update", entry.replace_tasks(frame, []))
    under_way = {call.undoes for call in frame.state.deferred.values()}
    actions = actions_in(log.thread, frame.plan)
    _tell_of_unknown(frame, [action.tool for action, _ in actions if action.status == "unknown"])
    for action, call in actions:
        if action.status == "stands" and call.undoes not in under_way:
            log.append(call._replace(id=f"{_PREFIX}{frame.state.seq}"), log.actor(f"user:{frame.run.user.id}"))


def _is_open(effect: Entry) -> bool:
    """Whether it is an action that began, and nobody has given up on learning how it ended."""
    if effect.status in ("asked", "answered") and effect.ask and effect.ask.kind == "unknown_outcome":
        return effect.answer is None or effect.answer.verdict != "Reject"
    return effect.category == "action" and effect.status == "started"


def _tell_of_unknown(frame: Frame, tools: list[str]) -> None:
    if tools and (key := frame.plan.conversation):
        said = f"These calls, or their undoings, were cut short and may stand in part: {', '.join(tools)}."
        entry.amend(frame, entry.Amendment([(key, [note(f"{said} They were not undone, so check them.")])], []))
