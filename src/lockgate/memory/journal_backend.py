"""Keeps one owner's items as sealed rows in a journal."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager

from lockgate.journal.rows import Rows
from lockgate.memory.backend import Backend, Changes, address_of, from_row, row_key, to_row
from lockgate.memory.entries import Address, Entry


class InJournal(Backend):
    """A row is an item, with all its versions."""

    is_slow = True

    def __init__(self, rows: Rows) -> None:
        self._rows = rows

    def changes(self) -> Changes:
        return {address_of(key): row and from_row(row) for key, row in self._rows.changes().items()}

    def alone(self) -> AbstractContextManager[object]:
        return self._rows.alone()

    def commit(self, changes: Changes, now: float, old: Callable[[Address], Entry | None]) -> Changes | None:
        self._rows.write({row_key(address): entry and to_row(entry) for address, entry in changes.items()})
        self._rows.changes()  # Only rows that it has told of are reported when they go.
        return changes

    def scrub(self) -> None:
        self._rows.scrub()

    def clear(self) -> None:
        self._rows.drop()
