"""Routes that start, follow and cancel runs."""

from __future__ import annotations

import uuid
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import Body, Header, Query
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from lockgate.server.http import starting
from lockgate.server.http.fields import MOST_PER_PAGE, Limit, Name, Object, Offset, Once, picked
from lockgate.server.http.live import EVENT_STREAM
from lockgate.server.http.pools import writing
from lockgate.server.http.replies import Json, nothing
from lockgate.server.http.routing import router
from lockgate.server.http.visits import Visit
from lockgate.server.langgraph import following
from lockgate.server.langgraph.bodies import NewRun
from lockgate.server.refusals import Conflict, Invalid, NotFound
from lockgate.server.running.admission import IfMissing
from lockgate.server.running.runs import Cancellation, ServedRun
from lockgate.server.running.threads import ServedThread
from lockgate.server.shapes import moment

routes = router("runs")

Status = Literal["pending", "running", "success", "error", "timeout", "interrupted"]

_STREAMS: dict[int | str, Object] = {200: {"content": {EVENT_STREAM: {}}}}
_PENDING = ("waiting", "offered")


class RunError(BaseModel):
    """The kind of what went wrong, and its text."""

    error: str
    message: str


class Run(BaseModel):
    """A run. One that pauses for an answer is a `success`, and leaves its thread `interrupted`."""

    run_id: str
    thread_id: str
    assistant_id: str
    status: Status
    created_at: str
    updated_at: str
    metadata: Object
    multitask_strategy: str
    kwargs: Object
    error: RunError | None


class Cancellations(BaseModel):
    """Either a thread with some of its runs, or all your runs of a status."""

    thread_id: Name | None = None
    run_ids: list[uuid.UUID] | None = Field(None, max_length=MOST_PER_PAGE)
    status: Literal["pending", "running", "all"] | None = None


@routes.post("/threads/{thread_id}/runs", response_model=Run)
def create_run(visit: Visit, thread_id: str, body: NewRun, once: Once = None) -> Response:
    """Start a run in the background."""
    return accepted(_start(visit, thread_id, body, once))


@routes.post("/runs", response_model=Run)
def create_lone_run(visit: Visit, body: NewRun, once: Once = None) -> Response:
    """Start a run in the background, on a thread of its own that searches do not list."""
    return accepted(_start(visit, None, body, once))


@routes.post("/runs/batch", response_model=list[Run])
def create_runs(visit: Visit, body: Annotated[list[NewRun], Body(max_length=100)]) -> Response:
    """Start several such runs. If one is refused, those before it are cancelled."""
    runs: list[ServedRun] = []
    try:
        runs.extend(_start(visit, None, one, None) for one in body)
    except Exception:
        for run in runs:
            visit.site.runs.cancel(run, "interrupt", visit.user)
        raise
    return Json([shape_of(run) for run in runs])


@routes.post("/threads/{thread_id}/runs/stream", response_class=Response, responses=_STREAMS)
async def stream_run(visit: Visit, thread_id: str, body: NewRun, once: Once = None) -> Response:
    """Start a run, and send its events. `Location` is where to reconnect, with `Last-Event-ID`."""
    return await _start_and_follow(visit, thread_id, body, once, waits=False)


@routes.post("/runs/stream", response_class=Response, responses=_STREAMS)
async def stream_lone_run(visit: Visit, body: NewRun, once: Once = None) -> Response:
    """Start a run on a thread of its own, and send its events."""
    return await _start_and_follow(visit, None, body, once, waits=False)


@routes.post("/threads/{thread_id}/runs/wait")
async def wait_for_run(visit: Visit, thread_id: str, body: NewRun, once: Once = None) -> Response:
    """Start a run, and give its last state, or `__error__`."""
    return await _start_and_follow(visit, thread_id, body, once, waits=True)


@routes.post("/runs/wait")
async def wait_for_lone_run(visit: Visit, body: NewRun, once: Once = None) -> Response:
    """Start a run on a thread of its own, and give its last state, or `__error__`."""
    return await _start_and_follow(visit, None, body, once, waits=True)


@routes.get("/threads/{thread_id}/runs", response_model=list[Run])
def list_runs(
    visit: Visit,
    thread_id: str,
    limit: Limit = 10,
    offset: Offset = 0,
    status: Status | None = None,
    select: Annotated[list[str] | None, Query()] = None,
) -> Response:
    """A thread's runs, the newest first. With `select`, each has only those fields."""
    statuses = _PENDING if status == "pending" else [status] if status else ()
    found = visit.site.runs.on(visit.readable_thread(thread_id).place, statuses, limit, offset)
    return Json([picked(shape_of(run), select) for run in found])


@routes.get("/threads/{thread_id}/runs/{run_id}", response_model=Run)
def get_run(visit: Visit, thread_id: str, run_id: uuid.UUID) -> Response:
    """A run."""
    return Json(shape_of(_find(visit, visit.readable_thread(thread_id), run_id)))


@routes.get("/threads/{thread_id}/runs/{run_id}/join")
def join_run(visit: Visit, thread_id: str, run_id: uuid.UUID, cancel_on_disconnect: bool = False) -> Response:
    """Wait for a run to end, and give its last state, or `__error__`."""
    run = _to_join(visit, thread_id, run_id, cancel_on_disconnect)
    return following.result(visit, run, cancels=cancel_on_disconnect)


@routes.get("/threads/{thread_id}/runs/{run_id}/stream", response_class=Response, responses=_STREAMS)
def join_stream(
    visit: Visit,
    thread_id: str,
    run_id: uuid.UUID,
    cancel_on_disconnect: bool = False,
    stream_mode: Annotated[list[str] | None, Query()] = None,
    last_event_id: Annotated[str, Header(pattern=r"^(-1?|[0-9]{0,15})$")] = "",
) -> Response:
    """Send a run's events from the first, or from after `Last-Event-ID`."""
    run = _to_join(visit, thread_id, run_id, cancel_on_disconnect)
    after, modes = int(last_event_id) if last_event_id.isdecimal() else 0, set(filter(None, stream_mode or ()))
    if missing := modes - set(run.order.modes):
        raise Invalid(f"The run was not started with the stream_mode {min(missing)!r}, so it has no such events.")
    visit.site.events.read(run, after)  # If they are gone, the status must say so.
    return following.events(visit, run, after, modes, cancels=cancel_on_disconnect)


@routes.post("/threads/{thread_id}/runs/{run_id}/cancel", status_code=202, responses={204: {}}, response_class=Response)
async def cancel_run(
    visit: Visit, thread_id: str, run_id: uuid.UUID, wait: bool = False, action: Cancellation = "interrupt"
) -> Response:
    """Stop a run. `rollback` also takes its thread back to where it was, which undoes no effect."""

    def cancel() -> ServedRun:
        run = _find(visit, visit.thread_to_change(thread_id), run_id)
        if not visit.site.runs.cancel(run, action, visit.user):
            raise Conflict(f"Run {run_id} has ended already.")
        return run

    run = await run_in_threadpool(cancel)
    if not wait:
        return Response(status_code=202)
    await visit.end_of(run)
    return nothing()


@routes.post("/runs/cancel", status_code=204)
def cancel_runs(visit: Visit, body: Cancellations, action: Cancellation = "interrupt") -> Response:
    """Stop several runs."""
    if bool(body.status) == bool(body.thread_id and body.run_ids):
        raise Invalid("Give either a status, or a thread_id with run_ids.")
    ids = {str(id) for id in body.run_ids or ()}
    if body.thread_id:
        visit.thread_to_change(body.thread_id)
    for run in visit.site.runs.open_of(visit.user):
        if body.thread_id in (None, run.place.name) and (run.id in ids or body.status in ("all", _status(run))):
            with suppress(NotFound):  # A hook hides its thread.
                visit.thread_to_change(run.place.name)
                visit.site.runs.cancel(run, action, visit.user)
    return nothing()


@routes.delete("/threads/{thread_id}/runs/{run_id}", status_code=204)
def delete_run(visit: Visit, thread_id: str, run_id: uuid.UUID) -> Response:
    """Take a run that has ended off the list. What it did stays in the thread and its audit trail."""
    visit.site.runs.remove(_find(visit, visit.own_thread(thread_id, "delete"), run_id))
    return nothing()


def accepted(run: ServedRun) -> Response:
    """The reply to a request that has started a run in the background."""
    return Json(shape_of(run), 200, {"Content-Location": following.path_of(run)})


def shape_of(run: ServedRun) -> Object:
    """A run."""
    order = run.order
    return {
        "run_id": run.id,
        "thread_id": run.place.name,
        "assistant_id": order.assistant,
        "status": _status(run),
        "created_at": moment(run.created),
        "updated_at": moment(run.updated),
        "metadata": order.metadata,
        "multitask_strategy": order.strategy,
        "kwargs": {"stream_mode": order.modes, "subgraphs": order.subgraphs, "durability": order.durability},
        "error": following.error_of(run),
    }


def _status(run: ServedRun) -> str:
    return "pending" if run.status in _PENDING else run.status


def _start(visit: Visit, thread: str | None, body: NewRun, once: str | None, *, waits: bool = False) -> ServedRun:
    fields = {"modes": ["values"]} | body.order_fields() | {"checkpoint": body.address()}
    if_missing: IfMissing = body.if_not_exists or "reject"
    if thread is None:
        if_missing = "create" if body.on_completion == "keep" else "create unlisted"
    return starting.start_run(
        *(visit, thread, body.assistant_id, body.start()),
        fields | ({"modes": [], "wants_result": True} if waits else {}),
        if_missing=if_missing,
        delay=body.after_seconds or 0,
        once=once,
    )


async def _start_and_follow(visit: Visit, thread: str | None, body: NewRun, once: str | None, waits: bool) -> Response:
    visit.front.hub.check_room(visit.user)
    run = await writing(_start, visit, thread, body, once, waits=waits)
    cancels = body.on_disconnect == "cancel"
    return following.result(visit, run, cancels=cancels) if waits else following.events(visit, run, cancels=cancels)


def _to_join(visit: Visit, thread: str, id: uuid.UUID, cancels: bool) -> ServedRun:
    visit.front.hub.check_room(visit.user)
    if cancels:
        visit.caller.require("run", "cancel_on_disconnect")
    return _find(visit, visit.thread_to_change(thread) if cancels else visit.readable_thread(thread), id)


def _find(visit: Visit, thread: ServedThread, id: uuid.UUID) -> ServedRun:
    run = visit.site.runs.find(str(id), thread.place)
    if run is None or run.is_removed:
        raise NotFound(f"Thread {thread.place.name!r} has no run {id}. Check the id; a rollback removes its run.")
    return run
