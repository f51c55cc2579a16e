"""Finds the rows of a table that name its columns."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass

SAMPLE = 40  # Rows that are looked at.

_KINDS = re.compile(
    r"(?P<year>(19|20)\d\d)"
    r"|(?P<date>\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}([ T][\d:.+Z-]+)?|\d{4}-\d\d|\d{1,2}[ -][A-Za-z]{3}[ -]\d{2,4})"
    r"|(?P<number>[-+(\u2212]?[$€£¥]? ?[.,]?\d[\d.,' ]*([eE][-+]?\d+)?[%$€£¥]?\)?)"
    r"|(?P<measure>[$€£¥]?\d[\d.,]* ?[A-Za-z/]{1,6})"
    r"|(?P<address>[^\s@]+@[^\s@.]+\.[^\s@]+|https?://\S+)"
    r"|(?P<missing>(?i:n/?a|nan|null|tb[acd]|[-?\u2013\u2014]+|#[A-Z/0]+[!?]?|=.*))"
)


@dataclass(frozen=True, slots=True)
class Row:
    """A row that is not empty: its number from 1, and the text of its filled cells by column, from 0."""

    number: int
    cells: dict[int, str]
    banner: bool = False  # One cell, merged across the table.


def find_header(rows: list[Row]) -> range:
    """The indexes of the rows that name the columns. Titles lie before it, and it is empty if there are no names."""
    rows = rows[:SAMPLE]
    width = max(len(row.cells) for row in rows)
    top = next((index for index in range(len(rows)) if not _is_title(rows, index, width)), 0)
    if _is_data(rows[top], rows[top + 1 :]):
        # Names may cover only a few of the columns.
        if top and len(rows[top - 1].cells) > 1 and _all_labels(rows[top - 1]):
            return range(top - 1, top)
        return range(top, top)
    if top and _groups(rows[top - 1], rows[top]):
        return range(top - 1, top + 1)
    return range(top, top + (2 if _continues(rows[top], rows[top + 1 :]) else 1))


def starts_table(rows: list[Row], above: list[Row]) -> bool:
    """Whether rows that follow an empty one are plainly a new table, and not the rest of the one `above`."""
    header = find_header(rows)
    if not header or header.start > 2:
        return False
    names, figures = rows[header[-1]], _figures(rows[header.stop :])
    if not (len(names.cells) > 1 and _all_labels(names) and figures and figures.keys() <= names.cells.keys()):
        return False
    # One word among figures, in a table of the same shape, may be a price of "ask us".
    same_shape = figures.keys() == _figures(above).keys() and names.cells.keys() == above[-1].cells.keys()
    return not same_shape or header.start > 0 or len(figures) > 1 or names.number > above[-1].number + 2


def may_be_names(rows: list[Row]) -> bool:
    """Whether the first row has words, and no figure, where the rows under it have figures."""
    figures = _figures(rows[1:])
    if not figures:
        return False
    kinds = {_kind(text) for column, text in rows[0].cells.items() if column in figures}
    return bool(kinds & {"label", "year"}) and not _is_data(rows[0], rows[1:])


def may_be_a_record(rows: list[Row]) -> bool:
    """Whether nothing sets the first row apart: no name over figures, no empty corner, and no other way of writing."""
    first, *below = rows[:SAMPLE]
    if not below or may_be_names(rows) or min(first.cells) > min(below[0].cells):
        return False
    return all(
        any(_style(text) == _style(row.cells[column]) for row in below if column in row.cells)
        for column, text in first.cells.items()
    )


def heads_pairs(rows: list[Row]) -> bool:
    """Whether two columns have names. Unless all under one name is figures, they may as well be keys and values."""
    first, *below = rows[:SAMPLE]
    kinds = [{_kind(row.cells.get(column, "-")) for row in below} - {"missing"} for column in first.cells]
    return len(first.cells) == 2 and _all_labels(first) and any(kind and "label" not in kind for kind in kinds)


def column_names(header: list[Row]) -> dict[int, str]:
    """Each column's name. In a header of several rows, a group's name covers the columns up to the next one."""
    parts: dict[int, list[str]] = {}
    columns = sorted({column for row in header for column in row.cells})
    for row in header:
        group = ""
        for column in columns:
            name = row.cells.get(column, "")
            if row is not header[-1]:
                name = group = name or group
            if name.strip("-") and name not in parts.setdefault(column, []):
                parts[column].append(name)
    return {column: " / ".join(names) for column, names in parts.items()}


def _kind(text: str) -> str:
    match = _KINDS.fullmatch(text) if len(text) < 200 else None
    return (match and match.lastgroup) or "label"


def _style(text: str) -> tuple[bool, bool]:
    return text[0].isupper(), any(map(str.isdigit, text))


def _all_labels(row: Row) -> bool:
    return all(_kind(text) == "label" for text in row.cells.values())


def _figures(rows: list[Row]) -> dict[int, str]:
    """The columns that mostly hold numbers, years, dates or addresses, with which of those."""
    kinds: dict[int, Counter[str]] = {}
    for row in rows[:SAMPLE]:
        for column, text in row.cells.items():
            if (kind := _kind(text)) != "missing":
                kinds.setdefault(column, Counter())[kind] += 1
    usual = {column: counts.most_common(1)[0][0] for column, counts in kinds.items()}
    return {column: kind for column, kind in usual.items() if kind != "label"}


def _is_title(rows: list[Row], index: int, width: int) -> bool:
    """Whether a row is a title or a detail such as "Exported: Monday", and so not yet the table."""
    row = rows[index]
    if len(row.cells) == width:
        return False
    if 2 * len(row.cells) <= width or next(iter(row.cells.values())).endswith(":"):
        return True
    # Pairs of a key and a value stand apart from a table that is only a little wider.
    after = next((at for at in range(index, len(rows)) if len(rows[at].cells) > 2), index)
    return after > index and rows[after].number > rows[after - 1].number + 1 and _all_labels(rows[after])


def _is_data(row: Row, below: list[Row]) -> bool:
    """Whether a row has figures like those under it. A year over a column of amounts is a name."""
    figures = _figures(below)
    return any(_kind(text) == figures.get(column) for column, text in row.cells.items())


def _groups(above: Row, names: Row) -> bool:
    """Whether a sparse row names groups of the columns in the row under it."""
    columns = list(above.cells)
    spread = len(columns) > 1 and columns[-1] - min(names.cells) >= len(columns)
    return spread and above.number + 1 == names.number


def _continues(first: Row, rest: list[Row]) -> bool:
    """Whether the next row is part of the header too: names under group names, or units under names."""
    if not may_be_names(rest) or rest[0].number != first.number + 1:
        return False
    second, figures = rest[0], _figures(rest[1:])
    grouped = len(set(first.cells.values())) < len(first.cells) or any(
        column not in first.cells for column in list(second.cells)[1:]
    )
    return grouped or second.cells.keys() <= figures.keys() < first.cells.keys()
