"""Reads a Chat Completions reply, as any of the servers that speak it may write one."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from lockgate.core.model import ModelRequest
from lockgate.models.pricing import Tokens
from lockgate.models.remote.draft import Draft, DraftCall
from lockgate.models.remote.faults import Fault
from lockgate.models.remote.wire import Json, count, expect, is_json, objects

END_OF_STREAM = "[DONE]"

# Other unknown fields describe the response. Servers refuse some of those in a request.
_OPAQUE = re.compile("reasoning|thinking|thought|signature|extra_content|provider_specific")
_REASONING = ("reasoning_content", "reasoning", "reasoning_text", "thinking")
# The opaque strings that arrive in pieces. Any other comes whole, perhaps more than once.
_PROSE = {*_REASONING, "text", "summary"}
_CUT_SHORT = ("length", "model_length", "max_tokens", "content_filter", "abort", "insufficient_system_resource")


@dataclass(slots=True)
class _Call:
    """A tool call, or a streamed fragment of one."""

    index: int | None
    id: str
    name: str
    arguments: str
    extra: dict[str, Any] = field(default_factory=dict)
    namesake: _Call | None = None
    """An earlier call with this one's index, id and name."""

    @classmethod
    def read(cls, raw: Mapping[str, Any]) -> _Call:
        function = expect(dict, raw.get("function"))
        arguments = function.get("arguments")
        if isinstance(arguments, dict):
            arguments = json.dumps(arguments, ensure_ascii=False)
        name = expect(str, function.get("name"))
        index = None if raw.get("index") is None else expect(int, raw["index"])
        return cls(index, str(raw.get("id") or ""), name, expect(str, arguments), _opaque(raw))

    def continues_with(self, piece: _Call) -> bool:
        """Whether `piece` is more of this call. Neither an index nor an id alone can be trusted to say."""
        other_id = bool(piece.id and self.id and piece.id != self.id)
        if not (piece.name and self.name):
            return not (other_id and is_json(self.arguments))
        return not other_id and piece.name == self.name and not is_json(self.arguments)

    def extend(self, piece: _Call) -> None:
        self.id = self.id or piece.id
        self.name = self.name or piece.name
        self.arguments += piece.arguments
        _merge(self.extra, piece.extra)


class ChatDraft(Draft):
    """A reply's first choice so far."""

    def __init__(self, request: ModelRequest) -> None:
        super().__init__(request)
        self.kept = {}
        self._calls: list[_Call] = []
        self._usage: Json = {}

    def add(self, document: str) -> None:
        if document == END_OF_STREAM:
            self.is_whole = True
        else:
            super().add(document)

    def read(self, event: Json) -> None:
        self.model = expect(str, event.get("model")) or self.model
        self._usage = expect(dict, event.get("usage")) or self._usage
        for choice in objects(event.get("choices"))[:1]:
            self._add_choice(choice)

    def reported(self) -> Tokens:
        usage = self._usage
        cached, written = (count(usage, "prompt_tokens_details", n) for n in ("cached_tokens", "cache_write_tokens"))
        return Tokens(count(usage, "prompt_tokens"), count(usage, "completion_tokens"), cached, written)

    def close(self) -> None:
        # Some servers close a call by repeating its name, or all of it, which only looks like the start of another.
        self.calls = [
            DraftCall(call.id, call.name, call.arguments, call.extra)
            for call in self._calls
            if not (call.namesake and call.arguments in ("", call.namesake.arguments))
        ]

    def _add_choice(self, choice: Json) -> None:
        if choice.get("error") or choice.get("finish_reason") == "error":
            raise Fault.reported(json.dumps(choice.get("error") or "the reply ended in an error"))
        whole = choice.get("delta") is None and choice.get("message") is not None
        delta = expect(dict, choice.get("message" if whole else "delta"))
        reason = expect(str, choice.get("finish_reason"))
        self.has_reply = True
        self.is_whole |= whole or bool(reason)
        self.is_cut |= reason in _CUT_SHORT
        _merge(self.kept, _opaque(delta))
        for raw in objects(delta.get("tool_calls")):
            add = self._calls.append if whole else self._add_fragment
            add(_Call.read(raw))
            self.calls_have_ended = False
        self.calls_have_ended |= whole or bool(reason)
        # A server may give the same words under two names.
        self.think(next((text for name in _REASONING if isinstance(text := delta.get(name), str) and text), ""))
        self.say(_text_of(delta.get("content")) + expect(str, delta.get("refusal")))

    def _add_fragment(self, piece: _Call) -> None:
        rivals = [call for call in reversed(self._calls) if piece.index in (None, call.index)]
        same_id = [call for call in rivals if piece.id and call.id == piece.id]
        current = next(iter(same_id or rivals), None)
        if current and current.continues_with(piece):
            current.extend(piece)
        else:
            piece.namesake = next((call for call in same_id if call.name == piece.name), None)
            self._calls.append(piece)


def _text_of(content: object) -> str:
    if isinstance(content, list):
        return "".join(expect(str, expect(dict, part).get("text")) for part in content)
    return expect(str, content)


def _opaque(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if _OPAQUE.search(name) and value is not None}


def _merge(whole: dict[str, Any], part: Mapping[str, Any]) -> None:
    """Fold a chunk's opaque fields into those before it, so that they end as a plain reply has them."""
    for name, new in part.items():
        old = whole.get(name)
        if isinstance(old, dict) and isinstance(new, dict):
            _merge(old, new)
        elif isinstance(old, list) and isinstance(new, list):
            _merge_blocks(old, new)
        elif isinstance(old, str) and isinstance(new, str) and name in _PROSE:
            whole[name] = old + new
        elif new or old is None:
            whole[name] = new


def _merge_blocks(blocks: list[Any], more: list[Any]) -> None:
    for block in more:
        if blocks and _prose_block(block) and _prose_block(block) == _prose_block(blocks[-1]):
            _merge(blocks[-1], block)
        else:
            blocks.append(block)


def _prose_block(block: object) -> tuple[object, object] | None:
    """What the pieces of one block of streamed reasoning have in common."""
    if isinstance(block, dict) and block.get("type") in ("reasoning.text", "reasoning.summary"):
        return block["type"], block.get("index")
    return None
