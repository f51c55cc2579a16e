"""What an agent gives back: a `Run`, and the events of a stream."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, TypeAlias

from lockgate.core.limits import Usage
from lockgate.core.messages import Message, ToolCall
from lockgate.core.requests import Request
from lockgate.gate.dry_runs import SkippedCall
from lockgate.journal.records import Status

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    Out = TypeVar("Out", default=str, covariant=True)
else:  # Before Python 3.13, only type checkers know of defaults.
    from typing import TypeVar

    Out = TypeVar("Out", covariant=True)


@dataclass(frozen=True, kw_only=True)
class Run(Generic[Out]):
    """How a run stands.

    `output` is the final answer, once the status is `done`. `pending` lists what a `paused` run waits for,
    and then any requests of earlier runs that still wait for staff. `skipped` lists what a dry run left undone.
    `reason` is the error of a `failed` run, and for a `stopped` one the name of the limit, or `stopped`, `rejected`
    or `cancelled`. `messages` is the whole conversation, without the instructions, and `agent` names who has it now.
    `usage` includes that of sub-agents.
    """

    id: str
    thread: str
    status: Status
    output: Out | None = None
    reason: str | None = None
    agent: str = field(default="", repr=False)
    pending: list[Request] = field(default_factory=list)
    skipped: list[SkippedCall] = field(default_factory=list, repr=False)
    usage: Usage = field(default=Usage(), repr=False)
    messages: list[Message] = field(default_factory=list, repr=False)


@dataclass(frozen=True, slots=True)
class Text:
    """A piece of a model's reply. In every event but `Finished`, `depth` is above 0 for a sub-agent."""

    text: str
    agent: str
    depth: int = 0


@dataclass(frozen=True, slots=True)
class Reasoning:
    """A piece of what a model shows of its thinking."""

    text: str
    agent: str
    depth: int = 0


@dataclass(frozen=True, slots=True)
class ToolCalled:
    """The model asked for a call. It has yet to pass the gate."""

    call: ToolCall
    agent: str
    depth: int = 0


@dataclass(frozen=True, slots=True)
class ToolReturned:
    """A call was answered: with its result, or with why it failed or did not run."""

    call: ToolCall
    message: Message
    agent: str
    depth: int = 0


@dataclass(frozen=True, slots=True)
class Finished:
    """The last event of every stream."""

    run: Run[Any]


Event: TypeAlias = Text | Reasoning | ToolCalled | ToolReturned | Finished
"""What an agent's stream yields."""
