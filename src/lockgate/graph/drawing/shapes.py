"""The parts of a drawing."""

from __future__ import annotations

from typing import Any, NamedTuple


class DrawnNode(NamedTuple):
    """A box. Inside a subgraph, its `id` is the enclosing nodes' names and its own, joined by colons."""

    id: str
    name: str
    metadata: dict[str, Any] | None = None


class DrawnEdge(NamedTuple):
    """An arrow between two ids. `data` is its label."""

    source: str
    target: str
    data: str | None = None
    conditional: bool = False
