"""Hashes every file of an extension's code."""

from __future__ import annotations

import hashlib
import json
import os
import stat
import time
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

from lockgate.toolbox.mcp.entries import Code, digest
from lockgate.toolbox.mcp.errors import ExtensionError

Manifest: TypeAlias = dict[str, str]
"""By relative path: a file's SHA-256, with `+x` if it is executable, or where a link leads."""

MAX_FILES, MAX_BYTES = 100_000, 2 << 30

_LEFT_OUT = (".git", ".hg", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".env")
_SETTLED_NS = 2 * 10**9  # A file system's clock may be so coarse that a later write leaves the same times.


def is_left_out(name: str) -> bool:
    """Whether a file or folder of a local server is neither pinned nor shown to it."""
    return name in _LEFT_OUT or name.startswith(".env.")


def files_under(root: str | Path, *, is_original: bool = False) -> Iterator[tuple[str, str, os.stat_result]]:
    """Each file and link under `root`, or that one file: its relative path, its whole path and its status."""
    root, files, size = os.fspath(root), 0, 0
    if not os.path.isdir(root):
        yield os.path.basename(root), root, os.lstat(root)
        return
    folders = [""]
    while folders:
        with os.scandir(os.path.join(root, prefix := folders.pop())) as listing:
            found = [item for item in listing if not (is_original and is_left_out(item.name))]
        for item in found:
            if item.is_dir(follow_symlinks=False):
                folders.append(f"{prefix}{item.name}/")
            elif item.is_symlink() or item.is_file():
                status = item.stat(follow_symlinks=False)
                files, size = files + 1, size + status.st_size
                if files > MAX_FILES or size > MAX_BYTES:
                    raise ExtensionError(
                        f"The code has more than {MAX_FILES:,} files or {MAX_BYTES >> 30} GB, which is too much to "
                        "pin. Keep the server's data out of its folder."
                    )
                yield prefix + item.name, item.path, status


def scan(root: str | Path, *, is_original: bool = False) -> Manifest:
    """What is under `root` now. If that cannot be told, it is a manifest that no approved one equals."""
    try:
        return _whole(root, is_original)
    except (OSError, ExtensionError):
        return {"": "unreadable"}


def record(code: Path) -> Manifest:
    """Make a manifest and keep it beside its code, so that a change can be traced to its files."""
    code.with_name("files.json").write_text(json.dumps(manifest := _whole(code, False)))
    return manifest


def approved(code: Code) -> Manifest | None:
    """The manifest that the lock's hash stands for, if it is still there."""
    try:
        manifest: Manifest = json.loads(code.path.with_name("files.json").read_bytes())
    except (OSError, ValueError):
        return None
    return manifest if digest(manifest) == code.sha256 else None


def _whole(root: str | Path, is_original: bool) -> Manifest:
    return {name: _mark(path, status) for name, path, status in files_under(root, is_original=is_original)}


def _mark(path: str, status: os.stat_result) -> str:
    if not stat.S_ISREG(status.st_mode):
        return f"link to {os.readlink(path)}"
    is_settled = time.time_ns() - status.st_ctime_ns > _SETTLED_NS
    # Unlike the time of modification, the time of change cannot be set back.
    sha256 = _remembered(path, status.st_ino, status.st_size, status.st_ctime_ns) if is_settled else _sha256(path)
    return f"{sha256}+x" if status.st_mode & stat.S_IXUSR else sha256


@lru_cache(maxsize=2 * MAX_FILES)
def _remembered(path: str, *_version: int) -> str:
    return _sha256(path)


def _sha256(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
