"""Which of the host's files a job sees, and where."""

from __future__ import annotations

import glob
import os
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from lockgate.core import settings
from lockgate.core.errors import UsageError
from lockgate.isolation.confinement import existing, is_within
from lockgate.isolation.sandbox.jobs import WORKSPACE, Job, Paths
from lockgate.isolation.sandbox.paths import absolute, secret_places, shareable

_INSTALLED = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share")
_SYSTEM = (
    *(f"{prefix}/{part}" for prefix in ("", "/usr", "/usr/local") for part in _INSTALLED),
    *("/etc/alternatives", "/etc/ld.so.cache", "/etc/fonts", "/etc/mime.types", "/etc/os-release"),
    *("/etc/protocols", "/etc/services", "/etc/java-*"),
    *("/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/pki/tls/certs", "/etc/pki/ca-trust/extracted"),
)


class Mount(NamedTuple):
    """A real path of the host, and its place in the sandbox."""

    source: str
    place: str
    is_writable: bool = False


class View(NamedTuple):
    """Anyone may read `system`; `own` takes this user's rights. `covered` says which of its places are folders."""

    system: list[Mount]
    own: list[Mount]
    covered: dict[str, bool]


def view_of(job: Job) -> View:
    """What a job sees. Raises if it names a path that cannot be shared safely."""
    secret = secret_places(job.hidden)
    given = [*_mounts(job.read_only, False), *_mounts(job.writable, True)]
    given += _mounts({WORKSPACE: job.folder} if job.folder is not None else (), True)
    shared = [mount._replace(source=shareable(mount.source, secret, is_writable=mount.is_writable)) for mount in given]
    _check_links(given, job.files)
    for folder in secret[:2]:  # Only what exists can be covered.
        if any(is_within(folder, mount.source) for mount in shared):
            os.makedirs(folder, 0o700, exist_ok=True)
    system, python = _installed()
    covered = dict(_covers([*system, *python], [*secret, *_personal()]))
    covered |= _covers(shared, [*secret, *_sockets()] if shared else [])
    # Of /etc, not even root's sandbox gets more than anyone may read.
    public = [mount for mount in shared if is_within(mount.source, "/etc")]
    own = [mount for mount in (*python, *shared) if mount not in public]
    return View([*system, *public], sorted(own, key=lambda mount: mount.place), covered)


@cache
def _installed() -> tuple[tuple[Mount, ...], tuple[Mount, ...]]:
    """The system's programs, and Python's. Never a whole prefix, which may also be a project or a home."""
    system = [path for pattern in _SYSTEM for path in glob.glob(pattern) if os.path.exists(path)]
    python: list[str] = []
    prefixes = (sys.prefix, sys.base_prefix, os.path.realpath(sys.base_prefix))
    parts = [os.path.join(prefix, part) for prefix in prefixes for part in (*_INSTALLED[:-1], "pyvenv.cfg")]
    # If Lockgate is an editable install, pytest would not start without the plugin that it has registered.
    for path in (*parts, *_links(sys.executable), os.path.dirname(os.path.dirname(settings.__file__))):
        if os.path.exists(path) and not any(is_within(path, shown) for shown in (*system, *python)):
            python.append(path)
    return _in_place(system), _in_place(python)


def _in_place(paths: list[str]) -> tuple[Mount, ...]:
    return tuple(Mount(os.path.realpath(path), path) for path in paths)


def _links(path: str) -> Iterator[str]:
    """A path, and each that it leads to."""
    yield path
    if os.path.islink(path):
        yield from _links(os.path.normpath(os.path.join(os.path.dirname(path), os.readlink(path))))


def _mounts(paths: Paths, is_writable: bool) -> list[Mount]:
    if isinstance(paths, Mapping):
        return [Mount(absolute(path), os.path.normpath(place), is_writable) for place, path in paths.items()]
    return [Mount(path, path, is_writable) for path in map(absolute, paths)]


def _check_links(given: list[Mount], files: Iterable[str]) -> None:
    """Raise if a source or a place lies in a writable folder, behind a link that an earlier job could have made."""
    sources, places = [mount.source for mount in given], [*(mount.place for mount in given), *files]
    for outer in filter(lambda mount: mount.is_writable, given):
        for top, paths in ((outer.source, sources), (outer.place, places)):
            for path in [path for path in paths if is_within(path, top)]:
                plain = os.path.normpath(os.path.join(os.path.realpath(outer.source), os.path.relpath(path, top)))
                if os.path.realpath(plain) != plain:
                    raise UsageError(
                        f"{path} leads through a link that the sandbox could have made. Name the real path."
                    )


def _covers(mounts: list[Mount], paths: list[str]) -> Iterator[tuple[str, bool]]:
    """The places at which these mounts would show those paths."""
    for mount in mounts:
        inside = [path for path in paths if path != mount.source and is_within(path, mount.source)]
        for hidden in existing(inside):
            yield os.path.join(mount.place, os.path.relpath(hidden.path, mount.source)), hidden.is_folder


def _personal() -> list[str]:
    """The home folder and the project, in case they are among the system's. Not if Python itself is in them."""
    folders = [os.path.expanduser("~")]
    with suppress(OSError):
        folders.append(os.getcwd())
    needed = [os.path.realpath(path) for path in (sys.prefix, os.__file__, sys.executable)]
    return [real for real in map(os.path.realpath, folders) if not any(is_within(path, real) for path in needed)]


def _sockets() -> Iterator[str]:
    """The host's unix sockets. A read-only mount does not keep anyone from connecting to one."""
    with open("/proc/net/unix", "rb") as table:
        paths = {os.fsdecode(line[line.index(b" /") + 1 : -1]) for line in table if b" /" in line}
    for path in paths:
        with suppress(OSError):
            if stat.S_ISSOCK(os.stat(path).st_mode):
                yield os.path.realpath(path)
