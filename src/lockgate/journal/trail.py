"""Records as an account of who asked, which agent acted through which others, and who approved.

None of that is stored twice. A run's first record names who asked, each actor names its run and the run above it,
and an answer is filed under the place of the call that it is for.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, TypeAlias

from lockgate.core.text import show_call, show_name, show_value
from lockgate.core.users import User
from lockgate.journal import records as r
from lockgate.journal.codec import CLASSLESS
from lockgate.journal.export import plain
from lockgate.journal.sealing import STATE_KINDS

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

# The fields that a deed tells in its own way. Every other field of any kind goes into its `facts`.
_PLUMBING = {"ns", "key", "call", "path"}
_TOLD: dict[type, set[str]] = {
    r.End: {"status", "reason", "steps", "seconds"},
    r.Label: {"tainted", "private", "links"},
    r.Ask: {"id", "kind", "why", "tool", "effect", "args", "preview", "value", "expires", "by_model"},
    r.Answered: {"id", "verdict", "value"},
    r.Intent: {"category", "name", "args", "would_ask"},
    r.Result: {"status", "value", "tainted", "private", "usage"},
    r.Refused: {"name", "reason"},
    r.Voided: {"reason"},
    r.Skipped: {"name", "args", "why"},
    r.Deferred: {"name", "args", "moved", "result"},
    r.Noted: {"event", "facts"},
}


@dataclass(frozen=True)
class Deed:
    """One event in the audit trail.

    `name` and `args` are those of a call, and `request` is the id of a request.

    `actor` wrote the record. `asked_by` started the run, `agents` leads from its agent down to the one that acted,
    and `approved_by` let the call run. `event` is `started`, `asked`, `approved`, `rejected`, `refused`, `ran`,
    `finished`, `failed`, `done` and so on. `intent` is the number of the record that began the call. `note` is a reason
    or an error, and `facts` has every other field of the record.
    A deed of the journal's own log has no `thread`.
    """

    seq: int
    time: datetime
    actor: str
    run: str
    event: str
    name: str | None = None
    args: dict[str, Any] | None = None
    request: str | None = None
    note: str | None = None
    kind: str = ""
    category: str | None = None
    parent_run: str | None = None
    intent: int | None = None
    thread: str | None = None
    owner: str | None = None
    tenant: str | None = None
    asked_by: str | None = None
    agents: tuple[str, ...] = ()
    approved_by: str | None = None
    facts: dict[str, Any] = field(default_factory=dict)

    @property
    def detail(self) -> str:
        """What the event was about."""
        call = self.name and (show_name(self.name) if self.args is None else show_call(self.name, self.args))
        if self.args is None and (self.note or "").startswith(f"{call} "):
            call = None
        facts = (f"{show_name(name)}={show_value(value)}" for name, value in self.facts.items())
        return " ".join(filter(None, [self.request and f"[{self.request}]", call, self.note, *facts]))


Story: TypeAlias = Iterator[tuple[r.Record, Deed]]
"""The deeds of one thread, each with its record."""


def trail(
    records: Iterable[r.Record], thread: str | None = None, owner: User | None = None, *, models: bool = False
) -> Iterator[Deed]:
    """The deeds among records. Checkpoints are left out, and unless `models` so are model calls that went well."""
    return (deed for _, deed in told(records, thread, owner, models=models))


def told(records: Iterable[r.Record], thread: str | None, owner: User | None, *, models: bool) -> Story:
    """Each deed, with its record."""
    cast = _Cast()
    place: dict[str, Any] = {"thread": thread, "owner": owner and owner.id, "tenant": owner and owner.tenant}
    for record in records:
        if record.kind in STATE_KINDS:
            continue
        subject, who = cast.meet(record)
        if (telling := _telling(record, subject and subject.body, models)) is not None:
            telling["facts"] = _other_fields(record.body) | plain(telling.get("facts", {}))
            time, (actor, run, parent) = datetime.fromtimestamp(record.time, UTC), record.actor
            yield (
                record,
                Deed(record.seq, time, actor, run, kind=record.kind, parent_run=parent, **place, **who, **telling),
            )


class _Cast:
    """Remembers who has which part in a thread."""

    def __init__(self) -> None:
        self._runs: dict[str, tuple[str | None, tuple[str, ...]]] = {}
        self._subjects: dict[object, r.Record] = {}
        self._origins: dict[object, r.Record] = {}
        self._approvers: dict[object, str] = {}
        self._new_grant: str | None = None

    def meet(self, record: r.Record) -> tuple[r.Record | None, dict[str, Any]]:
        """The request or intent that a record is about, and the fields of its deed that name people and agents."""
        body, (name, run, parent) = record.body, record.actor
        if isinstance(body, r.Start):
            self._runs[run] = name, ()
        asker, agents = self._runs.get(run) or self._runs.get(parent or "") or (None, ())
        if name.startswith(("agent:", "graph:")) and not (run in self._runs and agents):
            self._runs[run] = asker, (*agents, name)
        place = (getattr(body, "ns", None), getattr(body, "key", None))
        self._follow(record, place)
        subject = self._subjects.get(place)
        asker, agents = self._runs.get((self._origins.get(place) or subject or record).actor.run, (asker, agents))
        who: dict[str, Any] = {"asked_by": asker, "agents": agents, "approved_by": self._approvers.get(place)}
        if subject and isinstance(subject.body, r.Intent):
            who |= {"intent": subject.seq, "category": subject.body.category}
        return subject, who

    def _follow(self, record: r.Record, place: object) -> None:
        approvers = self._approvers
        match body := record.body:
            case r.Ask():
                self._subjects[place] = record
                approvers.pop(place, None)
            case r.Answered() if body.verdict in r.PERMITS:
                approvers[place] = record.actor.name
            case r.Granted() if body.approvers is not None:
                self._new_grant = body.id
            case r.Intent():
                self._subjects[place] = record
                # An approver's grant is recorded just ahead of the call that they approved.
                if self._new_grant and place in approvers:
                    approvers[self._new_grant] = approvers[place]
                elif body.grant in approvers:
                    approvers[place] = approvers[body.grant]
                self._new_grant = None
            case r.Deferred(moved=[*moved]) if asked := self._subjects.get(tuple(moved)):
                apart = (r.APART, body.key)
                self._subjects[apart] = self._origins[apart] = asked
                if tuple(moved) in approvers:
                    approvers[apart] = approvers[tuple(moved)]


def _telling(record: r.Record, subject: r.Body | None, models: bool) -> dict[str, Any] | None:
    match body := record.body:
        case r.Start():
            return {"event": "started"}
        case r.Resume():
            return {"event": "resumed"}
        case r.End():
            return {"event": body.status, "note": body.reason}
        case r.Label():
            return {"event": "tainted", "note": f"by {', '.join(body.tainted)}"} if body.tainted else None
        case r.Ask(kind="question"):
            return {"event": "asked", "request": body.id, "note": show_value(decoded(body.value))}
        case r.Ask():
            return {"event": "asked", "request": body.id, "note": body.why, "name": body.tool, "args": _args(body)}
        case r.Answered():
            given = "".join(show_value(value) for value in decoded(body.value) if value not in ("", False))
            given = "".join(map(show_value, decoded(body.value))) if body.verdict in ("Answer", "Happened") else given
            event = VERDICTS.get(body.verdict, body.verdict.lower())
            return {"event": event, "request": body.id, "name": _name(subject), "note": given or None}
        case r.Intent():
            note = body.would_ask and f"unasked, under observe_only(). {body.would_ask}"
            deed = {"event": "ran", "name": body.name, "args": _args(body), "note": note}
            return deed if models or body.category != "model" else None
        case r.Result():
            return _outcome(body, subject, models)
        case r.Refused():
            return {"event": "refused", "name": body.name, "note": body.reason}
        case r.Skipped():
            return {"event": "skipped", "name": body.name, "args": _args(body), "note": body.why or None}
        case r.Deferred():
            return {"event": "deferred", "name": body.name, "args": _args(body)}
        case r.Voided():
            return {"event": "voided", "name": _name(subject), "note": body.reason}
        case r.Noted():
            return {"event": body.event, "facts": body.facts}
    return {"event": record.kind}


def _outcome(result: r.Result, subject: r.Body | None, models: bool) -> dict[str, Any] | None:
    if isinstance(subject, r.Intent) and subject.category == "model":
        if result.status == "paused" and isinstance(result.value, bytes):
            return {"event": "interrupted", "note": show_value(decoded(result.value)["content"])}
        if not models:
            return None  # If it failed, the end of the run says why.
    note = result.value if isinstance(result.value, str) else "(untrusted text)" if result.tainted else None
    usage = dict(zip(("input_tokens", "output_tokens", "cost"), result.usage or (), strict=False))
    return {"event": _RESULTS.get(result.status, result.status), "name": _name(subject), "note": note, "facts": usage}


def _other_fields(body: r.Body) -> dict[str, Any]:
    skipped, defaults = _PLUMBING | _TOLD.get(type(body), set()), body._field_defaults
    fields = ((name, plain(value)) for name, value in body._asdict().items() if name not in skipped)
    return {
        name: value
        for name, value in fields
        if value not in (None, [], {}) and (name not in defaults or value != plain(defaults[name]))
    }


def _args(body: r.Ask | r.Intent | r.Skipped | r.Deferred) -> Any:
    return plain(json.loads(body.args)) if body.args else None


def _name(subject: r.Body | None) -> str | None:
    return (subject.tool if isinstance(subject, r.Ask) else getattr(subject, "name", None)) or None


def decoded(value: bytes | None) -> Any:
    """A stored value as plain data, read without the application's classes."""
    return None if value is None else plain(CLASSLESS.decode(value, "a stored value"))
