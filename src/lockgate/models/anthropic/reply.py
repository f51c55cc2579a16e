"""Reads a Messages reply, which is a list of blocks. Streamed, each block starts nearly empty and grows."""

from __future__ import annotations

import json

from lockgate.core.model import ModelRequest
from lockgate.models.pricing import Tokens
from lockgate.models.remote.draft import CUT_OFF, Draft, DraftCall
from lockgate.models.remote.faults import Fault
from lockgate.models.remote.opaque import Layout
from lockgate.models.remote.wire import Json, count, expect, is_json, objects

_NATURAL_ENDS = ("end_turn", "tool_use", "stop_sequence")
_GROWING = ("text", "thinking", "signature", "partial_json")


class AnthropicDraft(Draft):
    """A reply's blocks so far, each with the pieces of its growing fields."""

    def __init__(self, request: ModelRequest) -> None:
        super().__init__(request)
        self._blocks: list[tuple[Json, dict[str, list[str]]]] = []
        self._unfinished: dict[str, dict[str, list[str]]] = {}
        self._usage: Json = {}

    def read(self, event: Json) -> None:
        index = str(event.get("index"))
        match expect(str, event.get("type")):
            case "message":
                self._take(event)
                self.is_whole = True
            case "message_start":
                self._take(expect(dict, event.get("message")))
            case "message_delta":
                self._take({**expect(dict, event.get("delta")), "usage": event.get("usage")})
            case "content_block_start":
                if index in self._unfinished:
                    raise Fault("malformed", "a block that began twice")
                self._unfinished[index] = self._open(expect(dict, event.get("content_block")))
            case "content_block_delta":
                if index not in self._unfinished:
                    raise Fault("malformed", "a piece of a block that had not begun, or had ended")
                self._grow(self._unfinished[index], expect(dict, event.get("delta")))
            case "content_block_stop":
                self._unfinished.pop(index, None)

    def reported(self) -> Tokens:
        usage = self._usage
        cached, written = count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
        for_an_hour = count(usage, "cache_creation", "ephemeral_1h_input_tokens")
        # Here `input_tokens` is only the part that had nothing to do with the cache.
        sent = count(usage, "input_tokens") + cached + written
        return Tokens(sent, count(usage, "output_tokens"), cached, written, for_an_hour)

    def close(self) -> None:
        layout = Layout()
        for start, pieces in self._blocks:
            block = start | {name: "".join(parts) for name, parts in pieces.items()}
            given = expect(dict, block.get("input"))
            is_unwritten = "input" in block and not given and any(pieces is left for left in self._unfinished.values())
            arguments = block.pop("partial_json", "") or (CUT_OFF if is_unwritten else json.dumps(given))
            if is_whole := is_json(arguments):
                arguments = json.dumps(json.loads(arguments), ensure_ascii=False)
            if block.get("type") == "text":
                layout.text(len(expect(str, block.get("text"))))
            elif block.get("type") == "tool_use":
                # The server closes the arguments that it cut off, which then look whole.
                is_cut = self.is_cut and is_whole and start is self._blocks[-1][0]
                id, name = expect(str, block.get("id")), expect(str, block.get("name"))
                self.calls.append(DraftCall(id, name, arguments[:-1] if is_cut else arguments))
                layout.call()
            elif is_whole and (block.get("type") != "thinking" or block.get("signature")):
                layout.keep(block | {"input": json.loads(arguments)} if "input" in block else block)
        self.kept = layout.places if any(place[0] == "kept" for place in layout.places) else None

    def _take(self, message: Json) -> None:
        self.has_reply = True
        self.model = expect(str, message.get("model")) or self.model
        self._usage |= {name: n for name, n in expect(dict, message.get("usage")).items() if n is not None}
        if reason := message.get("stop_reason"):
            self.is_whole, self.is_cut = True, reason not in _NATURAL_ENDS
        for block in objects(message.get("content")):
            self._open(block)

    def _open(self, block: Json) -> dict[str, list[str]]:
        pieces: dict[str, list[str]] = {}
        self._blocks.append((block, pieces))
        self.new_thought()
        self._grow(pieces, block)
        return pieces

    def _grow(self, pieces: dict[str, list[str]], delta: Json) -> None:
        for name in _GROWING:
            if piece := expect(str, delta.get(name)):
                pieces.setdefault(name, []).append(piece)
        self.think(delta.get("thinking") or "")
        self.say(delta.get("text") or "")
