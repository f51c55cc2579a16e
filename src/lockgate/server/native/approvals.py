"""Routes that list and answer what runs wait for, and that stop a thread."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import Path
from pydantic import BaseModel, ConfigDict
from starlette.responses import Response

from lockgate.core.errors import Tampered, ThreadNotFound
from lockgate.core.labels import CLEAN
from lockgate.core.requests import Request, RequestKind
from lockgate.journal.annex import Place
from lockgate.server import shapes
from lockgate.server.flows.library import assisted_by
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


class WaitingRequest(BaseModel):
    """What a run waits for. A question has a `value`, and the other kinds describe a call.

    `untrusted_sources` and `private_sources` name what its thread has read. With no `approvers`, its owner answers.
    `can_answer` is whether you may, and `can_follow` whether you may read the thread.
    """

    id: str
    kind: RequestKind
    thread_id: str
    owner: str
    agent: str
    why: str
    tool: str
    effect: str
    args: Object
    preview: str | None
    value: Any
    approvers: list[str]
    expires: datetime | None
    untrusted_sources: list[str]
    private_sources: list[str]
    can_answer: bool
    can_follow: bool


class Answered(BaseModel):
    """`run_id` names the run in which the thread goes on."""

    id: str
    thread_id: str
    run_id: str | None
    can_follow: bool


class Stopped(BaseModel):
    """How many runs were cancelled."""

    cancelled: int


@routes.get("/approvals", response_model=list[WaitingRequest])
def list_requests(visit: Visit, limit: Limit = 100, offset: Offset = 0) -> Response:
    """What waits for you, the oldest first: in your own threads, and in those whose tools name you as an approver."""
    found, headers = Page(limit=limit, offset=offset).cut(_open(visit, "read"))
    return Json([shape_of_request(visit, *one) for one in found], 200, headers)


@routes.get("/approvals/{request_id}", response_model=WaitingRequest)
def get_request(visit: Visit, request_id: RequestId) -> Response:
    """One request that waits for you."""
    return Json(shape_of_request(visit, *waiting_for(visit, "read", request_id)))


@routes.post("/approvals/{request_id}", response_model=Answered)
def answer_request(visit: Visit, request_id: RequestId, body: Reply) -> Response:
    """Answer a request. Its thread goes on by itself, as its owner, in the run that `run_id` names.

    `can_follow` is whether there is such a run, and you may read it. An approver sees only the request.
    """
    answer = orders.answer_from(body.model_dump(exclude_unset=True))
    place, request = waiting_for(visit, "create_run", request_id)
    run = starting.answer(visit, place, request, answer)
    can_follow = run is not None and _can_read(visit, place)
    return Json({"id": request.id, "thread_id": place.name, "run_id": run and run.id, "can_follow": can_follow})


@routes.post("/threads/{thread_id}/stop", response_model=Stopped)
def stop_thread(visit: Visit, thread_id: str) -> Response:
    """Cancel a thread's runs, on whichever machine, and reject the approvals that it waits for."""
    place = visit.thread_to_change(thread_id).place
    return Json({"cancelled": ending.stop_thread(visit.site, place, visit.user)})


def shape_of_request(visit: Visit, place: Place, request: Request) -> Object:
    """A `WaitingRequest`."""
    site, labels = visit.site, CLEAN
    with suppress(ThreadNotFound, Tampered):
        labels = site.journal.read(place.name, place.owner)[1].labels
    thread = site.threads.at(place)
    needed = {"approve", "edit"} if thread and assisted_by(thread.graph) else {"approve"}
    sources = {"untrusted_sources": labels.tainted, "private_sources": labels.private}
    rights = {
        "can_answer": request.answerable_by(visit.user) and needed <= visit.caller.permissions,
        "can_follow": _can_read(visit, place),
    }
    return shapes.request(request) | site.redacted(sources, place.owner) | rights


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
