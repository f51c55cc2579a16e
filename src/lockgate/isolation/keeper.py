"""The program of a worker process. It is run as a script, and imports only the standard library.

It forks at once. The child serves calls. The parent, the keeper, runs no application code: it waits until the
child ends or stdin does, and then kills all that the child started. Stdin is a pipe from the application, so it
ends when the application dies, in whatever way.
"""

from __future__ import annotations

import os
import select
import signal
import struct
import sys
from typing import BinaryIO

HEADER = struct.Struct("!Q")
"""Each message is its length, and then its bytes. The worker's first is empty, and says that it is ready."""

_PR_SET_CHILD_SUBREAPER = 36


def _serve(channel: int, path: list[str]) -> None:
    """Answer each message, a pickled function, with the bytes that the function returns."""
    os.set_inheritable(channel, False)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.path[:] = path
    import pickle

    with open(channel, "rb", closefd=False) as requests, open(channel, "wb", closefd=False) as replies:
        _reply(replies, b"")
        worker = os.getpid()
        while header := requests.read(HEADER.size):
            reply = pickle.loads(requests.read(HEADER.unpack(header)[0]))()
            if os.getpid() != worker:  # The tool forked, and returned twice.
                os._exit(0)
            sys.stdout.flush()
            sys.stderr.flush()
            _reply(replies, reply)


def _reply(replies: BinaryIO, message: bytes) -> None:
    replies.write(HEADER.pack(len(message)) + message)
    replies.flush()


def _adopt_orphans() -> None:
    """Become the parent of any descendant that loses its own, as the first process of a sandbox already is."""
    if sys.platform == "linux" and os.getpid() != 1:
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _keep(worker: int) -> int:
    """Wait for the worker to end, or to be unwanted. Gives the exit status, as a shell would."""
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    watched = select.poll()
    for descriptor in (0, woken):
        watched.register(descriptor, select.POLLIN)
    while True:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == worker:
                code = os.waitstatus_to_exitcode(ended[1])
                return code if code >= 0 else 128 - code
        if any(descriptor == 0 for descriptor, _ in watched.poll()):
            return 128 + signal.SIGKILL
        os.read(woken, 4096)


def _kill_descendants() -> None:
    """Each round of deaths makes the next generation the keeper's own children."""
    while children := _children():
        for child in children:
            try:
                os.kill(child, signal.SIGKILL)
            except PermissionError:  # It has become another user.
                return
        for child in children:
            os.waitpid(child, 0)


def _children() -> list[int]:
    children = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb") as stat:
                if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    children.append(int(name))
        except (OSError, IndexError):
            continue
    return children


def _main(channel: int, path: list[str]) -> None:
    _adopt_orphans()
    if (worker := os.fork()) == 0:
        _serve(channel, path)
        return
    os.close(channel)
    try:
        status = _keep(worker)
    finally:
        if sys.platform != "linux":
            os.killpg(0, signal.SIGKILL)
        elif os.getpid() != 1:  # The end of a sandbox's first process is the end of all in it.
            _kill_descendants()
    os._exit(status)


if __name__ == "__main__":
    _main(int(sys.argv[1]), sys.argv[2:])
