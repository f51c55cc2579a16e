"""`workspace`: the file tools and the shell on a private copy of a folder, and one approval to apply it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from uuid import UUID

from lockgate.core.counts import check_counts
from lockgate.core.errors import ToolError, UsageError
from lockgate.gate.previews import Preview, approval
from lockgate.gate.tools import Tool
from lockgate.gate.traits import LOCAL, Views
from lockgate.isolation.sandbox import WORKSPACE, Sandbox, SandboxLimits
from lockgate.isolation.sandbox.jobs import Paths
from lockgate.toolbox.caps import MAX_CHARS, check_flags, clipped
from lockgate.toolbox.files import diffs, records
from lockgate.toolbox.files.changes import Change, commit
from lockgate.toolbox.files.copying import MAX_FILES, Caps
from lockgate.toolbox.files.folder import DESCRIPTIONS, Reader, Rules
from lockgate.toolbox.files.locks import locked
from lockgate.toolbox.files.paths import HIDDEN, PROTECTED, Parts, Patterns, shown
from lockgate.toolbox.files.reading import CLUTTER
from lockgate.toolbox.files.roots import Root, locator
from lockgate.toolbox.files.tools import MAX_BYTES, MAX_DIFF_CHARS
from lockgate.toolbox.files.tree import Tree
from lockgate.toolbox.shell import Runner
from lockgate.toolbox.systems import require_linux, require_posix
from lockgate.toolbox.workspace.copies import Copy, held
from lockgate.toolbox.workspace.ignoring import Ignoring
from lockgate.toolbox.workspace.news import News, with_news
from lockgate.toolbox.workspace.proposals import Comparison, Proposal
from lockgate.toolbox.workspace.refreshing import Refresh, Refreshed

IGNORED = (*CLUTTER, "*.pyc", ".coverage", ".DS_Store")
"""What is neither copied into a workspace nor applied from it."""

_SHELL = f"{WORKSPACE} is your private copy of the folder, which {{}} and the other file tools also work on."
_GITIGNORE = " It leaves out what .gitignore lists."
_ONE_PATH = "Give the path of one folder or file."
_APPLYING = replace(
    LOCAL,
    always_asks="It changes the real folder, where what was written can run outside the sandbox.",
    needs_preview=True,
)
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
    gitignore: bool = True,
    hidden: Iterable[str] = HIDDEN,
    protected: Iterable[str] = PROTECTED,
    encoding: str | None = None,
    prefix: str = "",
    approvers: str | Iterable[str] = (),
    shell: bool = True,
    python: bool = False,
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
    """Makes tools that edit and run a thread's own copy of `root` unasked, and `apply_changes`, which always asks.

    The arguments that `files` or `shell` also takes mean the same here.

    Args:
        ignored: Patterns of the paths that are neither copied nor applied. To add one, give `[*IGNORED, "data"]`.
        gitignore: Also leave out what the folder's `.gitignore` files list, but for exceptions in `ignored`.
        hidden: As `ignored`, and a change to one is named in the preview as not applied.
        protected: Patterns of the paths that are copied, but never applied.
        shell: Give `shell`, working on the copy. Without it and `python`, no sandbox is needed, and macOS will do.
        python: Also give `full_python`. A separate one would have another folder, and is refused beside a workspace.
        limits: Those of each command. `disk_mb` and `file_mb` also bound the copy.
        max_files: How many files, folders and links the copy may hold. If a command makes more, nothing is written
            or applied until they are deleted.
        max_diff_chars: The longest diff that anyone is asked to approve. A longer one is refused, not cut. So are
            changed files of over 50 MB in all, old and new together.
    """
    require_posix("workspace()")
    check_counts(max_files=max_files, max_diff_chars=max_diff_chars)
    check_flags(gitignore=gitignore, shell=shell, python=python)
    if (shell or python) and sandbox is None:
        require_linux("A workspace that runs commands", "workspace(root, shell=False), which only edits files")
    if not isinstance(limits := limits or SandboxLimits(), SandboxLimits) or limits.disk_mb is None:
        raise UsageError("The limits of a workspace must be a SandboxLimits with a disk_mb, which bounds its copy.")
    caps = Caps.of(limits, max_files)
    rules = Rules(hidden, protected, encoding, max_bytes, max_chars, alias=WORKSPACE)
    own = _Workspace(locator(root), rules, Patterns(ignored, "ignored"), gitignore, caps, prefix, max_diff_chars)
    commands = []
    if shell or python:
        note = _SHELL.format(f"{prefix}read_file") + _GITIGNORE * gitignore
        runner = Runner("workspace()", inputs, env, limits, max_chars, own.for_command, sandbox, note)
        commands += [runner.shell(f"{prefix}shell")] if shell else []
        commands += [runner.full_python(f"{prefix}full_python")] if python else []
    # What a sandbox wrote is given to no parser outside it.
    readers = Reader(own.opened, rules, documents=False, reading=own.reading)
    unasked = [*readers.tools(prefix, timeout), *own.unasked(timeout), *commands]
    for tool in unasked:
        tool.views = Views(for_model=with_news(tool.views.for_model if tool.views else tool.fn))
    return [*unasked, own.applying(approvers, timeout)]


class _Workspace:
    def __init__(
        self,
        locate: Callable[[], Path],
        rules: Rules,
        ignored: Patterns,
        gitignore: bool,
        caps: Caps,
        prefix: str,
        max_diff_chars: int,
    ) -> None:
        self._locate, self._rules, self._ignored, self._caps = locate, rules, ignored, caps
        self._gitignore = gitignore
        self._prefix, self._max_diff_chars, self._discard = prefix, max_diff_chars, f"{prefix}discard_changes"

    def unasked(self, timeout: float | None) -> Iterator[Tool[..., Any]]:
        """These are reads, like sandboxed code: they change only what nobody else sees or runs."""
        methods: list[Callable[..., str]] = [self.write_file, self.edit_file, self.delete_file]
        cut = Views(for_model=self._show_changes)
        for fn in (*methods, self.show_changes, self.discard_changes):
            description = _OWN.get(fn.__name__) or f"{DESCRIPTIONS[fn.__name__]} It changes only your private copy."
            name, views = self._prefix + fn.__name__, cut if fn == self.show_changes else None
            yield Tool(
                fn, name=name, description=description, effect="read", timeout=timeout, traits=LOCAL, views=views
            )

    def applying(self, approvers: str | Iterable[str], timeout: float | None) -> Tool[..., Any]:
        return Tool(
            self.apply_changes,
            name=f"{self._prefix}apply_changes",
            description=_OWN["apply_changes"],
            effect="write",
            idempotent=True,
            approvers=approvers,
            timeout=timeout,
            preview=self._preview,
            undo=self._undo,
            traits=replace(_APPLYING, check_undo=self._check_undo),
        )

    @contextmanager
    def opened(self) -> Iterator[Tree]:
        with self._files() as (_, _, tree):
            yield tree

    @contextmanager
    def reading(self, path: str) -> Iterator[Tree]:
        with self._files() as (copy, real, tree):
            parts = self._rules.parts(tree, path)
            if parts and tree.status(parts) is None and self._is_gitignored(copy, real, parts):
                raise ToolError(f"{shown(parts)} is not in your copy, which leaves out what .gitignore lists.")
            yield tree
            News(copy).mark_read(parts)

    @contextmanager
    def for_command(self, _context: object) -> Iterator[Path]:
        with self._in_use() as (copy, _):
            yield copy.path

    def write_file(self, path: str, content: str) -> str:
        return f"Wrote {self._change(lambda tree: self._rules.plan_write(tree, path, content), whole=True)}"

    def edit_file(self, path: str, old: str, new: str, replace_all: bool = False) -> str:
        return f"Edited {self._change(lambda tree: self._rules.plan_edit(tree, path, old, new, replace_all))}"

    def delete_file(self, path: str) -> str:
        return f"Deleted {self._change(lambda tree: self._rules.plan_delete(tree, path))}"

    def show_changes(self, path: str = "") -> str:
        if len(text := self._changes(path)) > self._rules.max_bytes:
            raise ToolError(f"The diff is too large to give whole. {_ONE_PATH}")
        return text

    def _show_changes(self, path: str = "") -> str:
        return clipped(self._changes(path), self._rules.max_chars, _ONE_PATH)

    def _changes(self, path: str) -> str:
        with self._refreshed() as (copy, real):
            top, proposal = self._path(copy, real, path), self._proposal(copy, real)
        wanted = (change for change in proposal.changes if change.parts[: len(top)] == top)
        text = "".join(diffs.diff(change, self._rules.encoding) for change in wanted) if path else ""
        return text or proposal.summary()

    def discard_changes(self, path: str) -> str:
        with self._refreshed() as (copy, real):
            top = copy.take(real, self._ignoring(copy, real), self._path(copy, real, path))
        return f"{shown(top)} is now as in the real folder."

    def apply_changes(self) -> UUID:
        with self._alone() as (copy, real):
            id, changes = records.apply_once(real, lambda: self._as_approved(copy, real))
            copy.rebase(changes)
        return id

    def _preview(self) -> Preview:
        with self._alone() as (copy, real):
            (proposal := self._proposal(copy, real)).check(self._discard)
        return proposal.preview(self._rules.encoding, self._max_diff_chars)

    def _as_approved(self, copy: Copy, real: Tree) -> Sequence[Change]:
        if (approved := approval()) is None or approved.fact is None:
            raise ToolError("Nothing was applied, because nobody approved a diff of it.")
        (proposal := self._proposal(copy, real)).check(self._discard)
        if approved.fact != proposal.stamp:
            raise ToolError("Nothing was applied, because the changes are no longer those that were shown. Ask again.")
        return proposal.changes

    def _check_undo(self, result: object) -> None:
        with self._real() as real:
            records.check_undo(real, result)

    def _undo(self, result: object) -> None:
        with self._alone(take=False) as (copy, real):
            changes = records.undo(real, result)
            if copy.exists:
                copy.rebase(changes)

    def _proposal(self, copy: Copy, real: Tree) -> Proposal:
        return Comparison(copy, real, self._rules, self._ignoring(copy, real)).proposal()

    def _ignoring(self, copy: Copy, real: Tree) -> Ignoring:
        return Ignoring(self._ignored, real if self._gitignore else None, copy.base() if copy.exists else ())

    def _is_gitignored(self, copy: Copy, real: Tree, parts: Parts) -> bool:
        """The base is read only if it can matter."""
        if not (self._gitignore and Ignoring(self._ignored, real, ()).by_git(parts, False)):
            return False
        return parts not in copy.base()

    def _path(self, copy: Copy, real: Tree, path: str) -> Parts:
        """As the copy spells it or, if that has lost it, the real folder."""
        with copy.open() as tree:
            return tree.spelled(self._rules.parts(real, path))

    def _change(self, plan: Callable[[Tree], Sequence[Change]], *, whole: bool = False) -> str:
        with self._files() as (copy, real, tree):
            with locked(tree.descriptor):
                parts, before, after = (changes := plan(tree))[-1]
                if whole and before and News(copy).is_unread(parts):
                    raise ToolError(
                        f"{shown(parts)} was not written, since that would drop what someone has changed in the real "
                        f"folder. Call {self._prefix}read_file on it first."
                    )
                if after:
                    growth = len(after.data) - len(before.data if before else b"")
                    added = sum(not change.before for change in changes)
                    copy.check_size(f"Delete what is not needed, or call {self._discard}.", growth, added)
                commit(tree, changes, durable=False)
            is_left_out = self._ignored.cover(parts) or self._is_gitignored(copy, real, parts)
            return shown(parts) + (". It is never applied." if is_left_out else ".")

    def _real(self) -> Tree:
        return self._rules.open(self._locate(), self._caps.file_bytes)

    @contextmanager
    def _alone(self, *, take: bool = True) -> Iterator[tuple[Copy, Tree]]:
        with self._real() as real, held(real.root, self._prefix, self._caps, shared=False) as copy:
            if take and not copy.exists:
                copy.take(real, self._ignoring(copy, real))
                News(copy).note(Refreshed())
            yield copy, real

    @contextmanager
    def _refreshed(self) -> Iterator[tuple[Copy, Tree]]:
        """`_alone`, with the copy brought up to date once a turn. Within a turn it holds still."""
        with self._alone() as (copy, real):
            if not (news := News(copy)).is_fresh:
                refresh = Refresh(copy, real, self._ignoring(copy, real))
                try:
                    refresh.run()
                finally:
                    news.note(refresh.outcome)
            news.tell(self._discard)
            yield copy, real

    @contextmanager
    def _in_use(self) -> Iterator[tuple[Copy, Tree]]:
        was_refreshed = False  # Another run that shares the copy may refresh it next, which is as good.
        while True:
            with self._real() as real, held(real.root, self._prefix, self._caps, shared=True) as copy:
                if copy.exists and (was_refreshed or News(copy).is_fresh):
                    News(copy).tell(self._discard)
                    yield copy, real
                    return
            with self._refreshed():
                was_refreshed = True

    @contextmanager
    def _files(self) -> Iterator[tuple[Copy, Tree, Tree]]:
        """The copy, the real folder, and the copy as the file tools see it."""
        with self._in_use() as (copy, real), copy.open(self._rules.hidden, self._rules.max_bytes) as tree:
            yield copy, real, tree
