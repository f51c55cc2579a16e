"""What LangGraph's clients send to start a run. Fields that mean nothing here, as for tracing, are ignored."""

from __future__ import annotations

from difflib import get_close_matches
from itertools import islice
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from lockgate.core.users import MAX_NAME
from lockgate.graph.types import Durability
from lockgate.server.http.fields import Name, Object
from lockgate.server.running.orders import Start, Strategy
from lockgate.server.running.recorder import Mode

_YEAR_SECONDS = 366 * 86_400

_as_list = BeforeValidator(lambda value: value if isinstance(value, list | None) else [value])

Taints = Annotated[bool | None, Field(description="This is not the user's own words, and taints the thread.")]

_MOST_UNKNOWN = 50
_OF_THE_PROTOCOL = frozenset(
    [
        *("after_seconds", "checkpoint", "checkpoint_during", "checkpoint_id", "command", "feedback_keys"),
        *("if_not_exists", "langsmith_tracer", "on_completion", "on_disconnect", "on_run_completed", "raise_error"),
        *("stream_resumable", "strict_resume", "thread_id", "version"),
    ]
)
"""What LangGraph's clients may send where it means nothing here."""


class Spelt(BaseModel):
    """Refuses a field that is nearly one of its own. Any other is ignored, since a newer client may send it."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_slips(cls, given: Any) -> Any:
        own = cls.model_fields
        unknown = (name for name in given if name not in own) if isinstance(given, dict) else ()
        for count, name in enumerate(islice(unknown, _MOST_UNKNOWN), 1):
            if count == _MOST_UNKNOWN:
                raise ValueError("It has too many unknown fields. Leave them out")
            if name not in _OF_THE_PROTOCOL and (near := get_close_matches(name[:MAX_NAME].lower(), own, 1, 0.8)):
                raise ValueError(f"There is no field {name!r}. Did you mean {near[0]!r}?")
        return given


class Config(BaseModel):
    """A run's config. Any other key is taken as part of `configurable`."""

    model_config = ConfigDict(extra="allow")

    configurable: Object | None = None
    metadata: Object | None = None
    tags: list[str] | None = None
    recursion_limit: int | None = Field(None, ge=1)
    max_concurrency: int | None = Field(None, ge=1)

    def plain(self) -> Object:
        """What was given."""
        own = self.model_dump(exclude_none=True, include=set(Config.model_fields))
        more = {key: value for key, value in (self.model_extra or {}).items() if key not in ("run_name", "callbacks")}
        return own | ({"configurable": more | (self.configurable or {})} if more else {})


class Checkpoint(BaseModel):
    """A place in a thread's history."""

    checkpoint_id: Name | None = None
    checkpoint_ns: str | None = None

    def plain(self) -> Object:
        """As the `configurable` of a config."""
        return {key: value for key, value in self if value}


class AtCheckpoint(Spelt):
    """A request that may name a checkpoint, in either of two ways."""

    checkpoint: Checkpoint | None = None
    checkpoint_id: Name | None = None

    def address(self) -> Object:
        """As the `configurable` of a config."""
        return Checkpoint(checkpoint_id=self.checkpoint_id).plain() | (self.checkpoint or Checkpoint()).plain()


class Send(Spelt):
    """A node to run, with its own input."""

    node: str
    input: Any = None


class Command(Spelt):
    """Resumes a thread. An approval takes `{"resume": {ID: {"type": "approve"}}}`, and the scope `approve`."""

    resume: Any = None
    update: Any = None
    goto: Annotated[list[str | Send] | None, _as_list] = None


class Manner(Spelt):
    """How a run is to go: what a schedule keeps for each of its runs."""

    input: Any = None
    config: Config | None = None
    context: Object | None = None
    metadata: Object | None = None
    stream_mode: Annotated[list[Mode] | None, _as_list] = None
    stream_subgraphs: bool | None = None
    interrupt_before: Literal["*"] | list[str] | None = None
    interrupt_after: Literal["*"] | list[str] | None = None
    durability: Durability | None = None
    multitask_strategy: Strategy | None = None
    webhook: str | None = Field(None, max_length=2000)
    untrusted: Taints = None

    def order_fields(self) -> Object:
        """What was given, as the fields of an `Order`."""
        given = {
            "config": self.config and self.config.plain(),
            "context": self.context,
            "metadata": self.metadata,
            "modes": self.stream_mode,
            "subgraphs": self.stream_subgraphs,
            "interrupt_before": self.interrupt_before,
            "interrupt_after": self.interrupt_after,
            "durability": self.durability,
            "strategy": self.multitask_strategy,
            "webhook": self.webhook,
            "untrusted": self.untrusted,
        }
        return {name: value for name, value in given.items() if value is not None}


class NewRun(Manner, AtCheckpoint):
    """A run. `assistant_id` may be the name of a graph."""

    assistant_id: Name
    command: Command | None = None
    if_not_exists: Literal["create", "reject"] | None = None
    on_disconnect: Literal["cancel", "continue"] | None = None
    on_completion: Literal["delete", "keep"] | None = None
    after_seconds: float | None = Field(None, ge=0, le=_YEAR_SECONDS)

    def start(self) -> Start:
        """What it begins with."""
        return Start(self.input, (self.command and self.command.model_dump(exclude_none=True)) or None)
