"""What a chat model is to the rest of Lockgate."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from lockgate.core.messages import Message


@dataclass(frozen=True, slots=True)
class ToolSpec:
    """A tool as the model sees it. `parameters` is a JSON Schema."""

    name: str
    description: str
    parameters: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class ModelRequest:
    """One call to a model. `messages` starts with the instructions, if there are any.

    When `on_text` is set the model should stream, and pass it each piece of text. It raises once
    the run no longer wants the reply; let that exception through. `on_reasoning` is the same, for
    what the model shows of its thinking. `must_call` asks for a tool call, not text; a model may ignore it.
    """

    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    timeout: float = 120.0
    on_text: Callable[[str], None] | None = None
    on_reasoning: Callable[[str], None] | None = None
    must_call: bool = False

    @property
    def streams(self) -> bool:
        """Whether anyone listens for pieces."""
        return self.on_text is not None or self.on_reasoning is not None


@dataclass(frozen=True, slots=True)
class ModelReply:
    """A model's message and what it used. `cost` is in US dollars, or None if the price is unknown.

    `input_tokens` includes those read from a prompt cache and those written to it.
    """

    message: Message
    input_tokens: int = 0
    output_tokens: int = 0
    cost: Decimal | None = None
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


class Model(ABC):
    """A chat model. Agents call it through the gate, which counts, bounds and records each call."""

    name: str = "model"
    """What records and policies call it."""

    @property
    def is_loaded(self) -> bool:
        """False if `load` has slow work to do, such as a download."""
        return True

    def load(self) -> None:  # noqa: B027
        """Get ready. The gate calls this before a call, within the run's time but not the model's timeout."""

    @abstractmethod
    def complete(self, request: ModelRequest) -> ModelReply:
        """Get one reply, or raise `ModelError`."""


class AsyncModel(Model):
    """A model that async runs can await. Any other model is called on a worker thread."""

    @abstractmethod
    async def acomplete(self, request: ModelRequest) -> ModelReply:
        """Get one reply, or raise `ModelError`."""
