"""Decides all that a stdio server may see: its files, its variables and its limits."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field

from lockgate.isolation.sandbox import Job, Sandbox, SandboxLimits
from lockgate.isolation.sandbox.view import search_path
from lockgate.toolbox.mcp.entries import Entry
from lockgate.toolbox.mcp.errors import ExtensionError
from lockgate.toolbox.mcp.installing import PLACE, PYTHON

_RUNTIME = "/runtime"


@dataclass(frozen=True)
class Launch:
    """All that it takes to reach a server. `secrets` are values, by their names in the vault."""

    name: str
    entry: Entry
    secrets: Mapping[str, str] = field(repr=False)
    hidden: tuple[str, ...]
    sandbox: Sandbox


def job_for(launch: Launch) -> Job:
    """The server with its code, and with what it declared."""
    name, (source, permissions, code) = launch.name, (launch.entry.source, launch.entry.permissions, launch.entry.code)
    assert code is not None
    if code.python not in (None, PYTHON):
        raise ExtensionError(f"{name} was installed for another Python. Run `lockgate extensions approve {name}`.")
    for path in (*permissions.read, *permissions.write):
        if os.path.realpath(path) != path or not os.path.exists(path):
            raise ExtensionError(f"A path that {name} was given is gone, or has become a link. Restore it.", path)
    shown, path, env, cwd = {path: path for path in permissions.read}, search_path(), {}, None
    if source.kind != "local":
        shown[PLACE] = str(code.path)
    elif os.path.isdir(source.where):  # The copy takes the original's place, so that paths into it still hold.
        shown[source.where], cwd = str(code.path), source.where
    else:
        shown[source.where] = str(code.path / os.path.basename(source.where))
    if source.kind == "pypi":
        env["PYTHONPATH"], path = PLACE, f"{path}:{PLACE}/bin"
    if (source.kind == "npm" or code.command[0] == "node") and (node := shutil.which("node")):
        shown[f"{_RUNTIME}/node"], path = os.path.realpath(node), f"{_RUNTIME}:{path}"  # It is often in a home folder.
    secrets = {variable: launch.secrets[secret] for variable, secret in permissions.secrets.items()}
    return Job(
        code.command,
        read_only=shown,
        writable=permissions.write,
        env={"PATH": path, **env, **permissions.values, **secrets},
        cwd=cwd,
        hidden=launch.hidden,
        limits=SandboxLimits(seconds=None, cpu_seconds=None, disk_mb=None, memory_mb=permissions.memory_mb),
    )
