"""What files say, for an input that wants text, a message or a table. A run reads each file once."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from lockgate.core import attachments
from lockgate.core.attachments import Attachment
from lockgate.core.errors import ToolError, UsageError
from lockgate.core.messages import Message
from lockgate.core.text import show_value
from lockgate.flows import values
from lockgate.flows.host import MAX_FILE_BYTES
from lockgate.flows.reading import MAX_BYTES as MAX_JSON_BYTES
from lockgate.flows.reading import read_json
from lockgate.flows.values import Data, File, Files, Kind, Table
from lockgate.memory.readers import Document, FileTooLarge, ReadLimits, Section, UnreadableFile, read_document
from lockgate.memory.readers.characters import decode
from lockgate.memory.readers.reading import Reading
from lockgate.toolbox.caps import MAX_CHARS

if TYPE_CHECKING:
    from lockgate.flows.step import Step

T = TypeVar("T")

LIMITS = ReadLimits(file_bytes=MAX_FILE_BYTES, characters=values.MAX_CHARS, cells=values.MAX_CELLS)

_ATTACHED = "attachment:"
_JSON_LINES = (".jsonl", ".ndjson")
_OVERHEAD = 50
"""What a section or a cell counts for in memory, beside its characters."""


def attached(attachment: Attachment) -> File:
    """A reference to an attachment, which holds within its conversation."""
    digest = hashlib.sha256(attachment.data).hexdigest()
    name = attachment.name or f"attachment-{digest[:8]}"
    return File(f"{_ATTACHED}{digest[:16]}:{' '.join(name.split())}", name, len(attachment.data), digest)


def as_attachment(data: bytes, name: str) -> Attachment:
    """A person's file for a message. One that no model takes, such as a Word file, goes as its text, in NAME.txt."""
    try:
        return Attachment(data, name)
    except UsageError:
        if not 0 < len(data) <= attachments.MAX_BYTES:
            raise
    return Attachment(read_document(data, name, limits=LIMITS).text.encode(), f"{name}.txt")


def find(ref: str, step: Step) -> File:
    """The file that a reference names: an attachment of the conversation, or one of the host's."""
    return attached(_attachment(ref, step)) if ref.startswith(_ATTACHED) else step.host.files.find(step.user, ref)


def opened(file: File, step: Step) -> Document | Attachment:
    """A file's text or, if it is one, the image."""
    return _once("read", file, step, lambda: _open(file, step))


def document(file: File, step: Step) -> Document:
    """A file's text."""
    if isinstance(found := opened(file, step), Attachment):
        said = "is an image, and has no text to read. Connect the files straight to the input of a model or an agent."
        raise ToolError(f"{show_value(file.name)} {said}")
    return found


def contents(files: Files, kind: Kind, step: Step) -> Any:
    """Files as a value of another kind. In a message, images are attachments.

    As a table they are their `rows`, and each row that has no such columns also gets `text`, `source` and `where`.
    """
    if kind == "table":
        return [row | _missing(row, file, section) for file in files for row, section in _rows(file, step)]
    if kind == "data":
        return values.as_data(_json(files[0], step) if len(files) == 1 and _is_json(files[0]) else rows(files, step))
    parts = [(opened if kind == "message" else document)(file, step) for file in files]
    text = values.joined((part.text for part in parts if isinstance(part, Document)), "\n\n")
    images = tuple(part for part in parts if isinstance(part, Attachment))
    return Message("user", text, attachments=images) if kind == "message" else text


def converted(value: Any, kind: Kind, step: Step) -> Any:
    """Any value as one of this kind, files too."""
    is_read = values.is_files(value) and kind not in ("files", "any")
    return contents(value, kind, step) if is_read else values.convert(value, kind)


def part_of(text: str, part: int) -> str:
    """As much of a long text as a model gets at once. The parts are numbered from 1."""
    if part > (parts := -(-len(text) // MAX_CHARS)):
        raise ToolError(f"There is no part {part}. The last is {parts}.")
    return text[(part - 1) * MAX_CHARS : part * MAX_CHARS] + (f"\n[Part {part} of {parts}.]" if parts > 1 else "")


def rows(files: Files, step: Step) -> Table:
    """The rows of CSV, Excel and JSON files, with their own columns alone, and the `passages` of other files."""
    return [row for file in files for row, _ in _rows(file, step)]


def passages(files: Files, step: Step) -> Table:
    """All the text of files, with a row for each section: `text`, `source` and `where`."""
    return [_passage(file, section) for file in files for section in document(file, step).sections]


def _once(what: str, file: File, step: Step, make: Callable[[], tuple[T, int]]) -> T:
    """A value that is made from a file, and kept in memory with the run's other large ones."""
    large, key = step.stage.large, f"{what}:{file.digest}:{file.name}:{file.options}"
    if key not in large:
        large[key] = make()
        step.stage.holdings.check()
    value: T = large[key][0]
    return value


def _open(file: File, step: Step) -> tuple[Document | Attachment, int]:
    if _is_image(data := _bytes(file, step)):
        return Attachment(data, file.name), len(data)
    try:
        read = read_document(data, file.name, limits=LIMITS, **file.options)
    except FileTooLarge as error:
        raise ToolError(f"{str(error).rpartition(', or raise')[0]}.") from None  # A flow cannot raise a limit.
    except UnreadableFile as error:
        raise ToolError(str(error)) from None
    return read, sum(len(s.text) + _OVERHEAD * (1 + len(s.cells.values if s.cells else ())) for s in read.sections)


def _bytes(file: File, step: Step) -> bytes:
    is_attached = file.ref.startswith(_ATTACHED)
    return _attachment(file.ref, step).data if is_attached else step.host.files.read(step.user, file)


def _is_image(data: bytes) -> bool:
    with suppress(UsageError):
        return Attachment(data[:100]).is_image
    return False


def _attachment(ref: str, step: Step) -> Attachment:
    for message in reversed([*step.stage.history, *filter(None, [step.stage.message])]):
        for attachment in message.attachments:
            if attached(attachment).ref == ref:
                return attachment
    raise ToolError("That attachment is not in this conversation. Connect the chat input's own message.")


def _rows(file: File, step: Step) -> Iterator[tuple[Data, Section]]:
    if _is_json(file):
        for number, row in enumerate(values.as_table(values.unwrapped(_json(file, step))), 1):
            yield row, Section(values.as_cell(row), f"item {number}")
    elif (sections := document(file, step).sections)[0].cells is None:
        yield from ((_passage(file, section), section) for section in sections)
    else:
        yield from _records(file, sections)


def _records(file: File, sections: Sequence[Section]) -> Iterator[tuple[Data, Section]]:
    """The rows of each table in a spreadsheet. Each has all of its table's columns."""
    tables: dict[int, list[tuple[Mapping[int, str], Section]]] = {}
    headers: dict[int, Mapping[int, str]] = {}
    for section in sections:
        if section.cells and section.cells.values:
            headers[id(section.cells.names)] = section.cells.names
            tables.setdefault(id(section.cells.names), []).append((section.cells.values, section))
    size = 0
    for key, table in tables.items():
        columns = _columns(headers[key], {column for cells, _ in table for column in cells})
        if (size := size + len(columns) * len(table)) > LIMITS.cells:
            raise ToolError(f"As a table, {show_value(file.name)} has more than {LIMITS.cells:,} cells. Split it.")
        for cells, section in table:
            yield {name: cells.get(column, "") for name, column in columns.items()}, section


def _columns(header: Mapping[int, str], filled: set[int]) -> dict[str, int]:
    """Columns by name. One that has none, or the name of another, goes by its number."""
    columns: dict[str, int] = {}
    for column in sorted(filled.union(header)):
        name = header.get(column) or f"column {column + 1}"
        while name in columns:
            name += f" ({column + 1})"
        columns[name] = column
    return columns


def _passage(file: File, section: Section) -> Data:
    return {"text": section.text, "source": file.name, "where": section.where}


def _missing(row: Data, file: File, section: Section) -> Data:
    return {name: value for name, value in _passage(file, section).items() if name not in row}


def _is_json(file: File) -> bool:
    return file.name.lower().endswith((".json", *_JSON_LINES))


def _json(file: File, step: Step) -> Any:
    def parse() -> tuple[Any, int]:
        name = show_value(file.name)
        if file.size > MAX_JSON_BYTES:
            raise ToolError(f"{name} is over the limit of {MAX_JSON_BYTES:,} bytes for JSON. Split it, or use CSV.")
        text = decode(_bytes(file, step), Reading(file.name, LIMITS, **file.options))
        if not file.name.lower().endswith(_JSON_LINES):
            return read_json(text, name), file.size
        lines = enumerate(re.split(r"\r\n?|\n", text), 1)
        return [read_json(line, f"Line {at} of {name}") for at, line in lines if line.strip()], file.size

    return _once("json", file, step, parse)
