"""Makes a set of changes to a tree: all of them or none, and only to what is still as it was."""

from __future__ import annotations

import errno
import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from lockgate.core.errors import ToolError
from lockgate.toolbox.calls import checkpoint
from lockgate.toolbox.files.paths import Parts, shown
from lockgate.toolbox.files.tree import DRAFT, Node, Tree, digest, worded

NEW_FOLDER = Node("folder")

_MOST_NAMED = 20


class Change(NamedTuple):
    """What is at a path before and after. None is nothing."""

    parts: Parts
    before: Node | None
    after: Node | None

    @property
    def reverse(self) -> Change:
        """The change that takes this one back."""
        return Change(self.parts, self.after, self.before)


class Conflict(ToolError):
    """Something else has changed these `paths`."""

    def __init__(self, paths: Sequence[Parts]) -> None:
        super().__init__(f"Nothing was changed, because something else has changed {listed(paths)} in the meantime.")
        self.paths = paths


def listed(paths: Sequence[Parts]) -> str:
    """Some paths, for an error."""
    more = f" and {len(paths) - _MOST_NAMED:,} more" if len(paths) > _MOST_NAMED else ""
    return ", ".join(map(shown, paths[:_MOST_NAMED])) + more


def checked(tree: Tree, changes: Sequence[Change]) -> dict[Parts, str]:
    """The digest of what each path has now. Raises `Conflict` if something else has changed any."""
    now = {change.parts: digest(tree.node(change.parts)) for change in changes}
    allowed = {(step.parts, digest(node)) for step in _steps(changes) for node in (step.before, step.after)}
    if conflicts := [parts for parts, found in now.items() if (parts, found) not in allowed]:
        raise Conflict(conflicts)
    return now


def commit(tree: Tree, changes: Sequence[Change], *, durable: bool = True) -> None:
    """Make the changes, under the tree's lock. Those that are made already are passed over, so it can be repeated."""
    now, steps = checked(tree, changes), _steps(changes)
    goals = {change.parts: digest(change.after) for change in changes}
    done: list[Change] = []
    try:
        for step in steps:
            if now[step.parts] not in (goals[step.parts], digest(step.after)):
                checkpoint()
                done.append(step)
                _make(tree, step, durable)
    except BaseException as error:
        if stuck := _roll_back(tree, done, durable):
            raise ToolError(f"{error} These could not be put back, so check them: {listed(stuck)}.") from None
        raise


def _steps(changes: Sequence[Change]) -> list[Change]:
    """Removals from the bottom up, and then the rest from the top down. A rename cannot replace a folder."""
    removals, others = [], []
    for parts, before, after in sorted(changes, key=lambda change: change.parts):
        if before and (after is None or (before.kind == "folder") != (after.kind == "folder")):
            removals.append(Change(parts, before, None))
            before = None
        if after:
            others.append(Change(parts, before, after))
    return [*reversed(removals), *others]


def _roll_back(tree: Tree, begun: Sequence[Change], durable: bool) -> list[Parts]:
    stuck = []
    for step in reversed(begun):
        try:
            if digest(tree.node(step.parts)) == digest(step.after):
                _make(tree, step.reverse, durable)
        except ToolError:
            stuck.append(step.parts)
    return stuck


def _make(tree: Tree, step: Change, durable: bool) -> None:
    name, after = step.parts[-1], step.after
    with worded(step.parts), tree.folder(step.parts[:-1]) as folder:
        if after is None:
            _remove(folder, name, _unchanged(tree, step))
        elif after.kind == "folder":
            _unchanged(tree, step)
            os.mkdir(name, after.origin[0] if after.origin else 0o777, dir_fd=folder)
        else:
            _replace(tree, folder, step, durable)
        if durable:
            os.fsync(folder)


def _unchanged(tree: Tree, step: Change) -> Node | None:
    if digest(found := tree.node(step.parts)) != digest(step.before):
        raise Conflict([step.parts])
    return found


def _remove(folder: int, name: str, node: Node | None) -> None:
    try:
        (os.rmdir if node and node.kind == "folder" else os.unlink)(name, dir_fd=folder)
    except OSError as error:
        if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):  # A folder stays for what others have put in it.
            raise


def _replace(tree: Tree, folder: int, step: Change, durable: bool) -> None:
    assert step.after is not None
    # A tree's writers take turns, so the name can be fixed, and a second attempt clears away what a crash left.
    draft = DRAFT + hashlib.sha256(os.fsencode(os.path.join(tree.root, *step.parts))).hexdigest()[:16]
    with suppress(FileNotFoundError):
        os.unlink(draft, dir_fd=folder)
    try:
        if step.after.kind == "link":
            os.symlink(step.after.data, draft, dir_fd=folder)
        else:
            _write(folder, draft, step.parts[-1], step.after, _unchanged(tree, step), durable)
        _unchanged(tree, step)
        os.rename(draft, step.parts[-1], src_dir_fd=folder, dst_dir_fd=folder)
    finally:
        with suppress(OSError):
            os.unlink(draft, dir_fd=folder)


def _write(folder: int, draft: str, name: str, new: Node, old: Node | None, durable: bool) -> None:
    old = old if old and old.kind == "file" else None
    origin = _origin_for(new, old)
    mode = 0o600 if origin else 0o777 if new.executable else 0o666
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=folder), "wb") as file:
        file.write(new.data)
        file.flush()
        if origin:
            for owner in (-1, origin[1]):  # Only root may give a file away, but others may still set its group.
                with suppress(OSError):
                    os.fchown(file.fileno(), owner, origin[2])
            if old:
                _copy_attributes(folder, name, file.fileno())
            os.fchmod(file.fileno(), origin[0] & 0o777)
        if durable:
            os.fsync(file.fileno())


def _origin_for(new: Node, old: Node | None) -> tuple[int, int, int] | None:
    """The mode, owner and group to give a file, or None for those of a new one."""
    if old is None or old.origin is None:
        return new.origin
    if old.executable == new.executable:
        return old.origin
    mode, owner, group = old.origin
    return new.origin or (mode | 0o100 | (mode & 0o044) >> 2 if new.executable else mode & ~0o111, owner, group)


def _copy_attributes(folder: int, name: str, draft: int) -> None:
    """Keep a file's access list and its user's own attributes, where the system has them."""
    if not hasattr(os, "listxattr"):
        return
    with suppress(OSError):
        source = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY, dir_fd=folder)
        try:
            for attribute in os.listxattr(source):
                if attribute.startswith(("user.", "system.")):
                    os.setxattr(draft, attribute, os.getxattr(source, attribute))
        finally:
            os.close(source)
