"""`Folder`: the files of a flow that runs on this machine, which are those under one folder."""

from __future__ import annotations

import hashlib
import os
from itertools import chain, count
from pathlib import Path

from lockgate.core.errors import ToolError, UsageError
from lockgate.core.text import show_value
from lockgate.core.users import User
from lockgate.flows.host import MAX_FILE_BYTES, check_file_name
from lockgate.flows.values import File
from lockgate.toolbox.calls import barred_places
from lockgate.toolbox.files.changes import NEW_FOLDER, Change, commit
from lockgate.toolbox.files.locks import locked
from lockgate.toolbox.files.paths import HIDDEN, Patterns, parse, shown
from lockgate.toolbox.files.reading import file_at
from lockgate.toolbox.files.tree import Node, Tree, kind_of, worded

SAVED = "saved"
"""The sub-folder that takes new files."""

_HIDDEN = Patterns((*HIDDEN, ".*"), "hidden")


class Folder:
    """A `FileStore` whose references are paths under `root`. No link is followed, and no hidden file is read."""

    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = Path(root).expanduser().absolute()
        self._added: set[str] = set()

    def __repr__(self) -> str:
        return f"Folder({str(self.root)!r})"

    def add(self, path: str | os.PathLike[str]) -> str:
        """Let the flow read one more file, wherever it is, and give its reference. Only for one that the user names.

        A process that resumes the run must add it again.
        """
        full = Path(path).expanduser().resolve()
        if not full.is_file() or str(full).splitlines() != [str(full).strip()]:
            raise UsageError(f"{show_value(os.fspath(path))} is not a file. Check the path.")
        self._added.add(str(full))
        return str(full)

    def find(self, user: User, ref: str) -> File:
        """The file at a path from the top of the folder, or one that was added."""
        return _described(*self._load(ref))

    def read(self, user: User, file: File) -> bytes:
        """A file's bytes, if they are as they were when it was found."""
        _, data = self._load(file.ref)
        if _digest(data) != file.digest:
            raise ToolError(f"{show_value(file.name)} has changed since this run first read it. Run the flow again.")
        return data

    def save(self, user: User, name: str, data: bytes) -> File:
        """Write a file in `saved`. If the name is taken, it gets a number."""
        check_file_name(name)
        stem, suffix = os.path.splitext(name)
        names = chain([name], (f"{stem}-{number}{suffix}" for number in count(2)))
        with self._open() as tree, locked(tree.descriptor):
            if (status := tree.status((SAVED,))) and kind_of(status) != "folder":
                raise tree.unreachable((SAVED,), "folder")
            parts = SAVED, next(name for name in names if tree.status((SAVED, name)) is None)
            folder = [] if status else [Change((SAVED,), None, NEW_FOLDER)]
            commit(tree, [*folder, Change(parts, None, Node("file", data))])
        return _described("/".join(parts), data)

    def remove(self, user: User, file: File) -> None:
        """Delete a file that was saved, unless it has been changed since."""
        if (parts := parse(file.ref))[:-1] != (SAVED,):
            raise ToolError(f"{shown(parts)} was not saved by a flow, so it was left alone.")
        with self._open() as tree, locked(tree.descriptor):
            if (node := tree.node(parts)) is None:
                return
            if node.kind != "file" or _digest(node.data) != file.digest:
                raise ToolError(f"{shown(parts)} has changed since it was saved, so it was left. Delete it yourself.")
            commit(tree, [Change(parts, node, None)])

    def _load(self, ref: str) -> tuple[str, bytes]:
        """A reference as it is spelled on the disk, and the file's bytes."""
        if ref in self._added:
            return ref, _read_added(Path(ref))
        if ref.startswith(("/", "~/")):
            said = "is not a path from the flow's folder. Put the file in there, or name it with --file."
            raise ToolError(f"{show_value(ref[:200])} {said}")
        with self._open() as tree:
            parts = tree.spelled(parse(ref.replace("\\", "/")))  # The flow may have been written on Windows.
            return "/".join(parts), file_at(tree, parts).data

    def _open(self) -> Tree:
        return Tree(self.root, _HIDDEN, barred_places(), MAX_FILE_BYTES)


def _read_added(path: Path) -> bytes:
    with worded((path.name,)):
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise ToolError(f"{shown((path.name,))} has {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}.")
        return path.read_bytes()


def _described(ref: str, data: bytes) -> File:
    return File(ref, os.path.basename(ref), len(data), _digest(data))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
