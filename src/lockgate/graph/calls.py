"""Calls of `@task` functions: each runs beside its caller, as a task of its own, and its result is stored."""

from __future__ import annotations

import asyncio
import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from contextvars import Context, copy_context
from functools import partial
from typing import Any, Final

from lockgate.gate.scope import Pause, Place, Scope, current
from lockgate.graph.frame import Task, task_of
from lockgate.graph.loop import THREADS, run_task
from lockgate.graph.plan import Function, Node
from lockgate.graph.saver import Saver
from lockgate.isolation import workers
from lockgate.isolation.drivers import ASYNC, SYNC, BlockingMailbox, Cancel, Driver
from lockgate.isolation.halt import GRACE_SECONDS, Halted
from lockgate.journal.codec import Codec
from lockgate.journal.records import Wrote

RETURN: Final = "__return__"


class Call(Task):
    """One call of a `@task`. It takes its number among the caller's effects, so it has the same key on re-entry."""

    is_call = True

    def __init__(self, caller: Scope, node: Node, codec: Codec, place_key: str, args: Any, kwargs: Any) -> None:
        task = task_of(caller)
        super().__init__(task.frame, node)
        self._caller, self._codec, self._place_key, self._args, self._kwargs = caller, codec, place_key, args, kwargs
        self._key, self.returned = task.key + place_key.removeprefix(task.place.key), task.returned

    def enter(self) -> None:
        caller = self.parent = self._caller
        self.run, self.account, self.labels = caller.run, caller.account, caller.labels
        self.holds_slot = caller.holds_slot

    def again(self) -> Task:
        return Call(self._caller, self.node, self._codec, self._place_key, self._args, self._kwargs)

    def input(self) -> Any:
        return self._args, self._kwargs

    def arguments(self) -> tuple[Sequence[Any], dict[str, Any]]:
        return self._args, self._kwargs

    def take(self, result: Any) -> None:
        self.writes, self.goto = [(RETURN, result)], ()

    def save(self, saver: Saver) -> None:
        place, name = self.place, self.node.name
        self.record(Wrote(place.ns, place.key, [(name, self.codec.encode(self.writes[0][1], self._where))], ()))
        saver.flush()

    @property
    def key(self) -> str:
        return self._key

    @property
    def place(self) -> Place:
        return self._caller.place._replace(key=self._place_key)

    @property
    def codec(self) -> Codec:
        return self._codec | self._caller.codec

    async def result(self, driver: Driver) -> Any:
        """What the call returned before, or else what it returns now."""
        self.enter()
        self.check()
        if self.frame.reporter:
            self.frame.reporter.task_begins(self)
        if not self._replay():
            await run_task(self, driver)
            if self.returned is not None:
                self.returned[self._key] = self.node, self.writes[0][1]
        return self.writes[0][1]

    def _replay(self) -> bool:
        frame = self.frame
        if self.returned and (earlier := self.returned.get(self._key)) and earlier[0].name == self.node.name:
            self.take(earlier[1])
            return True
        point = frame.saver and frame.saver.latest
        if point and (wrote := point.wrote.get(self._key)) and wrote.writes[0][0] == self.node.name:
            self.take(self.codec.decode(wrote.writes[0][1], self._where))
            self.read(frame.state.labels)  # It does not read again what it read then, so the thread speaks for it.
            return True
        return False

    @property
    def _where(self) -> str:
        return f"the result of the task {self.node.name!r}"


class _Promise(Future[Any]):
    """A call's result. Whoever takes it has read what the call read."""

    def __init__(self, call: Call) -> None:
        super().__init__()
        self.call = call
        self.set_running_or_notify_cancel()

    def result(self, timeout: float | None = None) -> Any:
        try:
            return super().result(timeout)
        finally:
            if self.done() and (scope := current.get()) is not None:
                scope.read(self.call.labels)


class Calls:
    """The calls that one task has started. No more than `width` of them run at once."""

    def __init__(self, task: Task) -> None:
        self._task, self._lock = task, threading.Lock()
        self._width = task.frame.settings.config.get("max_concurrency")
        self._promises: list[_Promise] = []
        self._queue: deque[tuple[Context, _Promise, Driver]] = deque()
        self._running: dict[_Promise, Cancel] = {}
        task.run.halt.watchers.add(self._on_halt)

    def start(self, call: Call, driver: Driver) -> _Promise:
        """Run a call as soon as there is room."""
        promise = _Promise(call)
        call.enter()
        call.check()
        with self._lock:
            self._promises.append(promise)
            self._queue.append((copy_context(), promise, driver))
        self._fill()
        return promise

    def cancel(self, promise: _Promise) -> None:
        """Give up on a call, as on one that timed out. Beside a pause it runs on, so that its work is kept."""
        with self._lock:
            if promise.done() or any(p.done() and isinstance(p.exception(), Pause) for p in self._promises):
                return
            self._queue = deque(queued for queued in self._queue if queued[1] is not promise)
            if stop := self._running.pop(promise, None):
                stop()
            promise.call.unwinding = Halted("cancelled")
            promise.set_exception(asyncio.CancelledError())
        self._fill()

    async def join(self, driver: Driver, error: BaseException | None = None) -> None:
        """Wait for every call. The pauses among them become the task's; `error` is what its own code raised."""
        mailbox = driver.mailbox()
        try:
            if isinstance(error, Exception | Pause | Halted | None):
                for promise in self._promises:
                    promise.add_done_callback(lambda _: mailbox.put())
                    while not promise.done():
                        await mailbox.get()
        finally:
            self._task.run.halt.watchers.discard(self._on_halt)
            with self._lock:
                self._queue.clear()
                for cancel in self._running.values():
                    cancel()
        ended = [promise.exception() for promise in self._promises if promise.done()]
        signals = [signal for signal in (*ended, error, self._task.unwinding) if isinstance(signal, Pause | Halted)]
        requests = {request.id: request for s in signals if isinstance(s, Pause) for request in s.requests}
        if any(isinstance(signal, Pause) for signal in signals):
            raise Pause(list(requests.values()))
        if signals:
            raise signals[0]

    def _on_halt(self) -> None:
        workers.later(GRACE_SECONDS, self._leave_behind)

    def _leave_behind(self) -> None:
        """Let go of whoever waits for a call that is blocked, and so has not unwound with its run."""
        with self._lock:
            left = [*self._running, *(promise for _, promise, _ in self._queue)]
            self._running.clear()
            self._queue.clear()
        for promise in left:
            promise.set_exception(Halted(self._task.run.halt.reason or "stopped"))

    def _fill(self) -> None:
        with self._lock:
            while self._queue:
                context, promise, driver = self._queue[0]
                if len(self._running) >= (self._width or (THREADS if driver is SYNC else len(self._promises))):
                    return
                self._queue.popleft()
                self._running[promise] = context.run(driver.fork, partial(self._keep, promise), BlockingMailbox())

    async def _keep(self, promise: _Promise, driver: Driver) -> None:
        try:
            settle = partial(promise.set_result, await promise.call.result(driver))
        except BaseException as error:
            settle = partial(promise.set_exception, error)
        with self._lock:
            if self._running.pop(promise, None) is None:  # It was cancelled.
                return
        settle()
        self._fill()


def start_call(scope: Scope, node: Node, codec: Codec, args: Any, kwargs: Any) -> Any:
    """Start a call for `scope`. Async code gets a future to await, and sync code one to call `result` on."""
    task = task_of(scope)
    with scope.run.log.lock:
        calls = task.calls = task.calls or Calls(task)
    task.progress()
    call = Call(scope, node, codec, scope.next_key(), args, kwargs)
    # A sync node can run on the thread of an event loop, as in a notebook, and would block it.
    is_sync = scope is task and isinstance(task.node.body, Function) and not task.node.body.is_async
    if is_sync or workers.running_loop() is None:
        return calls.start(call, SYNC)
    promise = calls.start(call, ASYNC)
    future = asyncio.wrap_future(promise)
    # Asking for its error keeps asyncio from logging it; `join` sees to that.
    future.add_done_callback(lambda done: calls.cancel(promise) if done.cancelled() else done.exception())
    return future
