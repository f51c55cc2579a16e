"""A reply as it arrives. Each adapter reads its own events into one; a plain reply is a stream of one event."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from lockgate.core.messages import Message, ToolCall
from lockgate.core.model import ModelRequest
from lockgate.models.pricing import Tokens, estimate_tokens
from lockgate.models.remote import opaque
from lockgate.models.remote.faults import Fault
from lockgate.models.remote.wire import Json, mend, parse

PARAGRAPH = "\n\n"
CUT_OFF = "{"
"""The arguments of a call that got no further than its name, which is not to have none."""


@dataclass(slots=True)
class DraftCall:
    """A tool call so far. `kept` goes back to the provider with it."""

    id: str
    name: str
    arguments: str
    kept: Json = field(default_factory=dict)


class Draft(ABC):
    """Takes a reply's JSON documents in order, and gives its message. Raises `Fault` on a bad one.

    `is_whole` says that the server marked the end, and `is_cut` that the model was stopped short of its own.
    `calls_have_ended` is false while more of a call may come: a gateway can mark the end of a stream that broke off.
    """

    def __init__(self, request: ModelRequest) -> None:
        self.model = ""
        self.text: list[str] = []
        self.calls: list[DraftCall] = []
        self.kept: Any = None
        self.has_reply = self.is_whole = self.is_cut = False
        self.calls_have_ended = True
        self._request, self._reasoning, self._gap = request, list[str](), ""

    @abstractmethod
    def read(self, event: Json) -> None:
        """Take one event, or a whole reply."""

    @abstractmethod
    def reported(self) -> Tokens:
        """The usage as the server gave it, with 0 for what it left out."""

    def close(self) -> None:  # noqa: B027
        """Fill in `calls` and `kept`, if that had to wait for the end."""

    def add(self, document: str) -> None:
        """Take a whole body, or one event's data."""
        self.read(parse(document))

    def say(self, text: str) -> None:
        """Add to the answer, and pass that on."""
        if text:
            self.text.append(text)
            if self._request.on_text:
                self._request.on_text(mend(text))

    def think(self, text: str) -> None:
        """Add to the reasoning, and pass that on."""
        if text:
            text, self._gap = self._gap + text, ""
            self._reasoning.append(text)
            if self._request.on_reasoning:
                self._request.on_reasoning(mend(text))

    def new_thought(self) -> None:
        """Have any further reasoning start a paragraph."""
        self._gap = PARAGRAPH if self._reasoning else ""

    @property
    def has_begun(self) -> bool:
        """Whether any words have come, which a second try would repeat."""
        return bool(self.text or self._reasoning)

    def message(self, origin: str, *, anew: bool) -> Message:
        """The finished message. Its call ids differ from each other, and from those in the request."""
        if not self.has_reply:
            raise Fault("no_reply")
        if not self.is_whole:
            raise Fault("broken")
        self.close()
        if self.is_cut or not self.calls_have_ended:
            for call in self.calls:
                call.arguments = call.arguments if call.arguments.strip() else CUT_OFF
        ids = _unique_ids(self.calls, {call.id for message in self._request.messages for call in message.tool_calls})
        calls = tuple(
            ToolCall(mend(call.name), mend(call.arguments), id, opaque.pack(origin, call.kept))
            for call, id in zip(self.calls, ids, strict=True)
        )
        text = mend("".join(self.text))
        return Message(
            "assistant",
            # Servers stream the blank lines before a call, but drop them from a plain reply.
            "" if calls and text.isspace() else text,
            calls,
            incomplete=self.is_cut,
            extra=opaque.pack(origin, self.kept, anew=anew),
            reasoning=mend("".join(self._reasoning)),
        )

    def tokens(self, prompt: str) -> Tokens:
        """The usage that the server reported. What it left out is estimated from the text."""
        used, calls = self.reported(), (call.name + call.arguments for call in self.calls)
        written = used.output or estimate_tokens("".join([*self.text, *self._reasoning, *calls]))
        return used._replace(input=used.input or estimate_tokens(prompt), output=written).consistent()


def _unique_ids(calls: Sequence[DraftCall], used: set[str]) -> Iterator[str]:
    taken = used | {call.id for call in calls}
    spare = (name for n in count(1) if (name := f"call_{n}") not in taken)
    for call in calls:
        yield mend(call.id) if call.id and call.id not in used else next(spare)
        used.add(call.id)
