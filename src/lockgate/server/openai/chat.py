"""Routes that show assistants as OpenAI's models, and run them as chat completions."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import partial
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Header
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from lockgate.server.http import starting
from lockgate.server.http.fields import Name, Object, Once
from lockgate.server.http.hub import HangUp
from lockgate.server.http.live import EVENT_STREAM, PULSE, Live, sse, unless_left
from lockgate.server.http.replies import Json, Trouble, trouble_from
from lockgate.server.http.routing import router
from lockgate.server.http.visits import Visit
from lockgate.server.openai import errors
from lockgate.server.openai.bodies import ChatRequest
from lockgate.server.openai.errors import BadParameter
from lockgate.server.openai.telling import RunFailed, Telling, modes_for
from lockgate.server.refusals import Invalid, NotFound
from lockgate.server.running.assistants import Assistant
from lockgate.server.running.orders import Start
from lockgate.server.running.runs import ServedRun
from lockgate.server.shapes import to_json

routes = router("openai", errors.OpenAIRoute)
routes.responses = {"4XX": {"model": errors.ChatError}}

THREAD_HEADER = "X-Thread-Id"

Thread = Annotated[Name | None, Header(alias=THREAD_HEADER, description="As `thread_id` in the body.")]


@routes.get("/v1/models", response_model=Object)
def list_models(visit: Visit) -> Response:
    """The assistants that you can chat with."""
    found = (one for one in starting.assistants_for(visit) if visit.site.target(one.now.graph_id).takes_messages)
    return Json({"object": "list", "data": [_as_model(one) for one in found]})


@routes.get("/v1/models/{model}", response_model=Object)
def get_model(visit: Visit, model: str) -> Response:
    """One of them."""
    try:
        return Json(_as_model(_chatty(visit, model, starting.assistant_for)))
    except BadParameter as refusal:
        return refusal.reply()


@routes.post("/v1/chat/completions", response_model=Object, responses={200: {"content": {EVENT_STREAM: {}}}})
async def complete_chat(visit: Visit, body: ChatRequest, thread: Thread = None, once: Once = None) -> Response:
    """Run an assistant on a conversation. Leaving cancels the run, unless it has an `Idempotency-Key`."""
    visit.front.hub.check_room(visit.user)
    try:
        run = await run_in_threadpool(_start, visit, body, thread, once)
    except BadParameter as refusal:
        return refusal.reply()
    telling, headers = Telling(visit, run), {THREAD_HEADER: quote(run.place.name, safe="")}
    # Whoever sends a key means to come back for the same run.
    on_leave = None if once else partial(visit.site.runs.cancel, run, "interrupt", visit.user)
    if body.stream:
        return Live(_chunks(telling, body), EVENT_STREAM, headers, on_leave)
    try:
        return Json(await unless_left(visit.request.receive, _whole(telling, body), on_leave), 200, headers)
    except Exception as error:
        trouble, code = _trouble(error)
        # OpenAI's clients would try again by themselves, and a new run would repeat this one's effects.
        headers["X-Should-Retry"] = "true" if once and isinstance(error, HangUp) else "false"
        return Json(errors.shape_of(trouble, code), trouble.status, headers)


def _start(visit: Visit, body: ChatRequest, thread: str | None, once: str | None) -> ServedRun:
    body.check()
    if thread and body.thread_id not in (None, thread):
        raise BadParameter(f"`thread_id` and the header {THREAD_HEADER} differ. Send one.", "thread_id")
    thread, assistant = thread or body.thread_id, _chatty(visit, body.model, starting.assistant_to_run)
    start, target = (
        Start(body.input(has_thread=thread is not None)),
        visit.site.target_for(assistant.now.graph_id, visit.user),
    )
    fields = {"modes": modes_for(target), "untrusted": bool(body.untrusted)}
    return starting.start_run(
        visit, thread, assistant.id, start, fields, if_missing="create" if thread else "create unlisted", once=once
    )


def _chatty(visit: Visit, model: str, find: Callable[[Visit, str], Assistant]) -> Assistant:
    try:
        assistant = find(visit, model)
        if visit.site.target_for(assistant.now.graph_id, visit.user).takes_messages:
            return assistant
        why = f"{model!r} takes no messages, so one cannot chat with it. Run it with POST /runs/wait."
    except (Invalid, NotFound) as error:
        why = str(error)
    raise BadParameter(f"{why} GET /v1/models lists the models.", "model", "model_not_found", 404)


def _as_model(assistant: Assistant) -> Object:
    now, owner = assistant.now, assistant.owner
    return {
        "id": assistant.id if owner else now.graph_id,
        "object": "model",
        "created": int(assistant.created),
        "owned_by": owner.id if owner else "lockgate",
        "name": now.name,
        "description": now.description,
    }


async def _whole(telling: Telling, body: ChatRequest) -> Object:
    pieces: dict[str, list[str]] = {"content": []}
    async with aclosing(telling.deltas()) as deltas:
        async for delta in deltas:
            for kind, text in delta.items():
                pieces.setdefault(kind, []).append(text)
    message = {"role": "assistant", "refusal": None} | {kind: "".join(texts) for kind, texts in pieces.items()}
    choices = [_choice(telling.finish_reason, message=message)]
    return _head(telling, body, "chat.completion") | {"choices": choices, "usage": _usage(telling)} | _own(telling)


async def _chunks(telling: Telling, body: ChatRequest) -> AsyncGenerator[bytes, None]:
    wants_usage = bool(body.stream_options and body.stream_options.include_usage)
    head = _head(telling, body, "chat.completion.chunk") | ({"usage": None} if wants_usage else {})

    def chunk(*choices: Object, **more: Any) -> bytes:
        return sse(None, to_json(head | {"choices": choices} | more))

    yield chunk(_choice(None, delta={"role": "assistant", "content": ""}))
    try:
        async with aclosing(telling.deltas()) as deltas:
            async for delta in deltas:
                yield chunk(_choice(None, delta=delta)) if delta else PULSE
    except HangUp:
        raise
    except Exception as error:
        yield sse(None, to_json(errors.shape_of(*_trouble(error))))
    else:
        yield chunk(_choice(telling.finish_reason, delta={}), **_own(telling))
        if wants_usage:
            yield chunk(usage=_usage(telling))
    yield sse(None, b"[DONE]")


def _head(telling: Telling, body: ChatRequest, kind: str) -> Object:
    run = telling.run
    return {"id": f"chatcmpl-{run.id}", "object": kind, "created": int(run.created), "model": body.model}


def _choice(finish_reason: str | None, **content: Object) -> Object:
    return {"index": 0, **content, "logprobs": None, "finish_reason": finish_reason}


def _usage(telling: Telling) -> Object:
    usage = telling.standing.run.usage
    return {"prompt_tokens": usage.input_tokens, "completion_tokens": usage.output_tokens, "total_tokens": usage.tokens}


def _own(telling: Telling) -> Object:
    """What a program needs to go on, and OpenAI's form has no place for."""
    run, standing = telling.run, telling.standing
    ids = {"thread_id": run.place.name, "run_id": run.id}
    return {"lockgate": ids | {"status": standing.run.status, "pending": standing.pending}}


def _trouble(error: Exception) -> tuple[Trouble, str | None]:
    if isinstance(error, HangUp):
        return Trouble(503, f"The server is closing. The run goes on, in the thread that {THREAD_HEADER} names."), None
    return trouble_from(error), error.code if isinstance(error, RunFailed) else None
