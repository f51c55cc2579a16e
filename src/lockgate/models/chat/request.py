"""Builds the body of a request, in the form that the strictest servers accept."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from lockgate.core.errors import UsageError
from lockgate.core.messages import Message, ToolCall
from lockgate.core.model import ModelRequest, ToolSpec

_RESERVED = {
    "model": "Give the model's name as the first argument.",
    "messages": "They come from the run.",
    "tools": "Give tools to the agent, so that they pass the gate.",
    "functions": "Give tools to the agent, so that they pass the gate.",
    "web_search_options": "A provider's own search would bypass the gate. Give the agent a search tool.",
    "stream": "Use the agent's stream method.",
    "n": "A run takes one reply at a time.",
    "timeout": "Use Limits(model_timeout=...).",
}
_NEED_TOOLS = ("tool_choice", "parallel_tool_calls")


def checked_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A private copy of `settings`, if they can all be fields of a request."""
    for name in settings:
        if name in _RESERVED:
            raise UsageError(f"{name!r} is not a model setting. {_RESERVED[name]}")
    try:
        return dict(json.loads(json.dumps(dict(settings), allow_nan=False)))
    except (TypeError, ValueError) as error:
        raise UsageError(f"A model's settings must be JSON values: {error}.") from None


def build_body(model: str, request: ModelRequest, settings: Mapping[str, Any], *, for_openai: bool) -> dict[str, Any]:
    """The fields of one request. A setting of None leaves its field out."""
    body: dict[str, Any] = {"model": model, "messages": [_message(m) for m in request.messages]}
    if request.tools:
        body["tools"] = [_tool(spec) for spec in request.tools]
    if request.on_text is not None:
        body |= {"stream": True, "stream_options": settings.get("stream_options", {"include_usage": True})}
    unfit = ("stream_options",) if request.tools else ("stream_options", *_NEED_TOOLS)
    body |= {name: value for name, value in settings.items() if name not in unfit}
    # OpenAI's reasoning models refuse the old name, and some other servers ignore the new one.
    if for_openai and "max_tokens" in body:
        body.setdefault("max_completion_tokens", body.pop("max_tokens"))
    return {name: value for name, value in body.items() if value is not None}


def encode(value: object) -> str:
    """Compact JSON that any server can decode."""
    return mend(json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=dict))


def mend(text: str) -> str:
    """Join split surrogate pairs, and replace lone surrogates, which UTF-8 cannot carry."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _message(message: Message) -> dict[str, Any]:
    # Content is "" rather than null beside tool calls, because some servers refuse null.
    fields: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.tool_calls:
        fields["tool_calls"] = [_call(call) for call in message.tool_calls]
    if message.role == "tool":
        fields["tool_call_id"] = message.tool_call_id
    return _opaque(message.extra) | fields


def _call(call: ToolCall) -> dict[str, Any]:
    function = {"name": call.name or "unnamed", "arguments": _arguments(call)}
    return _opaque(call.extra) | {"id": call.id, "type": "function", "function": function}


def _arguments(call: ToolCall) -> str:
    """Servers parse old arguments to render the prompt, and refuse the request if any are broken."""
    args = call.args
    if not args:
        return "{}"
    plain = json.dumps(args, ensure_ascii=False)
    return call.arguments if mend(plain) == plain else mend(plain)


def _tool(spec: ToolSpec) -> dict[str, Any]:
    function = {"name": spec.name, "description": spec.description, "parameters": spec.parameters}
    return {"type": "function", "function": function}


def _opaque(extra: str | None) -> dict[str, Any]:
    return dict(json.loads(extra)) if extra else {}
