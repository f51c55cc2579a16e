"""The models that speak Chat Completions, and the requests that they send."""

from __future__ import annotations

from collections.abc import Iterator

from lockgate.core.attachments import Attachment
from lockgate.core.model import ModelRequest, ToolSpec
from lockgate.models.chat.reply import END_OF_STREAM, ChatDraft
from lockgate.models.remote.endpoint import Endpoint
from lockgate.models.remote.history import Call, History, Turn
from lockgate.models.remote.posting import OpenAIModel
from lockgate.models.remote.services import AZURE, OLLAMA, OPENAI
from lockgate.models.remote.wire import Json


class OpenAIChat(OpenAIModel):
    """A model at OpenAI, or on any server that speaks its Chat Completions protocol.

    Args:
        name: The model, as its provider calls it.
        api_key: This model's key, or a function that gives one before each call. The default is OPENAI_API_KEY,
            which is not sent to a different server that `base_url` names.
        base_url: The root of the API, which usually ends in /v1. The default is OPENAI_BASE_URL, else OpenAI's.
        max_retries: Further tries after a failed connection, a 408, a 409, a 429 or a 5xx.
        headers: More headers for each request.
        extra_body: Settings whose names cannot be keywords.
        settings: Fields of each request, such as `temperature` or `max_tokens`. None leaves one out.
    """

    _provider, _service, _api = "openai", OPENAI, "Chat Completions"
    _path, _last_events, _draft = "/chat/completions", (END_OF_STREAM,), ChatDraft

    def _body(self, history: History, request: ModelRequest, endpoint: Endpoint) -> Json:
        tools = [*map(_tool, request.tools), *self._hosted_tools]
        # OpenAI's reasoning models refuse the old name, and some other servers ignore the new one.
        fields = self._fields(bool(tools), max_tokens="max_completion_tokens" if endpoint.is_own else "max_tokens")
        options = fields.pop("stream_options", {"include_usage": True})
        system = [{"role": "system", "content": history.system}] if history.system else []
        return {
            "model": self._model,
            "messages": system + [message for turn in history.turns for message in _messages(turn)],
            "tools": tools or None,
            "tool_choice": "required" if request.must_call else None,
            **({"stream": True, "stream_options": options} if request.streams else {}),
        } | fields


class OllamaChat(OpenAIChat):
    """A model on an Ollama server. `base_url` defaults to OLLAMA_HOST; OPENAI_API_KEY is never sent."""

    _provider, _service = "ollama", OLLAMA


class AzureChat(OpenAIChat):
    """A deployment on Azure OpenAI, by its name.

    `base_url` defaults to AZURE_OPENAI_ENDPOINT and `api_key` to AZURE_OPENAI_API_KEY. For Entra ID, give a
    token provider as `api_key`.
    """

    _provider, _service = "azure", AZURE


def _messages(turn: Turn) -> Iterator[Json]:
    # Content is "" rather than null beside tool calls, because some servers refuse null.
    message: Json = {**(turn.kept or {}), "role": turn.role, "content": turn.text}
    if turn.files:
        message["content"] = [*map(_file, turn.files), *([{"type": "text", "text": turn.text}] if turn.text else [])]
    if turn.calls:
        message["tool_calls"] = list(map(_call, turn.calls))
    yield message
    yield from ({"role": "tool", "content": call.result, "tool_call_id": call.id} for call in turn.calls)


def _call(call: Call) -> Json:
    function = {"name": call.name, "arguments": call.arguments}
    return {**(call.kept or {}), "id": call.id, "type": "function", "function": function}


def _file(file: Attachment) -> Json:
    if file.is_image:
        return {"type": "image_url", "image_url": {"url": file.data_url}}
    return {"type": "file", "file": {"filename": file.pdf_name, "file_data": file.data_url}}


def _tool(spec: ToolSpec) -> Json:
    function = {"name": spec.name, "description": spec.description, "parameters": spec.parameters}
    return {"type": "function", "function": function}
