"""Lets an evaluation stand in for a LangChain chat model that a node calls itself, as it does for any other model."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from lockgate.compat.langchain.messages import from_langchain
from lockgate.compat.langchain.models import packed, usage_of
from lockgate.core.messages import Message
from lockgate.core.model import AsyncModel, Model, ModelReply, ModelRequest, ToolSpec
from lockgate.gate.run import new_id
from lockgate.gate.stand_ins import model_for


class _Real(Model):
    """The call that the node meant to make, whatever the request."""

    is_made = False

    def __init__(self, name: str, prompt: Sequence[BaseMessage], make: Callable[[], Any]) -> None:
        self.name, self._prompt, self._make = name, prompt, make

    def complete(self, request: ModelRequest) -> ModelReply:
        return self._reply(self._make())

    def _reply(self, message: BaseMessage) -> ModelReply:
        self.is_made = True
        return ModelReply(from_langchain(message), *usage_of(message, self._prompt, self.name))


class _AsyncReal(_Real, AsyncModel):
    async def acomplete(self, request: ModelRequest) -> ModelReply:
        return self._reply(await self._make())


class StandIn:
    """One prompt, put to what stands in for a model. That may have the real call made, or reply by itself."""

    def __init__(self, name: str, prompt: Sequence[BaseMessage], options: Mapping[str, Any]) -> None:
        self._name, self._prompt, self._options = name, prompt, options

    def ask(self, make: Callable[[], BaseMessage]) -> BaseMessage | None:
        """Its own reply, or None if it had the call made."""
        real = _Real(self._name, self._prompt, make)
        return self._own(model_for(real).complete(self._request()), real)

    async def aask(self, make: Callable[[], Awaitable[BaseMessage]]) -> BaseMessage | None:
        """`ask`, for an async call."""
        model, request = model_for(real := _AsyncReal(self._name, self._prompt, make)), self._request()
        reply = await model.acomplete(request) if isinstance(model, AsyncModel) else model.complete(request)
        return self._own(reply, real)

    def _request(self) -> ModelRequest:
        """The other options come first, as a message, since they too decide the reply."""
        options = {name: value for name, value in self._options.items() if value is not None and name != "tools"}
        spelled = json.dumps(options, skipkeys=True, default=named)
        messages = [Message("system", spelled, name="options")] if options else []
        messages += map(from_langchain, self._prompt)
        return ModelRequest(messages, list(map(_spec, self._options.get("tools") or ())))

    def _own(self, reply: ModelReply, real: _Real) -> BaseMessage | None:
        if real.is_made:
            return None
        message = packed(reply, f"lc_run--{new_id()}")
        if "response_format" in self._options and isinstance(message, AIMessage):
            with suppress(ValueError):  # Where a provider's own parser looks for structured output.
                message.additional_kwargs["parsed"] = json.loads(reply.message.content)
        return message


def has_stand_in() -> bool:
    """Whether anything stands in for models here."""
    probe = _Real("", (), str)
    return model_for(probe) is not probe


def named(value: Any) -> str:
    """What stays the same of an object from one process to the next."""
    return str(getattr(value, "__name__", None) or getattr(value, "name", None) or type(value).__name__)


def _spec(tool: Any) -> ToolSpec:
    """A tool in whichever form its provider takes."""
    data = json.loads(json.dumps(tool, skipkeys=True, default=named))
    if not isinstance(data, dict):
        return ToolSpec(str(data), "", {})
    data = data.get("function", data)
    schema = data.get("parameters") or data.get("input_schema") or data
    return ToolSpec(str(data.get("name", "")), str(data.get("description", "")), schema)
