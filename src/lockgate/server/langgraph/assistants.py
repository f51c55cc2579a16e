"""Routes for assistants, and for the shape of their graphs."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from typing import Annotated, Any, Literal

from fastapi import Query
from pydantic import BaseModel, Field, PydanticUserError
from starlette.responses import Response

from lockgate.graph.compiled import CompiledStateGraph
from lockgate.server.http.fields import Filter, Name, Object, Page, Shares, contains
from lockgate.server.http.replies import Json, nothing
from lockgate.server.http.routing import router
from lockgate.server.http.starting import ask_hooks, assistant_for
from lockgate.server.http.visits import Visit
from lockgate.server.langgraph.bodies import Config
from lockgate.server.refusals import Conflict, Forbidden, NotFound
from lockgate.server.running import crons, ending
from lockgate.server.running.assistants import Assistant as Stored
from lockgate.server.running.assistants import Version
from lockgate.server.running.orders import Start
from lockgate.server.shapes import moment

routes = router("assistants")


class Assistant(BaseModel):
    """A graph with a config and a context. Each graph comes with one, and its name serves as that one's id."""

    assistant_id: str
    graph_id: str
    name: str
    description: str | None
    config: Object
    context: Object
    metadata: Object
    version: int
    created_at: str
    updated_at: str


class AssistantChange(BaseModel):
    """`metadata` is laid over the assistant's. The rest take the place of what it had."""

    graph_id: Name | None = None
    name: Name | None = None
    description: str | None = None
    config: Config | None = None
    context: Object | None = None
    metadata: Object | None = None

    def given(self) -> Object:
        """The fields of a version."""
        fields = self.model_dump(exclude_none=True, include=set(AssistantChange.model_fields))
        return fields | ({"config": self.config.plain()} if self.config else {})


class NewAssistant(AssistantChange):
    """An assistant of your own."""

    graph_id: Name
    assistant_id: uuid.UUID | None = None
    if_exists: Literal["raise", "do_nothing"] | None = None


class AssistantSearch(Page):
    """`name` matches any part of a name, in any case."""

    metadata: Filter | None = None
    graph_id: str | None = None
    name: str | None = None
    sort_by: Literal["assistant_id", "graph_id", "name", "created_at", "updated_at"] | None = None


class VersionChoice(BaseModel):
    """The version to put in use."""

    version: int = Field(ge=1)


@routes.post("/assistants", response_model=Assistant)
def create_assistant(visit: Visit, body: NewAssistant) -> Response:
    """Make an assistant that only you see."""
    site, id = visit.site, str(body.assistant_id or uuid.uuid4())
    fields: Object = {"name": "Untitled", "metadata": {}} | body.given()
    asked: Object = fields | {"assistant_id": id}
    visit.narrow("assistants", "create", asked)
    site.target(body.graph_id)
    _check_schedules(visit, id, body.graph_id)
    version = Version(created=site.journal.clock(), **fields | {"metadata": asked["metadata"]})
    try:
        return Json(shape_of(site.assistants.create(id, visit.user, version)))
    except Conflict:
        if body.if_exists != "do_nothing":
            raise
        return Json(shape_of(assistant_for(visit, id)))


@routes.post("/assistants/search", response_model=list[Object])
def search_assistants(visit: Visit, body: AssistantSearch) -> Response:
    """Find among the graphs' assistants, your own, and those shared with you."""
    return body.of(_matching(visit, body), body.sort_by or "created_at")


@routes.post("/assistants/count", response_model=int)
def count_assistants(visit: Visit, body: AssistantSearch) -> Response:
    """Count what a search would find."""
    return Json(len(_matching(visit, body)))


@routes.get("/assistants/{assistant_id}", response_model=Assistant)
def get_assistant(visit: Visit, assistant_id: str) -> Response:
    """An assistant."""
    return Json(shape_of(assistant_for(visit, assistant_id)))


@routes.patch("/assistants/{assistant_id}", response_model=Assistant)
def update_assistant(visit: Visit, assistant_id: str, body: AssistantChange) -> Response:
    """Save a new version of one of your assistants."""
    fields: Object = {"metadata": {}} | body.given()
    asked: Object = fields | {"assistant_id": assistant_id}
    old = _own(visit, assistant_id, "update", asked)
    _check_schedules(visit, old.id, visit.site.target(body.graph_id or old.now.graph_id).name)
    changes = fields | {"metadata": {**old.now.metadata, **asked["metadata"]}}
    return Json(shape_of(visit.site.assistants.revise(old.id, visit.user, changes)))


@routes.delete("/assistants/{assistant_id}", status_code=204)
def delete_assistant(visit: Visit, assistant_id: str, delete_threads: bool = False) -> Response:
    """Delete one of your assistants, with your schedules for it and, if you wish, your threads."""
    site, id = visit.site, _own(visit, assistant_id, "delete").id
    threads = site.threads.of(visit.user) if delete_threads else ()
    doomed = [visit.own_thread(one.place.name, "delete") for one in threads if one.metadata.get("assistant_id") == id]
    for thread in doomed:
        ending.erase_thread(site, thread.place)
    for cron in crons.of(site, visit.user):
        if cron.assistant == id:
            crons.remove(site, cron)
    site.assistants.remove(id, visit.user)
    return nothing()


@routes.post("/assistants/{assistant_id}/versions", response_model=list[Object])
def list_versions(visit: Visit, assistant_id: str, body: AssistantSearch) -> Response:
    """An assistant's versions, the newest first. Of another's assistant, only the one in use is shown."""
    found = assistant_for(visit, assistant_id)
    is_own = found.owner and found.owner.id == visit.user.id
    versions = visit.site.assistants.versions(found) if is_own else [found.now]
    shapes = [shape_of(found._replace(now=one, created=one.created)) for one in versions]
    return body.of([shape for shape in shapes if contains(shape["metadata"], body.metadata or {})], "version")


@routes.post("/assistants/{assistant_id}/latest", response_model=Assistant)
def use_version(visit: Visit, assistant_id: str, body: VersionChoice) -> Response:
    """Put another version of one of your assistants in use."""
    id = _own(visit, assistant_id, "update").id
    _check_schedules(visit, id, visit.site.assistants.version(id, visit.user, body.version).graph_id)
    return Json(shape_of(visit.site.assistants.use_version(id, visit.user, body.version)))


@routes.put("/assistants/{assistant_id}/shares", response_model=Shares)
def share_assistant(visit: Visit, assistant_id: str, body: Shares) -> Response:
    """Let others in your tenant see and run one of your assistants. Their runs are their own."""
    user, id = visit.user, _own(visit, assistant_id, "update").id
    visit.site.assistants.share(id, user, body.audiences)
    visit.site.note("assistant shared", user, assistant=id, audiences=body.audiences)
    return Json(body)


@routes.get("/assistants/{assistant_id}/graph", response_model=Object)
def get_graph(
    visit: Visit, assistant_id: str, xray: Annotated[str, Query(pattern=r"^(?i:true|false|[0-9]{1,2})$")] = "false"
) -> Response:
    """The nodes and edges of an assistant's graph. `xray` opens its subgraphs: all, or that many levels."""
    depth = int(xray) if xray.isdecimal() else xray.lower() == "true"
    return Json(_graph_of(visit, assistant_id)[1].get_graph(xray=depth).to_json())


@routes.get("/assistants/{assistant_id}/schemas", response_model=Object)
def get_schemas(visit: Visit, assistant_id: str) -> Response:
    """The JSON Schemas of an assistant's graph. One that has none is null."""
    return Json(_schemas(*_graph_of(visit, assistant_id)))


@routes.get("/assistants/{assistant_id}/subgraphs", response_model=Object)
def get_subgraphs(visit: Visit, assistant_id: str, recurse: bool = False) -> Response:
    """The schemas of each subgraph, by its namespace."""
    return _subgraphs(visit, assistant_id, None, recurse=recurse)


@routes.get("/assistants/{assistant_id}/subgraphs/{namespace}", response_model=Object)
def get_subgraph(visit: Visit, assistant_id: str, namespace: str) -> Response:
    """The schemas of one subgraph."""
    return _subgraphs(visit, assistant_id, namespace, recurse=True)


def shape_of(assistant: Stored) -> Object:
    """An assistant, in the version that is in use."""
    now = assistant.now
    return {
        "assistant_id": assistant.id,
        **{name: getattr(now, name) for name in AssistantChange.model_fields},
        "version": now.number,
        "created_at": moment(assistant.created),
        "updated_at": moment(now.created),
    }


def _matching(visit: Visit, search: AssistantSearch) -> list[Object]:
    asked = search.model_dump(include={"graph_id", "limit", "offset"}) | {"metadata": dict(search.metadata or {})}
    passes = visit.narrow("assistants", "search", asked)
    return [
        shape_of(one)
        for one in visit.site.assistants.of(visit.user)
        if (one.owner is None or passes(one.now.metadata)) and contains(one.now.metadata, search.metadata or {})
        if search.graph_id in (None, one.now.graph_id) and (search.name or "").casefold() in one.now.name.casefold()
    ]


def _own(visit: Visit, id: str, action: str, value: Object | None = None) -> Stored:
    assistants, user = visit.site.assistants, visit.user
    passes, found = visit.narrow("assistants", action, value or {"assistant_id": id}), assistants.get(id, user)
    if found.owner is None or found.owner.id != user.id:
        raise Forbidden(f"Assistant {id!r} is not yours to change. Make your own, with the same graph.")
    if not passes(found.now.metadata):
        raise NotFound(f"You have no assistant {id!r}. Check the id.")
    if action == "update" and assistants.audiences(found.id, user):
        visit.caller.require("edit", "Changing an assistant that others use")
    return found


def _check_schedules(visit: Visit, id: str, graph: str) -> None:
    """No hook is asked when a schedule fires, so it is asked before the schedule's assistant gets another graph."""
    if visit.front.auth and not ((old := visit.site.assistants.find(id, visit.user)) and old.now.graph_id == graph):
        for cron in crons.of(visit.site, visit.user):
            if cron.assistant == id:
                ask_hooks(visit, cron.thread, id, graph, Start(cron.input), cron.order, may_create=not cron.thread)


def _graph_of(visit: Visit, id: str) -> tuple[str, CompiledStateGraph[Any]]:
    name = assistant_for(visit, id).now.graph_id
    return name, visit.site.target_for(name, visit.user).graph


def _subgraphs(visit: Visit, id: str, namespace: str | None, *, recurse: bool) -> Response:
    found = _graph_of(visit, id)[1].get_subgraphs(namespace=namespace, recurse=recurse)
    return Json({name: _schemas(name, inner) for name, inner in found if isinstance(inner, CompiledStateGraph)})


def _schemas(name: str, graph: CompiledStateGraph[Any]) -> Object:
    context = _if_any(graph.get_context_jsonschema)
    return {
        "graph_id": name,
        "input_schema": _if_any(graph.get_input_jsonschema),
        "output_schema": _if_any(graph.get_output_jsonschema),
        "state_schema": _if_any(graph.get_state_jsonschema),
        "config_schema": context,
        "context_schema": context,
    }


def _if_any(schema: Callable[[], Object | None]) -> Object | None:
    try:
        return schema()
    except PydanticUserError:  # The state holds a class that JSON cannot describe.
        return None
