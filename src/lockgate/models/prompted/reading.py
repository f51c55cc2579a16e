"""Parts a reply into text and calls as it arrives. However it is cut into pieces, the parts are the same."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from itertools import count, product

from lockgate.core.messages import Message, ToolCall
from lockgate.core.model import ToolSpec
from lockgate.models.prompted.calls import calls_in
from lockgate.models.prompted.turns import CALL

THOUGHT, END_THOUGHT = "<think>", "</think>"

_CALL = re.compile(CALL, re.IGNORECASE)
_FENCE = re.compile(r"`{1,3}\w*")
_LEAD = 200


class Reading:
    """One reply. Its text is what comes before its first call: later words would be about results that it lacks.

    A call is in tags, or else is the very start of the reply, names one of `tools`, and is in no tool's result.
    """

    def __init__(self, tools: Sequence[ToolSpec], history: Sequence[Message]) -> None:
        self._history, self._text, self._shown = history, "", 0
        names = [json.dumps(tool.name) for tool in tools]
        forms = product(("", "```", "```json"), ("", "["), names, ("arguments", "parameters"))
        self._bare = tuple(f'{fence}{bracket}{{"name":{name},"{key}"' for fence, bracket, name, key in forms)

    def feed(self, piece: str) -> str:
        """Take a piece, and give what is now known to be text."""
        self._text += piece
        text, start = self._text, _after_thought(self._text)
        lead = _squashed(text[start:].lstrip()[:_LEAD])
        if lead.startswith(self._bare) or any(form.startswith(lead) for form in self._bare):
            safe = text[:start].rstrip()
        elif found := _CALL.search(text, start):
            safe = _before_call(text[: found.start()])
        else:
            safe = _before_call(without_start_of(CALL, text))
        news, self._shown = safe[self._shown :], max(self._shown, len(safe))
        return news

    def end(self, whole: str) -> tuple[str, str, list[ToolCall]]:
        """Given the whole reply: its text, the part of that which `feed` has not given, and its calls."""
        text, start, calls = whole, _after_thought(whole), []
        if _squashed(whole[start:].lstrip()[:_LEAD]).startswith(self._bare) and not self._is_echo(whole[start:]):
            text, calls = whole[:start].rstrip(), list(calls_in(whole[start:]))
        elif found := _CALL.search(whole, start):
            text, calls = _before_call(whole[: found.start()]), list(calls_in(whole[found.end() :]))
        taken = {call.id for message in self._history for call in message.tool_calls}
        ids = (id for number in count(1) if (id := f"call_{number}") not in taken)
        return text, text[self._shown :], [ToolCall(call.name, call.arguments, next(ids)) for call in calls]

    def _is_echo(self, reply: str) -> bool:
        """Whether a model that only repeated a result would have written this. Tags in results are defused."""
        opening = _squashed(reply[reply.index("{") :]).partition("}")[0]
        return any(opening in _squashed(message.content) for message in self._history if message.role == "tool")


def without_start_of(tag: str, text: str) -> str:
    """`text` without an ending that could grow into `tag`."""
    at = text.rfind("<", max(len(text) - len(tag), 0))
    return text[:at] if at >= 0 and tag.startswith(text[at:].lower()) else text


def _after_thought(text: str) -> int:
    """Where the reply proper starts. A call that a model only thinks about is not made."""
    if not text.lstrip().startswith(THOUGHT):
        return 0
    end = text.find(END_THOUGHT)
    return len(text) if end < 0 else end + len(END_THOUGHT)


def _before_call(text: str) -> str:
    """`text` without the blank lines and the opening of a code block that lead up to a call."""
    head, _, line = (text := text.rstrip()).rpartition("\n")
    return head.rstrip() if _FENCE.fullmatch(line.lstrip()) and head.count("```") % 2 == 0 else text


def _squashed(text: str) -> str:
    return "".join(text.split())
