"""Narrow tools that are safe to hand to a hijacked model. None is on until it is passed to an agent."""

from lockgate.isolation.sandbox import SandboxLimits
from lockgate.toolbox.files import files
from lockgate.toolbox.shell import full_python, shell
from lockgate.toolbox.web import api, fetch, search
from lockgate.toolbox.workspace import workspace

__all__ = ["SandboxLimits", "api", "fetch", "files", "full_python", "search", "shell", "workspace"]
