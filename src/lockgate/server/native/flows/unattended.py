"""Routes for what lets a flow work with nobody there: standing grants, and schedules."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel, Field
from starlette.responses import Response

from lockgate.server.flows import editing, schedules
from lockgate.server.flows.library import StoredFlow
from lockgate.server.http import starting
from lockgate.server.http.fields import Name, Object, Strict
from lockgate.server.http.replies import Json, nothing
from lockgate.server.http.routing import router
from lockgate.server.http.turns import IN_TURN
from lockgate.server.http.visits import Visit
from lockgate.server.native.flows.shapes import FlowId, Number
from lockgate.server.refusals import NotFound
from lockgate.server.running import crons
from lockgate.server.running.crons import Cron
from lockgate.server.shapes import moment

routes = router("flows")


class NewGrant(Strict):
    """`version` is the one that you looked at. `may_disclose` names the nodes whose private data it may send."""

    version: Number
    may_disclose: list[Name] = Field([], max_length=100)


class StandingGrant(BaseModel):
    """`bounds` has the allowed values, by tool and argument. A change to a node that it is `bound_to` ends it."""

    node: str
    by: str
    given: str
    bounds: dict[str, dict[str, Any]]
    may_disclose: list[str]
    bound_to: list[str]
    is_current: bool
    warnings: list[str]


class FlowSchedule(BaseModel):
    """A schedule node. Its runs are those of `user`. `error` says why the last could not start."""

    node: str
    enabled: bool
    user: str | None = None
    next_run_date: str | None = None
    error: str | None = None


@routes.get("/flows/{flow_id}/grants", response_model=list[StandingGrant], dependencies=IN_TURN)
def list_grants(visit: Visit, flow_id: FlowId) -> Response:
    """The nodes of a flow that may act unasked."""
    site, stored = visit.site, visit.site.library.flow(flow_id, visit.user)
    content = site.versions.latest(stored)
    host = site.editions.host_for(content, stored.project, visit.user)
    found = site.editions.grants.list(stored.id, content.flow, host=host, tenant=visit.user.tenant)
    return Json([grant.to_data() for grant in found])


@routes.put("/flows/{flow_id}/grants/{node_id}", response_model=StandingGrant, dependencies=IN_TURN)
def give_grant(visit: Visit, flow_id: FlowId, node_id: str, body: NewGrant) -> Response:
    """Let a node act unasked at the destination that is typed into it, in everyone's runs, until it is changed."""
    site, user = visit.site, visit.user
    with site.library.changing(user):
        stored = editing.at_version(site, user, flow_id, body.version)
        visit.caller.require("approve", "A standing grant approves calls in advance, and so")
        content = site.versions.latest(stored)
        host = site.editions.host_for(content, stored.project, user)
        grants = site.editions.grants
        given = grants.give(stored.id, content.flow, node_id, host=host, by=user, may_disclose=body.may_disclose)
    return Json(given.to_data())


@routes.delete("/flows/{flow_id}/grants/{node_id}", status_code=204)
def revoke_grant(visit: Visit, flow_id: FlowId, node_id: str) -> Response:
    """Take a node's grant away. A run that a worker is at keeps it until it ends or pauses."""
    with visit.site.library.changing(visit.user):
        stored = visit.site.library.flow(flow_id, visit.user, "edit")
        visit.site.editions.grants.revoke(stored.id, node_id, by=visit.user)
    return nothing()


@routes.get("/flows/{flow_id}/schedules", response_model=list[FlowSchedule])
def list_schedules(visit: Visit, flow_id: FlowId) -> Response:
    """A flow's schedule nodes, and which of them are switched on."""
    stored = visit.site.library.flow(flow_id, visit.user)
    found = schedules.of(visit.site, stored.id, visit.site.versions.latest(stored).flow)
    return Json([_shape(node, cron) for node, cron in found.items()])


@routes.put("/flows/{flow_id}/schedules/{node_id}", response_model=FlowSchedule)
def enable_schedule(visit: Visit, flow_id: FlowId, node_id: str) -> Response:
    """Switch a schedule node on. Its runs act for you, on threads of yours, and can approve nothing."""
    site, user, (stored, _) = visit.site, visit.user, _schedule(visit, flow_id, node_id)
    visit.caller.require("run", "Starting a schedule")
    asked: Object = {"cron_id": schedules.cron_id(stored.id, node_id), "thread_id": None, "payload": {}, "metadata": {}}
    visit.narrow("crons", "create", asked)
    order = starting.check_schedule(visit, stored.graph, None, {"metadata": asked["metadata"]}, schedules.INPUT)
    with site.library.changing(user):
        node = site.versions.latest(editing.at_version(site, user, stored.id, stored.version)).flow.node(node_id)
        editing.record(site, user, "flow schedule enabled", stored, node=node_id)
        return Json(_shape(node_id, schedules.enable(site, stored.id, node, user, order)))


@routes.delete("/flows/{flow_id}/schedules/{node_id}", status_code=204)
def disable_schedule(visit: Visit, flow_id: FlowId, node_id: str) -> Response:
    """Switch a schedule node off, whoever switched it on."""
    stored, cron = _schedule(visit, flow_id, node_id)
    if cron:
        crons.remove(visit.site, cron)
        editing.record(visit.site, visit.user, "flow schedule disabled", stored, node=node_id)
    return nothing()


def _schedule(visit: Visit, flow_id: str, node: str) -> tuple[StoredFlow, Cron | None]:
    stored = visit.site.library.flow(flow_id, visit.user, "edit")
    if node not in (found := schedules.of(visit.site, stored.id, visit.site.versions.latest(stored).flow)):
        raise NotFound(f"The flow has no schedule node {node[:100]!r}. It has {', '.join(found) or 'none'}.")
    return stored, found[node]


def _shape(node: str, cron: Cron | None) -> FlowSchedule:
    if cron is None or cron.due is None:
        return FlowSchedule(node=node, enabled=False)
    return FlowSchedule(node=node, enabled=True, user=cron.owner.id, next_run_date=moment(cron.due), error=cron.error)
