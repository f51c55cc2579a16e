"""Keeps connections open between calls, on an event loop of their own, so that no caller's loop or task owns one."""

from __future__ import annotations

import asyncio
import atexit
import logging
import os
import threading
import time
from collections.abc import Callable, Coroutine, Hashable, Mapping
from concurrent.futures import Future
from typing import Any, NamedTuple, TypeVar

from lockgate.core.extras import needs_extra
from lockgate.toolbox.mcp.entries import Definitions, digest, standing_approvals
from lockgate.toolbox.mcp.errors import ExtensionError, ExtensionLost
from lockgate.toolbox.mcp.jobs import Launch

with needs_extra("mcp", "An extension"):
    from mcp.types import CallToolResult

    from lockgate.toolbox.mcp.connections import Connection

T = TypeVar("T")

IDLE_SECONDS, MOST_IDLE = 300.0, 16
INSPECT_SECONDS, WATCH_SECONDS = 60.0, 1.0

_THREAD = "lockgate-extensions"


class Changed(Exception):
    """The server lists other tools than those that were approved, so the call was not sent."""

    def __init__(self, tools: Definitions) -> None:
        self.tools = tools


class Call(NamedTuple):
    """A call to make. If the server is not ready by `send_by`, on the monotonic clock, it is not sent."""

    tool: str
    arguments: Mapping[str, Any]
    send_by: float


class _Held:
    """A connection, and how many calls are using it."""

    def __init__(self, key: Hashable, launch: Launch) -> None:
        self.key, self.connection = key, Connection(launch)
        self.calls, self.has_answered, self.must_kill = 0, False, False
        self.timer: asyncio.TimerHandle | None = None


class _Pool:
    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self._current: dict[Hashable, _Held] = {}  # The one that was used last comes last.
        self._alive: set[_Held] = set()
        self._watch: asyncio.TimerHandle | None = None
        threading.Thread(target=self.loop.run_forever, name=_THREAD, daemon=True).start()

    async def call(self, key: Hashable, launch: Launch, call: Call) -> CallToolResult:
        while True:
            held = self._take(key, launch)
            is_reused = held.has_answered
            try:
                return await self._call_on(held, launch, call)
            except (ExtensionError, Changed, asyncio.CancelledError) as error:
                # Only the end of its process is sure to end a call. Others that use it may finish first.
                held.must_kill = True
                self._retire(held)
                # One that went away while it was idle has been sent nothing, so another can take its place.
                is_unsent = isinstance(error, ExtensionError) and not isinstance(error, ExtensionLost)
                if not (is_reused and is_unsent and time.monotonic() < call.send_by):
                    raise
            finally:
                self._give_back(held)

    async def _call_on(self, held: _Held, launch: Launch, call: Call) -> CallToolResult:
        # A server need not announce a change, so it is asked each time.
        if digest(tools := await held.connection.definitions(call.send_by)) != launch.entry.tools_sha256:
            raise Changed(tools)
        held.has_answered = True
        return await held.connection.call(call.tool, call.arguments)

    async def inspect(self, launch: Launch) -> Definitions:
        connection = self._take(object(), launch).connection
        try:
            try:
                return await connection.definitions(time.monotonic() + INSPECT_SECONDS)
            finally:
                connection.close(kill=True)
                await asyncio.wait([connection.task])
        except ExtensionError as error:
            raise ExtensionError(str(error), connection.stderr or error.details) from None

    async def close(self, name: str | None) -> None:
        closing = [held for held in self._alive if name in (None, held.connection.launch.name)]
        for held in closing:
            self._retire(held)
            held.connection.close(kill=held.calls > 0)
        if closing:
            await asyncio.wait([held.connection.task for held in closing])

    def _take(self, key: Hashable, launch: Launch) -> _Held:
        if (held := self._current.pop(key, None)) is None:
            self._alive.add(new := _Held(key, launch))
            new.connection.task.add_done_callback(lambda _: self._forget(new))
            held = new
            self._watch_lock()
        self._current[key] = held
        held.calls += 1
        if held.timer:
            held.timer.cancel()
        return held

    def _watch_lock(self) -> None:
        self._watch = self._watch or self.loop.call_later(WATCH_SECONDS, self._retire_revoked)

    def _retire_revoked(self) -> None:
        """A server keeps what it was started with, so it must not outlast its approval, even if no call comes."""
        self._watch = None
        if approved := [held for held in self._current.values() if held.connection.launch.entry.approval]:
            self._watch_lock()
            standing = standing_approvals()
            for held in approved:
                if held.connection.launch.entry.approval not in standing:
                    self._retire(held)

    def _give_back(self, held: _Held) -> None:
        held.calls -= 1
        if self._current.get(held.key) is not held:
            self._retire(held)
        elif not held.calls:
            held.timer = self.loop.call_later(IDLE_SECONDS, self._retire, held)
            for oldest in [other for other in self._current.values() if not other.calls][:-MOST_IDLE]:
                self._retire(oldest)

    def _retire(self, held: _Held) -> None:
        """Give it no more calls, and close it once it has none."""
        if self._current.get(held.key) is held:
            del self._current[held.key]
        if held.timer:
            held.timer.cancel()
        if not held.calls:
            held.connection.close(kill=held.must_kill)

    def _forget(self, held: _Held) -> None:
        self._retire(held)
        self._alive.discard(held)


_pool: _Pool | None = None
_starting = threading.Lock()


def call(key: Hashable, launch: Launch, wanted: Call) -> Future[CallToolResult]:
    """Make a call on the connection that calls with this `key` share. Cancelling it ends the work."""
    return _submit(lambda pool: pool.call(key, launch, wanted))


def inspect(launch: Launch) -> Definitions:
    """Start a server, read its tools, and end it."""
    return _submit(lambda pool: pool.inspect(launch)).result()


def close(name: str | None = None) -> None:
    """End the connections to one extension, or to all, and wait until nothing is left of them."""
    if _pool is not None:
        _submit(lambda pool: pool.close(name)).result()


def _submit(work: Callable[[_Pool], Coroutine[Any, Any, T]]) -> Future[T]:
    global _pool
    with _starting:
        pool = _pool = _pool or _Pool()
    return asyncio.run_coroutine_threadsafe(work(pool), pool.loop)


def _leave_to_parent() -> None:
    """A fork has the parent's connections, but not the thread that serves them."""
    global _pool, _starting
    _inherited.append(_pool)  # Collecting them would close what the parent still uses.
    _pool, _starting = None, threading.Lock()


def _is_not_ours(record: logging.LogRecord) -> bool:
    return record.threadName != _THREAD


_inherited: list[_Pool | None] = []
atexit.register(close)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_to_parent)
# The SDK logs what it cannot parse, which would let a server write to the terminal.
for _name in [name for name in logging.root.manager.loggerDict if name.partition(".")[0] in ("mcp", "client")]:
    logging.getLogger(_name).addFilter(_is_not_ours)
