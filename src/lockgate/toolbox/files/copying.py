"""Copies folders within bounds, and gives a dry run a copy of its own of what unasked tools would change."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from lockgate.core.errors import ToolError
from lockgate.gate.scope import current
from lockgate.isolation.sandbox import SandboxLimits
from lockgate.journal import scratch
from lockgate.toolbox.files.locks import locked
from lockgate.toolbox.files.paths import Patterns
from lockgate.toolbox.files.tree import Found, Node, Tree, worded

MAX_FILES = 50_000
NOTHING = Patterns((), "hidden")

_MB = 2**20


class Caps(NamedTuple):
    """The most that a copy may hold. Folders and links count as files."""

    bytes: int
    file_bytes: int
    files: int

    @classmethod
    def of(cls, limits: SandboxLimits, files: int = MAX_FILES) -> Caps:
        """Those of a folder that commands work in. One with no `disk_mb` is held to the default."""
        disk_mb = limits.disk_mb or SandboxLimits().disk_mb or 0
        return cls(int(disk_mb * _MB), int(limits.file_mb * _MB), files)

    def counted(self, entries: Iterable[Found], what: str, size: int = 0, files: int = 0) -> Iterator[Found]:
        """The entries, for as long as they fit beside `size` and `files`. A sparse file counts at its length."""
        for count, found in enumerate(entries, files + 1):
            size += 0 if found.kind == "folder" else found.status.st_size
            if size > self.bytes or count > self.files:
                limit = f"{self.bytes:,} bytes" if size > self.bytes else f"{self.files:,} files"
                raise ToolError(what.format(limit))
            yield found


def for_this_run(folder: Path, caps: Caps) -> Path:
    """One of a thread's private folders or, in a dry run, a twin that was taken for that run alone."""
    scope = current.get()
    if scope is None or not scope.run.is_dry:
        return folder
    assert scope.run.log.state.run is not None
    twins = folder.with_name(f"dry-{folder.name}")
    twin, draft = twins / scope.run.log.state.run.id, twins / "draft"
    with worded(()):
        twins.mkdir(0o700, exist_ok=True)
        with Tree(twins, NOTHING, (), 0) as home, locked(home.descriptor):
            if not twin.exists():
                for earlier in list(twins.iterdir()):
                    remove(earlier)
                _clone(folder, draft, caps)
                draft.rename(twin)
        twin.chmod(0o700)  # The last command may have closed it.
    return twin


def create(path: Path, node: Node) -> None:
    """Make a folder, link or file where nothing is. A file stays executable, or read-only, if it was."""
    if node.kind == "folder":
        path.mkdir()
    elif node.kind == "link":
        os.symlink(node.data, path)
    else:
        mode = (0o555 if node.executable else 0o444) | (0 if node.is_read_only else 0o200)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(node.data)


def remove(path: Path) -> None:
    """Remove whatever is at a path, following no link."""
    if os.path.lexists(path):
        (scratch.remove_tree if stat.S_ISDIR(path.lstat().st_mode) else os.unlink)(path)


def _clone(folder: Path, to: Path, caps: Caps) -> None:
    to.mkdir(0o700)
    with Tree(folder, NOTHING, (), caps.file_bytes) as tree:
        for found in caps.counted(tree.walk(), "The folder has more than {}, which is too much for a dry run."):
            if found.kind in ("file", "folder", "link"):
                create(to.joinpath(*found.parts), tree.load(found))
