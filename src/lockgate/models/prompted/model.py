"""`JsonTools`: gives any model tool calling, by describing the tools in its prompt and reading its reply."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

from lockgate.core.adapters import Foreign
from lockgate.core.messages import Message
from lockgate.core.model import AsyncModel, Model, ModelReply, ModelRequest
from lockgate.isolation.drivers import ASYNC, SYNC, finish
from lockgate.models.prompted.reading import Reading
from lockgate.models.prompted.turns import MUST_CALL, plain_turns
from lockgate.models.providers import resolve_model

Ask: TypeAlias = Callable[[ModelRequest], Awaitable[ModelReply]]


class JsonTools(AsyncModel):
    """Gives tool calling to a model that has none of its own. It keeps that model's name.

    It describes the tools in the system prompt, and reads calls out of the reply.
    """

    def __init__(self, model: Model | str | Foreign) -> None:
        self._model = resolve_model(model)
        self.name = self._model.name

    def __repr__(self) -> str:
        return f"JsonTools({self._model!r})"

    @property
    def is_loaded(self) -> bool:
        return self._model.is_loaded

    def load(self) -> None:
        self._model.load()

    def complete(self, request: ModelRequest) -> ModelReply:
        """Get one reply, or raise `ModelError`."""
        return finish(with_tools(request, lambda plain: SYNC.call(lambda: self._model.complete(plain), False)))

    async def acomplete(self, request: ModelRequest) -> ModelReply:
        """Get one reply, or raise `ModelError`."""
        if isinstance(model := self._model, AsyncModel):
            return await with_tools(request, model.acomplete)
        return await with_tools(request, lambda plain: ASYNC.call(lambda: model.complete(plain), False))


async def with_tools(request: ModelRequest, ask: Ask) -> ModelReply:
    """Answer `request` through `ask`, which knows only plain turns. One that must call gets a second try."""
    if not request.tools:
        has_calls = any(message.tool_calls or message.role == "tool" for message in request.messages)
        messages = plain_turns(request.messages, (), False) if has_calls else request.messages
        return await ask(replace(request, messages=messages, must_call=False))
    turns = plain_turns(request.messages, request.tools, request.must_call)
    if not request.must_call:
        return await _attempt(request, turns, ask)
    # Text that may yet be thrown away is not streamed.
    quiet, started = replace(request, on_text=None, on_reasoning=None), time.monotonic()
    reply = await _attempt(quiet, turns, ask)
    if not reply.message.tool_calls and (left := request.timeout - (time.monotonic() - started)) > 0:
        again = [*turns, Message("assistant", reply.message.content), Message("user", MUST_CALL)]
        reply = _with_usage_of(reply, await _attempt(replace(quiet, timeout=left), again, ask))
    if request.on_reasoning and reply.message.reasoning:
        request.on_reasoning(reply.message.reasoning)
    if request.on_text and reply.message.content:
        request.on_text(reply.message.content)
    return reply


async def _attempt(request: ModelRequest, turns: Sequence[Message], ask: Ask) -> ModelReply:
    reading, on_text = Reading(request.tools, request.messages), request.on_text

    def pass_on(piece: str) -> None:
        if (text := reading.feed(piece)) and on_text:
            on_text(text)

    reply = await ask(replace(request, messages=turns, tools=(), on_text=on_text and pass_on, must_call=False))
    if not (isinstance(reply, ModelReply) and isinstance(getattr(reply.message, "content", None), str)):
        return reply  # The gate says what is wrong with it.
    text, rest, calls = reading.end(reply.message.content)
    if rest and on_text:
        on_text(rest)
    return replace(reply, message=replace(reply.message, content=text, tool_calls=(*reply.message.tool_calls, *calls)))


def _with_usage_of(first: ModelReply, second: ModelReply) -> ModelReply:
    return ModelReply(
        second.message,
        first.input_tokens + second.input_tokens,
        first.output_tokens + second.output_tokens,
        None if first.cost is None or second.cost is None else first.cost + second.cost,
        first.cache_read_tokens + second.cache_read_tokens,
        first.cache_write_tokens + second.cache_write_tokens,
    )
