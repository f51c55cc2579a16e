"""Standing grants: an editor's leave for one node of a flow to act unasked, at the destination that is typed into it.

They are in the journal, never in the file, under a key that says which flow they are for: a server's id for it, or
its file's resolved path. Each is bound to the node as it was, and to the nodes whose data it may disclose.
In a run, `risk.narrowing` has the last word.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from lockgate.core.errors import LockgateError, UsageError, did_you_mean
from lockgate.core.labels import CLEAN, Labels
from lockgate.core.users import User
from lockgate.flows.errors import refuse
from lockgate.flows.format import Flow
from lockgate.flows.host import FlowHost
from lockgate.flows.risk.guards import Call
from lockgate.flows.risk.survey import Site, survey
from lockgate.flows.subflows.finding import sub_flows
from lockgate.flows.wiring import Part, Wiring, configure, digest_of
from lockgate.gate.constraints import OneOf
from lockgate.gate.grants import Grant
from lockgate.gate.labels import ATTACHED
from lockgate.journal.cards import Card, Cards
from lockgate.journal.journal import Journal

_MOST_WARNINGS = 10


@dataclass(frozen=True, slots=True)
class StandingGrant:
    """What `by` has let a node do. It `is_current` unless the flow that it was listed for has changed the node.

    `bound_to` are the nodes whose change ends it. The `warnings` of a new one say when it would ask all the same.
    """

    node: str
    by: str
    given: datetime
    grants: tuple[Grant, ...]
    may_disclose: tuple[str, ...]
    bound_to: tuple[str, ...]
    is_current: bool = True
    warnings: tuple[str, ...] = ()

    def to_data(self) -> dict[str, Any]:
        """The grant as JSON values."""
        return {
            "node": self.node,
            "by": self.by,
            "given": self.given.isoformat(),
            "bounds": {g.tool: {name: pin.wanted for name, pin in g.pins.items()} for g in self.grants},
            "may_disclose": list(self.may_disclose),
            "bound_to": list(self.bound_to),
            "is_current": self.is_current,
            "warnings": list(self.warnings),
        }


class StandingGrants:
    """A journal's standing grants. The caller decides who counts as an editor.

    `list` and `current` change nothing, so they also serve a draft or a past version. Call `saved` with each
    flow that is stored under a key, and with a file whenever it is opened, so that undoing a change revives nothing.
    """

    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    def give(
        self,
        key: str,
        flow: Flow,
        node: str,
        *,
        host: FlowHost,
        by: User | str | None,
        may_disclose: Iterable[str] = (),
    ) -> StandingGrant:
        """Let a node act unasked, in the place of any grant that it had.

        Args:
            key: What the flow's grants are kept under. For `open_flow`, it is the file's resolved path.
            may_disclose: The private data that its open content may draw on: ids of nodes, or labels such as
                "a webhook".
        """
        giver, wiring = self._journal.user(by), Wiring(flow, host)
        sources = sorted({may_disclose} if isinstance(may_disclose, str) else set(may_disclose))
        flow.node(node)
        sites = survey(wiring)
        disclosed = [site for site in sites.values() if _is_among(site, sources)]
        readers = {site.id.partition("/")[0] for site in disclosed}
        edges = (edge for id in readers - {node} if id in wiring.parts for edge in wiring.parts[id].edges)
        bound = sorted({node, *readers, *wiring.makers(edges)})
        refuse(flow.name, [problem for problem in wiring.problems if problem.node in (node, *sources)])
        named = [name for site in disclosed if site.id.partition("/")[0] in sources for name in site.labels.private]
        grants = _grants(sites[node], giver, [*named, *(source for source in sources if source not in sites)])
        facts = {"node": node, "grants": [grant.to_data() for grant in grants], "may_disclose": sources}
        own = {"bound_to": bound, "digest": _Digests(flow, host).of(node, bound), "given": float(self._journal.clock())}
        card = Card(node, giver, facts | own)
        with self._journal.annex.transaction(durable=True):
            self._cards(key, giver.tenant).put(card)
            self._journal.note("standing grant given", by=giver, flow=key, tenant=giver.tenant, **facts)
        warnings = [*_strangers(sources, sites), *_still_asks(sites[node], grants, sites)]
        return replace(_standing(card), warnings=tuple(dict.fromkeys(warnings))[:_MOST_WARNINGS])

    def revoke(self, key: str, node: str, *, by: User | str | None) -> None:
        """Take a node's grant away."""
        user = self._journal.user(by)
        if not self._end("revoked", key, node, user.tenant, user):
            known = ", ".join(sorted(card.id for card in self._all(key, user.tenant))) or "none"
            raise UsageError(f"The node {node[:100]!r} has no standing grant. Those that have one: {known}.")

    def saved(
        self, key: str, flow: Flow | None, *, host: FlowHost, tenant: str, by: User | str | None
    ) -> Sequence[str]:
        """End for good the grants whose nodes `flow` has changed, and name those. None is a flow that was deleted."""
        kept = [each.node for each in self.list(key, flow, host=host, tenant=tenant) if each.is_current] if flow else []
        ended = sorted(card.id for card in self._all(key, tenant) if card.id not in kept)
        return [node for node in ended if self._end("ended", key, node, tenant, by)]

    def current(
        self, key: str, flow: Flow, *, host: FlowHost, tenant: str, tweaks: Mapping[str, Any] | None = None
    ) -> list[Grant]:
        """The grants to run this flow with. None holds for a run that `tweaks` a node which it is bound to."""
        held = (each for each in self.list(key, flow, host=host, tenant=tenant) if each.is_current)
        untouched = (each for each in held if not any((tweaks or {}).get(id) for id in each.bound_to))
        return [grant for each in untouched for grant in each.grants]

    def list(self, key: str, flow: Flow, *, host: FlowHost, tenant: str) -> Sequence[StandingGrant]:
        """The grants that have not ended, by node."""
        if not (cards := self._all(key, tenant)):
            return []
        digests = _Digests(flow, host)
        return [
            replace(_standing(card), is_current=card.data["digest"] == digests.of(card.id, card.data["bound_to"]))
            for card in sorted(cards, key=lambda card: card.id)
        ]

    def _cards(self, key: str, tenant: str) -> Cards:
        """Each is its giver's, and so goes when that user is erased."""
        return self._journal.cards(f"standing grants {self._journal.derive_id(tenant, key)}")

    def _all(self, key: str, tenant: str) -> Sequence[Card]:
        return self._cards(key, tenant).of(tenant)

    def _end(self, how: str, key: str, node: str, tenant: str, by: User | str | None) -> bool:
        with self._journal.annex.transaction(durable=True):
            if was_there := self._cards(key, tenant).remove(node):
                self._journal.note(f"standing grant {how}", by=by, flow=key, tenant=tenant, node=node)
        return was_there


class _Digests:
    """Sums up all of a flow that a grant depends on, and nothing of how it is drawn."""

    def __init__(self, flow: Flow, host: FlowHost) -> None:
        self._flow, self._host, self._nodes = flow, host, {node.id: node for node in flow.nodes}
        self._edges: dict[str, set[str]] = {}
        for edge in flow.edges:
            for id in (edge.target, edge.source) if edge.output == "tool" else (edge.target,):
                self._edges.setdefault(id, set()).add(str(edge))

    def of(self, granted: str, bound: Iterable[str]) -> str:
        return digest_of([self._tools(granted), *map(self._node, bound)])

    def _node(self, id: str) -> Any:
        if (node := self._nodes.get(id)) is None:
            return None
        alone = self._flow.model_copy(update={"nodes": (node,)})
        try:
            within = [Wiring(f.flow, f.host).digest for f in sub_flows(alone, self._host)]
        except LockgateError:
            within = None
        return [id, node.type, node.values, sorted(self._edges.get(id, ())), within]

    def _tools(self, id: str) -> Any:
        """A new version of a component or of an extension can make the same node do something else."""
        try:
            node = self._nodes[id]
            tools = configure(self._host.catalog[node.type], id, node.values)[0].tools
            return [[tool.name, tool.effect, sorted(tool.parameters.schema.get("properties", ()))] for tool in tools]
        except (KeyError, LockgateError):
            return None


def _standing(card: Card) -> StandingGrant:
    data, given = card.data, datetime.fromtimestamp(card.data["given"], UTC)
    grants = tuple(map(Grant.from_data, data["grants"]))
    return StandingGrant(card.id, card.owner.id, given, grants, tuple(data["may_disclose"]), tuple(data["bound_to"]))


def _is_among(site: Site, sources: Sequence[str]) -> bool:
    """Whether it is named, or is inside a sub-flow that is, or gives a label that is."""
    return any(name in sources for name in (site.id.partition("/")[0], *site.labels.private))


def _grants(site: Site, giver: User, may_disclose: Sequence[str]) -> list[Grant]:
    """A grant for each of a node's tools that can have one. Raises if none can."""
    grants, reasons = [], [site.unknown] if site.unknown else []
    names = [f"user:{giver.id}", *(f"role:{role}" for role in giver.roles)]
    for tool in (tool for tool in site.tools if tool.effect != "read"):
        assert site.part is not None
        call, known = Call(site.part, tool, ()), tool.parameters.schema.get("properties", {})
        usual = {name: [known[name]["default"]] for name in tool.parameters.destinations if "default" in known[name]}
        pins = {name: OneOf(choices) for name, choices in (usual | call.fixed).items()}
        # What a destination answered is no secret from it. Without this, a second call in one thread would ask.
        grant = Grant(tool, pins, times=None, may_disclose=[tool, *may_disclose], given_by=names)
        if reason := _why_not(site.part, call, grant):
            reasons.append(reason)
        else:
            grants.append(grant)
    if not grants:
        reason = reasons[0] if reasons else "It never asks. Give the grant to the node that acts or fetches."
        raise UsageError(f"The node {site.id!r} cannot have a standing grant. {reason}")
    return grants


def _why_not(part: Part, call: Call, grant: Grant) -> str:
    tool, destinations = call.tool, call.tool.parameters.destinations
    if tool.traits.always_asks:
        return tool.traits.always_asks
    if not grant.stands_for(tool.approvers):
        return f"Its calls are for {' or '.join(tool.approvers)} to approve. Have one of them give the grant."
    for name in (name for name in destinations if name in part.sources):
        return f"Its destination {name!r} is connected, so it could be anything. Remove that edge, and type it in."
    is_typed = any(any(call.fixed.get(name, ())) for name in destinations)
    for name in (name for name in destinations if not is_typed or name not in grant.pins):
        return f"Its destination {name!r} has no value. Type one in."
    args = {name: value for name, value in call.sample.items() if name in call.fixed or name not in destinations}
    if objection := grant.objection(tool, args, CLEAN, ()):
        return f"Its effect is {tool.effect or 'undeclared'}, and a grant would not apply: {objection}. Type those in."
    return ""


def _strangers(sources: Iterable[str], sites: Mapping[str, Site]) -> Iterator[str]:
    """Stored data can have labels that no node shows, so a name that is not known may yet be meant."""
    known = {*sites, *(name for site in sites.values() for name in site.labels.private)}
    for source in (source for source in sources if source not in known):
        yield f"Nothing in the flow is called {source[:100]!r}.{did_you_mean(source[:100], known)}"


def _still_asks(granted: Site, grants: Sequence[Grant], sites: Mapping[str, Site]) -> Iterator[str]:
    assert granted.part is not None
    calls = [Call(granted.part, tool, grants) for tool in granted.tools if tool.effect != "read"]
    for call in calls:
        if call.guard(Labels(("anything",))).verdict == "asks":
            yield f"Its tool {call.tool.name} cannot have a grant, and still asks."
            continue
        for site in (site for site in sites.values() if site.runs and site.labels.private):
            if call.guard(Labels(("anything",), site.labels.private)).verdict == "asks":
                what = "an attachment" if site.labels == ATTACHED else f"private data from {site.id}"
                outer = site.id.partition("/")[0]
                yield f"It still asks once the thread holds {what}. If that may go there, let it disclose {outer!r}."
