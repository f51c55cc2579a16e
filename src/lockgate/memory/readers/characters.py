"""Turns bytes into text, and text into the one spelling that a search will match."""

from __future__ import annotations

import codecs
import re
import unicodedata

from lockgate.core.extras import needs_extra
from lockgate.memory.readers.reading import Reading

_CERTAIN = ("utf-8", "utf-8-sig", "utf-16", "utf-32")  # Told by a byte order mark, or by being valid.
_UNICODE = (*_CERTAIN, "utf-16-le", "utf-16-be")
# One code page for each script. Offered several Latin ones, the detector reads a price list's "£" as "Ł".
_CODE_PAGES = ("cp1252", "cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "gb18030", "cp949", "big5")
_NOT_LATIN = ("cp1251", "cp1253", "cp1255", "cp1256", "cp874")
_LATIN = ("cp1252", "mac_roman")
# The mark of UTF-32 begins with that of UTF-16, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_HIGH_BYTE = re.compile(rb"[\x80-\xff]")
_IN_LATIN_WORD = re.compile(rb"(?<=[A-Za-z])[\x80-\xff]|[\x80-\xff](?=[A-Za-z])")
_SAMPLE_BYTES = 200_000
# Not those of a terminal's output: the bell, backspace and escape.
_ODD_CONTROL = re.compile(rb"[\x01-\x06\x0e-\x1a\x1c-\x1f]")
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_ISO_2022 = b"\x1b$"

_COLOUR_CODE = r"\x1b\[[0-9;]*[A-Za-z]"
_INVISIBLE = re.compile(_COLOUR_CODE + r"|[\x00-\x08\x0e-\x1f\x7f-\x9f\xad\u200b\u2060\ud800-\udfff\ufeff\ufffe\uffff]")
_LINE_END = re.compile(r"\r\n?|[\x0b\x0c\x85\u2028\u2029]")
_COMPATIBLE = re.compile(r"[\xa0\u2007\u202f\ufb00-\ufb06]")  # No-break spaces and ligatures.


def detect(data: bytes, *, markup: bool = False) -> str | None:
    """A file's encoding, or None if it is binary. Markup may declare any encoding."""
    if not markup and not _CONTROL.search(data) and _as_utf8(data) is not None:
        return "utf-8"  # Most files are, and so need no extra.
    with needs_extra("knowledge", "Reading a file that is not plain UTF-8"):
        import chardet

    def likeliest(among: tuple[str, ...] | None) -> str | None:
        found = chardet.detect(data, max_bytes=len(data) or 1, prefer_superset=False, include_encodings=among)
        return found["encoding"]

    if (encoding := likeliest(None if markup else _UNICODE + _CODE_PAGES)) is None:
        return "utf-8" if _is_text_with_controls(data) else None
    if not markup and _may_be_from_a_mac(data, codecs.lookup(encoding).name):
        return likeliest(_LATIN) or encoding
    # Pages that declare Latin-1 mean Windows-1252, and browsers read them so.
    return "Windows-1252" if encoding == "ISO-8859-1" else encoding


def decode(data: bytes, reading: Reading, *, markup: bool = False) -> str:
    """A file's text, as it is written."""
    marked = next((encoding for mark, encoding in _MARKS.items() if data.startswith(mark)), None)
    encoding = marked or reading.encoding or detect(data, markup=markup)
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
    elif reading.encoding and not marked and not data.isascii() and _as_utf8(data) not in (None, text):
        reading.note(f"It was read as {encoding}, but is valid UTF-8. If letters look wrong, pass encoding='utf-8'.")
    return text


def _as_utf8(data: bytes) -> str | None:
    try:
        return data.decode()
    except UnicodeError:
        return None


def _is_text_with_controls(data: bytes) -> bool:
    """The detector goes by the share of control characters, which one of them can tip in a short file."""
    if b"\0" in data or _ISO_2022 in data or _as_utf8(data) is None:
        return False
    return _ODD_CONTROL.subn(b"", data)[1] <= max(1, len(data) // 20)


def _may_be_from_a_mac(data: bytes, guess: str) -> bool:
    """Whether there is a sign of Mac Roman: a Mac's old line ends, or another script's letters within Latin words."""
    sample = data[:_SAMPLE_BYTES]
    if guess == "cp1252":  # A Mac's small accented letters lie below 0xA0, and those of Windows far above.
        letters = _IN_LATIN_WORD.findall(sample)
        return b"\r" in data and b"\n" not in data and 2 * sum(byte < b"\xa0" for byte in letters) > len(letters)
    return guess in _NOT_LATIN and 2 * len(_IN_LATIN_WORD.findall(sample)) > len(_HIGH_BYTE.findall(sample))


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
