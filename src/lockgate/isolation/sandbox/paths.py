"""Which of the host's paths a job may be given. Tools ask this as they are made, on any system."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence

from lockgate.core import settings
from lockgate.core.errors import UsageError
from lockgate.isolation.confinement import is_within
from lockgate.isolation.sandbox.jobs import HostPath

_KERNEL = ("/proc", "/sys", "/dev")


def search_path() -> str:
    """The sandbox's `PATH`, on which `python` is this one."""
    return ":".join(dict.fromkeys([os.path.dirname(sys.executable), "/usr/local/bin", "/usr/bin", "/bin"]))


def absolute(path: HostPath) -> str:
    """A path of the host in full, with its links as they are."""
    if not isinstance(path, str | os.PathLike) or not (text := os.fsdecode(path)) or "\0" in text:
        raise UsageError(f"{path!r} is not a path that a sandbox can be given. Name a file or a folder.")
    return os.path.abspath(os.path.expanduser(text))


def secret_places(hidden: Sequence[HostPath]) -> list[str]:
    """The real paths that no job sees: the config and state folders, and then those of `hidden`."""
    return [os.path.realpath(path) for path in (settings.config_folder(), settings.state_folder(), *hidden)]


def check_readable(path: str, hidden: Sequence[HostPath]) -> None:
    """Raise unless a job could be given this absolute path to read."""
    shareable(path, secret_places(hidden), is_writable=False)


def shareable(path: str, secret: list[str], *, is_writable: bool) -> str:
    """An absolute path with its links followed. Raises if a job cannot be given it safely."""
    real = os.path.realpath(path)
    if fault := _why_unshareable(real, secret, is_writable=is_writable):
        raise UsageError(f"A sandbox cannot be given {path}: {fault}.")
    return real


def _why_unshareable(real: str, secret: list[str], *, is_writable: bool) -> str | None:
    """What is wrong with showing this real path to a sandbox, if anything."""
    if not os.path.exists(real):
        return "it does not exist. Make it, or check the spelling"
    if any(is_within(whole, real) for whole in (os.path.realpath(os.path.expanduser("~")), "/etc", "/run", "/dev/shm")):
        return "that would show all of the home folder, /etc or /run. Name only the folders that it needs"
    if any(is_within(real, part) for part in _KERNEL) and not is_within(real, "/dev/shm"):
        return "it is part of the running system. Name an ordinary file or folder"
    if is_writable and is_within(real, "/etc"):
        return "it could change the system's settings. Make it read-only"
    state = os.path.realpath(settings.state_folder())
    # Scratch folders and the like are kept in the state folder, each kind in a folder of its own.
    is_kept_for_it = is_within(os.path.dirname(os.path.dirname(real)), state)
    for place in secret:
        if is_within(real, place) and not (place == state and is_kept_for_it):
            return "it is part of Lockgate's own state or keys. Name another path"
        # A cover would not do, since it moves with a folder that is renamed.
        if is_writable and is_within(place, real):
            return f"it could change {place}, which is Lockgate's own. Name a narrower folder, or make it read-only"
    return None
