"""Finds lines in files. Expressions go to Rust's engine, which Pydantic brings, and which never backtracks."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from lockgate.core.errors import ToolError
from lockgate.toolbox.calls import checkpoint
from lockgate.toolbox.files.changes import listed
from lockgate.toolbox.files.paths import Parts, shown
from lockgate.toolbox.files.reading import all_of, entries, file_at, gathered, text_of
from lockgate.toolbox.files.tree import Tree

_MAX_PATTERN = 300
_MAX_REPEATS = 1000
# A match costs the length of the text times the size of the expression, and cannot be stopped. So both are bounded.
_PIECE, _OVERLAP = 1000, _MAX_PATTERN


@dataclass(frozen=True, slots=True)
class Match:
    """A line of a file, with its number and without its end."""

    path: str
    line: int
    text: str


@dataclass(frozen=True, slots=True)
class Matches:
    """What a search found. `skipped` has the paths of the files that were binary, too large or unreadable."""

    matches: list[Match]
    skipped: list[str]


class Search:
    """One search."""

    def __init__(self, tree: Tree, pattern: str, *, regex: bool, ignore_case: bool, legacy: str | None) -> None:
        if not 0 < len(pattern) <= _MAX_PATTERN or "\n" in pattern:
            raise ToolError(f"pattern must be one line, of 1 to {_MAX_PATTERN} characters.")
        pattern = unicodedata.normalize("NFC", pattern)
        self._tree, self._legacy = tree, legacy
        self._skipped: list[str] = []
        self._named: list[Parts] = []
        self._literal = None if regex else re.compile(re.escape(pattern), re.IGNORECASE if ignore_case else 0)
        self._matches = self._literal.search if self._literal else _compiled(f"{'(?i)' * ignore_case}{pattern}")

    def report(self, top: Parts, glob: str, limit: int) -> str:
        """As many as fit of the matching lines of a file, or of the files below a folder, and the names."""
        lines = (f"{match.path}:{match.line}: {piece}" for match, piece in self._hits(top, glob))
        found = gathered(lines, limit, "Narrow it with pattern, path or glob.") or "[No line matches.]"
        note = f"\n[Files not searched, as they are binary, too large or unreadable: {len(self._skipped):,}.]"
        names = f"\n[Names that match: {listed(self._named)}]" if self._named else ""
        return found + names + note * bool(self._skipped)

    def matches(self, top: Parts, glob: str, limit: int) -> Matches:
        """All of those lines, whole, or an error."""
        return Matches(all_of((match for match, _ in self._hits(top, glob)), limit), self._skipped)

    def _hits(self, top: Parts, glob: str) -> Iterator[tuple[Match, str]]:
        if self._tree.kind(top) not in (None, "folder"):
            yield from self._in_file(top, file_at(self._tree, top).data)
            return
        for found in entries(self._tree, top, glob or "*"):
            if self._matches(unicodedata.normalize("NFC", found.parts[-1].encode(errors="replace").decode())):
                self._named.append(found.parts)
            if found.kind == "hard link":
                self._skipped.append(shown(found.parts))
            elif found.kind == "file":
                try:
                    data = self._tree.load(found).data
                except ToolError:
                    self._skipped.append(shown(found.parts))
                else:
                    yield from self._in_file(found.parts, data)

    def _in_file(self, parts: Parts, data: bytes) -> Iterator[tuple[Match, str]]:
        """Secrets are out of the text first, or a model could spell one out by what matches."""
        if (text := text_of(data, self._legacy)) is None:
            self._skipped.append(shown(parts))
        elif self._literal is None or self._literal.search(unicodedata.normalize("NFC", text.plain)):
            for number, line in enumerate(text.for_model.removesuffix("\n").split("\n"), 1):
                if (piece := self._matching_piece(unicodedata.normalize("NFC", line))) is not None:
                    yield Match(shown(parts), number, line), piece

    def _matching_piece(self, line: str) -> str | None:
        for start in range(0, max(len(line) - _OVERLAP, 1), _PIECE - _OVERLAP):
            checkpoint()
            # The marks of a cut also keep `^` and `$` from matching there.
            piece = "…" * bool(start) + line[start : start + _PIECE] + "…" * (start + _PIECE < len(line))
            if self._matches(piece):
                return piece
        return None


def _compiled(pattern: str) -> Callable[[str], object]:
    from pydantic_core import SchemaError, SchemaValidator, core_schema

    counts = [max(1, *map(int, re.findall("[0-9]+", found))) for found in re.findall(r"\{[\s,]*[0-9][^}]*", pattern)]
    if (math.prod if re.search(r"[)}][\s?*+]*\{", pattern) else sum)(counts) > _MAX_REPEATS:
        raise ToolError(f"The expression repeats something more than {_MAX_REPEATS} times. Use + or * for that.")
    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex")).isinstance_python
    except (SchemaError, UnicodeError) as error:
        why = str(error).rpartition("rror: ")[2].rstrip(".")
        raise ToolError(f"The expression cannot be used: {why}. Correct it, or search for plain text.") from None
