"""Decides all that a stdio server may see: its files, its variables and its limits."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field

from lockgate.isolation.sandbox import Job, Sandbox, SandboxLimits
from lockgate.isolation.sandbox.paths import search_path
from lockgate.toolbox.mcp.entries import Code, Entry, Source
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
    source, permissions, code = launch.entry.source, launch.entry.permissions, launch.entry.code
    assert code is not None
    _check_startable(launch, code)
    node = _node_for(source, code)
    secrets = {variable: launch.secrets[secret] for variable, secret in permissions.secrets.items()}
    return Job(
        code.command,
        read_only={path: path for path in permissions.read} | _place_of(source, code) | node,
        writable=permissions.write,
        env={**_search_paths(source, has_node=bool(node)), **permissions.values, **secrets},
        cwd=source.where if _is_folder(source) else None,
        hidden=launch.hidden,
        limits=SandboxLimits(seconds=None, cpu_seconds=None, disk_mb=None, memory_mb=permissions.memory_mb),
    )


def _check_startable(launch: Launch, code: Code) -> None:
    name, permissions = launch.name, launch.entry.permissions
    if code.python not in (None, PYTHON):
        raise ExtensionError(f"{name} was installed for another Python. Run `lockgate extensions approve {name}`.")
    for path in (*permissions.read, *permissions.write):
        if os.path.realpath(path) != path or not os.path.exists(path):
            raise ExtensionError(f"A path that {name} was given is gone, or has become a link. Restore it.", path)


def _place_of(source: Source, code: Code) -> dict[str, str]:
    """Where the server sees its code. A local copy takes the original's place, so that paths into it still hold."""
    if source.kind != "local":
        return {PLACE: str(code.path)}
    return {source.where: str(code.path if _is_folder(source) else code.path / os.path.basename(source.where))}


def _node_for(source: Source, code: Code) -> dict[str, str]:
    """Where it sees Node, if it needs that. Node is often in a home folder, which the sandbox does not show."""
    node = (source.kind == "npm" or code.command[0] == "node") and shutil.which("node")
    return {f"{_RUNTIME}/node": os.path.realpath(node)} if node else {}


def _search_paths(source: Source, *, has_node: bool) -> dict[str, str]:
    path = f"{_RUNTIME}:{search_path()}" if has_node else search_path()
    return {"PATH": f"{path}:{PLACE}/bin", "PYTHONPATH": PLACE} if source.kind == "pypi" else {"PATH": path}


def _is_folder(source: Source) -> bool:
    return source.kind == "local" and os.path.isdir(source.where)
