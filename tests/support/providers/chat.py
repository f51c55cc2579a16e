"""Chat Completions, as strict as OpenAI about calls, and as a chat template about the order of speakers."""

import json
import re

from openai.types.chat import completion_create_params as params

from support.chat_server import Reply
from support.providers.server import USAGE, ProviderServer, require, require_type

_USAGE = {
    "prompt_tokens": USAGE["input"],
    "completion_tokens": USAGE["output"],
    "prompt_tokens_details": {"cached_tokens": USAGE["cached"], "cache_write_tokens": USAGE["written"]},
}


def _is_object(text):
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False


class CompletionsServer(ProviderServer):
    path = "/v1/chat/completions"
    overloaded = b'data: {"error": {"message": "Overloaded"}}\n\n'

    def read(self, body):
        # Reasoning is an addition of other servers, which the SDK's types lack.
        plain = [{name: v for name, v in m.items() if not name.startswith("reasoning")} for m in body["messages"]]
        hint = (
            params.CompletionCreateParamsStreaming if body.get("stream") else params.CompletionCreateParamsNonStreaming
        )
        require_type(body | {"messages": plain}, hint)
        require(body.get("tools") or "tool_choice" not in body, "'tool_choice' is only allowed with 'tools'.")
        if body.get("tool_choice") == "required":
            require(self.can_be_forced, "This model does not support that tool_choice.")
            yield "must call", True
        yield from (("tool", tool["function"]["name"]) for tool in body.get("tools", ()))
        waiting, before = [], None
        for message in body["messages"]:
            role = message["role"]
            require(message["content"] is not None, "Content must not be null.")
            if role == "tool":
                require(message["tool_call_id"] in waiting, "A tool message must answer a preceding call.")
                waiting.remove(message["tool_call_id"])
                yield "result", message["content"]
            else:
                require(not waiting, "Each call must be followed by its tool message.")
                require(role != before and (role != "system" or before is None), "Roles must alternate.")
                require(role != "assistant" or before in ("user", "tool"), "The user must speak first.")
                require(message["content"] or message.get("tool_calls"), "A message must have content or calls.")
                waiting = [call["id"] for call in message.get("tool_calls", ())]
                require(len(set(waiting)) == len(waiting), "Duplicate tool call ids.")
                yield from self._message(message)
            before = role
        require(not waiting and before in ("user", "tool"), "The last message must be the user's or a tool's.")

    def _message(self, message):
        for detail in message.get("reasoning_details", ()):
            require(detail["data"] in self.signatures, "Invalid signature.")
            yield "signed", (message["reasoning_content"], detail["data"])
        content = message["content"]
        for part in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            if part["type"] != "text":
                yield "file", part["image_url"]["url"] if "image_url" in part else part["file"]["file_data"]
            elif part["text"]:
                yield message["role"], part["text"]
        for call in message.get("tool_calls", ()):
            name, arguments = call["function"]["name"], call["function"]["arguments"]
            require(0 < len(call["id"]) <= 40, "A call's id must have from 1 to 40 characters.")
            require(re.fullmatch(r"[a-zA-Z0-9_-]+", name) and _is_object(arguments), "Invalid function call.")
            yield "call", (name, json.loads(arguments))

    def whole(self, say, body):
        return self._reply(say).render(body).body

    def events(self, say, body):
        events = self._reply(say).render(body).events
        deltas = [
            event["choices"][0]["delta"] if isinstance(event, dict) and event["choices"] else {} for event in events
        ]
        end = max((n for n, delta in enumerate(deltas) if delta.get("content")), default=0) + 1
        return events[:end], events[end:]

    def _reply(self, say):
        functions = [{"name": name, "arguments": arguments} for name, arguments in say.calls]
        calls = [{"id": self.new_id("functions.f:"), "type": "function", "function": f} for f in functions]
        fields = {}
        if say.thought:
            sealed = {"type": "reasoning.encrypted", "data": self.sign()}
            fields = {"reasoning_content": say.thought, "reasoning_details": [sealed]}
        return Reply(say.text or None, calls, "length" if say.cut else None, fields, _USAGE)


class AzureCompletionsServer(CompletionsServer):
    path = "/openai/v1/chat/completions"
