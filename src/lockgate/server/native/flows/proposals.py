"""The route that shows an edit of the Assistant's as a flow, before it is approved."""

from __future__ import annotations

from pydantic import BaseModel
from starlette.responses import Response

from lockgate.flows.diffs import diff
from lockgate.server.http.replies import Json
from lockgate.server.http.routing import router
from lockgate.server.http.turns import IN_TURN
from lockgate.server.http.visits import Visit
from lockgate.server.native.approvals import RequestId, waiting_for
from lockgate.server.native.flows.shapes import FlowFile, FlowId
from lockgate.server.native.flows.versions import FlowDiff

routes = router("flows")


class ProposedFlow(BaseModel):
    """What an approval would make of `base_version`. Unless that `is_current`, it would change nothing."""

    base_version: int
    is_current: bool
    flow: FlowFile
    diff: FlowDiff


@routes.get("/flows/{flow_id}/proposals/{request_id}", response_model=ProposedFlow, dependencies=IN_TURN)
def get_proposal(visit: Visit, flow_id: FlowId, request_id: RequestId) -> Response:
    """An edit by the Assistant that waits for you. Answer it at `/approvals/{request_id}`."""
    site, stored = visit.site, visit.site.library.flow(flow_id, visit.user, "edit")
    base, flow = site.assisting.proposal(stored, *waiting_for(visit, "read", request_id))
    changes = diff(site.versions.content(stored.id, base).flow, flow).to_data()
    return Json({"base_version": base, "is_current": base == stored.version, "flow": flow.to_data(), "diff": changes})
