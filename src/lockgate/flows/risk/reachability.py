"""What reaches what in a graph that may have cycles. Sets are the bits of integers, and nothing recurses."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

Graph = Mapping[str, Sequence[str]]
"""For each vertex, those that lead to it."""


def gathered(graph: Graph, own: Mapping[str, int]) -> dict[str, int]:
    """For each vertex, its `own` bits and those of all that lead to it, however far."""
    onward: dict[str, list[str]] = {vertex: [] for vertex in graph}
    for vertex, earlier in graph.items():
        for each in earlier:
            onward[each].append(vertex)
    found: dict[str, int] = {}
    seen: set[str] = set()
    # In this order, a walk backwards finds one vertex or one knot of cycles, after all that lead to it.
    for start in reversed(list(_finished(onward, graph, set()))):
        knot, bits = list(_finished(graph, [start], seen)), 0
        for vertex in knot:
            bits |= own.get(vertex, 0)
            for each in graph[vertex]:
                bits |= found.get(each, 0)
        found |= dict.fromkeys(knot, bits)
    return found


def nearest(graph: Graph, toward: dict[str, str | None]) -> Iterator[str]:
    """The vertices in `toward` and all that lead to them, the nearest first. It gains the next step from each."""
    queue = list(toward)
    for vertex in queue:
        yield vertex
        for each in graph[vertex]:
            if each not in toward:
                toward[each] = vertex
                queue.append(each)


def route(start: str, toward: Mapping[str, str | None]) -> list[str]:
    """The way from a vertex that `nearest` found."""
    steps = [start]
    while (step := toward[steps[-1]]) is not None:
        steps.append(step)
    return steps


def places(bits: int) -> Iterator[int]:
    """The places of the bits that are set, the lowest first."""
    while bits:
        yield (bits & -bits).bit_length() - 1
        bits &= bits - 1


def _finished(graph: Graph, starts: Iterable[str], seen: set[str]) -> Iterator[str]:
    """The vertices that a depth-first walk finds, each when it is done with it."""
    stack: list[tuple[str, Iterator[str]]] = [("", iter(starts))]
    while stack:
        vertex, rest = stack[-1]
        if (step := next((each for each in rest if each not in seen), None)) is not None:
            seen.add(step)
            stack.append((step, iter(graph[step])))
        elif stack.pop() and stack:
            yield vertex
