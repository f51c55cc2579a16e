"""Routes that check a flow, stored or not, analyse its risks and lay it out. They run nothing of it."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel, Field
from starlette.responses import Response

from lockgate.flows.checks import check
from lockgate.flows.format import Flow
from lockgate.flows.layout import laid_out
from lockgate.flows.leaks import without_secrets
from lockgate.flows.risk import analyse
from lockgate.server.flows.uploads import lent_to
from lockgate.server.flows.versions import Content, text_of
from lockgate.server.http.fields import Name, Strict
from lockgate.server.http.replies import Json
from lockgate.server.http.routing import router
from lockgate.server.http.turns import IN_TURN
from lockgate.server.http.visits import Visit
from lockgate.server.native.flows import shapes
from lockgate.server.native.flows.shapes import FlowFile, FlowId, FlowProblem, SentFlow

routes = router("flows")


class Draft(Strict):
    """It has the project, files and grants of the flow `flow_id`, or else the sub-flows of `project_id`."""

    flow: SentFlow
    flow_id: Name | None = None
    project_id: Name | None = None


class Untidy(Strict):
    """A flow to lay out. Each node is given the room of its `size`, if it has one."""

    flow: SentFlow


class Tidied(BaseModel):
    """The same flow, with a new position for each node."""

    flow: FlowFile


class Guard(BaseModel):
    """What stands before a call."""

    verdict: Literal["asks", "granted", "runs"]
    text: str
    approvers: list[str]


class Exposure(BaseModel):
    """Whether there can be untrusted text, and private data."""

    untrusted: bool
    private: bool


class NodeRisk(Exposure):
    """What a node is a source of, and its gravest effect."""

    effect: str | None


class EdgeRisk(Exposure):
    """What an edge can carry."""

    start: str = Field(alias="from")
    end: str = Field(alias="to")


class ActionRisk(BaseModel):
    """A tool that can ask, and its guard: on a clean thread, and on one that has read every source."""

    node: str
    tool: str
    effect: str
    when_clean: Guard
    at_worst: Guard


class RiskPath(Exposure):
    """A way from a source to an action. `route` is empty if they share only the thread."""

    source: str
    action: str
    tool: str
    route: list[str]
    guard: Guard
    needs_attachment: bool


class FlowRisk(BaseModel):
    """`left_out` counts the paths that are not listed, and `unknown` says why some nodes could not be judged."""

    nodes: dict[str, NodeRisk]
    edges: list[EdgeRisk]
    actions: list[ActionRisk]
    paths: list[RiskPath]
    left_out: int
    unknown: dict[str, str]


class FlowCheck(BaseModel):
    """What would keep you from running a flow, the errors first, and what guards its actions."""

    can_run: bool
    problems: list[FlowProblem]
    risk: FlowRisk


@routes.get("/flows/{flow_id}/check", response_model=FlowCheck, dependencies=IN_TURN)
def check_flow(visit: Visit, flow_id: FlowId) -> Response:
    """Check a flow's latest version, with your models, secrets and files."""
    stored = visit.site.library.flow(flow_id, visit.user)
    return _checked(visit, visit.site.versions.latest(stored), stored.project, stored.id)


@routes.post("/flows/check", response_model=FlowCheck, dependencies=IN_TURN)
def check_draft(visit: Visit, body: Draft) -> Response:
    """Check a flow as it would be if you saved it."""
    site, user = visit.site, visit.user
    stored = site.library.flow(body.flow_id, user, "edit") if body.flow_id else None
    project = stored.project if stored else body.project_id and site.library.project(body.project_id, user, "edit").id
    text_of(flow := Flow.from_data(body.flow))
    lent = lent_to(flow, site.files, user, site.versions.latest(stored) if stored else None)
    return _checked(visit, Content(flow, lent), project, stored.id if stored else None)


@routes.post("/flows/layout", response_model=Tidied, dependencies=IN_TURN)
def lay_out(body: Untidy) -> Response:
    """Place a flow's nodes afresh, from left to right. Nothing is saved."""
    text_of(flow := Flow.from_data(body.flow))
    return Json({"flow": laid_out(flow, afresh=True).to_data()})


def _checked(visit: Visit, content: Content, project: str | None, id: str | None) -> Response:
    site, user = visit.site, visit.user
    host = site.editions.host_for(content, project, user)
    flow, _ = without_secrets(content.flow, catalog=host.catalog)
    problems = check(content.flow, host=host, journal=site.journal, user=user)
    grants = site.editions.grants.current(id, flow, host=host, tenant=user.tenant) if id else []
    can_run, risk = all(problem.is_warning for problem in problems), analyse(flow, host=host, grants=grants)
    return Json({"can_run": can_run, "problems": shapes.problems(problems), "risk": risk.to_data()})
