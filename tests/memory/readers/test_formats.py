import io
import os
import subprocess
import sys

import pytest

from lockgate.core.errors import MissingExtra, UsageError
from lockgate.memory.readers import FileTooLarge, ReadLimits, UnreadableFile, read_document

from support.documents import make_docx, make_pdf, make_zip, paragraph

OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(504)
DOCX = make_docx(paragraph("Hello"))
TABLE = "<table><tr><td>item<td>price<tr><td>Tea<td>3</table>"
WEB_ARCHIVE = (
    b"Subject: Export\nMIME-Version: 1.0\nContent-Type: multipart/related; boundary=b\n\n"
    b"--b\nContent-Type: text/html\nContent-Transfer-Encoding: quoted-printable\n\n<p>Caf=C3=A9</p>\n--b--\n"
)


def test_a_path_and_its_bytes_read_alike(tmp_path):
    path = tmp_path / "Prices (2).CSV"
    path.write_bytes(b"item,price\nTea,3\n")
    document = read_document(path)
    assert (document.title, document.text) == ("Prices (2)", "item: Tea | price: 3")
    assert read_document(str(path)) == document == read_document(path.read_bytes(), "C:\\Ann\\Prices (2).CSV")


@pytest.mark.parametrize(
    ("data", "name", "text"),
    [
        (DOCX, "a.doc", "Hello"),
        (DOCX, "a.pdf", "Hello"),
        (make_pdf("Hello"), "download", "Hello"),
        (b"\r\n" + make_pdf("Hello"), "a.PDF", "Hello"),
        (TABLE.encode(), "a.xls", "item: Tea | price: 3"),
        (TABLE.encode("utf-16"), "a.xls", "item: Tea | price: 3"),
        (b"item\tprice\nTea\t3", "a.xls", "item: Tea | price: 3"),
        (WEB_ARCHIVE, "a.doc", "Café"),
        (b"<div>Logo</div>", "a.md", "<div>Logo</div>"),
        (b'{"a": 1}', "a.json", '{"a": 1}'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_content_decides_where_the_suffix_is_wrong(data, name, text):
    assert read_document(data, name).text == text


@pytest.mark.parametrize(
    ("data", "name", "cause"),
    [
        (b"", "a.csv", "is empty"),
        (b" \n\n", "a.txt", "holds no text"),
        (b",,\n,,\n", "a.csv", "holds no text"),
        (OLE, "a.docx", r"Office 97-2003\. Save it as \.docx"),
        (OLE + "EncryptedPackage".encode("utf-16-le"), "a.xlsx", "password-protected"),
        (b"{\\rtf1 Hello}", "a.doc", "Rich Text Format"),
        (b'<?xml version="1.0"?><Workbook/>', "a.xls", "XML format of Office 2003"),
        (b"\x03Ann" + bytes(50), "~$terms.docx", "lock file"),
        (b"<!DOCTYPE html><p>Sign in", "a.pdf", "is a web page, perhaps a sign-in"),
        (b"Not found", "a.docx", r"is named \.docx but is something else"),
        (make_zip({"content.xml": "<a/>"}), "a.odt", "but not DOCX or XLSX"),
        (DOCX[:-30], "a.docx", "damaged or cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_named_with_the_cause(data, name, cause):
    with pytest.raises(UnreadableFile, match=cause) as raised:
        read_document(data, name)
    assert str(raised.value).startswith(f"Cannot read {name}: it ")


@pytest.mark.parametrize(("data", "name"), [(DOCX, "a.docx"), (make_pdf("Hello"), "a.pdf")], ids=["docx", "pdf"])
def test_damage_to_any_byte_gives_text_or_a_refusal(data, name):
    outcomes = set()
    for at in range(len(data)):
        try:
            outcomes.add(type(read_document(data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :], name).text))
        except UnreadableFile:
            outcomes.add(UnreadableFile)
    assert outcomes == {str, UnreadableFile}


def test_only_a_regular_file_is_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe.txt")
    for path, cause in [(tmp_path, "folder"), (tmp_path / "pipe.txt", "pipe"), (tmp_path / "gone", "No such file")]:
        with pytest.raises(UnreadableFile, match=cause):
            read_document(path)


def test_a_name_cannot_put_control_characters_in_an_error():
    with pytest.raises(UnreadableFile, match=r"a\\u001b\.txt"):
        read_document(b"", "a\x1b.txt")


@pytest.mark.parametrize(
    ("call", "fix"),
    [
        (lambda: read_document(b"text"), "need a file name"),
        (lambda: read_document(io.BytesIO(b"text"), "a.txt"), r"\.read\(\)"),
        (lambda: ReadLimits(pages=0), r"ReadLimits\.pages"),
    ],
)
def test_a_wrong_call_is_told_the_right_one(call, fix):
    with pytest.raises(UsageError, match=fix):
        call()


@pytest.mark.parametrize(
    ("limit", "most", "data", "name"),
    [
        ("file_bytes", 4, b"hello", "a.txt"),
        ("unzipped_bytes", 50_000, make_docx(paragraph("a" * 50_000)), "a.docx"),
        ("characters", 1000, b"x" * 200 + b",b\n" + b"y,1\n" * 10, "a.csv"),
        ("characters", 4, make_pdf("hello"), "a.pdf"),
        ("pages", 1, make_pdf("a", "b"), "a.pdf"),
        ("cells", 3, b"a,b\nc,d", "a.csv"),
        ("cells", 100, b"<table><tr><td colspan=999>a<td>b</table>", "a.html"),
        ("tags", 50, b"<p>a" * 51, "a.html"),
        ("tags", 50, make_docx(paragraph("a") * 10), "a.docx"),
        ("nesting", 20, b"<div>a" * 20, "a.html"),
        ("nesting", 20, make_docx("<w:sdt>" * 20, paragraph("a"), "</w:sdt>" * 20), "a.docx"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_over_a_limit_is_refused_with_the_limits_name(limit, most, data, name):
    assert read_document(data, name).sections
    with pytest.raises(FileTooLarge, match=rf"more than {most:,} .*ReadLimits\({limit}="):
        read_document(data, name, limits=ReadLimits(**{limit: most}))


def test_a_page_too_deep_for_the_parser_is_refused_rather_than_cut_short():
    with pytest.raises(FileTooLarge, match="nesting"):
        read_document(b"<p>start</p>" + b"<font>" * 5000 + b"end", "a.html")


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.delitem(sys.modules, "lockgate.memory.readers.pdf", raising=False)
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    with pytest.raises(MissingExtra, match=r"lockgate\[knowledge\]"):
        read_document(make_pdf("Hello"), "a.pdf")


@pytest.mark.parametrize("name", ["a.txt", "a.md", "a.csv"])
def test_text_in_utf8_needs_no_extra(monkeypatch, name):
    monkeypatch.setitem(sys.modules, "chardet", None)
    assert read_document("Café".encode(), name).text == "Café"


def test_importing_the_readers_loads_none_of_their_libraries():
    code = "import sys, lockgate.memory.readers; print({'chardet', 'lxml', 'openpyxl', 'pypdfium2'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
