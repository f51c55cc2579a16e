"""Worker processes, and the pool that keeps them warm. Only bytes pass here, in both directions."""

from __future__ import annotations

import atexit
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from lockgate.core.errors import ToolError
from lockgate.isolation import keeper
from lockgate.isolation.confinement import Hidden, confining

MOST_REPLY_BYTES = 16 << 20
MOST_IDLE = 16

_KILL_SECONDS = 0.5
_NO_START = "The tool did not run, because its worker process did not start ({}). Try `lockgate doctor`."


class WorkerLost(ToolError, ConnectionError):
    """A worker broke off after it was given a call, so the call may or may not have been made."""


class Kind(NamedTuple):
    """All that a worker starts with. It serves only calls of the same kind, and so of the same `owner`."""

    owner: tuple[str, ...]
    environment: tuple[tuple[str, str], ...]
    hidden: tuple[Hidden, ...]
    folder: str
    path: tuple[str, ...]


class Worker:
    """One process that serves calls, with its keeper."""

    def __init__(self, kind: Kind) -> None:
        self.kind, self._is_ready = kind, False
        command = [*confining(kind.hidden), sys.executable, "-P", keeper.__file__]
        with ExitStack() as held:
            for hidden in kind.hidden if hasattr(os, "O_PATH") else ():
                with suppress(OSError):  # While it is held, no new file can pass for it by getting its inode.
                    held.callback(os.close, os.open(hidden.path, os.O_PATH))
            self._channel, theirs = map(held.enter_context, socket.socketpair())
            self._lifeline, their_lifeline = map(held.enter_context, socket.socketpair())
            self._channel.setblocking(True)
            with theirs, their_lifeline:
                self._process = subprocess.Popen(
                    [*command, str(theirs.fileno()), *kind.path],
                    stdin=their_lifeline.fileno(),
                    pass_fds=[theirs.fileno()],
                    env=dict(kind.environment),
                    start_new_session=True,
                )
            self._held = held.pop_all()
        _alive.add(self)

    def ask(self, request: bytes) -> bytes:
        """Send a call, and wait for its reply."""
        if not self._is_ready and self._receive() is None:
            raise ToolError(_NO_START.format(self._fate()))
        self._is_ready = True
        with suppress(OSError):
            self._channel.sendall(keeper.HEADER.pack(len(request)) + request)
        if (reply := self._receive()) is None:
            raise WorkerLost(f"The tool's worker process broke off ({self._fate()}).")
        return reply

    def is_quiet(self) -> bool:
        """Whether it is as an idle worker should be: neither dead nor sending."""
        watched = select.poll()
        watched.register(self._channel, select.POLLIN)
        return not watched.poll(0)

    def doom(self) -> None:
        """Have the keeper kill the worker and its children, and end any wait for it. This does not wait."""
        for end in (self._lifeline, self._channel):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def kill(self) -> None:
        """`doom`, and wait until it is done."""
        self.doom()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_KILL_SECONDS)
        if self._process.returncode is None or self._process.returncode < 0:  # The keeper itself is stuck or dead.
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        """`kill`, and free all that it held. Only its present user may call this."""
        self.kill()
        self._process.wait()
        self._held.close()
        _alive.discard(self)

    def disown(self) -> None:
        """In a fork of the application: let go, so that the worker still dies with the process that it serves."""
        self._held.close()
        self._process.poll()

    def _receive(self) -> bytes | None:
        if (header := self._read(keeper.HEADER.size)) is None:
            return None
        [size] = keeper.HEADER.unpack(header)
        return self._read(size) if size <= MOST_REPLY_BYTES else None

    def _read(self, size: int) -> bytes | None:
        data = b""
        with suppress(OSError):
            while len(data) < size and (more := self._channel.recv(size - len(data), socket.MSG_WAITALL)):
                data += more
        return data if len(data) == size else None

    def _fate(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            return f"exit status {self._process.wait(_KILL_SECONDS)}"
        return "it sent what is not a reply"


class Hire:
    """The use of a worker for one call, which any thread can cut short at any time."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._worker: Worker | None = None
        self._is_off = False

    @contextmanager
    def of(self, kind: Kind) -> Iterator[Worker]:
        """A worker of this kind. If the block raises, the worker is not used again."""
        worker, is_fit = _take(kind), False
        try:
            with self._lock:
                if self._is_off:
                    raise ToolError("The call was given up before it began.")
                self._worker = worker
            yield worker
            is_fit = True
        finally:
            with self._lock:
                is_fit, self._worker = is_fit and not self._is_off, None
            if is_fit:
                _give_back(worker)
            else:
                worker.close()

    def call_off(self) -> Worker | None:
        """Doom the worker, if the call is under way, and give it."""
        with self._lock:
            self._is_off = True
            if self._worker is not None:
                self._worker.doom()
            return self._worker

    def end(self) -> None:
        """When this returns, the call is over or its worker is dead."""
        if worker := self.call_off():
            worker.kill()


_alive: set[Worker] = set()
_idle: list[Worker] = []
_lock = threading.Lock()


def _take(kind: Kind) -> Worker:
    while True:
        with _lock:
            if (worker := next((one for one in reversed(_idle) if one.kind == kind), None)) is None:
                break
            _idle.remove(worker)
        if worker.is_quiet():
            return worker
        worker.close()
    try:
        return Worker(kind)
    except OSError as error:
        raise ToolError(_NO_START.format(error)) from None


def _give_back(worker: Worker) -> None:
    with _lock:
        _idle.append(worker)
        oldest = _idle.pop(0) if len(_idle) > MOST_IDLE else None
    if oldest is not None:
        oldest.close()


@atexit.register
def close_idle() -> None:
    """End the workers that are only being kept warm."""
    with _lock:
        idle, _idle[:] = list(_idle), []
    for worker in idle:
        worker.doom()
    for worker in idle:
        worker.close()


def _forget_workers() -> None:
    global _lock
    _lock = threading.Lock()
    _idle.clear()
    while _alive:
        _alive.pop().disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)
