import io
import re
from datetime import date, datetime, time, timedelta

import pytest
from openpyxl import Workbook
from openpyxl.utils.datetime import MAC_EPOCH

from lockgate.memory.readers import FileTooLarge, ReadLimits, Section, UnreadableFile, read_document

from support.documents import make_zip, unzip

SHEET = "xl/worksheets/sheet1.xml"


def workbook(*rows):
    book = Workbook()
    book.active.title = "Q1"
    for row in rows:
        book.active.append(row)
    return book


def saved(book):
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def read(book, **options):
    return read_document(saved(book), "sales.xlsx", **options)


def with_cell(xml, **options):
    """Reads a sheet whose only value is this XML, as programs other than openpyxl write it."""
    parts = unzip(saved(workbook(["v"], [1])))
    parts[SHEET] = re.sub(r'<c r="A2".*?</c>', xml, parts[SHEET])
    return read_document(make_zip(parts), "sales.xlsx", **options)


@pytest.mark.parametrize("index", [-1, 9])
def test_a_cell_that_refers_to_no_text_is_not_given_another(index):
    with pytest.raises(UnreadableFile, match="sheet Q1 refers to a text that is missing"):
        with_cell(f'<c r="A2" t="s"><v>{index}</v></c>')


def test_each_row_of_each_visible_sheet_is_a_section():
    book = workbook(["Sales"], [], [None, "item", "sold"], [None, "Tea", 3], [], [None, "Jam\nred", True])
    book.create_sheet("Empty")
    book.create_sheet("Old").append(["secret"])
    book["Old"].sheet_state = "hidden"
    book.create_sheet("Notes").append(["Ask Ann"])
    document = read(book)
    assert document.sections == (
        Section("Sales", "sheet Q1, row 1"),
        Section("item: Tea | sold: 3", "sheet Q1, row 4"),
        Section("item: Jam red | sold: TRUE", "sheet Q1, row 6"),
        Section("Ask Ann", "sheet Notes, row 1"),
    )
    assert "sheet Q1, row 3" in document.notes[0]
    assert "Sheet Old is hidden" in document.notes[1]


@pytest.mark.parametrize(
    ("value", "code", "shown"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (4006381333931, "General", "4006381333931"),
        (0.00001, "0.00E+00", "0.00001"),
        (0.07, "0%", "7%"),
        (0.125, "0.00%", "12.50%"),
        (12, '0"%"', "12%"),
        (1234.567, "#,##0.00", "1234.567"),
        (-1234.5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\)', "-$1234.50"),
        (3.5, "#,##0.00\\ [$€-407];[Red]-#,##0.00", "3.50 €"),
        (3, '0 "days"', "3 days"),
        (2500, '#,##0,"k"', "2500"),
        (501, "00000", "00501"),
        (date(2024, 2, 1), "mm-dd-yy", "2024-02-01"),
        (date(2024, 2, 1), "[$-F800]dddd\\,\\ mmmm\\ dd\\,\\ yyyy", "2024-02-01"),
        (date(2024, 2, 1), "mmm-yy", "2024-02"),
        (datetime(2024, 2, 1, 14, 30), "d/m/yy h:mm AM/PM", "2024-02-01 14:30"),
        (time(9, 5, 7), "h:mm:ss", "09:05:07"),
        (timedelta(hours=37, minutes=30), "[h]:mm", "37:30:00"),
        (-5, "yyyy-mm-dd", "-5"),
    ],
)
def test_a_number_reads_as_its_format_means_it(value, code, shown):
    book = workbook(["v"], [value])
    book.active["A2"].number_format = code
    assert read(book).text == f"v: {shown}"


def test_dates_from_an_old_mac_are_not_four_years_out():
    book = workbook(["v"], [date(2024, 2, 1)])
    book.epoch = MAC_EPOCH
    assert read(book).text == "v: 2024-02-01"


def test_a_merged_cell_belongs_to_every_row_and_column_that_it_covers():
    book = workbook(["Sales"], ["region", "sold", None], [None, "Jan", "Feb"], ["North", 1, 2], [None, 3, 4], ["Draft"])
    for cells in ("A1:C1", "A2:A3", "B2:C2", "A4:A5", "A6:C6"):
        book.active.merge_cells(cells)
    assert [section.text for section in read(book).sections] == [
        "Sales",
        "region: North | sold / Jan: 1 | sold / Feb: 2",
        "region: North | sold / Jan: 3 | sold / Feb: 4",
        "Draft",
    ]


@pytest.mark.parametrize(
    ("xml", "text"),
    [
        ('<c r="A2"><f>2*3</f><v>6</v></c>', "v: 6"),
        ('<c r="A2" t="str"><f>A1</f><v>a_x000D_b</v></c>', "v: a b"),
        ('<c r="A2" t="str"><f>""</f><v></v></c>', "v"),
        ('<c r="A2" t="e"><f>1/0</f><v>#DIV/0!</v></c>', "v: #DIV/0!"),
        ('<c t="d"><v>2024-02-01T00:00:00Z</v></c>', "v: 2024-02-01"),
        ("<c><v>NaN</v></c>", "v: NaN"),
        ('<c t="inlineStr"><is><r><t>東</t></r><r><t>京</t></r><rPh><t>トウキョウ</t></rPh></is></c>', "v: 東京"),
    ],
)
def test_each_kind_of_cell_gives_its_value(xml, text):
    document = with_cell(xml, header_row=1)
    assert (document.text, document.notes) == (text, ())


def test_a_formula_that_was_never_calculated_is_noted():
    document = read(workbook(["v"], ["=2*3"]))
    assert document.text == "v: =2*3"
    assert "formulas with no stored result" in document.notes[0]


@pytest.mark.parametrize("xml", ['<c t="s"><v>99</v></c>', "<c><v>1,5</v></c>", '<c r="?2"><v>1</v></c>', "<c>"])
def test_a_malformed_cell_is_reported_as_damage(xml):
    with pytest.raises(UnreadableFile, match="is damaged"):
        with_cell(xml)


def test_a_far_cell_costs_nothing_but_a_vast_merge_is_refused():
    book = workbook(["v"], [1])
    book.active["XFD1048576"] = "stray"
    assert read(book, limits=ReadLimits(cells=3)).sections[-1].where == "sheet Q1, row 1048576"
    parts = unzip(saved(book))
    merge = '</sheetData><mergeCells><mergeCell ref="A1:XFD1048576"/></mergeCells>'
    parts[SHEET] = parts[SHEET].replace("</sheetData>", merge)
    with pytest.raises(FileTooLarge, match="1,000,000 cells"):
        read_document(make_zip(parts), "sales.xlsx")
