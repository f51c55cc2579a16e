"""The folder in which a thread's sandboxed code keeps its files, from one call to the next.

Each call holds a shared lock on the folder around it, and whoever removes it holds that lock alone.
"""

from __future__ import annotations

import hashlib
import itertools
import math
import os
import stat
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from pathlib import Path

from lockgate.core import settings
from lockgate.core.errors import LockgateWarning

KEEP_DAYS = 7

lender: ContextVar[Callable[[bytes], AbstractContextManager[bytes]]] = ContextVar("lender", default=nullcontext)
"""From a thread's first link to that of the thread whose folder it works in. By default that is its own."""

_FILES = "files"
_TRIES, _TRY_SECONDS = 100, 0.02


@contextmanager
def held(genesis: bytes) -> Iterator[Path]:
    """The folder of the thread that begins with this link, or the one that it is lent."""
    with lender.get()(genesis) as owner, _held(_home(owner)) as folder:
        yield folder


@contextmanager
def _held(home: Path) -> Iterator[Path]:
    """Making a folder sweeps up those that have long been idle."""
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
    """Remove a thread's folder, if it has one on this machine. A failure must not keep the thread from being erased."""
    home = _home(genesis)
    try:
        for _ in range(_TRIES):  # A call that was stopped just now holds it until its last process has gone.
            with suppress(BlockingIOError):
                return _remove(home) if os.path.exists(home) else None
            time.sleep(_TRY_SECONDS)
        fault = "it is in use"
    except OSError as error:
        fault = str(error.strerror)
    warnings.warn(f"The thread's scratch folder is left ({fault}). Delete {home}.", LockgateWarning, stacklevel=1)
    return None


def _home(genesis: bytes) -> Path:
    """The link is of one journal, owner and thread. A new thread under an erased one's id has another."""
    return settings.state_folder() / "scratch" / hashlib.blake2b(b"scratch", key=genesis, digest_size=16).hexdigest()


def _sweep(homes: Path) -> None:
    for home in homes.glob("*"):
        with suppress(OSError):
            if home.stat().st_mtime < (idle_since := time.time() - KEEP_DAYS * 24 * 3600):
                _remove(home, idle_since)


def _remove(home: Path, idle_since: float = math.inf) -> None:
    with _locked(home, alone=True) as is_there:
        if is_there and home.stat().st_mtime < idle_since:
            remove_tree(home)


@contextmanager
def _locked(home: Path, *, alone: bool) -> Iterator[bool]:
    """Gives False if the folder was removed first. Only a shared lock is waited for."""
    import fcntl

    try:
        descriptor = os.open(home, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    except FileNotFoundError:
        yield False
        return
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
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
