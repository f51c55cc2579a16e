"""A file's text, and how to write other text back in the same encoding and with the same line ends."""

from __future__ import annotations

import codecs
import re
import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from lockgate.core.errors import MissingExtra, ToolError
from lockgate.core.redaction.known import redactor
from lockgate.core.redaction.redactor import marker, marker_in

# UTF-32 comes first, since its little-endian mark starts with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_LINE_END = re.compile(r"\r\n?|\n")
_NOT_TEXT = re.compile("[\0-\x08\x0e-\x1a\x1c-\x1f\udc80-\udcff]+")
_BOM = "\ufeff"
_SAMPLE_BYTES = 200_000


@dataclass(frozen=True)
class Text:
    """`raw` is the text as it is stored, less any byte order mark. Bytes that do not decode are lone surrogates."""

    raw: str
    encoding: str = "utf-8"
    bom: str = ""
    is_guess: bool = False

    @cached_property
    def plain(self) -> str:
        """The text with `\\n` for every line end."""
        return with_newline(self.raw, "\n")

    @cached_property
    def for_model(self) -> str:
        """`plain` with no secret in it. That comes before any cut, which could leave part of one unrecognised."""
        text = masked(self.plain, _marking)
        return re.sub("[\ud800-\udfff]", "\ufffd", text)

    @cached_property
    def for_code(self) -> str:
        """`raw` with no secret in it, and each line at its number."""
        # Secrets are known with `\n` for their line ends, so a file that holds one is given with those.
        return masked(self.raw if self.findable == self.plain else self.plain, _marking)

    @cached_property
    def findable(self) -> str:
        """`plain` with NULs over its secrets, so that a model cannot spell one out by which edits would work."""
        return masked(self.plain, lambda secret, _: "\0" * len(secret))

    def rewritten(self, content: str) -> bytes:
        """The file with `content` as all its text."""
        self._check(content)
        return self._encoded(self._with_own_line_ends(content.removeprefix(self.bom)))

    def edited(self, old: str, new: str, *, everywhere: bool) -> bytes:
        """The file with `new` in the place of `old`. Every other byte stays as it is."""
        self._check(old + new)
        old, starts = self._find(with_newline(old, "\n"), everywhere)
        # Each CRLF is one character shorter in `plain`, where the places were found.
        pairs = [found.start() - index for index, found in enumerate(re.finditer("\r\n", self.raw))]
        pieces, at, new = [], 0, self._with_own_line_ends(new)
        for start in starts:
            pieces += [self.raw[at : start + bisect_left(pairs, start)], new]
            at = start + len(old) + bisect_left(pairs, start + len(old))
        return self._encoded("".join([*pieces, self.raw[at:]]))

    def _find(self, old: str, everywhere: bool) -> tuple[str, list[int]]:
        if not old:
            raise ToolError("old is empty. Give the text to replace, with enough around it to be found only once.")
        # A model cannot see whether an accent is a character of its own, as macOS often stores it.
        spellings = (old, unicodedata.normalize("NFC", old), unicodedata.normalize("NFD", old))
        if not (found := next((one for one in spellings if one in self.findable), None)):
            is_near = "".join(old.split()) in "".join(self.findable.split())
            hint = "It is there with other white space, such as tabs or no-break spaces. " if is_near else ""
            raise ToolError(f"The old text is not in the file. {hint}Read the file, and copy the text exactly.")
        if not everywhere and self.findable.find(found) != self.findable.rfind(found):
            raise ToolError("The old text is in the file more than once. Add what is around it, or set replace_all.")
        return found, [match.start() for match in re.finditer(re.escape(found), self.findable)]

    def _with_own_line_ends(self, text: str) -> str:
        ends = Counter(_LINE_END.findall(self.raw))
        if not ends or (len(ends) > 1 and "\r" in text):  # Code that read a file of mixed ends gives them back.
            return text
        return with_newline(text, ends.most_common(1)[0][0])

    def _check(self, written: str) -> None:
        if "\0" in written:
            raise ToolError("Text cannot hold a NUL character. Leave it out.")
        if (found := marker_in(written)) and found not in self.raw and self.findable != self.plain:
            raise ToolError(f"{found} stands for a secret, which this would destroy. Edit only the text around it.")

    def _encoded(self, raw: str) -> bytes:
        try:
            return (self.bom + raw).encode(self.encoding, "surrogateescape")
        except UnicodeEncodeError as error:
            odd = error.object[error.start]
            raise ToolError(f"The file is in {self.encoding}, which has no {odd!r}. Write it another way.") from None


def decoded(data: bytes, legacy: str | None = None) -> Text | None:
    """A file's text, or None if it is binary. `legacy` is the encoding of files that are not in Unicode."""
    encoding = next((name for mark, name in _MARKS.items() if data.startswith(mark)), None)
    is_certain = encoding is not None or _is_utf8(data)
    encoding = (encoding or "utf-8") if is_certain else legacy or _guessed(data)
    if encoding is None:
        return None
    try:
        raw = data.decode(encoding, "surrogateescape")
    except UnicodeError:
        return None
    bom = _BOM if raw.startswith(_BOM) else ""
    if is_binary(raw) if is_certain else "\0" in raw:
        return None
    return Text(raw[len(bom) :], encoding, bom, is_guess=not (is_certain or legacy))


def is_binary(text: str) -> bool:
    """A few odd bytes do not make a file binary: logs have stray NULs, and a script still runs with one."""
    return "\0" in text and len(_NOT_TEXT.sub("", text)) < len(text) * 0.9


def masked(text: str, mask: Callable[[str, str], str]) -> str:
    """`text` with `mask(secret, name)` in the place of each secret."""
    pieces, at = [], 0
    for start, end, name in redactor().spans(text):
        pieces += [text[at:start], mask(text[start:end], name)]
        at = end
    return "".join([*pieces, text[at:]])


def with_newline(text: str, newline: str) -> str:
    """`text` with one kind of line end."""
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n", newline)


def lines_in(text: str) -> list[str]:
    """The lines, with their ends. Unlike `splitlines`, it numbers them as editors and compilers do."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _marking(secret: str, name: str) -> str:
    return marker(name) + "\n" * secret.count("\n")


def _is_utf8(data: bytes) -> bool:
    try:
        return not is_binary(data.decode())
    except UnicodeError:
        return False


def _guessed(data: bytes) -> str | None:
    from lockgate.memory.readers.characters import detect

    start = max(0, len(re.match(rb"[\x01-\x7f]*", data)[0]) - 1000) // 4 * 4  # type: ignore[index]
    try:
        found = detect(data[start : start + _SAMPLE_BYTES])
    except MissingExtra:
        found = "cp1252"
    return found and codecs.lookup(found).name
