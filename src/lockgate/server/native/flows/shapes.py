"""The bodies and replies that several routes for flows share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

from fastapi import Path
from pydantic import BaseModel, Field, PlainValidator

from lockgate.flows.errors import Problem
from lockgate.flows.format import Flow
from lockgate.server.flows.editing import Saved
from lockgate.server.flows.library import Access, Level, StoredFlow
from lockgate.server.http.fields import Audience, Object, Strict
from lockgate.server.http.visits import Visit
from lockgate.server.shapes import moment

FlowId = Annotated[str, Path(description="The flow's id, or its endpoint name.")]
Number = Annotated[int, Field(ge=1, le=2**31)]
Note = Annotated[str, Field(max_length=500)]


class FlowFile(Flow):
    """A flow, as its file has it."""

    lockgate_flow: Literal[1]


SentFlow = Annotated[Any, PlainValidator(lambda data: data, json_schema_input_type=FlowFile)]
"""Bodies are checked on the event loop, and a large flow would hold that up. So each route reads its own."""


class FlowProblem(BaseModel):
    """Something that a check found, and its fix. `field` is a setting or a port. A warning stops no run."""

    node: str | None
    field: str | None
    message: str
    is_warning: bool


class FlowSummary(BaseModel):
    """`access` is the most that you may do with it. In LangGraph's and OpenAI's protocols it is `assistant_id`."""

    flow_id: str
    project_id: str
    assistant_id: str
    name: str
    description: str
    endpoint_name: str | None
    version: int
    owner: str
    access: Access
    created_at: str
    updated_at: str


class OpenedFlow(FlowSummary):
    """A flow in its latest version."""

    flow: FlowFile


class SavedFlow(OpenedFlow):
    """`flow` is as it was stored: without the credentials in `removed`. The nodes in `ungranted` lost their grants."""

    removed: list[FlowProblem]
    ungranted: list[str]


class Share(Strict):
    """What a user or a role of your tenant may do, as far as their roles permit. Each level has those before it."""

    audience: Audience
    level: Level


class Sharing(Strict):
    """All with whom something is shared. An empty list ends all sharing."""

    shares: list[Share] = Field(max_length=100)

    @classmethod
    def of(cls, levels: Mapping[str, Level]) -> Sharing:
        """From a level for each audience."""
        return cls(shares=[Share(audience=audience, level=level) for audience, level in levels.items()])

    @property
    def levels(self) -> dict[str, Level]:
        """A level for each audience."""
        return {share.audience: share.level for share in self.shares}


def summary(visit: Visit, stored: StoredFlow) -> Object:
    """A `FlowSummary`."""
    return {
        "flow_id": stored.id,
        "project_id": stored.project,
        "assistant_id": stored.graph,
        "name": stored.name,
        "description": stored.description,
        "endpoint_name": stored.endpoint,
        "version": stored.version,
        "owner": stored.owner.id,
        "access": visit.site.library.access(stored, visit.user),
        "created_at": moment(stored.created),
        "updated_at": moment(stored.updated),
    }


def saved(visit: Visit, done: Saved) -> Object:
    """A `SavedFlow`."""
    changes = {"removed": problems(done.removed), "ungranted": done.ungranted}
    return summary(visit, done.stored) | {"flow": done.flow.to_data()} | changes


def problems(found: Iterable[Problem]) -> list[Object]:
    """Each as a `FlowProblem`."""
    return [{name: getattr(problem, name) for name in FlowProblem.model_fields} for problem in found]
