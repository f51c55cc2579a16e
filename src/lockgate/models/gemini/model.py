"""Gemini, and the requests that it is sent."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

from lockgate.core.extras import needs_extra
from lockgate.core.model import ModelRequest, ToolSpec
from lockgate.models.gemini.reply import SIGNATURE, GeminiDraft
from lockgate.models.remote.endpoint import Endpoint
from lockgate.models.remote.history import Call, History, Turn
from lockgate.models.remote.model import Documents, RemoteModel
from lockgate.models.remote.services import GEMINI
from lockgate.models.remote.wire import Json, encode

if TYPE_CHECKING:
    from lockgate.models.gemini.client import GeminiClient

# Gemini refuses a call that it has not signed, unless this stands in the signature's place.
_UNSIGNED = "skip_thought_signature_validator"


class GeminiChat(RemoteModel):
    """A model of the Gemini API. It needs the extra `gemini`.

    The variables are GEMINI_API_KEY, else GOOGLE_API_KEY, and GOOGLE_GEMINI_BASE_URL. The arguments are those of
    `OpenAIChat`, and the settings are the fields of the SDK's `GenerateContentConfig`.
    """

    _provider, _service, _api, _draft = "gemini", GEMINI, "Gemini", GeminiDraft

    def _body(self, history: History, request: ModelRequest, endpoint: Endpoint) -> Json:
        declared = [{"function_declarations": list(map(_tool, request.tools))}] if request.tools else []
        tools = declared + self._hosted_tools
        config = {
            "system_instruction": history.system or None,
            "tools": tools or None,
            "tool_config": {"function_calling_config": {"mode": "ANY"}} if request.must_call else None,
        } | self._fields(bool(tools), max_tokens="max_output_tokens", stop="stop_sequences")
        contents = [content for turn in history.turns for content in _contents(turn)]
        return {"model": self._model, "contents": contents, "config": config, "stream": request.streams}

    def _connect(self, endpoint: Endpoint) -> GeminiClient:
        with needs_extra("gemini", self.name):
            from lockgate.models.gemini.client import GeminiClient
        return GeminiClient(endpoint)

    def _exchange(self, client: GeminiClient, endpoint: Endpoint, body: Json) -> Documents:
        return client.generate(endpoint, **json.loads(encode(body)))


def _contents(turn: Turn) -> Iterator[Json]:
    if turn.role != "assistant":
        files = [{"inlineData": {"mimeType": file.media_type, "data": file.base64}} for file in turn.files]
        yield {"role": "user", "parts": [*files, *([{"text": turn.text}] if turn.text else [])]}
        return
    words = [{"text": turn.text, **(turn.kept or {})}] if turn.text else []
    calls = list(map(_call, turn.calls))
    if calls:  # Of calls made together, only the first is signed.
        calls[0].setdefault(SIGNATURE, _UNSIGNED)
    yield {"role": "model", "parts": words + calls}
    if calls:
        yield {"role": "user", "parts": list(map(_result, turn.calls))}


def _call(call: Call) -> Json:
    signed = {SIGNATURE: call.kept[SIGNATURE]} if SIGNATURE in (call.kept or ()) else {}
    return {"functionCall": {**_named(call), "args": json.loads(call.arguments)}, **signed}


def _result(call: Call) -> Json:
    return {"functionResponse": {**_named(call), "response": {"error" if call.failed else "output": call.result}}}


def _named(call: Call) -> Json:
    """Results go by their order. An id goes back only if Gemini gave it."""
    return {"name": call.name} | ({"id": call.kept["id"]} if "id" in (call.kept or ()) else {})


def _tool(spec: ToolSpec) -> Json:
    # `parameters` would take only a subset of JSON Schema, without references.
    return {"name": spec.name, "description": spec.description, "parameters_json_schema": spec.parameters}
