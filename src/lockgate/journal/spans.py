"""A trail as the spans of OpenTelemetry's GenAI conventions, in plain data that needs no SDK.

A run is a trace. Ids are derived from the records, so that exporting twice gives the same spans.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from lockgate.journal import records as r
from lockgate.journal.trail import Deed, decoded


@dataclass(slots=True)
class Span:
    """One span. Times are in nanoseconds, and an event is its name, time and attributes."""

    name: str
    trace: int
    id: int
    parent: int | None
    start: int
    end: int
    attributes: dict[str, Any]
    kind: Literal["INTERNAL", "CLIENT"] = "INTERNAL"
    events: list[tuple[str, int, dict[str, Any]]] = field(default_factory=list)


def spans(journal: str, story: Iterable[tuple[r.Record, Deed]], *, content: bool) -> Iterator[Span]:
    """The spans of one thread, or of the journal's own log. Only with `content` do they hold what anyone wrote."""
    runs: dict[str, Span] = {}
    calls: dict[int | None, Span] = {}
    for record, deed in story:
        body, time = record.body, round(record.time * 1e6) * 1000
        seed = (journal, deed.tenant, deed.owner, deed.thread, deed.run, deed.seq, time)
        if deed.thread is None or isinstance(body, r.Erased):
            attributes = _identity(deed) | _details(deed, content)
            yield Span(deed.event, _id(seed, 16), _id(seed, 8), None, time, time, attributes)
            continue
        run = runs.get(deed.run) or runs.setdefault(deed.run, _run(deed, seed, time, runs.get(deed.parent_run or "")))
        if not isinstance(body, r.Pruned):
            run.end = max(run.end, time)
        if isinstance(body, r.Intent):
            calls[deed.seq] = _call(deed, run, _id(seed, 8), time, content, embeds=body.call == b"embed")
        elif isinstance(body, r.Result | r.Voided) and (call := calls.get(deed.intent)):
            _finish(call, body, deed, time, content)
        elif isinstance(body, r.Start):
            run.attributes["lockgate.graph"] = body.graph
        else:
            run.events.append((f"lockgate.{deed.event}", time, _identity(deed) | _details(deed, content)))
        _name_run(run, deed, body)
    yield from runs.values()
    yield from calls.values()


def _run(deed: Deed, seed: object, time: int, above: Span | None) -> Span:
    attributes = _identity(deed) | {"lockgate.run": deed.run, "gen_ai.operation.name": "invoke_agent"}
    trace = above.trace if above else _id(seed, 16)
    return Span("invoke_agent", trace, _id(("run", seed), 8), above.id if above else None, time, time, attributes)


def _name_run(run: Span, deed: Deed, body: r.Body) -> None:
    """A run's first record is its user's, so only a later one tells an agent from a graph."""
    kind, _, name = deed.actor.partition(":")
    if run.name == "invoke_agent" and kind in ("agent", "graph"):
        noun = "agent" if kind == "agent" else "workflow"
        run.name = f"invoke_{noun} {name}"
        run.attributes |= {"gen_ai.operation.name": f"invoke_{noun}", f"gen_ai.{noun}.name": name}
    if isinstance(body, r.End):
        run.attributes["lockgate.status"] = body.status
        run.attributes.pop("error.type", None)
        if body.status == "failed":
            run.attributes["error.type"] = "_OTHER"


def _call(deed: Deed, run: Span, id: int, time: int, content: bool, *, embeds: bool) -> Span:
    attributes, name = _identity(deed) | {"lockgate.status": "unknown"}, deed.name or ""
    if deed.category == "model":
        provider, _, model = name.partition(":") if ":" in name else ("unknown", "", name)
        kind = "embeddings" if embeds else "chat"
        attributes |= {"gen_ai.operation.name": kind, "gen_ai.provider.name": provider, "gen_ai.request.model": model}
        return Span(f"{kind} {model}", run.trace, id, run.id, time, time, attributes, "CLIENT")
    attributes |= {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, "gen_ai.tool.type": "function"}
    attributes["lockgate.category"] = deed.category
    if content and deed.args is not None:
        attributes["gen_ai.tool.call.arguments"] = deed.args
    return Span(f"execute_tool {name}", run.trace, id, run.id, time, time, attributes)


def _finish(call: Span, body: r.Result | r.Voided, deed: Deed, time: int, content: bool) -> None:
    call.end, attributes = max(call.start, time), call.attributes
    attributes["lockgate.status"] = deed.event
    if isinstance(body, r.Voided) or body.status == "error":
        attributes["error.type"] = "_OTHER"
        if content:
            attributes["lockgate.note"] = deed.note
        return
    if body.usage:
        attributes["gen_ai.usage.input_tokens"], attributes["gen_ai.usage.output_tokens"], cost = body.usage
        if cost is not None:
            attributes["lockgate.cost"] = float(cost)
    if content and body.status == "ok" and isinstance(body.value, bytes):
        if deed.category == "model":
            attributes["gen_ai.output.messages"] = [_message(decoded(body.value))]
        else:
            attributes["gen_ai.tool.call.result"] = decoded(body.value)


def _message(message: Any) -> dict[str, Any]:
    if not (isinstance(message, dict) and "content" in message):  # Another library's model stores its own shape.
        message = {"content": json.dumps(message, ensure_ascii=False)}
    calls = [
        {"type": "tool_call", "id": call["id"], "name": call["name"], "arguments": call["arguments"]}
        for call in message.get("tool_calls", ())
    ]
    text = [{"type": "text", "content": message["content"]}] if message["content"] else []
    return {"role": "assistant", "parts": [*text, *calls], "finish_reason": "tool_call" if calls else "stop"}


def _identity(deed: Deed) -> dict[str, Any]:
    named = {
        "gen_ai.conversation.id": deed.thread,
        "user.id": deed.owner,
        "lockgate.tenant": deed.tenant,
        "lockgate.seq": deed.seq,
        "lockgate.actor": deed.actor,
        "lockgate.asked_by": deed.asked_by,
        "lockgate.agents": " > ".join(deed.agents),
        "lockgate.approved_by": deed.approved_by,
    }
    return {name: value for name, value in named.items() if value}


def _details(deed: Deed, content: bool) -> dict[str, Any]:
    # The name in a refusal may be whatever the model wrote.
    named: dict[str, Any] = {"lockgate.request": deed.request}
    if content or deed.kind != "refused":
        named["gen_ai.tool.name"] = deed.name
    if content:
        named |= {"gen_ai.tool.call.arguments": deed.args, "lockgate.note": deed.note, "lockgate.facts": deed.facts}
    return {name: value for name, value in named.items() if value}


def _id(seed: object, size: int) -> int:
    return int.from_bytes(hashlib.blake2b(ascii(seed).encode(), digest_size=size).digest()) or 1
