"""What the readers of HTML and of Office's XML share."""

from __future__ import annotations

from lxml import etree
from lxml.etree import _Element as Element

from lockgate.memory.readers.reading import Reading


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
