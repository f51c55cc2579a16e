"""Resolves a flow against the components: what each node is, what reaches each input, and what is wrong with that."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

from pydantic import ValidationError

from lockgate.core.errors import LockgateError, did_you_mean
from lockgate.flows import values
from lockgate.flows.component import Component, Offer
from lockgate.flows.errors import Problem, listing
from lockgate.flows.format import Edge, Flow, Node, require_flow
from lockgate.flows.host import FlowHost
from lockgate.flows.node_tools import tools_in
from lockgate.flows.ports import Port, Tools

TYPED: dict[str, tuple[Any, str]] = {
    "text": (str, "text"),
    "message": (str, "text"),
    "model": (str, "a name such as 'openai:gpt-5.4-mini'"),
    "data": (dict, "a JSON object"),
    "table": (list, "a list of JSON objects"),
    "any": (object, "any value"),
}
"""For each kind that can be typed in: its type, and the words for that."""

_MOST_HINTS, _MOST_MISFITS = 100, 5


class Misfit(LockgateError):
    """A node's value does not suit its component."""

    def __init__(self, field: str | None, message: str) -> None:
        super().__init__(message)
        self.field = field


@dataclass
class Part:
    """A node with its component. `typed` has the inputs that are filled in, and `sources` those that are connected.

    `uses` are the kinds of its outputs that are connected.
    """

    component: Component
    typed: dict[str, Any]
    sources: dict[str, list[Edge]] = field(default_factory=dict)
    uses: set[str] = field(default_factory=set)

    @property
    def is_tool(self) -> bool:
        """Whether an agent calls it."""
        return "tools" in self.uses

    @property
    def is_offered(self) -> bool:
        """Whether it only serves other nodes, as their model, embeddings or tool, and has no turn of its own."""
        return bool(self.uses) and self.uses <= values.OFFERED

    @property
    def edges(self) -> list[Edge]:
        """Those that enter it."""
        return [edge for edges in self.sources.values() for edge in edges]

    def filled(self, typed: Mapping[str, Any]) -> dict[str, Any]:
        """Those of some typed inputs that count. An agent chooses what is left blank on its tool."""
        blanks: tuple[Any, ...] = ("", {}, []) if self.is_tool else ()
        return {name: value for name, value in typed.items() if name not in self.sources and value not in blanks}


class Wiring:
    """A flow's `parts`, by id. A node or an edge that is in `problems` as an error is left out."""

    def __init__(self, flow: Flow, host: FlowHost) -> None:
        require_flow(flow)
        self.flow, self.host = flow, host
        self.parts: dict[str, Part] = {}
        self.problems: list[Problem] = []
        self._given: dict[str, Tools] = {}
        self.nodes = {node.id: node for node in flow.nodes}
        for node in flow.nodes:
            self._add_node(node)
        for edge in dict.fromkeys(flow.edges):
            self._add_edge(edge)
        for part in self.parts.values():
            part.typed = part.filled(part.typed)
        linked = {id for edge in flow.edges for id in (edge.source, edge.target)}
        self.active = {id: p for id, p in self.parts.items() if hasattr(p.component, "run") or p.uses}
        """The parts that a run uses."""
        for id in [id for id in self.active if linked and id not in linked]:
            if not self.active.pop(id).component.stands_alone:
                self.problems.append(Problem(id, "Nothing is connected to it, so it does not run.", is_warning=True))
        fed = {edge.end for edge in flow.edges}
        for id, part in self.active.items():
            self._check_inputs(id, part, fed)

    @cached_property
    def needy(self) -> list[str]:
        """The active parts that can need something of a user: a model, a secret, or what their own review asks for."""
        return [
            id
            for id, part in self.active.items()
            if type(part.component).review is not Component.review
            or type(part.component).make_tools is not Component.make_tools
            or any(port.kind == "model" for port in part.component.ports.inputs.values())
        ]

    @cached_property
    def digest(self) -> str:
        """Sums up all that a run does, and nothing of how the flow is drawn."""
        nodes = {id: [self.nodes[id].type, self.nodes[id].values] for id in self.active}
        return digest_of([nodes, sorted(map(str, self.flow.edges))])

    def makers(self, edges: Iterable[Edge]) -> dict[str, Edge]:
        """The nodes that only compute what these edges carry, each with one of the edges that it bears on.

        A flow's own inputs are not among them, since those are for its caller.
        """
        found: dict[str, Edge] = {}
        for id, edge in (todo := [(edge.source, edge) for edge in edges]):
            if id not in found and (part := self.parts.get(id)) and part.component.is_repeatable:
                found[id] = edge
                todo += [(earlier.source, edge) for earlier in part.edges]
        return {id: edge for id, edge in found.items() if self.parts[id].component.category != "input"}

    def offer(self, id: str) -> Offer:
        """A part as it is offered before any run: with what is typed into it, and the tools that it is given."""
        part = self.parts[id]
        return Offer(part.component, part.typed | self._offered_tools(part))

    def given_tools(self, id: str) -> Tools:
        """The tools that other nodes give to this one."""
        if id not in self._given:
            self._given[id] = tools_in(self._offered_tools(self.parts[id]))
        return self._given[id]

    def _offered_tools(self, part: Part) -> dict[str, Any]:
        ports = part.component.ports.inputs
        wanted = ((name, edges) for name, edges in part.sources.items() if ports[name].kind == "tools")
        return {name: [self.offer(edge.source) for edge in edges] for name, edges in wanted}

    def _add_node(self, node: Node) -> None:
        if (cls := self.host.catalog.get(node.type)) is None:
            fix = self._hint(node.type, self.host.catalog) or " Replace it, or have the operator list its package."
            return self._error(node.id, f"There is no component {node.type!r}.{fix}")
        given = dict(node.values)
        while len(node.values) - len(given) < _MOST_MISFITS:
            try:
                component, typed = configure(cls, node.id, given)
            except Misfit as misfit:
                self._error(node.id, str(misfit), misfit.field)
                # Its ports depend on its settings, so after a wrong one of those nothing more can be said.
                if misfit.field not in given or misfit.field in cls.model_fields:
                    break
                del given[misfit.field]
            else:
                if len(given) == len(node.values):
                    self.parts[node.id] = Part(component.hosted(self.host), typed)
                break
        return None

    def _add_edge(self, edge: Edge) -> None:
        for own, other in ((edge.target, edge.source), (edge.source, edge.target)):
            if other not in self.nodes:
                said = f"The edge {edge} names the node {other!r}, which is not there. Remove it, or bring that back."
                return self._error(own if own in self.nodes else None, said)
        source, target = self.parts.get(edge.source), self.parts.get(edge.target)
        output = source and self._port(edge, edge.source, edge.output, source.component.ports.outputs, "output")
        input = target and self._port(edge, edge.target, edge.input, target.component.ports.inputs, "input")
        if source and output:
            source.uses.add(output.kind)
        if not (target and output and input):
            return None
        if not values.fits(output.kind, input.kind):
            is_value = values.OFFERED.isdisjoint((output.kind, input.kind)) and input.kind != "files"
            fix = "Put a convert node between them." if is_value else f"Connect an output that gives {input.kind}."
            said = f"Its input {input.name!r} takes {input.kind}, but {edge.start} gives {output.kind}. {fix}"
            return self._error(edge.target, said, input.name)
        if input.kind in ("model", "embeddings") and input.name in target.sources:
            return self._error(edge.target, f"Its input {input.name!r} has two edges. Remove one.", input.name)
        return target.sources.setdefault(input.name, []).append(edge)

    def _port(self, edge: Edge, node: str, name: str, ports: Mapping[str, Port], side: str) -> Port | None:
        if name not in ports:
            fix = f"{self._hint(name, ports) or f' It has {listing(ports)}.'} Move the edge, or remove it."
            self._error(node, f"The edge {edge} needs its {side} {name!r}, which it lacks.{fix}", name)
        return ports.get(name)

    def _check_inputs(self, id: str, part: Part, fed: set[str]) -> None:
        if part.is_tool and not part.is_offered:
            self._error(id, "It is both an agent's tool and a step of the flow. Use a copy of it for one of the two.")
        for name, port in part.component.ports.inputs.items():
            is_open = part.is_offered and port.kind not in values.OFFERED
            if port.is_required and not is_open and name not in part.typed and f"{id}.{name}" not in fed:
                fix = "Connect it, or type one in." if port.kind in TYPED else "Connect it."
                self._error(id, f"Its input {name!r} has no value. {fix}", name)

    def _hint(self, name: str, known: Collection[str]) -> str:
        """Looking for a near name is slow, and nobody reads past the first problems."""
        return _nearest(name, known) if len(self.problems) < _MOST_HINTS else ""

    def _error(self, node: str | None, message: str, field: str | None = None) -> None:
        self.problems.append(Problem(node, message, field))


def digest_of(facts: Any) -> str:
    """What tells JSON values from any others."""
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def configure(cls: type[Component], id: str, given: Mapping[str, Any]) -> tuple[Component, dict[str, Any]]:
    """A node's component, and its typed inputs. Raises `Misfit`."""
    try:
        component = cls(id, **{name: value for name, value in given.items() if name in cls.model_fields})
        ports = component.ports.inputs
    except ValidationError as error:
        fault = error.errors(include_url=False, include_input=False)[0]
        where, said = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ").rstrip(".")
        field = str(fault["loc"][0]) if where else None
        if fault["type"] == "missing" and where == field:
            raise Misfit(field, f"Its setting {where!r} has no value. Give it one.") from None
        raise Misfit(field, f"Its setting {where!r} is not valid. {said}." if where else f"{said}.") from None
    for name in ports.keys() & cls.model_fields.keys():
        raise Misfit(name, f"{name!r} names one of its settings, so it cannot name an input too. Rename the input.")
    rest = {name: value for name, value in given.items() if name not in cls.model_fields}
    return component, {name: value for name, value in rest.items() if _is_typed(name, value, ports, cls.model_fields)}


def _is_typed(name: str, value: Any, ports: Mapping[str, Port], settings: Collection[str]) -> bool:
    """Whether an input is filled in. Raises if it cannot take this value."""
    if name not in ports:
        known = [*settings, *ports]
        fix = _nearest(name, known) or f" It has {listing(known)}. Remove the value."
        raise Misfit(name, f"It has no setting or input {name[:100]!r}.{fix}")
    if value is None or (value == "" and ports[name].kind != "text"):
        return False
    if ports[name].kind not in TYPED:
        raise Misfit(name, f"Its input {name!r} cannot be typed in. Connect it.")
    kind, said = TYPED[ports[name].kind]
    if not isinstance(value, kind):
        raise Misfit(name, f"Its input {name!r} takes {said}. Correct it.")
    return True


def _nearest(name: str, known: Collection[str]) -> str:
    return did_you_mean(name[:100], islice(known, _MOST_HINTS))
