"""Langflow's second API: a run as a job, which can be waited for, streamed, polled, stopped and resumed."""

from __future__ import annotations

import re
import uuid
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel, model_validator
from starlette.responses import Response

from lockgate.agent.events import EVENTS
from lockgate.core.requests import Answer, AnyAnswer, Request
from lockgate.server.http import starting as serving
from lockgate.server.http.fields import Name, Object
from lockgate.server.http.live import EVENT_STREAM, PULSE, Live, sse, unless_left
from lockgate.server.http.pools import reading, writing
from lockgate.server.http.replies import Json
from lockgate.server.http.routing import router
from lockgate.server.http.visits import Visit
from lockgate.server.langflow import starting, telling
from lockgate.server.langflow.runs import Session
from lockgate.server.langflow.starting import Job
from lockgate.server.langflow.telling import Progress
from lockgate.server.refusals import Conflict, Invalid, NotFound
from lockgate.server.running import ending, orders
from lockgate.server.shapes import moment, request

routes = router("langflow")

_PATH = "/api/v2/workflows"
_ACTIONS = {"approval": ("approve", "edit", "reject"), "unknown_outcome": ("happened", "retry", "reject")}


class WorkflowRequest(BaseModel):
    """`flow_id` may be an endpoint name. The same `idempotency_key` gives the same job."""

    flow_id: Name
    input_value: str | None = None
    mode: Literal["sync", "stream", "background"] = "sync"
    session_id: Session = None
    tweaks: Object | None = None
    idempotency_key: Name | None = None
    stream_protocol: Literal["langflow"] = "langflow"

    @model_validator(mode="before")
    @classmethod
    def _is_not_the_beta(cls, data: Any) -> Any:
        if isinstance(data, dict) and any(data.get(name) for name in ("inputs", "background", "stream")):
            raise ValueError("`inputs`, `background` and `stream` are not taken. Send input_value, tweaks and mode")
        return data


class JobChoice(BaseModel):
    """One of your jobs."""

    job_id: uuid.UUID


class Decision(BaseModel):
    """`action_id` is one of the request's `allowed_decisions`. `values` has an answer's other fields.

    A question with no choices takes `{"action_id": "answer", "values": {"value": …}}`.
    """

    action_id: Name
    values: Object = {}


class Resumption(BaseModel):
    """The answer to a job's `human_request`."""

    request_id: Name
    decision: Decision


@routes.post(_PATH, response_model=Object, responses={200: {"content": {EVENT_STREAM: {}}}})
async def start_workflow(visit: Visit, body: WorkflowRequest) -> Response:
    """Run a flow: until it ends or waits for a person, as events, or in the background. Leaving does not stop it."""
    visit.front.hub.check_room(visit.user)
    job = await writing(_start, visit, body)
    if body.mode == "stream":
        return Live(_frames(telling.events_of(visit, job, body.input_value, partial(_shape, job))), EVENT_STREAM)
    if body.mode == "sync":
        return Json(_shape(job, await unless_left(visit.request.receive, telling.outcome_of(visit, job), None)))
    links = {"status": f"{_PATH}?job_id={job.run.id}", "stop": f"{_PATH}/stop"}
    return Json(
        _shape(job, await reading(telling.progress_of, visit.site, job.run)) | {"object": "job", "links": links}
    )


@routes.get(_PATH, response_model=Object)
def get_workflow(visit: Visit, job_id: uuid.UUID) -> Response:
    """How one of your jobs stands, with its outputs or what it waits for."""
    job = _own(visit, job_id, "read")
    return Json(_shape(job, telling.progress_of(visit.site, job.run)))


@routes.post(f"{_PATH}/stop", response_model=Object)
def stop_workflow(visit: Visit, body: JobChoice) -> Response:
    """Stop one of your jobs. If it has paused, that rejects its requests, and cancels its session's other jobs."""
    site, run = visit.site, _own(visit, body.job_id, "update").run
    if not site.runs.cancel(run, "interrupt", visit.user):
        status = telling.progress_of(site, site.runs.find(run.id) or run).status
        if status not in ("in_progress", "suspended"):
            return Json({"job_id": run.id, "status": status, "message": "The job had ended already."})
        ending.stop_thread(site, run.place, visit.user)
    return Json({"job_id": run.id, "status": "cancelled", "message": "The job is being stopped."})


@routes.post(f"{_PATH}/{{job_id}}/resume", response_model=Object)
def resume_workflow(visit: Visit, job_id: uuid.UUID, body: Resumption) -> Response:
    """Answer what one of your jobs waits for. Anything but a question needs the scope `approve`."""
    run = _own(visit, job_id, "read").run
    serving.ask_hooks(visit, run.place.name, run.order.assistant, run.graph, orders.Start(), {}, may_create=False)
    waiting = {each.id: each for each in telling.progress_of(visit.site, run).pending}
    if (asked := waiting.get(body.request_id)) is None:
        raise Conflict(f"The job does not wait for request {body.request_id!r}. Poll it for its `human_request`.")
    if asked.kind != "question":
        visit.caller.require("approve", "Answering a request about a call")
    serving.answer(visit, run.place, asked, _answer(asked, body.decision))
    return Json({"job_id": run.id, "status": "resuming", "message": "The job goes on. Poll it."})


def _start(visit: Visit, body: WorkflowRequest) -> Job:
    flow = starting.flow_of(target := starting.find_flow(visit, body.flow_id))
    kind: starting.InputType = "chat" if any(node.type == "chat_input" for node in flow.nodes) else "text"
    input = starting.input_for(flow, body.input_value, kind, body.tweaks)
    kept = {"modes": [EVENTS] * (body.mode == "stream"), "wants_result": body.mode != "background"}
    return starting.start(visit, target, input, body.session_id, once=body.idempotency_key, **kept)


def _own(visit: Visit, id: uuid.UUID, action: str) -> Job:
    run, user = visit.site.runs.find(str(id)), visit.user
    if run is None or run.is_removed or (run.place.owner.tenant, run.place.owner.id) != (user.tenant, user.id):
        raise NotFound(f"You have no job {id}. Check the id.")
    visit.own_thread(run.place.name, action, {"thread_id": run.place.name, "metadata": {}})
    return starting.job_of(visit.site, run)


async def _frames(events: AsyncGenerator[bytes | None, None]) -> AsyncGenerator[bytes, None]:
    async with aclosing(events):
        async for event in events:
            yield sse(None, event) if event else PULSE


def _shape(job: Job, progress: Progress) -> Object:
    outputs = {
        node: {"type": "message", "component_id": node, "status": "completed", "content": text}
        for node, text in progress.outputs.items()
    }
    return {
        "object": "response",
        "job_id": job.run.id,
        "flow_id": job.flow_id,
        "session_id": job.session,
        "thread_id": job.run.place.name,
        "created_timestamp": moment(job.run.created),
        "status": progress.status,
        "output": {"text": "\n\n".join(progress.outputs.values()) if progress.status == "completed" else None},
        "outputs": outputs,
        "errors": [{"error": progress.error}] if progress.error else [],
        "human_request": next(map(_human_request, progress.pending), None),
    }


def _human_request(asked: Request) -> Object:
    question = asked.value.get("question") if isinstance(asked.value, dict) else None
    return request(asked) | {
        "request_id": asked.id,
        "prompt": question or asked.why,
        "allowed_decisions": [*_actions(asked)],
    }


def _actions(asked: Request) -> dict[str, Any]:
    """What each `action_id` stands for. That of a choice such as "Request changes" is `request_changes`."""
    if asked.kind != "question":
        return dict.fromkeys(_ACTIONS[asked.kind])
    choices = asked.value.get("choices", ()) if isinstance(asked.value, dict) else ()
    ids = {re.sub(r"\s+", "_", choice.strip().lower()): choice for choice in choices}
    return (ids if len(ids) == len(choices) else {choice: choice for choice in choices}) or {"answer": None}


def _answer(asked: Request, decision: Decision) -> AnyAnswer:
    if decision.action_id not in (actions := _actions(asked)):
        raise Invalid(f"{decision.action_id!r} does not answer request {asked.id}. Use one of: {', '.join(actions)}.")
    if (choice := actions[decision.action_id]) is not None:
        return Answer(choice)
    return orders.answer_from(decision.values | {"type": decision.action_id})
