"""Reads a file for a model, a part at a time, or for code exactly, and lists folders."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

from lockgate.core.errors import LockgateError, ToolError, UsageError
from lockgate.toolbox.files.paths import MAX_DEPTH, Parts, Patterns, shown
from lockgate.toolbox.files.text import Text, decoded, lines_in
from lockgate.toolbox.files.tree import Found, Kind, Node, Tree

T = TypeVar("T")

CLUTTER = (
    *(".git", ".hg", ".svn", ".jj", ".venv", "venv", ".tox", ".nox", "node_modules", "__pycache__"),
    *(".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis"),
)
"""Folders that programs keep for themselves. A listing or a search enters one only if it starts there."""

_CLUTTER = Patterns(CLUTTER, "clutter")
_DOCUMENTS = (b"%PDF-", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_MAX_GLOB = 200


@dataclass(frozen=True, slots=True)
class Entry:
    """Something in a folder. `size` is a file's bytes."""

    path: str
    kind: Kind
    size: int | None


def file_at(tree: Tree, parts: Parts) -> Node:
    """The plain file at a path."""
    node = tree.node(parts)
    if node is None or node.kind != "file":
        raise tree.unreachable(parts, "file")
    return node


def text_of(data: bytes, legacy: str | None) -> Text | None:
    """A file's text, unless it is binary. A PDF file can be all ASCII, and is still no text."""
    return None if data.startswith(_DOCUMENTS) else decoded(data, legacy)


def read(tree: Tree, parts: Parts, legacy: str | None, *, documents: bool) -> Text:
    """A text file's text or, with `documents`, that of a PDF, Word or Excel file."""
    data = file_at(tree, parts).data
    if text := text_of(data, legacy):
        return text
    if not (documents and data.startswith(_DOCUMENTS)):
        raise ToolError(f"{shown(parts)} is not text, but {len(data):,} bytes of binary data.")
    from lockgate.memory.readers import ReadLimits, read_document

    try:
        limits = ReadLimits(characters=tree.max_bytes, unzipped_bytes=5 * tree.max_bytes)
        document = read_document(data, shown(parts), limits=limits)
    except LockgateError as error:
        raise ToolError(str(error)) from None
    notes = [f"[{note}]\n" for note in document.notes]
    return Text("".join([*notes, *(f"[{section.where}] {section.text}\n" for section in document.sections)]))


def excerpt(text: Text, first: int, last: int | None, column: int, limit: int) -> str:
    """Some lines, with a note after them if there is more to know."""
    lines = lines_in(text.for_model)
    if not lines:
        return "[The file is empty.]"
    _check_range(len(lines), first, last, column)
    last = min(last or len(lines), len(lines))
    body, notes = "".join(lines[first - 1 : last])[column - 1 :], []
    if len(body) > limit:
        whole = body.rfind("\n", 0, limit) + 1
        body = body[: whole or limit]
        go_on = first + body.count("\n") if whole else f"{first}, start_column={column + limit}"
        notes.append(f"Cut off. The file has {len(lines):,} lines. Go on with start_line={go_on}.")
    elif (first, last) != (1, len(lines)):
        notes.append(f"Lines {first} to {last} of {len(lines)}.")
    if text.is_guess:
        notes.append(f"Its encoding was taken to be {text.encoding}, so some letters may be wrong.")
    return "\n".join([body.removesuffix("\n"), f"[{' '.join(notes)}]"]) if notes else body


def exactly(text: Text, first: int, last: int | None, column: int) -> str:
    """Some lines as they are stored, with their own line ends, and nothing else."""
    lines = re.findall(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]++", text.for_code)
    if lines or (first, column) != (1, 1):
        _check_range(len(lines), first, last, column)
    body = "".join(lines[first - 1 : last])[column - 1 :]
    if re.search("[\ud800-\udfff]", body):
        raise ToolError(f"Some of its bytes are not {text.encoding}, so its text cannot be given exactly.")
    return body


def entries(tree: Tree, top: Parts, glob: str) -> Iterator[Found]:
    """All below a folder that matches a glob, which starts from that folder."""
    _check_folder(tree, top)
    if len(glob) > _MAX_GLOB or not glob.strip("!/"):
        raise ToolError(f"glob must be a pattern of up to {_MAX_GLOB} characters, such as *.py or src/**/*.ts.")
    try:
        wanted = Patterns(["*", glob] if glob.startswith("!") else [glob], "glob")
    except UsageError as error:
        raise ToolError(str(error)) from None
    for found in tree.walk(top, lambda parts: not _CLUTTER.match(parts) and _can_enter(tree, parts)):
        if wanted.match(found.parts[len(top) :]):
            yield found


def listed(tree: Tree, top: Parts, glob: str) -> Iterator[Entry]:
    """What is in a folder or, with a glob, anywhere below it."""
    _check_folder(tree, top)
    for found in entries(tree, top, glob) if glob else tree.walk(top, lambda _: False):
        yield Entry(shown(found.parts), found.kind, found.status.st_size if found.kind == "file" else None)


def listing(tree: Tree, top: Parts, glob: str, limit: int) -> str:
    """As much of `listed` as a model can read."""
    lines = map(_line, listed(tree, top, glob))
    hint = " A glob matches whole names, so put * around a part of one." if glob and "*" not in glob else ""
    return gathered(lines, limit, "Narrow it with path or glob.") or f"[Nothing was found.{hint}]"


def all_of(items: Iterator[T], limit: int) -> list[T]:
    """Every item or an error, since code would take a part for the whole."""
    kept = []
    for item in items:
        if (limit := limit - len(repr(item))) < 0:
            raise ToolError("The result is too large to give whole. Narrow it with path or glob.")
        kept.append(item)
    return kept


def gathered(lines: Iterator[str], limit: int, advice: str) -> str:
    """As many lines as fit. The rest are never worked out."""
    kept: list[str] = []
    size = 0
    for line in lines:
        if (size := size + len(line) + 1) > limit:
            return "\n".join([*kept, f"[Cut off after {len(kept):,} lines. {advice}]"])
        kept.append(line)
    return "\n".join(kept)


def _check_range(count: int, first: int, last: int | None, column: int) -> None:
    if not 0 < first <= count or column < 1 or (last is not None and last < first):
        raise ToolError(f"There are no such lines. The file has lines 1 to {count}, and columns start at 1.")


def _check_folder(tree: Tree, parts: Parts) -> None:
    if tree.kind(parts) != "folder":
        raise tree.unreachable(parts, "folder")


def _can_enter(tree: Tree, parts: Parts) -> bool:
    """One folder that is closed to this process should not end a search of the others."""
    try:
        with tree.folder(parts) as folder:
            return len(parts) < MAX_DEPTH and os.access(".", os.X_OK, dir_fd=folder)
    except OSError:
        return False


def _line(entry: Entry) -> str:
    if entry.kind == "folder":
        return f"{entry.path}/"
    return f"{entry.path} ({entry.kind if entry.size is None else f'{entry.size:,} bytes'})"
