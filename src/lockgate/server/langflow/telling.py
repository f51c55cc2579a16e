"""A run as Langflow's clients know it: its messages, its events, and how it stands."""

from __future__ import annotations

import uuid
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping, Sequence
from contextlib import aclosing
from datetime import UTC, datetime
from typing import Literal, NamedTuple, TypeAlias

import orjson

from lockgate.agent.events import EVENTS
from lockgate.core.requests import Request
from lockgate.gate.ledger import DEFAULTS
from lockgate.graph.types import INTERRUPT
from lockgate.server.http.fields import Object
from lockgate.server.http.hub import HangUp
from lockgate.server.http.outcomes import standing_of
from lockgate.server.http.pools import reading
from lockgate.server.http.replies import trouble_from
from lockgate.server.http.visits import Visit
from lockgate.server.langflow.starting import Job
from lockgate.server.running.runs import ServedRun
from lockgate.server.shapes import to_json
from lockgate.server.site import Site

JobStatus: TypeAlias = Literal["queued", "in_progress", "suspended", "completed", "failed", "cancelled", "timed_out"]
Event: TypeAlias = tuple[str, Object]

# What Langflow's editor goes by. Clients may index any of these, so they have the values of a message with no styling.
_PLAIN_MESSAGE: Object = {"category": "message", "context_id": "", "duration": None, "error": False, "edit": False}
_PLAIN_MESSAGE |= {"files": (), "content_blocks": ()}
_PLAIN_LOOK: Object = {"state": "complete", "edited": False, "allow_markdown": False, "targets": ()}
_PLAIN_LOOK |= dict.fromkeys(("text_color", "background_color", "icon", "positive_feedback", "usage", "build_duration"))

_OWN_DEPTH = 1
"""That of the models of a flow's own nodes. Those of its sub-flows, and of its agents' tools, are deeper."""


class Progress(NamedTuple):
    """How far a job has come, through any pauses. `outputs` has the text of each output node that was reached."""

    status: JobStatus
    outputs: Mapping[str, str] = {}
    pending: Sequence[Request] = ()
    error: str | None = None


def progress_of(site: Site, run: ServedRun) -> Progress:
    """How a run stands now."""
    if run.is_open:
        return Progress("in_progress" if run.turn else "queued")
    # Read before the thread, so that a follow-up which ends in between is not missed.
    latest = next(iter(site.runs.on(run.place, limit=1)), run)
    if (standing := standing_of(site, run)) is None:
        return _cut_short(run)
    state, outputs = standing.run, standing.output.get("outputs", {})
    if state.status == "done":
        return Progress("completed", outputs, standing.pending)
    if state.status == "failed":
        return Progress("failed", outputs, error=state.reason)
    if state.status == "stopped" and state.reason in DEFAULTS:
        said = f"The run reached its limit of {state.reason}. Raise that in the flow's limits."
        return Progress("timed_out" if state.reason == "seconds" else "failed", outputs, error=said)
    if state.status == "stopped" and state.reason != "drained":
        return Progress("cancelled", outputs, error=f"The run was stopped ({state.reason}).")
    if latest.order.follow_up and latest.error and not standing.pending:
        return _cut_short(latest)
    is_waiting = standing.pending and not (latest.is_open or standing.is_stirred)
    return Progress("suspended", outputs, standing.pending) if is_waiting else Progress("in_progress", outputs)


async def outcome_of(visit: Visit, job: Job) -> Progress:
    """Wait until a run has ended or paused."""
    last = await visit.end_of(job.run)
    return await _concluded(visit.site, last.run, last.result)


async def events_of(
    visit: Visit, job: Job, said: str | None, last_words: Callable[[Progress], Iterable[Event]]
) -> AsyncGenerator[bytes | None, None]:
    """Each event as JSON, and None to show that a quiet run is alive. A run that does not fail ends in `last_words`."""
    speakers = _speakers(job)
    if said:
        yield _event("add_message", message(job, said, None, "User"))
    try:
        run = await reading(_at_work, visit.site, job.run)
        async with aclosing(visit.follow(run, 0)) as news:
            async for last in news:
                if last.run.is_open and not last.events:
                    yield None
                for data in (orjson.loads(event.data) for event in last.events if event.name == EVENTS):
                    if (data["type"], data["depth"]) == ("text", _OWN_DEPTH) and data["agent"] in speakers:
                        id = _message_id(job, speakers[data["agent"]])
                        yield _event("token", {"chunk": data["text"], "id": id, "timestamp": _stamp(last.run.updated)})
        result = await reading(visit.site.runs.result_of, last.run)
        progress = await _concluded(visit.site, last.run if run is job.run else job.run, result)
    except HangUp:
        raise
    except Exception as error:
        progress = Progress("failed", error=trouble_from(error).detail)
    if progress.error:
        yield _event("error", {"error": progress.error, "text": progress.error, "session_id": job.session})
        return
    for node, text in progress.outputs.items():
        if is_chat(job, node):
            yield _event("add_message", message(job, text, node))
    for event in last_words(progress):
        yield _event(*event)


def message(job: Job, text: str, node: str | None, sender: Literal["User", "Machine"] = "Machine") -> Object:
    """A message, from an output node if it has one. Clients read its fields from the top, or from `data`."""
    source = next((edge.source for edge in job.flow.edges if edge.target == node), None)
    title = title_of(job, source)
    origin = {"id": source, "display_name": title, "source": title}
    data = {
        "id": _message_id(job, node or sender),
        "text": text,
        "sender": sender,
        "sender_name": "AI" if sender == "Machine" else sender,
        "session_id": job.session,
        "flow_id": job.flow_id,
        "run_id": job.run.id,
        "session_metadata": {"graph_run_id": job.run.id},
        "timestamp": _stamp(job.run.created),
        "properties": {"source": origin, **_PLAIN_LOOK},
        **_PLAIN_MESSAGE,
    }
    return data | {"data": data, "text_key": "text", "default_value": "", "component_id": node}


def title_of(job: Job, node: str | None) -> str | None:
    """What the canvas calls a node."""
    return next((each.title or each.type.replace("_", " ").title() for each in job.flow.nodes if each.id == node), None)


def is_chat(job: Job, node: str) -> bool:
    """Whether a node answers in the conversation."""
    return any(each.id == node and each.type == "chat_output" for each in job.flow.nodes)


def _at_work(site: Site, run: ServedRun) -> ServedRun:
    """A job that has paused goes on in a run of its thread that follows up on the answer."""
    if run.is_open or progress_of(site, run).status != "in_progress":
        return run
    return next((each for each in site.runs.open_on(run.place) if each.order.follow_up), run)


async def _concluded(site: Site, run: ServedRun, result: bytes | None) -> Progress:
    """A run that went straight to its end has left its result, so that its thread need not be read."""
    if result and INTERRUPT not in (values := orjson.loads(result)):
        return Progress("completed", values.get("outputs", {}))
    return await reading(progress_of, site, run)


def _cut_short(run: ServedRun) -> Progress:
    return Progress("failed", error=run.error[1]) if run.error else Progress("cancelled", error="The run was stopped.")


def _speakers(job: Job) -> dict[str, str]:
    """The nodes whose words go straight to a chat output, each with that output. Others' are not for the user."""
    chats = {node.id for node in job.flow.nodes if node.type == "chat_output"}
    return {edge.source: edge.target for edge in job.flow.edges if edge.target in chats and edge.output == "text"}


def _message_id(job: Job, name: str) -> str:
    return str(uuid.uuid5(uuid.UUID(job.run.id), name))


def _stamp(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S.%f} UTC"


def _event(name: str, data: Object) -> bytes:
    return to_json({"event": name, "data": data})
