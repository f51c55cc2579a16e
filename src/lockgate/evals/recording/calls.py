"""A model call as plain data: without what differs from one run to the next, and without secrets."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeAlias

from lockgate.core.errors import LockgateError
from lockgate.core.messages import Message, ToolCall
from lockgate.core.model import ModelReply, ModelRequest
from lockgate.core.redaction.data import map_text, redact_data
from lockgate.gate.reveal import reveal

Data: TypeAlias = dict[str, Any]
Patterns: TypeAlias = Sequence[re.Pattern[str]]

_IGNORED = "<ignored>"


class StaleRecording(LockgateError):
    """A recording is missing or unreadable, or is not of the calls that are now made."""


@dataclass(frozen=True)
class Call:
    """`request` has who called, the model, its tools and its messages. `answer` has a `reply`, or an `error`."""

    request: Data
    answer: Data


def request_data(by: str, model: str, request: ModelRequest) -> Data:
    """A request that the agent, the user or the judge made."""
    tools = [{"name": t.name, "description": t.description, "parameters": t.parameters} for t in request.tools]
    data = {"by": by, "model": model, "must_call": request.must_call, "tools": reveal(tools)}
    data["messages"] = [_message_data(message) for message in request.messages]
    return redact_data(data)


def reply_data(reply: ModelReply) -> Data:
    """A reply, with its usage."""
    data = {key: value for key, value in _message_data(reply.message).items() if key != "role"}
    usage = [reply.input_tokens, reply.output_tokens, None if reply.cost is None else str(reply.cost)]
    return redact_data(data) | {"usage": dict(zip(("input_tokens", "output_tokens", "cost"), usage, strict=True))}


def as_reply(data: Data, number: int) -> ModelReply:
    """The reply that `reply_data` gave this for. The call's `number` sets the ids of its tool calls apart."""
    calls = [ToolCall(c["tool"], c["arguments"], f"call_{number}_{n}") for n, c in enumerate(data.get("calls", ()))]
    is_cut = data.get("incomplete", False)
    message = Message("assistant", data.get("text", ""), tuple(calls), name=data.get("name"), incomplete=is_cut)
    usage = data.get("usage", {})
    cost = None if usage.get("cost") is None else Decimal(usage["cost"])
    return ModelReply(message, usage.get("input_tokens", 0), usage.get("output_tokens", 0), cost)


def masked(data: Data, ignore: Patterns) -> Data:
    """`data` with a marker in the place of each text that is to be ignored."""

    def mask(text: str) -> str:
        for regex in ignore:
            text = _IGNORED.join(regex.sub(_IGNORED, part) for part in text.split(_IGNORED))
        return text

    return {key: value if key == "by" else map_text(value, mask) for key, value in data.items()}


def _message_data(message: Message) -> Data:
    """What a model reads. Ids and the provider's own fields differ from one run to the next, and are left out."""
    data = {
        "role": message.role,
        "name": message.name,
        "text": message.content,
        "calls": [{"tool": call.name, "arguments": call.arguments} for call in message.tool_calls],
        "attachments": [hashlib.sha256(one.data).hexdigest() for one in message.attachments],
        "error": message.error,
        "incomplete": message.incomplete,
    }
    return {key: value for key, value in data.items() if value}
