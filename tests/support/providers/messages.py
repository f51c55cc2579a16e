"""Anthropic's Messages protocol."""

import json
import re

from anthropic.types import message_create_params as params

from support.providers.responses import event
from support.providers.server import USAGE, ProviderServer, pieces, require, require_type

_USAGE = {
    "input_tokens": USAGE["input"] - USAGE["cached"] - USAGE["written"],
    "cache_read_input_tokens": USAGE["cached"],
    "cache_creation_input_tokens": USAGE["written"],
    "output_tokens": USAGE["output"],
}


def _closed(arguments):
    """In a plain reply, arguments that were cut off come as an object all the same."""
    try:
        return json.loads(arguments)
    except ValueError:
        return {}


class MessagesServer(ProviderServer):
    path = "/v1/messages"
    overloaded = event("error", error={"type": "overloaded_error", "message": "Overloaded"})

    def read(self, body):
        require("anthropic-version" in self.requests[-1].headers, "anthropic-version: header is required")
        hint = params.MessageCreateParamsStreaming if body.get("stream") else params.MessageCreateParamsNonStreaming
        require_type(body, hint)
        budget = body.get("thinking", {}).get("budget_tokens", 0)
        require(body["max_tokens"] > budget, "`max_tokens` must be greater than `budget_tokens`.")
        if body.get("tool_choice", {}).get("type") == "any":
            require(body.get("tools") and self.can_be_forced and not budget, "tool_choice may not force tool use.")
            yield "must call", True
        yield from (("tool", tool["name"]) for tool in body.get("tools", ()))
        yield from (("system", block["text"]) for block in body.get("system", ()))
        messages, waiting, ids = body["messages"], [], []
        require([m["role"] for m in messages] == ["user", "assistant"] * (len(messages) // 2) + ["user"], "Bad roles.")
        for message in messages:
            blocks = message["content"]
            require(blocks, "All messages must have non-empty content.")
            results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
            first = [block.get("tool_use_id") for block in blocks[: len(waiting)]]
            require(first == results == waiting, "Each tool_use needs its tool_result, first in the next message.")
            waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
            ids += waiting
            for block in blocks:
                yield self._block(message["role"], block)
        require(len(set(ids)) == len(ids), "tool_use ids must be unique.")

    def _block(self, role, block):
        match block["type"]:
            case "text":
                require(block["text"].strip(), "Text content blocks must contain non-whitespace text.")
                return role, block["text"]
            case "thinking":
                require(block["signature"] in self.signatures, "Invalid `signature` in `thinking` block.")
                return "signed", (block["thinking"], block["signature"])
            case "tool_use":
                require(re.fullmatch(r"[a-zA-Z0-9_-]+", block["id"]) and block["name"], "Invalid tool_use.")
                return "call", (block["name"], block["input"])
            case "tool_result":
                require(block["content"] or not block["is_error"], "Content cannot be empty if `is_error` is true.")
                return "result", block["content"]
            case "image" | "document":
                return "file", f"data:{block['source']['media_type']};base64,{block['source']['data']}"
        return block["type"], block

    def whole(self, say, body):
        content = [{"type": "thinking", "thinking": say.thought, "signature": self.sign()}] if say.thought else []
        content += [{"type": "text", "text": say.text}] if say.text else []
        for name, arguments in say.calls:
            content.append({"type": "tool_use", "id": self.new_id("toolu_"), "name": name, "input": _closed(arguments)})
        reason = "max_tokens" if say.cut else "tool_use" if say.calls else "end_turn"
        message = {"type": "message", "id": "msg_1", "role": "assistant", "model": body["model"]}
        return message | {"content": content, "stop_reason": reason, "usage": _USAGE}

    def events(self, say, body):
        message, arguments = self.whole(say, body), iter(arguments for _, arguments in say.calls)
        opening = message | {"content": [], "stop_reason": None, "usage": _USAGE | {"output_tokens": 1}}
        head, rest = [event("message_start", message=opening), event("ping")], []
        for index, block in enumerate(message["content"]):
            kind = block["type"]
            if kind == "tool_use":
                start = block | {"input": {}}
                deltas = [{"type": "input_json_delta", "partial_json": p} for p in ["", *pieces(next(arguments))]]
            else:
                start = dict.fromkeys(block, "") | {"type": kind}
                deltas = [{"type": f"{kind}_delta", kind: piece} for piece in pieces(block[kind])]
                deltas += [{"type": "signature_delta", "signature": block["signature"]}] if "signature" in block else []
            (rest if kind == "tool_use" else head).extend(
                [
                    event("content_block_start", index=index, content_block=start),
                    *(event("content_block_delta", index=index, delta=delta) for delta in deltas),
                    event("content_block_stop", index=index),
                ]
            )
        usage = {"input_tokens": None, "output_tokens": USAGE["output"]}
        rest.append(event("message_delta", delta={"stop_reason": message["stop_reason"]}, usage=usage))
        return head, [*rest, event("message_stop")]
