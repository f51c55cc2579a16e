"""The state of reading one file: the caller's options, what has been used of the limits, and the notes so far."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from lockgate.core.errors import UsageError
from lockgate.core.text import visible
from lockgate.memory.readers.document import FileTooLarge, ReadLimits, UnreadableFile

_Limit = Literal["file_bytes", "unzipped_bytes", "characters", "pages", "cells", "tags", "nesting"]
_UNITS = {"file_bytes": "bytes", "unzipped_bytes": "bytes once unzipped", "nesting": "levels of nesting"}
_MOST_NOTES = 20


@dataclass
class Reading:
    """Passed to every reader. A reader sets `title` if the file states one."""

    name: str
    limits: ReadLimits
    encoding: str | None = None
    delimiter: str | None = None
    header_row: int | None = None
    password: str | None = field(default=None, repr=False)
    title: str = ""
    notes: list[str] = field(default_factory=list)
    _spent: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        if self.encoding is not None:
            try:
                "".encode(self.encoding)
            except (LookupError, TypeError, ValueError):
                raise UsageError(
                    f"{self.encoding!r} is not an encoding. Name one such as 'utf-8', 'cp1252' or 'shift_jis'."
                ) from None
        delimiter = self.delimiter
        if delimiter is not None and (not isinstance(delimiter, str) or len(delimiter) != 1 or delimiter in '"\r\n'):
            raise UsageError(f"delimiter must be one character, such as ';' or a tab, not {delimiter!r}.")
        if self.header_row is not None and (type(self.header_row) is not int or self.header_row < 0):
            raise UsageError(f"header_row must be a row's number, or 0 if there is no header, not {self.header_row!r}.")

    def refusal(self, why: str) -> UnreadableFile:
        """The error for this file. `why` goes on from "it"."""
        return UnreadableFile(visible(f"Cannot read {self.name}: it {why}"))

    def damaged(self, detail: object) -> UnreadableFile:
        """The error for a file that breaks its format's rules."""
        return self.refusal(f"is damaged or cut short ({detail}). Download or save it again.")

    def note(self, text: str) -> None:
        """Tells the caller of a guess or an omission."""
        text = visible(text)
        if len(self.notes) < _MOST_NOTES and text not in self.notes:
            self.notes.append(text)

    def check(self, limit: _Limit, amount: int) -> None:
        """Refuses the file if `amount` is over a limit."""
        most = getattr(self.limits, limit)
        if amount > most:
            raise FileTooLarge(
                f"Cannot read {visible(self.name)}: it has more than {most:,} {_UNITS.get(limit, limit)}. "
                f"Split or simplify it, or raise ReadLimits({limit}=...)."
            )

    def spend(self, limit: _Limit, amount: int) -> None:
        """Adds to a running total, and refuses the file once that is over its limit."""
        self._spent[limit] += amount
        self.check(limit, self._spent[limit])
