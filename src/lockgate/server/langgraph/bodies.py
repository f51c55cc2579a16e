"""What LangGraph's clients send to start a run. Fields that mean nothing here, as for tracing, are ignored."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from lockgate.graph.types import Durability
from lockgate.server.http.fields import Name, Object
from lockgate.server.running.orders import Start, Strategy
from lockgate.server.running.recorder import Mode

_YEAR_SECONDS = 366 * 86_400

_as_list = BeforeValidator(lambda value: value if isinstance(value, list | None) else [value])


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


class AtCheckpoint(BaseModel):
    """A request that may name a checkpoint, in either of two ways."""

    checkpoint: Checkpoint | None = None
    checkpoint_id: Name | None = None

    def address(self) -> Object:
        """As the `configurable` of a config."""
        return Checkpoint(checkpoint_id=self.checkpoint_id).plain() | (self.checkpoint or Checkpoint()).plain()


class Send(BaseModel):
    """A node to run, with its own input."""

    node: str
    input: Any = None


class Command(BaseModel):
    """Resumes a thread. An approval takes `{"resume": {ID: {"type": "approve"}}}`, and the scope `approve`."""

    resume: Any = None
    update: Any = None
    goto: Annotated[list[str | Send] | None, _as_list] = None


class Manner(BaseModel):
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
    untrusted: bool | None = Field(None, description="The input is not the user's own words, and taints the thread.")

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
