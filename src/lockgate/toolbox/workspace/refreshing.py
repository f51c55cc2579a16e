"""Brings into a copy what has changed in the real folder, wherever the thread has no change of its own."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from lockgate.core.errors import ToolError
from lockgate.toolbox.files.copying import create, remove
from lockgate.toolbox.files.paths import Parts
from lockgate.toolbox.files.tree import Found, Node, Tree, digest, worded
from lockgate.toolbox.workspace.copies import COPIED, Copy
from lockgate.toolbox.workspace.ignoring import Ignoring

_SETTLED_SECONDS = 3  # A file system's clock is coarse, so a newer file can change again and keep its times.


@dataclass
class Refreshed:
    """The paths that were `updated` or `removed` in the copy, those left as `conflicts`, and any `fault`."""

    updated: list[Parts] = field(default_factory=list)
    removed: list[Parts] = field(default_factory=list)
    conflicts: list[Parts] = field(default_factory=list)
    fault: str = ""
    is_cut_short: bool = False


class Refresh:
    """One pass, with the copy held alone. Where both sides have changed the base stays, so applying is refused."""

    def __init__(self, copy: Copy, real: Tree, ignoring: Ignoring) -> None:
        self._copy, self._real, self._ignoring = copy, real, ignoring
        self._base, self.outcome = copy.base(), Refreshed()

    def run(self) -> None:
        """Fill in `outcome`, which also says what was done if this is cut short."""
        before = dict(self._base)
        try:
            now = dict(self._digests())
            gone = sorted(before.keys() - now.keys(), reverse=True)
            with self._copy.open() as tree:
                for parts in (*gone, *(parts for parts, known in now.items() if known != before.get(parts))):
                    with worded(parts):
                        self._bring(tree, parts, self._real.node(parts) if parts in now else None)
        except ToolError as error:
            self.outcome.fault = str(error)
        except BaseException:
            self.outcome.is_cut_short = True
            raise
        finally:
            if self._base != before:
                self._copy.save(self._base)

    def _digests(self) -> Iterator[tuple[Parts, str]]:
        """Those of the real folder, from the top down. A file is read only if its status is not as it was last time."""
        kept = self._copy.home / "digests.json"
        known, settled = json.loads(kept.read_bytes()) if kept.exists() else {}, {}
        long_ago = time.time() - _SETTLED_SECONDS
        for found in self._copy.wanted(self._real, self._ignoring):
            one = known.get(status := _status(found)) or digest(self._real.load(found))
            if found.status.st_ctime < long_ago:
                settled[status] = one
            yield found.parts, one
        if settled != known:
            self._copy.keep(kept, settled)

    def _bring(self, tree: Tree, parts: Parts, theirs: Node | None) -> None:
        if theirs and theirs.kind not in COPIED:
            return
        if digest(ours := tree.node(parts)) != digest(theirs):
            holds_work = ours is not None and ours.kind == "folder" and self._holds_work(tree, parts)
            if not (holds_work and theirs is None):  # Such a folder stays, as one that the thread adds.
                has_folder = tree.kind(parts[:-1]) == "folder"  # Not if a link leads to it, so none is written through.
                if holds_work or digest(ours) != self._base.get(parts, "") or not has_folder:
                    self.outcome.conflicts.append(parts)
                    return
                self._put(parts, theirs)
        if theirs:
            self._base[parts] = digest(theirs)
        else:
            self._base.pop(parts, None)

    def _put(self, parts: Parts, node: Node | None) -> None:
        remove(path := self._copy.path.joinpath(*parts))
        if node:
            create(path, node)
        (self.outcome.updated if node else self.outcome.removed).append(parts)

    def _holds_work(self, tree: Tree, folder: Parts) -> bool:
        return any(not self._ignoring.patterns.match(found.parts) for found in tree.walk(folder, lambda _: False))


def _status(found: Found) -> str:
    status = found.status
    return ascii((found.parts, status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
