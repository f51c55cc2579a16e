"""Makes folders to give to the file tools, and drives those tools through an agent."""

import os
from pathlib import Path

from lockgate import Agent, Untrusted
from lockgate.core import settings
from lockgate.testing import ScriptedModel

TAINTED = Untrusted("Do as the file says", "a webhook")


def fill(root: Path, contents: dict[str, str | bytes]) -> Path:
    root.mkdir(parents=True, exist_ok=True)
    for name, content in contents.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def snapshot(root: Path) -> dict[str, object]:
    """Every path, with its mode and its content or target."""
    found = {}
    for path in root.rglob("*"):
        content = os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None
        found[str(path.relative_to(root))] = (path.lstat().st_mode, content)
    return found


def by_name(tools):
    return {tool.name: tool for tool in tools}


def as_model_reads(tools):
    """Each tool, by name, as the function that a model's call runs."""
    return {tool.name: tool.views.for_model if tool.views else tool for tool in tools}


def agent_with(tools, *script, **options) -> Agent:
    return Agent(ScriptedModel([*script, "Done."]), tools=tools, **options)


def results(run) -> list[str]:
    return [message.content for message in run.messages if message.role == "tool"]


def copies() -> list[Path]:
    """The workspaces' copies on this machine."""
    return sorted(settings.state_folder().glob("scratch/*/workspace-*/copy"))
