"""Keeps worker processes running, passes the bell between them, and kills those that no longer answer."""

from __future__ import annotations

import json
import logging
import os
import selectors
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass

from lockgate.server.project import Project
from lockgate.server.running.bell import CANCEL, WORK, Bell
from lockgate.server.running.line import ALIVE, RETIRING, Line

_TICK_SECONDS = 0.25
# Silence is counted in ticks, so that a laptop which has slept does not wake to kill its workers.
_SILENT_TICKS, _SILENT_TICKS_IF_CANCELLED = 60, 12
_LONGEST_PAUSE_SECONDS = 10

log = logging.getLogger("lockgate.server")


@dataclass(eq=False)
class _Child:
    process: subprocess.Popen[bytes]
    line: Line
    is_up: bool = False
    is_retiring: bool = False
    silence: int = 0


class Supervisor:
    """`on_death` is called when a worker is gone. `is_cancelled` says if a run of the one with this pid is."""

    def __init__(
        self,
        project: Project,
        count: int,
        bell: Bell,
        on_death: Callable[[], None],
        is_cancelled: Callable[[int], bool],
    ) -> None:
        self._project, self._count, self._bell = project, count, bell
        self._on_death, self._is_cancelled = on_death, is_cancelled
        self._children: list[_Child] = []
        self._selector = selectors.DefaultSelector()
        self._thread = threading.Thread(target=self._watch, name="lockgate-supervisor", daemon=True)
        self._is_closing, self._pause, self._next_start = False, 0.0, 0.0
        self.restarts = 0
        bell.relays.append(self._relay)

    @property
    def workers(self) -> int:
        """How many workers are taking runs."""
        return sum(child.is_up and not child.is_retiring for child in self._children)

    @property
    def is_healthy(self) -> bool | None:
        """Whether any worker is taking runs. None if there should be none."""
        return self.workers > 0 if self._count else None

    def start(self) -> None:
        """Start the workers, without waiting for them."""
        self._top_up()
        self._thread.start()

    def close(self, seconds: float) -> None:
        """Have the workers hand over their runs and end. Those that take longer than this are killed."""
        self._is_closing = True
        try:
            self._thread.join(seconds)
        finally:
            for child in self._children:
                _kill(child)

    def _relay(self, topic: str, but: _Child | None = None) -> None:
        for child in self._children if topic in (WORK, CANCEL) else ():
            if child is not but:
                child.line.say(topic)

    def _watch(self) -> None:
        tick = time.monotonic()
        while self._children or not self._is_closing:
            for key, _ in self._selector.select(_TICK_SECONDS / 5 if self._is_closing else _TICK_SECONDS):
                self._listen(key.data)
            if self._is_closing or time.monotonic() >= tick:
                tick = time.monotonic() + _TICK_SECONDS
                for child in self._children:
                    self._check(child)
                self._top_up()

    def _listen(self, child: _Child) -> None:
        child.silence = 0
        for topic in child.line.heard():
            if topic == ALIVE:
                child.is_up, self._pause = True, 0
            elif topic == RETIRING:
                child.is_retiring = True
            else:
                self._bell.hear(topic)
                self._relay(topic, but=child)

    def _check(self, child: _Child) -> None:
        if self._is_closing and not child.is_retiring:
            child.is_retiring = True
            child.process.terminate()
        if (code := child.process.poll()) is not None:
            return self._bury(child, code)
        child.silence += child.is_up and not self._is_closing
        if child.silence > _SILENT_TICKS or (
            child.silence > _SILENT_TICKS_IF_CANCELLED and self._is_cancelled(child.process.pid)
        ):
            log.warning("Worker %d has not answered for %g s.", child.process.pid, child.silence * _TICK_SECONDS)
            _kill(child)
        return None

    def _bury(self, child: _Child, code: int) -> None:
        _kill(child)  # What it started goes with it.
        self._selector.unregister(child.line.socket)
        child.line.socket.close()
        self._children = [other for other in self._children if other is not child]
        if not child.is_retiring:
            log.warning("Worker %d ended with status %d. Another takes its place.", child.process.pid, code)
        if not child.is_up:
            self._pause = min(2 * self._pause or _TICK_SECONDS, _LONGEST_PAUSE_SECONDS)
            self._next_start = time.monotonic() + self._pause
        self.restarts += 1
        self._on_death()

    def _top_up(self) -> None:
        wanted = 0 if self._is_closing or time.monotonic() < self._next_start else self._count
        for _ in range(wanted - sum(not child.is_retiring for child in self._children)):
            try:
                self._children = [*self._children, self._spawn()]
            except OSError as error:
                log.error("Cannot start a worker: %s", error)
                self._next_start = time.monotonic() + _LONGEST_PAUSE_SECONDS

    def _spawn(self) -> _Child:
        ours, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
        # With -P, nothing is imported from the working directory unasked.
        command = [sys.executable, "-P", "-m", "lockgate.server.running.child", str(theirs.fileno()), str(os.getpid())]
        with theirs:
            process = subprocess.Popen(
                command, stdin=subprocess.PIPE, pass_fds=[theirs.fileno()], start_new_session=True
            )
        assert process.stdin is not None
        with suppress(BrokenPipeError), process.stdin:
            process.stdin.write(json.dumps(asdict(self._project)).encode())
        child = _Child(process, Line(ours))
        self._selector.register(ours, selectors.EVENT_READ, child)
        return child


def _kill(child: _Child) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.process.pid, signal.SIGKILL)
