"""Routes for what flows are made from: components and templates."""

from __future__ import annotations

from functools import cache
from typing import Any

from pydantic import BaseModel, Field
from starlette.responses import Response

from lockgate.flows.describing import describe, describe_node
from lockgate.flows.templates import templates
from lockgate.flows.values import Kind
from lockgate.server.http.fields import Name, Object, Strict
from lockgate.server.http.replies import Json
from lockgate.server.http.routing import router
from lockgate.server.http.turns import IN_TURN
from lockgate.server.http.visits import Visit
from lockgate.server.native.flows.shapes import FlowFile

routes = router("components")


class _Labelled(BaseModel):
    name: str
    title: str
    help: str


class _Filled(_Labelled):
    advanced: bool
    tweakable: bool
    required: bool
    default: Any
    destination: bool
    widget: str | None


class Setting(_Filled):
    """A value of a node that no edge can give."""

    json_schema: Object = Field(alias="schema")


class Input(_Filled):
    """One that has no `widget` can only be connected."""

    kind: Kind


class Output(_Labelled):
    """Where an edge can start."""

    kind: Kind


class Component(BaseModel):
    """A kind of node. If its `ports_vary` with its values, ask for those of each node."""

    type: str
    title: str
    category: str
    summary: str
    effects: list[str]
    is_tool: bool
    ports_vary: bool
    settings: list[Setting]
    inputs: list[Input]
    outputs: list[Output]


class Misfit(BaseModel):
    """Why a node's values do not suit its component."""

    field: str | None
    message: str


class DescribedNode(Component):
    """With a `problem`, the rest is as for a new node."""

    problem: Misfit | None


class NodeValues(Strict):
    """A node, stored or not."""

    type: Name
    values: Object = Field({})


class Template(BaseModel):
    """A flow to start from. Send its `flow` to `POST /flows`."""

    template_id: str
    flow: FlowFile


@routes.get("/components", response_model=list[Component])
def list_components(visit: Visit) -> Response:
    """Each component as a new node of it would be, by category and title."""
    return Json(describe(visit.site.editions.base.catalog))


@routes.post("/components/describe", response_model=DescribedNode, dependencies=IN_TURN)
def describe_component(visit: Visit, body: NodeValues) -> Response:
    """A component with the ports and effects that these values give it."""
    return Json(describe_node(body.type, body.values, visit.site.editions.base.catalog))


@routes.get("/templates", response_model=list[Template])
def list_templates() -> Response:
    """Flows for common jobs."""
    return Json(_templates())


@cache
def _templates() -> list[Object]:
    return [{"template_id": name, "flow": flow.to_data()} for name, flow in templates().items()]
