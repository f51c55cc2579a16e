"""Picks the reader for a file: by its content where that tells, since suffixes are often wrong, else by its suffix."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath

from lockgate.core.errors import LockgateError, UsageError, WrongType
from lockgate.core.extras import needs_extra
from lockgate.memory.readers.characters import decode, one_line
from lockgate.memory.readers.delimited import read_delimited
from lockgate.memory.readers.document import Document, ReadLimits, Section
from lockgate.memory.readers.outline import Block, outline
from lockgate.memory.readers.plain import read_markdown, read_text
from lockgate.memory.readers.reading import Reading

_TEXT = (".txt", ".text")
_MARKDOWN = (".md", ".markdown")
_HTML = (".html", ".htm", ".xhtml")
_DELIMITED = (".csv", ".tsv")
_WORD = (".docx", ".docm", ".doc")
_EXCEL = (".xlsx", ".xlsm", ".xls")
SUFFIXES = frozenset((*_TEXT, *_MARKDOWN, *_HTML, *_DELIMITED, *_WORD, *_EXCEL, ".pdf"))
"""The suffixes worth reading in a folder, in lower case. Many a .doc or .xls file is in one of the other formats."""

_OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_IS_HTML = re.compile(r"\s*(<\?xml[^>]*>\s*)?<(!doctype html|!--|html|head|body|meta|style|table|div)[\s>\[]", re.I)
_IS_WEB_ARCHIVE = re.compile(rb"([\w-]+:.*\n){0,10}?MIME-Version:", re.IGNORECASE)


def read_document(
    source: str | os.PathLike[str] | bytes,
    name: str | None = None,
    *,
    encoding: str | None = None,
    delimiter: str | None = None,
    header_row: int | None = None,
    password: str | None = None,
    limits: ReadLimits | None = None,
) -> Document:
    """Read a file into sections of text, each with a place to cite. Raises `UnreadableFile` with the cause and the fix.

    An option that does not apply to the file's format is ignored.

    Args:
        source: A path, or a file's bytes.
        name: The file's name, which bytes need in order to tell their format.
        encoding: A Python codec's name, in place of detection. A byte order mark overrules it.
        delimiter: A CSV file's, as one character. It also makes a `.txt` file a table.
        header_row: The number of the row that names the columns of a CSV file or of each sheet, or 0 if none does.
        password: Opens a protected PDF.
        limits: The most that the file may hold.
    """
    if isinstance(source, str | os.PathLike):
        name = name or os.fspath(source)
    elif not isinstance(source, bytes | bytearray | memoryview):
        raise WrongType(f"read_document takes a path or bytes, not {type(source).__name__}. For an open file, .read().")
    elif not name:
        raise UsageError("Bytes need a file name, to tell their format: read_document(data, 'prices.csv').")
    reading = Reading(name, limits or ReadLimits(), encoding, delimiter, header_row, password)
    data = _load(Path(source), reading) if isinstance(source, str | os.PathLike) else bytes(source)
    reading.check("file_bytes", len(data))
    file = PureWindowsPath(name)  # It splits at both kinds of slash, and an upload's name may have either.
    if not data:
        raise reading.refusal("is empty. Download or export it again.")
    with _malformed(reading):
        sections = tuple(_sections(data, file, reading))
    reading.check("characters", sum(len(section.text) for section in sections))
    if not sections:
        why = " ".join(reading.notes) or "Text in pictures, or drawn by a page's scripts, cannot be read."
        raise reading.refusal(f"holds no text. {why}")
    return Document(one_line(reading.title)[:300] or one_line(file.stem), sections, tuple(reading.notes))


def html_to_markdown(
    data: bytes | str, *, url: str | None = None, encoding: str | None = None, limits: ReadLimits | None = None
) -> str:
    """A page's content as Markdown. `url` resolves relative links, and `encoding` is the charset its server gave."""
    if not isinstance(data, bytes | str):
        raise WrongType(f"html_to_markdown takes a page as bytes or text, not {type(data).__name__}.")
    reading = Reading("the page", limits or ReadLimits(), encoding)
    reading.check("file_bytes", len(data))
    with _malformed(reading):
        text = data if isinstance(data, str) else decode(data, reading, markup=True)
        markdown = "\n\n".join(map(str, _page(text, reading, url)))
    reading.check("characters", len(markdown))
    return markdown


def _load(path: Path, reading: Reading) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):  # A pipe or a device might never end.
            raise reading.refusal("is a folder, pipe or device. Name a file.")
        reading.check("file_bytes", status.st_size)
        with path.open("rb") as file:
            return file.read(reading.limits.file_bytes + 1)
    except LockgateError:
        raise
    except (OSError, ValueError) as error:
        why = getattr(error, "strerror", None) or error
        raise reading.refusal(f"could not be opened ({why}). Check the path and its permissions.") from None


@contextmanager
def _malformed(reading: Reading) -> Iterator[None]:
    """A value that a format does not allow can turn up anywhere in a file."""
    try:
        yield
    except LockgateError:
        raise
    except RecursionError:
        raise reading.refusal("is nested too deeply. Simplify it, or save it as PDF.") from None
    except (ValueError, LookupError, ArithmeticError) as error:
        raise reading.damaged(str(error)[:200]) from error


def _sections(data: bytes, file: PureWindowsPath, reading: Reading) -> Iterable[Section]:
    suffix = file.suffix.lower()
    if data.startswith(b"%PDF-") or (suffix == ".pdf" and b"%PDF-" in data[:1024]):
        with needs_extra("knowledge", "Reading a PDF file"):
            from lockgate.memory.readers.pdf import read_pdf
        return read_pdf(data, reading)
    if data.startswith(b"PK\x03\x04"):
        return _office(data, reading)
    _refuse_known_others(data, file, reading)
    if suffix in _WORD + _EXCEL and _IS_WEB_ARCHIVE.match(data[:2000]):
        return outline(_page(_archived_page(data, reading), reading))
    is_html = suffix in _HTML or bool(_IS_HTML.match(data[:1000].replace(b"\0", b"").decode("ascii", "ignore")))
    if suffix == ".pdf" or (suffix in (".docx", ".docm") and not is_html):
        found = "a web page, perhaps a sign-in or error page" if is_html else "something else"
        raise reading.refusal(f"is named {suffix} but is {found}. Download it again, or give it the right suffix.")
    if is_html and suffix not in _TEXT + _MARKDOWN:
        if suffix not in _HTML:
            reading.note("It is a web page, whatever its name says, and was read as one.")
        return outline(_page(decode(data, reading, markup=True), reading))
    text = decode(data, reading)
    if suffix in _WORD + _EXCEL and text.lstrip().startswith("<?xml"):
        raise reading.refusal("is in the XML format of Office 2003. Save it as .docx or .xlsx.")
    reading.check("characters", len(text))
    if suffix in _DELIMITED + _EXCEL or (reading.delimiter and suffix in _TEXT):
        return read_delimited(text, reading)
    return read_markdown(text, reading) if suffix in _MARKDOWN else read_text(text, reading)


def _refuse_known_others(data: bytes, file: PureWindowsPath, reading: Reading) -> None:
    if data.startswith(_OLE):
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise reading.refusal("is password-protected. Save a copy without the password.")
        raise reading.refusal("is in the binary format of Office 97-2003. Save it as .docx, .xlsx or PDF.")
    if data.startswith(b"{\\rtf"):
        raise reading.refusal("is in Rich Text Format. Save it as .docx or PDF.")
    if file.name.startswith("~$"):
        raise reading.refusal("is the lock file that Office keeps beside an open document. Read the document itself.")


def _office(data: bytes, reading: Reading) -> Iterable[Section]:
    with needs_extra("knowledge", "Reading a DOCX or XLSX file"):
        from lockgate.memory.readers.office import Package

        package = Package(data, reading)
        if package.main.startswith("word/"):
            from lockgate.memory.readers.word import read_word

            return read_word(package, reading)
        if package.main.startswith("xl/") and package.main.endswith(".xml"):
            from lockgate.memory.readers.workbook import read_workbook

            return read_workbook(package, reading)
    raise reading.refusal(
        "is a zip archive, or a format built on one (such as PPTX, XLSB, OpenDocument or Pages), but not DOCX or XLSX. "
        "Unpack it, or save it as .docx, .xlsx or PDF."
    )


def _page(text: str, reading: Reading, url: str | None = None) -> list[Block]:
    with needs_extra("knowledge", "Reading HTML"):
        from lockgate.memory.readers.webpage import html_blocks
    return html_blocks(text, reading, url)


def _archived_page(data: bytes, reading: Reading) -> str:
    """The HTML in a MIME archive, which is what wikis hand out as an export to Word."""
    from email import message_from_bytes

    pages = []
    for part in message_from_bytes(data).walk():
        if part.get_content_type() == "text/html" and isinstance(body := part.get_payload(decode=True), bytes):
            pages.append(decode(body, reading, markup=True))
    return "".join(pages)
