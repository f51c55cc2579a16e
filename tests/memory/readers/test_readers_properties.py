"""A file that is damaged or cut short gives text or `UnreadableFile`, and a sound table loses none of its cells."""

import csv
import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from lockgate.memory import UnreadableFile, read_document

from support.documents import make_docx, make_pdf, make_zip, paragraph, unzip
from support.properties import fuzzed


def workbook():
    book, file = Workbook(), io.BytesIO()
    for row in (["Sales"], ["item", "sold", "share"], ["Tea", 3, 0.5], ["Jam", True, "=B3"]):
        book.active.append(row)
    book.active.merge_cells("A1:C1")
    book.active["B3"].number_format, book.active["C3"].number_format = "dd/mm/yy", "0.0%"
    book.save(file)
    return file.getvalue()


ROW = f'<w:tr><w:tc><w:tcPr><w:gridSpan w:val="2"/></w:tcPr>{paragraph("a")}</w:tc><w:tc>{paragraph("1")}</w:tc></w:tr>'
LISTED = paragraph("First", properties='<w:numPr><w:ilvl w:val="0"/><w:numId w:val="1"/></w:numPr>')
NUMBERING = (
    '<w:abstractNum w:abstractNumId="1"><w:lvl w:ilvl="0"><w:start w:val="1"/><w:numFmt w:val="lowerRoman"/>'
    '<w:lvlText w:val="%1."/></w:lvl></w:abstractNum><w:num w:numId="1"><w:abstractNumId w:val="1"/></w:num>'
)
FILES = {
    "a.txt": "Café one\n\nTwo\r\n".encode("utf-16"),
    "a.md": b"---\ntitle: Fees\n---\n# One\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n- x\n```\ncode\n```\n",
    "a.csv": 'sep=;\nPrices\n\nitem;price\n"Café; hot";3,50\nTea;2\n\n\nname;age\nx;1\n'.encode("cp1252"),
    "a.html": b'<h1>One</h1><ol start="2"><li>x</ol><table><tr><th colspan="2">a<tr><td rowspan="2">1<td>2</table>',
    "a.pdf": make_pdf("One 10", "Two", title="Fees", fields={"name": "x"}),
    "a.docx": make_docx(paragraph("One", "Heading1"), LISTED, f"<w:tbl>{ROW * 2}</w:tbl>", numbering=NUMBERING),
    "a.xlsx": workbook(),
}
ODD = ["", "0", "-1", "999999999", "1e999", "nan", "x", "²", "A0:B", "1:1", "../x", "[h]", "s", "\n"]
CELLS = st.sampled_from(["", "", "item", "Total:", "3", "2024", "1,5", "n/a", "a@b.example", 'say "x"', "-"])


def spliced(data, content):
    start = data.draw(st.integers(0, len(content)))
    end = data.draw(st.sampled_from([start, start + 1, start + 9, len(content)]))
    return content[:start] + data.draw(st.binary(max_size=3) | st.just(content[start // 2 : start])) + content[end:]


def with_an_odd_value(data, archive):
    """A zip's checksums catch any damage to its bytes, so this changes an attribute or a text within it."""
    parts = unzip(archive)
    name = data.draw(st.sampled_from([name for name in sorted(parts) if "theme" not in name]))
    values = re.finditer(r'(?<==")[^"]*(?=")|(?<=>)[^<]+(?=<)', parts[name])
    start, end = data.draw(st.sampled_from([value.span() for value in values]))
    return make_zip(parts | {name: parts[name][:start] + data.draw(st.sampled_from(ODD)) + parts[name][end:]})


@pytest.mark.parametrize("name", FILES)
@fuzzed(12)
@given(st.data())
def test_a_damaged_file_gives_text_or_a_refusal(name, data):
    content = FILES[name]
    for _ in range(data.draw(st.integers(1, 3)) if name.endswith("x") else 0):
        content = with_an_odd_value(data, content)
    for _ in range(data.draw(st.integers(0, 2))):
        content = spliced(data, content)
    try:
        document = read_document(content, name)
    except UnreadableFile as error:
        said = str(error)
        assert said.startswith(f"Cannot read {name}: it ")
        # Any text can be read, so there "damaged" would hide an error of the reader's own.
        assert name.endswith(("x", "pdf", "html")) or "damaged" not in said
    else:
        assert document.text.encode()


@fuzzed(40)
@given(st.lists(st.lists(CELLS, max_size=4), max_size=9), st.sampled_from(",;\t"))
def test_every_cell_of_a_table_is_in_its_text(rows, delimiter):
    csv.writer(file := io.StringIO(), delimiter=delimiter).writerows([*rows, ["last", "9"]])
    text = read_document(file.getvalue().encode(), "a.csv", delimiter=delimiter, header_row=0).text
    assert [cell for line in text.split("\n\n") for cell in line.split(" | ")][:-2] == [c for r in rows for c in r if c]
    assert "9" in read_document(file.getvalue().encode(), "a.csv").text
