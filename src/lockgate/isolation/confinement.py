"""What a worker process is kept from: most of the environment and, under bubblewrap, some files."""

from __future__ import annotations

import os
import shutil
import stat
import subprocess
import sys
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

KEPT_VARIABLES = (
    *("HOME", "LOGNAME", "PATH", "TMPDIR", "TZ", "USER"),
    *("LANG", "LC_ALL", "LC_CTYPE", "PYTHONIOENCODING", "PYTHONUNBUFFERED", "PYTHONUTF8"),
    *("DYLD_LIBRARY_PATH", "LD_LIBRARY_PATH", "PYTHONHOME", "VIRTUAL_ENV"),
    *("PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX"),
    *("REQUESTS_CA_BUNDLE", "SSL_CERT_DIR", "SSL_CERT_FILE"),
)

_TRIAL_SECONDS = 30

# The worker gets its own /proc, in which the application does not exist, and no right to take a mount away.
_SANDBOX = (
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
    places = {os.path.realpath(one.path): one.is_folder for one in hidden}
    folders = tuple(place.rstrip("/") + "/" for place, is_folder in places.items() if is_folder)
    covers: list[str] = []
    for place, is_folder in places.items():
        if not place.startswith(folders):
            covers += ["--tmpfs", place, "--remount-ro", place] if is_folder else ["--ro-bind", os.devnull, place]
    return [program, *_SANDBOX, *covers, "--"]


@lru_cache(maxsize=4)
def _find(search_path: str) -> tuple[str, str | None]:
    if sys.platform != "linux":
        return "", "bubblewrap exists only on Linux"
    # A relative entry would let the working directory supply the program.
    folders = os.pathsep.join(filter(os.path.isabs, search_path.split(os.pathsep)))
    if (program := shutil.which("bwrap", path=folders)) is None:
        return "", "bubblewrap (bwrap) is not on the PATH"
    try:
        trial = subprocess.run(
            [program, *_SANDBOX, "--", sys.executable, "-ISc", ""],
            env=dict(scrubbed(())),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TRIAL_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return program, f"{program} does not start ({error})"
    said = " ".join(trial.stderr.decode(errors="replace").split()) or f"exit status {trial.returncode}"
    return program, f"{program} does not work ({said})" if trial.returncode else None
