"""The sandbox that is built of Linux namespaces, by bubblewrap. A warden process starts each job, and watches it."""

from __future__ import annotations

import marshal
import os
import re
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import asdict
from typing import IO, cast

from lockgate.isolation import confinement
from lockgate.isolation.sandbox import seccomp
from lockgate.isolation.sandbox.interface import Ending, Process, SandboxUnavailable
from lockgate.isolation.sandbox.jobs import WORKSPACE, Job
from lockgate.isolation.sandbox.paths import search_path
from lockgate.isolation.sandbox.view import view_of

_OLDEST_KERNEL = (5, 14)  # Before it, the limit on processes counts all of the user's.
_ID = "1000"
_FLAGS = (
    *("--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup"),
    *("--disable-userns", "--cap-drop", "ALL", "--new-session", "--die-with-parent", "--clearenv"),
    *("--uid", _ID, "--gid", _ID, "--hostname", "sandbox", "--proc", "/proc", "--dev", "/dev"),
)
_FILES = {
    "/etc/passwd": f"sandbox:x:{_ID}:{_ID}::/tmp:/bin/sh\n".encode(),
    "/etc/group": f"sandbox:x:{_ID}:\n".encode(),
    "/etc/hosts": b"127.0.0.1 localhost sandbox\n::1 localhost\n",
}
_WARDEN = "import sys; sys.path.append(sys.argv[1]); from warden.watch import main; main(sys.argv[2])"
_CURE = (
    "It needs Linux 5.14 or later on x86-64 or arm64, and bubblewrap 0.8 or later: `apt-get install bubblewrap` or "
    "`dnf install bubblewrap`. User namespaces must be allowed too: see the sysctl user.max_user_namespaces, "
    "AppArmor's profile for bwrap on Ubuntu, and a container's security options."
)

_proven: set[str] = set()


def start(job: Job) -> Process:
    """See `Sandbox.start`."""
    return _Warded(_orders(proven_program(), job), job)


def command_line(job: Job) -> list[str]:
    """See `Sandbox.command_line`."""
    return _warden(_orders(proven_program(), job).hex())


def proven_program() -> str:
    """The bwrap that has been seen to work. A failure is not remembered, so that mending it needs no restart."""
    program = confinement.bubblewrap()
    if program is None or program not in _proven:
        if fault := _unfit_system() or (_trial(program) if program else confinement.NOT_INSTALLED):
            raise SandboxUnavailable(f"Nothing ran, because there is no sandbox: {fault}. {_CURE}")
        assert program is not None
        _proven.add(program)
    return program


def _unfit_system() -> str | None:
    system = os.uname()
    version = tuple(map(int, re.findall(r"\d+", system.release)[:2]))
    is_fit = system.machine in seccomp.MACHINES and sys.maxsize > 1 << 32 and version >= _OLDEST_KERNEL
    return None if is_fit else f"this is Linux {system.release} on {system.machine}"


def _trial(program: str) -> str | None:
    job = Job(["true"])
    with _Warded(_orders(program, job), job) as process:
        said = " ".join(process.stderr.read().decode(errors="replace").split())
        ending = process.wait()
    assert ending is not None
    return None if ending == Ending(0) else f"{program} does not work ({said or f'exit status {ending.status}'})"


def _warden(orders: str) -> list[str]:
    return [sys.executable, "-IS", "-c", _WARDEN, os.path.dirname(__file__), orders]


def _orders(program: str, job: Job) -> bytes:
    """All that the warden needs. See `warden.launch.Orders`."""
    view, size = view_of(job), str(max(1, int(job.limits.tmp_mb * (1 << 20))))
    first = [*_FLAGS, "--size", size, "--tmpfs", "/tmp", "--size", size, "--tmpfs", "/dev/shm"]
    for mount in view.system:
        first += ["--ro-bind", mount.source, mount.place]
    last = [*confinement.covering(view.covered), "--remount-ro", "/dev", "--remount-ro", "/proc", "--remount-ro", "/"]
    last += ["--chdir", job.cwd or ("/tmp" if job.folder is None else WORKSPACE)]
    for variable in {"PATH": search_path(), "HOME": "/tmp", "TMPDIR": "/tmp", "LANG": "C.UTF-8", **job.env}.items():
        last += ["--setenv", *map(str.__str__, variable)]
    orders = {
        "program": program,
        "first": first,
        "mounts": [tuple(mount) for mount in view.own],
        "files": {**_FILES, **job.files},
        "last": last,
        "command": list(map(str.__str__, job.command)),
        "seccomp": seccomp.program(os.uname().machine),
        "descriptors": list(job.descriptors),
        "limits": asdict(job.limits),
    }
    return marshal.dumps(orders)


class _Warded(Process):
    """A job under its warden. One socket carries the orders there and the ending back, and its end is the kill."""

    def __init__(self, orders: bytes, job: Job) -> None:
        self._owner, self._lock = os.getpid(), threading.Lock()
        self._ending: Ending | None = None
        self._line, theirs = socket.socketpair()
        with theirs:
            self._line.setblocking(True)
            theirs.setblocking(True)
            try:
                self._warden = subprocess.Popen(
                    _warden(str(theirs.fileno())),
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    pass_fds=[theirs.fileno(), *job.descriptors],
                    env=dict(confinement.starting_python()),
                    cwd="/",
                    start_new_session=True,
                )
            except OSError as error:
                self._line.close()
                raise SandboxUnavailable(
                    f"Nothing ran, because no process could be started: {error.strerror}."
                ) from None
        pipes = self._warden.stdin, self._warden.stdout, self._warden.stderr
        self.stdin, self.stdout, self.stderr = cast(tuple[IO[bytes], IO[bytes], IO[bytes]], pipes)
        with suppress(OSError):  # If the warden has died, `wait` says so.
            self._line.sendall(marshal.dumps(orders))

    def kill(self) -> None:
        if os.getpid() == self._owner:  # A fork of the application shares the socket, but not the job.
            with self._lock, suppress(OSError):
                self._line.shutdown(socket.SHUT_WR)

    def wait(self, timeout: float | None = None) -> Ending | None:
        try:
            status = self._warden.wait(timeout)
        except subprocess.TimeoutExpired:
            return None
        with self._lock:
            if self._ending is None:
                with self._line:
                    self._ending = self._report(status)
            return self._ending

    def _report(self, status: int) -> Ending:
        try:
            return Ending(*marshal.loads(self._line.recv(4096, socket.MSG_DONTWAIT)))
        except (OSError, EOFError):  # It was killed, and the job with it, or it failed before it began.
            return Ending(128 - status) if status < 0 else Ending(status, has_run=False)
