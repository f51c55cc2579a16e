"""The route that tells what each node of a thread did, and what that cost."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict
from itertools import takewhile
from typing import Annotated, Any, Literal

from fastapi import Query
from pydantic import BaseModel
from starlette.responses import Response

from lockgate.core import settings
from lockgate.core.errors import CodecError, ThreadNotFound
from lockgate.core.messages import Message
from lockgate.core.redaction.data import map_text
from lockgate.flows.compiler.nodes import Large, key_of
from lockgate.gate.ledger import DEFAULTS
from lockgate.gate.secrets.shield import Shield
from lockgate.graph.frame import checkpoint_id
from lockgate.graph.timeline import Call, CallStatus, Spending, Timeline, Turn, TurnStatus, Write, timelines
from lockgate.graph.types import START
from lockgate.journal import records
from lockgate.journal.trail import decoded
from lockgate.server.http.fields import Object, Offset, Page, RunId
from lockgate.server.http.replies import Json
from lockgate.server.http.routing import router
from lockgate.server.http.visits import Visit
from lockgate.server.native.approvals import WaitingRequest, shape_of_request
from lockgate.server.native.forks import why_not_forked
from lockgate.server.refusals import NotFound
from lockgate.server.running.threads import ServedThread, ThreadStatus
from lockgate.server.shapes import moment, to_json
from lockgate.server.targets import Target

MOST_STEPS, MOST_CALLS, MOST_CHANGES = 2_000, 5_000, 50
"""The steps and the calls of one reply, and the changes of one step."""
PREVIEW_CHARS, REPLY_CHARS = 4_000, 2_000_000
_FEW_CHARS = 200

routes = router("threads")


class Preview(BaseModel):
    """A value as text: itself, or with `is_json` its JSON. One that `is_cut` is only its start."""

    text: str
    is_json: bool
    is_cut: bool


class Spent(BaseModel):
    """`cost` is in US dollars, and omits the calls of models that have no known price."""

    input_tokens: int
    output_tokens: int
    cost: float
    seconds: float


class StepCall(Spent):
    """A call of a model, a tool or a sub-agent, or a question. `actor` is the agent or graph that made it."""

    name: str
    category: records.Category | Literal["question"]
    actor: str
    status: CallStatus
    started_at: str
    args: Preview | None
    result: Preview | None
    error: str | None
    request_id: str | None


class StepChange(BaseModel):
    """What a node wrote to a key of the state or, in a flow, gave at the output of that name."""

    key: str
    value: Preview


class Step(Spent):
    """One node's turn, with all that ran within it. Those with the same number in `step` ran side by side.

    `task_id` is the `id` of its events in the stream mode `tasks`. A fork from `parent_checkpoint_id` runs it again,
    and one from `checkpoint_id` goes on after it. The node `__start__` takes the input, and `__apart__` stands for
    calls that went on apart from any step.
    """

    node: str
    task_id: str
    step: int
    status: TurnStatus | Literal["skipped"]
    error: str | None
    started_at: str
    checkpoint_id: str | None
    parent_checkpoint_id: str
    calls: list[StepCall]
    calls_left_out: int
    changes: list[StepChange]


class RunUsage(Spent):
    """What a run has used. `tokens` is both kinds together."""

    steps: int
    model_calls: int
    tool_calls: int
    actions: int
    tokens: int
    unpriced_calls: int


class RunSteps(BaseModel):
    """A run from its input on, through all its pauses. `limits` has the names of `usage`, and more.

    The sources are what its thread had read by its end. `forked_from` is a checkpoint's id.
    """

    run_id: str
    status: records.Status
    reason: str | None
    started_at: str
    forked_from: str | None
    usage: RunUsage
    limits: dict[str, float]
    untrusted_sources: list[str]
    private_sources: list[str]
    steps: list[Step]
    steps_left_out: int


class ThreadSteps(BaseModel):
    """`runs` come the oldest first. `requests` are what the thread waits for now."""

    status: ThreadStatus
    can_fork: bool
    runs: list[RunSteps]
    requests: list[WaitingRequest]


@routes.get("/threads/{thread_id}/steps", response_model=ThreadSteps)
def list_steps(
    visit: Visit,
    thread_id: str,
    run_id: RunId | None = None,
    limit: Annotated[int, Query(ge=1, le=100)] = 20,
    offset: Offset = 0,
) -> Response:
    """The latest runs of one of your threads, step by step, or only the one that `run_id` began or went on with."""
    site, thread = visit.site, visit.own_thread(thread_id, "read")
    target, place = site.target_on(thread), thread.place
    found: list[Timeline] = []
    headers: dict[str, str] = {}
    with suppress(ThreadNotFound):  # It has yet to run.
        stored = site.journal.read(thread_id, visit.user)[0]
        starts = stored.database.starts(place.number)[::-1]
        if run_id:
            wanted = _start_of(visit, thread, run_id, starts)
        else:
            wanted, headers = Page(limit=limit, offset=offset).cut(starts)
        if wanted:
            end = min((seq for seq, _ in starts if seq > wanted[0][0]), default=float("inf"))
            found = [
                *timelines(thread_id, takewhile(lambda pair: pair[0].seq < end, stored.replay_from(wanted[-1][0])))
            ]
    teller = _Teller(thread_id, target, Shield(visit.user, site.journal)())
    shape = {
        "status": thread.status,
        "can_fork": target is not None and not why_not_forked(visit, target),
        "runs": [teller.run(one) for one in reversed(found)][::-1],
        "requests": [shape_of_request(visit, place, request) for request in site.asks.pending(place)],
    }
    return Json(shape, 200, headers)


def _start_of(visit: Visit, thread: ServedThread, id: str, starts: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """Where the journal's run starts that a served one began, or resumed. Nowhere, if that is still to come."""
    if own := [start for start in starts if start[1] == id]:
        return own
    if (run := visit.site.runs.find(id, thread.place)) is None:
        raise NotFound(f"Thread {thread.place.name!r} has no run {id}. Check the id.")
    mark = run.mark
    if run.order.follow_up or (mark and visit.site.annex.has_since(thread.place.number, mark, ["resume"])):
        return [start for start in starts if mark is None or start[0] <= mark][:1]
    return []


class _Teller:
    """Makes one reply. Give it the newest first: once the reply is full, the rest is left out."""

    def __init__(self, thread: str, target: Target | None, redactor: Callable[[str], str]) -> None:
        self._thread, self._target, self._redactor = thread, target, redactor
        self._codec = target.graph.plan.codec.lenient() if target else None
        self._steps, self._calls, self._chars = MOST_STEPS, MOST_CALLS, REPLY_CHARS

    def run(self, timeline: Timeline) -> Object:
        run, ceilings = timeline.run, settings.current().ceilings
        turns = [turn for turn in timeline.turns if not self._is_plumbing(turn)]
        shown = turns[::-1][: self._steps]
        self._steps -= len(shown)
        return {
            "run_id": run.id,
            "status": run.status,
            "reason": self._short(run.reason),
            "started_at": moment(timeline.began),
            "forked_from": self._checkpoint(timeline.forked_from),
            "usage": asdict(run.usage) | {"cost": float(run.usage.cost), "tokens": run.usage.tokens},
            "limits": {name: min(cap, ceilings.get(name, cap)) for name, cap in {**DEFAULTS, **run.limits}.items()},
            "untrusted_sources": [*map(self._short, timeline.labels.tainted)],
            "private_sources": [*map(self._short, timeline.labels.private)],
            "steps": [self._step(turn) for turn in shown][::-1],
            "steps_left_out": len(turns) - len(shown),
        }

    def _is_plumbing(self, turn: Turn) -> bool:
        """In a flow, only what the nodes after a loop wait for ends without a write."""
        return bool(self._target and self._target.wiring and turn.after and not turn.writes and not turn.error)

    def _step(self, turn: Turn) -> Object:
        calls = turn.calls[::-1][: self._calls]
        self._calls -= len(calls)
        node, writes, status = turn.node, turn.writes, str(turn.status)
        if self._target and self._target.wiring and node != START:
            node = node.partition(".")[0]  # A loop's rounds are its own.
            outputs = [self._value(write) for write in writes if write.key == key_of(node)]
            status = "skipped" if outputs == [None] else status
            changes = [self._output(*pair) for one in outputs if isinstance(one, dict) for pair in one.items()]
        else:
            changes = list(self._changes(writes))
        return {
            "node": node,
            "task_id": turn.id,
            "step": turn.step,
            "status": status,
            "error": self._short(turn.error),
            "started_at": moment(turn.began),
            **_spent(turn.spent, turn.seconds),
            "checkpoint_id": self._checkpoint(turn.after),
            "parent_checkpoint_id": self._checkpoint(turn.before),
            "calls": [self._call(call) for call in calls][::-1],
            "calls_left_out": len(turn.calls) - len(calls),
            "changes": changes[:MOST_CHANGES],
        }

    def _call(self, call: Call) -> Object:
        result = decoded(call.outcome) if isinstance(call.outcome, bytes) and self._chars > 0 else None
        if call.category == "model" and isinstance(result, dict) and "content" in result:
            result = result["content"] or result.get("tool_calls") or ""
        return {
            "name": self._short(call.name),
            "category": call.category,
            "actor": call.actor,
            "status": call.status,
            "started_at": moment(call.began),
            **_spent(call.spent, call.seconds),
            "args": self._preview(json.loads(call.args)) if call.args else None,
            "result": self._preview(result) if isinstance(call.outcome, bytes) else None,
            "error": self._short(call.outcome) if isinstance(call.outcome, str) else None,
            "request_id": call.request,
        }

    def _changes(self, writes: list[Write]) -> Iterator[Object]:
        """A thread whose graph is gone shows no state, here as elsewhere."""
        if (target := self._target) is None:
            return
        for write in writes[:MOST_CHANGES]:
            is_input = write.key in target.graph.plan.input.keys
            if target.shown({write.key: None}) and (is_input or target.flow is None):
                value = self._value(write) if self._chars > 0 else ""
                if value or target.flow is None:
                    yield {"key": write.key, "value": self._preview(value)}

    def _output(self, name: str, value: Any) -> Object:
        if isinstance(value, Large):
            return {"key": name, "value": self._preview(value.preview) | {"is_cut": True}}
        return {"key": name, "value": self._preview(value.content if isinstance(value, Message) else value)}

    def _value(self, write: Write) -> Any:
        assert self._codec is not None
        try:
            value = self._codec.decode(write.read(), f"the state key {write.key!r}")
        except CodecError:  # Its class has changed since.
            value = decoded(write.read())
        return value[-write.tail :] if write.tail else value

    def _preview(self, value: Any) -> Object:
        """All of a value is redacted before any is cut off, since half of a secret would not be known for one."""
        if self._chars <= 0:
            return {"text": "", "is_json": False, "is_cut": True}
        safe = map_text(value, self._redactor)
        text = safe if isinstance(safe, str) else self._redactor(to_json(safe).decode())
        self._chars -= min(len(text), PREVIEW_CHARS)
        return {"text": text[:PREVIEW_CHARS], "is_json": not isinstance(safe, str), "is_cut": len(text) > PREVIEW_CHARS}

    def _short(self, text: str | None) -> str | None:
        short = text and self._redactor(text)[: PREVIEW_CHARS if self._chars > 0 else _FEW_CHARS]
        self._chars -= len(short or "")
        return short

    def _checkpoint(self, tick: int | None) -> str | None:
        return None if tick is None else checkpoint_id(self._thread, "", tick)


def _spent(spent: Spending, seconds: float) -> Object:
    return asdict(spent) | {"cost": float(spent.cost), "seconds": round(seconds, 4)}
