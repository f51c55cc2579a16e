"""What travels along an edge, and which kinds of it stand in for which.

text      str                   fits a message
message   Message               text with attachments; fits text
data      a JSON object         fits text, as JSON, and a table, as one row
table     a list of those       fits text, as Markdown
files     a list of `File`      fits text and a table, as what the files say
any       one of those          is tried, when the flow runs, as whatever it is given to

A model, embeddings and tools are no values: one node offers them, and another uses them.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Final, Literal, TypeAlias, TypeVar

from lockgate.core.errors import ToolError
from lockgate.core.messages import Message
from lockgate.flows.reading import read_json
from lockgate.gate.scope import current

T = TypeVar("T")

Kind: TypeAlias = Literal["text", "message", "data", "table", "files", "any", "model", "embeddings", "tools"]
Data: TypeAlias = dict[str, Any]
"""The annotation of a port that carries a JSON object."""
Table: TypeAlias = list[dict[str, Any]]
"""The annotation of a port that carries a list of JSON objects."""

OFFERED: Final = frozenset(("model", "embeddings", "tools"))
MAX_CHARS = 200_000_000
MAX_ROWS, MAX_CELLS = 1_000_000, 5_000_000

_FITS: dict[str, tuple[str, ...]] = {
    "text": ("message",),
    "message": ("text",),
    "data": ("text", "message", "table"),
    "table": ("text", "message"),
    "files": ("text", "message", "table"),
}
_FENCED = re.compile(r"```[\w-]*\r?\n(.*)```", re.DOTALL)
_RULE = re.compile(r"\|?(?>(?>(?:\s*+:?-++:?\s*+\|){1,256})+)\s*+:?-*+:?")
_BAR = re.compile(r"(?<!\\)\|")
_JSON = json.JSONEncoder(ensure_ascii=False, indent=2, default=str)
_BETWEEN_LOOKS = 256


@dataclass(frozen=True, slots=True)
class File:
    """A file that a run has been let read. It travels as this reference, and never as its bytes.

    `options` say how it is read, and `notes` what was guessed or left out in reading it.
    """

    ref: str
    name: str
    size: int
    digest: str
    options: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)
    notes: list[str] = field(default_factory=list, compare=False, repr=False)


Files: TypeAlias = list[File]
"""The annotation of a port that carries files."""


def fits(given: Kind, wanted: Kind) -> bool:
    """Whether an output of one kind may be connected to an input of another."""
    if given in OFFERED or wanted in OFFERED:
        return given == wanted
    return given == wanted or "any" in (given, wanted) or wanted in _FITS[given]


def is_files(value: Any) -> bool:
    """Whether a value is of the kind `files`."""
    return isinstance(value, list) and bool(value) and isinstance(value[0], File)


def convert(value: Any, kind: Kind) -> Any:
    """A value as one of this kind. Raises `ToolError` if it cannot be."""
    match kind:
        case "text":
            return as_text(value)
        case "message":
            return value if isinstance(value, Message) else Message("user", as_text(value))
        case "data":
            return as_data(value)
        case "table":
            return as_table(value)
    return value


def merge(values: Sequence[Any], kind: Kind) -> Any:
    """One value from all that reach an input, which are of its kind already."""
    if len(values) == 1:
        return values[0]
    if kind == "any" and any(map(is_files, values)):
        if not all(is_files(value) or value == [] for value in values):
            raise ToolError("One of its inputs gets both files and other values. Put a convert node after the files.")
    elif kind == "any":
        kinds = {"table" if isinstance(v, list) else "data" if isinstance(v, dict) else "text" for v in values}
        kind = "text" if "text" in kinds else "table"
        values = [convert(value, kind) for value in values]
    match kind:
        case "text":
            return joined(values, "\n\n")
        case "message":
            attachments = tuple(attachment for message in values for attachment in message.attachments)
            return Message("user", joined([message.content for message in values], "\n\n"), attachments=attachments)
        case "data":
            return {key: item for data in values for key, item in data.items()}
    items = (item for value in values for item in value)
    return stacked(items) if kind == "table" else list(_counted(items))


def stacked(rows: Iterable[Data]) -> Table:
    """A table, within the limits. A node that repeats or widens rows could otherwise use up the memory."""
    table, cells = [], 0
    for row in _counted(rows):
        if (cells := cells + len(row)) > MAX_CELLS:
            raise _too_large(MAX_CELLS, "cells")
        table.append(row)
    if size_of(table, MAX_CHARS) > MAX_CHARS:
        raise _too_large(MAX_CHARS, "characters")
    return table


def joined(texts: Iterable[str], separator: str = "") -> str:
    """`separator.join`, within the limit. A few nodes that each double a text could otherwise use up the memory."""
    parts, length = [], 0
    for text in _heeding(texts):
        if (length := length + len(text) + len(separator)) > MAX_CHARS:
            raise _too_large(MAX_CHARS, "characters")
        parts.append(text)
    return separator.join(parts)


def as_text(value: Any) -> str:
    """Text as it is, a table as Markdown, and other data as JSON."""
    if isinstance(value, str):
        return value
    if isinstance(value, Message):
        return value.content
    if is_files(value):  # What they say takes a run to read. See `documents.contents`.
        return "\n".join(file.name for file in value)
    if isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
        return _markdown(value)
    return "" if value is None or value == [] else joined(_JSON.iterencode(value))


def as_cell(value: Any) -> str:
    """One value of a row or of data, as text."""
    if isinstance(value, str):
        return value
    return "" if value is None else json.dumps(value, ensure_ascii=False, default=str)


def as_data(value: Any) -> Data:
    """Data as it is, a table under `rows`, and text under `text`."""
    if isinstance(value, dict):
        return value
    if isinstance(value, list):
        return {"rows": value}
    return {"text": as_text(value)} if isinstance(value, str | Message) else {"value": value}


def as_table(value: Any) -> Table:
    """A list with a row for each item, and anything else as one row."""
    if isinstance(value, list):
        return value if all(isinstance(row, dict) for row in value) else [as_data(item) for item in value]
    return [as_data(value)]


def unwrapped(value: Any) -> Any:
    """The list in data that has nothing else, as in `{"rows": […]}`. Any other value is itself."""
    is_wrapper = isinstance(value, dict) and [*map(type, value.values())] == [list]
    return next(iter(value.values())) if is_wrapper else value


def parse_markdown(text: str) -> list[list[str]]:
    """The cells of a Markdown table, the header first. Empty if the text is not one."""
    head, *lines = (line.strip() for line in text.strip().split("\n"))
    if not (lines and _RULE.fullmatch(lines[0])):
        return []
    rows = (_BAR.split(line.removeprefix("|")) for line in (head, *lines[1:]))
    return [[cell.strip().replace("\\|", "|") for cell in (row if row[-1] else row[:-1])] for row in rows]


def parse_json(text: str) -> Any:
    """The JSON in a text, which a model may have put in a code fence. Raises `ValueError`."""
    fenced = _FENCED.fullmatch(text := text.strip())
    return read_json(fenced[1] if fenced else text, "The text")


def size_of(value: Any, enough: int) -> int:
    """About how many characters a value has. Counting stops once it is past `enough`."""
    size, rest = 0, [value]
    for _ in _heeding(count()):
        if not rest or size > enough:
            break
        part = rest.pop()
        if isinstance(part, str):
            size += len(part)
        elif isinstance(part, dict):
            rest += [*part, *part.values()]
        elif isinstance(part, list):
            rest += part
        elif isinstance(part, Message):
            size += len(part.content) + sum(len(attachment.data) for attachment in part.attachments)
        elif isinstance(part, File):
            size += part.size
        size += 2
    return size


def _markdown(rows: Table) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))

    def line(cells: Iterable[Any]) -> str:
        texts = (as_cell(cell).replace("|", "\\|").replace("\r\n", " ").replace("\n", " ") for cell in cells)
        return f"| {joined(texts, ' | ')} |"

    body = joined((line(row.get(column) for column in columns) for row in rows), "\n")
    return f"{line(columns)}\n|{'---|' * len(columns)}\n{body}"


def _heeding(items: Iterable[T]) -> Iterator[T]:
    """The items, until the run is stopped or out of time. Lockgate's own code is never interrupted, so it must look."""
    for number, item in enumerate(items, 1):
        if not number % _BETWEEN_LOOKS and (scope := current.get()):
            scope.check()
            scope.account.seconds_left()
        yield item


def _counted(rows: Iterable[T]) -> Iterator[T]:
    for number, row in enumerate(_heeding(rows)):
        if number == MAX_ROWS:
            raise _too_large(MAX_ROWS, "rows")
        yield row


def _too_large(limit: int, unit: str) -> ToolError:
    return ToolError(f"A value would be over the limit of {limit:,} {unit}. Work on less at once.")
