"""The Gemini API's generateContent protocol."""

import base64
import json

from google.genai import types

from support.providers.server import USAGE, ProviderServer, pieces, require

_USAGE = {
    "promptTokenCount": USAGE["input"],
    "cachedContentTokenCount": USAGE["cached"],
    "candidatesTokenCount": USAGE["output"] - 30,
    "thoughtsTokenCount": 30,
}


def candidate(*parts, **fields):
    """A reply, or one event of it."""
    return {"candidates": [{"content": {"role": "model", "parts": list(parts)}, **fields}]}


class GeminiServer(ProviderServer):
    path = "/v1beta/models/"
    key_header = "x-goog-api-key"
    overloaded = b'data: {"error": {"code": 503, "message": "Overloaded", "status": "UNAVAILABLE"}}\n\n'

    def __init__(self):
        super().__init__()
        self._thoughts = {}

    def is_streamed(self, request):
        return ":streamGenerateContent?" in request.path and "alt=sse" in request.path

    def read(self, body):
        tools = [types.Tool.model_validate(tool) for tool in body.get("tools", ())]
        if "toolConfig" in body:
            require(tools and self.can_be_forced, "Function calling config is set without function_declarations.")
            yield "must call", body["toolConfig"]["functionCallingConfig"]["mode"] == "ANY"
        yield from (("tool", function.name) for tool in tools for function in tool.function_declarations or ())
        yield from (("system", part["text"]) for part in body.get("systemInstruction", {}).get("parts", ()))
        contents, waiting, before = [types.Content.model_validate(content) for content in body["contents"]], [], None
        for content in contents:
            require(content.role in ("user", "model") and content.parts, "contents.parts must not be empty.")
            answered = [part.function_response.name for part in content.parts if part.function_response]
            require(answered == waiting, "There must be as many function response parts as function call parts.")
            calls = [part for part in content.parts if part.function_call]
            require(not calls or before == "user", "A function call turn must come right after a user turn.")
            require(not calls or calls[0].thought_signature, "Function call is missing a thought_signature.")
            waiting, before = [part.function_call.name for part in calls], content.role
            yield from self._signatures(content.parts)
            yield from (self._part(content.role, part) for part in content.parts)
        require(before == "user", "Please ensure that requests end with a user role.")

    def _signatures(self, parts):
        for signature in (base64.urlsafe_b64encode(p.thought_signature).decode() for p in parts if p.thought_signature):
            if signature != "skip_thought_signature_validator":
                require(signature in self.signatures, "Corrupted thought signature.")
                yield "signed", (self._thoughts[signature], signature)

    def _part(self, role, part):
        if call := part.function_call:
            return "call", (call.name, call.args)
        if result := part.function_response:
            return "result", next(iter(result.response.values()))
        if file := part.inline_data:
            return "file", f"data:{file.mime_type};base64,{base64.b64encode(file.data).decode()}"
        require(part.text, "The request must have a text parameter.")
        return "assistant" if role == "model" else role, part.text

    def whole(self, say, body):
        parts = [{"text": say.thought, "thought": True}] * bool(say.thought) + [{"text": say.text}] * bool(say.text)
        return self._last(say, parts)

    def events(self, say, body):
        parts = [{"text": piece, "thought": True} for piece in pieces(say.thought)]
        parts += [{"text": piece} for piece in pieces(say.text)]
        return list(map(candidate, parts)) or [candidate()], [self._last(say, [])]

    def _last(self, say, parts):
        calls, ending = [], {"finishReason": "MAX_TOKENS" if say.cut else "STOP"}
        for name, arguments in say.calls:
            try:
                calls.append({"functionCall": {"name": name, "args": json.loads(arguments)}})
            except ValueError:
                complaint = f"Malformed function call: print(default_api.{name}({arguments}"
                ending = {"finishReason": "MALFORMED_FUNCTION_CALL", "finishMessage": complaint}
        signed = calls or [{"text": ""}]
        if say.thought:
            signed[0]["thoughtSignature"] = self.sign()
            self._thoughts[self.signatures[-1]] = say.thought
        return candidate(*parts, *signed, **ending) | {"usageMetadata": _USAGE}
