"""Assembles a reply from what a server sends. A plain reply is read as a stream of one chunk."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, TypeVar

from lockgate.core.messages import Message, ToolCall
from lockgate.models.chat.faults import Fault
from lockgate.models.chat.request import mend
from lockgate.models.pricing import Tokens, estimate_tokens

T = TypeVar("T")

END_OF_STREAM = "[DONE]"

# Other unknown fields describe the response. Servers refuse some of those in a request.
_OPAQUE = re.compile("reasoning|thinking|thought|signature|extra_content|provider_specific")
# The opaque strings that arrive in pieces. Any other comes whole, perhaps more than once.
_PROSE = {"reasoning", "reasoning_content", "reasoning_text", "thinking", "text", "summary"}


@dataclass(slots=True)
class _Call:
    """A tool call, or a streamed fragment of one."""

    index: int | None
    id: str
    name: str
    arguments: str
    extra: dict[str, Any] = field(default_factory=dict)
    repeats_header: bool = False

    @classmethod
    def read(cls, raw: Mapping[str, Any]) -> _Call:
        function = _expect(dict, raw.get("function"))
        arguments = function.get("arguments")
        if not isinstance(arguments, str | None):
            arguments = json.dumps(arguments, ensure_ascii=False)
        name = _expect(str, function.get("name"))
        return cls(raw.get("index"), str(raw.get("id") or ""), name, arguments or "", _opaque(raw))

    def continues_with(self, piece: _Call) -> bool:
        """Whether `piece` is more of this call. Neither an index nor an id alone can be trusted to say."""
        other_id = bool(piece.id and self.id and piece.id != self.id)
        if not (piece.name and self.name):
            return not (other_id and _is_json(self.arguments))
        return not other_id and piece.name == self.name and not _is_json(self.arguments)

    def extend(self, piece: _Call) -> None:
        self.id = self.id or piece.id
        self.name = self.name or piece.name
        self.arguments += piece.arguments
        _merge(self.extra, piece.extra)


class ReplyAssembler:
    """Takes a reply's JSON documents in order, and gives its message. Raises `Fault` on a bad one."""

    def __init__(self) -> None:
        self.model = ""
        self._text: list[str] = []
        self._calls: list[_Call] = []
        self._extra: dict[str, Any] = {}
        self._usage: dict[str, Any] = {}
        self._finish_reason = ""
        self._has_choice = False
        self._ended = False

    def add(self, document: str) -> str:
        """Take a whole body or one event's data, and return the text that it adds."""
        if document == END_OF_STREAM:
            self._ended = True
            return ""
        chunk = _parse(document)
        self.model = _expect(str, chunk.get("model")) or self.model
        self._usage = _expect(dict, chunk.get("usage")) or self._usage
        choices = _expect(list, chunk.get("choices"))
        return mend(self._add_choice(_expect(dict, choices[0]))) if choices else ""

    def message(self, history: Sequence[Message]) -> Message:
        """The finished message. Its call ids differ from each other, and from those in `history`."""
        if not self._has_choice:
            raise Fault("no_choices")
        if not (self._ended or self._finish_reason):
            raise Fault("broken")
        # Some servers close a call by repeating its name, which only looks like the start of another.
        drafts = [call for call in self._calls if call.arguments or not call.repeats_header]
        ids = _unique_ids(drafts, {call.id for message in history for call in message.tool_calls})
        calls = tuple(
            ToolCall(mend(draft.name), mend(draft.arguments), call_id, _dump(draft.extra))
            for draft, call_id in zip(drafts, ids, strict=True)
        )
        text = mend("".join(self._text))
        return Message(
            "assistant",
            # Servers stream the blank lines before a call, but drop them from a plain reply.
            "" if calls and text.isspace() else text,
            calls,
            incomplete=self._finish_reason in ("length", "content_filter"),
            extra=_dump(self._extra),
        )

    def tokens(self, prompt: str) -> Tokens:
        """The usage that the server reported. What it left out is estimated from the text."""
        calls = (call.name + call.arguments for call in self._calls)
        written = "".join([*self._text, *calls, _dump(self._extra) or ""])
        read = _count(self._usage, "prompt_tokens") or estimate_tokens(prompt)
        cached = _count(_expect(dict, self._usage.get("prompt_tokens_details")), "cached_tokens")
        output = _count(self._usage, "completion_tokens") or estimate_tokens(written)
        return Tokens(read, output, min(cached, read))

    def _add_choice(self, choice: Mapping[str, Any]) -> str:
        if choice.get("error") or choice.get("finish_reason") == "error":
            raise Fault.reported(json.dumps(choice.get("error") or "the reply ended in an error"))
        whole = choice.get("delta") is None and choice.get("message") is not None
        delta = _expect(dict, choice.get("message" if whole else "delta"))
        self._has_choice = True
        self._ended |= whole
        self._finish_reason = _expect(str, choice.get("finish_reason")) or self._finish_reason
        _merge(self._extra, _opaque(delta))
        for raw in _expect(list, delta.get("tool_calls")):
            add = self._calls.append if whole else self._add_fragment
            add(_Call.read(_expect(dict, raw)))
        self._text.append(_text_of(delta.get("content")) + _expect(str, delta.get("refusal")))
        return self._text[-1]

    def _add_fragment(self, piece: _Call) -> None:
        rivals = [call for call in reversed(self._calls) if piece.index in (None, call.index)]
        same_id = [call for call in rivals if piece.id and call.id == piece.id]
        current = next(iter(same_id or rivals), None)
        if current and current.continues_with(piece):
            current.extend(piece)
        else:
            piece.repeats_header = any(call.name == piece.name for call in same_id)
            self._calls.append(piece)


def _parse(document: str) -> dict[str, Any]:
    try:
        chunk = json.loads(document)
    except (ValueError, RecursionError):
        chunk = None
    if not isinstance(chunk, dict):
        raise Fault("malformed", document.strip() or "an empty body")
    if chunk.get("error") or chunk.get("object") == "error":
        raise Fault.reported(document)
    return chunk


def _expect(kind: type[T], value: object) -> T:
    """`value` if it is of that kind, or the kind's empty value in place of null."""
    if value is None:
        return kind()
    if not isinstance(value, kind):
        raise Fault("malformed", f"expected {kind.__name__}, found {type(value).__name__}")
    return value


def _text_of(content: object) -> str:
    if isinstance(content, list):
        return "".join(_expect(str, _expect(dict, part).get("text")) for part in content)
    return _expect(str, content)


def _count(usage: Mapping[str, Any], name: str) -> int:
    value = usage.get(name)
    return int(value) if isinstance(value, int | float) and 0 < value < 1e15 else 0


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _unique_ids(calls: Sequence[_Call], used: set[str]) -> Iterable[str]:
    taken = used | {call.id for call in calls}
    spare = (name for n in count(1) if (name := f"call_{n}") not in taken)
    for call in calls:
        yield mend(call.id) if call.id and call.id not in used else next(spare)
        used.add(call.id)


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


def _dump(extra: Mapping[str, Any]) -> str | None:
    return json.dumps(extra, sort_keys=True) if extra else None
