"""Takes an agent's run through its pauses, and describes where it stands."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, TypeAlias

from lockgate.agent.delegation import inner_frame
from lockgate.agent.loop import conduct_of
from lockgate.agent.output import Unfit
from lockgate.agent.results import Run
from lockgate.agent.state import answer_in
from lockgate.core.errors import ApprovalNeeded, CallRefused, InvalidAnswer
from lockgate.core.requests import AnyAnswer, Edit, Reject, Request
from lockgate.core.users import User
from lockgate.gate.authority import NO_TERMS
from lockgate.gate.dry_runs import skipped_in
from lockgate.gate.scope import Pause
from lockgate.gate.secrets.shield import Shield
from lockgate.graph import deferred, entry
from lockgate.graph.frame import Frame, Settings
from lockgate.graph.plan import NativeNode, Plan
from lockgate.graph.saver import restore
from lockgate.graph.session import Invocation, Repeated, check_graph, run_root
from lockgate.graph.types import Command
from lockgate.isolation.drivers import Driver, is_async_callable
from lockgate.isolation.relay import relayed
from lockgate.journal import inbox
from lockgate.journal.codec import PLAIN
from lockgate.journal.journal import Journal
from lockgate.journal.state import ThreadState

Answers: TypeAlias = Mapping[str, AnyAnswer]
Approver: TypeAlias = Callable[[Request], AnyAnswer | Awaitable[AnyAnswer | None] | None]
OnAsk: TypeAlias = Literal["pause", "deny", "raise"]


class Concluding(NativeNode):
    """The entry of a plan that is not an agent's loop, and so has its own idea of what a run gives."""

    @abstractmethod
    def conclude(self, run: Run[Any], values: Mapping[str, Any]) -> Run[Any]:
        """The run, with the output that this state holds."""


async def converse(call: Invocation, approver: Approver | None, on_ask: OnAsk, driver: Driver) -> Run[Any]:
    """Run, and go on for as long as the requests that come up get answers.

    The thread is let go at each pause, so a slow approver holds no lease and spends none of the run's time.
    """
    call.is_unattended = on_ask == "deny" and approver is None
    offered: set[str] = set()
    while True:
        run = await _run_once(call, driver)
        await driver.breathe()
        call = replace(call, input=None, limits={}, run_id=None, by=None, terms=NO_TERMS)
        fresh = [request for request in run.pending if request.id not in offered]
        offered.update(request.id for request in fresh)
        answers = await _ask(approver, fresh, call.user, driver) if approver else {}
        if approver and fresh and (stopped := _stopped_since(call, run)):
            return stopped
        if answers:
            call.input = answering(call, answers)
        elif run.status != "running" and not (on_ask == "deny" and run.status == "paused" and _deny(call, run.pending)):
            break
    if run.status == "paused" and run.pending and on_ask == "raise":
        first = run.pending[0]
        raise ApprovalNeeded(
            f"Thread {run.thread!r} waits for an answer to request {first.id}. {first.why} Resume it with one.",
            run.pending,
        )
    return run


def answering(call: Invocation, answers: Answers | None) -> Command[Any] | None:
    """The input that resumes a thread with `answers`. An edit that its tool would refuse is refused here."""
    if answers is None:
        return None
    if not isinstance(answers, Mapping) or not all(isinstance(answer, AnyAnswer) for answer in answers.values()):
        raise InvalidAnswer(
            f"{answers!r} is not a dict of typed answers by request id. "
            "Write {run.pending[0].id: Approve()}, or for a question Answer(value)."
        )
    if any(isinstance(answer, Edit) for answer in answers.values()):
        for request in stored_run(call.plan, _journal(call), call.thread, call.user).pending:
            if isinstance(answer := answers.get(request.id), Edit) and isinstance(answer.args, Mapping):
                _check_edit(call.plan, request, answer.args)
    return Command(resume=answers) if answers else None


def _check_edit(plan: Plan, request: Request, args: Mapping[str, Any]) -> None:
    """Refuse an edit that no tool of that name accepts. The gate, which knows the very tool, checks it again."""
    refusals = []
    for tool, _ in deferred.tools_called(plan, request.agent, request.tool):
        try:
            tool.parameters.validate(args)
        except CallRefused as refusal:
            refusals.append(refusal)
        else:
            return
    if refusals:
        raise InvalidAnswer(f"The edit of request {request.id} was not accepted. {refusals[0]}")


def stored_run(plan: Plan, journal: Journal, thread: str, user: User, state: ThreadState | None = None) -> Run[Any]:
    """A thread's latest run, or the one that left it in `state`."""
    stored, latest = journal.read(thread, user)
    check_graph(plan, thread, latest)
    frame = Frame(plan, Settings(), thread)
    frame.state = state or latest
    if point := frame.state.checkpoints.get(""):
        restore(frame, point)
    is_latest = frame.state.run is not None and latest.run is not None and frame.state.run.id == latest.run.id
    return describe(frame, inbox.pending(stored, frame.state, journal.clock()) if is_latest else ())


def describe(frame: Frame, pending: Sequence[Request]) -> Run[Any]:
    """The run that a frame belongs to."""
    run = frame.state.run
    assert run is not None
    # Resuming would still run the open calls. Until then they show as unanswered, so that the history is valid.
    values = frame.values | entry.settle(frame) if run.status in ("stopped", "failed") else _in_progress(frame)
    described: Run[Any] = Run(
        id=run.id,
        thread=frame.thread,
        agent=_speaker(frame.plan, values.get("speaker", ())),
        status=run.status,
        reason=run.reason,
        pending=list(pending),
        skipped=skipped_in(frame.state),
        usage=run.usage,
        messages=list(values["messages"]),
    )
    if isinstance(entrance := frame.plan.nodes[frame.plan.entry].body, Concluding):
        return entrance.conclude(described, values)
    return finished(described, frame.plan) if run.status == "done" else described


def finished(run: Run[Any], plan: Plan) -> Run[Any]:
    """A run as done, with its answer."""
    text, output = answer_in(run.messages), conduct_of(plan).output
    try:
        return replace(run, status="done", output=output.read(text) if output and text is not None else text)
    except Unfit as unfit:  # The type has changed since. The thread must stay readable.
        return replace(run, status="done", reason=f"The stored answer does not fit the agent's output ({unfit}).")


def _in_progress(frame: Frame) -> Mapping[str, Any]:
    """The state, with what an agent that has been handed the conversation has added so far."""
    speaker = frame.values.get("speaker")
    handoff = speaker and conduct_of(frame.plan).tools.handoffs.get(speaker[0])
    if not handoff or not frame.tasks or (inner := inner_frame(handoff.plan, frame.tasks[0])) is None:
        return frame.values
    added = handoff.taken_from(_in_progress(inner))
    return added | {"messages": frame.values["messages"] + added["messages"]}


def _speaker(plan: Plan, chain: Sequence[str]) -> str:
    handoff = chain and conduct_of(plan).tools.handoffs.get(chain[0])
    return _speaker(handoff.plan, chain[1:]) if handoff else plan.name


async def _run_once(call: Invocation, driver: Driver) -> Run[Any]:
    try:
        with Shield(call.user, call.journal):
            ending = await relayed(partial(run_root, call), driver)
    except Repeated as repeat:  # Its status is "running" if a crash cut it short, and then it is taken up again.
        return stored_run(call.plan, _journal(call), call.thread, call.user, repeat.state)
    own = ending.signal.requests if isinstance(ending.signal, Pause) else []
    return describe(ending.frame, own + [request for request in deferred.waiting(ending.frame) if request not in own])


async def _ask(approver: Approver, pending: Sequence[Request], owner: User, driver: Driver) -> Answers:
    answers = {}
    for request in pending:
        if request.answerable_by(owner):
            answers[request.id] = await driver.result_of(partial(approver, request), is_async_callable(approver))
    return {id: answer for id, answer in answers.items() if answer is not None}


def _stopped_since(call: Invocation, paused: Run[Any]) -> Run[Any] | None:
    """A paused run as it now stands, if a stop or new input has ended it."""
    thread, state = _journal(call).read(call.thread, call.user)
    if state.run and state.run.id != paused.id:
        state = thread.after_run(paused.id) or state
    if state.run and state.run.status == "stopped":
        return stored_run(call.plan, _journal(call), call.thread, call.user, state)
    return None


def _deny(call: Invocation, pending: Sequence[Request]) -> bool:
    """Reject the approvals among `pending`. An unknown outcome or a question still needs a person."""
    approvals = [request for request in pending if request.kind == "approval"]
    if approvals:
        thread, state = _journal(call).read(call.thread, call.user)
        approvals = [r for r in approvals if r.id not in state.deferred]  # An earlier run has left those to staff.
        for request in approvals:
            inbox.post(thread, request.id, Reject("it needs approval, and nobody is there to ask"), "lockgate", PLAIN)
    return bool(approvals)


def _journal(call: Invocation) -> Journal:
    assert call.journal is not None
    return call.journal
