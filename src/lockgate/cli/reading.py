"""Reads what a user typed or piped in, however it is encoded."""

from __future__ import annotations

import codecs
import io
import locale
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import cast

# The mark of UTF-32 begins with that of UTF-16, so it is tried first.
_WIDE_MARKS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}


def piped_lines() -> Iterator[str]:
    """The lines of stdin as they arrive, without their endings."""
    stdin = cast(io.BufferedReader, sys.stdin.buffer)
    wide = _wide_encoding(stdin.peek(4)[:4])
    # Latin-1 keeps every byte, so lines are split first and then decoded one by one.
    lines = io.TextIOWrapper(stdin, wide or "latin-1", errors="replace")
    try:
        while line := lines.readline():
            yield (line if wide else _decode(line.encode("latin-1"))).removesuffix("\n")
    finally:
        lines.detach()  # It would otherwise close stdin.


def argument(text: str) -> str:
    """A command-line argument, with any bytes that were not in the locale's encoding read as text too."""
    return _decode(os.fsencode(text)) if any("\udc80" <= char <= "\udcff" for char in text) else text


def _wide_encoding(start: bytes) -> str | None:
    for encoding, marks in _WIDE_MARKS.items():
        if start.startswith(marks):
            return encoding
    # With no mark, the zero half of a first Latin letter gives UTF-16 away.
    return {0: "utf-16-be", 1: "utf-16-le"}.get(start.find(0))


def _decode(raw: bytes) -> str:
    for encoding in ("utf-8-sig", locale.getencoding()):
        with suppress(UnicodeDecodeError):
            return raw.decode(encoding)
    return raw.decode("cp1252", errors="replace")
