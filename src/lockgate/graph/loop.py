"""Runs a frame, step by step, until it ends or has to wait. Written once, for both drivers."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterable
from functools import partial

from lockgate.core.errors import GraphRecursionError, StepTimeoutError
from lockgate.gate.ledger import OverLimit
from lockgate.gate.scope import Pause, current
from lockgate.graph import attempts, scheduler
from lockgate.graph.frame import Frame, Task, in_merge_order
from lockgate.graph.plan import Function
from lockgate.graph.types import START, ParentCommand
from lockgate.isolation.drivers import Driver, SyncDriver, Work
from lockgate.isolation.halt import Halt, Halted, present
from lockgate.isolation.interrupts import Errand
from lockgate.isolation.slots import Slots
from lockgate.journal import inbox

THREADS = 32
"""How many tasks of a step run on threads at once, unless `max_concurrency` says."""


class Draining(Halted):
    """Ends a run whose `RunControl` asks for that."""

    def __init__(self, why: str) -> None:
        super().__init__("drained")
        self.why = why


async def advance(frame: Frame, driver: Driver, *, resumed: bool = False) -> None:
    """Run to the end, or raise `Pause`. A `resumed` frame does not stop at the breakpoint that it stands on."""
    settings = frame.settings
    before, after, control = settings.interrupt_before, settings.interrupt_after, settings.control
    most_steps = settings.config.get("recursion_limit")
    check = frame.run.halt.check if frame.caller is None else frame.caller.check
    if resumed and (before or after) and _came_here_unattended(frame):
        resumed = False
        if frame.tasks and not after.isdisjoint(frame.ran):
            raise Pause([])
    while tasks := frame.tasks:
        check()
        if before and not resumed and any(task.node.name in before for task in tasks):
            raise Pause([])
        if control and control.drain_reason is not None:
            raise Draining(control.drain_reason)
        resumed = False
        if tasks[0].node.name != START:
            frame.account.take_step()
            frame.steps_taken += 1
        try:
            if frame.reporter:
                frame.reporter.step_begins()
            if settings.step_timeout:
                await _run_in_time(frame, settings.step_timeout, driver)
            elif len(tasks) == 1 and not tasks[0].done:
                await run_task(tasks[0], driver)
            else:
                await _run_together(frame, driver)
        except (Pause, OverLimit) as signal:
            frame.account.return_step()
            if frame.reporter and isinstance(signal, Pause):
                frame.reporter.paused()
            raise
        if frame.caller is not None:
            check()  # Its caller may have timed out, and be trying again.
        if frame.waiting:
            frame.reopen_joins()
        commit(frame)
        if after and any(task.node.name in after for task in tasks):
            raise Pause([])
        if most_steps is not None and frame.steps_taken >= most_steps:
            raise GraphRecursionError(
                f"Recursion limit of {most_steps} reached without hitting a stop condition. "
                "Check the graph's loops, or raise `recursion_limit` in the config."
            )
        if frame.tasks:
            await driver.breathe()


def _came_here_unattended(frame: Frame) -> bool:
    """Whether the frame reached its checkpoint after the last time that a caller asked for it to go on."""
    ticks, point = frame.run.asked_at, frame.state.checkpoints.get(frame.ns)
    return ticks is not None and point is not None and point.source == "loop" and point.tick != ticks.get(frame.ns)


def commit(frame: Frame, source: str = "loop", still_due: Collection[str] = ()) -> None:
    """End a step whose tasks are all done: merge their writes, work out what is next, and store that."""
    plan, tasks, saver = frame.plan, frame.tasks, frame.saver
    if len(tasks) == 1:
        alone = tasks[0]
        updated = alone.updated or scheduler.merge(plan, frame.values, alone.writes)
        finished = [(alone.outcome_of if alone.handled else alone.node, alone.goto)]
    else:
        alone, tasks = None, in_merge_order(tasks)
        updated = scheduler.merge(plan, frame.values, [write for task in tasks for write in task.writes])
        finished = [(task.outcome_of, task.goto) for task in tasks]
    if updated:
        frame.values.update(updated)
        frame.was_written = True
    frame.tick += 1
    frame.step += 1
    targets = scheduler.schedule(plan, finished, frame.waiting)
    frame.assign(scheduler.in_order([*targets, *set(still_due) - frame.waiting]) if still_due else targets)
    if saver:
        if source == "loop":
            frame.ran = [task.node.name for task in tasks if task.send is None] or frame.ran
        saver.save(updated, source, alone if source == "loop" else None)
        if not (frame.may_share_commits and getattr(frame.tasks[0].node.body, "opens_with_effect", False)):
            saver.flush()
    frame.labels = frame.state.labels
    if frame.reporter:
        frame.reporter.step_ended(updated, source)


async def run_task(task: Task, driver: Driver) -> None:
    """Run a node and the conditional edges that leave it."""
    frame, node = task.frame, task.node
    task.enter()
    token = current.set(task)
    try:
        if frame.given and task.key in frame.given:
            task.writes, task.goto = frame.given[task.key], []
            await route(task, driver)
        elif node.policies or node.handler or (task.send and task.send.timeout):
            await attempts.under_policies(task, driver, route)
        else:
            await attempts.once(task, driver)
            if node.branches:
                await route(task, driver)
        if task.unwinding is not None:
            raise task.unwinding
        if frame.saver:
            task.save(frame.saver)
    except Pause as pause:
        if frame.reporter:
            frame.reporter.task_ended(task, pause)
        raise
    except Exception as error:
        attempts.note_failure(task, error)
        raise
    finally:
        current.reset(token)
    task.done = True
    if frame.reporter:
        frame.reporter.task_ended(task)


async def route(task: Task, driver: Driver) -> None:
    """Add the targets of a task's conditional edges, which see the state with its own writes."""
    frame = task.frame
    alone = len(frame.tasks) == 1 and frame.tasks[0] is task  # An attempt that may be retried is not.
    updated = scheduler.merge(frame.plan, frame.values, task.writes, trial=not alone)
    if alone:
        task.updated = updated
    values = frame.values | updated
    for branch in task.node.branches:
        choose = attempts.bind(branch.route, (branch.view or task.node.view).of(values, frame.steps_left), task)
        chosen = await driver.call(choose, True) if branch.route.is_async else Errand(choose, task.run.halt).run()
        task.goto = [*task.goto, *scheduler.follow(frame.plan, task.node.name, branch, chosen)]


async def run_all(jobs: Iterable[Work[None]], driver: Driver, width: int) -> None:
    """Run jobs side by side, and let each finish or pause before raising what matters most.

    After a failure no more are started. Those that are running are not cut short, since that would
    leave the outcome of their actions unknown.
    """
    raised: list[tuple[int, BaseException]] = []
    failed = False

    async def guarded(index: int, job: Work[None], driver: Driver) -> None:
        nonlocal failed
        try:
            if not failed:
                await job(driver)
        except (Exception, Pause, Halted, ParentCommand) as error:
            failed = failed or isinstance(error, Exception)
            raised.append((index, error))

    await _gather([partial(guarded, index, job) for index, job in enumerate(jobs)], driver, width)
    if raised:
        errors = [error for _, error in sorted(raised, key=lambda pair: pair[0])]
        first = min(errors, key=_urgency)
        if isinstance(first, Pause):
            raise Pause([request for error in errors if isinstance(error, Pause) for request in error.requests])
        raise first


async def _gather(jobs: Iterable[Work[None]], driver: Driver, width: int) -> None:
    if present.get(None) is not None:
        return await driver.gather(jobs, width)
    # These are runs of their own, as in a batch. Ctrl-C reaches only this thread, and must end them all.
    token = present.set(batch := Halt())
    try:
        return await driver.gather(jobs, width)
    except BaseException:
        batch.set("cancelled")
        raise
    finally:
        present.reset(token)


def _urgency(error: BaseException) -> int:
    # A pause outranks a limit, so that a stopped run never hides a request. The limit is met again afterwards.
    if isinstance(error, Exception):
        return 0
    if isinstance(error, Halted):
        return 3 if isinstance(error, OverLimit) else 1
    return 2 if isinstance(error, Pause) else 4


async def _run_in_time(frame: Frame, seconds: float, driver: Driver) -> None:
    deadline, tasks = time.monotonic() + seconds, frame.tasks
    work = partial(_run_together, frame)
    if not await attempts.within(work, False, driver, frame.run.halt, lambda: deadline - time.monotonic()):
        late = [task for task in tasks if not task.done]
        for task in late:
            task.unwinding = Halted("overdue")
        names = ", ".join(sorted({task.node.name for task in late}))
        raise StepTimeoutError(f"Step {frame.step + 1} still ran {names} after {seconds:g} s. Raise step_timeout.")


async def _run_together(frame: Frame, driver: Driver) -> None:
    todo = [task for task in frame.tasks if not task.done]
    needs_threads = isinstance(driver, SyncDriver)
    most = frame.settings.config.get("max_concurrency")
    width = most or (THREADS if needs_threads else len(todo))
    threads = Slots(THREADS) if width > THREADS and not most else None
    still_waiting = _still_waiting(frame)

    async def job(task: Task, driver: Driver) -> None:
        task.enter()
        task.check()
        if still_waiting and task.key in still_waiting:
            if frame.reporter:
                frame.reporter.task_ended(task, still_waiting[task.key])
            raise still_waiting[task.key]
        if threads is None or not isinstance(body := task.node.body, Function) or body.is_async:
            return await run_task(task, driver)
        await threads.acquire(driver, frame.run.halt)
        try:
            return await run_task(task, driver)
        finally:
            threads.release()

    await run_all([partial(job, task) for task in todo], driver, width)


def _still_waiting(frame: Frame) -> dict[str, Pause]:
    """The pauses of tasks that got no answer while others did. Running them again would only repeat work."""
    run, pauses = frame.run, dict[str, Pause]()
    if frame.saver and (woken := run.log.state.woken):
        with run.log.lock:
            asks = run.log.state.waiting()
        for ask, entry in asks:
            for ns, key in ask.path:
                if ns == frame.ns and (ns, key) not in woken:
                    request = inbox.to_request(ask, entry.asker, run.thread, run.user, frame.plan.codec)
                    pauses.setdefault(key, Pause([])).requests.append(request)
    return pauses
