"""Works out a plan's boxes and arrows, by following from START every edge that it declares."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from lockgate.graph.drawing.picture import Drawing
from lockgate.graph.drawing.shapes import DrawnEdge, DrawnNode
from lockgate.graph.plan import Node, Plan
from lockgate.graph.types import END, START


def draw(plan: Plan, xray: bool | int = False) -> Drawing:
    """A picture of `plan`. With `xray` it shows the inside of subgraphs: all of them, or that many levels."""
    nodes = {name: DrawnNode(name, name, _metadata(plan, node)) for name, node in plan.nodes.items()}
    drawing = Drawing(nodes | {END: DrawnNode(END, END)}, _edges(plan))
    inner = {name: node.subgraph for name, node in plan.nodes.items()} if xray > 0 else {}
    return _expand(drawing, {name: draw(one, xray is True or xray - 1) for name, one in inner.items() if one})


def _metadata(plan: Plan, node: Node) -> dict[str, Any] | None:
    metadata = dict(node.metadata)
    if node.defer:
        metadata["defer"] = True
    stops = {"before": plan.interrupt_before, "after": plan.interrupt_after}
    if when := [side for side, names in stops.items() if node.name in names]:
        metadata["__interrupt"] = ",".join(when)
    return metadata or None


def _edges(plan: Plan) -> list[DrawnEdge]:
    """One arrow for each pair of nodes that a run could pass between, and arrows to END from where it stops."""
    found: dict[tuple[str, str], DrawnEdge] = {}
    steps = _steps(plan)
    reached = {name for step in steps for name in step}
    filled = {id(join) for node in plan.nodes.values() for join in node.awaits if reached.issuperset(join.tokens)}
    for name in reached:
        node = plan.nodes[name]
        joined = [join.target for join in node.joins if id(join) in filled]
        for edge in (*_choices(node), *(DrawnEdge(name, target) for target in (*node.edges, *joined))):
            found.setdefault((name, edge.target), edge)
    edges = [found[pair] for pair in sorted(found)]
    exits = [DrawnEdge(name, END) for name in sorted(reached - {source for source, _ in found})]
    if not exits and all(target != END for _, target in found):
        # Only a `Command` that nothing declares can leave this loop.
        exits = [DrawnEdge(name, END, conditional=True) for name in steps[-1]]
    return edges + exits


def _steps(plan: Plan) -> list[list[str]]:
    """The nodes that would run at each step, if each took all its choices once."""
    steps: list[list[str]] = []
    seen, step = set[str](), [START]
    # A loop of fixed edges never comes to rest, so the walk is cut off once it has had time to reach everything.
    while step and len(steps) <= 2 * len(plan.nodes):
        steps.append(step)
        following: set[str] = set()
        for node in (plan.nodes[name] for name in step):
            following.update(node.edges)
            if node.name not in seen:
                seen.add(node.name)
                following.update(edge.target for edge in _choices(node))
                following.update(join.target for join in node.joins if join.tokens.keys() <= seen)
        step = sorted(following - {END})
    return steps


def _choices(node: Node) -> Iterator[DrawnEdge]:
    """The conditional arrows from a node. A label that only repeats the target's name is left out."""
    labelled = list(node.destinations.items())
    for branch in node.branches:
        labelled += [(target, str(label)) for label, target in (branch.targets or {}).items()]
    for target, label in labelled:
        yield DrawnEdge(node.name, target, None if label == target else label, conditional=True)


def _expand(outer: Drawing, subgraphs: dict[str, Drawing]) -> Drawing:
    """`outer`, with each of these nodes replaced by the drawing of its subgraph."""
    nodes = {id: node for id, node in outer.nodes.items() if id not in subgraphs}
    entries, exits, inside = dict[str, str](), dict[str, str](), list[DrawnEdge]()
    for name, inner in subgraphs.items():
        first = _stand_in(START, [(edge.source, edge.target) for edge in inner.edges])
        last = _stand_in(END, [(edge.target, edge.source) for edge in inner.edges])
        entries[name], exits[name] = f"{name}:{first}", f"{name}:{last}"
        ids = {id: f"{name}:{id}" for id in inner.nodes if id not in (START, END) or id in (first, last)}
        nodes |= {id: inner.nodes[old]._replace(id=id) for old, id in ids.items()}
        inside += [_moved(edge, ids, ids) for edge in inner.edges if edge.source in ids and edge.target in ids]
    return Drawing(nodes, [_moved(edge, exits, entries) for edge in outer.edges] + inside)


def _moved(edge: DrawnEdge, sources: dict[str, str], targets: dict[str, str]) -> DrawnEdge:
    return edge._replace(source=sources.get(edge.source, edge.source), target=targets.get(edge.target, edge.target))


def _stand_in(terminal: str, links: list[tuple[str, str]]) -> str:
    """The node that can take a terminal's place: its only neighbour, if no other link leads there."""
    neighbours = [far for near, far in links if near == terminal]
    if (
        len(neighbours) == 1
        and neighbours[0] not in (START, END)
        and sum(far == neighbours[0] for _, far in links) == 1
    ):
        return neighbours[0]
    return terminal
