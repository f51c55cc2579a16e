"""Routes for projects."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated

from pydantic import BaseModel, Field
from starlette.responses import Response

from lockgate.server.flows import editing
from lockgate.server.flows.library import Access, FlowProject
from lockgate.server.http.fields import Limit, Name, Object, Offset, Page, Strict
from lockgate.server.http.replies import Json, nothing
from lockgate.server.http.routing import router
from lockgate.server.http.visits import Visit
from lockgate.server.native.flows.shapes import Sharing
from lockgate.server.refusals import Conflict
from lockgate.server.shapes import moment

routes = router("projects")

About = Annotated[str, Field(max_length=2_000)]


class Project(BaseModel):
    """A set of flows, which can use each other, and are shared and offered over MCP together."""

    project_id: str
    name: str
    description: str
    owner: str
    access: Access
    created_at: str


class NewProject(Strict):
    """A project that only you see."""

    name: Name
    description: About = ""


class ProjectChange(Strict):
    """What is left out stays as it is."""

    name: Name | None = None
    description: About | None = None


@routes.post("/projects", response_model=Project)
def create_project(visit: Visit, body: NewProject) -> Response:
    """Make a project."""
    return Json(_shape(visit, visit.site.library.add_project(visit.user, body.name, body.description)))


@routes.get("/projects", response_model=list[Project])
def list_projects(visit: Visit, limit: Limit = 100, offset: Offset = 0) -> Response:
    """Your projects and those that are shared with you, the oldest first."""
    found, headers = Page(limit=limit, offset=offset).cut(visit.site.library.projects(visit.user))
    return Json([_shape(visit, project) for project in found], 200, headers)


@routes.get("/projects/{project_id}", response_model=Project)
def get_project(visit: Visit, project_id: str) -> Response:
    """A project."""
    return Json(_shape(visit, visit.site.library.project(project_id, visit.user)))


@routes.patch("/projects/{project_id}", response_model=Project)
def change_project(visit: Visit, project_id: str, body: ProjectChange) -> Response:
    """Rename a project, or describe it anew."""
    with (library := visit.site.library).changing(visit.user):
        project = library.project(project_id, visit.user, "edit")
        return Json(_shape(visit, library.put(replace(project, **body.model_dump(exclude_none=True)))))


@routes.delete("/projects/{project_id}", status_code=204)
def delete_project(visit: Visit, project_id: str, delete_flows: bool = False) -> Response:
    """Delete one of your projects. It must be empty, unless its flows are to go too."""
    with (library := visit.site.library).changing(visit.user):
        project = library.project(project_id, visit.user, "own")
        if (flows := library.flows(visit.user, project.id)) and not delete_flows:
            raise Conflict(f"The project {project.name!r} has flows. Move them, or add ?delete_flows=true.")
        for stored in flows:
            editing.remove(visit.site, visit.user, stored)
        library.remove(project)
        editing.record(visit.site, visit.user, "project deleted", project)
    return nothing()


@routes.get("/projects/{project_id}/shares", response_model=Sharing)
def get_project_shares(visit: Visit, project_id: str) -> Response:
    """With whom one of your projects is shared."""
    return Json(Sharing.of(visit.site.library.project(project_id, visit.user, "own").shares))


@routes.put("/projects/{project_id}/shares", response_model=Sharing)
def share_project(visit: Visit, project_id: str, body: Sharing) -> Response:
    """Let others in your tenant view, run or edit all the flows of one of your projects."""
    editing.share(visit.site, visit.user, visit.site.library.project, project_id, body.levels)
    return Json(Sharing.of(body.levels))


def _shape(visit: Visit, project: FlowProject) -> Object:
    said = {"project_id": project.id, "name": project.name, "description": project.description}
    access = visit.site.library.access(project, visit.user)
    return said | {"owner": project.owner.id, "access": access, "created_at": moment(project.created)}
