"""Standing grants: an editor's leave for one node of a flow to act unasked, at the destination that is typed into it.

They are in the journal, never in the file, under a key that says which flow they are for: a server's id for it, or
its file's resolved path. Each is bound to the node as it was, and to the nodes whose data it may disclose.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from lockgate.core.errors import UsageError
from lockgate.core.labels import CLEAN
from lockgate.core.users import User
from lockgate.flows.errors import refuse
from lockgate.flows.format import Flow
from lockgate.flows.host import Host
from lockgate.flows.wiring import Part, Wiring
from lockgate.gate.constraints import OneOf
from lockgate.gate.grants import Grant
from lockgate.gate.tools import Tool
from lockgate.journal.cards import Card, Cards
from lockgate.journal.journal import Journal


@dataclass(frozen=True, slots=True)
class StandingGrant:
    """What `by` has let a node do. It `is_current` unless the flow that it was listed for has changed the node.

    `warnings` say when the node would ask all the same.
    """

    node: str
    by: str
    given: datetime
    grants: tuple[Grant, ...]
    may_disclose: tuple[str, ...]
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
        self, key: str, flow: Flow, node: str, *, host: Host, by: User | str | None, may_disclose: Iterable[str] = ()
    ) -> StandingGrant:
        """Let a node act unasked, in the place of any grant that it had.

        Args:
            may_disclose: The private data that its open content may draw on: ids of nodes, or labels such as
                "a webhook".
        """
        giver, wiring = self._journal.user(by), Wiring(flow, host)
        sources = sorted({may_disclose} if isinstance(may_disclose, str) else set(may_disclose))
        flow.node(node)
        refuse(flow.name, [problem for problem in wiring.problems if problem.node in (node, *sources)])
        labels = [label for source in sources for label in _labels_of(wiring, source)]
        grants = _grants(wiring.parts[node], giver, labels)
        facts = {"node": node, "grants": [grant.to_data() for grant in grants], "may_disclose": sources}
        own = {"digest": _Digests(wiring).of(node, sources), "given": float(self._journal.clock())}
        card = Card(node, giver, facts | own)
        with self._journal.annex.transaction(durable=True):
            self._cards(key, giver.tenant).put(card)
            self._journal.note("standing grant given", by=giver, flow=key, tenant=giver.tenant, **facts)
        return _standing(card)

    def revoke(self, key: str, node: str, *, by: User | str | None) -> None:
        """Take a node's grant away."""
        user = self._journal.user(by)
        if not self._end("revoked", key, node, user.tenant, user):
            known = ", ".join(sorted(card.id for card in self._all(key, user.tenant))) or "none"
            raise UsageError(f"The node {node[:100]!r} has no standing grant. Those that have one: {known}.")

    def saved(self, key: str, flow: Flow | None, *, host: Host, tenant: str, by: User | str | None) -> Sequence[str]:
        """End for good the grants whose nodes `flow` has changed, and name those. None is a flow that was deleted."""
        kept = [each.node for each in self.list(key, flow, host=host, tenant=tenant) if each.is_current] if flow else []
        ended = sorted(card.id for card in self._all(key, tenant) if card.id not in kept)
        return [node for node in ended if self._end("ended", key, node, tenant, by)]

    def current(
        self, key: str, flow: Flow, *, host: Host, tenant: str, tweaks: Mapping[str, Any] | None = None
    ) -> list[Grant]:
        """The grants to run this flow with. None holds for a run that `tweaks` a node which it is bound to."""
        held = (each for each in self.list(key, flow, host=host, tenant=tenant) if each.is_current)
        untouched = (each for each in held if not any((tweaks or {}).get(id) for id in (each.node, *each.may_disclose)))
        return [grant for each in untouched for grant in each.grants]

    def list(self, key: str, flow: Flow, *, host: Host, tenant: str) -> Sequence[StandingGrant]:
        """The grants that have not ended, by node."""
        if not (cards := self._all(key, tenant)):
            return []
        digests = _Digests(Wiring(flow, host))
        return [
            replace(_standing(card), is_current=card.data["digest"] == digests.of(card.id, card.data["may_disclose"]))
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

    def __init__(self, wiring: Wiring) -> None:
        self._nodes = {node.id: node for node in wiring.flow.nodes}
        self._incoming: dict[str, list[str]] = {}
        for edge in wiring.flow.edges:
            self._incoming.setdefault(edge.target, []).append(str(edge))

    def of(self, node: str, disclosed: Iterable[str]) -> str:
        facts = [self._facts(id) for id in (node, *disclosed)]
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()

    def _facts(self, id: str) -> Any:
        node = self._nodes.get(id)
        return node and [node.type, node.values, sorted(set(self._incoming.get(id, ())))]


def _standing(card: Card) -> StandingGrant:
    data, given = card.data, datetime.fromtimestamp(card.data["given"], UTC)
    grants = tuple(map(Grant.from_data, data["grants"]))
    return StandingGrant(card.id, card.owner.id, given, grants, tuple(data["may_disclose"]))


def _labels_of(wiring: Wiring, source: str) -> list[str]:
    if source not in wiring.parts:
        return [source]
    component = wiring.parts[source].component
    return ["a webhook"] if component.type == "webhook" else [tool.name for tool in component.tools]


def _grants(part: Part, giver: User, may_disclose: Sequence[str]) -> list[Grant]:
    """A grant for each of a node's tools that can have one. Raises if none can."""
    grants, reasons = [], []
    for tool in (tool for tool in part.component.tools if tool.effect != "read"):
        pins = {name: _pin(tool, name, value) for name, value in _fixed(part, tool).items()}
        # What a destination answered is no secret from it. Without this, a second call in one thread would ask.
        grant = Grant(tool, pins, times=None, may_disclose=[tool, *may_disclose])
        if reason := _why_not(part, tool, grant, giver):
            reasons.append(reason)
        else:
            grants.append(grant)
    if not grants:
        reason = reasons[0] if reasons else "It has no effect of its own to ask about. Give one to the node that acts."
        raise UsageError(f"The node {part.component.id!r} cannot have a standing grant. {reason}")
    return grants


def _fixed(part: Part, tool: Tool[..., Any]) -> dict[str, Any]:
    """The arguments that are typed in, and the destinations that are left at their defaults."""
    known = tool.parameters.schema.get("properties", {})
    usual = {name: known[name]["default"] for name in tool.parameters.destinations if "default" in known[name]}
    return usual | part.fixed(tool)


def _pin(tool: Tool[..., Any], name: str, value: Any) -> OneOf:
    """Several destinations are typed a line each, and called one at a time."""
    lines = value.splitlines() if name in tool.parameters.destinations and isinstance(value, str) else []
    return OneOf([value, *dict.fromkeys(line for line in map(str.strip, lines) if line and line != value)])


def _why_not(part: Part, tool: Tool[..., Any], grant: Grant, giver: User) -> str:
    if tool.traits.always_asks:
        return tool.traits.always_asks
    if tool.approvers and {f"user:{giver.id}", *(f"role:{r}" for r in giver.roles)}.isdisjoint(tool.approvers):
        return f"Its calls are for {' or '.join(tool.approvers)} to approve. Have one of them give the grant."
    destinations = tool.parameters.destinations
    for name in destinations:
        if name in part.sources:
            return f"Its destination {name!r} is connected, so it could be anything. Remove that edge, and type it in."
        if name not in grant.pins or not any(part.typed.get(each) for each in destinations):
            return f"Its destination {name!r} has no value. Type one in."
    chosen = [name for name in part.chosen(tool) if name not in grant.pins]
    if objection := grant.objection(tool, _fixed(part, tool) | dict.fromkeys(chosen), CLEAN, ()):
        return f"Its effect is {tool.effect or 'undeclared'}, and {objection}. Type in each of its inputs."
    return ""
