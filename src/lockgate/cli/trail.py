"""A thread's records as an account of who asked, approved and ran what."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from lockgate.cli.documents import to_json
from lockgate.core.text import show_call, show_name, show_value
from lockgate.journal import records as r
from lockgate.journal.codec import DISPLAY

VERDICTS = {
    "Approve": "approved",
    "Edit": "edited",
    "Reject": "rejected",
    "Happened": "confirmed",
    "Retry": "retried",
    "Answer": "answered",
}
"""The event for each class of answer."""

_RESULTS = {"ok": "finished", "error": "failed", "paused": "suspended"}


@dataclass(frozen=True)
class Deed:
    """One line of a trail. `name` and `args` are those of a call, and `request` is the id of a request."""

    seq: int
    time: datetime
    actor: str
    run: str
    event: str
    name: str | None = None
    args: dict[str, Any] | None = None
    request: str | None = None
    note: str | None = None

    @property
    def detail(self) -> str:
        """What the event was about."""
        call = self.name and (show_name(self.name) if self.args is None else show_call(self.name, self.args))
        return " ".join(filter(None, [self.request and f"[{self.request}]", call, self.note]))


def trail(records: Iterable[r.Record]) -> Iterator[Deed]:
    """The deeds among a thread's records. Checkpoints and model calls that went well are left out."""
    subjects: dict[tuple[str, str], r.Ask | r.Intent] = {}
    for record in records:
        if isinstance(body := record.body, r.Ask | r.Intent):
            subjects[body.ns, body.key] = body
        if facts := _facts(body, subjects):
            yield Deed(record.seq, datetime.fromtimestamp(record.time, UTC), *record.actor[:2], **facts)


def _facts(body: r.Body, subjects: dict[tuple[str, str], r.Ask | r.Intent]) -> dict[str, Any] | None:
    match body:
        case r.Start():
            return {"event": "started"}
        case r.Resume():
            return {"event": "resumed"}
        case r.End():
            return {"event": body.status, "note": body.reason}
        case r.Label() if body.tainted:
            return {"event": "tainted", "note": f"by {', '.join(body.tainted)}"}
        case r.Ask(kind="question"):
            return {"event": "asked", "request": body.id, "note": _shown(DISPLAY.decode(body.value or b"", body.id))}
        case r.Ask():
            call = {"name": body.tool, "args": json.loads(body.args)}
            return {"event": "asked", "request": body.id, "note": body.why, **call}
        case r.Answered():
            given = [_shown(value) for value in DISPLAY.decode(body.value, body.id) if value != ""]
            name = _name(subjects.get((body.ns, body.key)))
            return {"event": VERDICTS[body.verdict], "request": body.id, "name": name, "note": "".join(given) or None}
        case r.Intent() if body.category != "model":
            note = body.would_ask and f"unasked, under observe_only(). {body.would_ask}"
            return {"event": "ran", "name": body.name, "args": body.args and json.loads(body.args), "note": note}
        case r.Result():
            return _outcome(body, subjects.get((body.ns, body.key)))
        case r.Refused():
            return {"event": "refused", "name": body.name, "note": body.reason}
    return None


def _outcome(result: r.Result, subject: r.Ask | r.Intent | None) -> dict[str, Any] | None:
    if isinstance(subject, r.Intent) and subject.category == "model":
        if result.status == "paused" and isinstance(result.value, bytes):
            return {"event": "interrupted", "note": _shown(DISPLAY.decode(result.value, "half a reply").content)}
        return None  # If it failed, the end of the run says why.
    note = result.value if isinstance(result.value, str) else "(untrusted text)" if result.tainted else None
    return {"event": _RESULTS[result.status], "name": _name(subject), "note": note}


def _name(subject: r.Ask | r.Intent | None) -> str | None:
    return subject and ((subject.tool if isinstance(subject, r.Ask) else subject.name) or None)


def _shown(value: object) -> str:
    return show_value(to_json(value))
