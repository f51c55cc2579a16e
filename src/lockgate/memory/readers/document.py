"""What reading a file gives, the limits on it, and the errors that end it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import NamedTuple

from lockgate.core.errors import LockgateError, UsageError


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


@dataclass(frozen=True, slots=True)
class Document:
    """A file's text. `notes` tell a person what was guessed or left out, and how to change that."""

    title: str
    sections: tuple[Section, ...]
    notes: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        """All the sections as one text."""
        return "\n\n".join(section.text for section in self.sections)


@dataclass(frozen=True, slots=True, kw_only=True)
class ReadLimits:
    """The most that one file may hold."""

    file_bytes: int = 100_000_000
    unzipped_bytes: int = 100_000_000
    characters: int = 50_000_000
    pages: int = 5_000
    cells: int = 1_000_000
    tags: int = 10_000_000
    nesting: int = 200

    def __post_init__(self) -> None:
        for limit in fields(self):
            value = getattr(self, limit.name)
            if type(value) is not int or value < 1:
                raise UsageError(f"ReadLimits.{limit.name} must be a whole number above 0, not {value!r}.")
