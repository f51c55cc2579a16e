"""Reads an XLSX file, one sheet at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from datetime import datetime

from lxml.etree import _Element as Element
from openpyxl.utils.cell import column_index_from_string, range_boundaries
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH
from openpyxl.utils.escape import unescape

from lockgate.memory.readers.characters import one_line
from lockgate.memory.readers.document import Section
from lockgate.memory.readers.markup import whole_number
from lockgate.memory.readers.number_formats import builtin_format, formatter
from lockgate.memory.readers.office import Package, attribute, child, tag_of
from lockgate.memory.readers.reading import Reading
from lockgate.memory.readers.tables import Grid, sheet_sections


def read_workbook(package: Package, reading: Reading) -> Iterator[Section]:
    """A section for each row of each visible sheet."""
    book, links = package.tree(package.main), package.links(package.main)
    epoch = MAC_EPOCH if attribute(child(book, "workbookPr"), "date1904") in ("1", "true") else WINDOWS_EPOCH
    cells = _Cells(package, reading, epoch)
    reading.title = package.title()
    for sheet in book.iterfind("{*}sheets/{*}sheet"):
        name, link = one_line(sheet.get("name", ""))[:100], links.get(attribute(sheet, "id"))
        if sheet.get("state", "visible") != "visible":
            reading.note(f"Sheet {name} is hidden, and was left out. Unhide it to have it read.")
        elif link is not None and link.kind == "worksheet" and not link.external:
            yield from sheet_sections(cells.grid(link.target, name), reading, name)


class _Cells:
    def __init__(self, package: Package, reading: Reading, epoch: datetime) -> None:
        self._package, self._reading = package, reading
        self._strings = [
            _rich_text(item)
            for name in package.linked(package.main, "sharedStrings")
            for item in package.stream(name, "si")
        ]
        self._general = formatter("General", epoch)
        self._formats: dict[str, Callable[[float], str]] = {}
        for styles in map(package.tree, package.linked(package.main, "styles")):
            own = {item.get("numFmtId"): item.get("formatCode") for item in styles.iterfind("{*}numFmts/{*}numFmt")}
            for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
                number = style.get("numFmtId")
                self._formats[str(index)] = formatter(own.get(number) or builtin_format(whole_number(number, 0)), epoch)

    def grid(self, part: str, sheet: str) -> Grid:
        """A sheet's cells. The size that a sheet states for itself is often wrong, and is not used."""
        grid, row, last_row, last_column = Grid(self._reading), 0, 0, 0
        for element in self._package.stream(part, "row", "mergeCell"):
            if tag_of(element) == "mergeCell":
                left, top, right, bottom = range_boundaries(element.get("ref", ""))
                if left and top and right and bottom:
                    down, across = min(bottom, last_row) - top + 1, min(right, last_column) - left + 1
                    grid.put(top, left - 1, grid.get(top, left - 1), down=max(down, 1), across=max(across, 1))
                continue
            row, column = whole_number(element.get("r"), row + 1), 0
            for cell in element:
                letters = cell.get("r", "").rstrip("0123456789")
                column = column_index_from_string(letters) if letters else column + 1
                if len(cell) and (text := self._text(cell, sheet)):
                    grid.put(row, column - 1, text)
                    last_row, last_column = max(last_row, row), max(last_column, column)
        return grid

    def _text(self, cell: Element, sheet: str) -> str:
        kind, parts = cell.get("t", "n"), {tag_of(part): part for part in cell}
        if "is" in parts:
            return _rich_text(parts["is"])
        value = parts["v"].text if "v" in parts else None
        if not value:
            if "f" not in parts or (kind == "str" and "v" in parts):
                return ""
            self._reading.note(
                f"Sheet {sheet} has formulas with no stored result, which were read as written. "
                "Open the file in a spreadsheet program and save it."
            )
            return f"={parts['f'].text or '(formula)'}"
        if kind == "s":
            if not 0 <= (index := int(value)) < len(self._strings):
                raise self._reading.damaged(f"sheet {sheet} refers to a text that is missing")
            return self._strings[index]
        if kind == "b":
            return "TRUE" if value in ("1", "true") else "FALSE"
        if kind == "d":
            return value.removesuffix("Z").removesuffix("T00:00:00").replace("T", " ")
        if kind != "n" or value.lstrip("+-").isalpha():  # Some programs store NaN and INF as numbers.
            return unescape(value)
        return self._formats.get(cell.get("s", "0"), self._general)(float(value))


def _rich_text(item: Element) -> str:
    """A string's runs, without the pronunciation guides that Japanese Excel adds."""
    runs = [text for text in item.iter("{*}t") if (parent := text.getparent()) is not None and tag_of(parent) != "rPh"]
    return unescape("".join(run.text or "" for run in runs))
