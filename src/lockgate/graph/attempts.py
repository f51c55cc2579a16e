"""Gets a result out of a node: in one attempt, or under its cache, timeout, retry policies and error handler."""

from __future__ import annotations

import asyncio
import inspect
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from functools import partial
from typing import Any, TypeAlias

from lockgate.core.errors import JournalError, LimitReached, LockgateError, NodeCancelledError, NodeTimeoutError
from lockgate.gate.scope import Place, current
from lockgate.graph.cache import Slot
from lockgate.graph.frame import Task
from lockgate.graph.plan import Function
from lockgate.graph.policies import NodeError, Policies, Timeout
from lockgate.graph.types import ParentCommand
from lockgate.isolation import workers
from lockgate.isolation.drivers import ASYNC, AsyncDriver, Driver, Work
from lockgate.isolation.halt import Halt, Halted
from lockgate.journal.records import Failed

_NEVER = float("inf")

Route: TypeAlias = Callable[[Task, Driver], Awaitable[None]]


async def once(task: Task, driver: Driver) -> None:
    """Call the node, and read its result. The task must be the current scope."""
    body = task.node.body
    try:
        if isinstance(body, Function):
            result = await driver.call(bind(body, task.input(), task), body.is_async)
            if type(result) is not dict and result is not None:
                result = await _run_out(result, driver)
        else:
            result = await body.run_as_node(task.input(), task, driver)
    except ParentCommand as bubbled:
        result = bubbled.command
    except BaseException as error:
        if task.calls:
            await task.calls.join(driver, error)
        # A node that catches a pause, and then raises something of its own, has still paused.
        if task.unwinding is not None and isinstance(error, Exception):
            raise task.unwinding from None
        if isinstance(error, asyncio.CancelledError) and isinstance(body, Function) and not _is_cancelled():
            task.run.halt.check()
            raise NodeCancelledError(task.node.name) from error
        raise
    if task.calls:
        await task.calls.join(driver)
    if task.unwinding is not None:
        raise task.unwinding
    task.take(result)


async def under_policies(task: Task, driver: Driver, route: Route) -> None:
    """`once` and then `route`, with all that the node's policies add."""
    node, policies = task.node, task.node.policies or Policies()
    cache = task.frame.cache
    slot = Slot(cache, policies.cache, task) if cache is not None and policies.cache else None
    if slot and slot.load():
        return
    try:
        await _until_it_works(task, policies, driver, route)
    except Exception as error:
        if node.handler is None or isinstance(error, JournalError):
            raise
        note_failure(task, error)
        task.handled = True
        await _try(task, _Handling(task, error), None, driver, route)
    else:
        if slot and not task.run.is_dry:
            slot.save()


async def within(work: Work[None], is_async: bool, driver: Driver, halt: Halt, time_left: Callable[[], float]) -> bool:
    """Run `work` beside the caller until `time_left` is none. False if it is not over: it may still be running."""
    mailbox = driver.mailbox()
    on_loop = is_async or isinstance(driver, AsyncDriver)
    cancel = driver.spawn(partial(work, ASYNC), True, mailbox) if on_loop else driver.fork(work, mailbox)
    outcome = None
    try:
        while outcome is None and (left := time_left()) > 0:
            outcome = await driver.receive(mailbox, left, halt)
    finally:
        if outcome is None:
            cancel()
    if outcome is not None:
        outcome.unwrap()
    return outcome is not None


def bind(function: Function, input: Any, task: Task) -> partial[Any]:
    """A node's or an edge's function with all its arguments."""
    if not function.extras:
        return partial(function.fn, input)
    return partial(function.fn, input, **{name: fill(task) for name, fill in function.extras})


def note_failure(task: Task, error: Exception, *, will_retry: bool = False) -> None:
    """Record that a task raised."""
    if task.run.log.is_open:
        place = task.place
        task.record(Failed(place.ns, place.key, repr(error), will_retry))
    if not will_retry and not isinstance(error, LockgateError):
        error.add_note(f"During task with name {task.outcome_of.name!r} and id {task.id!r}")
    if task.frame.reporter and not will_retry:
        task.frame.reporter.task_ended(task, error)


async def _until_it_works(task: Task, policies: Policies, driver: Driver, route: Route) -> None:
    timeout = Timeout.of(task.send.timeout if task.send else None) or policies.timeout
    task.first_attempt_at, task.returned = time.time(), {} if task.returned is None else task.returned
    while True:
        try:
            return await _try(task, task.again(), timeout, driver, route)
        except (JournalError, LimitReached):
            raise
        except Exception as error:
            policy = next((policy for policy in policies.retry or () if policy.covers(error)), None)
            if policy is None or task.attempt >= policy.max_attempts:
                raise
            note_failure(task, error, will_retry=True)
        await driver.sleep(min(policy.delay(task.attempt), task.account.seconds_left()), task.run.halt)
        task.account.seconds_left()
        task.attempt += 1


class _Handling(Task):
    """An error handler at work. Its effects and questions are filed under the task that failed."""

    def __init__(self, failed: Task, error: Exception) -> None:
        assert failed.node.handler is not None
        super().__init__(failed.frame, failed.node.handler, failed.send, failed.index)
        self._failed, self.failure = failed, NodeError(failed.node.name, error)

    def input(self) -> Any:
        return self._failed.input()

    @property
    def key(self) -> str:
        return f"{self._failed.key}|handler"

    @property
    def place(self) -> Place:
        place = self._failed.place
        return place._replace(key=f"{place.key}|handler")


async def _try(task: Task, trial: Task, timeout: Timeout | None, driver: Driver, route: Route) -> None:
    """Make an attempt in a scope of its own, which can be shut off if it outlasts its time."""
    trial.enter()
    trial.parent, trial.labels, trial.returned = task, task.labels, task.returned
    trial.attempt, trial.first_attempt_at = task.attempt, task.first_attempt_at
    token = current.set(trial)
    try:
        await (once(trial, driver) if timeout is None else _once_in_time(trial, timeout, driver))
        if trial.node.branches:
            await route(trial, driver)
        if trial.unwinding is not None:
            raise trial.unwinding
    finally:
        current.reset(token)
        trial.unwinding = Halted("overdue")
    task.writes, task.goto, task.streamed = trial.writes, trial.goto, trial.streamed
    task.effects, task.questions, task.subgraphs = trial.effects, trial.questions, trial.subgraphs


async def _once_in_time(task: Task, timeout: Timeout, driver: Driver) -> None:
    started = time.monotonic()
    run_ends = started + (timeout.run or _NEVER)

    def time_left() -> float:
        alive = max(started, task.last_heartbeat, task.last_progress if timeout.auto else 0)
        return min(run_ends, alive + (timeout.idle or _NEVER)) - time.monotonic()

    is_async = isinstance(task.node.body, Function) and task.node.body.is_async
    if not await within(partial(once, task), is_async, driver, task.run.halt, time_left):
        now = time.monotonic()
        raise NodeTimeoutError(
            task.node.name,
            now - started,
            kind="run" if now >= run_ends else "idle",
            idle_timeout=timeout.idle,
            run_timeout=timeout.run,
        )


async def _run_out(result: Any, driver: Driver) -> Any:
    """What a node comes to that has only begun: a lambda around an async function, or a generator's last value."""
    if inspect.iscoroutine(result):
        return await driver.call(lambda: result, True)
    if inspect.isgenerator(result):
        return await driver.call(partial(_last_of, result), False)
    return await driver.call(partial(_last, result), True) if inspect.isasyncgen(result) else result


def _last_of(values: Iterator[Any]) -> Any:
    return next(iter(deque(values, maxlen=1)), None)


async def _last(values: AsyncIterator[Any]) -> Any:
    last = None
    async for value in values:
        last = value
    return last


def _is_cancelled() -> bool:
    """Whether someone has cancelled the calling asyncio task."""
    task = workers.running_loop() and asyncio.current_task()
    return bool(task and task.cancelling())
