"""A folder that nothing leads out of.

No path is ever handed to the kernel whole. Each name is opened from its folder's descriptor without following links,
and what was opened is checked, so swapping a name between two calls gains nothing.
"""

from __future__ import annotations

import errno
import hashlib
import os
import stat
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple, Self, TypeAlias

from lockgate.core.errors import ToolError, did_you_mean
from lockgate.toolbox.calls import checkpoint
from lockgate.toolbox.files.paths import MAX_DEPTH, Parts, Patterns, folded, parse, shown
from lockgate.toolbox.systems import require_posix

Kind: TypeAlias = Literal["file", "folder", "link", "hard link", "special file"]

DRAFT = ".lockgate-draft-"
"""Starts the name of a file that is being written."""

_NOT_THERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


class Node(NamedTuple):
    """What is at a path. A link's `data` is its target. `origin` is the mode, owner and group that it had on disk."""

    kind: Kind
    data: bytes = b""
    executable: bool = False
    origin: tuple[int, int, int] | None = None

    @property
    def is_read_only(self) -> bool:
        """Whether it is a file that its owner has closed to writing."""
        return self.kind == "file" and self.origin is not None and not self.origin[0] & 0o200


class Found(NamedTuple):
    """An entry that a walk came upon. `folder` is the descriptor of its folder, until the walk moves on."""

    parts: Parts
    folder: int
    status: os.stat_result

    @property
    def kind(self) -> Kind:
        """What it was when it was listed."""
        return kind_of(self.status)


def digest(node: Node | None) -> str:
    """The same for two nodes only if they are the same to a reader."""
    return "" if node is None else f"{node.kind}:{node.executable:d}:{hashlib.sha256(node.data).hexdigest()}"


def kind_of(status: os.stat_result) -> Kind:
    """A file with a second name is a kind of its own, since that name may be anywhere."""
    if stat.S_ISREG(status.st_mode):
        return "hard link" if status.st_nlink > 1 else "file"
    return "folder" if stat.S_ISDIR(status.st_mode) else "link" if stat.S_ISLNK(status.st_mode) else "special file"


@contextmanager
def worded(parts: Parts) -> Iterator[None]:
    """Turns the system's errors into ones that name the path as the model knows it."""
    try:
        yield
    except OSError as error:
        raise ToolError(f"Cannot use {shown(parts)}: {error.strerror}.") from None


class Tree:
    """An open root. Neither what is `hidden` nor the host's places in `barred` can be reached through it."""

    def __init__(self, root: Path, hidden: Patterns, barred: Iterable[str], max_bytes: int) -> None:
        require_posix("Working in a folder")
        self.hidden, self.max_bytes, self.root = hidden, max_bytes, os.path.realpath(root)
        above = tuple(map(folded, Path(self.root).parts))
        places = {place: tuple(map(folded, Path(place).parts)) for place in barred}
        # By name for those that do not exist yet, and by identity for those that are also mounted elsewhere.
        self._barred = {names[len(above) :] for names in places.values() if names[: len(above)] == above}
        self._identities = {identity for place in places if (identity := _identity_at(place))}
        if not self._identities.isdisjoint(map(_identity_at, [Path(self.root), *Path(self.root).parents])):
            raise ToolError("The folder is part of Lockgate's own state, or the system's, which no tool may reach.")
        try:
            self.descriptor = os.open(self.root, os.O_RDONLY | os.O_DIRECTORY)
        except OSError as error:
            raise ToolError(f"The folder of these tools cannot be opened: {error.strerror}. Tell the user.") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.descriptor)

    def is_hidden(self, parts: Parts) -> bool:
        """Whether this path may not be used, going by its names alone."""
        names = tuple(map(folded, parts))
        is_own = any(names[: len(place)] == place for place in self._barred)
        return is_own or self.hidden.cover(parts) or any(name.startswith(DRAFT) for name in names)

    def spelled(self, parts: Parts) -> Parts:
        """The path as it is stored. A model cannot see whether an accent is a character of its own, as on macOS."""
        stored: Parts = ()
        for name in parts:
            if not name.isascii():
                with suppress(OSError, ToolError), self.folder(stored) as folder:  # Its use will say what is wrong.
                    composed = unicodedata.normalize("NFC", name)
                    alike = [one for one in os.listdir(folder) if unicodedata.normalize("NFC", one) == composed]
                    name = name if name in alike else min(alike, default=name)
            stored = (*stored, name)
        return stored

    @contextmanager
    def folder(self, parts: Parts) -> Iterator[int]:
        """The descriptor of a folder. Raises `OSError` if there is none at that path."""
        self._admit(parts)
        descriptor = os.dup(self.descriptor)
        try:
            for depth in range(1, len(parts) + 1):
                descriptor, outer = self._enter(descriptor, parts[:depth]), descriptor
                os.close(outer)
            yield descriptor
        finally:
            os.close(descriptor)

    def status(self, parts: Parts) -> os.stat_result | None:
        """What is at a path, if anything is that no link leads to."""
        self._admit(parts)
        with worded(parts):
            try:
                with self.folder(parts[:-1]) as folder:
                    status = os.stat(parts[-1] if parts else ".", dir_fd=folder, follow_symlinks=False)
            except OSError as error:
                if error.errno in _NOT_THERE:
                    return None
                raise
        self._admit(parts, status)
        return status

    def kind(self, parts: Parts) -> Kind | None:
        """The kind of that."""
        return None if (status := self.status(parts)) is None else kind_of(status)

    def node(self, parts: Parts) -> Node | None:
        """All of what is at a path."""
        if (status := self.status(parts)) is None:
            return None
        with worded(parts), self.folder(parts[:-1]) as folder:
            return self.load(Found(parts, folder, status))

    def load(self, found: Found) -> Node:
        """Read an entry. Only a plain file is opened, since opening a device can already do something."""
        parts, folder, status = found
        with worded(parts):
            if found.kind == "link":
                return Node("link", os.fsencode(os.readlink(parts[-1], dir_fd=folder)))
            if found.kind != "file":
                return Node(found.kind, origin=_origin(status))
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
            descriptor = os.open(parts[-1], flags, dir_fd=folder)
            try:
                return self._read(descriptor, found)
            finally:
                os.close(descriptor)

    def walk(self, top: Parts = (), enter: Callable[[Parts], bool] = lambda _: True) -> Iterator[Found]:
        """What is below a folder and not hidden, by name, with each folder before what it holds."""
        with worded(top), self.folder(top) as folder:
            yield from self._walk(folder, top, enter)

    def unreachable(self, parts: Parts, wanted: Kind) -> ToolError:
        """The error for a path at which there is no such thing, with what the model could try."""
        for depth in range(1, len(parts) + 1):
            if (kind := self.kind(here := parts[:depth])) is None:
                near = [found.parts[-1] for found in self.walk(here[:-1], lambda _: False)]
                return ToolError(f"There is no {shown(here)}.{did_you_mean(here[-1], near[:2000])}")
            if kind == "link":
                return ToolError(f"{shown(here)} is a link, and links are not followed.{self._target(here)}")
            if kind == "hard link":
                return ToolError(f"{shown(here)} has a second name (a hard link), which may be outside the folder.")
            if kind != "folder":
                return ToolError(f"{shown(here)} is a {kind}, not a {wanted if here == parts else 'folder'}.")
        return ToolError(f"{shown(parts)} is a folder, not a {wanted}.")

    def _target(self, link: Parts) -> str:
        """Where a link points, unless that would tell of the host."""
        node = self.node(link)
        with suppress(ToolError):
            target = os.path.normpath(os.path.join(*link[:-1], os.fsdecode(node.data if node else b"/")))
            return f" It points to {shown(parse(target, self.root))}."
        return ""

    def _read(self, descriptor: int, found: Found) -> Node:
        parts, status = found.parts, os.fstat(descriptor)
        # Looked up again, since a hard link that is removed once it is open would count as a file with one name.
        named = os.stat(parts[-1], dir_fd=found.folder, follow_symlinks=False)
        if not (os.path.samestat(status, named) and kind_of(status) == kind_of(named) == "file"):
            raise ToolError(f"{shown(parts)} was replaced while it was being opened. Try again.")
        self._admit((), status)
        if status.st_size > self.max_bytes:
            raise ToolError(f"{shown(parts)} has {status.st_size:,} bytes, and the limit is {self.max_bytes:,}.")
        with open(descriptor, "rb", closefd=False) as file:
            return Node("file", file.read(status.st_size), bool(status.st_mode & stat.S_IXUSR), _origin(status))

    def _enter(self, outer: int, parts: Parts) -> int:
        descriptor = os.open(parts[-1], os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=outer)
        if _identity(os.fstat(descriptor)) in self._identities:
            os.close(descriptor)
            raise _off_limits(parts)
        return descriptor

    def _walk(self, folder: int, above: Parts, enter: Callable[[Parts], bool]) -> Iterator[Found]:
        for name in sorted(os.listdir(folder)):
            checkpoint()
            parts = (*above, name)
            with worded(parts):
                try:
                    found = Found(parts, folder, os.stat(name, dir_fd=folder, follow_symlinks=False))
                except FileNotFoundError:
                    continue
            if self._is_kept_back(found):
                continue
            yield found
            if found.kind == "folder" and enter(parts):
                yield from self._descend(found, enter)

    def _descend(self, found: Found, enter: Callable[[Parts], bool]) -> Iterator[Found]:
        if len(found.parts) >= MAX_DEPTH:
            raise ToolError(f"{shown(found.parts[:3])} has folders more than {MAX_DEPTH} deep.")
        with worded(found.parts):
            inner = self._enter(found.folder, found.parts)
            try:
                yield from self._walk(inner, found.parts, enter)
            finally:
                os.close(inner)

    def _is_kept_back(self, found: Found) -> bool:
        if self.hidden.match(found.parts) or _identity(found.status) in self._identities:
            return True
        return bool(self._barred) and tuple(map(folded, found.parts)) in self._barred

    def _admit(self, parts: Parts, status: os.stat_result | None = None) -> None:
        if self.is_hidden(parts) if status is None else _identity(status) in self._identities:
            raise _off_limits(parts)


def _off_limits(parts: Parts) -> ToolError:
    return ToolError(f"{shown(parts)} is off limits, since such a path may hold secrets. Do without it.")


def _origin(status: os.stat_result) -> tuple[int, int, int]:
    return stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _identity_at(place: str | Path) -> tuple[int, int] | None:
    try:
        return _identity(os.stat(place))
    except OSError:
        return None
