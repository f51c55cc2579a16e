"""What happened in one conversation: who said what, and what became of each tool call."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any, Literal, TypeAlias

from lockgate.core.limits import Usage
from lockgate.core.text import show_call, show_name

Outcome: TypeAlias = Literal["succeeded", "failed", "unfinished", "waiting", "rejected", "refused", "not run"]


@dataclass(frozen=True, slots=True)
class Said:
    """A message in a conversation.

    A `note` is the evaluation's own account of a request, its answer, or a run that was stopped.
    """

    by: Literal["user", "agent", "note"]
    text: str


@dataclass(slots=True)
class ToolUse:
    """A call that was requested, by a model or by code.

    `args` are as requested, and None if they are not on record. `ran_with` is None unless the tool's body started;
    it differs after validation or an edit. `result` is also the error or the reason. `approval` is None if the gate
    asked nobody. Calls with the same `step` were requested together.
    """

    tool: str
    args: dict[str, Any] | None
    agent: str
    _: KW_ONLY
    outcome: Outcome = "not run"
    ran_with: dict[str, Any] | None = None
    result: str | None = None
    approval: Literal["waiting", "approved", "edited", "rejected"] | None = None
    answered_by: str | None = None
    step: tuple[int, int] = (0, 0)

    @property
    def call(self) -> str:
        """The call as one line: as it ran, or else as it was requested."""
        args = self.args if self.ran_with is None else self.ran_with
        return f"{show_name(self.tool)}(?)" if args is None else show_call(self.tool, args)

    @property
    def fate(self) -> str:
        """What became of it, in a few words."""
        if self.approval in ("approved", "edited"):
            return f"{self.approval} by {self.answered_by}, {self.outcome}"
        if self.approval == "rejected":
            return f"rejected by {self.answered_by}"
        return "waits for an answer" if self.outcome == "waiting" else self.outcome


Event: TypeAlias = Said | ToolUse


@dataclass(kw_only=True)
class Conversation:
    """What happened in one conversation of a case, as a check is given it.

    `status` is that of the last run, `usage` is the agent's, and `context` is what the suite made for the case.
    """

    events: list[Event] = field(default_factory=list)
    status: str = "done"
    usage: Usage = field(default_factory=Usage)
    runs: int = 0
    questions: list[str] = field(default_factory=list)
    context: Any = None
    # The JSON Schema of each tool that the agent is known to have, and whether it can have no other.
    _tools: dict[str, Mapping[str, Any]] = field(default_factory=dict, init=False, repr=False)
    _has_all_tools: bool = field(default=False, init=False, repr=False)
    # The names of the fields in the agent's typed output, or None if its type is not known.
    _reply_fields: set[str] | None = field(default=None, init=False, repr=False)

    @property
    def calls(self) -> list[ToolUse]:
        """The tool calls, those of sub-agents too, in the order of their requests."""
        return [event for event in self.events if isinstance(event, ToolUse)]

    @property
    def replies(self) -> list[str]:
        """What the agent said."""
        return [event.text for event in self.events if isinstance(event, Said) and event.by == "agent"]

    @property
    def turns(self) -> int:
        """How many messages the user sent."""
        return sum(isinstance(event, Said) and event.by == "user" for event in self.events)


def event_data(event: Event) -> dict[str, Any]:
    """An event as JSON values."""
    if isinstance(event, Said):
        return {"type": event.by, "text": event.text}
    named = {f.name: getattr(event, f.name) for f in fields(event) if f.name != "step"}
    return {"type": "tool_call", **{name: value for name, value in named.items() if value is not None}}


def total(usages: Iterable[Usage]) -> Usage:
    """Usages added up."""
    summed = {f.name: f.default for f in fields(Usage)}
    for usage in usages:
        summed = {name: value + getattr(usage, name) for name, value in summed.items()}
    return Usage(**summed)  # type: ignore[arg-type]
