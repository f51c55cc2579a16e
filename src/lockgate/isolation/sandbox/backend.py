"""`Bubblewrap`, which any system can name. The code behind it is imported only on Linux."""

from __future__ import annotations

import sys

from lockgate.isolation.sandbox.interface import Process, Sandbox, SandboxUnavailable
from lockgate.isolation.sandbox.jobs import Job

if sys.platform == "linux":
    from lockgate.isolation.sandbox import bubblewrap


class Bubblewrap(Sandbox):
    """The sandbox that is shipped: namespaces, a seccomp filter and limits, on the host's own Linux kernel."""

    def check(self) -> None:
        _require_linux()
        bubblewrap.proven_program()

    def start(self, job: Job) -> Process:
        _require_linux()
        return bubblewrap.start(job)

    def command_line(self, job: Job) -> list[str]:
        _require_linux()
        return bubblewrap.command_line(job)


def _require_linux() -> None:
    if sys.platform != "linux":
        way_out = "WSL" if sys.platform == "win32" else "a Linux VM"
        raise SandboxUnavailable(f"Nothing ran, because the sandbox needs Linux. Run Lockgate in {way_out}.")
