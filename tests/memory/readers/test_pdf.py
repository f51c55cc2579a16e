import io
from concurrent.futures import ThreadPoolExecutor

import pytest
from pypdf import PdfWriter

from lockgate.memory.readers import Section, UnreadableFile, read_document

from support.documents import SCAN, make_pdf


def read(*pages, **extras):
    return read_document(make_pdf(*pages, **extras), "terms.pdf")


def locked(password):
    writer, file = PdfWriter(clone_from=io.BytesIO(make_pdf("Secret terms"))), io.BytesIO()
    writer.encrypt(password, "owner", algorithm="AES-256")
    writer.write(file)
    return file.getvalue()


def test_each_page_with_text_is_a_section():
    document = read("Café \ufb01rst\n\ufb02oor", "", "Last")
    assert document.sections == (Section("Café first\nfloor", "page 1"), Section("Last", "page 3"))
    assert document.notes == ()


@pytest.mark.parametrize(("stated", "title"), [("Returns", "Returns"), ("Microsoft Word - x", "terms"), ("", "terms")])
def test_the_stated_title_is_used_unless_a_program_made_it_up(stated, title):
    assert read("Text", title=stated).title == title


@pytest.mark.parametrize(
    ("text", "mended"),
    [
        ("more infor-\nmation here", "more information here"),
        ("a well-\nknown, well-known fact", "a well-known, well-known fact"),
        ("the Anglo-\nSaxon era", "the Anglo-Saxon era"),
        ("see COVID-\n19 rules", "see COVID-19 rules"),
    ],
)
def test_a_word_split_by_a_line_break_is_mended(text, mended):
    assert read(text).text == mended


def test_a_raised_digit_does_not_join_the_number_before_it():
    page = b"BT /F 12 Tf 50 700 Td (Up to 10) Tj ET BT /F 7 Tf 95 706 Td (3) Tj ET BT /F 12 Tf 99 700 Td ( items) Tj ET"
    assert read(page, "Up to 103\nitems").text == "Up to 10^3 items\n\nUp to 103\nitems"


def test_what_was_typed_into_a_form_is_read():
    assert read("Claim", fields={"Name": "Ann", "Phone": ""}).text == "Claim\nName: Ann"


def test_a_scan_is_refused_and_a_scanned_page_is_noted():
    with pytest.raises(UnreadableFile, match=r"its pages are scans.*OCR"):
        read(SCAN, SCAN)
    assert "No text could be read on page 2" in read("Text", SCAN).notes[0]


def test_a_password_is_asked_for_and_used():
    with pytest.raises(UnreadableFile, match=r"is password-protected\. Pass its password"):
        read_document(locked("open"), "a.pdf")
    with pytest.raises(UnreadableFile, match="does not open with that password"):
        read_document(locked("open"), "a.pdf", password="wrong")
    assert read_document(locked("open"), "a.pdf", password="open").text == "Secret terms"


def test_a_file_that_is_only_locked_against_changes_opens():
    assert read_document(locked(""), "a.pdf").text == "Secret terms"


def test_a_file_cut_anywhere_is_refused():
    data = make_pdf("One", "Two")
    for size in range(10, len(data) - 2, 37):
        with pytest.raises(UnreadableFile, match="damaged or cut short"):
            read_document(data[:size], "a.pdf")


def test_files_can_be_read_from_many_threads():
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda number: read(f"Page {number}").text, range(64))) == [f"Page {n}" for n in range(64)]
