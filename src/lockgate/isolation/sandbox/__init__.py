"""Runs programs that nobody trusts. `Sandbox` is the interface, and `Bubblewrap` the backend that is shipped."""

from lockgate.isolation.sandbox.backend import Bubblewrap
from lockgate.isolation.sandbox.interface import Ending, JobResult, Process, Sandbox, SandboxUnavailable
from lockgate.isolation.sandbox.jobs import WORKSPACE, Job, SandboxLimits

__all__ = [
    "WORKSPACE",
    "Bubblewrap",
    "Ending",
    "Job",
    "JobResult",
    "Process",
    "Sandbox",
    "SandboxLimits",
    "SandboxUnavailable",
]
