"""Works out what Word draws but does not store with the text: heading levels, and the numbers of lists and clauses."""

from __future__ import annotations

import re
from collections.abc import Iterable

from lxml.etree import _Element as Element

from lockgate.memory.readers.markup import spell_number, whole_number
from lockgate.memory.readers.office import attribute, child

_LEVELS = 9


def value_at(element: Element | None, path: str) -> str:
    """The value of a property such as "pPr/pStyle"."""
    return attribute(child(element, path), "val")


def is_on(element: Element | None, path: str) -> bool:
    """Whether a switch such as "rPr/vanish" is present and not turned off."""
    switch = child(element, path)
    return switch is not None and attribute(switch, "val") not in ("0", "false", "off")


class Styles:
    """A document's styles."""

    def __init__(self, parts: Iterable[Element]) -> None:
        self._styles = {attribute(style, "styleId"): style for part in parts for style in part.iterfind("{*}style")}

    def name(self, paragraph: Element) -> str:
        """The name of a paragraph's style. Built-in names are English in every language's Word; ids are not."""
        style = value_at(paragraph, "pPr/pStyle")
        return (value_at(self._styles.get(style), "name") or style).lower()

    def inherited(self, paragraph: Element, path: str) -> str:
        """A property from the paragraph, its style, or a style that this is based on."""
        value, style = value_at(paragraph, path), self._styles.get(value_at(paragraph, "pPr/pStyle"))
        for _ in range(20):  # Styles may be based on each other in a ring.
            if value or style is None:
                break
            value, style = value_at(style, path), self._styles.get(value_at(style, "basedOn"))
        return value

    def heading_level(self, paragraph: Element) -> int:
        """From 1, or 0 for body text."""
        if named := re.fullmatch(r"heading ?([1-9])", self.name(paragraph)):
            return int(named[1])
        level = whole_number(self.inherited(paragraph, "pPr/outlineLvl"), _LEVELS)
        return level + 1 if level < _LEVELS else 0

    def sets_off_first_row(self, table: Element) -> bool:
        """Whether a table has "Header Row" ticked, in a style that shows it. Word ticks it for every new table."""
        style = self._styles.get(value_at(table, "tblPr/tblStyle"))
        if style is None or attribute(child(table, "tblPr/tblLook"), "firstRow") not in ("1", "true"):
            return False
        return any(attribute(part, "type") == "firstRow" for part in style.iterfind("{*}tblStylePr"))


class Numbering:
    """Counts through a document's lists, in reading order."""

    def __init__(self, parts: Iterable[Element]) -> None:
        self._lists: dict[str, Element] = {}
        self._schemes: dict[str, Element] = {}
        for part in parts:
            self._lists |= {attribute(item, "numId"): item for item in part.iterfind("{*}num")}
            self._schemes |= {attribute(item, "abstractNumId"): item for item in part.iterfind("{*}abstractNum")}
        self._counts: dict[str, dict[int, int]] = {}
        self._levels: dict[str, dict[int, Element]] = {}

    def next_label(self, list_id: str, depth: int) -> str:
        """What stands before a list's next item: "-", "3." or "4.2(a)". Empty if it is not in a list."""
        if list_id not in self._lists:
            return ""
        # Lists of one scheme count on from each other, unless one says where it starts.
        counts = self._counts.setdefault(value_at(self._lists[list_id], "abstractNumId"), {})
        if list_id not in self._levels:
            self._begin(list_id, counts)
        levels = self._levels[list_id]
        counts[depth] = counts.get(depth, _start(levels.get(depth)) - 1) + 1
        for deeper in range(depth + 1, _LEVELS):
            counts.pop(deeper, None)
        if value_at(levels.get(depth), "numFmt") == "bullet":
            return "-"

        def number(match: re.Match[str]) -> str:
            at = int(match[1]) - 1
            style = "decimal" if is_on(levels.get(depth), "isLgl") else value_at(levels.get(at), "numFmt")
            return spell_number(counts.get(at, _start(levels.get(at))), style)

        return re.sub(r"%([1-9])", number, value_at(levels.get(depth), "lvlText")[:100]).strip()

    def _begin(self, list_id: str, counts: dict[int, int]) -> None:
        own = self._lists[list_id]
        scheme = self._schemes.get(value_at(own, "abstractNumId"), own)
        if shared := value_at(scheme, "numStyleLink"):
            scheme = next((other for other in self._schemes.values() if value_at(other, "styleLink") == shared), scheme)
        levels = [*scheme.iter("{*}lvl"), *own.iter("{*}lvl")]
        self._levels[list_id] = {whole_number(attribute(level, "ilvl"), 0): level for level in levels}
        for override in own.iterfind("{*}lvlOverride"):
            if start := value_at(override, "startOverride"):
                counts[whole_number(attribute(override, "ilvl"), 0)] = whole_number(start, 1) - 1


def _start(level: Element | None) -> int:
    return whole_number(value_at(level, "start"), 1)
