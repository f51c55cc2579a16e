"""Writes a drawing as a Mermaid flowchart, in which no name or label can pass for syntax, Markdown or HTML."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from lockgate.core.text import visible
from lockgate.graph.drawing.shapes import DrawnEdge, DrawnNode
from lockgate.graph.types import END, START

_Path = tuple[str, ...]

_HEADER = ("---", "config:", "  flowchart:", "    curve: linear", "---")
_STYLES = ("default fill:#f2f0ff,line-height:1.2", "first fill-opacity:0", "last fill:#bfb6fc")
_TERMINALS = {START: "first", END: "last"}

_KEYWORDS = (
    "end|graph|flowchart|subgraph|swimlane|style|linkStyle|class|classDef|default|interpolate"
    "|accTitle|accDescr|_self|_blank|_parent|_top"
)
_UNSAFE_IN_ID = re.compile(
    rf"""
      [^A-Za-z0-9_-]
    | (?<![A-Za-z0-9])- | -(?![A-Za-z0-9])       # could be part of an arrow
    | ^(?=\d*(?:(?:{_KEYWORDS})\b|(?:click|call|href)$)).
    | (?<=directio)n$                            # with the next line, could set the chart's direction
    """,
    re.VERBOSE | re.ASCII,
)
_UNSAFE_IN_TEXT = re.compile(
    r"""
      [^\w .,'?!/=-]
    | (?<!\w)- | -(?!\w) | (?<=\d)\.(?!\w)       # could be part of an arrow, or start a list
    | (?<=direction)[ ] | ^[ ]
    """,
    re.VERBOSE,
)
_CLOSES_EMPHASIS = re.compile(r"_(?!\w)")


def flowchart(
    nodes: Collection[DrawnNode], edges: Collection[DrawnEdge], with_styles: bool, words_per_line: int
) -> str:
    """The chart's source."""
    chart = _Chart()
    # With a node that nothing leads to, the chart has no single first or last box to set apart.
    connected = {START, *(edge.target for edge in edges)}.issuperset(node.id for node in nodes)
    for node in nodes:
        chart.add_node(node, _box(node, _TERMINALS.get(node.id) if connected else None) if with_styles else None)
    for edge in edges:
        chart.add_edge(edge, words_per_line)
    body = [*chart.lines(), *(f"classDef {style}" for style in _STYLES if with_styles)]
    return "\n".join([*(_HEADER if with_styles else ()), "graph TD;", *(f"\t{line}" for line in body), ""])


class _Chart:
    """Files each line under the subgraph that it belongs in, and gives each node and subgraph its own id."""

    def __init__(self) -> None:
        self._lines: defaultdict[_Path, list[str]] = defaultdict(list)
        self._subgraphs: defaultdict[_Path, dict[_Path, None]] = defaultdict(dict)
        self._ids: dict[str, str] = {}
        self._taken: set[str] = set()

    def add_node(self, node: DrawnNode, box: str | None) -> None:
        id = self._ids[node.id] = self._new_id(node.id)
        home = _home(node.id)
        for depth in range(len(home)):
            self._subgraphs[home[:depth]][home[: depth + 1]] = None
        if box:
            self._lines[home].append(id + box)

    def add_edge(self, edge: DrawnEdge, words_per_line: int) -> None:
        home = _home(edge.source)
        while home != _home(edge.target)[: len(home)]:
            home = home[:-1]
        self._lines[home].append(f"{self._ids[edge.source]} {_arrow(edge, words_per_line)} {self._ids[edge.target]};")

    def lines(self, home: _Path = ()) -> Iterator[str]:
        yield from self._lines[home]
        for path in self._subgraphs[home]:
            if inside := list(self.lines(path)):
                id = self._new_id(path[-1])
                yield f"subgraph {id}" if id == _text(path[-1]) else f"subgraph {id} [{_text(path[-1])}]"
                yield from inside
                yield "end"

    def _new_id(self, name: str) -> str:
        id = _UNSAFE_IN_ID.sub(lambda match: f"\\{ord(match[0]):x}", name)
        while id in self._taken:
            id += "_"
        self._taken.add(id)
        return id


def _home(id: str) -> _Path:
    return tuple(id.split(":")[:-1])


def _box(node: DrawnNode, style: str | None) -> str:
    # The paragraph keeps Markdown from reading a terminal's underscores as bold.
    label = f"<p>{node.name}</p>" if node.name in _TERMINALS else _text(node.name)
    if node.metadata:
        notes = "\n".join(f"{_text(str(key))} = {_text(str(value))}" for key, value in node.metadata.items())
        label += f"<hr/><small><em>{notes}</em></small>"
    return f"([{label}]):::{style}" if style else f"({label})"


def _arrow(edge: DrawnEdge, words_per_line: int) -> str:
    if edge.data is None:
        return "-.->" if edge.conditional else "-->"
    words = edge.data.split()
    rows = [_text(" ".join(words[at : at + words_per_line])) for at in range(0, len(words), words_per_line)]
    label = f"&nbsp;{'&nbsp<br>&nbsp'.join(rows)}&nbsp;".replace(".", "#46;")  # A period would end a dotted arrow.
    return f"-. {label} .->" if edge.conditional else f"-- {label} -->"


def _text(text: str) -> str:
    """`text`, with Mermaid's entity codes for whatever could mean something else."""
    escaped = _UNSAFE_IN_TEXT.sub(lambda match: f"#{ord(match[0])};", visible(text, prose=True))
    return escaped.replace("_", "#95;") if _CLOSES_EMPHASIS.search(text) else escaped
