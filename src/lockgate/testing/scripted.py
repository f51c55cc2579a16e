"""A model that says what it was told to say."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from lockgate.core.errors import ModelError, UsageError
from lockgate.core.messages import Message, ToolCall
from lockgate.core.model import Model, ModelReply, ModelRequest

Reply: TypeAlias = str | ToolCall | Sequence[str | ToolCall] | Message | ModelReply

_CHARS_PER_TOKEN = 4


def call(tool_name: str, /, **args: Any) -> ToolCall:
    """A tool call, for a script."""
    from pydantic_core import to_jsonable_python

    return ToolCall(tool_name, json.dumps(args, default=to_jsonable_python))


class ScriptedModel(Model):
    """Replies from a script: text, a `call`, or a list of those for one message.

    A list is indexed by the number of assistant messages in the request, so it survives a restart. A
    function is given the request's messages. Token counts are estimated from the newest message and the
    reply, and there is no price, unless the script gives a whole `ModelReply`.
    """

    name = "scripted"

    def __init__(self, script: Sequence[Reply] | Callable[[Sequence[Message]], Reply]) -> None:
        if isinstance(script, str) or not (callable(script) or isinstance(script, Sequence)):
            raise UsageError(f"A script is a list of replies or a function, not {script!r}. Put it in a list.")
        self._script = script
        self._counted: tuple[Sequence[Message], int] = ((), 0)

    def complete(self, request: ModelRequest) -> ModelReply:
        messages, turn = request.messages, self._turn(request.messages)
        if callable(self._script):
            scripted = self._script(messages)
        elif turn < len(self._script):
            scripted = self._script[turn]
        else:
            raise ModelError(f"The script has {len(self._script)} replies, and reply {turn + 1} is wanted. Add one.")
        reply = scripted if isinstance(scripted, ModelReply) else _reply(scripted, turn, messages[-1])
        if request.on_reasoning:
            _say(reply.message.reasoning, request.on_reasoning)
        if request.on_text:
            _say(reply.message.content, request.on_text)
        return reply

    def _turn(self, messages: Sequence[Message]) -> int:
        """The number of assistant messages. Only the new ones are counted when a conversation has just grown."""
        seen, count = self._counted
        if messages is seen or messages[: len(seen)] != seen:  # The same list may have been changed in place.
            seen, count = (), 0
        count += [message.role for message in messages[len(seen) :]].count("assistant")
        self._counted = messages, count
        return count


def _say(text: str, listener: Callable[[str], None]) -> None:
    for word in re.findall(r"\s*\S+|\s+", text):
        listener(word)


def _reply(scripted: Any, turn: int, newest: Message) -> ModelReply:
    if not isinstance(scripted, Message):
        parts = scripted if isinstance(scripted, list | tuple) else [scripted]
        text, calls = "", list[ToolCall]()
        for part in parts:
            if isinstance(part, ToolCall):
                id = part.id or f"call_{turn}_{len(calls)}"
                calls.append(ToolCall(part.name, part.arguments, id, part.extra))
            elif isinstance(part, str):
                text += part
            else:
                raise ModelError(f"The script gave {scripted!r}. Give text, call(...), or a list of those.")
        scripted = Message("assistant", text, tuple(calls))
    written = len(scripted.content) + sum([len(c.name) + len(c.arguments) for c in scripted.tool_calls])
    return ModelReply(scripted, len(newest.content) // _CHARS_PER_TOKEN + 1, written // _CHARS_PER_TOKEN + 1)
