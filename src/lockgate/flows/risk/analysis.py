"""Risk analysis: each way from untrusted text or private data to an action or a fetch, and what guards it.

The gate's labels belong to a whole thread. So a source bears on every action, by edges or without any: it need only
have been read in an earlier step, or in an earlier turn of the conversation.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, islice
from typing import Any, NamedTuple

from lockgate.core.labels import Labels
from lockgate.flows.format import Edge, Flow
from lockgate.flows.host import FlowHost
from lockgate.flows.risk.guards import Call, Guard
from lockgate.flows.risk.reachability import gathered, nearest, places, route
from lockgate.flows.risk.survey import Site, kind_of, survey
from lockgate.flows.wiring import Wiring
from lockgate.gate.decision import EFFECTS
from lockgate.gate.grants import Grant
from lockgate.gate.labels import ATTACHED

MOST_PATHS, MOST_ACTIONS_TRACED, MOST_STEPS = 1_000, 100, 40

_CHAT = "the conversation"
_BY_GRAVITY = (None, *EFFECTS, "undeclared", "unknown")


class NodeRisk(NamedTuple):
    """A node's gravest `effect`, if it has any, and whether it is a source. Attachments do not count here."""

    effect: str | None
    untrusted: bool
    private: bool


class EdgeRisk(NamedTuple):
    """What an edge can carry, attachments apart."""

    untrusted: bool
    private: bool


class ActionRisk(NamedTuple):
    """A tool that can ask, and its guard: on a clean thread, and on one that has read every source in the flow."""

    node: str
    tool: str
    effect: str
    when_clean: Guard
    at_worst: Guard


class RiskPath(NamedTuple):
    """A source, an action, and its guard on a thread that has read that source and no other.

    `route` is a shortest way between them. It is empty if they share only the thread.
    """

    source: str
    action: str
    tool: str
    untrusted: bool
    private: bool
    route: tuple[str, ...]
    guard: Guard
    needs_attachment: bool = False

    def __str__(self) -> str:
        kinds = " and ".join(["untrusted text"] * self.untrusted + ["private data"] * self.private)
        source = f"an attachment at {self.source}" if self.needs_attachment else self.source
        way = " → ".join(self.route) or "by an earlier step or turn"
        return f"{kinds.capitalize()} from {source} ({way}): {self.guard.text}"


@dataclass(frozen=True)
class Risk:
    """What `analyse` found: by node, by edge, by action, and the `paths` from sources to actions.

    `left_out` counts the paths that are not listed, and `unknown` says why some nodes could not be judged. A node of
    a sub-flow is named as in "sub/mail".
    """

    nodes: Mapping[str, NodeRisk]
    edges: Mapping[Edge, EdgeRisk]
    actions: Sequence[ActionRisk]
    paths: Sequence[RiskPath]
    left_out: int
    unknown: Mapping[str, str]

    def to_data(self) -> dict[str, Any]:
        """The findings as JSON values."""
        return {
            "nodes": _plain(self.nodes),
            "edges": [{"from": edge.start, "to": edge.end, **_plain(what)} for edge, what in self.edges.items()],
            "actions": _plain(self.actions),
            "paths": _plain(self.paths),
            "left_out": self.left_out,
            "unknown": dict(self.unknown),
        }

    def __str__(self) -> str:
        paths: dict[tuple[str, str], list[str]] = {}
        for path in self.paths:
            paths.setdefault((path.action, path.tool), []).append(f"  {path}")
        lines = []
        for node, tool, effect, when_clean, _ in self.actions:
            name = node if node.rpartition("/")[2] == tool else f"{node}, tool {tool}"
            lines += [f"{name} ({effect})", f"  On a clean thread: {when_clean.text}", *paths.get((node, tool), ())]
        lines += [f"{self.left_out:,} more paths are not listed."] * bool(self.left_out)
        lines += [f"{node} (unknown)\n  {why}" for node, why in self.unknown.items()]
        return "\n".join(lines) or "No node acts or fetches, so nothing needs a guard."


def analyse(flow: Flow, *, host: FlowHost | None = None, grants: Iterable[Grant] = ()) -> Risk:
    """The risks of a flow that runs with these grants and no policy. Nothing in it runs, and it may have errors."""
    wiring = Wiring(flow, host or FlowHost())
    sites = survey(wiring, tuple(grants))
    spread = _Spread(sites)
    calls = [
        (site, Call(site.part, tool, site.grants))
        for site in sites.values()
        for tool in site.tools
        if site.runs and site.part and tool.effect != "read"
    ]
    actions = [
        ActionRisk(site.id, call.tool.name, call.tool.effect or "undeclared", call.guard(), spread.worst(call))
        for site, call in calls
    ]
    # If not all can be listed, those that nobody is asked about matter most.
    traced = sorted(zip(actions, calls, strict=True), key=lambda pair: pair[0].when_clean.verdict == "asks")
    traced = traced[:MOST_ACTIONS_TRACED]
    paths = [path for _, each in traced for path in islice(spread.paths(*each), MOST_PATHS // len(traced))]
    return Risk(
        nodes=_of_nodes(sites),
        edges={edge: spread.carried(edge, kind_of(wiring, edge)) for edge in flow.edges},
        actions=actions,
        paths=paths,
        left_out=len(actions) * len(spread.sources) - len(paths),
        unknown={id: site.unknown for id, site in sites.items() if site.unknown},
    )


class _Spread:
    """Where what each source reads can get to. A set of sources is an integer, with a bit for each."""

    def __init__(self, sites: Mapping[str, Site]) -> None:
        self._sites = sites
        self.sources = [site for site in sites.values() if any(site.labels) and (site.runs or site.unknown)]
        self._bits = {site.id: 1 << place for place, site in enumerate(self.sources)}
        sure = [site for site in self.sources if site.labels != ATTACHED]
        self._untrusted = sum(self._bits[site.id] for site in sure if site.labels.tainted)
        self._private = sum(self._bits[site.id] for site in sure if site.labels.private)
        self._all = Labels(*(_names(site.labels[kind] for site in self.sources) for kind in (0, 1)))
        self._callers = {id: site.callers for id, site in sites.items()}
        outer = {id: site.part for id, site in sites.items() if site.part and "/" not in id}
        self._feeders = {id: list(site.feeders) for id, site in sites.items()}
        for id in (id for id, part in outer.items() if part.component.reads_chat(part.is_tool)):
            self._feeders[id].append(_CHAT)
        self._feeders[_CHAT] = [id for id, part in outer.items() if part.component.writes_chat]
        self._reach = gathered(self._feeders, self._bits)

    def carried(self, edge: Edge, kind: str) -> EdgeRisk:
        bits = 0 if kind in ("model", "embeddings") else self._reach.get(edge.source, 0)
        return EdgeRisk(bool(bits & self._untrusted), bool(bits & self._private))

    def worst(self, call: Call) -> Guard:
        """A few labels of each kind decide as all of them would, and keep the words short."""
        undisclosed = (name for name in self._all.private if name not in call.may_disclose)
        return call.guard(Labels(self._all.tainted[:3], tuple(islice(undisclosed, 3)) or self._all.private[:1]))

    def paths(self, action: Site, call: Call) -> Iterator[RiskPath]:
        """From every source, the nearest first."""
        toward: dict[str, str | None] = {action.id: None}
        entrances = list(nearest(self._callers, toward))
        reaching = 0
        for each in chain.from_iterable(self._feeders[id] for id in entrances):
            reaching |= self._reach[each]
        linked = (id for id in nearest(self._feeders, toward) if self._bits.get(id, 0) & reaching)
        for id in linked:
            # A tool's own result comes back to it through whoever calls it.
            back = [id, action.callers[0], id] if action.callers else []
            yield _path(self._sites[id], action, call, back if id == action.id else route(id, toward))
        for place in places(~reaching & ((1 << len(self.sources)) - 1)):
            yield _path(self.sources[place], action, call, [])


def _path(source: Site, action: Site, call: Call, steps: list[str]) -> RiskPath:
    labels = source.labels
    way = steps if len(steps) <= MOST_STEPS else [*steps[: MOST_STEPS // 2], "…", *steps[-MOST_STEPS // 2 :]]
    kinds = bool(labels.tainted), bool(labels.private)
    return RiskPath(source.id, action.id, call.tool.name, *kinds, tuple(way), call.guard(labels), labels == ATTACHED)


def _of_nodes(sites: Mapping[str, Site]) -> dict[str, NodeRisk]:
    """The node of a sub-flow is all that the nodes inside it are."""
    found = dict.fromkeys(sites, NodeRisk(None, False, False))
    for id, site in sites.items():
        effects = ["unknown"] if site.unknown else [tool.effect or "undeclared" for tool in site.tools]
        untrusted, private = (bool(names) and site.labels != ATTACHED for names in site.labels)
        for each in accumulate(id.split("/"), "{}/{}".format):
            old = found[each]
            effect = max([old.effect, *effects], key=_BY_GRAVITY.index)
            found[each] = NodeRisk(effect, old.untrusted or untrusted, old.private or private)
    return found


def _names(groups: Iterable[Iterable[str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(chain.from_iterable(groups)))


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping) or hasattr(value, "_asdict"):
        return {key: _plain(item) for key, item in (value if isinstance(value, Mapping) else value._asdict()).items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
