"""The lock: what the user has accepted from outside, such as models, each pinned to exact contents.

It is one JSON file in the config folder, with a section for each kind of thing. A reader always sees a whole file,
and writers take turns, so none loses another's entry.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from lockgate.core import settings
from lockgate.core.errors import LockgateError
from lockgate.core.files import whole_file

Section: TypeAlias = dict[str, Any]

_VERSION = 1


class LockError(LockgateError):
    """The lock could not be read or written."""


def file() -> Path:
    """The lock's file, which need not exist."""
    return settings.config_folder() / "lock.json"


def read(section: str) -> Section:
    """A section's entries, by name. Reading creates nothing."""
    return _sections(file()).get(section, {})


@contextmanager
def editing(section: str) -> Iterator[Section]:
    """A section to change in place, which is written if the block ends well. Other writers wait, so be brief."""
    path = file().resolve()  # If it is a link into the user's dotfiles, it stays one.
    with _turn(path):
        sections = _sections(path)
        yield sections.setdefault(section, {})
        document = {"version": _VERSION} | {name: entries for name, entries in sorted(sections.items()) if entries}
        with _writing(path), whole_file(path, private=True, durable=True) as stream:
            stream.write(f"{json.dumps(document, indent=2)}\n".encode())


def _sections(path: Path) -> dict[str, Section]:
    fix = "Mend it, or remove it to have everything pinned anew."
    try:
        document = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise LockError(f"Cannot read the lock {path}: {error.strerror}. Fix that, or set LOCKGATE_HOME.") from None
    except (ValueError, RecursionError) as error:
        raise LockError(f"The lock {path} is not valid JSON ({error}). {fix}") from None
    version = document.pop("version", None) if isinstance(document, dict) else None
    if type(version) is int and version > _VERSION:
        raise LockError(f"The lock {path} was written by a newer Lockgate. Upgrade this one.")
    if version != _VERSION or not all(isinstance(entries, dict) for entries in document.values()):
        raise LockError(f"{path} is not a lock: it needs a version, and an object for each section. {fix}")
    return dict(document)


@contextmanager
def _turn(path: Path) -> Iterator[None]:
    """Keeps other threads and processes out. The system ends the turn of one that dies."""
    with _writing(path):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The lock itself is replaced at each write, so it cannot be the file that is held.
        descriptor = os.open(f"{path}.turn", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        with _writing(path):
            if sys.platform == "win32":
                import msvcrt

                msvcrt.locking(descriptor, msvcrt.LK_LOCK, 1)
            else:
                import fcntl

                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LockError(
            f"Cannot write the lock {path}: {error.strerror}. Point LOCKGATE_HOME at a writable folder with free space."
        ) from None
