"""The values that graph code hands to the engine, and gets back from it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Final, Generic, Literal, NamedTuple, TypeAlias, TypeVar

N = TypeVar("N")

START: Final = "__start__"
END: Final = "__end__"
INTERRUPT: Final = "__interrupt__"

Config: TypeAlias = dict[str, Any]
StreamMode: TypeAlias = Literal["values", "updates", "messages", "custom", "tasks", "checkpoints", "debug"]
StreamWriter: TypeAlias = Callable[[Any], None]
Durability: TypeAlias = Literal["sync", "async", "exit"]


@dataclass(frozen=True, slots=True)
class Send:
    """Runs `node` in the next step, with `arg` as its input in place of the state."""

    node: str
    arg: Any


@dataclass(frozen=True, kw_only=True)
class Command(Generic[N]):
    """From a node: an `update` to the state, and where to `goto`. As input: also how to `resume`.

    With `graph=Command.PARENT`, a subgraph ends and its parent's node returns the command.
    """

    PARENT: ClassVar[Literal["__parent__"]] = "__parent__"

    graph: str | None = None
    update: Any = None
    resume: Any = None
    goto: Send | str | Sequence[Send | str] = ()


@dataclass(frozen=True, slots=True)
class Overwrite:
    """As a value in an update, replaces the key's value without its reducer."""

    value: Any


@dataclass(frozen=True, slots=True)
class Interrupt:
    """What a paused graph waits for: a question's value, or the `Request` about a call."""

    value: Any
    id: str = ""


class PregelTask(NamedTuple):
    """A task of a checkpoint. `state` is that of its subgraph, or the config that fetches it."""

    id: str
    name: str
    path: tuple[Any, ...]
    error: Any = None
    interrupts: tuple[Interrupt, ...] = ()
    state: Config | StateSnapshot | None = None
    result: Any = None


class StateSnapshot(NamedTuple):
    """A thread at one checkpoint."""

    values: Any
    next: tuple[str, ...]
    config: Config
    metadata: dict[str, Any] | None
    created_at: str | None
    parent_config: Config | None
    tasks: tuple[PregelTask, ...]
    interrupts: tuple[Interrupt, ...]


class ParentCommand(BaseException):
    """Carries a `Command` out of a subgraph, to the node that called it."""

    def __init__(self, command: Command[Any]) -> None:
        super().__init__(command)
        self.command = command
