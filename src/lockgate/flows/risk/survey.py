"""What each node of a flow reads and does, and what can pass between them. Any flow has a survey, even a broken one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from lockgate.core.errors import LockgateError
from lockgate.core.labels import CLEAN, Labels
from lockgate.flows.component import Component
from lockgate.flows.components.canvas import Placeholder
from lockgate.flows.format import Edge, Node
from lockgate.flows.host import FoundFlow
from lockgate.flows.risk.guards import tools_of
from lockgate.flows.subflows.finding import MOST_DEPTH, MOST_NODES, MOST_USES, SUB_FLOW
from lockgate.flows.wiring import Part, Wiring
from lockgate.gate.grants import Grant
from lockgate.gate.labels import ATTACHED, WORDLESS
from lockgate.gate.tools import Tool, with_callees


@dataclass
class Site:
    """A node, with the `labels` that it can give a thread. One inside a sub-flow has an `id` such as "sub/mail".

    `feeders` pass it values or results. `callers` choose its arguments, if it is a tool.
    """

    id: str
    node: Node
    part: Part | None
    runs: bool
    tools: Sequence[Tool[..., Any]] = ()
    labels: Labels = CLEAN
    grants: Sequence[Grant] = ()
    unknown: str = ""
    """Why it cannot be said what it does, if that is so. It then counts as a source of both kinds."""
    feeders: list[str] = field(default_factory=list)
    callers: list[str] = field(default_factory=list)
    flow: str = ""
    """The key of the sub-flow that it is in."""

    @property
    def names(self) -> set[str]:
        """All by which a grant could know it."""
        return {*self.labels.private, *(tool.name for tool in self.tools)}

    def give_up(self, why: str) -> None:
        self.unknown, self.labels = why, Labels((self.id,), (self.id,))


def _sites_of(wiring: Wiring, grants: Sequence[Grant] = (), prefix: str = "") -> dict[str, Site]:
    sites = {node.id: _site(wiring, node, prefix, grants) for node in wiring.flow.nodes}
    for edge in dict.fromkeys(wiring.flow.edges):
        if (kind := kind_of(wiring, edge)) and edge.source in sites and edge.target in sites:
            source, target = sites[edge.source], sites[edge.target]
            target.feeders += [source.id] * (kind not in ("model", "embeddings"))
            source.callers += [target.id] * (kind == "tools")
    return sites


def kind_of(wiring: Wiring, edge: Edge) -> str:
    """What an edge carries, as far as can be told."""
    part = wiring.parts.get(edge.source)
    port = part.component.ports.outputs.get(edge.output) if part else None
    return port.kind if port else "any"


def survey(wiring: Wiring, grants: Sequence[Grant] = ()) -> dict[str, Site]:
    """A flow's nodes, and those of its sub-flows once for each use."""
    sites = _sites_of(wiring, grants)
    known: dict[tuple[str, str], tuple[FoundFlow, Wiring]] = {}
    todo: list[tuple[Site, Wiring, tuple[str, ...]]] = [(site, wiring, ("",)) for site in _sub_flows(sites)]
    for uses, (outer, around, keys) in enumerate(todo):
        if uses >= MOST_USES or len(keys) > MOST_DEPTH or len(sites) > len(wiring.nodes) + MOST_NODES:
            outer.give_up("The sub-flows are too many or too deep to follow.")
            continue
        ref = str(outer.node.values.get("flow", ""))
        try:
            if (keys[-1], ref) not in known:
                found = around.host.flows(ref)
                known[keys[-1], ref] = found, Wiring(found.flow, found.host)
        except LockgateError as error:
            outer.give_up(str(error))
            continue
        found, inner = known[keys[-1], ref]
        if found.key in keys:
            outer.give_up("It runs a flow that it is inside.")
        else:
            within = _sites_of(inner, found.grants, f"{outer.id}/")
            _join(outer, within)
            for site in within.values():
                site.flow = found.key
            sites |= {site.id: site for site in within.values()}
            todo += [(site, inner, (*keys, found.key)) for site in _sub_flows(within)]
    return sites


def _site(wiring: Wiring, node: Node, prefix: str, grants: Sequence[Grant]) -> Site:
    part = wiring.parts.get(node.id)
    site = Site(prefix + node.id, node, part, node.id in wiring.active or part is None, grants=grants)
    if part is None or isinstance(part.component, Placeholder):
        site.give_up("It is a placeholder." if part else "Its type is unknown, or its values are not valid.")
        return site
    try:
        site.tools = list(with_callees(tools_of(part)))
        own = [_labels(tool, part.component) for tool in site.tools]
    except LockgateError as error:
        site.tools = ()
        site.give_up(str(error))
        return site
    site.labels = part.component.source_labels
    for labels in own:
        site.labels = site.labels.union(labels)
    return site


def _labels(tool: Tool[..., Any], component: Component) -> Labels:
    returns = tool.parameters.hints.get("return", str)
    has_words = not (isinstance(returns, type) and issubclass(returns, WORDLESS))
    taints = (has_words and not tool.trusted) or (component.recalls and tool.effect == "read")
    return Labels((tool.name,) * taints, (tool.name,) * tool.private)


def _join(outer: Site, within: dict[str, Site]) -> None:
    """What reaches a sub-flow's node reaches its inputs, and its outputs are that node's."""
    for site in within.values():
        site.callers += [outer.id] * bool(outer.callers)
    categories = [(site, site.part.component.category) for site in within.values() if site.part and site.runs]
    for site in (site for site, category in categories if category == "input"):
        site.labels = CLEAN if site.labels == ATTACHED else site.labels  # The flow around it took any attachment in.
        site.feeders += outer.feeders
    outer.feeders += [site.id for site, category in categories if category == "output"]


def _sub_flows(sites: dict[str, Site]) -> Iterator[Site]:
    return (site for site in sites.values() if site.node.type == SUB_FLOW and site.runs and not site.unknown)
