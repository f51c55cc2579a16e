"""All that the commands print. Text is never read as markup, and never reaches the terminal as an escape.

It is also redacted, but for a model's reply, which the gate has dealt with.
"""

from __future__ import annotations

import io
import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, is_dataclass, replace
from typing import IO, Any, TextIO, TypeAlias, TypeVar, cast

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.text import Text

from lockgate.cli.documents import fields_of, to_json
from lockgate.core.errors import LockgateError
from lockgate.core.redaction.data import redact_data
from lockgate.core.redaction.known import redact
from lockgate.core.text import visible

T = TypeVar("T")

Span: TypeAlias = str | tuple[str, str]
"""Text, or text and its style."""

_MEASURE = 100


def one_line(text: str) -> str:
    """`text` with nothing hidden, and unable to start a line of its own."""
    return visible(redact(text)).replace("\n", "\\n").replace("\t", "\\t")


def on_one_line(value: T) -> T:
    """A report with `one_line` applied to all its text, so that only its own layout starts lines."""
    made: Any = value
    if isinstance(value, str):
        made = one_line(value)
    elif is_dataclass(value) and not isinstance(value, type):
        made = replace(value, **on_one_line(fields_of(value)))
    elif isinstance(value, dict):
        made = {key: on_one_line(item) for key, item in value.items()}
    elif isinstance(value, list | tuple):
        made = getattr(value, "_make", type(value))(map(on_one_line, value))
    return cast(T, made)


def _prose(text: str) -> str:
    """`text` with nothing hidden but the CR of a CRLF, whose LF may come with the next piece."""
    return visible(re.sub(r"\r(?=\n|\Z)", "", text), prose=True)


def count(number: int, noun: str) -> str:
    """A number with its noun, such as "2 threads"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class Channel:
    """One output stream. Writing never raises, so a reader who leaves cannot break a run in the middle."""

    def __init__(self, stream: TextIO) -> None:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
        self.stream, self.encoding = stream, stream.encoding
        self.fault: OSError | None = None
        self._is_line_open = False
        self._console = Console(file=cast(IO[str], self), markup=False, emoji=False, highlight=False)

    def write(self, text: str) -> None:
        """Send text as it is, at once."""
        try:
            self.stream.write(text)
            self.stream.flush()
        except OSError as error:
            self.fault = error
            # What is still buffered, and whatever the application prints, needs somewhere to go.
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), self.stream.fileno())

    def flush(self) -> None:
        """Part of being a file. `write` has done it already."""

    def isatty(self) -> bool:
        """Whether this is a terminal."""
        return self.stream.isatty()

    def check(self) -> None:
        """Raise if output was lost, other than to a reader who wanted no more."""
        if self.fault and not isinstance(self.fault, BrokenPipeError):
            raise LockgateError(
                f"Cannot write the output: {self.fault.strerror}. Free some space, or send it elsewhere. "
                "What ran is recorded; see `lockgate threads list`."
            )

    def pour(self, text: str) -> None:
        """Add a piece of a model's reply."""
        if text := _prose(text):
            self.write(text)
            self._is_line_open = not text.endswith("\n")

    def end_line(self) -> None:
        """Finish the line that `pour` left open."""
        if self._is_line_open:
            self.pour("\n")

    def line(self, *spans: Span) -> None:
        """Print one line, whole and unwrapped, so that it can be copied or searched."""
        self._console.print(_styled(spans), soft_wrap=True)

    def lines(self, text: str) -> None:
        """Print each line of a text as `line` does."""
        self.write("".join(f"{one_line(line)}\n" for line in text.split("\n")))

    def glance(self, *spans: Span) -> None:
        """Print one line, cut to the width of the screen."""
        text, width = _styled(spans), self._console.width
        if text.cell_len > width:
            text.truncate(width - 3)
            text.append("...", "dim")
        self._console.print(text, soft_wrap=True)

    def paragraph(self, *spans: Span, indent: int = 0) -> None:
        """Print text, wrapped to a width that is easy to read."""
        for line in _styled(spans).wrap(self._console, min(self._console.width, _MEASURE) - indent):
            line.rstrip()
            self._console.print(" " * indent, line, sep="", soft_wrap=True)

    def block(self, text: str, indent: int) -> None:
        """Print text of several lines. All are indented, so that none can pass for a heading."""
        for line in _prose(redact(text)).split("\n"):
            self.write(f"{' ' * indent}{line}\n")

    def table(self, heading: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        """Print aligned columns, one row a line, with nothing cut."""
        cells = [[one_line(cell) for cell in row] for row in (heading, *rows)]
        widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
        for number, row in enumerate(cells):
            padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
            self.line(("  ".join(padded).rstrip(), "" if number else "dim"))

    def show(self, renderable: RenderableType) -> None:
        """Print something whose text has been made safe already."""
        self._console.print(renderable)

    def json(self, value: object) -> None:
        """Print one JSON document on one line, in ASCII."""
        self.write(json.dumps(redact_data(to_json(value))) + "\n")


@dataclass
class Screen:
    """`out` takes what was asked for, and `err` all that is said about it."""

    out: Channel
    err: Channel

    @classmethod
    def standard(cls) -> Screen:
        """The process's own streams."""
        for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
            if getattr(sys, name) is None:  # The process was started with it closed.
                setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode, closefd=False))
        return cls(Channel(sys.stdout), Channel(sys.stderr))

    def reserve_stdout(self) -> None:
        """Keep stdout for `out` alone. From now on, what the application or its children print goes to stderr."""
        sys.stdout.flush()
        descriptor = sys.stdout.fileno()
        self.out = Channel(os.fdopen(os.dup(descriptor), "w", closefd=False))
        os.dup2(sys.stderr.fileno(), descriptor)
        sys.stdout = sys.stderr

    def error(self, message: str) -> None:
        """Print an error, always on one line."""
        self.out.end_line()
        self.err.line(("error: ", "bold red"), message)


def _styled(spans: Iterable[Span]) -> Text:
    pairs = ((span, "") if isinstance(span, str) else span for span in spans)
    return Text.assemble(*((one_line(text), style) for text, style in pairs))
