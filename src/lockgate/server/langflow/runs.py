"""Langflow's first API: running a flow, and its webhook."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial
from typing import Annotated, Literal

from fastapi import Path
from pydantic import BaseModel, Field
from starlette.responses import Response

from lockgate.agent.events import EVENTS
from lockgate.core.settings_file import decode
from lockgate.server.http import bodies
from lockgate.server.http.fields import Object, Once
from lockgate.server.http.live import EVENT_STREAM, Live, unless_left
from lockgate.server.http.pools import writing
from lockgate.server.http.replies import Json, Trouble
from lockgate.server.http.routing import router
from lockgate.server.http.visits import Visit
from lockgate.server.langflow import starting, telling
from lockgate.server.langflow.starting import InputType, Job
from lockgate.server.langflow.telling import Progress
from lockgate.server.openai.telling import notice
from lockgate.server.refusals import Invalid

routes = router("langflow")

Flow = Annotated[str, Path(description="A flow's id or its endpoint name.")]
Session = Annotated[str | None, Field(max_length=1_000, description="Your conversation with this flow.")]

_ANY_JSON: Object = {"requestBody": {"content": {"application/json": {"schema": {}}}}}


class FlowRunRequest(BaseModel):
    """`tweaks` are by a node's id or title, and then by field. `output_component` picks one output node.

    `stream` does what it does in the query. Langflow's Python client sends it here.
    """

    input_value: str | None = None
    input_type: InputType | None = "chat"
    output_type: Literal["chat", "text", "any", "debug"] | None = "chat"
    output_component: str | None = None
    session_id: Session = None
    tweaks: Object | None = None
    stream: bool = False


@routes.post("/api/v1/run/{flow_id}", response_model=Object, responses={200: {"content": {EVENT_STREAM: {}}}, 202: {}})
async def run_flow(
    visit: Visit, flow_id: Flow, body: FlowRunRequest, stream: bool = False, once: Once = None
) -> Response:
    """Run a flow, and give its outputs. One that has to wait for a person gives 202. Leaving does not stop it."""
    visit.front.hub.check_room(visit.user)
    stream = stream or body.stream
    job = await writing(_start, visit, flow_id, body, stream, once)
    if stream:
        events = telling.events_of(visit, job, body.input_value, partial(_last_words, job, body))
        return Live(_lines(events), EVENT_STREAM)
    progress = await unless_left(visit.request.receive, telling.outcome_of(visit, job), None)
    if progress.error:
        return Trouble(409 if progress.status == "cancelled" else 500, progress.error).reply()
    return Json(_result(job, body, progress), 200 if progress.status == "completed" else 202)


@routes.post("/api/v1/webhook/{flow_id}", response_model=Object, status_code=202, openapi_extra=_ANY_JSON)
async def call_webhook(visit: Visit, flow_id: Flow, once: Once = None) -> Response:
    """Start a run in the background. Its webhook nodes give the body, which is untrusted."""
    settings, target = visit.site.settings, await writing(starting.find_flow, visit, flow_id)
    if not any(node.type == "webhook" for node in starting.flow_of(target).nodes):
        raise Invalid("The flow has no webhook node, so the body would be lost. Add one, or call /api/v1/run.")
    body = await bodies.read(visit.request, settings.body_bytes, settings.limit("body_bytes"))
    try:
        payload = await bodies.parse(body, settings)
    except Invalid:
        if "json" in visit.request.headers.get("content-type", ""):
            raise
        payload = decode(body)
    job = await writing(starting.start, visit, target, {"payload": payload}, None, once=once, untrusted=True)
    said = {"message": "Task started in the background", "status": "in progress"}
    return Json(said | {"job_id": job.run.id, "thread_id": job.run.place.name}, 202)


def _start(visit: Visit, ref: str, body: FlowRunRequest, stream: bool, once: str | None) -> Job:
    flow = starting.flow_of(target := starting.find_flow(visit, ref))
    starting.check_outputs(flow, filter(None, [body.output_component]))
    input = starting.input_for(flow, body.input_value, body.input_type or "chat", body.tweaks)
    return starting.start(visit, target, input, body.session_id, once=once, modes=[EVENTS] * stream, wants_result=True)


async def _lines(events: AsyncGenerator[bytes | None, None]) -> AsyncGenerator[bytes, None]:
    async with aclosing(events):
        async for event in events:
            yield event + b"\n\n" if event else b"\n"


def _last_words(job: Job, body: FlowRunRequest, progress: Progress) -> list[telling.Event]:
    return [("end", {"result": _result(job, body, progress)})]


def _result(job: Job, body: FlowRunRequest, progress: Progress) -> Object:
    """A run that waits has no outputs yet, so a program that only shows the text gets what it waits for."""
    run, outputs = job.run, _wanted(job, body, progress)
    if progress.status != "completed":
        outputs = [_output(job, None, notice(progress.pending, run.place.name))]
    own = {"status": progress.status, "job_id": run.id, "thread_id": run.place.name, "pending": progress.pending}
    runs = [{"inputs": body.model_dump(include={"input_value"}, exclude_none=True), "outputs": outputs}]
    return {"session_id": job.session, "outputs": runs, "lockgate": own}


def _wanted(job: Job, body: FlowRunRequest, progress: Progress) -> list[Object]:
    """The outputs of the kind that was asked for or, if there is none of that kind, those that there are."""
    nodes = list(progress.outputs)
    if body.output_component:
        nodes = [node for node in nodes if node == body.output_component]
    elif body.output_type in ("chat", "text"):
        nodes = [node for node in nodes if telling.is_chat(job, node) == (body.output_type == "chat")] or nodes
    return [_output(job, node, progress.outputs[node]) for node in nodes]


def _output(job: Job, node: str | None, text: str) -> Object:
    message = telling.message(job, text, node)
    told = {name: message[name] for name in ("sender", "sender_name", "files")} | {"message": text, "type": "text"}
    return {
        "results": {"message": message} | ({"text": message} if node and not telling.is_chat(job, node) else {}),
        "artifacts": told | {"type": "object"},
        "outputs": {"message": {"message": text, "type": "text"}},
        "messages": [told | {"session_id": job.session, "component_id": node, "stream_url": None}],
        "logs": {"message": []},
        "component_id": node,
        "component_display_name": telling.title_of(job, node),
        "used_frozen_result": False,
    } | dict.fromkeys(("timedelta", "duration", "token_usage"))
