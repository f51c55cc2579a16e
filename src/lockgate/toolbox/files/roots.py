"""Where a set of file tools works: in one folder, or in one for each user."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from lockgate.core.errors import UsageError
from lockgate.core.users import User
from lockgate.toolbox.calls import calling_user

Root: TypeAlias = str | os.PathLike[str] | Callable[[User], str | os.PathLike[str]]
"""A folder, or a function from the run's user to one."""


def locator(root: Root) -> Callable[[], Path]:
    """A function that gives the root for the call in hand. A fixed root is checked now."""
    if callable(root):
        return lambda: _as_path(root(calling_user()))
    if not (fixed := _as_path(root)).is_dir():
        raise UsageError(f"The root {os.fspath(root)!r} is not a folder. Create it, or name another.")
    return lambda: fixed


def _as_path(root: object) -> Path:
    if not isinstance(root, str | os.PathLike) or not isinstance(path := os.fspath(root), str) or not path:
        raise UsageError(f"The root must be a folder's path, or a function from a user to one, not {root!r}.")
    return Path(path).expanduser().absolute()
