"""What the readers of HTML and of Office's XML share."""

from __future__ import annotations

from lxml import etree
from lxml.etree import _Element as Element

from lockgate.memory.readers.reading import Reading

_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40, "x": 10, "ix": 9, "v": 5}
_ROMAN |= {"iv": 4, "i": 1}
LINK_SCHEMES = ("http:", "https:", "mailto:")


def check_nesting(root: Element, reading: Reading) -> None:
    """Refuses a tree that is too deep, before anything walks it by recursion."""
    depth = deepest = 0
    for event, _ in etree.iterwalk(root, events=("start", "end")):
        depth += 1 if event == "start" else -1
        deepest = max(deepest, depth)
    reading.check("nesting", deepest)


def whole_number(text: str | None, default: int) -> int:
    """An attribute's value, if that is a whole number of a sensible size."""
    text = (text or "").strip()
    return int(text) if text.isdecimal() and len(text) < 10 else default


def spell_number(number: int, style: str) -> str:
    """A list item's number in a style that Word names, such as "lowerLetter" or "upperRoman"."""
    if style == "none":
        return ""
    if style == "decimalZero":
        return f"{number:02}"
    if not style.endswith(("Letter", "Roman")) or not 0 < number < 4000:
        return str(number)
    text = ""
    if style.endswith("Letter"):
        text = chr(ord("a") + (number - 1) % 26) * ((number - 1) // 26 + 1)
    else:
        for letters, worth in _ROMAN.items():
            times, number = divmod(number, worth)
            text += letters * times
    return text.upper() if style.startswith("upper") else text
