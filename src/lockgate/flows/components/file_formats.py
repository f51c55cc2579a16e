"""Turns a value into the bytes of a file. No text in a spreadsheet becomes a formula."""

from __future__ import annotations

import csv
import io
import json
import re
from contextlib import suppress
from typing import Any, Literal, TypeAlias

from lockgate.core.errors import ToolError
from lockgate.core.extras import needs_extra
from lockgate.flows import values
from lockgate.flows.errors import InvalidFlow
from lockgate.memory.readers.delimited import likeliest_delimiter

Format: TypeAlias = Literal["text", "markdown", "json", "csv", "xlsx"]

SUFFIXES: dict[Format, str] = {"text": ".txt", "markdown": ".md", "json": ".json", "csv": ".csv", "xlsx": ".xlsx"}
MAX_CELLS = 1_000_000

_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+([.,][0-9]+)?")
_FENCE = re.compile(r"\A```[\w-]*\n|\n```\Z")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_MOST_IN_A_CELL, _MOST_COLUMNS, _MOST_EXACT = 32_767, 16_384, 10**15


def written(value: Any, format: Format) -> bytes:
    """Text, data or a table as a file. For JSON or a spreadsheet, text is taken for the data that it holds."""
    match format:
        case "csv":
            return _csv(_grid(value))
        case "xlsx":
            return _workbook(_grid(value))
        case "json":
            is_json = isinstance(value, str) and value.lstrip().startswith(("{", "[", "```json"))
            value = json.dumps(_parsed(value) if is_json else value, ensure_ascii=False, indent=2) + "\n"
    return values.as_text(value).encode(errors="replace")


def _parsed(text: str) -> Any:
    try:
        return values.parse_json(text)
    except InvalidFlow as error:
        raise ToolError(str(error)) from None


def _grid(value: Any) -> list[list[Any]]:
    """Rows of cells, the first of which names the columns."""
    data = value
    with suppress(ToolError):  # CSV can start with a bracket too.
        data = _parsed(value) if isinstance(value, str) else value
    if not isinstance(data, dict | list):
        return _grid_in(values.as_text(value))
    data = values.unwrapped(data)
    if isinstance(data, list) and all(isinstance(row, list) for row in data):
        return data
    rows = values.as_table(data)
    columns = list(dict.fromkeys(column for row in rows for column in row))
    if len(columns) * len(rows) > MAX_CELLS:
        raise ToolError(f"The table has more than {MAX_CELLS:,} cells. Save fewer rows or columns.")
    return [columns, *([row.get(column) for column in columns] for row in rows)]


def _grid_in(text: str) -> list[list[Any]]:
    """The cells of CSV or of a Markdown table, as a model writes them."""
    text = _FENCE.sub("", text.strip())
    if cells := values.parse_markdown(text):
        return cells
    lines = io.StringIO(text, newline="").readlines()
    try:
        return list(csv.reader(lines, delimiter=likeliest_delimiter(lines), strict=True))
    except csv.Error as error:
        raise ToolError(f"Its input is text, but not valid CSV ({error}). Give it a table, or save text.") from None


def _csv(grid: list[list[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(csv_cell, row) for row in grid)
    return text.getvalue().encode("utf-8-sig", "replace")  # Without the mark, Excel takes it for a local code page.


def csv_cell(value: Any) -> str:
    """A value as text that no spreadsheet takes for a formula."""
    text = values.as_cell(value)
    is_formula = isinstance(value, str) and _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text


def _workbook(grid: list[list[Any]]) -> bytes:
    with needs_extra("knowledge", "Saving an XLSX file"):
        from openpyxl import Workbook

    book, data = Workbook(), io.BytesIO()
    sheet = book.worksheets[0]
    if len(grid) > MAX_CELLS or max(map(len, grid), default=0) > _MOST_COLUMNS:
        raise ToolError("The table has more rows or columns than a sheet can hold. Save it as CSV.")
    for number, row in enumerate(grid, 1):
        for column, value in enumerate(row, 1):
            if isinstance(value, float) or (isinstance(value, int) and abs(value) < _MOST_EXACT):
                sheet.cell(number, column, value)
            elif len(text := _NOT_IN_XML.sub("", values.as_cell(value))) > _MOST_IN_A_CELL:
                raise ToolError(f"A cell in row {number} has over {_MOST_IN_A_CELL:,} characters. Save it as CSV.")
            elif text:
                cell = sheet.cell(number, column, text)
                cell.data_type = "s"
                if _FORMULA.match(text):
                    cell.quotePrefix = True  # It stays text when somebody edits it.
    book.save(data)
    return data.getvalue()
