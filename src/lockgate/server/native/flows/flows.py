"""Routes that make, open, save, share and delete flows."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated

from pydantic import Field
from starlette.responses import Response

from lockgate.flows.format import Flow
from lockgate.server.flows import editing
from lockgate.server.flows.library import ENDPOINT, StoredFlow
from lockgate.server.http.fields import Limit, Name, Offset, Page, Strict
from lockgate.server.http.replies import Json, nothing
from lockgate.server.http.routing import router
from lockgate.server.http.turns import IN_TURN
from lockgate.server.http.visits import Visit
from lockgate.server.native.flows import shapes
from lockgate.server.native.flows.shapes import FlowId, Note, Number, SentFlow, Sharing

routes = router("flows")

Endpoint = Annotated[str, Field(pattern=f"^{ENDPOINT}$", description="What callers may use in place of its id.")]


class NewFlow(Strict):
    """With no `project_id`, it goes into your project "My flows"."""

    flow: SentFlow
    project_id: Name | None = None
    endpoint_name: Endpoint | None = None
    note: Note = ""


class FlowSave(Strict):
    """`base_version` is the version that `flow` was made from."""

    flow: SentFlow
    base_version: Number
    note: Note = ""


class FlowChange(Strict):
    """A new `name` makes a new version. An `endpoint_name` of null takes that away. Only its owner moves a flow."""

    name: Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]+$")] | None = None
    endpoint_name: Endpoint | None = None
    project_id: Name | None = None


@routes.post("/flows", response_model=shapes.SavedFlow, dependencies=IN_TURN)
def create_flow(visit: Visit, body: NewFlow) -> Response:
    """Store a flow. It may have errors, but any credential in it is taken out."""
    site, user, new = visit.site, visit.user, editing.vetted(visit.site, Flow.from_data(body.flow))
    with site.library.changing(user):
        done = editing.create(site, user, new, project=body.project_id, note=body.note)
        done = done._replace(stored=editing.name_endpoint(site, user, done.stored, body.endpoint_name))
    return Json(shapes.saved(visit, done))


@routes.get("/flows", response_model=list[shapes.FlowSummary])
def list_flows(visit: Visit, project_id: str | None = None, limit: Limit = 100, offset: Offset = 0) -> Response:
    """Your flows and those that are shared with you, the last saved first."""
    found, headers = Page(limit=limit, offset=offset).cut(visit.site.library.flows(visit.user, project_id))
    return Json([shapes.summary(visit, stored) for stored in found], 200, headers)


@routes.get("/flows/{flow_id}", response_model=shapes.OpenedFlow, dependencies=IN_TURN)
def get_flow(visit: Visit, flow_id: FlowId) -> Response:
    """A flow, in its latest version."""
    stored = visit.site.library.flow(flow_id, visit.user)
    return Json(shapes.summary(visit, stored) | {"flow": visit.site.versions.latest(stored).flow.to_data()})


@routes.put("/flows/{flow_id}", response_model=shapes.SavedFlow, dependencies=IN_TURN)
def save_flow(visit: Visit, flow_id: FlowId, body: FlowSave) -> Response:
    """Save a new version, unless nothing has changed. If another was saved since `base_version`, it is a 409."""
    flow = Flow.from_data(body.flow)
    done = editing.save(visit.site, visit.user, flow_id, flow, base=body.base_version, note=body.note)
    return Json(shapes.saved(visit, done))


@routes.patch("/flows/{flow_id}", response_model=shapes.FlowSummary, dependencies=IN_TURN)
def change_flow(visit: Visit, flow_id: FlowId, body: FlowChange) -> Response:
    """Rename a flow, give it an endpoint name, or move it."""
    site, user, seen = visit.site, visit.user, visit.site.library.flow(flow_id, visit.user, "edit")
    renamed = editing.vetted(site, site.versions.latest(seen).flow.but(name=body.name)) if body.name else None
    with site.library.changing(user):
        stored = site.library.flow(seen.id, user, "edit")
        if body.project_id not in (None, stored.project):
            stored = _moved(visit, stored, body.project_id or "")
        if "endpoint_name" in body.model_fields_set:
            stored = editing.name_endpoint(site, user, stored, body.endpoint_name)
        if renamed:
            stored = editing.save_vetted(site, user, stored.id, renamed, base=seen.version, note="Renamed").stored
    return Json(shapes.summary(visit, stored))


@routes.delete("/flows/{flow_id}", status_code=204)
def delete_flow(visit: Visit, flow_id: FlowId) -> Response:
    """Delete one of your flows, with its versions, grants and schedules. The audit trail keeps what its runs did."""
    with (library := visit.site.library).changing(visit.user):
        editing.remove(visit.site, visit.user, library.flow(flow_id, visit.user, "own"))
    return nothing()


@routes.get("/flows/{flow_id}/shares", response_model=Sharing)
def get_flow_shares(visit: Visit, flow_id: FlowId) -> Response:
    """With whom one of your flows is shared, beside those who have its project."""
    return Json(Sharing.of(visit.site.library.flow(flow_id, visit.user, "own").shares))


@routes.put("/flows/{flow_id}/shares", response_model=Sharing)
def share_flow(visit: Visit, flow_id: FlowId, body: Sharing) -> Response:
    """Let others in your tenant view, run or edit one of your flows. Their runs are their own."""
    editing.share(visit.site, visit.user, visit.site.library.flow, flow_id, body.levels)
    return Json(Sharing.of(body.levels))


def _moved(visit: Visit, stored: StoredFlow, project_id: str) -> StoredFlow:
    """A move changes who has the flow, so it is on record."""
    library, user = visit.site.library, visit.user
    moved = replace(library.flow(stored.id, user, "own"), project=library.project(project_id, user, "own").id)
    editing.record(visit.site, user, "flow moved", moved, project=moved.project)
    return library.put(moved)
