"""Reads a DOCX file as it would print with its tracked changes accepted."""

from __future__ import annotations

from collections.abc import Iterator

from lxml.etree import _Element as Element

from lockgate.memory.readers.characters import one_line, tidy
from lockgate.memory.readers.document import Section
from lockgate.memory.readers.markup import LINK_SCHEMES, whole_number
from lockgate.memory.readers.office import Package, attribute, child, tag_of
from lockgate.memory.readers.outline import Block, Heading, first_heading, outline, text_of
from lockgate.memory.readers.reading import Reading
from lockgate.memory.readers.tables import Grid, table_text
from lockgate.memory.readers.word_styles import Numbering, Styles, is_on, value_at

# "Fallback" repeats a drawing for older versions of Word, and "rt" is a pronunciation guide.
_UNSEEN = {"del", "moveFrom", "Fallback", "rt", "pPr", "rPr", "sdtPr"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_TICK_BOXES = {"F0FC": "✓", "F0FB": "✗", "F0FE": "☑", "F0FD": "☒", "F0A8": "☐", "F06F": "☐"}  # In Wingdings.


def read_word(package: Package, reading: Reading) -> Iterator[Section]:
    """A section for each heading, then the page headers and footers."""
    body = _Body(package, reading)
    blocks = body.part(package.main)
    reading.title = body.title or package.title() or first_heading(blocks)
    yield from outline(blocks)
    for kind in ("header", "footer"):
        texts = [text_of(body.part(name)) for name in package.linked(package.main, kind)]
        if text := "\n".join(dict.fromkeys(text for text in texts if text and not text.isdigit())):
            yield Section(text, f"page {kind}")


class _Body:
    def __init__(self, package: Package, reading: Reading) -> None:
        def parts(kind: str) -> list[Element]:
            return [package.tree(name) for name in package.linked(package.main, kind)]

        self.title = ""
        self._package, self._reading = package, reading
        self._styles, self._numbering = Styles(parts("styles")), Numbering(parts("numbering"))
        self._notes = {
            (tag_of(note), attribute(note, "id")): note
            for part in parts("footnotes") + parts("endnotes")
            for note in part
        }
        self._noted = 0
        self._addresses: dict[str, str] = {}
        self._asides: list[Block] = []  # Footnotes and text boxes, which follow the paragraph that holds them.

    def part(self, name: str) -> list[Block]:
        """The blocks of the main text, a header or a footer."""
        root = self._package.tree(name)
        links = self._package.links(name).items()
        self._addresses = {key: link.target for key, link in links if link.target.lower().startswith(LINK_SCHEMES)}
        if next(root.iter("{*}ins", "{*}del", "{*}moveTo"), None) is not None:
            self._reading.note("It has tracked changes, and was read as if they were all accepted.")
        if next(root.iter("{*}altChunk"), None) is not None:
            self._reading.note("A document embedded in it was left out. Save it again in Word to merge the two.")
        return self._blocks(root)

    def _blocks(self, parent: Element) -> list[Block]:
        outer, self._asides = self._asides, []
        blocks: list[Block] = []
        carried = ""
        for element in _within(parent, "p", "tbl"):
            if tag_of(element) == "tbl":
                blocks += [one_line(carried), *self._table(element)]
                carried = ""
            elif is_on(element, "pPr/rPr/del") or is_on(element, "pPr/rPr/moveFrom"):
                carried += self._inline(element)  # Its paragraph mark was deleted, so it runs on into the next.
            else:
                blocks.append(self._paragraph(element, carried + self._inline(element)))
                carried = ""
            blocks += self._asides
            self._asides = []
        self._asides = outer
        return [block for block in (*blocks, one_line(carried)) if block]

    def _paragraph(self, paragraph: Element, text: str) -> Block:
        style, text = self._styles.name(paragraph), tidy(text).strip()
        depth = min(whole_number(self._styles.inherited(paragraph, "pPr/numPr/ilvl"), 0), 8)
        label = self._numbering.next_label(self._styles.inherited(paragraph, "pPr/numPr/numId"), depth)
        # A table of contents would match every search for a heading, and answer none.
        if not text or style.startswith("toc "):
            return ""
        if style == "title":
            self.title = self.title or text
        if level := self._styles.heading_level(paragraph):
            return Heading(level, one_line(f"{label} {text}"))
        return f"{'  ' * depth}{label} {text}" if label else text

    def _inline(self, parent: Element) -> str:
        return "".join([self._piece(element) for element in parent])

    def _piece(self, element: Element) -> str:
        tag = tag_of(element)
        if tag == "t":
            return element.text or ""
        if tag in _CHARACTERS:
            return _CHARACTERS[tag]
        if tag in _UNSEEN:
            return ""
        if tag == "r" and is_on(element, "rPr/vanish"):
            if any(tag_of(part) == "t" and (part.text or "").strip() for part in element):
                self._reading.note("Text that is formatted as hidden was left out. Unhide it to have it read.")
            return ""
        if tag == "sym":
            return _TICK_BOXES.get(attribute(element, "char").upper(), " ")
        if tag in ("footnoteReference", "endnoteReference"):
            return self._note(tag.removesuffix("Reference"), attribute(element, "id"))
        if tag == "txbxContent":
            boxed = self._blocks(element)
            self._asides += boxed
            return ""
        text = self._inline(element)
        if tag == "hyperlink" and text and (address := self._addresses.get(attribute(element, "id"), text)) != text:
            self._reading.spend("characters", len(address))
            return f"[{text}]({address})"
        # Without a mark, 10 to the 3rd would read as 103, and a struck-out price as today's.
        if tag == "r" and text.strip() and is_on(element, "rPr/strike"):
            return f"~~{text}~~"
        if tag == "r" and text.isdigit() and _is_raised(element):
            return f"^{text}"
        return {"sup": "^", "den": "/"}.get(tag, "") + text if text else ""

    def _note(self, kind: str, key: str) -> str:
        note = self._notes.pop((kind, key), None)  # Taken out, so that one which cites itself still ends.
        if note is None:
            return ""
        self._noted += 1
        mark = f"[^{self._noted}]"
        addresses, self._addresses = self._addresses, {}  # Its links' ids belong to another part.
        text = text_of(self._blocks(note))
        self._addresses = addresses
        self._asides.append(f"{mark}: {text}")
        return mark

    def _table(self, table: Element) -> list[Block]:
        rows = [row for row in _within(table, "tr") if child(row, "trPr/del") is None]
        cells = [list(_within(row, "tc")) for row in rows]
        if len(rows) == 1 or all(len(row) == 1 for row in cells):  # A frame around ordinary text.
            return [block for row in cells for cell in row for block in self._blocks(cell)]
        grid, marked = Grid(self._reading), 0
        for number, row in enumerate(rows, 1):
            if marked == number - 1 and is_on(row, "trPr/tblHeader"):
                marked = number
            column = whole_number(value_at(row, "trPr/gridBefore"), 0)
            for cell in cells[number - 1]:
                across = max(whole_number(value_at(cell, "tcPr/gridSpan"), 1), 1)
                merge = child(cell, "tcPr/vMerge")
                merged_up = merge is not None and attribute(merge, "val") != "restart"
                text = grid.get(number - 1, column) if merged_up else text_of(self._blocks(cell))
                grid.put(number, column, text, across=across)
                column += across
        if not marked and rows and self._opens_with_names(table, cells):
            marked = 1
        return [table_text(grid, self._reading, marked if marked < len(rows) else 0)]

    def _opens_with_names(self, table: Element, cells: list[list[Element]]) -> bool:
        """Whether a plain first row is set off from the second: by the table's style, or in bold or a colour."""
        if any(child(cell, "tcPr/gridSpan") is not None for cell in cells[0]):
            return False
        emphasised = all(map(_stands_out, cells[0])) and not all(map(_stands_out, cells[1]))
        return emphasised or self._styles.sets_off_first_row(table)


def _stands_out(cell: Element) -> bool:
    runs = [run for run in cell.iter("{*}r") if child(run, "t") is not None]
    shaded = attribute(child(cell, "tcPr/shd"), "fill", "auto") not in ("auto", "FFFFFF")
    return shaded or (bool(runs) and all(is_on(run, "rPr/b") for run in runs))


def _is_raised(run: Element) -> bool:
    return value_at(run, "rPr/vertAlign") == "superscript" or whole_number(value_at(run, "rPr/position"), 0) > 0


def _within(parent: Element, *tags: str) -> Iterator[Element]:
    """The nearest elements with these tags, looking through content controls and other wrappers."""
    for element in parent:
        if tag_of(element) in tags:
            yield element
        elif tag_of(element) not in _UNSEEN:
            yield from _within(element, *tags)
