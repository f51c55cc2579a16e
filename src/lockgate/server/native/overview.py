"""Routes that list a user's threads as a person would read them, and draw a thread's graph."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, Literal

from pydantic import BaseModel
from starlette.responses import Response

from lockgate.core.errors import JournalError, LockgateError, ThreadNotFound
from lockgate.core.messages import to_messages
from lockgate.flows.format import MAX_EDGES, MAX_NODES, Edge, Flow, Node
from lockgate.flows.layout import laid_out
from lockgate.graph.types import END, START
from lockgate.journal.records import Step
from lockgate.journal.trail import decoded
from lockgate.server.flows.library import assisted_by
from lockgate.server.http.fields import Limit, Name, Object, Offset, Page, RunId
from lockgate.server.http.replies import Json
from lockgate.server.http.routing import router
from lockgate.server.http.searches import page_of_threads
from lockgate.server.http.visits import Visit, unfiltered
from lockgate.server.langgraph import runs
from lockgate.server.refusals import NotFound
from lockgate.server.running.threads import ServedThread, Sieve, ThreadStatus
from lockgate.server.shapes import moment
from lockgate.server.tables import FLOWS
from lockgate.server.targets import Kind, Target

routes = router("threads")

_OPENING_CHARS, _OPENING_RECORDS = 200, 10
_BOX = (160, 56)


class ThreadSummary(BaseModel):
    """`graph` is what it is served as, and `name` what a person calls that. `opening` starts its first message."""

    thread_id: str
    name: str
    graph: str | None
    flow_id: str | None
    opening: str | None
    status: ThreadStatus
    created_at: str
    updated_at: str
    metadata: Object
    latest_run: runs.Run | None


class GraphNode(BaseModel):
    """`id` is what steps call it. `type` is a flow's component, or else `start`, `end`, `subgraph` or `node`."""

    id: str
    title: str
    type: str
    at: tuple[float, float]


class GraphEdge(BaseModel):
    """In a flow it joins an `output` to an `input`. In a graph it may be one of several that a node chooses from."""

    source: str
    target: str
    output: str | None
    input: str | None
    label: str | None
    is_conditional: bool


class ThreadGraph(BaseModel):
    """What a thread runs. A stored flow has its `flow_id` and the `version` that ran."""

    name: str
    kind: Kind
    flow_id: str | None
    version: int | None
    nodes: list[GraphNode]
    edges: list[GraphEdge]


@routes.get("/threads", response_model=list[ThreadSummary])
def list_threads(
    visit: Visit,
    graph: Name | None = None,
    flow_id: Name | None = None,
    status: ThreadStatus | None = None,
    limit: Limit = 50,
    offset: Offset = 0,
) -> Response:
    """Your threads, the last used first. `flow_id` is short for the `graph` `flow:ID`."""
    asked: Object = {"metadata": {}, "values": None, "ids": None, "status": status, "limit": limit, "offset": offset}
    passes = visit.narrow("threads", "search", asked)
    sieve = Sieve(None, status, [name for name in (graph, flow_id and FLOWS + flow_id) if name])
    is_wanted = None if passes is unfiltered else lambda thread: passes(thread.metadata)
    found, headers = page_of_threads(visit, Page(limit=limit, offset=offset), sieve, "updated_at", is_wanted)
    shapes = visit.site.redacted([_summary(visit, thread) for thread in found], visit.user)
    for shape in shapes:  # Only now, since half of a secret would not be known for one.
        shape["opening"] = shape["opening"] and shape["opening"][:_OPENING_CHARS]
    return Json(shapes, 200, headers)


@routes.get("/threads/{thread_id}/graph", response_model=ThreadGraph)
def draw_thread(visit: Visit, thread_id: str, run_id: RunId | None = None) -> Response:
    """The nodes and edges of a thread's graph, with places. A flow is as `run_id`, or its last run, had it."""
    site, thread = visit.site, visit.readable_thread(thread_id)
    run = site.runs.find(run_id, thread.place) if run_id else None
    if (target := site.target_of(run) if run else site.target_on(thread)) is None:
        raise NotFound(f"Thread {thread_id!r} has not run yet, or its graph is no longer served.")
    _, id, version = target.edition[0] if target.edition else ("", None, None)
    if target.wiring:
        name, parts = target.wiring.flow.name, _of_flow(target.wiring.flow)
    else:
        name, parts = _name(visit, target.name), _of_graph(target)
    shape = {"name": name, "kind": target.kind, "flow_id": id, "version": version, **parts}
    return Json(site.redacted(shape, thread.place.owner))


def _summary(visit: Visit, thread: ServedThread) -> Object:
    return {
        "thread_id": thread.place.name,
        "name": _name(visit, thread.graph),
        "graph": thread.graph,
        "flow_id": _flow_id(thread.graph),
        "opening": next(_openings(visit, thread), None),
        "status": thread.status,
        "created_at": moment(thread.created),
        "updated_at": moment(thread.updated),
        "metadata": thread.metadata,
        "latest_run": next(map(runs.shape_of, visit.site.runs.on(thread.place, limit=1)), None),
    }


def _flow_id(graph: str | None) -> str | None:
    return assisted_by(graph) or (graph.removeprefix(FLOWS) if graph and graph.startswith(FLOWS) else None)


def _name(visit: Visit, graph: str | None) -> str:
    if (id := _flow_id(graph)) is None:
        return graph or "Not run yet"
    stored = visit.site.library.find(id)
    name = stored.name if stored and visit.site.library.allows(stored, visit.user, "view") else "Unavailable flow"
    return f"Assistant of {name}" if assisted_by(graph) else name


def _openings(visit: Visit, thread: ServedThread) -> Iterator[str]:
    """What the user said in a thread's first input. That is among its first records."""
    with suppress(JournalError, ThreadNotFound):
        records = islice(visit.site.journal.records(thread.place.name, user=visit.user), _OPENING_RECORDS)
        first = next((record.body for record in records if isinstance(record.body, Step)), None)
        for task in first.tasks if first else ():
            if not isinstance(task, str) and isinstance(task[1], bytes):
                yield from _said_in(decoded(task[1]))


def _said_in(input: Any) -> list[str]:
    with suppress(LockgateError, LookupError, TypeError, ValueError):  # A graph's input can be anything.
        messages = to_messages(list(map(_text_alone, input["messages"])))
        return [message.content for message in messages if message.role == "user"]
    return []


def _text_alone(message: Any) -> Any:
    """Attachments are not decoded here, so a message that has some could not be read with them."""
    if isinstance(message, dict) and isinstance(parts := message.get("content"), list):
        return message | {"content": [part for part in parts if isinstance(part, dict) and part.get("type") == "text"]}
    return message


def _of_flow(flow: Flow) -> Object:
    nodes = [{"id": n.id, "title": n.title or n.id, "type": n.type, "at": n.at} for n in laid_out(flow).nodes]
    ends = [{"source": e.source, "target": e.target, "output": e.output, "input": e.input} for e in flow.edges]
    return {"nodes": nodes, "edges": [edge | {"label": None, "is_conditional": False} for edge in ends]}


def _of_graph(target: Target) -> Object:
    """It is laid out as a flow of the same shape would be."""
    drawing, plan = target.graph.get_graph(), target.graph.plan
    ids = {name: f"n{number}" for number, name in enumerate(islice(drawing.nodes, MAX_NODES))}
    edges = [edge for edge in drawing.edges if edge.source in ids and edge.target in ids][:MAX_EDGES]
    alike = Flow(
        name="graph",
        groups=(),
        nodes=tuple(Node(id=id, type="", size=_BOX) for id in ids.values()),
        edges=tuple(Edge(f"{ids[edge.source]}.out", f"{ids[edge.target]}.in") for edge in edges),
    )
    types: dict[str, Literal["start", "end", "subgraph"]] = {START: "start", END: "end"}
    types |= {name: "subgraph" for name, node in plan.nodes.items() if node.subgraph}
    places = zip(ids, laid_out(alike).nodes, strict=True)
    return {
        "nodes": [{"id": name, "title": name, "type": types.get(name, "node"), "at": node.at} for name, node in places],
        "edges": [
            {"source": source, "target": to, "output": None, "input": None, "label": label, "is_conditional": chosen}
            for source, to, label, chosen in edges
        ],
    }
