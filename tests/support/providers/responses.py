"""OpenAI's Responses protocol, with nothing stored."""

import json
import re

from openai.types.responses import response_create_params as params

from support.providers.server import USAGE, ProviderServer, pieces, require, require_type

_USAGE = {
    "input_tokens": USAGE["input"],
    "input_tokens_details": {"cached_tokens": USAGE["cached"], "cache_write_tokens": USAGE["written"]},
    "output_tokens": USAGE["output"],
    "output_tokens_details": {"reasoning_tokens": 30},
    "total_tokens": USAGE["input"] + USAGE["output"],
}


def event(kind, **fields):
    """One event of a stream that names its events."""
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()


class ResponsesServer(ProviderServer):
    path = "/v1/responses"
    overloaded = event("response.failed", response={"status": "failed", "error": {"message": "Overloaded"}})

    def read(self, body):
        hint = params.ResponseCreateParamsStreaming if body.get("stream") else params.ResponseCreateParamsNonStreaming
        require_type(body, hint)
        if body.get("tool_choice") == "required":
            require(body.get("tools") and self.can_be_forced, "Unsupported value: 'tool_choice'.")
            yield "must call", True
        yield from (("tool", tool.get("name", tool["type"])) for tool in body.get("tools", ()))
        if "instructions" in body:
            yield "system", body["instructions"]
        items = body["input"]
        calls, outputs = (
            [i["call_id"] for i in items if i.get("type") == f"function_call{e}"] for e in ("", "_output")
        )
        require(sorted(set(calls)) == sorted(outputs), "Each function call needs one output.")
        for before, item, after in zip([{}, *items], items, [*items[1:], {}], strict=False):
            if item.get("type") == "reasoning":
                require(
                    item.get("encrypted_content") in self.signatures, "The encrypted content could not be verified."
                )
                require("id" in after, "An item of type 'reasoning' was provided without its required following item.")
                yield "signed", (item["summary"][0]["text"], item["encrypted_content"])
            else:
                require("id" not in item or "id" in before, "An item was provided without its 'reasoning' item.")
                yield from self._item(item)

    def _item(self, item):
        if item.get("type") == "function_call":
            require(0 < len(item["call_id"]) <= 64 and re.fullmatch(r"[a-zA-Z0-9_-]+", item["name"]), "Invalid call.")
            yield "call", (item["name"], json.loads(item["arguments"]))
        elif item.get("type") == "function_call_output":
            yield "result", item["output"]
        elif isinstance(item["content"], str):
            yield item["role"], item["content"]
        else:
            for part in item["content"]:
                require((item["role"] == "assistant") == (part["type"] == "output_text"), "Invalid content type.")
                require(part["type"] != "input_file" or part["filename"].endswith(".pdf"), "Unsupported file type.")
                file = part.get("image_url") or part.get("file_data")
                yield ("file", file) if file else (item["role"], part["text"])

    def whole(self, say, body):
        output = []
        if say.thought:
            summary = [{"type": "summary_text", "text": say.thought}]
            output.append({"type": "reasoning", "id": self.new_id("rs_"), "summary": summary})
            output[0]["encrypted_content"] = self.sign()
        if say.text:
            content = [{"type": "output_text", "text": say.text, "annotations": []}]
            said = {"role": "assistant", "status": "completed", "content": content}
            output.append({"type": "message", "id": self.new_id("msg_"), **said})
        for name, arguments in say.calls:
            ids = {"id": self.new_id("fc_"), "call_id": self.new_id("call_x")}
            output.append({"type": "function_call", **ids, "name": name, "arguments": arguments})
        status = "incomplete" if say.cut else "completed"
        return {"object": "response", "model": body["model"], "status": status, "output": output, "usage": _USAGE}

    def events(self, say, body):
        response = self.whole(say, body)
        head = [event("response.created", response={"status": "in_progress", "output": []})]
        head += [event("response.reasoning_summary_text.delta", delta=piece) for piece in pieces(say.thought)]
        head += [event("response.output_text.delta", delta=piece) for piece in pieces(say.text)]
        rest = [event("response.output_item.done", item=item) for item in response["output"]]
        return head, [*rest, event(f"response.{response['status']}", response=response)]


class AzureResponsesServer(ResponsesServer):
    path = "/openai/v1/responses"
