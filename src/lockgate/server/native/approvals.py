"""Routes that list and answer what runs wait for, and that stop a thread."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any, Literal

from fastapi import Path
from pydantic import BaseModel, ConfigDict
from starlette.responses import Response

from lockgate.core.requests import Request
from lockgate.journal.annex import Place
from lockgate.server.http import starting
from lockgate.server.http.fields import Limit, Object, Offset, Page
from lockgate.server.http.replies import Json
from lockgate.server.http.routing import router
from lockgate.server.http.visits import Visit
from lockgate.server.refusals import Forbidden, NotFound
from lockgate.server.running import ending, orders

routes = router("approvals")

RequestId = Annotated[str, Path(pattern=r"^[0-9a-f]{1,32}$")]


class Reply(BaseModel):
    """An approval takes `approve`, `edit` with `args`, or `reject` with a `reason`.

    An unknown outcome takes `happened` with its `result`, `retry` or `reject`. A question takes `answer`, with
    a `value`.
    """

    model_config = ConfigDict(extra="forbid", strict=True)

    type: Literal["approve", "edit", "reject", "happened", "retry", "answer"]
    for_run: bool = False
    args: Object = {}
    reason: str = ""
    end: bool = False
    result: Any = None
    value: Any = None


@routes.get("/approvals", response_model=list[Object])
def list_requests(visit: Visit, limit: Limit = 100, offset: Offset = 0) -> Response:
    """What waits for you, the oldest first: in your own threads, and in those whose tools name you as an approver."""
    found, headers = Page(limit=limit, offset=offset).cut(_open(visit, "read"))
    return Json([request for _, request in found], 200, headers)


@routes.get("/approvals/{request_id}", response_model=Object)
def get_request(visit: Visit, request_id: RequestId) -> Response:
    """One request that waits for you."""
    return Json(waiting_for(visit, "read", request_id)[1])


@routes.post("/approvals/{request_id}", response_model=Object)
def answer_request(visit: Visit, request_id: RequestId, body: Reply) -> Response:
    """Answer a request. Its thread goes on by itself, as its owner, in the run that `run_id` names.

    `can_follow` is whether there is such a run, and you may read it. An approver sees only the request.
    """
    answer = orders.answer_from(body.model_dump(exclude_unset=True))
    place, request = waiting_for(visit, "create_run", request_id)
    run = starting.answer(visit, place, request, answer)
    can_follow = run is not None and _can_read(visit, place)
    return Json({"id": request.id, "thread_id": place.name, "run_id": run and run.id, "can_follow": can_follow})


@routes.post("/threads/{thread_id}/stop", response_model=Object)
def stop_thread(visit: Visit, thread_id: str) -> Response:
    """Cancel a thread's runs, on whichever machine, and reject the approvals that it waits for."""
    place = visit.own_thread(thread_id, "update", {"thread_id": thread_id, "metadata": {}}).place
    return Json({"cancelled": ending.stop_thread(visit.site, place, visit.user)})


def _open(visit: Visit, action: str, id: str | None = None) -> Iterator[tuple[Place, Request]]:
    return (found for found in visit.site.asks.open_to(visit.user, id) if _hooks_allow(visit, action, found[0]))


def _hooks_allow(visit: Visit, action: str, place: Place) -> bool:
    """Hooks on threads are asked about the caller's own. Of another's, an approver sees only the request."""
    if not visit.front.auth or place.owner.id != visit.user.id:
        return True
    thread = visit.site.threads.at(place)
    assistant = thread and thread.metadata.get("assistant_id")
    ids = {"thread_id": place.name, "assistant_id": assistant, "graph_id": thread and thread.graph, "run_id": None}
    with suppress(NotFound, Forbidden):
        return bool(visit.own_thread(place.name, action, ids | {"metadata": {}, "kwargs": {}}))
    return False


def _can_read(visit: Visit, place: Place) -> bool:
    with suppress(NotFound, Forbidden):
        return "read" in visit.caller.permissions and visit.readable_thread(place.name).place.number == place.number
    return False


def waiting_for(visit: Visit, action: str, id: str) -> tuple[Place, Request]:
    """A request that the caller may answer, if the hook on `action` allows it."""
    if found := next(_open(visit, action, id), None):
        return found
    for place in visit.site.threads.asking(id, visit.user):
        for request in visit.site.asks.pending(place):
            if request.id == id and not request.answerable_by(visit.user) and _hooks_allow(visit, "read", place):
                raise Forbidden(f"Request {id!r} is in your thread, but waits for {' or '.join(request.approvers)}.")
    raise NotFound(f"No request {id!r} waits for you. It may be answered already, or have expired.")
