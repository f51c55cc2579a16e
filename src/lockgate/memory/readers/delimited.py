"""Reads CSV and TSV files."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from lockgate.memory.readers.document import Section
from lockgate.memory.readers.reading import Reading
from lockgate.memory.readers.tables import Grid, sheet_sections

# On a tie the earlier one wins: a comma in every row of a semicolon file is a decimal comma.
_DELIMITERS = "\t;,|"
_SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t ]*(\r\n?|\n)', re.IGNORECASE)
_FENCE = re.compile(r"```\w*")  # Around a table that was copied from a chat.


def read_delimited(text: str, reading: Reading) -> Iterator[Section]:
    """A section for each row, numbered as a spreadsheet would show it."""
    declared = _SEP_LINE.match(text)
    lines = io.StringIO(text[declared.end() if declared else 0 :].replace("\0", ""), newline="").readlines()
    delimiter = reading.delimiter or (declared[1] if declared else likeliest_delimiter(lines))
    grid, widths = Grid(reading), {}
    for number, record in _records(lines, delimiter, reading):
        widths[number] = len(record)
        for column, cell in enumerate(record):
            if cell and not (len(record) == 1 and _FENCE.fullmatch(cell)):
                grid.put(number, column, cell)
    _note_overflow(grid, widths, delimiter, reading)
    return sheet_sections(grid, reading)


def likeliest_delimiter(lines: list[str]) -> str:
    """The one that splits the most rows into the same number of cells."""

    def agreeing_rows(delimiter: str) -> int:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):
            records = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            widths.update(len(record) for record in islice(records, 200) if len(record) > 1)
        return max(widths.values(), default=0)

    best = max(_DELIMITERS, key=agreeing_rows)
    is_one_column = agreeing_rows(best) == 1 and best not in next(filter(str.strip, lines))
    return "\x1f" if is_one_column else best


def _records(lines: list[str], delimiter: str, reading: Reading) -> Iterator[tuple[int, list[str]]]:
    # With a line added, a quote left open on the last line spans two, like any other.
    lines = [*lines, "\n"]
    records = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
    start, number = 0, 1
    try:
        for record in records:
            # Stray quotes within a line are harmless. One that runs over lines could swallow rows, so it must be exact.
            if records.line_num - start > 1:
                spanned = lines[start : records.line_num]
                list(csv.reader(spanned, delimiter=delimiter, skipinitialspace=delimiter != " ", strict=True))
            if any(record):
                yield number, record
            start, number = records.line_num, number + 1
    except csv.Error:
        raise reading.refusal(
            f"has a quote in row {number} that is never closed, or a cell of over {csv.field_size_limit():,} "
            'characters. If the file is not cut short, put that cell in quotes and double the quotes in it ("").'
        ) from None


def _note_overflow(grid: Grid, widths: dict[int, int], delimiter: str, reading: Reading) -> None:
    """An unquoted delimiter moves the rest of a row under the wrong names."""
    usual = Counter(widths.values()).most_common(1)[0][0] if widths else 0
    begun = False
    for number, width in widths.items():
        if begun and width > usual and grid.get(number, width - 1):
            reading.note(
                f"Row {number} has {width} cells where most have {usual}, so some may be under the wrong names. "
                f"Put quotes around a cell that holds {delimiter!r}, or pass delimiter."
            )
            return
        if width > usual and not begun and usual > 1:
            return  # The header is the widest row, and the others leave out their empty cells.
        begun = begun or width == usual
