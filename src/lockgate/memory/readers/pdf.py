"""Reads the text of a PDF file, with PDFium."""

from __future__ import annotations

import ctypes
import re
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import closing

import pypdfium2 as pdfium
from pypdfium2 import raw

from lockgate.memory.readers.characters import lines_of, one_line
from lockgate.memory.readers.document import Section, UnreadableFile
from lockgate.memory.readers.reading import Reading

_PDFIUM = threading.Lock()  # It is not thread-safe, even across documents.
# PDFium puts one of these in place of a hyphen that ends a line.
_BROKEN_WORD = re.compile(r"\b(\w+)[\x02\ufffe]\s*(?=(\w*))")
_DIGITS_AT_BREAK = re.compile(r"\S{0,3}\d(\r\n|\Z)")
_BULLET = "\uf0b7"  # Word's, in the Symbol font.
_WORD = re.compile(r"\w+(?:-\w+)*")
_NO_TITLE = re.compile(r"untitled.*|microsoft \w+ - .*|.*\.\w{3,4}", re.IGNORECASE)
_OCR = "Run it through OCR first, with a tool such as ocrmypdf."


def read_pdf(data: bytes, reading: Reading) -> Iterator[Section]:
    """A section for each page that has text. Pages count from 1, whatever is printed on them."""
    # PDFium would show what is left of a broken download as if it were the whole.
    if data.rfind(b"%%EOF") < data.rfind(b"endobj"):
        raise reading.damaged("its end is missing")
    with _PDFIUM:
        try:
            pages = _pages(data, reading)
        except pdfium.PdfiumError as error:
            raise _refusal(error, reading) from None
    unread = [number for number, text in enumerate(pages, 1) if text is None]
    if unread and not any(pages):
        raise reading.refusal(f"has no text: its pages are scans, or use fonts that name no letters. {_OCR}")
    if unread:
        listed = ", ".join(map(str, unread[:10])) + (" and more" if len(unread) > 10 else "")
        reading.note(f"No text could be read on page {listed}, which may be scanned. {_OCR}")
    words = {word.lower() for text in pages for word in _WORD.findall(text or "")}
    for number, text in enumerate(pages, 1):
        whole = _BROKEN_WORD.sub(lambda match: _mend(match[1], match[2], words), text or "")
        if whole := "\n".join(lines_of(whole)).strip():
            yield Section(whole, f"page {number}")


def _pages(data: bytes, reading: Reading) -> list[str | None]:
    with closing(pdfium.PdfDocument(data, password=reading.password)) as document:
        reading.check("pages", len(document))
        title = one_line(_title(document))
        reading.title = "" if _NO_TITLE.fullmatch(title) else title
        return [_page(document, index, reading) for index in range(len(document))]


def _title(document: pdfium.PdfDocument) -> str:
    try:
        return str(document.get_metadata_value("Title"))
    except UnicodeError:
        return ""


def _page(document: pdfium.PdfDocument, index: int, reading: Reading) -> str | None:
    """A page's text. None if it shows something that cannot be read."""
    with closing(document[index]) as page, closing(page.get_textpage()) as letters:
        reading.spend("characters", letters.count_chars())
        text = _mark_raised_digits(letters.get_text_range(), letters).replace(_BULLET, "•").strip()
        if _is_garbled(text) or (not text and raw.FPDFPage_CountObjects(page) > 0):
            return None
        return "\n".join([text, *_form_fields(page, reading)]).strip()


def _mark_raised_digits(text: str, letters: pdfium.PdfTextPage) -> str:
    """PDFium runs an exponent or a footnote's number into the word before, and breaks the line after it."""

    def box(at: int) -> tuple[float, float]:
        edges = raw.FS_RECTF()
        raw.FPDFText_GetLooseCharBox(letters, raw.FPDFText_GetCharIndexFromTextIndex(letters, at), edges)
        return edges.bottom, edges.top - edges.bottom

    def marked(match: re.Match[str]) -> str:
        word, start = match[0].rstrip(), match.start()
        for at in range(len(word) - 1, 0, -1):
            if not word[at].isdigit():
                break
            (base, height), (bottom, own_height) = box(start + at - 1), box(start + at)
            if own_height < 0.85 * height and bottom > base + 0.2 * height:
                goes_on = match[1] == "\r\n" and abs(box(match.end())[0] - base) < height / 2
                return f"{word[:at]}^{word[at:]}{'' if goes_on else match[1]}"
        return match[0]

    # Outside this plane, PDFium and Python count characters differently.
    return _DIGITS_AT_BREAK.sub(marked, text) if max(text, default="") <= "\uffff" else text


def _form_fields(page: pdfium.PdfPage, reading: Reading) -> Iterator[str]:
    """What was typed into a form, which is stored apart from the page's text."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        field = raw.FPDFPage_GetAnnot(page, index)
        try:
            if raw.FPDFAnnot_GetSubtype(field) == raw.FPDF_ANNOT_WIDGET and (value := _entry(field, b"V")):
                line = f"{_entry(field, b'TU') or _entry(field, b'T')}: {value}"
                reading.spend("characters", len(line))
                yield line
        finally:
            raw.FPDFPage_CloseAnnot(field)


def _entry(field: object, key: bytes) -> str:
    size = raw.FPDFAnnot_GetStringValue(field, key, None, 0)
    buffer = ctypes.create_string_buffer(size)
    raw.FPDFAnnot_GetStringValue(field, key, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return one_line(buffer.raw.decode("utf-16-le", "ignore"))


def _is_garbled(text: str) -> bool:
    """Whether much of the text is glyph numbers, as from a font with no map to Unicode."""
    sample = "".join(text[:2000].split())
    return 3 * sum(unicodedata.category(char) in ("Cc", "Co", "Cn") for char in sample) > len(sample)


def _mend(start: str, rest: str, words: set[str]) -> str:
    """The start of a word that a line break split, with its hyphen if that is part of the word."""
    if (start + rest).lower() in words:
        return start
    compound = f"{start}-{rest}".lower() in words or not (start.isalpha() and rest.isalpha())
    return f"{start}-" if compound or (rest[0].isupper() and not rest.isupper()) else start


def _refusal(error: pdfium.PdfiumError, reading: Reading) -> UnreadableFile:
    if error.err_code == raw.FPDF_ERR_PASSWORD:
        given = "does not open with that password" if reading.password else "is password-protected"
        return reading.refusal(f"{given}. Pass its password, or save a copy without one.")
    if error.err_code == raw.FPDF_ERR_SECURITY:
        return reading.refusal("is protected by a certificate or by rights management. Save a copy without that.")
    return reading.damaged(str(error).rstrip("."))
