"""The mistakes in a graph's shape that show before it runs.

A node that no edge leads to is not one of them: any `Command` or `Send` may name it.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from lockgate.core.errors import UsageError, WrongType, did_you_mean
from lockgate.graph.types import END, INTERRUPT, METADATA, START


def check_name(name: str, taken: Collection[str]) -> None:
    """Refuse a node's name that is taken, or that streams and namespaces could not tell from their own."""
    if name in taken:
        raise UsageError(f"Node {name!r} is already present. Give each node its own name.")
    if name in (START, END, INTERRUPT, METADATA) or not name or ":" in name or "|" in name:
        raise UsageError(f"{name!r} cannot name a node: it is empty or reserved, or holds ':' or '|'. Choose another.")


def check_link(source: object, target: object) -> None:
    """Refuse an edge whose ends are not names, or that runs the wrong way."""
    for name in (source, target):
        if not isinstance(name, str):
            raise WrongType(f"An edge joins nodes by their names, not {name!r}. Add one edge for each target's name.")
    if source == END or target == START:
        raise UsageError(f"The edge from {source!r} to {target!r} cannot leave END or enter START. Turn it around.")


def check_links(links: Sequence[tuple[str, str]], nodes: Collection[str]) -> None:
    """Refuse edges that name an unknown node, and a graph that cannot start."""
    for source, target in links:
        check_link(source, target)
        for name in (source, target):
            if name not in nodes and name not in (START, END):
                raise UsageError(
                    f"The edge from {source!r} to {target!r} names the unknown node {name!r}. "
                    f"Add that node first.{did_you_mean(name, nodes)}"
                )
    if not any(source == START for source, _ in links):
        raise UsageError("The graph must have an entrypoint. Add an edge from START to its first node.")
