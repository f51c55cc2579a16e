"""Langflow's second API: a run as a job, which can be waited for, streamed, polled, stopped and resumed."""

from __future__ import annotations

import re
import uuid
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel, Field, model_validator
from starlette.concurrency import run_in_threadpool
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
from lockgate.server.running import attaching, ending, orders
from lockgate.server.shapes import moment, request

routes = router("langflow")

_PATH = "/api/v2/workflows"
_ACTIONS = {"approval": ("approve", "edit", "reject"), "unknown_outcome": ("happened", "retry", "reject")}
_NOT_TAKEN = {
    **dict.fromkeys(("inputs", "background", "stream"), "Send input_value, tweaks and mode"),
    **dict.fromkeys(("data", "start_component_id", "stop_component_id"), "A flow runs whole, as it was saved"),
    "globals": "Send values as tweaks, and set secrets with PUT /secrets/NAME",
}


class WorkflowRequest(BaseModel):
    """`flow_id` may be an endpoint name. The same `idempotency_key` gives the same job.

    `files` are uploads to attach to the message. `output.text` is chosen among the `output_ids`, or else among all.
    """

    flow_id: Name
    input_value: str | None = None
    mode: Literal["sync", "stream", "background"] = "sync"
    session_id: Session = None
    tweaks: Object | None = None
    files: list[Name] | None = Field(None, max_length=attaching.MOST_PER_RUN)
    output_ids: list[Name] | None = Field(None, max_length=100)
    idempotency_key: Name | None = None
    stream_protocol: Literal["langflow"] = "langflow"

    @model_validator(mode="before")
    @classmethod
    def _drops_nothing(cls, data: Any) -> Any:
        for name, instead in _NOT_TAKEN.items() if isinstance(data, dict) else ():
            if data.get(name):
                raise ValueError(f"`{name}` is not taken. {instead}")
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
        return _streamed(visit, job, body.input_value)
    if body.mode == "sync":
        progress = await unless_left(visit.request.receive, telling.outcome_of(visit, job), None)
        return Json(_shape(job, progress, body.output_ids or ()))
    return Json(_shape(job, await reading(telling.progress_of, visit.site, job.run)) | _as_job(job))


@routes.get(_PATH, response_model=Object)
def get_workflow(visit: Visit, job_id: uuid.UUID) -> Response:
    """How one of your jobs stands, with its outputs or what it waits for."""
    progress = telling.progress_of(visit.site, (job := _own(visit, job_id, "read")).run)
    return Json(_shape(job, progress) | (_as_job(job) if progress.status in ("queued", "in_progress") else {}))


@routes.get(f"{_PATH}/{{job_id}}/events", response_class=Response, responses={200: {"content": {EVENT_STREAM: {}}}})
async def stream_workflow(visit: Visit, job_id: uuid.UUID) -> Response:
    """The events of one of your jobs, from its start or its last answer, until it ends or waits for a person."""
    visit.front.hub.check_room(visit.user)
    return _streamed(visit, await run_in_threadpool(_own, visit, job_id, "read"), None)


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
    starting.check_outputs(flow, body.output_ids or ())
    input = starting.input_for(flow, body.input_value, kind, body.tweaks, body.files or ())
    kept = {"modes": [EVENTS] * (body.mode != "sync"), "wants_result": body.mode != "background"}
    return starting.start(visit, target, input, body.session_id, once=body.idempotency_key, **kept)


def _own(visit: Visit, id: uuid.UUID, action: str) -> Job:
    run, user = visit.site.runs.find(str(id)), visit.user
    if run is None or run.is_removed or (run.place.owner.tenant, run.place.owner.id) != (user.tenant, user.id):
        raise NotFound(f"You have no job {id}. Check the id.")
    visit.own_thread(run.place.name, action, {"thread_id": run.place.name, "metadata": {}})
    return starting.job_of(visit.site, run)


def _streamed(visit: Visit, job: Job, said: str | None) -> Response:
    return Live(_frames(telling.events_of(visit, job, said, partial(_last_words, job))), EVENT_STREAM)


async def _frames(events: AsyncGenerator[bytes | None, None]) -> AsyncGenerator[bytes, None]:
    async with aclosing(events):
        async for event in events:
            yield sse(None, event) if event else PULSE


def _last_words(job: Job, progress: Progress) -> list[telling.Event]:
    result = _shape(job, progress)
    return [*(("output", output) for output in result["outputs"].values()), ("end", {"result": result})]


def _shape(job: Job, progress: Progress, wanted: Sequence[str] = ()) -> Object:
    return {
        "object": "response",
        "job_id": job.run.id,
        "flow_id": job.flow_id,
        "session_id": job.session,
        "thread_id": job.run.place.name,
        "created_timestamp": moment(job.run.created),
        "status": progress.status,
        "output": _answer_in(progress, wanted),
        "outputs": {node: _output(job, node, text) for node, text in progress.outputs.items()},
        "errors": [{"error": progress.error, "code": None, "details": None}] if progress.error else [],
        "has_errors": bool(progress.error),
        "human_request": next(map(_human_request, progress.pending), None),
        "warnings": [],
        "inputs": {},
        "globals": {},
    }


def _as_job(job: Job) -> Object:
    id = job.run.id
    links = {"status": f"{_PATH}?job_id={id}", "events": f"{_PATH}/{id}/events", "stop": f"{_PATH}/stop"}
    return {"object": "job", "links": links}


def _answer_in(progress: Progress, wanted: Sequence[str]) -> Object:
    """There is a `text` only if just one output could be meant."""
    nodes = [node for node in progress.outputs if not wanted or node in wanted] * (progress.status == "completed")
    if len(nodes) == 1:
        return {"reason": "single", "text": progress.outputs[nodes[0]], "source": nodes[0]}
    return {"reason": "failed" if progress.error else "multiple" if nodes else "none", "text": None, "source": None}


def _output(job: Job, node: str, text: str) -> Object:
    return {
        "type": "message",
        "status": "completed",
        "component_id": node,
        "display_name": telling.title_of(job, node),
        "content": text,
        "metadata": {"component_type": "ChatOutput" if telling.is_chat(job, node) else "TextOutput"},
    }


def _human_request(asked: Request) -> Object:
    question, actions = asked.value.get("question") if isinstance(asked.value, dict) else None, _actions(asked)
    return request(asked) | {
        "request_id": asked.id,
        "prompt": question or asked.why,
        "options": [{"action_id": id, "label": choice or id.capitalize()} for id, choice in actions.items()],
        "allowed_decisions": [*actions],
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
