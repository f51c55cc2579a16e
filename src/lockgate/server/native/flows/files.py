"""Routes that take flows in from files, ours or Langflow's, and give them out as JSON or Python."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from lockgate.compat.langflow import Report, import_flows
from lockgate.flows import reading
from lockgate.flows.export import to_python
from lockgate.flows.format import VERSION_KEY, Flow
from lockgate.flows.leaks import without_secrets
from lockgate.server.flows import editing
from lockgate.server.flows.library import ENDPOINT
from lockgate.server.http import bodies
from lockgate.server.http.fields import Name, Object
from lockgate.server.http.replies import Json
from lockgate.server.http.routing import router
from lockgate.server.http.transfers import to_be_saved
from lockgate.server.http.turns import IN_TURN
from lockgate.server.http.visits import Visit
from lockgate.server.native.files import BYTES
from lockgate.server.native.flows import shapes
from lockgate.server.native.flows.shapes import FlowId, Number
from lockgate.server.refusals import Conflict, TooLarge
from lockgate.server.running.files import ANY_TYPE

routes = router("flows")

MOST_AT_ONCE = 200


class ImportedFlow(shapes.SavedFlow):
    """A file of Langflow's has a `report` of what was mapped, changed or left."""

    report: Report | None


class ImportedFlows(BaseModel):
    """One flow, or those of a Langflow project."""

    flows: list[ImportedFlow]


@routes.post("/flows/import", response_model=ImportedFlows, openapi_extra={"requestBody": BYTES}, dependencies=IN_TURN)
async def import_file(visit: Visit, project_id: Name | None = None) -> Response:
    """Store the flows in a file, all or none. The body is its bytes. They bring no grants, and start no schedule."""
    bodies.refuse_form(visit.request.headers)
    settings = visit.site.settings
    limit = settings.limit("body_bytes") if settings.body_bytes < reading.MAX_BYTES else f"{reading.MAX_BYTES:,} bytes"
    raw = await bodies.read(visit.request, min(settings.body_bytes, reading.MAX_BYTES), limit)
    return Json({"flows": await run_in_threadpool(_import, visit, raw, project_id)})


@routes.get("/flows/{flow_id}/export", response_class=Response, responses={200: BYTES}, dependencies=IN_TURN)
def export_flow(
    visit: Visit, flow_id: FlowId, format: Literal["json", "python"] = "json", version: Number | None = None
) -> Response:
    """A flow's file, or a Python module that does the same. It names secrets, and holds none."""
    site, stored = visit.site, visit.site.library.flow(flow_id, visit.user)
    content = site.versions.content(stored.id, version or stored.version)
    flow, _ = without_secrets(content.flow, catalog=site.editions.base.catalog)
    if format == "json":
        return Response(flow.to_json(), 200, to_be_saved(f"{flow.name}.json"), ANY_TYPE)
    source = to_python(flow, host=site.editions.host_for(content, stored.project, visit.user))
    return Response(source, 200, to_be_saved(f"{flow.name}.py"), ANY_TYPE)


def _import(visit: Visit, raw: bytes, project: str | None) -> list[Object]:
    if len(found := _flows_in(raw)) > MOST_AT_ONCE:
        raise TooLarge(f"The file has {len(found):,} flows, and the limit is {MOST_AT_ONCE}. Export fewer at once.")
    ready = [(editing.vetted(visit.site, flow), report) for flow, report in found]
    with visit.site.library.changing(visit.user):
        stored = [(_store(visit, new, report, project), report) for new, report in ready]
    return [shapes.saved(visit, done) | {"report": report and report.to_data()} for done, report in stored]


def _flows_in(raw: bytes) -> Sequence[tuple[Flow, Report | None]]:
    if isinstance(data := reading.read_json(raw, "The file"), dict) and VERSION_KEY in data:
        return [(Flow.from_data(data, name="The file"), None)]
    return [(each.flow, each.report) for each in import_flows(data, name="The file")]


def _store(visit: Visit, new: editing.Vetted, report: Report | None, project: str | None) -> editing.Saved:
    """Langflow's clients go on calling the flow by its endpoint name, if that is free here."""
    done = editing.create(visit.site, visit.user, new, project=project, note="Imported")
    if report and re.fullmatch(ENDPOINT, report.endpoint_name or ""):
        with suppress(Conflict):
            return done._replace(
                stored=editing.name_endpoint(visit.site, visit.user, done.stored, report.endpoint_name)
            )
    return done
