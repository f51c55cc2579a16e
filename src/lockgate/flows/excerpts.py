"""The part of a flow that one of its nodes needs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from lockgate.flows.components.logic import ITEM, returns_in
from lockgate.flows.format import Flow


def up_to(flow: Flow, id: str) -> Flow:
    """The flow with only a node and all that feeds it. A loop that the node is in ends each round there."""
    returns = returns_in(flow)
    forward = [edge for edge in flow.edges if edge.end not in returns]
    before = reached([flow.node(id).id], ((edge.target, edge.source) for edge in forward))
    around = {e.source for e in forward if e.output == ITEM and e.target in before}
    edges = [edge for edge in flow.edges if edge.end not in returns or edge.target not in around]
    kept = reached([id], ((edge.target, edge.source) for edge in edges))
    return flow.but(nodes=[n for n in flow.nodes if n.id in kept], edges=[e for e in edges if e.target in kept])


def reached(starts: Iterable[str], links: Iterable[tuple[str, str]]) -> set[str]:
    """Some nodes, and all to which these links lead from them."""
    after = defaultdict[str, list[str]](list)
    for start, end in links:
        after[start].append(end)
    found = set[str]()
    for id in (todo := list(starts)):
        if id not in found:
            found.add(id)
            todo += after[id]
    return found
