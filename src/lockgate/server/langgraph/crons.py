"""Routes for schedules."""

from __future__ import annotations

import uuid
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field
from starlette.responses import Response

from lockgate.server.http import starting
from lockgate.server.http.fields import Filter, Name, Object, Page, contains
from lockgate.server.http.replies import Json, nothing
from lockgate.server.http.routing import router
from lockgate.server.http.visits import Visit
from lockgate.server.langgraph.bodies import Manner
from lockgate.server.refusals import NotFound
from lockgate.server.running import crons
from lockgate.server.running.crons import Cron as Stored
from lockgate.server.shapes import moment

routes = router("crons")


class Cron(BaseModel):
    """A schedule. `error` says why it could not start a run, the last time that it was due."""

    cron_id: str
    assistant_id: str
    thread_id: str | None
    schedule: str
    timezone: str | None
    enabled: bool
    next_run_date: str | None
    end_time: str | None
    payload: Object
    metadata: Object
    error: str | None


class CronChange(Manner):
    """A `schedule` has five fields, and is read in `timezone`, else in UTC. So is an `end_time` with no offset."""

    schedule: Name | None = None
    timezone: Name | None = None
    end_time: datetime | None = None
    enabled: bool | None = None
    on_run_completed: Literal["delete", "keep"] | None = Field(None, description="Whether searches list its threads.")

    def given(self) -> Object:
        """What was given of a schedule's own fields."""
        fields = self.model_dump(exclude_none=True, include={"schedule", "timezone", "enabled", "input"})
        if "end_time" in self.model_fields_set:
            end = self.end_time
            fields["end"] = end and min(max(end.replace(tzinfo=end.tzinfo or UTC).timestamp(), 0), 2.0**37)
        return fields | ({"keep": self.on_run_completed == "keep"} if self.on_run_completed else {})


class NewCron(CronChange):
    """Its runs act for you, and can approve nothing."""

    assistant_id: Name
    schedule: Name


class CronSearch(Page):
    """Which of your schedules are wanted."""

    assistant_id: str | None = None
    thread_id: str | None = None
    enabled: bool | None = None
    metadata: Filter | None = None
    sort_by: (
        Literal["cron_id", "assistant_id", "thread_id", "created_at", "updated_at", "next_run_date", "end_time"] | None
    ) = None


@routes.post("/runs/crons", response_model=Cron)
def create_cron(visit: Visit, body: NewCron) -> Response:
    """Schedule runs, each on a thread of its own."""
    return _create(visit, None, body)


@routes.post("/threads/{thread_id}/runs/crons", response_model=Cron)
def create_thread_cron(visit: Visit, thread_id: str, body: NewCron) -> Response:
    """Schedule runs on one of your threads."""
    return _create(visit, thread_id, body)


@routes.post("/runs/crons/search", response_model=list[Object])
def search_crons(visit: Visit, body: CronSearch) -> Response:
    """Find among your schedules."""
    return body.of(_matching(visit, body), body.sort_by or "created_at")


@routes.post("/runs/crons/count", response_model=int)
def count_crons(visit: Visit, body: CronSearch) -> Response:
    """Count what a search would find."""
    return Json(len(_matching(visit, body)))


@routes.patch("/runs/crons/{cron_id}", response_model=Cron)
def update_cron(visit: Visit, cron_id: str, body: CronChange) -> Response:
    """Change a schedule."""
    asked: Object = {"cron_id": cron_id, "payload": body.order_fields(), "metadata": body.metadata or {}}
    old = _own(visit, cron_id, "update", asked)
    order = {**old.order, **body.order_fields(), "metadata": {**old.order["metadata"], **asked["metadata"]}}
    changes = {"input": old.input} | body.given()
    order = starting.check_schedule(visit, old.assistant, old.thread, order, changes["input"])
    return Json(shape_of(crons.change(visit.site, cron_id, visit.user, order=order, **changes)))


@routes.delete("/runs/crons/{cron_id}", status_code=204)
def delete_cron(visit: Visit, cron_id: str) -> Response:
    """Delete a schedule."""
    crons.remove(visit.site, _own(visit, cron_id, "delete", {"cron_id": cron_id}))
    return nothing()


def shape_of(cron: Stored) -> Object:
    """A schedule."""
    shown = {key: cron.order[key] for key in ("config", "context", "metadata", "webhook") if key in cron.order}
    return {
        "cron_id": cron.id,
        "assistant_id": cron.assistant,
        "thread_id": cron.thread,
        "user_id": cron.owner.id,
        "schedule": cron.schedule,
        "timezone": cron.timezone,
        "enabled": cron.enabled,
        "on_run_completed": None if cron.thread else "keep" if cron.keep else "delete",
        "next_run_date": None if cron.due is None else moment(cron.due),
        "end_time": None if cron.end is None else moment(cron.end),
        "created_at": moment(cron.created),
        "updated_at": moment(cron.updated),
        "payload": {"assistant_id": cron.assistant, "input": cron.input, **shown},
        "metadata": cron.order["metadata"],
        "error": cron.error,
    }


def _create(visit: Visit, thread: str | None, body: NewCron) -> Response:
    id, assistant = str(uuid.uuid4()), starting.assistant_to_run(visit, body.assistant_id).id
    fields, now = {"modes": ["values"], "metadata": {}} | body.order_fields(), visit.site.journal.clock()
    asked: Object = {"cron_id": id, "thread_id": thread, "schedule": body.schedule, "payload": fields}
    visit.narrow("crons", "create", asked := asked | {"metadata": fields["metadata"]})
    order = starting.check_schedule(visit, assistant, thread, fields | {"metadata": asked["metadata"]}, body.input)
    cron = Stored(id, visit.user, assistant, created=now, updated=now, order=order, thread=thread, **body.given())
    return Json(shape_of(crons.add(visit.site, cron)))


def _matching(visit: Visit, search: CronSearch) -> list[Object]:
    passes = visit.narrow("crons", "search", search.model_dump(exclude={"select"}))
    assistant = search.assistant_id and visit.site.assistants.find(search.assistant_id, visit.user)
    wanted = assistant.id if assistant else search.assistant_id
    return [
        shape_of(cron)
        for cron in crons.of(visit.site, visit.user)
        if passes(cron.order["metadata"]) and contains(cron.order["metadata"], search.metadata or {})
        if wanted in (None, cron.assistant) and search.thread_id in (None, cron.thread)
        if search.enabled in (None, cron.enabled)
    ]


def _own(visit: Visit, id: str, action: str, value: Object) -> Stored:
    passes, cron = visit.narrow("crons", action, value), crons.get(visit.site, id, visit.user)
    if not passes(cron.order["metadata"]):
        raise NotFound(f"You have no cron {id!r}. Check the id.")
    return cron
