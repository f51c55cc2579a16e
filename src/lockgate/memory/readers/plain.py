"""Reads plain text and Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from lockgate.core.extras import needs_extra
from lockgate.memory.readers.characters import lines_of, one_line
from lockgate.memory.readers.document import Section
from lockgate.memory.readers.outline import Block, Heading, first_heading, outline, passages
from lockgate.memory.readers.reading import Reading
from lockgate.memory.readers.tables import Grid, table_text

if TYPE_CHECKING:
    from markdown_it.token import Token

_MOST_LINES = 25  # Of one piece, so that a log with no empty lines still has places to cite.
_FRONT_MATTER = re.compile(r"(---|\+\+\+)\n(?P<fields>[\w-]+ *[:=].*?)\n\1(\n|$)", re.DOTALL)
_TITLE_FIELD = re.compile(r"""^title *[:=] *(["']?)(?P<title>.{2,}?)\1$""", re.MULTILINE)


def read_text(text: str, reading: Reading) -> Iterator[Section]:
    """Whole paragraphs, cited by line."""
    return passages(_paragraphs(lines_of(text)), "line")


def read_markdown(text: str, reading: Reading) -> Iterator[Section]:
    """A section for each heading. The source is kept as written, except that tables become named rows."""
    with needs_extra("knowledge", "Reading Markdown"):
        from markdown_it import MarkdownIt

    source, fields = "\n".join(lines_of(text)), ""
    if front := _FRONT_MATTER.match(source):
        source, fields = source[front.end() :], front["fields"]
    parser = MarkdownIt("commonmark").enable("table").disable("inline")
    blocks = list(_blocks(parser.parse(source), source.split("\n"), reading))
    blocks = [
        Heading(block.level, _plain(block.text)) if isinstance(block, Heading) else block for block in blocks if block
    ]
    titled = _TITLE_FIELD.search(fields)
    reading.title = titled["title"] if titled else first_heading(blocks)
    if fields:
        yield Section(fields, "front matter")
    yield from outline(blocks)


def _paragraphs(lines: list[str]) -> Iterator[tuple[int, int, str]]:
    held: list[str] = []
    for number, line in enumerate([*lines, ""]):
        if held and (not line or len(held) == _MOST_LINES):
            yield number - len(held) + 1, number, "\n".join(held)
            held = []
        if line:
            held.append(line)


def _blocks(tokens: list[Token], lines: list[str], reading: Reading) -> Iterator[Block]:
    done = 0
    for index, token in enumerate(tokens):
        is_table = token.type == "table_open"
        if token.map is None or (token.level and not is_table):
            continue
        start, stop = token.map
        yield "\n".join(lines[done:start]).strip("\n")
        done = max(done, start)
        if is_table:
            yield _table(tokens, index, reading)
            done = stop
        elif token.type == "heading_open" and tokens[index + 1].content:
            yield Heading(int(token.tag[1]), tokens[index + 1].content)
            done = stop
    yield "\n".join(lines[done:]).strip("\n")


def _table(tokens: list[Token], index: int, reading: Reading) -> str:
    grid, row, column = Grid(reading), 0, 0
    while (token := tokens[index]).type != "table_close":
        if token.type == "tr_open":
            row, column = row + 1, 0
        elif token.type == "inline":
            grid.put(row, column, token.content)
            column += 1
        index += 1
    return table_text(grid, reading, marked=1)


def _plain(heading: str) -> str:
    """A heading without its links' addresses, emphasis marks or anchor."""
    text = re.sub(r"!?\[([^\[\]]*)\]\([^()]*\)", r"\1", heading)
    return one_line(re.sub(r"\*\*|`|\{#[\w-]+\}$", "", text)) or heading
