"""Measures the processes of a sandbox, through the /proc that shows only them."""

from __future__ import annotations

import os

_TICKS = os.sysconf("SC_CLK_TCK")
_INODE_BYTES = 1024
_RESIDENT = (b"RssAnon:", b"RssShmem:", b"VmSwap:")
_SHARED_OUT = (b"Pss_Anon:", b"Pss_Shmem:", b"SwapPss:")
_PAGE_TABLES = (b"VmPTE:",)


class Usage:
    """What a sandbox's processes used when `look` was last called. Its first process is bubblewrap's own."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._ticks: dict[tuple[str, bytes], int] = {}
        self._ticks_seen = 0
        self._folders: list[str] = []
        self.tasks, self.cpu_seconds, self.may_be_spawning = 0, 0.0, False

    def look(self) -> None:
        """Count the tasks and their time."""
        self._folders = [f"{self._root}/proc/{name}" for name in _list(f"{self._root}/proc") if name.isdigit()]
        ticks, with_children, self.tasks, self.may_be_spawning = {}, 0, -1, False
        for folder in self._folders:
            if fields := _read(f"{folder}/stat").rpartition(b")")[2].split():
                ticks[folder, fields[19]] = own = int(fields[11]) + int(fields[12])
                with_children += own + int(fields[13]) + int(fields[14])
                self.tasks += max(1, int(fields[17]))
                self.may_be_spawning |= fields[0] == b"D"
        # The first sum misses a process that lives between two looks, and the second one that nobody waits for.
        self._ticks_seen += sum(own - self._ticks.get(process, 0) for process, own in ticks.items())
        self._ticks, self.cpu_seconds = ticks, max(self.cpu_seconds, self._ticks_seen / _TICKS, with_children / _TICKS)

    def holds_more_than(self, most: float) -> bool:
        """Whether their memory exceeds this many bytes. Pages that forks share count once, which is slow to learn."""
        statuses = dict(map(_status, self._folders))
        overhead = self._temporary_files() * _INODE_BYTES + sum(_sum(text, _PAGE_TABLES) for text in statuses.values())
        if overhead + sum(_sum(text, _RESIDENT) for text in statuses.values()) <= most:
            return False
        return overhead + sum(map(_share_of, statuses)) > most

    def unnamed_files(self) -> list[os.stat_result]:
        """The files that they have deleted, but keep open."""
        found = []
        for folder in self._folders:
            for name in _list(f"{folder}/fd"):
                try:
                    status = os.stat(f"{folder}/fd/{name}")
                except OSError:
                    continue
                if not status.st_nlink:
                    found.append(status)
        return found

    def _temporary_files(self) -> int:
        """An empty file takes none of a tmpfs's size, but some of the kernel's memory."""
        try:
            places = [os.statvfs(f"{self._root}{place}") for place in ("/tmp", "/dev/shm")]
        except OSError:
            return 0
        return sum(place.f_files - place.f_ffree for place in places)


def _status(folder: str) -> tuple[str, bytes]:
    """A folder that tells of the process's memory, and its status. The first thread may have ended before others."""
    if _RESIDENT[0] not in (text := _read(f"{folder}/status")):
        for thread in _list(f"{folder}/task"):
            if _RESIDENT[0] in (text := _read(f"{folder}/task/{thread}/status")):
                return f"{folder}/task/{thread}", text
    return folder, text


def _share_of(folder: str) -> int:
    """A process can keep this from being read, and is then charged for all that it holds."""
    return _sum(_read(f"{folder}/smaps_rollup"), _SHARED_OUT) or _sum(_read(f"{folder}/status"), _RESIDENT)


def _sum(text: bytes, names: tuple[bytes, ...]) -> int:
    return 1024 * sum(int(line.split()[1]) for line in text.split(b"\n") if line.startswith(names))


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return b""


def _list(path: str) -> list[str]:
    try:
        return os.listdir(path)
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return []
