"""What a sandbox is asked to run, and within which limits."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import TypeAlias

from lockgate.core.errors import UsageError

WORKSPACE = "/workspace"
"""Where a job finds its `folder`."""

HostPath: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Sequence[HostPath] | Mapping[str, HostPath]
"""Paths of the host that keep their place in the sandbox, or a dict from the place there to the path here."""

_MOST = 10**9
_OPTIONAL = ("seconds", "cpu_seconds", "disk_mb")
_COUNTS = ("processes", "open_files")
_WORDS = {
    "seconds": "time limit of {} seconds",
    "cpu_seconds": "CPU limit of {} seconds",
    "memory_mb": "memory limit of {} MB",
    "processes": "limit of {} processes and threads",
    "disk_mb": "disk limit of {} MB",
    "file_mb": "file size limit of {} MB",
    "tmp_mb": "limit of {} MB in /tmp",
    "open_files": "limit of {} open files",
    "output_kb": "output limit of {} kB",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class SandboxLimits:
    """Bounds on a job with all that it starts. Only `seconds`, `cpu_seconds` and `disk_mb` may be None.

    `disk_mb` is for all that is in its writable paths. `open_files` is for each process, and `output_kb` for `run`.
    """

    seconds: float | None = 60
    cpu_seconds: float | None = 60
    memory_mb: float = 1024
    processes: int = 256
    disk_mb: float | None = 1024
    file_mb: float = 256
    tmp_mb: float = 256
    open_files: int = 1024
    output_kb: float = 1024

    def __post_init__(self) -> None:
        for name in (one.name for one in fields(self)):
            if (value := getattr(self, name)) is None and name in _OPTIONAL:
                continue
            kinds, what = ((int,), "a whole number") if name in _COUNTS else ((int, float), "a number")
            if type(value) not in kinds or not 0 < value <= _MOST:
                raise UsageError(f"The sandbox limit {name} must be {what} above 0, up to {_MOST:,}, not {value!r}.")

    def describe(self, name: str) -> str:
        """One of the limits in words, such as "memory limit of 1,024 MB".

        :meta private:
        """
        return _WORDS[name].format(f"{getattr(self, name):,.10g}")


@dataclass(frozen=True, slots=True)
class Job:
    """A command, and all that it may have beyond the system's programs and Python.

    Args:
        command: The program and its arguments, as the sandbox sees them.
        folder: A folder to work in. It is writable, at /workspace.
        read_only: Files, folders or unix sockets to show.
        writable: Files or folders to show, and let it change.
        files: Small read-only files to make, by their place in the sandbox.
        env: Variables, beyond a `PATH`, `HOME`, `LANG` and `TMPDIR` of the sandbox's own.
        cwd: Where it starts. The default is /workspace if there is a folder, else /tmp.
        descriptors: Open descriptors that it inherits, under the same numbers.
        hidden: Places that it must not see, beyond Lockgate's config and state folders.
    """

    command: Sequence[str]
    _: KW_ONLY
    folder: HostPath | None = None
    read_only: Paths = ()
    writable: Paths = ()
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    cwd: str | None = None
    descriptors: Sequence[int] = ()
    hidden: Sequence[HostPath] = ()
    limits: SandboxLimits = field(default_factory=SandboxLimits)

    def __post_init__(self) -> None:
        for name in ("command", "read_only", "writable", "hidden", "descriptors"):
            if isinstance(given := getattr(self, name), str) or not isinstance(given, Sequence | Mapping):
                raise UsageError(f"A sandbox's {name} must be a list, not a {type(given).__name__}. Put it in [ ].")
        if not self.command or not all(map(_is_text, self.command)):
            raise UsageError("A sandbox's command must be a program and its arguments, as strings with no NUL.")
        if not isinstance(self.env, Mapping):
            raise UsageError("A sandbox's env must be a dict of names and values, as in {'TZ': 'UTC'}.")
        for name, value in self.env.items():
            if not (name and _is_text(name) and "=" not in name and _is_text(value)):
                raise UsageError(f"The variable {name!r} needs a name with no '=', and a string with no NUL.")
        places = [
            *self.files,
            *(p for paths in (self.read_only, self.writable) if isinstance(paths, Mapping) for p in paths),
        ]
        for place in places if self.cwd is None else (*places, self.cwd):
            if not (_is_text(place) and place.startswith("/")):
                raise UsageError(f"A place in a sandbox must be an absolute path, not {place!r}.")
        if not all(type(number) is int and number > 2 for number in self.descriptors):
            raise UsageError(f"A sandbox's descriptors must be numbers above 2, not {self.descriptors!r}.")
        if not isinstance(self.limits, SandboxLimits):
            raise UsageError(f"A sandbox's limits must be a SandboxLimits, not {self.limits!r}.")


def _is_text(value: object) -> bool:
    """Whether it can be handed to a program. A NUL would end one argument, and begin another."""
    try:
        return isinstance(value, str) and b"\0" not in os.fsencode(value)
    except UnicodeEncodeError:
        return False
