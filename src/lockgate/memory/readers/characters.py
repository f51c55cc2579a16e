"""Turns bytes into text, and text into the one spelling that a search will match."""

from __future__ import annotations

import re
import unicodedata

from lockgate.core.extras import needs_extra
from lockgate.memory.readers.reading import Reading

_CERTAIN = ("utf-8", "utf-8-sig", "utf-16", "utf-32")  # Told by a byte order mark, or by being valid.
_UNICODE = (*_CERTAIN, "utf-16-le", "utf-16-be")
# One code page for each script. Offered several Latin ones, the detector reads a price list's "£" as "Ł".
_CODE_PAGES = ("cp1252", "cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "gb18030", "cp949", "big5")

_COLOUR_CODE = r"\x1b\[[0-9;]*[A-Za-z]"
_INVISIBLE = re.compile(_COLOUR_CODE + r"|[\x00-\x08\x0e-\x1f\x7f-\x9f\xad\u200b\u2060\ud800-\udfff\ufeff\ufffe\uffff]")
_LINE_END = re.compile(r"\r\n?|[\x0b\x0c\x85\u2028\u2029]")
_COMPATIBLE = re.compile(r"[\xa0\u2007\u202f\ufb00-\ufb06]")  # No-break spaces and ligatures.


def detect(data: bytes, *, markup: bool = False) -> str | None:
    """A file's encoding, or None if it is binary. Markup may declare any encoding."""
    with needs_extra("knowledge", "Reading a text file"):
        import chardet

    among = None if markup else _UNICODE + _CODE_PAGES
    found = chardet.detect(data, max_bytes=len(data) or 1, prefer_superset=False, include_encodings=among)
    # Pages that declare Latin-1 mean Windows-1252, and browsers read them so.
    return "Windows-1252" if found["encoding"] == "ISO-8859-1" else found["encoding"]


def decode(data: bytes, reading: Reading, *, markup: bool = False) -> str:
    """A file's text, as it is written."""
    encoding = reading.encoding or detect(data, markup=markup)
    if encoding is None:
        raise reading.refusal(
            "holds binary data, not text. Save it as PDF, DOCX, XLSX or text. "
            "If it is text with control characters in it, pass its encoding, such as encoding='utf-8'."
        )
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        raise reading.refusal(
            f"is cut short, or is not {encoding} text ({error}). Save it as UTF-8, or pass the right encoding."
        ) from None
    if not (reading.encoding or encoding.lower() in _CERTAIN or text.isascii()):
        reading.note(f"Its encoding was taken to be {encoding}. If letters look wrong, pass encoding.")
    return text


def tidy(text: str) -> str:
    """Text with one kind of line end, composed accents, no ligatures and no control characters."""
    text = _INVISIBLE.sub("", _LINE_END.sub("\n", text))
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _COMPATIBLE.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text))


def one_line(text: str) -> str:
    """Tidy text, with each run of white space as one space."""
    return " ".join((text if text.isascii() and text.isprintable() else tidy(text)).split())


def lines_of(text: str) -> list[str]:
    """Tidy lines with no trailing space, numbered as an editor numbers them."""
    return [tidy(line).rstrip() for line in re.split(r"\r\n?|\n", text)]
