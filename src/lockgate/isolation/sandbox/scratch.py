"""The folder in which a thread's sandboxed code keeps its files, from one call to the next.

Each call holds a shared lock on the folder around it, and whoever removes it holds that lock alone.
"""

from __future__ import annotations

import hashlib
import itertools
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lockgate.core import settings

KEEP_DAYS = 7

_FILES = "files"


@contextmanager
def held(genesis: bytes) -> Iterator[Path]:
    """The folder of the thread that begins with this link. Making one sweeps up those that have long been idle."""
    home = _home(genesis)
    if not home.exists():
        _sweep(home.parent)
    while True:
        for folder in (settings.state_folder(), home.parent, home):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        with _locked(home, alone=False) as is_there:
            if is_there:
                os.utime(home)
                (home / _FILES).mkdir(exist_ok=True)
                (home / _FILES).chmod(0o700)  # The last command may have closed it.
                yield home / _FILES
                return


def remove(genesis: bytes) -> None:
    """Remove a thread's folder, if it has one on this machine."""
    if (home := _home(genesis)).exists():
        _remove(home)


def _home(genesis: bytes) -> Path:
    """The link is of one journal, owner and thread. A new thread under an erased one's id has another."""
    return settings.state_folder() / "scratch" / hashlib.blake2b(b"scratch", key=genesis, digest_size=16).hexdigest()


def _sweep(homes: Path) -> None:
    for home in homes.glob("*"):
        with suppress(OSError):
            _remove(home, idle_since=time.time() - KEEP_DAYS * 24 * 3600)


def _remove(home: Path, idle_since: float | None = None) -> None:
    if idle_since is not None and home.stat().st_mtime > idle_since:
        return
    with _locked(home, alone=True, wait=idle_since is None) as is_there:
        if is_there and (idle_since is None or home.stat().st_mtime <= idle_since):
            remove_tree(home)


@contextmanager
def _locked(home: Path, *, alone: bool, wait: bool = True) -> Iterator[bool]:
    """Gives False if the folder was removed first."""
    import fcntl

    try:
        descriptor = os.open(home, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    except FileNotFoundError:
        yield False
        return
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | (0 if wait else fcntl.LOCK_NB))
        yield home.exists() and os.path.samestat(home.stat(), os.fstat(descriptor))
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # A fork of this process may hold the descriptor too.
        os.close(descriptor)


def remove_tree(top: Path) -> None:
    """Remove what sandboxed code has left, however deep or closed. Each folder is first moved up to the top."""
    top.chmod(0o700)
    free = (place for number in itertools.count() if not os.path.lexists(place := top / str(number)))
    waiting = list(top.iterdir())
    while waiting:
        if not stat.S_ISDIR((entry := waiting.pop()).lstat().st_mode):
            entry.unlink()
            continue
        entry.chmod(0o700)
        if entry.parent != top:
            waiting.append(entry.rename(next(free)))
        elif inside := list(entry.iterdir()):
            waiting += [entry, *inside]
        else:
            entry.rmdir()
    top.rmdir()
