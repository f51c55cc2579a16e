"""`files`: tools that read and change what is under one folder, in place."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID

from lockgate.core.errors import ToolError
from lockgate.gate.previews import Preview, approval
from lockgate.gate.tools import Tool
from lockgate.gate.traits import Traits
from lockgate.toolbox.calls import stamp
from lockgate.toolbox.caps import MAX_CHARS, check_flags, reusable
from lockgate.toolbox.files import diffs, records
from lockgate.toolbox.files.changes import Change
from lockgate.toolbox.files.folder import DESCRIPTIONS, Reader, Rules
from lockgate.toolbox.files.paths import HIDDEN, PROTECTED
from lockgate.toolbox.files.roots import Root, locator
from lockgate.toolbox.files.tree import Tree, digest
from lockgate.toolbox.systems import require_posix

MAX_BYTES = 10_000_000
MAX_DIFF_CHARS = 500_000

Plan = Callable[[Tree], Sequence[Change]]


def files(
    root: Root,
    *,
    read_only: bool = False,
    hidden: Iterable[str] = HIDDEN,
    protected: Iterable[str] = PROTECTED,
    encoding: str | None = None,
    prefix: str = "",
    approvers: str | Iterable[str] = (),
    max_bytes: int = MAX_BYTES,
    max_chars: int = MAX_CHARS,
    timeout: float | None = None,
) -> list[Tool[..., Any]]:
    """Makes tools that read, list, search, write, edit and delete the files under `root`, and reach nothing else.

    They need Linux or macOS.

    Args:
        root: A folder, or a function from the run's `User` to one.
        read_only: Give only the tools that change nothing.
        hidden: Patterns of the paths that are neither listed, read nor written.
        protected: Patterns of the paths that are read, but not changed.
        encoding: That of files which are not in Unicode. Without it, theirs is guessed.
        prefix: Goes before each tool's name.
        approvers: Who answers for a change in place of the thread's owner.
        max_bytes: The size of the largest file that is read or written.
        max_chars: How much text the model is given at once.
        timeout: Seconds that a call may take, in place of `Limits.tool_timeout`.
    """
    require_posix("files()")
    check_flags(read_only=read_only)
    locate, rules = locator(root), Rules(hidden, protected, encoding, max_bytes, max_chars)
    readers = Reader(lambda: rules.open(locate()), rules, documents=True).tools(prefix, timeout)
    return readers if read_only else readers + _Writer(locate, rules).tools(prefix, approvers, timeout)


class _Writer:
    def __init__(self, locate: Callable[[], Path], rules: Rules) -> None:
        self._locate, self._rules = locate, rules

    def tools(self, prefix: str, approvers: str | Iterable[str], timeout: float | None) -> list[Tool[..., Any]]:
        rules, names = self._rules, reusable(approvers)
        plans: dict[Callable[..., UUID], Callable[..., list[Change]]] = {
            self.write_file: rules.plan_write,
            self.edit_file: rules.plan_edit,
            self.delete_file: rules.plan_delete,
        }
        return [
            Tool(
                fn,
                name=prefix + fn.__name__,
                description=f"{DESCRIPTIONS[fn.__name__]} If it worked, it returns the id of the change.",
                effect="write",
                idempotent=True,
                approvers=names,
                timeout=timeout,
                preview=partial(self._preview, plan),
                undo=self._undo,
                traits=Traits(needs_preview=True, check_undo=self._check_undo),
            )
            for fn, plan in plans.items()
        ]

    # An id holds no words, so a write does not taint its thread.
    def write_file(self, path: str, content: str) -> UUID:
        return self._make(lambda tree: self._rules.plan_write(tree, path, content))

    def edit_file(self, path: str, old: str, new: str, replace_all: bool = False) -> UUID:
        return self._make(lambda tree: self._rules.plan_edit(tree, path, old, new, replace_all), is_edit=True)

    def delete_file(self, path: str) -> UUID:
        return self._make(lambda tree: self._rules.plan_delete(tree, path))

    def _preview(self, plan: Callable[..., list[Change]], **args: Any) -> Preview:
        with self._rules.open(self._locate()) as tree:
            changes = plan(tree, **args)
        text = "".join(diffs.diff(change, self._rules.encoding) for change in changes)
        if len(text) > MAX_DIFF_CHARS:
            raise ToolError(f"The change is too large to show for approval: over {MAX_DIFF_CHARS:,} characters.")
        return Preview(text, _Seen.of(tree, changes[-1]))

    def _make(self, plan: Plan, *, is_edit: bool = False) -> UUID:
        with self._rules.open(self._locate()) as tree:
            return records.apply_once(tree, lambda: _as_approved(tree, plan(tree), is_edit))[0]

    def _check_undo(self, result: object) -> None:
        with self._rules.open(self._locate()) as tree:
            records.check_undo(tree, result)

    def _undo(self, result: object) -> None:
        with self._rules.open(self._locate()) as tree:
            records.undo(tree, result)


class _Seen(NamedTuple):
    """The stamps of what an approver was shown: the path, the file as it was, and the lines that go and come."""

    path: str
    file: str
    lines: str

    @classmethod
    def of(cls, tree: Tree, change: Change) -> _Seen:
        old, new = (Counter(node.data.splitlines(keepends=True) if node else ()) for node in change[1:])
        lines = [sorted(counts.items()) for counts in (old - new, new - old)]
        return cls(*map(stamp, (change.parts, (tree.root, digest(change.before)), (tree.root, lines))))


def _as_approved(tree: Tree, changes: Sequence[Change], is_edit: bool) -> Sequence[Change]:
    if (approved := approval()) is None:
        return changes
    if approved.fact is None:
        raise ToolError("The file was left alone, because the approver was shown no diff. Ask again.")
    seen, now = _Seen(*approved.fact), _Seen.of(tree, changes[-1])
    if approved.is_edited:  # The approver wrote the change, and may have chosen another file for it.
        holds = seen.path != now.path or seen.file == now.file
    else:  # An edit keeps the rest of its file, so other lines may have changed, as by another edit of the same step.
        holds = seen.file == now.file or (is_edit and seen.lines == now.lines)
    if not holds:
        raise ToolError("The file has changed since this was shown for approval, so it was left alone. Read it again.")
    return changes
