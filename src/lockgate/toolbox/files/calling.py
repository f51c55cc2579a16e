"""What a file tool knows of the call that it serves: whose it is, whether it is still wanted, and what was approved."""

from __future__ import annotations

import functools
import hashlib
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import ParamSpec, TypeAlias
from uuid import UUID, uuid4

from lockgate.core import settings
from lockgate.core.errors import CallRefused, OutsideRun, ToolError, Unsupported, UsageError
from lockgate.core.users import User
from lockgate.gate.isolated import hiding
from lockgate.gate.scope import current

P = ParamSpec("P")

Root: TypeAlias = str | os.PathLike[str] | Callable[[User], str | os.PathLike[str]]
"""A folder, or a function from the run's user to one."""

_SYSTEM = ("/proc", "/sys")  # A process's environment, and so the master key, is a file in there.
_LOCK_POLL_SECONDS = 0.005


def locator(root: Root) -> Callable[[], Path]:
    """A function that gives the root for the call in hand. A fixed root is checked now."""
    if os.name != "posix":
        raise Unsupported("The file tools need Linux or macOS, to keep links from leading out. On Windows, use WSL.")
    if callable(root):
        return lambda: _as_path(root(_user()))
    if not (fixed := _as_path(root)).is_dir():
        raise UsageError(f"The root {os.fspath(root)!r} is not a folder. Create it, or name another.")
    return lambda: fixed


def barred_places() -> tuple[str, ...]:
    """Lockgate's keys and state, with the journal of the run, if there is one."""
    scope = current.get()
    if scope is None or (journal := scope.run.journal) is None:
        return (*hiding.places(settings.journal_url(), settings.current().witness), *_SYSTEM)
    return (*hiding.places(journal.url, journal.witness), *_SYSTEM)


def checkpoint() -> None:
    """Raise if the run has stopped, or the call has timed out. Lockgate's own code is never interrupted."""
    if scope := current.get():
        scope.check()


@contextmanager
def locked(descriptor: int, *, shared: bool = False) -> Iterator[None]:
    """Hold a lock on an open file or folder, against other threads and processes."""
    import fcntl

    while True:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
            break
        except BlockingIOError:
            checkpoint()
            time.sleep(_LOCK_POLL_SECONDS)
    try:
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)


def call_id() -> UUID:
    """An id that is the same on every attempt at this call."""
    if (scope := current.get()) is None:
        return uuid4()
    assert scope.run.log.thread is not None
    place = f"{scope.place.ns}\0{scope.place.key}".encode()
    return UUID(bytes=hashlib.blake2b(place, key=scope.run.log.thread.genesis, digest_size=16).digest())


def approved_preview(path: str | None = None) -> str | None:
    """What the approver of this call saw. None if nobody was asked, or if the approver chose this other `path`."""
    scope = current.get()
    entry = scope.run.log.state.entry(scope.place.ns, scope.place.key) if scope else None
    if entry is None or entry.ask is None or (entry.edit and json.loads(entry.ask.args).get("path") != path):
        return None
    return entry.ask.preview or ""


def refusing(preview: Callable[P, str]) -> Callable[P, str]:
    """A preview that refuses a call which cannot work, so that nobody is asked about it."""

    @functools.wraps(preview)
    def checked(*args: P.args, **kwargs: P.kwargs) -> str:
        try:
            return preview(*args, **kwargs)
        except ToolError as error:
            raise CallRefused(str(error)) from None

    return checked


def _user() -> User:
    if (scope := current.get()) is None:
        raise OutsideRun("This tool's root depends on the user, so it works only in a run. Give it to an agent.")
    return scope.run.user


def _as_path(root: object) -> Path:
    if not isinstance(root, str | os.PathLike) or not isinstance(path := os.fspath(root), str) or not path:
        raise UsageError(f"The root must be a folder's path, or a function from a user to one, not {root!r}.")
    return Path(path).expanduser().absolute()
