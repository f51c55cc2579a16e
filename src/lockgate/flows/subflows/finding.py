"""Finds the flows that a flow includes, and refuses a nest of them that has no end, or too much in it."""

from __future__ import annotations

from collections.abc import Iterator

from lockgate.core.errors import LockgateError
from lockgate.flows.errors import InvalidFlow, Problem
from lockgate.flows.format import MAX_NODES, Flow
from lockgate.flows.host import FlowHost, FoundFlow

SUB_FLOW = "sub_flow"
MOST_DEPTH = 4
"""One less than the default of `Limits.depth`, so that the innermost can still have an agent."""
MOST_USES = 100
MOST_NODES = 2 * MAX_NODES


def sub_flows(flow: Flow, host: FlowHost) -> list[FoundFlow]:
    """Each flow that this one includes, however deeply, once. Raises `InvalidFlow`, with the node, as a check would.

    Their standing grants need not be given to the outer flow, and should not be: there they would also cover a node of
    the same id. Each sub-flow runs under its own `FoundFlow.grants`.
    """
    nest = _Nest()
    for node, ref in _named_in(flow):
        try:
            nest.add(ref, host, {})
        except InvalidFlow as error:
            raise InvalidFlow(f"{node}: {error}", problems=[Problem(node, str(error), "flow")]) from None
    return list(nest.found.values())


def find(ref: str, host: FlowHost) -> FoundFlow:
    """The flow that a node names. Raises `InvalidFlow`, with the chain, if it or one within it cannot be included."""
    return _Nest().add(ref, host, {})


class _Nest:
    """Counts a flow each time that it is included, since each is checked and run."""

    def __init__(self) -> None:
        self.found: dict[str, FoundFlow] = {}
        self._uses = self._nodes = 0

    def add(self, ref: str, host: FlowHost, above: dict[str, str]) -> FoundFlow:
        """`above` has what the flows around this one are called, by their keys."""
        chain = " → ".join(name[:100] for name in (*above.values(), ref))
        try:
            found = host.flows(ref)
        except LockgateError as error:
            raise InvalidFlow(f"The sub-flow {chain} cannot be opened. {error}") from None
        self._uses, self._nodes = self._uses + 1, self._nodes + len(found.flow.nodes)
        if found.key in above:
            raise InvalidFlow(f"A flow includes itself: {chain}. Take one of these out, or use a loop node.")
        if len(above) >= MOST_DEPTH:
            raise InvalidFlow(f"Its sub-flows are more than {MOST_DEPTH} deep: {chain}. Join two of them.")
        if self._uses > MOST_USES or self._nodes > MOST_NODES:
            raise InvalidFlow(
                f"At {chain}, the sub-flows come to more than {MOST_USES} uses or {MOST_NODES:,} nodes. "
                "Use fewer, or a loop node."
            )
        self.found.setdefault(found.key, found)
        for _, inner in _named_in(found.flow):
            self.add(inner, found.host, above | {found.key: ref})
        return found


def _named_in(flow: Flow) -> Iterator[tuple[str, str]]:
    for node in flow.nodes:
        if node.type == SUB_FLOW and isinstance(ref := node.values.get("flow"), str) and ref:
            yield node.id, ref
