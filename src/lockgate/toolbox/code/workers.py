"""Monty's worker processes: started in a sandbox where there is one, kept warm, and never shared between users."""

from __future__ import annotations

import atexit
import os
import shlex
import signal
import sys
import threading
from contextlib import ExitStack, suppress
from typing import NamedTuple

from pydantic_monty import Monty, MontyError, MontySession, OSPolicy, ResourceLimits
from pydantic_monty._binary import find_monty_binary

from lockgate.core.errors import ToolError
from lockgate.isolation import confinement
from lockgate.isolation.sandbox import Bubblewrap, Job, Sandbox, SandboxLimits, SandboxUnavailable

if sys.platform == "linux":
    from lockgate.isolation.sandbox.warden import kernel

MOST_IDLE = 8
MOST_PROGRAMS = 1000
"""How many programs one worker runs before it is replaced."""

_HEADROOM_MB = 512  # Monty's own limit should come first, since it can say which line went over.
_ANSWER_SECONDS = 30
_CLOSE_ON_EXEC = 1
_INSIDE = "/run/monty"


class Kind(NamedTuple):
    """What two calls must have in common to get the same worker. With no `sandbox`, bubblewrap is used if it works."""

    owner: tuple[str, ...]
    sandbox: Sandbox | None
    memory_mb: float
    hidden: tuple[str, ...]


class Worker:
    """One process, which runs one program at a time. If it has no sandbox, `unconfined` says why."""

    def __init__(self, kind: Kind, seconds: float) -> None:
        self.kind, self.unconfined, self.uses = kind, "", 0
        self.seconds = seconds
        self._lock, self._whole, self._turn = threading.Lock(), ExitStack(), ExitStack()
        self._pid: int | None = None
        self._handle: int | None = None
        self._is_killed = False
        program = self._program()
        # It starts no process of its own accord, so one that has been killed stays dead.
        pool = Monty(
            binary_path=program,
            min_processes=0,
            max_processes=1,
            max_checkouts_per_worker=None,
            request_timeout=seconds + _ANSWER_SECONDS,
        )
        self._pool = self._whole.enter_context(pool)

    def begin(self, limits: ResourceLimits, policy: OSPolicy) -> MontySession:
        """A new interpreter, which holds nothing of the last."""
        self.uses += 1
        session = self._turn.enter_context(self._pool.checkout(limits=limits, os_policy=policy))
        with self._lock:
            if (pid := session.worker_pid) != self._pid:
                self._forget_process()
                self._pid = pid
                if sys.platform == "linux":
                    with suppress(OSError):  # Unlike its id, a handle never comes to mean another process.
                        self._handle = kernel.handle_of(pid or 0)
        if self._is_killed:
            self.kill()
        return session

    def kill(self) -> None:
        """End the process. Any thread may call this, and it does not wait."""
        with self._lock, suppress(OSError):
            self._is_killed = True
            if sys.platform == "linux" and self._handle is not None:
                kernel.call("syscall", kernel.PIDFD_SEND_SIGNAL, self._handle, signal.SIGKILL, None, 0)
            elif self._pid is not None:
                os.kill(self._pid, signal.SIGKILL)
            self._forget_process()

    def end(self) -> bool:
        """Drop the interpreter, and say whether the worker is fit for another."""
        try:
            self._turn.close()
        except (MontyError, OSError, RuntimeError):
            return False
        return not self._is_killed and self.uses < MOST_PROGRAMS

    def close(self) -> None:
        """End the process, and wait for that."""
        self.kill()
        self.end()
        self._whole.close()

    def _forget_process(self) -> None:
        if self._handle is not None:
            os.close(self._handle)
        self._pid = self._handle = None

    def _program(self) -> str:
        """What Monty is to start."""
        try:
            monty = os.path.realpath(find_monty_binary())
        except FileNotFoundError:
            raise ToolError("Monty's program is missing. Install it with: pip install 'lockgate[code]'") from None
        limits = SandboxLimits(
            seconds=None, cpu_seconds=None, memory_mb=2 * self.kind.memory_mb + _HEADROOM_MB, processes=16, tmp_mb=1
        )
        job = Job([_INSIDE, "subprocess"], read_only={_INSIDE: monty}, hidden=self.kind.hidden, limits=limits)
        try:
            return self._as_executable((self.kind.sandbox or Bubblewrap()).command_line(job))
        except SandboxUnavailable as lack:
            if self.kind.sandbox is not None:
                raise
            self.unconfined = str(lack).removeprefix("Nothing ran, because ")
            return monty

    def _as_executable(self, command: list[str]) -> str:
        """Monty takes one path. This one is in memory, where no other user can change it and no mount forbids it."""
        if sys.platform != "linux":
            raise SandboxUnavailable("Nothing ran, because Monty's worker can be confined only on Linux.")
        script = kernel.call("memfd_create", b"lockgate-monty", _CLOSE_ON_EXEC)
        self._whole.callback(os.close, script)
        exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in confinement.starting_python())
        with open(script, "wb", closefd=False) as file:
            file.write(os.fsencode(f"#!/bin/sh\n{exports}exec {shlex.join(command)} 2>/dev/null\n"))
        return f"/proc/{os.readlink('/proc/self')}/fd/{script}"


_idle: list[Worker] = []
_lock = threading.Lock()
_inherited: list[Worker] = []
_first_user: int | None = None


def hire(kind: Kind, seconds: float) -> Worker:
    """A worker of this kind that allows a program this long: a warm one, if there is one."""
    global _first_user
    if (_first_user := _first_user or os.getpid()) != os.getpid():
        # Monty's threads are not in this process, and using what they left would also hang the parent.
        raise ToolError(
            "Nothing ran, because this process was forked from one that had already used Monty. "
            "Fork before the first call, or start processes with 'spawn' or 'forkserver'."
        )
    with _lock:
        for worker in reversed(_idle):
            if worker.kind == kind and worker.seconds >= seconds:
                _idle.remove(worker)
                return worker
    return Worker(kind, seconds)


def dismiss(worker: Worker) -> None:
    """Keep a worker warm if it is fit, in the place of the one that has been idle longest."""
    if not worker.end():
        return worker.close()
    with _lock:
        _idle.append(worker)
        surplus = _idle.pop(0) if len(_idle) > MOST_IDLE else None
    return surplus.close() if surplus else None


@atexit.register
def close_idle() -> None:
    """End the workers that are kept warm."""
    with _lock:
        closing, _idle[:] = list(_idle), []
    for worker in closing:
        worker.close()


def _leave_to_parent() -> None:
    global _lock
    _inherited.extend(_idle)  # Collecting one would end the parent's process.
    _idle.clear()
    _lock = threading.Lock()


os.register_at_fork(after_in_child=_leave_to_parent)
