"""Narrow tools that are safe to hand to a hijacked model. None is on until it is passed to an agent."""

from lockgate.isolation.sandbox import SandboxLimits
from lockgate.toolbox.calculator import calculator
from lockgate.toolbox.clock import clock
from lockgate.toolbox.code import python
from lockgate.toolbox.files import files
from lockgate.toolbox.mcp import close_extensions, extension, extension_names
from lockgate.toolbox.outputs import sandbox_files
from lockgate.toolbox.shell import full_python, shell
from lockgate.toolbox.sql import sql, sql_write
from lockgate.toolbox.web import api, fetch, search
from lockgate.toolbox.workspace import workspace

__all__ = [
    "SandboxLimits",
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
