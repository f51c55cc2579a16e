"""Each thread's private copy of a folder, beside its scratch folder: out of other tools' reach, and erased with it.

Beside a copy is its base: the digest of each path as it was taken, refreshed or applied. A command or a file tool
holds the copy's lock shared. Whatever replaces or compares the copy holds it alone, so no command runs meanwhile.
"""

from __future__ import annotations

import itertools
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from lockgate.core.errors import OutsideRun, ToolError
from lockgate.gate.scope import current
from lockgate.journal import scratch
from lockgate.toolbox.calls import stamp
from lockgate.toolbox.files.changes import Change
from lockgate.toolbox.files.copying import NOTHING, Caps, create, for_this_run, remove
from lockgate.toolbox.files.locks import locked
from lockgate.toolbox.files.paths import Parts, Patterns
from lockgate.toolbox.files.tree import Found, Tree, digest, worded
from lockgate.toolbox.workspace.ignoring import Ignoring

COPIED = ("file", "folder", "link")


class Copy:
    """A copy whose lock is held. Its files are at `path`."""

    def __init__(self, home: Path, caps: Caps) -> None:
        self.home, self.path, self.caps, self._base = home, home / "copy", caps, home / "base.json"

    @property
    def exists(self) -> bool:
        """Whether it has been taken, to the end."""
        return self._base.exists()

    def open(self, hidden: Patterns = NOTHING, max_bytes: int | None = None) -> Tree:
        """The copy as a tree. By default all of it is there."""
        return Tree(self.path, hidden, (), max_bytes or self.caps.file_bytes)

    def check_size(self, advice: str, size: int = 0, files: int = 0) -> None:
        """Raise if it is over its caps, with so much more, or cannot be measured."""
        try:
            with self.open() as tree:
                # The top is counted first, as nothing, so that an empty copy is checked too.
                entries = itertools.chain([Found((), tree.descriptor, os.fstat(tree.descriptor))], tree.walk())
                for _ in self.caps.counted(entries, "The workspace may hold no more than {}.", size, files - 1):
                    pass
        except ToolError as error:
            raise ToolError(f"{error} {advice}") from None

    def base(self) -> dict[Parts, str]:
        """The digest of each path before the thread changed it."""
        return {tuple(path.split("/")): known for path, known in json.loads(self._base.read_bytes()).items()}

    def rebase(self, changes: Iterable[Change]) -> None:
        """Note that the real folder has had these changes."""
        base = self.base() | {change.parts: digest(change.after) for change in changes}
        self.save({parts: known for parts, known in base.items() if known})

    def take(self, real: Tree, ignoring: Ignoring, top: Parts = ()) -> Parts:
        """Put what the real folder now has at `top` in the place of what the copy has. Gives the path that took."""
        with worded(top):
            top = self._reachable(top) if top and self.exists else ()
            base = {parts: known for parts, known in self.base().items() if parts[: len(top)] != top} if top else {}
            if not top:
                self._base.unlink(missing_ok=True)
            remove(self.path.joinpath(*top))
            self.path.mkdir(0o700, exist_ok=True)
            if top:
                self.save(base)
            for found in self.wanted(real, ignoring, top):
                node = real.load(found)
                create(self.path.joinpath(*found.parts), node)
                base[found.parts] = digest(node)
            self.save(base)
        return top

    def wanted(self, real: Tree, ignoring: Ignoring, top: Parts = ()) -> Iterator[Found]:
        """What the real folder has at and below `top` that is copied, for as long as it fits."""

        def is_wanted(parts: Parts, is_folder: bool = True) -> bool:
            return parts[: len(top)] == top[: len(parts)] and not ignoring.skips(parts, is_folder)

        below = (found for found in real.walk((), is_wanted) if len(found.parts) >= len(top))
        entries = (found for found in below if found.kind in COPIED and is_wanted(found.parts, found.kind == "folder"))
        what = "The folder has more than {}, which is too much for a workspace. Tell the user."
        return self.caps.counted(entries, what)

    def _reachable(self, parts: Parts) -> Parts:
        """The path, or the first on the way to it that is no folder. So no link in the copy is ever gone through."""
        with self.open() as tree:
            for depth in range(1, len(parts)):
                if tree.kind(parts[:depth]) != "folder":
                    return parts[:depth]
        return parts

    def save(self, base: Mapping[Parts, str]) -> None:
        """Replace the base."""
        self.keep(self._base, {"/".join(parts): known for parts, known in base.items()})

    def keep(self, path: Path, value: object) -> None:
        """Write one of the JSON files beside the copy, whole or not at all."""
        draft = path.with_suffix(".draft")
        with worded(()), draft.open("w", encoding="ascii") as file:
            json.dump(value, file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)


@contextmanager
def held(root: str, name: str, caps: Caps, *, shared: bool) -> Iterator[Copy]:
    """The copy of `root` for the thread of the call in hand, locked. `name` tells two workspaces of one root apart."""
    if (scope := current.get()) is None:
        raise OutsideRun("A workspace belongs to a thread, so its tools work only in a run. Give them to an agent.")
    assert scope.run.log.thread is not None
    with ExitStack() as stack:
        with worded(()):
            beside = stack.enter_context(scratch.held(scope.run.log.thread.genesis))
            home = beside.with_name(f"workspace-{stamp((root, name))[:16]}")
            home.mkdir(0o700, exist_ok=True)
            copy = Copy(home := for_this_run(home, caps), caps)
            stack.callback(os.close, descriptor := os.open(home, os.O_RDONLY | os.O_DIRECTORY))
            stack.enter_context(locked(descriptor, shared=shared))
            copy.path.mkdir(exist_ok=True)
            copy.path.chmod(0o700)  # The last command may have closed it.
        yield copy
