"""Reads HTML as Markdown: the content that a visitor sees, without scripts or navigation. It fetches nothing."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import count
from urllib.parse import urljoin, urlsplit

from lxml import etree
from lxml.etree import _Element as Element

from lockgate.memory.readers.characters import one_line, tidy
from lockgate.memory.readers.markup import LINK_SCHEMES, check_nesting, spell_number, whole_number
from lockgate.memory.readers.outline import Block, Heading, first_heading, text_of
from lockgate.memory.readers.reading import Reading
from lockgate.memory.readers.tables import Grid, table_text

_UNSEEN = {"title", "script", "style", "template", "noscript", "nav", "svg", "iframe", "select", "datalist", "xml"}
_UNSEEN_ROLES = {"navigation", "search", "menu", "menubar"}
_HIDDEN_STYLE = re.compile(r"(?<![\w-])(display\s*:\s*none|visibility\s*:\s*hidden)", re.IGNORECASE)
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_BLOCKS = {
    *("address", "article", "aside", "blockquote", "caption", "center", "dd", "details", "dialog", "div", "dl", "dt"),
    *("fieldset", "figcaption", "figure", "footer", "form", "header", "hr", "legend", "li", "main", "ol", "p", "pre"),
    *("section", "summary", "table", "td", "th", "tr", "ul", *_HEADINGS),
}
_LIST_STYLES = {"a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman"}
# Browsers show what follows these tags, but the parser would drop it.
_EARLY_END = re.compile(r"</(body|html)\s*>", re.IGNORECASE)
_SPACE = re.compile(r"\s+")


def html_blocks(text: str, reading: Reading, url: str | None = None) -> list[Block]:
    """A page's headings and paragraphs. Relative links are resolved against `url`."""
    reading.spend("tags", text.count("<"))
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, no_network=True, huge_tree=True)
    root = etree.fromstring(_EARLY_END.sub("", text).replace("\0", "").encode(errors="replace"), parser)
    if root is None:
        return []
    if fatal := parser.error_log.filter_from_fatals():
        check_nesting(root, reading)
        raise reading.damaged(fatal[0].message.strip())
    title, base = one_line(root.findtext("head/title") or ""), root.find("head/base[@href]")
    _empty(root, _is_not_content)
    if _empty(root, _is_hidden):
        reading.note(
            "Text that the page hides, as in a closed tab or panel, was left out. "
            "To have it read, remove its `hidden`, `display: none` or `visibility: hidden`."
        )
    # Old pages open these by the hundred and never close them.
    etree.strip_tags(root, "span", "font")
    check_nesting(root, reading)
    mains = [main for main in root.xpath("//main | //*[@role='main']") if _letters(main)]
    page = _Page(reading, url or "")
    if base is not None:
        page.base = page.address(base.get("href", "")) or page.base
    blocks = page.blocks(mains[0] if len(mains) == 1 else root)
    reading.title = title or first_heading(blocks)
    return blocks


def _empty(root: Element, is_unwanted: Callable[[Element], bool]) -> bool:
    """Empties the unwanted elements, and says whether any had text."""
    outermost, walk = [], etree.iterwalk(root, events=("start",))
    for _, element in walk:
        if element is not root and is_unwanted(element):
            outermost.append(element)
            walk.skip_subtree()
    had_text = any(text.strip() for element in outermost for text in element.itertext())
    for element in outermost:
        element.clear(keep_tail=True)
        element.tag = "span"
    return had_text


def _is_not_content(element: Element) -> bool:
    return element.tag in _UNSEEN or element.get("role") in _UNSEEN_ROLES


def _is_hidden(element: Element) -> bool:
    if element.tag == "body":  # Pages hide it until their scripts have run.
        return False
    return element.get("hidden", "until-found") != "until-found" or bool(_HIDDEN_STYLE.search(element.get("style", "")))


class _Page:
    def __init__(self, reading: Reading, base: str) -> None:
        self.reading, self.base = reading, base

    def address(self, href: str) -> str:
        """A link's whole address, if it leads to another page or a mailbox."""
        try:
            address = urlsplit(urljoin(self.base, href.strip())).geturl()
        except ValueError:
            return ""
        if not address.lower().startswith(LINK_SCHEMES) or href.startswith("#"):
            return ""
        return _SPACE.sub("%20", address).replace("(", "%28").replace(")", "%29")

    def blocks(self, parent: Element) -> list[Block]:
        """What is inside an element."""
        blocks: list[Block] = []
        run = [_flow(parent.text)]
        for child in parent:
            if child.tag in _BLOCKS or next(child.iterdescendants(*_BLOCKS), None) is not None:
                blocks += [_paragraph(run), *self._block(child)]
                run = []
            else:
                run.append(self._inline(child))
            run.append(_flow(child.tail))
        return [block for block in (*blocks, _paragraph(run)) if block]

    def _block(self, element: Element) -> list[Block]:
        if element.tag in _HEADINGS:
            # An unclosed heading takes in the paragraphs after it.
            name, *rest = self.blocks(element) or [""]
            text = one_line(text_of([name])).rstrip("¶ ")
            return [Heading(int(str(element.tag)[1]), text) if text else "", *rest]
        if element.tag == "pre":
            return [_code(element)]
        if element.tag in ("ul", "ol"):
            return ["\n".join(self._items(element))]
        if element.tag == "table" and _holds_data(element):
            return [*(text_of(self.blocks(caption)) for caption in element.iterfind("caption")), self._table(element)]
        blocks = self.blocks(element)
        if element.tag == "blockquote":
            return [block if isinstance(block, Heading) else self._indented(block, "> ", "> ") for block in blocks]
        if element.tag == "a" and blocks and isinstance(blocks[-1], str):
            blocks.append(self._link(element, "link", otherwise=""))
        return blocks

    def _inline(self, element: Element) -> str:
        if element.tag == "br":
            return "\n"
        if element.tag == "img":
            return f" {_flow(element.get('alt'))} "
        text = _flow(element.text) + "".join([self._inline(child) + _flow(child.tail) for child in element])
        if not (words := text.strip()):
            return text
        if element.tag == "a" and not any(above.tag in _HEADINGS for above in element.iterancestors()):
            return text.replace(words, self._link(element, words, otherwise=words))
        # Without a mark, 10 to the 3rd would read as 103, and a struck-out price as today's.
        marked = {"code": "`{}`", "sup": "^{}", "del": "~~{}~~", "s": "~~{}~~", "strike": "~~{}~~", "button": " {} "}
        return text.replace(words, marked.get(str(element.tag), "{}").format(words))

    def _link(self, element: Element, words: str, otherwise: str) -> str:
        address = self.address(element.get("href", "#"))
        self.reading.spend("characters", len(address))
        return f"[{words}]({address})" if address and address != words else otherwise

    def _items(self, element: Element) -> Iterator[str]:
        number, style = whole_number(element.get("start"), 1), _LIST_STYLES.get(element.get("type", ""), "decimal")
        yield from filter(None, [one_line(element.text or "")])
        for child in element:
            if child.tag == "li":
                number = whole_number(child.get("value"), number)
                mark, number = f"{spell_number(number, style)}. " if element.tag == "ol" else "- ", number + 1
                text = text_of(self.blocks(child))
            else:
                mark, text = "  ", text_of(self._block(child))
            if text:
                yield self._indented(text, mark, " " * len(mark))
            yield from filter(None, [one_line(child.tail or "")])

    def _indented(self, text: str, first: str, others: str) -> str:
        self.reading.spend("characters", len(others) * text.count("\n"))
        return first + text.replace("\n", "\n" + others)

    def _table(self, table: Element) -> str:
        grid, marked, rows = Grid(self.reading), 0, list(table.iter("tr"))
        held_until: dict[int, int] = {}
        for number, row in enumerate(rows, 1):
            cells, column = list(row.iter("td", "th")), 0
            in_head = next(row.iterancestors("thead"), None) is not None
            if marked == number - 1 and (in_head or _names_columns(cells, first=number == 1)):
                marked = number
            for cell in cells:
                column = next(at for at in count(column) if held_until.get(at, 0) < number)
                across = min(max(whole_number(cell.get("colspan"), 1), 1), 1000)
                down = min(whole_number(cell.get("rowspan"), 1) or len(rows), len(rows) - number + 1)
                grid.put(number, column, text_of(self.blocks(cell)), down=down, across=across)
                if down > 1:
                    self.reading.spend("cells", down * across - 1)
                    held_until.update(dict.fromkeys(range(column, column + across), number + down - 1))
                column += across
        return table_text(grid, self.reading, marked if marked < len(rows) else 0)


def _names_columns(cells: list[Element], *, first: bool) -> bool:
    """Whether a row is all header cells, or all in bold, but for an empty corner."""
    return all(
        cell.tag == "th"
        or not (index or _letters(cell))
        or (first and 0 < _letters(cell) <= sum(map(_letters, cell.iter("b", "strong"))))
        for index, cell in enumerate(cells)
    )


def _letters(element: Element) -> int:
    return len("".join("".join(element.itertext()).split()))


def _holds_data(table: Element) -> bool:
    """False for a table that only lays a page out, or has text outside its cells."""
    if table.get("role") in ("presentation", "none") or next(table.iterdescendants("table"), None) is not None:
        return False
    cells = [cell for row in table.iter("tr") for cell in row.iter("td", "th")]
    if _letters(table) != sum(map(_letters, [*cells, *table.iterfind("caption")])):
        return False
    if table.find(".//th") is not None:
        return True
    return next(table.iter(*_HEADINGS), None) is None and any(len(row) > 1 for row in table.iter("tr"))


def _flow(text: str | None) -> str:
    return _SPACE.sub(" ", text) if text else ""


def _paragraph(run: list[str]) -> str:
    return "\n".join(filter(None, map(one_line, "".join(run).split("\n"))))


def _code(element: Element) -> str:
    for line_break in element.iter("br"):
        line_break.text = "\n"
    code = tidy("".join(element.itertext())).strip("\n").rstrip()
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", code))])
    return f"{fence}\n{code}\n{fence}" if code else ""
