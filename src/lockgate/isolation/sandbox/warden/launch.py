"""Starts bubblewrap, and holds the job back until the kernel's own limits are on it."""

from __future__ import annotations

import os
import resource
import select
import time

from .kernel import PIDFD_SEND_SIGNAL, call, handle_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypedDict

    class Orders(TypedDict):
        """A job. bubblewrap's options are `first`, then those for the `mounts` and `files`, then `last`."""

        program: str
        first: list[str]
        mounts: list[tuple[str, str, bool]]
        files: dict[str, bytes]
        last: list[str]
        command: list[str]
        seccomp: bytes
        descriptors: list[int]
        limits: dict[str, Any]


MB = 1 << 20
SIGKILL, SIGPIPE, SIGXFSZ = 9, 13, 25

_NICENESS = 10
_SETUP_SECONDS = 20
_STACK_MB = 8
_SET_CHILD_SUBREAPER = 36


class Box:
    """One sandbox. `pid` is its first process, whose end is the end of all in it. `over` is readable after the job."""

    def __init__(self, orders: Orders) -> None:
        call("prctl", _SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # The first process outlives bubblewrap's by a moment.
        (status, tell), (wait, self._go) = os.pipe(), os.pipe()
        theirs = [tell, wait]
        options = [*_options(orders, theirs), "--json-status-fd", str(tell), "--block-fd", str(wait)]
        # Not on the command line, where anyone could read the job's variables.
        theirs.append(_holding(b"".join(os.fsencode(option) + b"\0" for option in options)))
        for descriptor in theirs:
            os.set_inheritable(descriptor, True)
        command = ["bwrap", "--args", str(theirs[-1]), "--", *orders["command"]]
        self._bwrap = os.posix_spawn(orders["program"], command, {}, setsigdef=(SIGPIPE, SIGXFSZ), setsigmask=())
        for descriptor in (*theirs, *orders["descriptors"]):
            os.close(descriptor)
        self.over, self._status = handle_of(self._bwrap), os.fdopen(status, "rb")
        self.pid = _number_after(b'"child-pid":', self._status.readline())
        self._first = None if self.pid is None else handle_of(self.pid)

    def root(self) -> str | None:
        """Wait until the sandbox is built, and give a path to its root, which lasts. None if bubblewrap gave up."""
        events, host, deadline = select.poll(), os.stat("/proc").st_dev, time.monotonic() + _SETUP_SECONDS
        events.register(self.over, select.POLLIN)
        while self.pid is not None and not events.poll(1):
            try:
                if os.stat(f"/proc/{self.pid}/root/proc").st_dev != host:
                    return f"/proc/self/fd/{os.open(f'/proc/{self.pid}/root', os.O_PATH)}"
            except OSError:  # It passes through a root that has no /proc.
                pass
            if time.monotonic() > deadline:
                raise OSError("its processes cannot be seen through /proc, so its limits would not hold")
        return None

    def release(self, limits: dict[str, Any], *, may_write: bool) -> None:
        """Let the job begin. Limits that were set before its user namespace was made would count the whole user."""
        assert self.pid is not None
        for kind, most in _kernel_limits(limits, may_write).items():
            ceiling = resource.getrlimit(kind)[1]
            most = int(most if ceiling == resource.RLIM_INFINITY else min(most, ceiling))
            resource.prlimit(self.pid, kind, (most, most))
        os.setpriority(os.PRIO_PROCESS, self.pid, os.getpriority(os.PRIO_PROCESS, 0) + _NICENESS)
        os.write(self._go, b"!")

    def end(self) -> int | None:
        """Kill all that is left, and wait for that. Gives the job's exit status, if it came to one."""
        try:
            if self._first is not None:
                call("syscall", PIDFD_SEND_SIGNAL, self._first, SIGKILL, None, 0)
        except ProcessLookupError:
            pass
        try:
            while True:
                os.wait()
        except ChildProcessError:
            return _number_after(b'"exit-code":', self._status.read())


def _options(orders: Orders, descriptors: list[int]) -> list[str]:
    def holding(data: bytes) -> str:
        descriptors.append(_holding(data))
        return str(descriptors[-1])

    options = [*orders["first"], "--seccomp", holding(orders["seccomp"])]
    for source, place, is_writable in orders["mounts"]:
        options += ["--bind" if is_writable else "--ro-bind", source, place]
    for place, data in orders["files"].items():
        options += ["--perms", "0444", "--file", holding(data), place]
    return options + orders["last"]


def _holding(data: bytes) -> int:
    """A descriptor from which `data` can be read."""
    descriptor = call("memfd_create", b"sandbox", 0)
    with open(descriptor, "wb", closefd=False) as file:
        file.write(data)
    os.lseek(descriptor, 0, os.SEEK_SET)
    return descriptor


def _kernel_limits(limits: dict[str, Any], may_write: bool) -> dict[int, float]:
    """Those on memory, CPU and processes lie beyond the warden's own, which can name the limit that was reached."""
    found = {
        resource.RLIMIT_NPROC: limits["processes"] + 2,  # The sandbox's first process, and the one too many.
        resource.RLIMIT_DATA: (2 * limits["memory_mb"] + _STACK_MB * limits["processes"]) * MB,
        resource.RLIMIT_FSIZE: limits["file_mb"] * MB if may_write else 0,
        resource.RLIMIT_NOFILE: limits["open_files"],
        resource.RLIMIT_CORE: 1,  # Unlike 0, this also keeps a dump from being piped to a program of the host.
        resource.RLIMIT_MSGQUEUE: 0,
        resource.RLIMIT_NICE: 0,
        resource.RLIMIT_RTPRIO: 0,
    }
    return found | ({resource.RLIMIT_CPU: limits["cpu_seconds"] + 2} if limits["cpu_seconds"] else {})


def _number_after(key: bytes, report: bytes) -> int | None:
    _, found, rest = report.partition(key)
    return int(rest.split()[0].rstrip(b",}")) if found else None
