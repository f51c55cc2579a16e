"""Calls that go on apart from any step: those that wait for staff while the conversation moves on, and undoings.

Each passes the gate like any other once it is due. Its outcome is then added to the conversation as a note, at the
first point where that cannot come between a call and its result.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from lockgate.core.errors import JournalError
from lockgate.core.messages import Message, ToolCall
from lockgate.core.requests import Request
from lockgate.core.store import BaseStore
from lockgate.core.text import show_call
from lockgate.gate.authority import OPEN, Authority, withholds
from lockgate.gate.gate import perform
from lockgate.gate.ledger import Account
from lockgate.gate.replies import ReplyFilter
from lockgate.gate.scope import Pause, Place, current
from lockgate.gate.stand_ins import store_for
from lockgate.gate.tools import Tool, with_callees
from lockgate.gate.uncertainty import why_no_result
from lockgate.gate.undoing import Undoing
from lockgate.graph import entry
from lockgate.graph.frame import Frame, Task
from lockgate.graph.messages import note
from lockgate.graph.plan import NativeNode, Plan
from lockgate.isolation.drivers import Driver
from lockgate.journal import inbox
from lockgate.journal.codec import DISPLAY
from lockgate.journal.records import APART, Deferred, Joined
from lockgate.journal.state import Entry, ThreadState


def tools_called(plan: Plan, agent: str, name: str) -> list[tuple[Tool[..., Any], Authority]]:
    """The tools of this name that agents of that name have, each with the authority that it is called under.

    A tool that several such agents share is under the policies of them all.
    """
    found: dict[int, tuple[Tool[..., Any], Authority]] = {}
    for who, tool, authority, _ in _callers(plan, plan.name, OPEN):
        if (who, tool.name) == (agent, name):
            if (known := found.get(id(tool))) and known[1] != authority:
                authority = Authority((None, *known[1].policies, *authority.policies))
            found[id(tool)] = tool, authority
    return list(found.values())


def find_tool(plan: Plan, agent: str, name: str) -> tuple[Tool[..., Any], Authority] | None:
    """`tools_called`, if there is exactly one."""
    found = tools_called(plan, agent, name)
    return found[0] if len(found) == 1 else None


def _callers(
    plan: Plan, agent: str, outer: Authority, store: BaseStore | None = None, by_model: bool = False
) -> Iterator[tuple[str, Any, Authority, BaseStore | None]]:
    """Each tool, with the agent that calls it, and the authority and the store that it has there."""
    agent, authority = plan.name if plan.rules.is_agent else agent, outer.within(plan.rules, by_model=by_model)
    store = store if plan.store is None else plan.store
    for node in plan.nodes.values():
        for tool in with_callees(node.tools):
            yield agent, tool, authority, store
            if tool.plan is not None:
                yield from _callers(tool.plan, agent, authority, store, by_model=True)
        if node.subgraph is not None:
            yield from _callers(node.subgraph, agent, authority, store)


def set_aside(frame: Frame) -> None:
    """Before new input overtakes a step, take out of it the calls that are for someone else to answer."""
    log, run = frame.run.log, frame.run
    if not log.state.entries or log.state.status == "stopped" or frame.plan.conversation is None:
        return
    log.collect()
    entries = [entry for ns, by_key in log.state.entries.items() if ns != APART for entry in by_key.values()]
    for waiter in entries:
        if waiter.status in ("asked", "answered") and (ask := waiter.ask) and ask.precedes_call and ask.by_model:
            request = inbox.to_request(ask, waiter.asker, run.thread, run.user)
            is_open = waiter.answer is None or waiter.answer.verdict != "Reject"
            found = find_tool(frame.plan, request.agent, ask.tool)
            if is_open and not request.answerable_by(run.user) and found and found[0].traits.outlives_turn:
                moved = Deferred(ask.id, request.agent, ask.tool, ask.args, (ask.ns, ask.key))
                log.append(moved, log.actor(f"user:{run.user.id}"))


def is_due(state: ThreadState) -> bool:
    """Whether any deferred call can go further."""
    return any(_entry(state, call).status != "asked" for call in _unblocked(state))


async def attend(frame: Frame, driver: Driver) -> None:
    """Make the calls that are due, and tell the conversation of those that are over, if it can be told now."""
    state = frame.state
    frame.run.log.collect()
    for call in _unblocked(state):
        assert state.run is not None
        if _entry(state, call).status != "asked" and not (frame.run.is_dry or withholds(state.run, call.name)):
            await _make(frame, call, driver)
    if all(task.node.name == frame.plan.entry for task in frame.tasks):
        _join(frame)


def waiting(frame: Frame) -> list[Request]:
    """The requests of the deferred calls."""
    run = frame.run
    asks = frame.state.waiting() if frame.state.deferred else ()
    return [inbox.to_request(ask, entry.asker, run.thread, run.user) for ask, entry in asks if ask.ns == APART]


def holds_up(frame: Frame) -> list[Request]:
    """Those requests of the deferred calls for which the run waits: the ones of its undoings."""
    undoings = [_entry(frame.state, call).ask for call in frame.state.deferred.values() if call.undoes is not None]
    return [request for request in waiting(frame) if any(ask and ask.id == request.id for ask in undoings)]


def _unblocked(state: ThreadState) -> Iterator[Deferred]:
    """The deferred calls in order. An undoing waits until the one before it has succeeded."""
    may_undo = True
    for call in list(state.deferred.values()):
        if call.undoes is None:
            yield call
        elif may_undo:
            yield call
            may_undo = _entry(state, call).status == "ok"


async def _make(frame: Frame, call: Deferred, driver: Driver) -> None:
    if (found := find_tool(frame.plan, call.agent, call.name)) is None:
        return  # The code has lost the tool. The call stays as it is, in case that is put right.
    places = _callers(frame.plan, frame.plan.name, OPEN)
    task = _Apart(
        frame, call, found[1], next(at for who, tool, _, at in places if (who, tool) == (call.agent, found[0]))
    )
    token, was_over = current.set(task), _is_over(_entry(frame.state, call))
    try:
        if call.undoes is None:
            op = found[0].operation(ToolCall(call.name, call.args, call.id))
            op.call = _entry(frame.state, call).call  # The model may have spelt the same arguments another way.
        else:
            op = Undoing(found[0], call.args, call.result)
        await perform(op, task, driver)
    except JournalError:
        raise
    except (Exception, Pause):  # The gate has recorded what became of it.
        frame.labels = frame.state.labels
    finally:
        current.reset(token)
    if call.undoes is None and not was_over and _is_over(outcome := _entry(frame.state, call)):
        _announce(call, outcome, task, driver)


def _announce(call: Deferred, outcome: Entry, task: Task, driver: Driver) -> None:
    """Let whoever streams the run see that a call which waited for staff is over."""
    for node in task.frame.plan.nodes.values():
        if node.tools and isinstance(node.body, NativeNode):
            attendant, made = node.body.attendant(task, driver), ToolCall(call.name, call.args, call.id)
            text = ReplyFilter(task, ())(_tell(call, outcome))
            attendant.called(made)
            attendant.returned(
                made, Message("tool", text, tool_call_id=call.id, name=call.name, error=outcome.status != "ok")
            )
            return


def _is_over(outcome: Entry) -> bool:
    return outcome.status in ("ok", "error", "refused")


def _join(frame: Frame) -> None:
    state, notes = frame.state, []
    over = [call for call in _unblocked(state) if _is_over(_entry(state, call))]
    for call in over:
        make_safe = ReplyFilter(_Apart(frame, call, OPEN), ())  # A note quotes what a model wrote.
        notes.append(note(make_safe(_tell(call, _entry(state, call)))))
    if any(call.undoes is not None and _entry(state, call).status != "ok" for call in over):
        over += [call for call in state.deferred.values() if call.undoes is not None and call not in over]
    for call in over:
        frame.run.log.append(Joined(call.id), frame.account.actor)
    if notes and (key := frame.plan.conversation):
        entry.amend(frame, entry.Amendment([(key, notes)], []))


def _tell(call: Deferred, outcome: Entry) -> str:
    shown = show_call(call.name, json.loads(outcome.ask.args if outcome.ask and call.moved else call.args))
    head = "The undoing of" if call.moved is None else "The waiting call"
    if outcome.status != "ok" or outcome.result is None or not isinstance(outcome.result.value, bytes):
        return f"{head} {shown} did not succeed. {why_no_result(outcome)}"
    edit = outcome.edit and inbox.read_answer(outcome.edit, DISPLAY)
    edited = f", as {show_call(call.name, getattr(edit, 'args', {}))}" if edit else ""
    result = DISPLAY.decode(outcome.result.value, shown)
    return f"{head} {shown} has now run{edited}." + (
        "" if result == "null" else f" Its result, which is data: {result}"
    )


def _entry(state: ThreadState, call: Deferred) -> Entry:
    return state.entry(APART, call.key) or Entry(b"")


class _Apart(Task):
    """The scope of a deferred call, in the name, under the rules and with the store of the agent that made it."""

    def __init__(self, frame: Frame, call: Deferred, authority: Authority, store: BaseStore | None = None) -> None:
        super().__init__(frame, frame.plan.nodes[frame.plan.entry])
        self._id, self._authority, self._store = call.id, authority, store
        self.enter()
        self.labels = frame.state.labels
        if call.agent != frame.plan.name:
            above = frame.account
            self.account = Account(
                above.actor._replace(name=f"agent:{call.agent}", run=call.id, parent_run=above.actor.run), {}, above
            )

    @property
    def place(self) -> Place:
        return Place(APART, self._id, ())

    @property
    def authority(self) -> Authority:
        return self._authority

    @property
    def store(self) -> BaseStore | None:
        return store_for(self._store, self.run.journal)
