"""Finds each of Langflow's edges its place among our nodes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from lockgate.compat.langflow.draft import Draft
from lockgate.compat.langflow.export import Link
from lockgate.compat.langflow.nodes import port_name
from lockgate.flows.catalog import Catalog
from lockgate.flows.format import Edge
from lockgate.flows.ports import Port, Ports
from lockgate.flows.values import OFFERED, fits
from lockgate.flows.wiring import configure

_NEAREST = {"data": ("table", "text"), "table": ("data", "text"), "text": ("message",), "any": ("table",)}


class Router:
    """Turns links into edges. `misfits` are those that fit no port, which are kept all the same."""

    def __init__(self, drafts: Mapping[str, Draft], catalog: Catalog) -> None:
        self._drafts = drafts
        self._ports: dict[str, Ports] = {}
        self._converters: dict[tuple[str, str], str] = {}
        self.misfits: list[Edge] = []
        for draft in drafts.values():
            nodes = [(draft.id, draft.type, draft.values), *((n.id, n.type, n.values) for n in draft.helpers)]
            for id, type, values in nodes:
                if type in catalog:
                    self._ports[id] = configure(catalog[type], id, values)[0].ports

    def edges_for(self, link: Link) -> list[Edge]:
        """The edges that together do what a link did."""
        output, target = self._output(link), self._drafts.get(link.target)
        start = f"{link.source}.{output.name if output else port_name(link.output)}"
        ends = (target and target.inputs.get(link.field)) or [f"{link.target}.{port_name(link.field)}"]
        return [edge for end in ends for edge in self._fitted(Edge(start, end), output)]

    def _output(self, link: Link) -> Port | None:
        """The output that the rule names, else the one of the nearest kind, else the first."""
        if link.source not in self._ports:
            return None
        draft, ports = self._drafts[link.source], self._ports[link.source].outputs
        if (named := draft.outputs.get(link.output, "")) in ports:
            return ports[named]
        kind = draft.original.used[link.output]
        nearest = [port for near in (kind, *_NEAREST.get(kind, ())) for port in ports.values() if port.kind == near]
        others = [port for port in ports.values() if port.kind not in OFFERED and kind not in OFFERED]
        return next(iter(nearest + others), None)

    def _fitted(self, edge: Edge, output: Port | None) -> Iterable[Edge]:
        input = self._ports[edge.target].inputs.get(edge.input) if edge.target in self._ports else None
        if output and input and fits(output.kind, input.kind):
            return [edge]
        if not (output and input) or output.kind in OFFERED or input.kind not in ("data", "table"):
            self.misfits.append(edge)
            return [edge]
        if (converter := self._converters.get((edge.start, input.kind))) is None:
            draft = self._drafts[edge.source]
            converter = self._converters[edge.start, input.kind] = draft.add("convert", input.kind, {"to": input.kind})
            draft.say(f"Its {output.name} goes through {converter}, which makes it {input.kind}.")
        return [Edge(edge.start, f"{converter}.input"), Edge(f"{converter}.{input.kind}", edge.end)]
