"""Refuses a tool, as it is asked for, on a system that cannot keep its promises."""

from __future__ import annotations

import sys

from lockgate.core.errors import Unsupported

_NAMES = {"darwin": "macOS", "win32": "Windows"}


def require_posix(what: str) -> None:
    """Raise on Windows, where a path cannot be opened name by name, nor a process held to its caps."""
    if sys.platform == "win32":
        raise Unsupported(f"{what} needs Linux or macOS, and this is Windows. Use WSL.")


def require_linux(what: str, otherwise: str) -> None:
    """Raise where the shipped sandbox cannot work. `otherwise` is what will do on macOS."""
    if sys.platform != "linux":
        system = _NAMES.get(sys.platform, sys.platform)
        fix = "Use WSL" if system == "Windows" else f"Use a Linux VM, or {otherwise}"
        raise Unsupported(f"{what} needs Linux for its sandbox, and this is {system}. {fix}.")
