"""Compares a copy with its base and with the real folder, to find what applying it would do."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, field

from lockgate.core.errors import ToolError
from lockgate.gate.previews import Preview
from lockgate.toolbox.calls import stamp
from lockgate.toolbox.files import diffs
from lockgate.toolbox.files.changes import Change, listed
from lockgate.toolbox.files.folder import Rules
from lockgate.toolbox.files.paths import Parts, is_plain, shown
from lockgate.toolbox.files.tree import Node, Tree, digest
from lockgate.toolbox.workspace.copies import Copy
from lockgate.toolbox.workspace.ignoring import Ignoring

MAX_CHANGE_BYTES = 50_000_000


@dataclass
class Proposal:
    """The `changes` to the real folder at `root`, and the copy's other changes: `conflicts`, and those `left_out`."""

    root: str
    changes: list[Change] = field(default_factory=list)
    conflicts: list[Parts] = field(default_factory=list)
    left_out: dict[Parts, str] = field(default_factory=dict)

    @property
    def stamp(self) -> str:
        """What no other changes have, nor these in another folder."""
        return stamp([self.root, *((c.parts, digest(c.before), digest(c.after)) for c in self.changes)])

    def summary(self) -> str:
        """A line for each path."""
        lines = [f"Changes: {len(self.changes):,}", *(f"  {diffs.heading(change)}" for change in self.changes)]
        if self.conflicts:
            lines += ["Also changed in the real folder:", *(f"  {shown(parts)}" for parts in self.conflicts)]
        if self.left_out:
            lines += ["Not applied:", *(f"  {shown(parts)} ({why})" for parts, why in self.left_out.items())]
        return diffs.spelled_out("\n".join(lines))

    def preview(self, encoding: str | None, limit: int) -> Preview:
        """All of it, for an approver. One that is too long is refused, never cut."""
        pieces = [self.summary(), "\n\n"]
        room = limit - len(pieces[0])
        for change in self.changes:
            pieces.append(diffs.diff(change, encoding))
            if (room := room - len(pieces[-1])) < 0:
                raise ToolError(
                    f"The diff has more than {limit:,} characters, which is too much to approve at once. "
                    "Discard some changes, and make them again after applying the others."
                )
        return Preview("".join(pieces), self.stamp)

    def check(self, discard: str) -> None:
        """Raise unless it can be applied. `discard` is the name of the tool that settles a conflict."""
        if self.conflicts:
            raise ToolError(
                f"Nothing was applied, because the real folder has changed at {listed(self.conflicts)}. "
                f"Call {discard} with each such path, which brings in the new version, and make your change again."
            )
        if not self.changes:
            others = f" These are never applied: {listed(list(self.left_out))}." if self.left_out else ""
            raise ToolError(f"There is nothing to apply.{others}")


class Comparison:
    """Works out a `Proposal`. The copy is held alone meanwhile, and each of its files is read once."""

    def __init__(self, copy: Copy, real: Tree, rules: Rules, ignoring: Ignoring) -> None:
        self._copy, self._real, self._rules, self._ignoring = copy, real, rules, ignoring
        self._base, self._proposal = copy.base(), Proposal(real.root)
        self._new_folders: set[Parts] = set()
        self._bytes = 0

    def proposal(self) -> Proposal:
        """What applying the copy would do now."""
        proposal = self._proposal
        with self._copy.open() as tree:
            for parts, after in self._differences(tree):
                if any(parts[:depth] in proposal.left_out for depth in range(1, len(parts))):
                    continue
                if why := self._objection(tree, parts, after):
                    proposal.left_out[parts] = why
                else:
                    self._add(parts, after)
        proposal.changes.sort(key=lambda change: change.parts)
        proposal.conflicts = sorted(set(proposal.conflicts))
        return proposal

    def _differences(self, tree: Tree) -> Iterator[tuple[Parts, Node | None]]:
        gone, ignored = set(self._base), self._ignoring.patterns
        wanted = tree.walk((), lambda parts: not self._ignoring.skips(parts, True))
        for found in self._copy.caps.counted(wanted, "The workspace has more than {}. Delete what is not needed."):
            gone.discard(found.parts)
            if ignored.match(found.parts):
                continue
            if self._ignoring.by_git(found.parts, found.kind == "folder"):
                self._proposal.left_out[found.parts] = "a .gitignore lists it"
            elif digest(node := tree.load(found)) != self._base.get(found.parts):
                yield found.parts, node
        yield from ((parts, None) for parts in sorted(gone) if not ignored.cover(parts))

    def _objection(self, tree: Tree, parts: Parts, after: Node | None) -> str | None:
        if self._real.is_hidden(parts):
            return "such a path may hold secrets"
        if self._rules.protected.cover(parts):
            return "other programs run such files by themselves"
        if after is None:
            return None
        if after.kind in ("hard link", "special file"):
            return f"a {after.kind}"
        if parts not in self._base and not is_plain(parts[-1]):
            return "its name has a backslash, an invisible character or a stray space"
        if after.kind == "link" and not self._is_tame(tree, parts, os.fsdecode(after.data)):
            return "a link to something other than an ordinary file in the folder"
        return None

    def _is_tame(self, tree: Tree, link: Parts, target: str) -> bool:
        """A link to a folder could give a protected path another name, as `.github -> x` does."""
        if target != os.path.normpath(target):  # After a link, `..` does not lead where it seems to.
            return False
        parts = tuple(os.path.normpath(os.path.join(*link[:-1], target)).split("/"))
        if not {"", ".", ".."}.isdisjoint(parts) or self._real.is_hidden(parts):
            return False
        if self._rules.protected.cover(parts) or self._ignoring.patterns.cover(parts):
            return False
        return tree.kind(parts) == "file" and not self._ignoring.by_git(parts, False)

    def _add(self, parts: Parts, after: Node | None) -> None:
        before = self._real.node(parts)
        if digest(before) == digest(after):
            return None
        if digest(before) != self._base.get(parts, ""):
            return self._proposal.conflicts.append(parts)
        if before is None and (lost := self._lost_folder(parts)):
            return self._proposal.conflicts.append(lost)
        self._bytes += sum(len(node.data) for node in (before, after) if node)
        if self._bytes > MAX_CHANGE_BYTES:
            raise ToolError(
                f"The changed files have more than {MAX_CHANGE_BYTES:,} bytes, which is too much to apply at once. "
                f"The limit was reached at {shown(parts)}."
            )
        if after and after.kind == "folder":
            self._new_folders.add(parts)
        # Of the mode that sandboxed code chose, only whether a file is executable gets out.
        return self._proposal.changes.append(Change(parts, before, after and after._replace(origin=None)))

    def _lost_folder(self, parts: Parts) -> Parts | None:
        """The first folder on the way to a new path that the real folder neither has nor is about to get."""
        for above in (parts[:depth] for depth in range(1, len(parts))):
            if above not in self._new_folders and self._real.kind(above) != "folder":
                return above
        return None
