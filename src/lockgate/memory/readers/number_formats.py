"""Writes a spreadsheet's stored number as what its format says it is: a date, a time, a percentage or an amount."""

from __future__ import annotations

import re
from collections.abc import Callable
from datetime import datetime, time, timedelta
from decimal import Decimal
from functools import partial

from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.utils.datetime import from_excel

# East Asian editions of Excel store their dates and times under numbers of their own.
_REGIONAL = dict.fromkeys([*range(27, 37), *range(50, 59)], "yyyy-mm-dd") | dict.fromkeys([32, 33], "h:mm:ss")
# These show the currency of whichever computer opens the file, so the file does not say which it is.
_REGIONAL |= {5: "0", 6: "0", 7: "0.00", 8: "0.00", 42: "0", 44: "0.00"}
_TOKEN = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<currency>[^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].|General|.', re.I
)


def builtin_format(number: int) -> str:
    """The format that a file means by a number alone."""
    return _REGIONAL.get(number) or BUILTIN_FORMATS.get(number, "General")


def formatter(code: str, epoch: datetime) -> Callable[[float], str]:
    """Dates come out as ISO 8601. Numbers keep their unit, and all their digits even if the format rounds them."""
    before, pattern, after = _split(code[:255])
    if re.search(r"\[(h+|m+|s+)\]", code, re.IGNORECASE):
        return _duration
    if re.search("[dmyhs]", pattern):
        return partial(_moment, pattern=pattern, epoch=epoch)
    if pattern.endswith(",") or "e" in pattern or "/" in pattern:  # Its unit is for a scaled number, not this one.
        before = after = ""
        pattern = "%" if "%" in pattern else ""
    return partial(_amount, before=before.lstrip(), pattern=pattern, after=after.rstrip())


def _split(code: str) -> tuple[str, str, str]:
    """The format for positive numbers: the words before the digits, the pattern of digits, and the words after."""
    before = pattern = after = ""
    for token in _TOKEN.finditer(code):
        text = token[0].lower()
        if text == ";":
            break
        if token.lastgroup or (len(text) == 1 and text not in "0#?.,%/@edmyhs:+-()"):
            words = token[token.lastgroup or 0]
            before, after = (before, after + words) if pattern else (before + words, after)
        elif text == "general" or (len(text) == 1 and text not in "+-()"):
            pattern += "#" if text == "general" else text
            after = ""  # What stood between digits was a separator, not a unit.
    return (before, pattern, after) if pattern else ("", "", "")


def _amount(value: float, before: str = "", pattern: str = "", after: str = "") -> str:
    # Excel keeps 15 digits; the rest is the noise of binary fractions.
    number = Decimal(f"{abs(value):.15g}").scaleb(2 if "%" in pattern else 0)
    sign, percent = "-" if value < 0 else "", "%" if "%" in pattern else ""
    if abs(number.adjusted()) > 20:
        return f"{sign}{before}{number}{percent}{after}"
    whole, _, fraction = f"{number:f}".partition(".")
    least_whole, _, least_fraction = pattern.partition(".")
    whole, fraction = whole.zfill(least_whole.count("0")), fraction.ljust(least_fraction.count("0"), "0")
    return f"{sign}{before}{whole}{'.' if fraction else ''}{fraction}{percent}{after}"


def _duration(value: float) -> str:
    minutes, seconds = divmod(round(abs(value) * 86400), 60)
    return f"{'-' if value < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def _moment(value: float, pattern: str, epoch: datetime) -> str:
    if not 0 <= value < 2_950_000:  # Excel shows ##### for a date that it cannot place.
        return _amount(value)
    has_clock = "h" in pattern or "s" in pattern
    moment: datetime | time | timedelta = from_excel(round(value * 86400) / 86400, epoch)
    if not isinstance(moment, datetime):
        return str(moment).removesuffix(":00")
    clock = f"{moment:%H:%M:%S}".removesuffix(":00")
    if has_clock and "d" not in pattern and "y" not in pattern:
        return clock
    day = moment.date().isoformat()
    return f"{day} {clock}" if has_clock else day if "d" in pattern else day[:7]
