"""Turns a Langflow export into a flow and a report. It runs nothing, opens nothing and sends nothing."""

from __future__ import annotations

from pathlib import PurePath
from typing import Any, NamedTuple

from lockgate.compat.langflow import keys
from lockgate.compat.langflow.context import fill_before_searching, rename_columns
from lockgate.compat.langflow.draft import Draft
from lockgate.compat.langflow.edges import Router
from lockgate.compat.langflow.export import Export, is_collection, line_of, object_of
from lockgate.compat.langflow.nodes import drafted
from lockgate.compat.langflow.report import Entry, Report, Unconverted
from lockgate.flows.catalog import Catalog
from lockgate.flows.errors import InvalidFlow
from lockgate.flows.format import MAX_EDGES, MAX_NODES, Flow, Node
from lockgate.flows.layout import laid_out
from lockgate.flows.leaks import without_secrets
from lockgate.flows.reading import check_json
from lockgate.flows.values import Kind

MAX_FLOWS = 1_000


class Imported(NamedTuple):
    """A flow, and the account of how it was made."""

    flow: Flow
    report: Report


def import_flow(data: Any, *, name: str = "The export") -> Imported:
    """Convert the JSON of one exported flow or component. `name` stands for its file in errors."""
    check_json(data, name)
    export = Export(data, name)
    if typed := list(keys.keys_in(export.saved)):
        export = Export(keys.without(data, typed), name)
    catalog = Catalog.installed()
    drafts = _drafts(export, catalog)
    router = Router(drafts, catalog)
    routes = [router.edges_for(link) for link in export.links]
    nodes = [node for draft in drafts.values() for node in (_node(draft), *draft.helpers)]
    edges = [*(edge for route in routes for edge in route), *(edge for d in drafts.values() for edge in d.joins)]
    if len(nodes) > MAX_NODES or len(edges) > MAX_EDGES:
        raise InvalidFlow(f"{name} would be over the limit of {MAX_NODES:,} nodes or {MAX_EDGES:,} edges. Split it.")
    flow, leaks = without_secrets(
        Flow(
            name=export.name or line_of(PurePath(name).stem) or "Imported",
            description=export.description,
            nodes=tuple(nodes),
            edges=tuple(dict.fromkeys(edges)),
            groups=tuple(export.groups),
        )
    )
    for leak in leaks:
        if leak.node in drafts:
            drafts[leak.node].say(f"A key in its {line_of(leak.field) or 'title'} was taken out.")
    present = set(flow.edges)
    report = Report(
        name=flow.name,
        langflow_id=export.id,
        langflow_version=export.version,
        endpoint_name=export.endpoint_name,
        edges_in=len(export.links),
        edges_kept=sum(present.issuperset(route) for route in routes),
        edges_to_fix=[str(edge) for edge in router.misfits],
        nodes=[Entry(id, _called(d), d.type, list(d.changes), d.left) for id, d in drafts.items()],
        placeholders=[
            Unconverted(id, _called(d), d.values["reason"]) for id, d in drafts.items() if d.type == "placeholder"
        ],
        secrets=sorted({secret for draft in drafts.values() for secret in draft.secrets}),
    )
    return Imported(laid_out(flow), report)


def import_flows(data: Any, *, name: str = "The export") -> list[Imported]:
    """Convert each flow of an exported project, or the one flow of any other export."""
    if not is_collection(data):
        return [import_flow(data, name=name)]
    flows = data if isinstance(data, list) else data["flows"]
    if not isinstance(flows, list) or not 0 < len(flows) <= MAX_FLOWS:
        raise InvalidFlow(f"{name} does not hold a list of 1 to {MAX_FLOWS:,} flows. Export them from Langflow again.")
    labels = (line_of(object_of(flow).get("name")) or f"flow {at}" for at, flow in enumerate(flows, 1))
    return [import_flow(flow, name=f"{label} in {name}") for flow, label in zip(flows, labels, strict=True)]


def _drafts(export: Export, catalog: Catalog) -> dict[str, Draft]:
    arriving: dict[str, dict[str, Kind]] = {}
    for link in export.links:
        source = export.nodes.get(link.source)
        arriving.setdefault(link.target, {})[link.field] = source.used[link.output] if source else "any"
    drafts = {id: drafted(node, export.ids, catalog, arriving.get(id, {})) for id, node in export.nodes.items()}
    for id in export.renamed.keys() & drafts.keys():
        drafts[id].say(f"Its id was {export.renamed[id]!r}.")
    rename_columns(drafts, export.links)
    fill_before_searching(drafts, export.links)
    return drafts


def _node(draft: Draft) -> Node:
    node = draft.original
    title, size = ("", node.size) if node.is_note else (node.title, None)
    values = {name: value for name, value in draft.values.items() if value or not node.is_note}
    return Node(id=node.id, type=draft.type, title=title, values=values, at=node.at, size=size, group=node.group)


def _called(draft: Draft) -> str:
    return draft.original.type or draft.original.title or "a node with no type"
