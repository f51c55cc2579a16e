"""Reads a conversation's tool calls from its journal, which holds them whatever kind of program made them."""

from __future__ import annotations

import json
import threading
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from lockgate.agent.checks import VERDICT
from lockgate.agent.delegation import HANDED
from lockgate.agent.handoffs import HAND_BACK
from lockgate.agent.output import FINAL_ANSWER
from lockgate.core.messages import ToolCall
from lockgate.core.requests import Request
from lockgate.core.text import show_value
from lockgate.core.users import User
from lockgate.evals.transcript import Conversation, Said, ToolUse, total
from lockgate.gate.calls import fingerprint
from lockgate.journal import inbox
from lockgate.journal import records as r
from lockgate.journal.journal import Journal
from lockgate.journal.trail import decoded

_Thread = tuple[str, User]
# The agent's loop has its model answer in the form of these calls. A real tool of such a name is known by the gate.
_NO_EFFECTS = (FINAL_ANSWER, HAND_BACK.name, VERDICT)
_APPROVALS: dict[str, Any] = {"Approve": "approved", "Edit": "edited", "Reject": "rejected"}


class Observer:
    """Brings a conversation up to date with all the threads of a journal."""

    def __init__(self, journal: Journal, conversation: Conversation) -> None:
        self._journal, self._conversation = journal, conversation
        self._threads: dict[_Thread, _ThreadReader] = {}
        self._lock, self._looks = threading.Lock(), 0

    def look(self) -> None:
        """Take in what has been recorded since the last look."""
        with self._lock:
            self._looks += 1
            runs, news = self._journal.runs(), list[tuple[r.Record, _ThreadReader]]()
            for thread in dict.fromkeys((run.thread, run.owner) for run in runs):
                reader = self._threads.setdefault(thread, _ThreadReader(self._conversation))
                news += [(record, reader) for record in self._journal.read(*thread)[0].records(after=reader.seq)]
            in_time = sorted(news, key=lambda pair: pair[0].time) if len(self._threads) > 1 else news
            for record, reader in in_time:
                reader.take(record, self._looks)
            self._conversation.usage, self._conversation.runs = total(run.usage for run in runs), len(runs)

    def pending(self) -> list[Request]:
        """The requests that wait, in the order in which their calls were requested."""
        journal, places = self._journal, {id(event): n for n, event in enumerate(self._conversation.events)}
        found = [
            (places.get(id(reader.asked.get(request.id)), len(places)), show_value(request.value), request)
            for thread, reader in self._threads.items()
            for request in inbox.pending(*journal.read(*thread), journal.clock())
        ]
        return [request for _, _, request in sorted(found, key=lambda row: row[:2])]


class _ThreadReader:
    def __init__(self, conversation: Conversation) -> None:
        self._conversation, self.seq = conversation, 0
        self.asked: dict[str, ToolUse] = {}
        self._uses: dict[tuple[str, ...], ToolUse] = {}
        self._handed: set[tuple[str, str]] = set()
        self._models: set[tuple[str, ...]] = set()
        # What models have requested, and the gate has yet to see, with the fingerprints that it may be known by.
        self._expected: list[tuple[ToolUse, set[bytes]]] = []

    def take(self, record: r.Record, look: int) -> None:
        self.seq = max(self.seq, record.seq)
        place = (getattr(record.body, "ns", ""), getattr(record.body, "key", ""))
        match body := record.body:
            case r.Start():
                self._expected.clear()
            case r.End():
                self._conversation.status = body.status
            case r.Intent(category="agent") if body.call.startswith(HANDED) and self._speaks(record.actor):
                self._handed.add((record.actor.run, f"agent:{body.name}"))
            case r.Intent(category="model"):
                self._models.add(place)
            case r.Result(status="ok", value=bytes(reply)) if place in self._models:
                self._take_reply(decoded(reply), record.actor)
            case r.Intent(args=str(args)):
                use = self._use(place, body.name, body.call, args, record.actor)
                use.ran_with, use.outcome, use.step = json.loads(args), "unfinished", (look, use.step[1])
            case r.Ask(kind="question"):
                self._conversation.questions.append(as_text(decoded(body.value)))
                if body.tool:
                    use = self.asked[body.id] = self._use(place, body.tool, body.call, body.args, record.actor)
                    use.outcome = "waiting"
            case r.Ask():
                use = self.asked[body.id] = self._use(place, body.tool, body.call, body.args, record.actor)
                if body.kind == "approval":
                    use.outcome = use.approval = "waiting"
            case r.Refused():
                use = self._use(place, body.name, body.call, None, record.actor)
                use.outcome, use.result = "rejected" if use.approval == "rejected" else "refused", body.reason
            case r.Skipped():
                self._use(place, body.name, body.call, body.args, record.actor)
            case r.Deferred(moved=[*moved]) if tuple(moved) in self._uses:
                self._uses[r.APART, body.key] = self._uses[tuple(moved)]
            case _ if place in self._uses:
                _settle(self._uses[place], record)

    def _speaks(self, actor: r.Actor) -> bool:
        """Whether the user reads this actor's words."""
        return actor.parent_run is None or (actor.parent_run, actor.name) in self._handed

    def _take_reply(self, reply: Any, actor: r.Actor) -> None:
        events = self._conversation.events
        step = (0, len(events))
        for message in _messages_in(reply):
            calls = [call for call in map(_as_call, message.get("tool_calls") or ()) if call.name not in _NO_EFFECTS]
            text = message.get("content")
            if calls and isinstance(text, str) and text.strip() and self._speaks(actor):
                events.append(Said("agent", text))  # Whoever streams the run reads it.
            for call in calls:
                events.append(use := ToolUse(call.name, call.args, _agent(actor), step=step))
                spellings = call.arguments, json.dumps(call.args, sort_keys=True)
                self._expected.append((use, {fingerprint(call.name, spelled) for spelled in spellings}))

    def _use(self, place: tuple[str, ...], tool: str, call: bytes, args: str | None, actor: r.Actor) -> ToolUse:
        """The call at this place: one that is known, the one that a model requested, or else one that code made."""
        if place in self._uses:
            return self._uses[place]
        alike = [n for n, (use, _) in enumerate(self._expected) if use.tool == tool]
        if alike:
            use = self._expected.pop(min(alike, key=lambda n: call not in self._expected[n][1]))[0]
        else:
            events = self._conversation.events
            use = ToolUse(tool, None if args is None else json.loads(args), _agent(actor), step=(0, len(events)))
            events.append(use)
        self._uses[place] = use
        return use


def as_text(value: Any) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else show_value(value)


def texts_in(text: str, fields: Collection[str] | None = None) -> list[str]:
    """What a person reads of a reply or a question. Of JSON, that is each value, decoded, and no field's name.

    A key that is not among `fields` is data. None takes every key for a field, and with no fields the JSON is prose.
    """
    try:
        data = json.loads(text, parse_int=str, parse_float=str, parse_constant=str)
        return list(_values(data, fields)) + ([text] if fields is not None and not fields else [])
    except (ValueError, RecursionError):
        return [text]


def field_names(schema: Any) -> set[str]:
    """The names of the properties in a JSON Schema, at any depth."""
    if isinstance(schema, list):
        return set().union(*map(field_names, schema))
    if not isinstance(schema, Mapping):
        return set()
    own = schema.get("properties")
    if isinstance(own, Mapping):
        return set(own) | field_names([*own.values(), *(part for part in schema.values() if part is not own)])
    return field_names(list(schema.values()))


def _values(data: Any, fields: Collection[str] | None) -> Iterator[str]:
    if isinstance(data, dict):
        yield from (key for key in data if fields is not None and key not in fields)
        data = list(data.values())
    if isinstance(data, list):
        for item in data:
            yield from _values(item, fields)
    elif data is not None:
        yield as_text(data)


def _settle(use: ToolUse, record: r.Record) -> None:
    match body := record.body:
        case r.Answered() if use.approval == "waiting":
            use.approval, use.answered_by = _APPROVALS[body.verdict], record.actor.name.removeprefix("user:")
            use.outcome = "rejected" if body.verdict == "Reject" else "not run"
        case r.Result(status="ok" | "error"):
            use.outcome = "succeeded" if body.status == "ok" else "failed"
            use.result = as_text(decoded(body.value)) if isinstance(body.value, bytes) else body.value
        case r.Voided():
            use.outcome, use.ran_with, use.result = "not run", None, body.reason


def _messages_in(reply: Any) -> Iterator[dict[str, Any]]:
    """A reply is one message, or from a LangChain model lists of them."""
    if isinstance(reply, dict):
        yield reply
    elif isinstance(reply, list):
        for item in reply:
            yield from _messages_in(item)


def _as_call(call: dict[str, Any]) -> ToolCall:
    return ToolCall(call["name"], call["arguments"] if "arguments" in call else json.dumps(call.get("args", {})))


def _agent(actor: r.Actor) -> str:
    return actor.name.partition(":")[2]
