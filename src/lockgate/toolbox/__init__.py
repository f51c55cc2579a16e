"""Narrow tools that are safe to hand to a hijacked model. None is on until it is passed to an agent."""

from lockgate.isolation.sandbox import (
    Bubblewrap,
    Ending,
    Job,
    JobResult,
    Process,
    Sandbox,
    SandboxLimits,
    SandboxUnavailable,
)
from lockgate.toolbox.calculator import calculator
from lockgate.toolbox.clock import clock
from lockgate.toolbox.code import python
from lockgate.toolbox.files import HIDDEN, PROTECTED, files
from lockgate.toolbox.mcp import close_extensions, extension, extension_names
from lockgate.toolbox.outputs import sandbox_files
from lockgate.toolbox.shell import full_python, shell
from lockgate.toolbox.sql import sql, sql_write
from lockgate.toolbox.web import api, fetch, search
from lockgate.toolbox.workspace import IGNORED, workspace

__all__ = [
    "HIDDEN",
    "IGNORED",
    "PROTECTED",
    "Bubblewrap",
    "Ending",
    "Job",
    "JobResult",
    "Process",
    "Sandbox",
    "SandboxLimits",
    "SandboxUnavailable",
    "api",
    "calculator",
    "clock",
    "close_extensions",
    "extension",
    "extension_names",
    "fetch",
    "files",
    "full_python",
    "python",
    "sandbox_files",
    "search",
    "shell",
    "sql",
    "sql_write",
    "workspace",
]
