"""A run as the text of one reply. Streamed and plain replies are made of the same pieces, so they cannot differ."""

from __future__ import annotations

import json
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing
from urllib.parse import quote

import orjson
from starlette.concurrency import run_in_threadpool

from lockgate.agent.events import EVENTS
from lockgate.agent.loop import conduct_of
from lockgate.core.requests import Request
from lockgate.core.text import show_call
from lockgate.gate.links.addresses import Allowance
from lockgate.server.hints import command_for
from lockgate.server.http.fields import Object
from lockgate.server.http.outcomes import Standing, standing_of
from lockgate.server.http.visits import Visit
from lockgate.server.refusals import Refusal
from lockgate.server.running.events import Event
from lockgate.server.running.runs import ServedRun
from lockgate.server.targets import Target

_NEEDS = {
    "approval": ("to approve", '`{"type": "approve"}` or `{"type": "reject"}`'),
    "unknown_outcome": ("to say whether this call took effect:", '`{"type": "happened"}` or `{"type": "retry"}`'),
    "question": ("to answer the question", '`{"type": "answer", "value": ...}`'),
}


class RunFailed(Refusal):
    """The run gave no answer. `code` is the kind of error."""

    def __init__(self, message: str, code: str, status: int) -> None:
        super().__init__(message)
        self.code, self.status = code, status


def modes_for(target: Target) -> list[str]:
    """What to record of a run. Only the end of a graph's run shows which of its models' words are the answer.

    Likewise, a typed answer must be all of the text.
    """
    return [EVENTS] if target.agent and not conduct_of(target.graph.plan).output else []


class Telling:
    """Gives a reply's pieces, as OpenAI's deltas. After the last, `standing` is how the run ended."""

    standing: Standing

    def __init__(self, visit: Visit, run: ServedRun) -> None:
        self._visit, self.run = visit, run
        self._paragraph: list[str] = []
        self._has_spoken = False

    async def deltas(self) -> AsyncGenerator[Object, None]:
        """An empty one only shows that the run is alive. Raises `RunFailed`."""
        visit, run = self._visit, self.run
        async with aclosing(visit.follow(run, 0)) as news:
            async for now, _, events, _ in news:
                run = now
                for delta in [delta for event in events for delta in self._heard(event)] if events else [{}]:
                    yield delta
        if run.error:
            kind, message = run.error
            raise RunFailed(f"The run failed with {kind}: {message}", kind, 429 if kind == "TooMany" else 500)
        if run.status != "success" or not (standing := await run_in_threadpool(standing_of, visit.site, run)):
            raise RunFailed("The run was stopped. It may have done part of its work.", "RunStopped", 409)
        self.standing = standing
        for delta in await run_in_threadpool(lambda: list(self._closing())):
            yield delta

    @property
    def finish_reason(self) -> str:
        """`length` if the model's last reply was cut off."""
        marks = (self.standing.reply or {}).get("additional_kwargs")
        return "length" if isinstance(marks, dict) and marks.get("incomplete") else "stop"

    def _heard(self, event: Event) -> Iterator[Object]:
        data = orjson.loads(event.data)
        if event.name != EVENTS:  # A worker begins, or takes over and starts the present reply again.
            self._paragraph.clear()
        elif data["depth"] == 0 and data["type"] == "text":
            yield from self._say(data["text"])
        elif data["depth"] == 0 and data["type"] == "reasoning":
            yield {"reasoning_content": data["text"]}
        elif data["depth"] == 0:
            self._paragraph.clear()

    def _closing(self) -> Iterator[Object]:
        """What of the answer has not been told, and what the run waits for."""
        standing = self.standing
        if standing.run.status == "done":
            answer, told = standing.answer, "".join(self._paragraph)
            if not told.endswith(answer):
                if not answer.startswith(told):
                    self._paragraph.clear()
                yield from self._say(answer.removeprefix(told))
        if standing.run.status != "done" or standing.pending:
            self._paragraph.clear()
            yield from self._say(notice(standing.pending, self.run.place.name))

    def _say(self, text: str) -> Iterator[Object]:
        if text:
            gap = "\n\n" if self._has_spoken and not self._paragraph else ""
            self._paragraph.append(text)
            self._has_spoken = True
            yield {"content": gap + text}


def notice(pending: Sequence[Request], thread: str) -> str:
    """What a paused run waits for, for the person who reads the chat."""
    path = f"/threads/{quote(thread, safe='')}"
    if not pending:
        return f"The run has paused. `GET {path}/state` shows where."
    return "\n\n".join(
        [
            *map(_waiting, pending),
            "A chat message cannot answer. Once a person has, the run goes on by itself, "
            f"and `GET {path}/state` has its reply.",
        ]
    )


def _waiting(request: Request) -> str:
    from lockgate.gate.links.inert import InertPieces  # Its patterns take a while to compile.

    need, answers = _NEEDS[request.kind]
    if request.kind == "question":
        what = json.dumps(request.value, ensure_ascii=False, default=str)
    else:
        what = show_call(request.tool, request.args)
    # A model chose these words, and a front end would load an image in them before anyone had approved.
    said = InertPieces(Allowance()).end(f"{what}. {request.why}".rstrip())
    who, how = " or ".join(request.approvers) or "you", f"POST /approvals/{request.id}"
    return f"Waiting for {who} {need} {said}\nTo answer, send `{how}` with {answers}, or see `{command_for(request)}`."
