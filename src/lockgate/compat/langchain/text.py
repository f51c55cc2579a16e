"""Filters the text of LangChain's messages. Thinking blocks are signed, and must go back to a provider unchanged."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from langchain_core.messages import AIMessageChunk, BaseMessage

from lockgate.core.redaction.data import map_text
from lockgate.core.redaction.known import redactor
from lockgate.gate.replies import ReplyFilter

M = TypeVar("M", bound=BaseMessage)


def with_text(content: str | list[Any], text: str) -> str | list[Any]:
    """`content` with `text` in the place of its own. Blocks of other kinds stay where they are."""
    if isinstance(content, str):
        return text
    if text == text_of(content):
        return content
    places = [index for index, block in enumerate(content) if _is_text(block)]
    if not places:
        return [*content, {"type": "text", "text": text}]
    first = content[places[0]]
    new = text if isinstance(first, str) else {**first, "text": text}
    return [new if n == places[0] else block for n, block in enumerate(content) if n not in places[1:]]


def text_of(content: str | list[Any]) -> str:
    """The text of a message's content."""
    if isinstance(content, str):
        return content
    return "".join(block if isinstance(block, str) else block["text"] for block in content if _is_text(block))


def _is_text(block: Any) -> bool:
    return isinstance(block, str) or (block.get("type") == "text" and isinstance(block.get("text"), str))


def filtered(message: M, change: Callable[[str], str]) -> M:
    """`message`, or a copy with its text changed."""
    if (new := change(old := text_of(message.content))) == old:
        return message
    return message.model_copy(update={"content": with_text(message.content, new)})


def for_model(prompt: Sequence[BaseMessage]) -> list[BaseMessage]:
    """A prompt without its secrets. The messages that hold none are the same objects."""
    redact, clean = redactor(), []
    for message in prompt:
        calls = getattr(message, "tool_calls", None)
        new = map_text(calls, redact)
        clean.append(filtered(message if new is calls else message.model_copy(update={"tool_calls": new}), redact))
    return clean


class FilteredChunks:
    """Filters the chunks of one streamed reply. Each keeps its place, with the text that is safe by then."""

    def __init__(self, reply_filter: ReplyFilter) -> None:
        self._pieces = reply_filter.pieces()
        self._id: str | None = None

    def feed(self, chunk: M) -> M:
        """The chunk to pass on."""
        self._id = chunk.id
        is_last = not isinstance(chunk, AIMessageChunk) or chunk.chunk_position == "last"
        return filtered(chunk, lambda text: "".join(self._pieces.feed(text) + (self._pieces.end() if is_last else [])))

    def end(self) -> list[AIMessageChunk]:
        """One more chunk, if text was still held back."""
        return [AIMessageChunk(content=rest, id=self._id)] if (rest := "".join(self._pieces.end())) else []
