"""Finds lines in files. Expressions go to Rust's engine, which Pydantic brings, and which never backtracks."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable, Iterator

from lockgate.core.errors import ToolError
from lockgate.toolbox.files.calling import checkpoint
from lockgate.toolbox.files.paths import Parts, shown
from lockgate.toolbox.files.reading import entries, file_at, gathered, text_of
from lockgate.toolbox.files.text import Text
from lockgate.toolbox.files.tree import Tree, kind_of

_MAX_PATTERN = 300
_MAX_REPEATS = 1000
# A match costs the length of the text times the size of the expression, and cannot be stopped. So both are bounded.
_PIECE, _OVERLAP = 1000, _MAX_PATTERN


class Search:
    """One search. `skipped` counts the files that were binary, too large or unreadable."""

    def __init__(self, tree: Tree, pattern: str, *, regex: bool, ignore_case: bool, legacy: str | None) -> None:
        if not 0 < len(pattern) <= _MAX_PATTERN or "\n" in pattern:
            raise ToolError(f"pattern must be one line, of 1 to {_MAX_PATTERN} characters.")
        pattern = unicodedata.normalize("NFC", pattern)
        self._tree, self._legacy, self.skipped = tree, legacy, 0
        self._literal = None if regex else re.compile(re.escape(pattern), re.IGNORECASE if ignore_case else 0)
        self._matches = self._literal.search if self._literal else _compiled(f"{'(?i)' * ignore_case}{pattern}")

    def report(self, top: Parts, glob: str, limit: int) -> str:
        """The matching lines of a file, or of the files below a folder."""
        found = gathered(self._hits(top, glob), limit, "Narrow it with pattern, path or glob.") or "[No line matches.]"
        note = f"\n[Files not searched, as they are binary, too large or unreadable: {self.skipped:,}.]"
        return found + note * bool(self.skipped)

    def _hits(self, top: Parts, glob: str) -> Iterator[str]:
        if (status := self._tree.status(top)) and kind_of(status) != "folder":
            yield from self._in_file(top, file_at(self._tree, top).data)
            return
        for found in entries(self._tree, top, glob or "*"):
            if found.kind == "hard link":
                self.skipped += 1
            elif found.kind == "file":
                try:
                    data = self._tree.load(found).data
                except ToolError:
                    self.skipped += 1
                else:
                    yield from self._in_file(found.parts, data)

    def _in_file(self, parts: Parts, data: bytes) -> Iterator[str]:
        if (text := text_of(data, self._legacy)) is None:
            self.skipped += 1
        elif self._literal is None or self._literal.search(unicodedata.normalize("NFC", text.plain)):
            yield from (f"{shown(parts)}:{number}: {line}" for number, line in self._lines(text))

    def _lines(self, text: Text) -> Iterator[tuple[int, str]]:
        """Secrets are out of the text first, or a model could spell one out by what matches."""
        lines = unicodedata.normalize("NFC", text.for_model).removesuffix("\n").split("\n")
        for number, line in enumerate(lines, 1):
            for start in range(0, max(len(line) - _OVERLAP, 1), _PIECE - _OVERLAP):
                checkpoint()
                # The marks of a cut also keep `^` and `$` from matching there.
                piece = "…" * bool(start) + line[start : start + _PIECE] + "…" * (start + _PIECE < len(line))
                if self._matches(piece):
                    yield number, piece
                    break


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
