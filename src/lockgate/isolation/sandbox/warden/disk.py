"""Measures what is in a sandbox's writable paths, while the sandbox changes them."""

from __future__ import annotations

import _thread
import errno
import os
import stat
import time

from .usage import Usage

_LEAST_BYTES = 4096  # An empty file uses up an inode, and time.
_DEEPEST = 200
_BOUNDLESS = 1 << 62
_LOOK_SECONDS = 0.01
_REST_SECONDS, _REST_FACTOR = 1.0, 20


class Disk:
    """Keeps `paths` within `most` bytes. Paths that are too full at the start may only shrink."""

    def __init__(self, paths: list[str], most: float) -> None:
        self._paths, self._counting = paths, _thread.allocate_lock()
        self._devices = {os.stat(path).st_dev: path for path in paths}
        self._used = self._measure([])
        self.has_room, self._most = self._used <= most, max(most, self._used)
        self.is_exceeded = False

    def watch(self, usage: Usage) -> None:
        """Set `is_exceeded` when it is. A count is slow, so it is seldom made until the free space has fallen."""
        try:
            free, due = self._free(), time.monotonic() + _REST_SECONDS
            while self._used <= self._most:
                time.sleep(_LOOK_SECONDS)
                if (now := time.monotonic()) >= due or free - self._free() > self._most - self._used:
                    free, self._used = self._free(), self._measure(usage.unnamed_files())
                    due = now + max(_REST_SECONDS, _REST_FACTOR * (time.monotonic() - now))
        finally:  # What cannot be measured does not go on.
            self.is_exceeded = True

    def ended_too_full(self) -> bool:
        """Whether the job left too much behind."""
        return self._measure([]) > self._most

    def _free(self) -> int:
        systems = map(os.statvfs, self._devices.values())
        return sum(system.f_bfree * system.f_frsize + system.f_ffree * _LEAST_BYTES for system in systems)

    def _measure(self, unnamed: list[os.stat_result]) -> int:
        seen: set[tuple[int, int]] = set()
        held = sum(_size(status, seen) for status in unnamed if status.st_dev in self._devices)
        with self._counting:  # A count opens closed folders for a moment, and another must not take that as their mode.
            return held + sum(_tree_size(path, None, seen, 0) for path in self._paths)


def _size(status: os.stat_result, seen: set[tuple[int, int]]) -> int:
    """A file with holes counts at its full length, as it would in a copy."""
    if (inode := (status.st_dev, status.st_ino)) in seen:
        return _LEAST_BYTES
    seen.add(inode)
    return max(status.st_blocks * 512, status.st_size, _LEAST_BYTES)


def _tree_size(name: str, parent: int | None, seen: set[tuple[int, int]], depth: int) -> int:
    """It goes by descriptors, so that no link or rename leads it out of the tree."""
    if depth > _DEEPEST:
        return _BOUNDLESS
    try:
        status = os.stat(name, dir_fd=parent, follow_symlinks=False)
        if not stat.S_ISDIR(status.st_mode):
            return _size(status, seen)
        folder = os.open(name, os.O_PATH | os.O_NOFOLLOW | os.O_DIRECTORY, dir_fd=parent)
        try:
            return _size(status, seen) + _contents_size(folder, seen, depth)
        finally:
            os.close(folder)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.EACCES):
            return 0
        raise


def _contents_size(folder: int, seen: set[tuple[int, int]], depth: int) -> int:
    path, status = f"/proc/self/fd/{folder}", os.fstat(folder)
    is_locked = status.st_uid == os.geteuid() and status.st_mode & 0o500 != 0o500  # That must not hide what it holds.
    if is_locked:
        os.chmod(path, status.st_mode & 0o7777 | 0o500)
    try:
        return sum(_tree_size(name, folder, seen, depth + 1) for name in os.listdir(path))
    finally:
        if is_locked:
            os.chmod(path, status.st_mode & 0o7777)
