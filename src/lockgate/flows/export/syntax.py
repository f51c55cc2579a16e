"""Spells values, comments and names as Python. Whatever a flow's text holds, it stays within what it is spelled as."""

from __future__ import annotations

import builtins
import keyword
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

WIDTH = 88
INDENT = "    "

_SHORT = 60
_UNUSUAL = re.compile(r"[^ -~\n]")
_WORD = re.compile(r"(?:\\x\w\w|\\u\w{4}|\\U\w{8}|\\.|[^ ]){1,40} ?| ")
_PLAIN_WORD = re.compile(r"[^ ]{1,30} ?| ")
_ENDS_LITERAL = re.compile(r'"(?=""|"?\Z)')
# Linters obey such comments, and `uv run` installs the packages that a `# /// script` block names.
_DIRECTIVE = re.compile(r"(?i)#[ !]*+(?=///|noqa|(?:ruff|flake8|isort|fmt|yapf|type|mypy|pyright) *:)")


class Brackets(NamedTuple):
    """Items between brackets: all on one line if they fit, and else each on its own."""

    opening: str
    items: Sequence[Source]
    closing: str
    comma: str = ","


Source: TypeAlias = str | Brackets


def around(before: str, source: Source, after: str = "") -> Source:
    """`source` with more on either side."""
    if isinstance(source, str):
        return before + source + after
    return source._replace(opening=before + source.opening, closing=source.closing + after)


def written(source: Source, indent: str = "") -> str:
    """The lines of a statement, without the last one's end."""
    line = indent + _flat(source)
    if isinstance(source, str) or not source.items or ("\n" not in line and _width(line) <= WIDTH):
        return line
    items = (written(around("", item, source.comma), indent + INDENT) for item in source.items)
    return "\n".join([indent + source.opening, *items, indent + source.closing])


def call(function: str, *positional: Source, named: Mapping[str, Source] | None = None) -> Source:
    """A call. The arguments whose names Python would refuse, or read as others, go in a dict."""
    plain: list[Source] = []
    odd: list[Source] = []
    for name, value in (named or {}).items():
        if name.isascii() and name.isidentifier() and not keyword.iskeyword(name) and name != "__debug__":
            plain.append(around(f"{name}=", value))
        else:
            odd.append(around(f"{quoted(name)}: ", value))
    return Brackets(f"{function}(", [*positional, *plain, *([Brackets("**{", odd, "}")] if odd else [])], ")")


def literal(value: Any) -> Source:
    """A JSON value."""
    if isinstance(value, dict):
        return Brackets("{", [around(f"{quoted(key)}: ", literal(item)) for key, item in value.items()], "}")
    if isinstance(value, list):
        return Brackets("[", [literal(item) for item in value], "]")
    if not isinstance(value, str):
        return repr(value)
    if _width(value) <= _SHORT + 12:
        return quoted(value)
    lines = (part for line in value.splitlines(keepends=True) for part in _wrapped(line, _SHORT, _PLAIN_WORD))
    return Brackets("(", [quoted(line) for line in lines], ")", comma="")


def long_text(text: str) -> str:
    """Text on lines of its own, as it would be read."""
    return f'"""\\\n{_paragraphs(text)}"""'


def is_long(value: Any) -> bool:
    """Whether a value is text that reads better on lines of its own."""
    return isinstance(value, str) and (len(value) > _SHORT or "\n" in value.strip())


def quoted(text: str) -> str:
    """Text, on one line."""
    escaped = _shown(text.replace("\\", "\\\\")).replace("\n", "\\n")
    return f"'{escaped}'" if '"' in text and "'" not in text else '"' + escaped.replace('"', '\\"') + '"'


def docstring(paragraphs: Iterable[str]) -> str:
    """A docstring of those paragraphs that are not empty."""
    text = "\n\n".join(filter(None, map(str.strip, paragraphs)))
    return '"""' + _paragraphs(text + "\n") + '"""'


def comment(text: str) -> list[str]:
    """Text as the lines of a comment."""
    lines = (_shown(line.expandtabs(4).rstrip()) for line in text.strip("\r\n").splitlines())
    return [_DIRECTIVE.sub(r"\g<0>\\", f"# {part}".rstrip()) for line in lines for part in _wrapped(line)]


class Names:
    """Gives out a module's names, each once. None is a keyword or a builtin."""

    def __init__(self, *reserved: str) -> None:
        self._taken = {*keyword.kwlist, *dir(builtins), "l", "I", "O", *reserved}
        self._tries = Counter[str]()

    def exactly(self, wanted: str) -> str:
        """An identifier, with a number after it if it is taken."""
        name = wanted
        while name in self._taken:
            self._tries[wanted] += 1
            name = f"{wanted}_{self._tries[wanted] + 1}"
        self._taken.add(name)
        return name

    def variable(self, *words: str) -> str:
        """A name in lower case, made from any text."""
        return self.exactly(_snake(words))

    def constant(self, *words: str) -> str:
        """One in upper case."""
        return self.exactly(_snake(words).upper())

    def is_free(self, word: str) -> bool:
        """Whether `variable` would give this word no number."""
        return _snake([word]) not in self._taken


def _snake(words: Iterable[str]) -> str:
    parts = (part for word in words for part in re.findall(r"[A-Z]*[a-z0-9]+|[A-Z]+", word[:24]))
    name = "_".join(parts).lower()
    return name if name[:1].isalpha() else f"node_{name}".rstrip("_")


def _flat(source: Source) -> str:
    if isinstance(source, str):
        return source
    return source.opening + f"{source.comma} ".join(map(_flat, source.items)) + source.closing


def _paragraphs(text: str) -> str:
    """Text as it goes between triple quotes."""
    escaped = _ENDS_LITERAL.sub(r'\\"', _shown(text.replace("\\", "\\\\")))
    escaped = escaped.replace(" \n", "\\x20\n").replace("# ///", "# \\x2f//")
    return "\n".join("\\\n".join(_wrapped(line)) for line in escaped.split("\n"))


def _shown(text: str) -> str:
    """Text with an escape for each character that cannot be seen, but for the end of a line."""
    return _UNUSUAL.sub(lambda found: found[0] if found[0].isprintable() else ascii(found[0])[1:-1], text)


def _wrapped(line: str, most: int = WIDTH - 3, words: re.Pattern[str] = _WORD) -> Iterator[str]:
    """The parts of a line, cut after spaces where it has some, and never within an escape."""
    part, width = "", 0
    for word in [line] if _width(line) <= most else words.findall(line):
        if part and width + _width(word) > most:
            yield part
            part, width = "", 0
        part, width = part + word, width + _width(word)
    yield part


def _width(text: str) -> int:
    return len(text) + (0 if text.isascii() else sum(unicodedata.east_asian_width(char) in "WF" for char in text))
