"""Where local state and keys live. Settings come from the environment, never the working directory."""

from __future__ import annotations

import os
from pathlib import Path

import platformdirs


def home() -> Path | None:
    """The folder that `LOCKGATE_HOME` names, if it is set."""
    value = os.environ.get("LOCKGATE_HOME")
    return Path(value).expanduser().absolute() if value else None


def state_folder() -> Path:
    """The folder of the default journal."""
    root = home()
    return root / "state" if root else platformdirs.user_state_path("lockgate", appauthor=False)


def config_folder() -> Path:
    """The folder of the key file."""
    root = home()
    return root / "config" if root else platformdirs.user_config_path("lockgate", appauthor=False, roaming=True)


def journal_url() -> str:
    """The URL of the default journal."""
    return os.environ.get("LOCKGATE_JOURNAL") or f"sqlite:///{state_folder() / 'journal.db'}"
