"""Locks on files and folders, whose wait ends with the call."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager

from lockgate.toolbox.calls import checkpoint

_LOCK_POLL_SECONDS = 0.005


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
