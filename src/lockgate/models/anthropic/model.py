"""Claude, and the requests that it is sent."""

from __future__ import annotations

import json
from collections.abc import Iterator

from lockgate.core.attachments import Attachment
from lockgate.core.model import ModelRequest, ToolSpec
from lockgate.models.anthropic.reply import AnthropicDraft
from lockgate.models.remote.endpoint import Endpoint
from lockgate.models.remote.history import Call, History, Turn
from lockgate.models.remote.opaque import Layout
from lockgate.models.remote.posting import AnthropicModel
from lockgate.models.remote.services import ANTHROPIC
from lockgate.models.remote.wire import Json, count

_MAX_TOKENS = 16_384


class AnthropicChat(AnthropicModel):
    """A model at Anthropic, or on any server that speaks its Messages protocol. It needs the extra `anthropic`.

    The variables are ANTHROPIC_API_KEY and ANTHROPIC_BASE_URL, and the arguments are those of `OpenAIChat`.
    Anthropic is asked to cache the prompt, unless `cache_control=None`.
    """

    _provider, _service, _api = "anthropic", ANTHROPIC, "Messages"
    _path, _last_events, _draft = "/v1/messages", ("message_stop",), AnthropicDraft
    _call_ids = r"[A-Za-z0-9_-]{1,64}"

    def _body(self, history: History, request: ModelRequest, endpoint: Endpoint) -> Json:
        tools = [*map(_tool, request.tools), *self._hosted_tools]
        fields = self._fields(bool(tools), stop="stop_sequences")
        # The top-level mark follows the conversation's end. That on the instructions serves new threads too.
        cache = fields.setdefault("cache_control", {"type": "ephemeral"} if endpoint.is_own else None)
        system = {"type": "text", "text": history.system} | ({"cache_control": cache} if cache else {})
        budget = count(fields, "thinking", "budget_tokens")
        return {
            "model": self._model,
            "max_tokens": _MAX_TOKENS + budget,
            "system": [system] if history.system else None,
            "messages": _messages(history),
            "tools": tools or None,
            "tool_choice": {"type": "any"} if request.must_call and not budget else None,
            "stream": request.streams or None,
        } | fields


def _messages(history: History) -> list[Json]:
    messages: list[Json] = []
    for turn in history.turns:
        if turn.role == "assistant":
            messages.append({"role": "assistant", "content": list(_said(turn))})
        blocks = list(map(_result, turn.calls) if turn.role == "assistant" else _given(turn))
        if blocks and messages and messages[-1]["role"] == "user":
            messages[-1]["content"] += blocks
        elif blocks:
            messages.append({"role": "user", "content": blocks})
    return messages


def _said(turn: Turn) -> Iterator[Json]:
    for kind, fields, value in Layout(turn.kept or []).filled(turn.text, turn.calls):
        if kind == "call":
            yield {"type": "tool_use", "id": value.id, "name": value.name, "input": json.loads(value.arguments)}
        else:
            yield {"type": "text", "text": value} if kind == "text" else fields


def _given(turn: Turn) -> Iterator[Json]:
    yield from map(_file, turn.files)
    if turn.text:
        yield {"type": "text", "text": turn.text}


def _result(call: Call) -> Json:
    return {"type": "tool_result", "tool_use_id": call.id, "content": call.result, "is_error": call.failed}


def _file(file: Attachment) -> Json:
    source = {"type": "base64", "media_type": file.media_type, "data": file.base64}
    if file.is_image:
        return {"type": "image", "source": source}
    return {"type": "document", "source": source, "title": file.pdf_name}


def _tool(spec: ToolSpec) -> Json:
    return {"name": spec.name, "description": spec.description, "input_schema": {"type": "object", **spec.parameters}}
