"""Puts nodes on the canvas: from left to right as values flow, each level with those that it is connected to."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from lockgate.flows.components.logic import returns_in
from lockgate.flows.format import Flow, Node

SIZE = (280, 200)
"""The room that is left for a node which has no size."""
GAP = (80, 40)
_LAST = float("inf")
_FARTHEST = 10_000_000

Links = Mapping[str, list[str]]
Stretch = tuple[float, float]


class _Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def of(cls, node: Node, x: float, y: float) -> _Box:
        """A node's place, with the gap that it keeps to its right and below it."""
        x, y, width, height = (min(max(each, -_FARTHEST), _FARTHEST) for each in (x, y, *(node.size or SIZE)))
        return cls(x, y, x + max(width, 0) + GAP[0], y + max(height, 0) + GAP[1])


class _Canvas:
    """The boxes that are placed. It keeps the stretches that are taken in one column, where the next often goes."""

    def __init__(self, boxes: Iterable[_Box]) -> None:
        self._boxes = sorted(boxes)
        self._widest = max((box.right - box.left for box in self._boxes), default=0)
        self._column: Stretch | None = None
        self._taken: list[Stretch] = []

    def place(self, box: _Box, may_rise: bool) -> _Box:
        """Add a box, moved down past those that are in its way, or up if it may and that is less far."""
        left, top, right, bottom = box
        if self._column != (left, right):
            near = self._boxes[bisect_left(self._boxes, (left - self._widest,)) : bisect_left(self._boxes, (right,))]
            self._column, self._taken = (left, right), _joined((b.top, b.bottom) for b in near if left < b.right)
        shift = _first_free(self._taken, top, bottom) - top
        if may_rise:
            rise = _first_free([(-end, -start) for start, end in reversed(self._taken)], -bottom, -top) + bottom
            shift = min(shift, -rise, key=abs)
        insort(self._boxes, box := _Box(left, top + shift, right, bottom + shift))
        self._widest, self._taken = max(self._widest, right - left), _joined([*self._taken, (box.top, box.bottom)])
        return box


def laid_out(flow: Flow, *, afresh: bool = False) -> Flow:
    """The flow with a position for each node that has none, or `afresh` for all. No other node moves."""
    nodes = {node.id: node for node in flow.nodes}
    fixed = {} if afresh else {id: _Box.of(node, *node.at) for id, node in nodes.items() if node.at}
    sources, targets = _links(flow)
    boxes, canvas = dict(fixed), _Canvas(fixed.values())
    left, top = _corner(fixed.values())
    for depth, layer in enumerate(_layers([id for id in nodes if sources[id] or targets[id]], sources, targets)):
        wanted = []
        for id in (id for id in layer if id not in fixed):
            before, after = ([boxes[each] for each in links[id] if each in boxes] for links in (sources, targets))
            width = _Box.of(nodes[id], 0, 0).right
            usual = min(box.left for box in after) - width if after else left + depth * (SIZE[0] + GAP[0])
            x = max((box.right for box in before), default=usual)
            wanted.append((_level(before or after), x, id))
        for y, x, id in sorted(wanted, key=lambda each: each[0]):
            boxes[id] = canvas.place(_Box.of(nodes[id], x, top if y == _LAST else y), may_rise=bool(fixed))
    _heading([node for id, node in nodes.items() if id not in boxes], boxes)
    return flow.but(nodes=[n if n.id in fixed else n.but(at=tuple(map(round, boxes[n.id][:2]))) for n in flow.nodes])


def _level(neighbours: list[_Box]) -> float:
    return sum(box.top / len(neighbours) for box in neighbours) if neighbours else _LAST


def _links(flow: Flow) -> tuple[Links, Links]:
    """Each node's sources and targets, but for the edge that closes a loop."""
    ids, returns = {n.id for n in flow.nodes}, returns_in(flow)
    sources: Links = defaultdict(list)
    targets: Links = defaultdict(list)
    for source, target in dict.fromkeys((e.source, e.target) for e in flow.edges if e.end not in returns):
        if source != target and source in ids and target in ids:
            sources[target].append(source)
            targets[source].append(target)
    return sources, targets


def _layers(ids: list[str], sources: Links, targets: Links) -> list[list[str]]:
    """Each node comes after its sources. One that has none comes just before its first target."""
    depths: dict[str, int] = {}
    waiting = {id: len(sources[id]) for id in ids}
    ready, rest = deque(id for id in ids if not waiting[id]), iter(ids)
    while len(depths) < len(ids):
        if (id := ready.popleft() if ready else next(rest)) not in depths:  # With none ready, the rest hold a cycle.
            depths[id] = max((depths[source] + 1 for source in sources[id] if source in depths), default=0)
            for target in targets[id]:
                waiting[target] -= 1
                ready.extend([] if waiting[target] else [target])
    depths |= {id: min(depths[target] for target in targets[id]) - 1 for id in ids if not sources[id]}
    layers: list[list[str]] = [[] for _ in range(max(depths.values(), default=-1) + 1)]
    for id in ids:
        layers[depths[id]].append(id)
    return layers


def _first_free(taken: Iterable[Stretch], top: float, bottom: float) -> float:
    """Where a stretch starts once it has moved down past those that are in its way, which come from the top down."""
    for start, end in taken:
        if top < end and start < bottom:
            top, bottom = end, end + bottom - top
    return top


def _joined(stretches: Iterable[Stretch]) -> list[Stretch]:
    """In order, and as one where no box would fit between two."""
    joined: list[Stretch] = []
    for start, end in sorted(stretches):
        if joined and start - joined[-1][1] < GAP[1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        else:
            joined.append((start, end))
    return joined


def _corner(boxes: Collection[_Box]) -> tuple[float, float]:
    return min((box.left for box in boxes), default=0), min((box.top for box in boxes), default=0)


def _heading(nodes: list[Node], boxes: dict[str, _Box]) -> None:
    """Put notes, and other nodes with no edge, in a row above the rest."""
    x, y = _corner(boxes.values())
    for node in nodes:
        boxes[node.id] = _Box.of(node, x, y - _Box.of(node, 0, 0).bottom)
        x = boxes[node.id].right
