import pytest

from lockgate.memory.readers import Section, UnreadableFile, read_document

from support.documents import make_docx, make_zip, paragraph, run, unzip

STYLES = """
<w:style w:styleId="Titel"><w:name w:val="Title"/></w:style>
<w:style w:styleId="berschrift1"><w:name w:val="heading 1"/></w:style>
<w:style w:styleId="Base"><w:pPr><w:outlineLvl w:val="1"/></w:pPr></w:style>
<w:style w:styleId="Ours"><w:basedOn w:val="Base"/></w:style>
<w:style w:styleId="Ring"><w:basedOn w:val="Ring"/></w:style>
<w:style w:styleId="Verzeichnis1"><w:name w:val="toc 1"/></w:style>
<w:style w:styleId="Bullet"><w:pPr><w:numPr><w:numId w:val="3"/></w:numPr></w:pPr></w:style>
<w:style w:styleId="Banded"><w:tblStylePr w:type="firstRow"/></w:style>
"""
NUMBERING = """
<w:abstractNum w:abstractNumId="0">
  <w:lvl w:ilvl="0"><w:start w:val="4"/><w:numFmt w:val="upperRoman"/><w:lvlText w:val="%1."/></w:lvl>
  <w:lvl w:ilvl="1"><w:start w:val="1"/><w:numFmt w:val="lowerLetter"/><w:lvlText w:val="%1(%2)"/></w:lvl>
</w:abstractNum>
<w:abstractNum w:abstractNumId="1"><w:lvl w:ilvl="0"><w:numFmt w:val="bullet"/></w:lvl></w:abstractNum>
<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>
<w:num w:numId="2"><w:abstractNumId w:val="0"/>
  <w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride></w:num>
<w:num w:numId="3"><w:abstractNumId w:val="1"/></w:num>
"""


def read(*body, **parts):
    return read_document(make_docx(*body, styles=STYLES, **parts), "terms.docx")


def item(text, list_id, depth=0):
    return paragraph(text, properties=f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{list_id}"/></w:numPr>')


def cell(text="", properties=""):
    return f"<w:tc><w:tcPr>{properties}</w:tcPr>{paragraph(text)}</w:tc>"


def row(*cells, properties=""):
    made = (text if text.startswith("<w:tc>") else cell(text) for text in cells)
    return f"<w:tr><w:trPr>{properties}</w:trPr>{''.join(made)}</w:tr>"


def table(*rows):
    return f"<w:tbl>{''.join(rows)}</w:tbl>"


def test_headings_are_found_by_style_in_any_language():
    document = read(
        paragraph("Terms", "Titel"),
        paragraph("Returns\t2", "Verzeichnis1"),
        paragraph("Returns", "berschrift1"),
        paragraph("Soon.", "Ring"),
        paragraph("Fees", "Ours"),
        f"<w:sdt><w:sdtContent>{paragraph('None.')}</w:sdtContent></w:sdt>",
    )
    assert document.title == "Terms"
    assert document.sections == (
        Section("Terms", "paragraph 1"),
        Section("# Returns\n\nSoon.", "Returns"),
        Section("## Fees\n\nNone.", "Returns > Fees"),
    )


def test_lists_have_the_numbers_that_word_draws():
    items = [item("a", 1), item("b", 1, 1), item("c", 1, 1), item("d", 1), item("e", 1, 1), item("f", 2), item("g", 0)]
    text = read(*items, paragraph("h", "Bullet"), numbering=NUMBERING).text
    assert text.split("\n\n") == ["IV. a", "  IV(a) b", "  IV(b) c", "V. d", "  V(a) e", "I. f", "g", "- h"]


def test_tracked_changes_read_as_accepted():
    deleted = "<w:del><w:r><w:delText>14</w:delText></w:r></w:del>"
    document = read(
        paragraph(f"{run('Within ')}{deleted}<w:ins>{run('30')}</w:ins>", properties="<w:rPr><w:del/></w:rPr>"),
        paragraph(f"{run(' days.')}<w:moveFrom>{run(' Ask.')}</w:moveFrom>"),
        paragraph(f"<w:moveTo>{run('Ask.')}</w:moveTo>"),
        table(row("item", "price"), row("Tea", "3", properties="<w:del/>"), row("Jam", "4")),
    )
    assert document.text == "Within 30 days.\n\nAsk.\n\nitem: Jam | price: 4"
    assert "tracked changes" in document.notes[0]


def test_a_footnote_follows_the_paragraph_that_cites_it():
    cite = '<w:r><w:footnoteReference w:id="7"/></w:r>'
    note = f'<w:footnote w:id="7">{paragraph(run("Not food.") + cite)}</w:footnote>'
    text = read(paragraph(run("Refunds") + cite), paragraph("Next"), footnotes=note).text
    assert text == "Refunds[^1]\n\n[^1]: Not food.\n\nNext"


def test_page_headers_and_footers_come_once_at_the_end():
    document = read(paragraph("Body"), header=paragraph("Acme"), footer=paragraph("Call 555"))
    assert document.sections[1:] == (Section("Acme", "page header"), Section("Call 555", "page footer"))


def test_a_text_box_is_read_once():
    box = f"<w:txbxContent>{paragraph('Boxed')}</w:txbxContent>"
    choices = f"<mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback>"
    both = f"<w:r><mc:AlternateContent>{choices}</mc:AlternateContent></w:r>"
    assert read(paragraph(both + run("Body"))).text == "Body\n\nBoxed"


@pytest.mark.parametrize(
    ("runs", "text"),
    [
        (run("hid", "<w:vanish/>") + run("seen", '<w:vanish w:val="0"/>'), "seen"),
        (run("10") + run("3", '<w:vertAlign w:val="superscript"/>'), "10^3"),
        (run("10") + run("3", '<w:position w:val="8"/>'), "10^3"),
        (run("$9", "<w:strike/>") + run(" $5"), "~~$9~~ $5"),
        ("<w:r><w:t>a</w:t><w:noBreakHyphen/><w:t>b</w:t><w:br/><w:sym w:char='F0FC'/></w:r>", "a-b\n✓"),
        ("<w:r><w:instrText>DATE</w:instrText></w:r>" + run("1 May"), "1 May"),
        (f'<w:hyperlink r:id="web">{run("terms")}</w:hyperlink>', "[terms](https://example.com/t)"),
        (f'<w:hyperlink r:id="disk">{run("terms")}</w:hyperlink>', "terms"),
    ],
)
def test_runs_read_as_they_print(runs, text):
    links = {"web": ("hyperlink", "https://example.com/t"), "disk": ("hyperlink", "../terms.docx")}
    assert read(paragraph(runs), links=links).text == text


def test_a_tables_merged_cells_reach_every_row_and_column():
    start, more, wide = '<w:vMerge w:val="restart"/>', "<w:vMerge/>", '<w:gridSpan w:val="2"/>'
    text = read(
        table(
            row(cell("Plan", start), cell("Price", wide), properties="<w:tblHeader/>"),
            row(cell("", more), "Month", "Year", properties="<w:tblHeader/>"),
            row(cell("Pro", start), "9", "90"),
            row(cell("", more), cell("ask", wide)),
        )
    ).text
    assert text.splitlines() == [
        "Plan: Pro | Price / Month: 9 | Price / Year: 90",
        "Plan: Pro | Price / Month: ask | Price / Year: ask",
    ]


@pytest.mark.parametrize(
    "first",
    [
        row(run("Plan", "<w:b/>"), run("For", "<w:b/>")),
        row(cell("Plan", '<w:shd w:fill="DDDDDD"/>'), cell("For", '<w:shd w:fill="DDDDDD"/>')),
        '<w:tblPr><w:tblStyle w:val="Banded"/><w:tblLook w:firstRow="1"/></w:tblPr>' + row("Plan", "For"),
    ],
)
def test_a_first_row_that_is_set_off_names_the_columns(first):
    assert read(table(first, row("Pro", "teams"))).text == "Plan: Pro | For: teams"


def test_two_plain_columns_have_names_only_over_figures():
    assert read(table(row("Name", "Ann"), row("City", "Oslo"), row("Age", "41"))).text.startswith("Name | Ann\nCity")
    assert read(table(row("Item", "Limit"), row("Shoes", "30 days"))).text == "Item: Shoes | Limit: 30 days"


def test_the_strict_flavour_reads_the_same():
    parts = unzip(make_docx(paragraph("Hello", "Heading1")))
    strict = {
        name: xml.replace("schemas.openxmlformats.org/word", "purl.oclc.org/ooxml/word") for name, xml in parts.items()
    }
    assert read_document(make_zip(strict), "a.docx").text == "# Hello"


def test_a_part_outside_the_file_is_not_opened(tmp_path):
    (tmp_path / "header.xml").write_text(unzip(make_docx(paragraph("Outside")))["word/document.xml"])
    assert read(paragraph("Body"), links={"out": ("header", tmp_path / "header.xml")}).text == "Body"


def test_a_file_that_declares_entities_is_refused(tmp_path):
    (tmp_path / "other.txt").write_text("Outside")
    parts = unzip(make_docx(paragraph("&other;")))
    doctype = f'<!DOCTYPE d [<!ENTITY other SYSTEM "{(tmp_path / "other.txt").as_uri()}">]>'
    parts["word/document.xml"] = doctype + parts["word/document.xml"]
    with pytest.raises(UnreadableFile, match="declares XML entities"):
        read_document(make_zip(parts), "a.docx")


def test_hidden_text_is_noted():
    [note] = read(paragraph(run("hid", "<w:vanish/>") + run("seen"))).notes
    assert "formatted as hidden" in note
