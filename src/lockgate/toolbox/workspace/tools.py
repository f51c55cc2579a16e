"""`workspace`: the file tools and the shell on a private copy of a folder, and one approval to apply it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import UUID

from lockgate.core.errors import ToolError, UsageError
from lockgate.gate.tools import Tool
from lockgate.isolation.sandbox import WORKSPACE, Sandbox, SandboxLimits
from lockgate.isolation.sandbox.jobs import Paths
from lockgate.toolbox.caps import MAX_CHARS, check_caps, clipped
from lockgate.toolbox.files import diffs, records
from lockgate.toolbox.files.calling import Root, approved_preview, locator, locked, refusing
from lockgate.toolbox.files.changes import Change, commit
from lockgate.toolbox.files.folder import DESCRIPTIONS, Reader, Rules
from lockgate.toolbox.files.paths import HIDDEN, PROTECTED, Patterns, parse, shown
from lockgate.toolbox.files.reading import CLUTTER
from lockgate.toolbox.files.tools import MAX_BYTES, MAX_DIFF_CHARS
from lockgate.toolbox.files.tree import Tree
from lockgate.toolbox.shell import shell
from lockgate.toolbox.workspace.copies import Caps, Copy, held
from lockgate.toolbox.workspace.proposals import Comparison, Proposal

IGNORED = (*CLUTTER, "*.pyc", ".coverage", ".DS_Store")
"""What is neither copied into a workspace nor applied from it."""

MAX_FILES = 50_000

_MB = 2**20
_SHELL = f" {WORKSPACE} is your private copy of the folder, which the file tools also work on."
_OWN = {
    "show_changes": "List how your private copy differs from the real folder. With a path, show the diff of that.",
    "discard_changes": "Drop your changes at a path, and take what the real folder has now. The path . drops all.",
    "apply_changes": (
        "Ask for approval to apply all the changes in your private copy to the real folder. Nothing else changes that. "
        "Call it once, by itself, when the work is done. If it worked, it returns the id of the change."
    ),
}


def workspace(
    root: Root,
    *,
    ignored: Iterable[str] = IGNORED,
    hidden: Iterable[str] = HIDDEN,
    protected: Iterable[str] = PROTECTED,
    encoding: str | None = None,
    prefix: str = "",
    approvers: str | Iterable[str] = (),
    inputs: Paths = (),
    env: Mapping[str, str] | None = None,
    limits: SandboxLimits | None = None,
    sandbox: Sandbox | None = None,
    max_files: int = MAX_FILES,
    max_bytes: int = MAX_BYTES,
    max_chars: int = MAX_CHARS,
    max_diff_chars: int = MAX_DIFF_CHARS,
    timeout: float | None = None,
) -> list[Tool[..., Any]]:
    """Tools that edit and run a thread's own copy of `root` unasked, and `apply_changes`, which always asks.

    The arguments that `files` or `shell` also takes mean the same here.

    Args:
        ignored: Patterns of the paths that are neither copied nor applied.
        hidden: Likewise, and a change to one is named in the preview as not applied.
        protected: Patterns of the paths that are copied, but never applied.
        limits: Those of each command. `disk_mb` and `file_mb` also bound the copy.
        max_files: How many files, folders and links the copy may hold.
        max_diff_chars: The longest diff that anyone is asked to approve. A longer one is refused, not cut.
    """
    check_caps(max_files=max_files, max_diff_chars=max_diff_chars)
    if not isinstance(limits := limits or SandboxLimits(), SandboxLimits) or limits.disk_mb is None:
        raise UsageError("The limits of a workspace must be a SandboxLimits with a disk_mb, which bounds its copy.")
    caps = Caps(int(limits.disk_mb * _MB), int(limits.file_mb * _MB), int(max_files))
    rules = Rules(hidden, protected, encoding, max_bytes, max_chars, alias=WORKSPACE)
    own = _Workspace(locator(root), rules, Patterns(ignored, "ignored"), caps, prefix, int(max_diff_chars))
    commands = shell(
        name=f"{prefix}shell",
        folder=own.for_command,
        inputs=inputs,
        env=env,
        limits=limits,
        max_chars=max_chars,
        sandbox=sandbox,
    )
    commands.description += _SHELL
    readers = Reader(own.opened, rules, documents=False)  # What a sandbox wrote is given to no parser outside it.
    tools = [*readers.tools(prefix, timeout), *own.unasked(timeout), commands, own.applying(approvers, timeout)]
    for tool in tools:
        tool.is_local = True
        tool.cites = False  # A model could write a link unasked, and read it back to keep it live in its answer.
    return tools


class _Workspace:
    def __init__(
        self, locate: Callable[[], Path], rules: Rules, ignored: Patterns, caps: Caps, prefix: str, max_diff_chars: int
    ) -> None:
        self._locate, self._rules, self._ignored, self._caps = locate, rules, ignored, caps
        self._prefix, self._max_diff_chars, self._discard = prefix, max_diff_chars, f"{prefix}discard_changes"

    def unasked(self, timeout: float | None) -> Iterator[Tool[..., Any]]:
        """These are reads, like sandboxed code: they change only what nobody else sees or runs."""
        methods: list[Callable[..., str]] = [self.write_file, self.edit_file, self.delete_file]
        for fn in (*methods, self.show_changes, self.discard_changes):
            description = _OWN.get(fn.__name__) or f"{DESCRIPTIONS[fn.__name__]} It changes only your private copy."
            yield Tool(fn, name=self._prefix + fn.__name__, description=description, effect="read", timeout=timeout)

    def applying(self, approvers: str | Iterable[str], timeout: float | None) -> Tool[..., Any]:
        tool = Tool(
            self.apply_changes,
            name=f"{self._prefix}apply_changes",
            description=_OWN["apply_changes"],
            effect="write",
            idempotent=True,
            approvers=approvers,
            timeout=timeout,
            preview=refusing(self._preview),
            undo=self._undo,
        )
        tool.always_asks = "It changes the real folder, where what was written can run outside the sandbox."
        return tool

    @contextmanager
    def opened(self) -> Iterator[Tree]:
        with self._in_use() as copy, copy.open(self._rules.hidden, self._rules.max_bytes) as tree:
            yield tree

    @contextmanager
    def for_command(self, _context: object) -> Iterator[Path]:
        with self._in_use() as copy:
            yield copy.path

    def write_file(self, path: str, content: str) -> str:
        return f"Wrote {self._change(lambda tree: self._rules.plan_write(tree, path, content))}"

    def edit_file(self, path: str, old: str, new: str, replace_all: bool = False) -> str:
        return f"Edited {self._change(lambda tree: self._rules.plan_edit(tree, path, old, new, replace_all))}"

    def delete_file(self, path: str) -> str:
        return f"Deleted {self._change(lambda tree: self._rules.plan_delete(tree, path))}"

    def show_changes(self, path: str = "") -> str:
        top = parse(path, WORKSPACE)
        with self._alone() as (copy, real):
            proposal = self._proposal(copy, real)
        wanted = (change for change in proposal.changes if change.parts[: len(top)] == top)
        text = "".join(diffs.diff(change, self._rules.encoding) for change in wanted) if path else ""
        return clipped(text or proposal.summary(), self._rules.max_chars, "Give the path of one folder or file.")

    def discard_changes(self, path: str) -> str:
        top = parse(path, WORKSPACE)
        with self._alone() as (copy, real):
            return f"{shown(copy.take(real, self._ignored, top))} is now as in the real folder."

    def apply_changes(self) -> UUID:
        with self._alone() as (copy, real):
            id, changes = records.apply_once(real, lambda: self._as_approved(copy, real))
            copy.rebase(changes)
        return id

    def _preview(self) -> str:
        with self._alone() as (copy, real):
            (proposal := self._proposal(copy, real)).check(self._discard)
        return proposal.preview(self._rules.encoding, self._max_diff_chars)

    def _as_approved(self, copy: Copy, real: Tree) -> Sequence[Change]:
        if (preview := approved_preview()) is None:
            raise ToolError("Nothing was applied, because nobody approved a diff of it.")
        (proposal := self._proposal(copy, real)).check(self._discard)
        if not diffs.bears(preview, proposal.stamp):
            raise ToolError("Nothing was applied, because the changes are no longer those that were shown. Ask again.")
        return proposal.changes

    def _undo(self, result: object) -> None:
        with self._alone(take=False) as (copy, real):
            changes = records.undo(real, result)
            if copy.exists:
                copy.rebase(changes)

    def _proposal(self, copy: Copy, real: Tree) -> Proposal:
        return Comparison(copy, real, self._rules, self._ignored).proposal()

    def _change(self, plan: Callable[[Tree], Sequence[Change]]) -> str:
        with self._in_use() as copy, copy.open(self._rules.hidden, self._rules.max_bytes) as tree:
            with locked(tree.descriptor):
                parts, before, after = (changes := plan(tree))[-1]
                if after:
                    growth = len(after.data) - len(before.data if before else b"")
                    added = sum(not change.before for change in changes)
                    copy.check_size(f"Delete what is not needed, or call {self._discard}.", growth, added)
                commit(tree, changes, durable=False)
            return shown(parts) + (". It is never applied." if self._ignored.cover(parts) else ".")

    def _real(self) -> Tree:
        return self._rules.open(self._locate(), self._caps.file_bytes)

    @contextmanager
    def _alone(self, *, take: bool = True) -> Iterator[tuple[Copy, Tree]]:
        with self._real() as real, held(real.root, self._prefix, self._caps, shared=False) as copy:
            if take and not copy.exists:
                copy.take(real, self._ignored)
            yield copy, real

    @contextmanager
    def _in_use(self) -> Iterator[Copy]:
        while True:
            with self._real() as real, held(real.root, self._prefix, self._caps, shared=True) as copy:
                if copy.exists:
                    yield copy
                    return
            with self._alone():
                pass
