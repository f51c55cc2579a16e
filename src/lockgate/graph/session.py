"""A graph's run on a thread of its own: taking the thread, beginning or resuming, and recording the end."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lockgate.core.errors import (
    EmptyInputError,
    GraphRecursionError,
    InvalidUpdateError,
    JournalError,
    NothingToResume,
    OutsideRun,
    ThreadBusy,
    ThreadNotFound,
    UsageError,
    describe,
)
from lockgate.core.requests import Answer, Reject
from lockgate.core.users import User
from lockgate.gate.authority import NO_TERMS, OPEN, Terms
from lockgate.gate.labels import Intake
from lockgate.gate.run import EarlyAnswer, RunContext
from lockgate.gate.scope import Pause
from lockgate.graph import deferred, entry, forks, undo
from lockgate.graph.feed import Feed, leave_streams_on
from lockgate.graph.frame import Frame, Settings
from lockgate.graph.loop import advance
from lockgate.graph.plan import Plan
from lockgate.graph.reporter import Reporter
from lockgate.graph.saver import Saver
from lockgate.graph.stopping import Watch
from lockgate.graph.types import Command, ParentCommand, StateUpdate
from lockgate.isolation.drivers import Driver
from lockgate.isolation.halt import Halt, Halted
from lockgate.journal import inbox
from lockgate.journal.codec import DISPLAY
from lockgate.journal.journal import Journal
from lockgate.journal.log import ThreadLog
from lockgate.journal.records import APART, Expiry
from lockgate.journal.state import ThreadState

_BUSY_POLL_SECONDS = 0.05
_WENT_BACK = "the thread went back to an earlier checkpoint"


@dataclass(slots=True)
class Invocation:
    """What a caller asks of a graph. `input` is new input, a `Command`, or None to go on.

    `actor` is who the journal says acted, and `by` who gives the answers, if not the owner. `patience`
    is how long to wait for a busy thread. A `run_id` that the thread already has raises `Repeated`.
    `lifetime` is the seconds after its last use at which the thread expires. With `asked_at` (see `RunContext`),
    the call takes over from a process that died, and passes no breakpoint that that one would have stopped at.
    One that `is_fork` branches off from the checkpoint that it names, even if a step is under way there.
    Its `edit` stands for the work of one of that checkpoint's tasks.
    """

    plan: Plan
    input: Any
    settings: Settings
    journal: Journal | None
    user: User
    thread: str
    actor: str
    limits: Mapping[str, float] = field(default_factory=dict)
    by: User | None = None
    run_id: str | None = None
    patience: float = 0
    feed: Feed | None = None
    intake: Intake = field(default_factory=Intake)
    terms: Terms = NO_TERMS
    is_unattended: bool = False
    lifetime: float | None = None
    asked_at: Mapping[str, int] | None = None
    is_fork: bool = False
    edit: StateUpdate | None = None


class Ending(NamedTuple):
    """How an invocation ended: at the graph's end, or by the pause or halt in `signal`."""

    frame: Frame
    signal: Pause | Halted | None = None


class Repeated(Exception):
    """The thread has had this run already. `state` is the thread as that run left it."""

    def __init__(self, state: ThreadState) -> None:
        self.state = state


async def run_root(call: Invocation, driver: Driver) -> Ending:
    """Run a graph on its thread. An error that ends the run is recorded, and raised."""
    command = call.input if isinstance(call.input, Command) else None
    may_create = call.input is not None and (command is None or (command is not undo.UNDO and command.resume is None))
    if call.journal is None and not may_create:
        error = EmptyInputError if command is None else OutsideRun
        raise error("There is no input, and no checkpointer with a run to resume. Give one or the other.")
    with closing(await open_log(call, driver, create=may_create)) as log:
        return await run_on(call, log, driver)


async def run_on(call: Invocation, log: ThreadLog, driver: Driver) -> Ending:
    """`run_root`, for a caller who has the thread open already, and will close it."""
    frame = root_frame(call, log)
    is_new_input = call.input is not None and not isinstance(call.input, Command)
    if is_new_input:
        _take_input(call, frame)
    elif call.input is undo.UNDO:
        _take_back(call, frame)
    elif call.edit:
        _take_edit(call, frame, call.edit)
    elif not _go_on(call, frame, call.input or Command()):
        return Ending(frame)
    with Watch(frame) as watch:
        return Ending(frame, await _drive(frame, driver, watch, resumed=not is_new_input))


async def open_log(call: Invocation, driver: Driver, *, create: bool) -> ThreadLog:
    """Become the writer of the call's thread."""
    if call.journal is None:
        return ThreadLog(time.time)
    deadline, thread = time.monotonic() + call.patience, (call.journal, call.user.tenant, call.user.id, call.thread)
    await leave_streams_on(thread, driver)
    if call.feed is not None:
        call.feed.thread = thread
    while True:
        try:
            return call.journal.open(call.thread, call.user, create=create)
        except ThreadNotFound as error:
            raise NothingToResume(str(error)) from None
        except ThreadBusy:
            if time.monotonic() >= deadline:
                raise
        await driver.sleep(_BUSY_POLL_SECONDS, Halt())


def root_frame(call: Invocation, log: ThreadLog) -> Frame:
    """An empty frame for the outermost graph."""
    check_graph(call.plan, call.thread, log.state)
    frame = Frame(call.plan, call.settings, call.thread)
    frame.run = RunContext(log, call.journal, call.user, call.thread, call.actor)
    frame.run.is_unattended, frame.run.asked_at = call.is_unattended, call.asked_at
    frame.state, frame.authority = log.state, OPEN.within(call.plan.rules)
    if call.journal is not None:
        frame.saver = Saver(frame, log, entry.origin_of(call.settings.config))
    if call.feed is not None:
        frame.reporter = Reporter(frame, [call.feed])
    return frame


def check_graph(plan: Plan, thread: str, state: ThreadState) -> None:
    """Refuse a thread that another graph started."""
    if state.graph not in (None, plan.name):
        raise UsageError(
            f"Thread {thread!r} belongs to {state.graph!r}, not to {plan.name!r}. Use that one, or another thread id."
        )


def begin_run(call: Invocation, frame: Frame, why: str) -> None:
    """Start a new run. What the last one left waiting is rejected, because of `why`."""
    run = frame.run
    run.log.abandon("superseded", why, f"user:{call.user.id}", keep_deferred=True)
    run.start(call.plan.name, call.limits, call.run_id, call.terms)
    if call.lifetime is not None:
        run.log.set_expiry(Expiry(call.lifetime), call.actor)
    run.grant(call.terms.grants, call.user)
    frame.account = run.account


def note_intake(call: Invocation, frame: Frame) -> None:
    """Record the labels of what the caller passed in."""
    if label := call.intake.label():
        frame.run.log.append(label, frame.run.log.actor(f"user:{(call.by or call.user).id}"))


def _take_input(call: Invocation, frame: Frame) -> None:
    log = frame.run.log
    if call.run_id and log.thread and (earlier := log.thread.after_run(call.run_id)):
        raise Repeated(earlier)
    # Whatever is wrong with the input or the thread should show before anything is rejected.
    input = entry.admit(frame, call.input, call.intake)
    position = forks.locate(frame)
    for level in position.levels[:1]:
        forks.enter(frame, level, known_tasks_only=True)
    if not position.is_past:
        deferred.set_aside(frame)
    begin_run(call, frame, "the user sent a new message instead")
    if position.is_past and not position.levels[0].is_present:
        forks.rewind_subgraphs(frame, position)
    note_intake(call, frame)
    entry.begin(frame, input)


def _take_back(call: Invocation, frame: Frame) -> None:
    undo.check(frame)
    for level in forks.locate(frame, named=False).levels:
        forks.enter(frame, level, known_tasks_only=True)
    frame.run.log.abandon("superseded", "the thread is being undone", f"user:{call.user.id}")
    begin_run(call, frame, "")
    undo.begin(frame)


def _take_edit(call: Invocation, frame: Frame, edit: StateUpdate) -> None:
    _, amendment = entry.admit_command(frame, entry.as_returned(call.plan, edit.values), call.intake)
    position = forks.afresh(forks.locate(frame))
    for level in position.levels[:1]:
        forks.enter(frame, level)
    edited = forks.task_to_edit(frame, position, edit)
    begin_run(call, frame, _WENT_BACK)
    note_intake(call, frame)
    forks.branch_off_edited(frame, position, edited, amendment.writes)
    frame.run.log.flush()
    if frame.reporter:
        frame.reporter.resumed()


def _go_on(call: Invocation, frame: Frame, command: Command[Any]) -> bool:
    """Take in the answers and the rest of a command. False if the thread has nothing left to run."""
    run, log, by = frame.run, frame.run.log, call.by or call.user
    resume, amendment = entry.admit_command(frame, command, call.intake)
    # An answer is for what waits now, even if the config is still the one that the run was forked with.
    is_asking = any(ask.path for ask, _ in log.state.waiting())
    position = forks.locate(frame, named=resume is None or not is_asking)
    if call.is_fork and position.is_named:
        position = forks.afresh(position)
    elif resume is None:
        position = forks.replaying(position, log.state)
    for level in position.levels[:1]:
        forks.enter(frame, level)
    if frame.tasks and not position.is_past:
        _check_terms(call.terms, run)
    early = None
    if resume is not None and frame.tasks and not is_asking and not entry.names_requests(resume):
        early = call.plan.codec.encode([resume.value if isinstance(resume, Answer) else resume], "the answer")
    elif log.thread and (resume is not None or not position.is_past):
        if any(call.intake.labels) and log.state.run:  # An answer must never be on record without its labels.
            note_intake(call, frame)
            log.flush()
        inbox.submit(log.thread, log.state, entry.answers_in(resume, log.state), by, log.clock(), call.plan.codec)
        log.collect()
    if not frame.tasks and not any(amendment) and not position.is_past and not deferred.is_due(log.state):
        if frame.reporter:
            frame.reporter.resumed()
        if log.state.run and log.state.run.status != "done" and not deferred.holds_up(frame):
            run.resume({}, by)  # It was cut off between its last step and its end.
            run.end("done")
        return False
    if position.is_past or log.state.run is None or log.state.run.status == "done":
        begin_run(call, frame, _WENT_BACK)
    else:
        run.resume(call.limits, by)
        run.grant(call.terms.grants, by)
        frame.account = run.account
    note_intake(call, frame)
    if position.is_past:
        forks.branch_off(frame, position)
    if any(amendment):
        entry.amend(frame, amendment)
    if early is not None:
        run.early = EarlyAnswer(early, log.actor(f"user:{by.id}"), {task.key for task in frame.tasks})
    log.flush()
    if frame.reporter:
        frame.reporter.resumed()
    return True


def _check_terms(terms: Terms, run: RunContext) -> None:
    began = run.log.state.run and run.log.state.run.terms
    if (terms.dry_run and not run.is_dry) or (began and terms.only not in (None, began.only)):
        raise UsageError("A run keeps the `tools` and `dry_run` that it began with. Give others with new input.")


async def _drive(frame: Frame, driver: Driver, watch: Watch, *, resumed: bool) -> Pause | Halted | None:
    run = frame.run
    try:
        try:
            await _advance_while_answered(frame, driver, resumed)
        finally:
            watch.take_over()
            if frame.saver and run.log.is_open:
                frame.saver.catch_up()
    except Pause as pause:
        await run.wind_down(driver)
        if run.resumable:  # A call that a node left running beside the one that paused may have asked since.
            known = {request.id for request in pause.requests}
            late = [(ask, e.asker) for ask, e in frame.state.waiting() if ask.path and ask.id not in known]
            pause.requests += [inbox.to_request(*asked, run.thread, run.user, frame.plan.codec) for asked in late]
        if frame.reporter and not pause.requests:
            frame.reporter.at_breakpoint()
        if run.resumable:
            run.end("paused")
        else:
            run.log.abandon("unanswerable", "the graph has no checkpointer to wait with", "lockgate")
            run.log.flush()
        return pause
    except Halted as halt:
        if watch.has_ended_run:
            return halt
        run.end("stopped", halt.reason)
        if halt.reason == "rejected":
            run.log.abandon(halt.reason, "the run was ended", "lockgate", keep_deferred=True)
        return halt
    except ParentCommand:
        error = InvalidUpdateError("A node returned Command(graph=Command.PARENT), but this graph has no parent.")
        run.end("failed", str(error))
        raise error from None
    except BaseException as error:
        run.halt.set("cancelled")
        with suppress(JournalError):  # If the journal is what failed, the run is left as a crash would leave it.
            if isinstance(error, KeyboardInterrupt | GeneratorExit | asyncio.CancelledError):
                run.end("stopped", "cancelled")
            elif isinstance(error, GraphRecursionError):
                run.end("stopped", "steps")
            else:
                run.end("failed", describe(error))
        raise
    run.end("done")
    return None


async def _advance_while_answered(frame: Frame, driver: Driver, resumed: bool) -> None:
    """Do not pause for a request that was answered from elsewhere while other tasks were still running."""
    while True:
        try:
            if resumed and _is_ended_by_answer(frame.state):
                raise Halted("rejected")
            if frame.state.deferred:
                await deferred.attend(frame, driver)
            await advance(frame, driver, resumed=resumed)
            if frame.state.deferred:
                await deferred.attend(frame, driver)
            if requests := deferred.holds_up(frame):
                raise Pause(requests)
            return
        except Pause:
            if not frame.run.log.collect():
                raise
        frame.tasks, resumed = [task if task.done else task.again() for task in frame.tasks], True


def _is_ended_by_answer(state: ThreadState) -> bool:
    entries = (entry for ns, by_key in state.entries.items() if ns != APART for entry in by_key.values())
    return any(isinstance(answer := inbox.answer_of(entry, DISPLAY), Reject) and answer.end for entry in entries)
