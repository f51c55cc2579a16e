"""What a child process is kept from: most of the environment and, under bubblewrap, some files.

A worker sees all that is not hidden here. A sandbox, which builds on this, sees only what it is shown.
"""

from __future__ import annotations

import os
import shutil
import stat
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

KEPT_VARIABLES = (
    *("HOME", "LOGNAME", "PATH", "TMPDIR", "TZ", "USER"),
    *("LANG", "LC_ALL", "LC_CTYPE", "PYTHONIOENCODING", "PYTHONUNBUFFERED", "PYTHONUTF8"),
    *("DYLD_LIBRARY_PATH", "LD_LIBRARY_PATH", "PYTHONHOME", "VIRTUAL_ENV"),
    *("PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX"),
    *("REQUESTS_CA_BUNDLE", "SSL_CERT_DIR", "SSL_CERT_FILE"),
)

NOT_INSTALLED = "bubblewrap (bwrap) is not on the PATH"

_TRIAL_SECONDS = 30

# The worker gets its own /proc, in which the application does not exist, and no right to take a mount away.
_WORKER = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--as-pid-1", "--cap-drop", "ALL"),
    *("--bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)


class Hidden(NamedTuple):
    """A file or folder to hide. A mount covers an inode, so a worker is stale once the path leads to another."""

    path: str
    is_folder: bool
    inode: tuple[int, int]


def scrubbed(named: Iterable[str]) -> tuple[tuple[str, str], ...]:
    """The variables that a worker gets: the usual few, and those `named`."""
    return tuple((name, value) for name in (*KEPT_VARIABLES, *named) if (value := os.environ.get(name)) is not None)


def starting_python() -> tuple[tuple[str, str], ...]:
    """The variables without which this Python might not start."""
    return tuple(pair for pair in scrubbed(()) if pair[0] == "LD_LIBRARY_PATH")


def is_within(path: str, folder: str) -> bool:
    """Whether an absolute, normal path is `folder` or lies below it. Links are not followed."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def existing(paths: Iterable[str]) -> tuple[Hidden, ...]:
    """Those of `paths` that there are now."""
    found = []
    for path in paths:
        try:
            status = os.stat(path)
        except OSError:
            continue
        found.append(Hidden(path, stat.S_ISDIR(status.st_mode), (status.st_dev, status.st_ino)))
    return tuple(found)


def why_unconfined() -> str | None:
    """What keeps bubblewrap from working here, if anything."""
    return _find(os.environ.get("PATH", os.defpath))[1]


def confining(hidden: Sequence[Hidden]) -> list[str]:
    """What to put before a command so that it cannot see `hidden`. Nothing, where bubblewrap does not work."""
    program, fault = _find(os.environ.get("PATH", os.defpath))
    if fault is not None:
        return []
    return [program, *_WORKER, *covering({os.path.realpath(one.path): one.is_folder for one in hidden}), "--"]


def covering(places: Mapping[str, bool]) -> list[str]:
    """The options with which bubblewrap hides these places. Each comes with whether it is a folder."""
    folders = tuple(place.rstrip("/") + "/" for place, is_folder in places.items() if is_folder)
    covers: list[str] = []
    for place, is_folder in places.items():
        if not place.startswith(folders):
            covers += ["--tmpfs", place, "--remount-ro", place] if is_folder else ["--ro-bind", os.devnull, place]
    return covers


def bubblewrap(search_path: str | None = None) -> str | None:
    """Where bwrap is installed, if it is."""
    folders = (os.environ.get("PATH", os.defpath) if search_path is None else search_path).split(os.pathsep)
    # A relative entry would let the working directory supply the program.
    return shutil.which("bwrap", path=os.pathsep.join(filter(os.path.isabs, folders)))


@lru_cache(maxsize=4)
def _find(search_path: str) -> tuple[str, str | None]:
    if sys.platform != "linux":
        return "", "bubblewrap exists only on Linux"
    if (program := bubblewrap(search_path)) is None:
        return "", NOT_INSTALLED
    try:
        trial = subprocess.run(
            [program, *_WORKER, "--", sys.executable, "-ISc", ""],
            env=dict(scrubbed(())),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TRIAL_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return program, f"{program} does not start ({error})"
    said = " ".join(trial.stderr.decode(errors="replace").split()) or f"exit status {trial.returncode}"
    return program, f"{program} does not work ({said})" if trial.returncode else None
