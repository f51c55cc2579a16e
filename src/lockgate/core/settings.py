"""Where local state and keys live, and what the operator has set.

Settings come from the config folder and the environment, never the working directory.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

from lockgate.core import settings_file
from lockgate.core.errors import UsageError
from lockgate.core.hosts import NamedHost


class FlowSettings(NamedTuple):
    """The default model of flows, and the local models, packages of components and folders that they may use."""

    model: str | None = None
    local_models: tuple[str, ...] = ()
    components: tuple[str, ...] = ()
    folders: tuple[Path, ...] = ()


@dataclass(frozen=True, slots=True)
class Settings:
    """What the operator has set. `witness` is a file's path or a URL, and `ceilings` names fields of `Limits`."""

    ceilings: Mapping[str, float]
    witness: Path | str
    prune_after_days: float | None = None
    erase_after_days: float | None = None
    internal_hosts: tuple[NamedHost, ...] = ()
    flows: FlowSettings = field(default=FlowSettings())

    def facts(self) -> dict[str, Any]:
        """These settings as plain data."""
        return {
            "ceilings": dict(self.ceilings),
            "witness": str(self.witness),
            "prune_after_days": self.prune_after_days,
            "erase_after_days": self.erase_after_days,
            "internal_hosts": [str(host) for host in self.internal_hosts],
            **{
                f"flows.{key}": value if isinstance(value, str) else list(map(str, value))
                for key, value in self.flows._asdict().items()
                if value
            },
        }


class _Reading(NamedTuple):
    environment: dict[Any, Any]
    file: str
    raw: bytes | None
    settings: Settings


_last: _Reading | None = None


def current() -> Settings:
    """The settings in force, which are the same object for as long as they do not change. Raises if they are bad."""
    global _last
    # Every run asks, and going through `os.environ` would decode each variable each time.
    environment, last = getattr(os.environ, "_data", os.environ), _last
    if last and last.environment == environment and _bytes_of(last.file) == last.raw:
        return last.settings
    seen, path = dict(environment), file()
    raw = _bytes_of(str(path))
    if raw is None and os.path.exists(misnamed := f"{path}.txt"):
        raise UsageError(f"{misnamed} would not be read. Rename it to {path.name}.")
    tables = settings_file.read(path, raw or b"", os.environ)
    witness = next(iter(tables["witness"].values()), path.with_name("witness.db"))
    settings = Settings(
        tables["ceilings"], witness, **tables["retention"], **tables["network"], flows=FlowSettings(**tables["flows"])
    )
    _last = _Reading(seen, str(path), raw, last.settings if last and last.settings == settings else settings)
    return _last.settings


def file() -> Path:
    """The settings file, which need not exist."""
    return config_folder() / "settings.toml"


def _bytes_of(path: str) -> bytes | None:
    try:
        with open(path, "rb", buffering=0) as stream:
            return stream.read()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        if not os.path.lexists(path):  # A container's user often cannot enter the folder that HOME names.
            return None
        raise UsageError(f"Cannot read the settings in {path}: {error.strerror}. Fix that, or remove it.") from None


def home() -> Path | None:
    """The folder that `LOCKGATE_HOME` names, if it is set."""
    value = os.environ.get("LOCKGATE_HOME")
    return Path(value).expanduser().absolute() if value else None


def state_folder() -> Path:
    """The folder of the default journal."""
    root = home()
    return root / "state" if root else platformdirs.user_state_path("lockgate", appauthor=False)


def config_folder() -> Path:
    """The folder of the key file, the settings and the default witness."""
    root = home()
    return root / "config" if root else platformdirs.user_config_path("lockgate", appauthor=False, roaming=True)


def journal_url() -> str:
    """The URL of the default journal."""
    return os.environ.get("LOCKGATE_JOURNAL") or f"sqlite:///{state_folder() / 'journal.db'}"
