"""Writes each row of a table as a line that carries its column names, so that it makes sense alone."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import pairwise

from lockgate.memory.readers.characters import one_line
from lockgate.memory.readers.document import Cells, Section
from lockgate.memory.readers.headers import (
    SAMPLE,
    Row,
    column_names,
    find_header,
    heads_pairs,
    may_be_a_record,
    may_be_names,
    starts_table,
)
from lockgate.memory.readers.reading import Reading

_NO_RECORD = Cells({}, {})


class Grid:
    """A table's cells. Only filled ones are held, so a stray cell far from the rest costs nothing."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._cells: dict[int, dict[int, str]] = {}
        self._spilled: dict[int, set[int]] = {}

    def get(self, row: int, column: int) -> str:
        """A cell's text."""
        return self._cells.get(row, {}).get(column, "")

    def put(self, row: int, column: int, text: str, *, down: int = 1, across: int = 1) -> None:
        """Fills a cell. A merged cell's text goes into every cell that it covers."""
        if not (text := one_line(text)):
            return
        self._reading.spend("cells", down * across)
        for number in range(row, row + down):
            cells = self._cells.setdefault(number, {})
            cells[column] = text
            if across > 1:
                covered = range(column + 1, column + across)
                cells.update(dict.fromkeys(covered, text))
                self._spilled.setdefault(number, set()).update(covered)

    def rows(self) -> list[Row]:
        """The rows that hold anything, in order."""
        rows = []
        for number, cells in sorted(self._cells.items()):
            ordered = sorted(cells.items())
            banner = 0 < len(self._spilled.get(number, ())) == len(cells) - 1
            rows.append(Row(number, dict(ordered[:1] if banner else ordered), banner))
        return rows


def sheet_sections(grid: Grid, reading: Reading, sheet: str = "") -> Iterator[Section]:
    """A section for each row of a spreadsheet or CSV file."""
    place = f"sheet {sheet}, " if sheet else ""
    if not (rows := grid.rows()):
        return
    for table in _stacked(rows, reading, place) if reading.header_row is None else [rows]:
        header = _header(table, reading, place, first=table[0] is rows[0])
        for row, text, cells in _lines(table, header, reading):
            yield Section(text, f"{place}row {row.number}", cells)


def table_text(grid: Grid, reading: Reading, marked: int = 0) -> str:
    """A table in a document, a line for each row. `marked` is how many rows the document marks as its header."""
    if not (rows := grid.rows()):
        return ""
    named = [index for index, row in enumerate(rows) if row.number <= marked and not row.banner]
    if named:
        header = range(named[0], named[-1] + 1)
    elif max(len(row.cells) for row in rows) > 2:
        header = find_header(rows)
    else:
        header = range(1 if heads_pairs(rows) else 0)
    return "\n".join(text for _, text, _ in _lines(rows, header, reading))


def _stacked(rows: list[Row], reading: Reading, place: str) -> list[list[Row]]:
    """The tables that stand one under another on a sheet."""
    gaps = [index for index in range(1, len(rows)) if rows[index].number > rows[index - 1].number + 1]
    starts, body = [0], find_header(rows).stop
    for gap, next_gap in pairwise([*gaps, len(rows)]):
        if gap <= body:
            continue
        block = rows[gap : min(next_gap, gap + SAMPLE)]
        if starts_table(block, rows[max(starts[-1], body, gap - SAMPLE) : gap]):
            starts.append(gap)
        elif may_be_names(block):
            reading.note(f"If {place}row {block[0].number} starts a new table, put two empty rows above it.")
    return [rows[start:stop] for start, stop in pairwise([*starts, len(rows)])]


def _header(rows: list[Row], reading: Reading, place: str, *, first: bool) -> range:
    """The header that the caller named, or else the one found, with a note unless that is plainly the first row."""
    if reading.header_row == 0:
        return range(0)
    if reading.header_row is not None:
        for index, row in enumerate(rows):
            if row.number == reading.header_row:
                return range(index, index + 1)
        raise reading.refusal(f"has nothing in {place}row {reading.header_row}. Pass another header_row, or none.")
    header = find_header(rows)
    if not header:
        reading.note(f"No column names were found above {place}row {rows[header.start].number}. Pass header_row.")
    elif header != range(1) or not first or may_be_names(rows[1:SAMPLE]):
        numbers = " and ".join(str(rows[index].number) for index in header)
        reading.note(f"Column names were taken from {place}row {numbers}. If that is wrong, pass header_row.")
    elif may_be_a_record(rows):
        reading.note(f"Column names were taken from {place}row {rows[0].number}. If it is data, pass header_row=0.")
    return header


def _lines(rows: list[Row], header: range, reading: Reading) -> Iterator[tuple[Row, str, Cells]]:
    heads = rows[header.start : header.stop]
    names = column_names(heads)
    has_body = False
    for index, row in enumerate(rows):
        # Printed reports repeat their header on each page.
        if index >= header.start and any(row.cells == head.cells for head in heads):
            continue
        has_body = index >= header.stop
        cells = Cells(names, row.cells) if has_body and not row.banner else _NO_RECORD
        yield row, _line(row, cells.names, reading), cells
    if not has_body:
        yield from ((row, _line(row, {}, reading), _NO_RECORD) for row in heads)


def _line(row: Row, names: Mapping[int, str], reading: Reading) -> str:
    # Counted before it is built: a long name, or a shared string, is repeated for every cell.
    reading.spend("characters", sum(len(names.get(column, "")) + len(text) for column, text in row.cells.items()))
    return " | ".join(
        f"{names[column].removesuffix(':')}: {text}" if column in names else text for column, text in row.cells.items()
    )
