"""LangGraph's constants, errors and types that Lockgate's engine has under other names, or does not need."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Final, Literal, NamedTuple, NoReturn, TypeAlias, TypedDict, TypeVar

from lockgate.core.errors import InvalidAnswer, LockgateError
from lockgate.gate.questions import interrupt
from lockgate.gate.scope import Pause
from lockgate.graph.types import CheckpointMetadata, Config
from lockgate.journal.journal import Journal

TAG_NOSTREAM: Final = "nostream"
TAG_HIDDEN: Final = "langsmith:hidden"
CONF: Final = "configurable"

StateT = TypeVar("StateT")
InputT = TypeVar("InputT")
OutputT = TypeVar("OutputT")
ContextT = TypeVar("ContextT")

All: TypeAlias = Literal["*"]
Checkpointer: TypeAlias = Journal | bool | None
NamespacePath: TypeAlias = tuple[str, ...]

StreamPart: TypeAlias = dict[str, Any]
ValuesStreamPart = UpdatesStreamPart = MessagesStreamPart = CustomStreamPart = StreamPart
CheckpointStreamPart = ToolsStreamPart = TasksStreamPart = DebugStreamPart = StreamPart
TaskPayload = TaskResultPayload = CheckpointPayload = CheckpointTask = DebugPayload = StreamPart

GraphInterrupt = GraphBubbleUp = Pause
UnknownInterruptError = InvalidAnswer


class EmptyChannelError(LockgateError):
    """Never raised: a key with no value is left out of the state."""


class LangGraphDeprecationWarning(DeprecationWarning):
    """Never issued. Programs import it to filter it out."""


LangGraphDeprecatedSinceV05 = LangGraphDeprecatedSinceV10 = LangGraphDeprecatedSinceV11 = LangGraphDeprecationWarning


class NodeInterrupt(Pause):
    """`raise NodeInterrupt(value)` pauses the run, each time that the node comes to it."""

    def __new__(cls, value: Any, id: str | None = None) -> NoReturn:
        while True:
            interrupt(value)


@dataclass(frozen=True, kw_only=True)
class TracePolicy:
    """What a node's own trace leaves out. Nodes are not traced, so nothing that it would hide is ever sent."""

    process_inputs: Callable[[Any], Any] | None = None
    process_outputs: Callable[[Any], Any] | None = None


class Checkpoint(TypedDict):
    """A checkpoint as a saver shows it. Lockgate keeps no versions of channels, so those two are empty."""

    v: int
    id: str
    ts: str
    channel_values: dict[str, Any]
    channel_versions: dict[str, Any]
    versions_seen: dict[str, Any]
    updated_channels: list[str] | None


class CheckpointTuple(NamedTuple):
    """A checkpoint with its address. `pending_writes` are those of its tasks, as (task id, key, value)."""

    config: Config
    checkpoint: Checkpoint
    metadata: CheckpointMetadata
    parent_config: Config | None = None
    pending_writes: list[tuple[str, str, Any]] | None = None


class HumanInterruptConfig(TypedDict):
    """Which answers a `HumanInterrupt` takes."""

    allow_ignore: bool
    allow_respond: bool
    allow_edit: bool
    allow_accept: bool


class ActionRequest(TypedDict):
    """What a `HumanInterrupt` is about."""

    action: str
    args: dict[str, Any]


class HumanInterrupt(TypedDict):
    """A conventional value for `interrupt`."""

    action_request: ActionRequest
    config: HumanInterruptConfig
    description: str | None


class HumanResponse(TypedDict):
    """The conventional answer to a `HumanInterrupt`."""

    type: Literal["accept", "ignore", "response", "edit"]
    args: str | ActionRequest | None
