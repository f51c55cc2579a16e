"""The models that speak Responses, and the requests that they send."""

from __future__ import annotations

from collections.abc import Iterator

from lockgate.core.attachments import Attachment
from lockgate.core.model import ModelRequest, ToolSpec
from lockgate.models.remote.draft import PARAGRAPH
from lockgate.models.remote.endpoint import Endpoint
from lockgate.models.remote.history import History, Turn
from lockgate.models.remote.opaque import Layout
from lockgate.models.remote.posting import OpenAIModel
from lockgate.models.remote.services import AZURE, OPENAI
from lockgate.models.remote.wire import Json
from lockgate.models.responses.reply import LAST_EVENTS, ResponsesDraft


class OpenAIResponses(OpenAIModel):
    """A model at OpenAI, over its Responses protocol, which lets a model both reason and use tools.

    OpenAI is asked to store nothing. The arguments and the variables are those of `OpenAIChat`.
    """

    _provider, _service, _api = "openai", OPENAI, "Responses"
    _path, _last_events, _draft = "/responses", LAST_EVENTS, ResponsesDraft

    def _body(self, history: History, request: ModelRequest, endpoint: Endpoint) -> Json:
        tools = [*map(_tool, request.tools), *self._hosted_tools]
        fields = self._fields(bool(tools), max_tokens="max_output_tokens")
        if effort := fields.pop("reasoning_effort", None):
            fields["reasoning"] = {"effort": effort, **(fields.get("reasoning") or {})}
        return {
            "model": self._model,
            "instructions": history.system or None,
            "input": [item for turn in history.turns for item in _items(turn)],
            "tools": tools or None,
            "tool_choice": "required" if request.must_call else None,
            "stream": request.streams or None,
            "store": False,
            # OpenAI sends it unasked. Other servers must be asked, and refuse that of a model that does not reason.
            "include": ["reasoning.encrypted_content"] if fields.get("reasoning") else None,
        } | fields


class AzureResponses(OpenAIResponses):
    """A deployment on Azure OpenAI, over the Responses protocol. The variables are those of `AzureChat`."""

    _provider, _service = "azure", AZURE


def _items(turn: Turn) -> Iterator[Json]:
    if turn.role != "assistant":
        words = [{"type": "input_text", "text": turn.text}] if turn.text else []
        yield {"role": turn.role, "content": [*map(_file, turn.files), *words]}
        return
    blocks = Layout(turn.kept or []).filled(turn.text, turn.calls)
    while blocks[-1][1].get("type") == "reasoning":  # It is refused without the item that it led to.
        blocks.pop()
    for kind, fields, value in blocks:
        if kind == "call":
            yield {
                **fields,
                "type": "function_call",
                "call_id": value.id,
                "name": value.name,
                "arguments": value.arguments,
            }
        else:
            yield _said(value.removeprefix(PARAGRAPH), fields) if kind == "text" else fields
    yield from ({"type": "function_call_output", "call_id": call.id, "output": call.result} for call in turn.calls)


def _said(text: str, fields: Json) -> Json:
    if "id" not in fields:
        return {**fields, "role": "assistant", "content": text}
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {**fields, "type": "message", "role": "assistant", "status": "completed", "content": content}


def _file(file: Attachment) -> Json:
    if file.is_image:
        return {"type": "input_image", "image_url": file.data_url, "detail": "auto"}
    return {"type": "input_file", "filename": file.pdf_name, "file_data": file.data_url}


def _tool(spec: ToolSpec) -> Json:
    # Left to itself, this API makes a schema strict, and so every optional argument required.
    described = {"name": spec.name, "description": spec.description, "parameters": spec.parameters}
    return {"type": "function", **described, "strict": False}
