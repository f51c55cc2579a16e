"""Runs a frame, step by step, until it ends or has to wait. Written once, for both drivers."""

from __future__ import annotations

import inspect
from collections.abc import Iterable
from functools import partial
from typing import Any

from lockgate.core.errors import GraphRecursionError, describe
from lockgate.gate.ledger import OverLimit
from lockgate.gate.scope import Pause, current
from lockgate.graph import scheduler
from lockgate.graph.frame import Frame, Task, in_merge_order
from lockgate.graph.plan import Function
from lockgate.graph.types import START, ParentCommand
from lockgate.isolation.drivers import Driver, SyncDriver, Work
from lockgate.isolation.halt import Halted
from lockgate.journal import inbox
from lockgate.journal.records import Failed

_THREADS = 32


async def advance(frame: Frame, driver: Driver, *, resumed: bool = False) -> None:
    """Run to the end, or raise `Pause`. A `resumed` frame does not stop at the breakpoint that it stands on."""
    settings, halt = frame.settings, frame.run.halt
    before, after = settings.interrupt_before, settings.interrupt_after
    most_steps = settings.config.get("recursion_limit")
    while tasks := frame.tasks:
        halt.check()
        if before and not resumed and any(task.node.name in before for task in tasks):
            _break(frame)
        resumed = False
        if tasks[0].node.name != START:
            frame.account.take_step()
            frame.steps_taken += 1
        try:
            if frame.reporter:
                frame.reporter.step_begins()
            if len(tasks) == 1 and not tasks[0].done:
                await run_task(tasks[0], driver)
            else:
                await _run_together(frame, driver)
        except (Pause, OverLimit) as signal:
            frame.account.return_step()
            if frame.reporter and isinstance(signal, Pause):
                frame.reporter.paused(signal.requests)
            raise
        commit(frame)
        if after and any(task.node.name in after for task in tasks) and frame.tasks:
            _break(frame)
        if most_steps is not None and frame.steps_taken >= most_steps:
            raise GraphRecursionError(
                f"Recursion limit of {most_steps} reached without hitting a stop condition. "
                "Check the graph's loops, or raise `recursion_limit` in the config."
            )
        if frame.tasks:
            await driver.breathe()


def commit(frame: Frame, source: str = "loop", parent: int | None = None) -> None:
    """End a step whose tasks are all done: merge their writes, work out what is next, and store that."""
    plan, tasks, saver = frame.plan, frame.tasks, frame.saver
    if len(tasks) == 1:
        alone = tasks[0]
        updated = alone.updated or scheduler.merge(plan, frame.values, alone.writes)
        finished = [(alone.node, alone.goto)]
    else:
        alone, tasks = None, in_merge_order(tasks)
        updated = scheduler.merge(plan, frame.values, [write for task in tasks for write in task.writes])
        finished = [(task.node, task.goto) for task in tasks]
    changed = saver.changes(updated) if saver else {}
    frame.values.update(updated)
    frame.tick += 1
    frame.step += 1
    frame.assign(scheduler.schedule(plan, finished, frame.waiting))
    if saver:
        saver.save(changed, source, after=alone, parent=parent)
    frame.labels = frame.state.labels
    if frame.reporter:
        frame.reporter.step_ended(updated, source)


async def run_task(task: Task, driver: Driver) -> None:
    """Run a node and the conditional edges that leave it."""
    frame, node = task.frame, task.node
    task.enter()
    token = current.set(task)
    try:
        try:
            if isinstance(node.body, Function):
                result = await driver.call(bind(node.body, task.input(), task), node.body.is_async)
                if inspect.iscoroutine(result):  # A lambda around an async function.
                    result = await driver.call(partial(_identity, result), True)
            else:
                result = await node.body.run_as_node(task.input(), task, driver)
        except ParentCommand as bubbled:
            result = bubbled.command
        task.writes, task.goto = scheduler.interpret(frame.plan, node.name, result)
        if node.branches:
            await route(task, driver)
        if task.unwinding is not None:
            raise task.unwinding
        if frame.saver and len(frame.tasks) > 1:
            frame.saver.save_task(task)
    except BaseException as error:
        # A node that catches a pause, and then raises something of its own, has still paused.
        ending = task.unwinding if task.unwinding and isinstance(error, Exception) else error
        _note_failure(task, ending)
        if ending is error:
            raise
        raise ending from None
    finally:
        current.reset(token)
    task.done = True
    if frame.reporter:
        frame.reporter.task_ended(task)


async def route(task: Task, driver: Driver) -> None:
    """Add the targets of a task's conditional edges, which see the state with its own writes."""
    frame = task.frame
    alone = len(frame.tasks) == 1
    updated = scheduler.merge(frame.plan, frame.values, task.writes, trial=not alone)
    if alone:
        task.updated = updated
    values = frame.values | updated
    for branch in task.node.branches:
        choose = bind(branch.route, (branch.view or task.node.view).of(values), task)
        chosen = await driver.call(choose, True) if branch.route.is_async else choose()
        task.goto = [*task.goto, *scheduler.follow(frame.plan, task.node.name, branch, chosen)]


def bind(function: Function, input: Any, task: Task) -> partial[Any]:
    """A node's or an edge's function with all its arguments."""
    if not function.extras:
        return partial(function.fn, input)
    return partial(function.fn, input, **{name: fill(task) for name, fill in function.extras})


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

    await driver.gather([partial(guarded, index, job) for index, job in enumerate(jobs)], width)
    if raised:
        errors = [error for _, error in sorted(raised, key=lambda pair: pair[0])]
        first = min(errors, key=_urgency)
        if isinstance(first, Pause):
            raise Pause([request for error in errors if isinstance(error, Pause) for request in error.requests])
        raise first


def _urgency(error: BaseException) -> int:
    # A pause outranks a limit, so that a stopped run never hides a request. The limit is met again afterwards.
    if isinstance(error, Exception):
        return 0
    if isinstance(error, Halted):
        return 3 if isinstance(error, OverLimit) else 1
    return 2 if isinstance(error, Pause) else 4


async def _run_together(frame: Frame, driver: Driver) -> None:
    todo = [task for task in frame.tasks if not task.done]
    needs_threads = isinstance(driver, SyncDriver)
    width = frame.settings.config.get("max_concurrency") or (_THREADS if needs_threads else len(todo))
    still_waiting = _still_waiting(frame)

    async def job(task: Task, driver: Driver) -> None:
        frame.run.halt.check()
        if still_waiting and task.key in still_waiting:
            raise still_waiting[task.key]
        await run_task(task, driver)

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


def _note_failure(task: Task, error: BaseException) -> None:
    if isinstance(error, Exception) and task.run.log.is_open:
        place = task.place
        task.record(Failed(place.ns, place.key, describe(error)))
    if task.frame.reporter and isinstance(error, Exception | Pause):
        task.frame.reporter.task_ended(task, error)


def _break(frame: Frame) -> None:
    if frame.reporter:
        frame.reporter.paused([])
    raise Pause([])


def _identity(value: Any) -> Any:
    return value
