"""What an agent gives back: a `Run`, and the events of a stream."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypeAlias

from lockgate.core.limits import Usage
from lockgate.core.messages import Message, ToolCall
from lockgate.core.requests import Request
from lockgate.gate.dry_runs import SkippedCall
from lockgate.journal.records import Status


@dataclass(frozen=True, slots=True, kw_only=True)
class Run:
    """How a run stands.

    `output` is the final answer, once the status is `done`. `pending` lists what a `paused` run waits for,
    and then any requests of earlier runs that still wait for staff. `skipped` lists what a dry run left undone.
    `reason` is the error of a `failed` run, and for a `stopped` one the name of the limit, or `stopped` or
    `cancelled`. `messages` is the whole conversation, without the instructions.
    """

    id: str
    thread: str
    status: Status
    output: str | None = None
    reason: str | None = None
    pending: list[Request] = field(default_factory=list)
    skipped: list[SkippedCall] = field(default_factory=list, repr=False)
    usage: Usage = field(default=Usage(), repr=False)
    messages: list[Message] = field(default_factory=list, repr=False)


@dataclass(frozen=True, slots=True)
class Text:
    """A piece of a model's reply. In this and the next two events, `depth` is above 0 for a sub-agent."""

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

    run: Run


Event: TypeAlias = Text | ToolCalled | ToolReturned | Finished
