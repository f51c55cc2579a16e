"""The system calls that `os` lacks, in some builds of Python or in all. Their numbers are the same on every machine."""

from __future__ import annotations

import ctypes
import os

_libc = ctypes.CDLL(None, use_errno=True)

PIDFD_SEND_SIGNAL, OPEN_TREE, MOVE_MOUNT, PIDFD_OPEN, MOUNT_SETATTR = 424, 428, 429, 434, 442


def call(function: str, *arguments: int | bytes | None) -> int:
    """Call a function of the C library, and raise if it fails."""
    result: int = getattr(_libc, function)(*(ctypes.c_long(one) if isinstance(one, int) else one for one in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


def handle_of(pid: int) -> int:
    """A descriptor that means this process even if its id is used again, and is readable once it has ended."""
    return call("syscall", PIDFD_OPEN, pid, 0)
