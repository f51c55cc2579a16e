"""The order in which a flow's nodes run.

A node waits for each node that feeds it, or that feeds a model or a tool which it uses. The body of a loop is all that
follows from the loop's `item`. To the nodes outside it, a loop and its body are one node.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from lockgate.flows import values
from lockgate.flows.components.logic import ITEM, RETURN, Loop, returns_in
from lockgate.flows.errors import Problem
from lockgate.flows.format import MAX_EDGES, Edge
from lockgate.flows.wiring import Wiring

MAX_NESTING = 5
MAX_USES = 5_000
"""Of tools and models. One is made anew for each node above it, so a few that are shared can unfold to millions."""
MAX_WAITS = 5 * MAX_EDGES


@dataclass
class Block:
    """The nodes of a flow, or of a loop's body, in an order that works, each with those of them that it waits for."""

    after: dict[str, list[str]] = field(default_factory=dict)
    bodies: dict[str, Block] = field(default_factory=dict)

    @property
    def last(self) -> list[str]:
        """The nodes that none waits for."""
        awaited = {id for ids in self.after.values() for id in ids}
        return [id for id in self.after if id not in awaited]


def arrange(wiring: Wiring) -> tuple[Block, list[Problem]]:
    """A flow's order, or what keeps it from having one."""
    loops = [id for id, part in wiring.active.items() if isinstance(part.component, Loop)]
    returns = returns_in(wiring.flow)
    try:
        order = _sorted(_by_target(edge for edge in wiring.flow.edges if edge.end not in returns), wiring.active)
        _check_unfolding(wiring, order)
        feeds = _feeds(wiring, order, returns)
        homes = _homes(wiring, feeds, set(loops))
        return _block((), feeds, homes), []
    except CycleError as error:
        cycle = error.args[1]
        path = " → ".join(cycle if len(cycle) < 12 else [*cycle[:5], "…", *cycle[-5:]])
        return Block(), [Problem(cycle[0], f"It is in a cycle: {path}. Remove one edge, or repeat with a loop node.")]
    except _Tangled as tangled:
        return Block(), [Problem(*tangled.args)]


class _Tangled(Exception):
    """A node, and what is wrong with its place among the loops."""


def _by_target(edges: Iterable[Edge]) -> dict[str, list[str]]:
    sources: dict[str, list[str]] = {}
    for edge in edges:
        sources.setdefault(edge.target, []).append(edge.source)
    return sources


def _sorted(sources: Mapping[str, Iterable[str]], wanted: Iterable[str]) -> list[str]:
    ids = dict.fromkeys(wanted)
    graph = dict.fromkeys(ids, ()) | dict(sources)
    return [id for id in TopologicalSorter(graph).static_order() if id in ids]


def _check_unfolding(wiring: Wiring, order: list[str]) -> None:
    """Raise if tools and models that have tools and models of their own are too deep, or too many."""
    depths: dict[str, int] = {}
    below: dict[str, int] = {}
    uses = 0
    for id in order:
        part = wiring.active[id]
        ports = part.component.ports.inputs
        offered = [
            e.source for name, edges in part.sources.items() if ports[name].kind in values.OFFERED for e in edges
        ]
        depths[id] = max((depths.get(source, 0) + 1 for source in offered), default=0)
        below[id] = sum(below.get(source, 0) + 1 for source in offered)
        if depths[id] > MAX_NESTING:
            raise _Tangled(id, f"Its tools and models are nested more than {MAX_NESTING} levels deep. Flatten them.")
        if (uses := uses + below[id]) > MAX_USES:
            raise _Tangled(id, f"With it, tools and models come to more than {MAX_USES:,} uses. Share fewer of them.")


def _feeds(wiring: Wiring, order: list[str], returns: set[str]) -> dict[str, list[Edge]]:
    """For each node that has a turn, the edges whose values it needs."""
    needs: dict[str, list[Edge]] = {}
    waits = 0
    for id in order:
        found: dict[Edge, None] = {}
        part = wiring.active[id]
        for name, edges in part.sources.items():
            if part.component.ports.inputs[name].kind in values.OFFERED:
                found |= dict.fromkeys(edge for offered in edges for edge in needs.get(offered.source, ()))
            else:
                found |= dict.fromkeys(edge for edge in edges if edge.end not in returns)
        needs[id] = list(found)
        if (waits := waits + len(found)) > MAX_WAITS:
            raise _Tangled(
                id, "Too many edges lead to the tools and models that it shares. Join them in one node first."
            )
    turns = {id for id in order if not wiring.active[id].is_offered}
    return {id: [edge for edge in needs[id] if edge.source in turns] for id in order if id in turns}


def _homes(wiring: Wiring, feeds: Mapping[str, list[Edge]], loops: set[str]) -> dict[str, tuple[str, ...]]:
    """For each node, the loops that it is in, the outermost first."""
    homes: dict[str, tuple[str, ...]] = {}

    def origin(edge: Edge) -> tuple[str, ...]:
        return homes[edge.source] + ((edge.source,) if edge.source in loops and edge.output == ITEM else ())

    for id, edges in feeds.items():
        origins = [origin(edge) for edge in edges]
        home = homes[id] = max(origins, key=len, default=())
        for other in (other for other in origins if other != home[: len(other)]):
            loop_names = " and ".join(map(repr, next((a, b) for a, b in zip(home, other, strict=False) if a != b)))
            raise _Tangled(id, f"It follows from the items of two loops, {loop_names}. Use `done` of one of them.")
        if len(home) > MAX_NESTING:
            raise _Tangled(id, f"It is in more than {MAX_NESTING} loops. Use fewer.")
    for id in (id for id in homes if id in loops):
        for edge in wiring.active[id].sources.get(RETURN, ()):
            if edge.source in homes and origin(edge) != (*homes[id], id):
                raise _Tangled(id, f"Its result, {edge.start}, does not follow from its item. Connect one that does.")
    return homes


def _block(home: tuple[str, ...], feeds: Mapping[str, list[Edge]], homes: Mapping[str, tuple[str, ...]]) -> Block:
    depth = len(home)

    def member(id: str) -> str | None:
        """The node of this block that a node is, or is inside."""
        return (*homes[id], id)[depth] if homes[id][:depth] == home else None

    after: dict[str, dict[str, None]] = {}
    inner: dict[str, dict[str, list[Edge]]] = {}
    for id, edges in feeds.items():
        own = (*homes[id], id)[depth]
        if own != id:
            inner.setdefault(own, {})[id] = edges
        for edge in (edge for edge in edges if edge.source == own != id and edge.output != ITEM):
            raise _Tangled(id, f"It is in the loop {own!r}, so it cannot wait for {edge.start}. Remove that edge.")
        sources = (member(edge.source) for edge in edges)
        after.setdefault(own, {}).update(dict.fromkeys(source for source in sources if source and source != own))
    bodies = {id: _block((*home, id), nodes, homes) for id, nodes in inner.items()}
    return Block({id: list(after[id]) for id in _sorted(after, after)}, bodies)
