"""Filters the text of LangChain's messages. Thinking blocks are signed, and must go back to a provider unchanged."""

from __future__ import annotations

from collections import deque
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
    """Filters the chunks of one streamed reply. One whose text is held back waits whole, as do those after it."""

    def __init__(self, reply_filter: ReplyFilter) -> None:
        self._pieces = reply_filter.pieces()
        self._waiting: deque[BaseMessage] = deque()
        self._id: str | None = None

    def feed(self, chunk: BaseMessage) -> list[BaseMessage]:
        """The chunks to pass on now."""
        self._id = chunk.id
        self._waiting.append(chunk)
        pieces = self._pieces.feed(text_of(chunk.content))
        if isinstance(chunk, AIMessageChunk) and chunk.chunk_position != "last":
            return self._filled(pieces)
        return self.end(pieces)

    def end(self, pieces: Sequence[str] = ()) -> list[BaseMessage]:
        """All that still wait."""
        pieces, places = [*pieces, *self._pieces.end()], sum(bool(text_of(c.content)) for c in self._waiting)
        if places:
            pieces = [*pieces[: places - 1], "".join(pieces[places - 1 :])]
        elif pieces and self._waiting:
            return [self._with(self._waiting.popleft(), "".join(pieces)), *self._filled([])]
        return self._filled(pieces + [""] * (places - len(pieces)))

    def _filled(self, pieces: list[str]) -> list[BaseMessage]:
        """Give each piece to the next chunk that had text. The chunks that had none go out in their turn."""
        ready, left = [], deque(pieces)
        while self._waiting and (left or not text_of(self._waiting[0].content)):
            chunk = self._waiting.popleft()
            ready.append(self._with(chunk, left.popleft()) if text_of(chunk.content) else chunk)
        return ready + [AIMessageChunk(content=piece, id=self._id) for piece in left]

    @staticmethod
    def _with(chunk: BaseMessage, text: str) -> BaseMessage:
        return filtered(chunk, lambda _: text)
