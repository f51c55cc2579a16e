"""LangChain's messages in the `messages` stream: tokens as they come, and each whole message that was not streamed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, Final
from weakref import WeakKeyDictionary

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage

from lockgate.compat.langchain.messages import with_id
from lockgate.compat.langchain.text import FilteredChunks, filtered
from lockgate.gate.replies import ReplyFilter
from lockgate.gate.scope import Scope
from lockgate.graph.feed import Feed
from lockgate.graph.frame import Task, task_of
from lockgate.graph.runtime import PREVIOUS, task_metadata

TAG_NOSTREAM: Final = "nostream"

# By feed, since one that leaves out subgraphs has not seen what another has.
_reported: WeakKeyDictionary[Feed, set[str | None]] = WeakKeyDictionary()


def report(task: Task, message: BaseMessage, metadata: Mapping[str, Any], *, is_piece: bool = False) -> None:
    """Stream a message, to each listener that has not had it, whole or in pieces."""
    frame = task.frame
    for feed in frame.reporter.listeners if frame.reporter else ():
        if "messages" in feed.modes:
            seen = _reported.setdefault(feed, set())
            if is_piece or with_id(message).id not in seen:
                seen.add(message.id)
                feed.offer(tuple(frame.ns.split("|")) if frame.ns else (), "messages", (message, dict(metadata)))


def report_writes(task: Task) -> None:
    """Stream the messages that a task wrote, but for those that it was given."""
    if written := [message for key, value in task.writes if key != PREVIOUS for message in _messages_in(value)]:
        sources = [*task.frame.values.values(), task.send.arg if task.send else None]
        given = {message.id for value in sources for message in _messages_in(value)} - {None}
        for message in written:
            if message.id not in given:
                report(task, message, task_metadata(task))


def _messages_in(value: Any, depth: int = 2) -> Iterator[BaseMessage]:
    if isinstance(value, BaseMessage):
        yield value
    elif depth and isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _messages_in(item, depth - 1)


class Relay(BaseCallbackHandler):
    """Passes one model call's tokens to the stream. LangChain streams a plain `invoke` for a handler with taps."""

    run_inline = raise_error = True

    def __init__(self, scope: Scope, make_safe: ReplyFilter) -> None:
        self._task, self._make_safe = task_of(scope), make_safe
        self._chunks: dict[Any, FilteredChunks] = {}
        self._metadata: dict[str, Any] | None = None

    @classmethod
    def if_listened_to(cls, scope: Scope, make_safe: ReplyFilter) -> list[BaseCallbackHandler]:
        """A relay, if anyone streams the scope's messages."""
        reporter = task_of(scope).frame.reporter
        return [cls(scope, make_safe)] if reporter and "messages" in reporter.modes else []

    def on_chat_model_start(self, *args: Any, tags: Any = None, metadata: Any = None, **kwargs: Any) -> None:
        tags = [tag for tag in tags or () if not tag.startswith("seq:step")]
        if TAG_NOSTREAM not in tags:
            own = task_metadata(self._task) | {"checkpoint_ns": self._task.ns}
            self._metadata = own | (metadata or {}) | ({"tags": tags} if tags else {})

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **kwargs: Any) -> None:
        self._task.progress()
        if self._metadata is not None and (message := getattr(chunk, "message", None)) is not None:
            # One call can have several prompts, whose replies come side by side.
            chunks = self._chunks.setdefault(kwargs.get("run_id"), FilteredChunks(self._make_safe))
            for ready in chunks.feed(message):
                report(self._task, ready, self._metadata, is_piece=True)

    def on_llm_end(self, response: Any, **kwargs: Any) -> None:
        if self._metadata is not None and response.generations and response.generations[0]:
            chunks = self._chunks.pop(kwargs.get("run_id"), None)
            for rest in chunks.end() if chunks else ():
                report(self._task, rest, self._metadata, is_piece=True)
            report(self._task, filtered(with_id(response.generations[0][0].message), self._make_safe), self._metadata)

    def tap_output_iter(self, run_id: Any, output: Any) -> Any:
        return output

    tap_output_aiter = tap_output_iter
