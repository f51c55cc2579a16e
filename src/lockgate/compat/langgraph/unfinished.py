"""Decides how an imported thread stands: its values, what runs next, and what becomes of its open tool calls."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from lockgate.compat.langgraph.source import Latest
from lockgate.core.errors import UsageError
from lockgate.core.messages import Message
from lockgate.gate.run import new_id
from lockgate.gate.uncertainty import MAY_HAVE_HAPPENED
from lockgate.graph import scheduler
from lockgate.graph.plan import Join, Plan
from lockgate.graph.types import ROOT, Send

_NO_RESULT = f"The call had no result when its thread was imported. {MAY_HAVE_HAPPENED}"


@dataclass
class Standing:
    """A thread as it will be stored. `notes` say what did not come along as it was."""

    values: dict[str, Any]
    targets: list[scheduler.Target] = field(default_factory=list)
    waiting: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)


def standing_of(latest: Latest, plan: Plan, *, resumable: bool) -> Standing:
    """How a thread fits `plan`. Unless it is `resumable`, its unfinished run is left behind."""
    standing = _with_values(latest, plan)
    _schedule(standing, latest, plan)
    names = {target if isinstance(target, str) else target.node for target in standing.targets}
    sent_calls = [send for send in latest.sends if _is_tool_call(send.arg)]
    if sent_calls:  # A saver does not say which task wrote what, but an answer names its call.
        _keep_finished(standing, latest, plan, sent_calls)
    elif latest.writes:
        standing.notes.append("Tasks that had finished in its last step will run again.")
    # Only a run that stopped to wait is known not to have started its calls, or to expect to start them again.
    is_waiting = latest.questions or names & plan.interrupt_before or set(latest.ran) & plan.interrupt_after
    if lost := names - plan.nodes.keys():
        standing.notes.append(f"It stood at {', '.join(sorted(lost))}, which this graph does not have.")
    goes_on = resumable and not lost
    if _close_open_calls(standing, plan, spare_last=bool(goes_on and is_waiting and names)):
        goes_on = False
    if not goes_on and standing.targets:
        standing.targets, standing.waiting = [], set()
        standing.notes.append("Its unfinished run was ended, so it waits for new input.")
    return standing


def _with_values(latest: Latest, plan: Plan) -> Standing:
    if withheld := [key for key in latest.unread if key in plan.channels and plan.channels[key].reducer]:
        raise UsageError(
            f"The saver alone cannot rebuild {withheld[0]!r}, which is a DeltaChannel. "
            "Import from the compiled LangGraph graph instead."
        )
    given = plan.migrate(latest.values) if plan.migrate else latest.values
    standing = Standing(plan.empty_state())
    for key, value in given.items():
        if (channel := plan.channels.get(key)) is None:
            standing.notes.append(f"The key {key!r} is not in this graph's state, and was left out.")
        else:
            standing.values[key] = channel.reducer([], value) if channel.holds_messages and channel.reducer else value
    return standing


def _schedule(standing: Standing, latest: Latest, plan: Plan) -> None:
    due = set(latest.due)
    for join, seen in latest.joined.items():
        names, _, target = join.rpartition(":")
        if seen == set(sources := names.split("+")):
            due.add(target)
        else:
            standing.waiting |= {token for name, token in Join.of(sources, target).tokens.items() if name in seen}
    deferred = {name for name in due if name in plan.nodes and plan.nodes[name].defer}
    if due != deferred or latest.sends:
        due, standing.waiting = due - deferred, standing.waiting | deferred
    standing.targets = scheduler.in_order([*latest.sends, *due])


def _keep_finished(standing: Standing, latest: Latest, plan: Plan, sent_calls: list[Send]) -> None:
    writes = [write for write in latest.writes if write[0] in plan.channels]
    standing.values |= scheduler.merge(plan, standing.values, writes)
    calls = [call for key in _conversations(standing, plan) for call in _open_calls(standing.values[key])]
    node = sent_calls[0].node
    sends = [Send(node, [{"name": c["name"], "args": c["args"], "id": c["id"], "type": "tool_call"}]) for c in calls]
    standing.targets = [*sends, *(target for target in standing.targets if target not in sent_calls)]


def _is_tool_call(arg: Any) -> bool:
    call = arg[0] if isinstance(arg, list) and len(arg) == 1 else arg
    return isinstance(call, dict) and (call.get("type") == "tool_call" or "tool_call" in call)


def _conversations(standing: Standing, plan: Plan) -> list[str]:
    keys = [key for key, channel in plan.channels.items() if channel.holds_messages or key in ("messages", ROOT)]
    return [key for key in keys if isinstance(standing.values.get(key), list)]


def _open_calls(messages: list[Any]) -> list[Any]:
    """The calls that have no answer, of the last message that is not an answer."""
    answered = set()
    for message in reversed(messages):
        if (id := getattr(message, "tool_call_id", None)) is None:
            return [call for call in getattr(message, "tool_calls", None) or () if call["id"] not in answered]
        answered.add(id)
    return []


def _close_open_calls(standing: Standing, plan: Plan, *, spare_last: bool) -> bool:
    """Answer each call that has no answer, as providers refuse such a history. True if the last turn had one."""
    closed_last = False
    for key in _conversations(standing, plan):
        messages, whole = standing.values[key], list[Any]()
        for message in messages:
            if getattr(message, "tool_call_id", None) is None:
                whole += _unknown_outcomes(whole, standing)
            whole.append(message)
        if not spare_last and (answers := _unknown_outcomes(whole, standing)):
            whole, closed_last = whole + answers, True
        standing.values[key] = whole
    return closed_last


def _unknown_outcomes(messages: list[Any], standing: Standing) -> list[Any]:
    answers: list[Any] = []
    for call in _open_calls(messages):
        standing.notes.append(f"A call to {call['name']} had no result, and was closed as of unknown outcome.")
        answers.append(Message("tool", _NO_RESULT, (), call["id"], call["name"], new_id(), error=True))
    if answers and not isinstance(messages[-1], Message):
        from lockgate.compat.langchain.messages import to_langchain

        return list(map(to_langchain, answers))
    return answers
