"""Lockgate's values as the server's JSON. Messages take the form that LangGraph's clients know."""

from __future__ import annotations

import base64
import dataclasses
import json
from collections import deque
from collections.abc import Mapping
from datetime import UTC, date, datetime, time
from enum import Enum
from typing import Any

import orjson
from pydantic import BaseModel

from lockgate.core.attachments import Attachment
from lockgate.core.messages import Message, ToolCall
from lockgate.core.requests import Request
from lockgate.graph.messages import RemoveMessage

_TYPES = {"system": "system", "user": "human", "assistant": "ai", "tool": "tool"}
_OPTIONS = orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_NON_STR_KEYS


def to_json(value: object) -> bytes:
    """Any value that a graph may hold or stream."""
    try:
        return orjson.dumps(value, _plain, _OPTIONS)
    except TypeError:  # The quick encoder takes no huge numbers, half characters or tuples as keys.
        return json.dumps(_keyed_by_text(value), separators=(",", ":")).encode()


def as_plain(value: object) -> Any:
    """A value as a client would read it from its JSON."""
    return orjson.loads(to_json(value))


def moment(time: float) -> str:
    """A time as ISO 8601 text."""
    return datetime.fromtimestamp(time, UTC).isoformat()


def message(m: Message) -> dict[str, Any]:
    """A message. What only its provider should get back is left out."""
    marks = {"reasoning_content": m.reasoning, "incomplete": m.incomplete}
    shape: dict[str, Any] = {
        "type": _TYPES[m.role],
        "content": [{"type": "text", "text": m.content}, *m.attachments] if m.attachments else m.content,
        "id": m.id,
        "name": m.name,
        "additional_kwargs": {key: value for key, value in marks.items() if value},
        "response_metadata": {},
    }
    if m.role == "assistant":
        shape |= {"tool_calls": m.tool_calls, "invalid_tool_calls": [], "usage_metadata": None}
    elif m.role == "tool":
        shape |= {"tool_call_id": m.tool_call_id, "status": "error" if m.error else "success"}
    return shape


def request(r: Request) -> dict[str, Any]:
    """Something that a run waits for."""
    fields = {field.name: getattr(r, field.name) for field in dataclasses.fields(r) if field.name != "thread"}
    return fields | {"thread_id": r.thread, "owner": r.owner.id}


def _plain(value: Any) -> Any:
    match value:
        case Message():
            return message(value)
        case Request():
            return request(value)
        case ToolCall():
            return {"name": value.name, "args": value.args, "id": value.id, "type": "tool_call"}
        case RemoveMessage():
            return {"type": "remove", "id": value.id, "content": ""}
        case Attachment() if value.is_image:
            return {"type": "image_url", "image_url": {"url": value.data_url}}
        case Attachment():
            return {"type": "file", "base64": value.base64, "mime_type": value.media_type, "filename": value.name}
        case BaseModel():
            return dict(value)
        case BaseException():
            return {"error": type(value).__name__, "message": str(value)}
        case bytes() | bytearray():
            return base64.b64encode(value).decode()
        case Mapping():
            return dict(value)
        case tuple() if hasattr(value, "_asdict"):
            return value._asdict()
        case tuple() | set() | frozenset() | deque():
            return list(value)
        case Enum():
            return value.value
        case date() | time():
            return value.isoformat()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return str(value)


def _keyed_by_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _keyed_by_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_keyed_by_text(item) for item in value]
    if isinstance(value, float):
        return orjson.loads(orjson.dumps(value))  # JSON has no NaN, and both encoders must agree on what stands for it.
    return value if isinstance(value, str | int | None) else _keyed_by_text(_plain(value))
