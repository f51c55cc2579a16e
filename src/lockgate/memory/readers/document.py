"""What reading a file gives, the limits on it, and the errors that end it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import NamedTuple

from lockgate.core.counts import checked_count
from lockgate.core.errors import LockgateError


class UnreadableFile(LockgateError, ValueError):
    """A file cannot be turned into text."""


class FileTooLarge(UnreadableFile):
    """A file is over one of the `ReadLimits`."""


class Cells(NamedTuple):
    """A row of a sheet: the `names` of its table's columns, and its filled `values`, both by column from 0.

    A row that is no record, such as a title above the table, has neither.
    """

    names: Mapping[int, str]
    values: Mapping[int, str]


@dataclass(frozen=True, slots=True)
class Section:
    """A run of text. `where` finds it in the file: "page 3", "sheet Q1, row 14" or "Returns > Refunds"."""

    text: str
    where: str
    cells: Cells | None = field(default=None, compare=False, repr=False)
    """:meta private:"""


@dataclass(frozen=True, slots=True)
class Document:
    """A file's text, as `read_document` gives it."""

    title: str
    """The one that the file states, else its name."""
    sections: tuple[Section, ...]
    notes: tuple[str, ...] = ()
    """What was guessed or left out, and how to change that. Show them to whoever gave you the file."""

    @property
    def text(self) -> str:
        """All the sections as one text."""
        return "\n\n".join(section.text for section in self.sections)


@dataclass(frozen=True, slots=True, kw_only=True)
class ReadLimits:
    """The most that one file may hold. A file over a limit raises `FileTooLarge`: none is read in part."""

    file_bytes: int = 100_000_000
    unzipped_bytes: int = 100_000_000
    """Of the parts of a DOCX or XLSX file that are read, counted before they are unpacked. Pictures are not read."""
    characters: int = 50_000_000
    """Of the text, with the column names in each row."""
    pages: int = 5_000
    """Of a PDF."""
    cells: int = 1_000_000
    """The filled ones in all tables, and those that a merged cell covers."""
    tags: int = 10_000_000
    """Of HTML or XML, counted before they are parsed."""
    nesting: int = 200
    """The depth of HTML or DOCX elements."""

    def __post_init__(self) -> None:
        for limit in fields(self):
            checked_count(f"ReadLimits.{limit.name}", getattr(self, limit.name))
