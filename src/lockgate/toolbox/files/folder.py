"""The work behind each file tool, apart from where its folder is and what becomes of its changes."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from lockgate.core.counts import check_counts
from lockgate.core.errors import ToolError, UsageError
from lockgate.gate.tools import Tool
from lockgate.gate.traits import LOCAL, Views
from lockgate.toolbox.calls import barred_places
from lockgate.toolbox.files import reading
from lockgate.toolbox.files.changes import NEW_FOLDER, Change
from lockgate.toolbox.files.paths import Parts, Patterns, folded, is_plain, parse, shown
from lockgate.toolbox.files.searching import Matches, Search
from lockgate.toolbox.files.text import Text
from lockgate.toolbox.files.tree import Node, Tree

DESCRIPTIONS = {
    "read_file": "Read a file's text. Give start_line and end_line for a part of it.",
    "list_files": (
        "List what is in a folder. With a glob, such as *.{js,ts} or *invoice*, find files by name at any depth."
    ),
    "search_files": (
        "Find the lines, and the names of files, that hold some text, in a file or below a folder. "
        "glob chooses files, as in *.py."
    ),
    "write_file": "Create a text file, and its folders, or replace all of its text.",
    "edit_file": "Replace text in a file. old must match exactly, and only once unless replace_all is set.",
    "delete_file": "Delete one file.",
}

# Text under one of these names is a file that its program calls damaged.
_NEVER_TEXT = (
    *(".docx", ".docm", ".xlsx", ".xlsm", ".xlsb", ".pptx", ".doc", ".xls", ".ppt", ".odt", ".ods", ".odp", ".pdf"),
    *(".pages", ".numbers", ".epub", ".zip", ".gz", ".tar", ".7z", ".sqlite", ".parquet"),
    *(".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".ico", ".tiff", ".heic", ".mp3", ".mp4", ".wav"),
)


class Rules:
    """What a set of file tools may touch, and how much of it. `alias` is the root's path as the model knows it."""

    def __init__(
        self,
        hidden: Iterable[str],
        protected: Iterable[str],
        encoding: str | None,
        max_bytes: int,
        max_chars: int,
        alias: str | None = None,
    ) -> None:
        check_counts(max_bytes=max_bytes, max_chars=max_chars)
        self.hidden, self.protected = Patterns(hidden, "hidden"), Patterns(protected, "protected")
        self.max_bytes, self.max_chars, self.alias = max_bytes, max_chars, alias
        self.encoding = None if encoding is None else _checked_encoding(encoding)

    def open(self, root: Path, max_bytes: int | None = None) -> Tree:
        """A folder of the application's, less Lockgate's own state."""
        return Tree(root, self.hidden, barred_places(), max_bytes or self.max_bytes)

    def parts(self, tree: Tree, path: str) -> Parts:
        """A path that a model wrote, as the tree spells it."""
        return tree.spelled(parse(path, self.alias))

    def plan_write(self, tree: Tree, path: str, content: str) -> list[Change]:
        """The changes that give a file this text."""
        parts = self._changeable(tree, path)
        if path.endswith("/"):
            raise ToolError("That is a folder's path. Write a file in it, and the folder is made too.")
        if tree.status(parts) is not None:
            before, text = self._editable(tree, parts)
            return [self._filled(parts, before, text.rewritten(content))]
        missing = [parts[:depth] for depth in range(1, len(parts) + 1) if tree.status(parts[:depth]) is None]
        if tree.kind(missing[0][:-1]) != "folder":
            raise tree.unreachable(parts, "file")
        if not all(is_plain(new[-1]) for new in missing):
            raise ToolError(f"{shown(parts)} has a backslash, an invisible character or a stray space. Leave it out.")
        folders = [Change(new, None, NEW_FOLDER) for new in missing[:-1]]
        return [*folders, self._filled(parts, None, Text("").rewritten(content))]

    def plan_edit(self, tree: Tree, path: str, old: str, new: str, replace_all: bool) -> list[Change]:
        """The change that replaces text in a file."""
        before, text = self._editable(tree, parts := self._changeable(tree, path))
        if replace_all and old and text.findable.count(old) * len(new) > self.max_bytes:
            raise ToolError(f"That would make the file larger than the limit of {self.max_bytes:,} bytes.")
        return [self._filled(parts, before, text.edited(old, new, everywhere=replace_all))]

    def plan_delete(self, tree: Tree, path: str) -> list[Change]:
        """The change that removes a file, or a link itself."""
        node = tree.node(parts := self._changeable(tree, path))
        if node is None or node.kind not in ("file", "link"):
            raise tree.unreachable(parts, "file")
        return [Change(parts, node, None)]

    def _changeable(self, tree: Tree, path: str) -> Parts:
        if self.protected.cover(parts := self.parts(tree, path)):
            raise ToolError(
                f"{shown(parts)} may not be changed, since other programs run such files by themselves. "
                "Tell the user what you would change."
            )
        return parts

    def _editable(self, tree: Tree, parts: Parts) -> tuple[Node, Text]:
        node = reading.file_at(tree, parts)
        if node.is_read_only:  # Renaming over it would work, against its owner's wish.
            raise ToolError(f"{shown(parts)} is read-only. Tell the user what you would change.")
        if (text := reading.text_of(node.data, self.encoding)) is None:
            raise ToolError(f"{shown(parts)} is not a text file, so text cannot be written to it.")
        if (text.bom + text.raw).encode(text.encoding, "surrogateescape") != node.data:
            raise ToolError(f"{shown(parts)} cannot be saved as {text.encoding} without changing other parts of it.")
        return node, text

    def _filled(self, parts: Parts, before: Node | None, data: bytes) -> Change:
        # One that holds text already, such as an export of tab-separated values named .xls, can still be changed.
        if not (before and before.data) and folded(parts[-1]).endswith(_NEVER_TEXT):
            raise ToolError(
                f"{shown(parts)} was not written: that kind of file is not plain text, so no program could open it. "
                "Write a .txt, .md, .csv or .html file instead."
            )
        if len(data) > self.max_bytes:
            raise ToolError(f"That would make the file larger than the limit of {self.max_bytes:,} bytes.")
        return Change(parts, before, Node("file", data, bool(before and before.executable)))


class Reader:
    """The tools that change nothing. With `documents`, they read PDF, Word and Excel files too.

    `reading`, if given, opens the tree in the place of `opened` when a file is read, and is told its path.
    """

    def __init__(
        self,
        opened: Callable[[], AbstractContextManager[Tree]],
        rules: Rules,
        *,
        documents: bool,
        reading: Callable[[str], AbstractContextManager[Tree]] | None = None,
    ) -> None:
        self._opened, self._rules, self._documents = opened, rules, documents
        self._reading = reading or (lambda _: opened())

    def tools(self, prefix: str, timeout: float | None) -> list[Tool[..., Any]]:
        """One for each public method below, which is for code. A model gets the text of its private twin."""
        views: dict[Callable[..., Any], Callable[..., str]] = {
            self.read_file: self._read_file,
            self.list_files: self._list_files,
            self.search_files: self._search_files,
        }
        return [
            Tool(
                fn,
                name=prefix + fn.__name__,
                description=DESCRIPTIONS[fn.__name__],
                effect="read",
                timeout=timeout,
                traits=LOCAL,
                views=Views(for_model=for_model),
            )
            for fn, for_model in views.items()
        ]

    def read_file(self, path: str, start_line: int = 1, end_line: int | None = None, start_column: int = 1) -> str:
        """Some or all of a file's lines, exactly."""
        return reading.exactly(self._text(path), start_line, end_line, start_column)

    def list_files(self, path: str = ".", glob: str = "") -> list[reading.Entry]:
        """All of a folder's entries."""
        with self._opened() as tree:
            return reading.all_of(reading.listed(tree, self._rules.parts(tree, path), glob), self._rules.max_bytes)

    def search_files(
        self, pattern: str, path: str = ".", glob: str = "", regex: bool = False, ignore_case: bool = False
    ) -> Matches:
        """All the lines that match."""
        rules = self._rules
        with self._opened() as tree:
            search = Search(tree, pattern, regex=regex, ignore_case=ignore_case, legacy=rules.encoding)
            return search.matches(rules.parts(tree, path), glob, rules.max_bytes)

    def _read_file(self, path: str, start_line: int = 1, end_line: int | None = None, start_column: int = 1) -> str:
        return reading.excerpt(self._text(path), start_line, end_line, start_column, self._rules.max_chars)

    def _list_files(self, path: str = ".", glob: str = "") -> str:
        with self._opened() as tree:
            return reading.listing(tree, self._rules.parts(tree, path), glob, self._rules.max_chars)

    def _search_files(
        self, pattern: str, path: str = ".", glob: str = "", regex: bool = False, ignore_case: bool = False
    ) -> str:
        rules = self._rules
        with self._opened() as tree:
            search = Search(tree, pattern, regex=regex, ignore_case=ignore_case, legacy=rules.encoding)
            return search.report(rules.parts(tree, path), glob, rules.max_chars)

    def _text(self, path: str) -> Text:
        with self._reading(path) as tree:
            return reading.read(tree, self._rules.parts(tree, path), self._rules.encoding, documents=self._documents)


def _checked_encoding(encoding: str) -> str:
    try:
        "".encode(encoding)
    except (LookupError, TypeError, ValueError):
        raise UsageError(f"{encoding!r} is not an encoding. Name one such as 'cp1250' or 'shift_jis'.") from None
    return codecs.lookup(encoding).name
