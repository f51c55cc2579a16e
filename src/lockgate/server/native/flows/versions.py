"""Routes for a flow's versions."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel
from starlette.responses import Response

from lockgate.flows.diffs import diff
from lockgate.flows.format import Edge, Node
from lockgate.server.flows import editing
from lockgate.server.flows.versions import Revision
from lockgate.server.http.fields import Limit, Object, Offset, Page, Strict
from lockgate.server.http.replies import Json
from lockgate.server.http.routing import router
from lockgate.server.http.turns import IN_TURN
from lockgate.server.http.visits import Visit
from lockgate.server.native.flows import shapes
from lockgate.server.native.flows.shapes import FlowFile, FlowId, Number
from lockgate.server.shapes import moment

routes = router("flows")


class FlowVersion(BaseModel):
    """A line of a flow's history."""

    version: int
    by: str
    note: str
    created_at: str


class OpenedVersion(BaseModel):
    """A flow as it was."""

    version: int
    flow: FlowFile


class Restoring(Strict):
    """With a `base_version`, it is a 409 unless that is the latest."""

    base_version: Number | None = None


class FieldChange(BaseModel):
    """A long value also has `lines`, which start with '-', '+' or ' '."""

    field: str
    old: Any
    new: Any
    lines: list[str]


class NodeChange(BaseModel):
    """A `field` here is `type`, `title` or `values.NAME`."""

    id: str
    fields: list[FieldChange]


class FlowDiff(BaseModel):
    """What makes one version of another. Nodes in `moved`, and `groups`, only look different."""

    about: list[FieldChange]
    added: list[Node]
    removed: list[Node]
    changed: list[NodeChange]
    connected: list[Edge]
    disconnected: list[Edge]
    moved: list[str]
    groups: list[str]
    text: str


@routes.get("/flows/{flow_id}/versions", response_model=list[FlowVersion])
def list_flow_versions(visit: Visit, flow_id: FlowId, limit: Limit = 100, offset: Offset = 0) -> Response:
    """A flow's history, the newest first."""
    history = visit.site.versions.history(visit.site.library.flow(flow_id, visit.user).id)
    found, headers = Page(limit=limit, offset=offset).cut(reversed(history))
    return Json(list(map(_shape, found)), 200, headers)


@routes.get("/flows/{flow_id}/versions/{version}", response_model=OpenedVersion, dependencies=IN_TURN)
def get_flow_version(visit: Visit, flow_id: FlowId, version: int) -> Response:
    """One version of a flow."""
    flow = visit.site.versions.content(visit.site.library.flow(flow_id, visit.user).id, version).flow
    return Json({"version": version, "flow": flow.to_data()})


@routes.get("/flows/{flow_id}/versions/{version}/diff", response_model=FlowDiff, dependencies=IN_TURN)
def diff_flow_versions(visit: Visit, flow_id: FlowId, version: int, since: Number | None = None) -> Response:
    """What has changed in a version `since` another, by default the one before it."""
    id, content = visit.site.library.flow(flow_id, visit.user).id, visit.site.versions.content
    new, since = content(id, version).flow, since or version - 1
    return Json(diff(content(id, since).flow if since else new.but(nodes=(), edges=(), groups=()), new).to_data())


@routes.post("/flows/{flow_id}/versions/{version}/restore", response_model=shapes.SavedFlow, dependencies=IN_TURN)
def restore_flow_version(visit: Visit, flow_id: FlowId, version: int, body: Restoring) -> Response:
    """Save an earlier version as a new one. It brings back no grant, and starts no schedule."""
    return Json(shapes.saved(visit, editing.restore(visit.site, visit.user, flow_id, version, base=body.base_version)))


def _shape(line: Revision) -> Object:
    return {"version": line.version, "by": line.by, "note": line.note, "created_at": moment(line.created)}
