"""The values that graph code hands to the engine, and gets back from it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from types import GenericAlias
from typing import Any, ClassVar, Final, Generic, Literal, NamedTuple, TypeAlias, TypedDict, TypeVar

from lockgate.graph.policies import Seconds, Timeout, TimeoutPolicy

N = TypeVar("N")

START: Final = "__start__"
END: Final = "__end__"
INTERRUPT: Final = "__interrupt__"
METADATA: Final = "__metadata__"
OVERWRITE: Final = "__overwrite__"
ROOT: Final = "__root__"
"""The one key of a state whose schema lists none, such as `int` or `dict`."""

Config: TypeAlias = dict[str, Any]
StreamMode: TypeAlias = Literal["values", "updates", "messages", "custom", "tasks", "checkpoints", "debug"]
StreamWriter: TypeAlias = Callable[[Any], None]
Durability: TypeAlias = Literal["sync", "async", "exit"]


@dataclass(frozen=True, slots=True)
class Send:
    """Runs `node` in the next step, with `arg` as its input in place of the state. `timeout` replaces the node's."""

    node: str
    arg: Any
    timeout: Seconds | TimeoutPolicy | Timeout | None = field(default=None, kw_only=True, repr=False)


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

    def __repr__(self) -> str:
        given = (
            f"{name}={value!r}" for name in ("graph", "update", "resume") if (value := getattr(self, name)) is not None
        )
        return f"Command({', '.join([*given, *([f'goto={self.goto!r}'] if self.goto else [])])})"


@dataclass(frozen=True, slots=True)
class Overwrite:
    """As a value in an update, replaces the key's value without its reducer. In JSON: `{"__overwrite__": value}`."""

    value: Any
    type: Literal["__overwrite__"] = field(default=OVERWRITE, repr=False)


def as_overwrite(written: Any) -> Any:
    """`written`, as an `Overwrite` if it is one in JSON: `{"__overwrite__": value}`, or a dict of its fields."""
    if type(written) is dict:
        if len(written) == 1 and OVERWRITE in written:
            return Overwrite(written[OVERWRITE])
        if len(written) == 2 and "value" in written and type(kind := written.get("type")) is str and kind == OVERWRITE:
            return Overwrite(written["value"])
    return written


@dataclass(frozen=True, slots=True)
class Interrupt:
    """What a paused graph waits for: a question's value, or the `Request` about a call."""

    value: Any
    id: str = ""

    __class_getitem__ = classmethod(GenericAlias)  # type: ignore[var-annotated]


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
    """A thread at one checkpoint.

    `values` is the state, and `next` names the nodes that run next, which `tasks` describe. `config` is the address of
    this checkpoint, and `parent_config` that of the one before. `interrupts` are what it waits for.
    """

    values: Any
    next: tuple[str, ...]
    config: Config
    metadata: dict[str, Any] | None
    created_at: str | None
    parent_config: Config | None
    tasks: tuple[PregelTask, ...]
    interrupts: tuple[Interrupt, ...]


class CheckpointMetadata(TypedDict, total=False):
    """The keys that every snapshot's `metadata` has. The plain values in the caller's config join them."""

    source: Literal["input", "loop", "update", "fork"]
    step: int
    parents: dict[str, str]


class StateUpdate(NamedTuple):
    """One edit in `bulk_update_state`."""

    values: Any
    as_node: str | None = None
    task_id: str | None = None


@dataclass(frozen=True)
class GraphOutput(Generic[N]):
    """What `invoke` returns with `version="v2"`."""

    value: N
    interrupts: tuple[Interrupt, ...] = ()

    def __getitem__(self, key: str) -> Any:
        if key == INTERRUPT:
            return self.interrupts
        return self.value[key] if isinstance(self.value, dict) else getattr(self.value, key)

    def __contains__(self, key: str) -> bool:
        if key == INTERRUPT:
            return bool(self.interrupts)
        return key in self.value if isinstance(self.value, dict) else hasattr(self.value, key)


class RunControl:
    """Lets another thread, or a signal handler, ask a run to stop once its present step is stored."""

    drain_reason: str | None = None

    def request_drain(self, reason: str = "shutdown") -> None:
        """Make the run raise `GraphDrained` in place of its next step."""
        self.drain_reason = reason

    @property
    def drain_requested(self) -> bool:
        """Whether `request_drain` was called."""
        return self.drain_reason is not None


class ParentCommand(BaseException):
    """Carries a `Command` out of a subgraph, to the node that called it."""

    def __init__(self, command: Command[Any]) -> None:
        super().__init__(command)
        self.command = command
