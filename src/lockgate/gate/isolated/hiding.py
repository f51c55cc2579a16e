"""The places on this machine that a worker must not see."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import platformdirs

from lockgate.core import settings
from lockgate.journal.witness import FileWitness, Witness

_SQLITE = "sqlite:///"
_SQLITE_FILES = ("", "-wal", "-shm", "-journal")
_PLACING = ("LOCKGATE_HOME", "LOCKGATE_JOURNAL", "HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR")


def places(url: str, witness: Witness | Path | str | None) -> tuple[str, ...]:
    """The keys, settings and keychain, this journal and its witness, and the default journal. The vault is in those."""
    file = str(witness) if isinstance(witness, FileWitness | Path) else None
    return _places(url, file, *map(os.environ.get, _PLACING))


def make_folders(hidden: tuple[str, ...]) -> None:
    """Make the config and state folders, which come first. Only what exists can be kept from a worker."""
    for folder in hidden[:2]:
        if not os.path.isdir(folder):
            with suppress(OSError):
                os.makedirs(folder, 0o700)


def file_of(url: str) -> str | None:
    """The file of a journal, if it has one."""
    if not url.startswith(_SQLITE) or url == f"{_SQLITE}:memory:":
        return None
    return os.path.abspath(os.path.expanduser(url.removeprefix(_SQLITE)))


@lru_cache(maxsize=16)
def _places(url: str, witness: str | None, *_environment: str | None) -> tuple[str, ...]:
    folders = [
        settings.config_folder(),
        settings.state_folder(),
        platformdirs.user_config_path("lockgate"),  # Another setup's, if LOCKGATE_HOME has moved this one.
        platformdirs.user_state_path("lockgate"),
        platformdirs.user_data_path("keyrings"),
    ]
    hidden = [os.path.realpath(folder) for folder in folders]
    inside = tuple(f"{folder}/" for folder in hidden)
    files = [settings.file(), settings.config_folder() / "master.key"]  # Either may be a link to elsewhere.
    if sys.platform == "linux":  # The ways to its keychain.
        runtime = os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}"
        files += [Path(runtime, name) for name in ("bus", "keyring", "systemd")]
    for database in filter(None, (file_of(url), file_of(settings.journal_url()), witness)):
        files += [Path(os.path.realpath(database) + suffix) for suffix in _SQLITE_FILES]
    hidden += [place for place in map(os.path.realpath, files) if not place.startswith(inside)]
    return tuple(dict.fromkeys(hidden))
