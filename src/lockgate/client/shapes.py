"""What a server answers, as typed values. An answer that does not fit raises `ServerError`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from datetime import date, datetime
from functools import wraps
from typing import Any, Literal, ParamSpec, TypeVar

from lockgate.client.errors import RunFailed
from lockgate.client.link import senseless
from lockgate.core.errors import UsageError
from lockgate.core.messages import Message, to_message
from lockgate.core.requests import Request
from lockgate.core.users import User
from lockgate.graph.types import INTERRUPT, Config, Interrupt, PregelTask, StateSnapshot

P = ParamSpec("P")
T = TypeVar("T")

_MISFITS = (AttributeError, LookupError, RecursionError, TypeError, ValueError)


@dataclass(frozen=True, slots=True)
class Thread:
    """A stored conversation, or any other line of work."""

    id: str
    status: Literal["idle", "busy", "interrupted", "error"]
    metadata: dict[str, Any]
    created: datetime
    updated: datetime


@dataclass(frozen=True, slots=True)
class RunId:
    """Names a run. It can be stored, and used from any process."""

    thread: str
    id: str


@dataclass(frozen=True, slots=True)
class RunInfo(RunId):
    """A run as the server lists it. One that paused for an answer is a `success`."""

    assistant: str
    status: Literal["pending", "running", "success", "error", "timeout", "interrupted"]
    metadata: dict[str, Any]
    created: datetime


@dataclass(frozen=True, slots=True)
class Receipt(RunId):
    """An answer was recorded, and its thread goes on in this run. `id` is empty if no new run was needed.

    Without `can_follow` there is no run that you may read, as when the thread is another user's.
    """

    can_follow: bool


@dataclass(frozen=True, slots=True)
class Result:
    """How a run ended. `values` is the graph's output as JSON, and `interrupts` are what a paused run waits for.

    `pending` has those as requests, to answer. `answered` is all that is known of a run that one cannot follow.
    """

    run: RunId
    status: Literal["done", "paused", "stopped", "answered"]
    values: Any = field(repr=False)
    interrupts: tuple[Interrupt, ...] = ()
    pending: list[Request] = field(default_factory=list, repr=False)

    @property
    def messages(self) -> list[Message]:
        """The conversation, if the graph has one."""
        return messages_in(self.values)

    @property
    def output(self) -> str | None:
        """The answer that the conversation of a run that is done ends with."""
        return answer_in(self.values) if self.status == "done" else None


@dataclass(frozen=True, slots=True)
class StreamPart:
    """One event of a run. `id` is what `follow` takes as `after`, and `namespace` names a subgraph."""

    mode: str
    data: Any
    namespace: tuple[str, ...] = field(repr=False)
    id: str = field(repr=False)
    run: RunId = field(repr=False)


@dataclass(frozen=True, slots=True)
class Day:
    """What a user used on a day in UTC. `cost` is in US dollars."""

    day: date
    runs: int
    input_tokens: int
    output_tokens: int
    cost: float


@dataclass(frozen=True, slots=True)
class Spending:
    """A user's daily caps, and their `days`, the latest first."""

    daily_cost: float
    daily_tokens: int
    days: list[Day]


def checked(read: Callable[P, T]) -> Callable[P, T]:
    """Marks a function that takes the server's JSON for granted."""

    @wraps(read)
    def reading(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return read(*args, **kwargs)
        except _MISFITS as error:
            raise senseless(f"It lacks a field, or has an odd one ({type(error).__name__}: {error}).") from None

    return reading


def _typed(value: Any, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"expected a {kind.__name__}, not a {type(value).__name__}")
    return value


def _texts(data: Any, *names: str) -> list[Any]:
    return [_typed(data[name], str) for name in names]


@checked
def each(read: Callable[[Any], T], data: Any) -> list[T]:
    """A list."""
    return list(map(read, _typed(data, list)))


@checked
def thread_from(data: Any) -> Thread:
    """A thread."""
    times = map(datetime.fromisoformat, (data["created_at"], data["updated_at"]))
    id, status = _texts(data, "thread_id", "status")
    return Thread(id, status, _typed(data["metadata"] or {}, dict), *times)


@checked
def run_from(data: Any) -> RunInfo:
    """A run."""
    thread, id, assistant, status = _texts(data, "thread_id", "run_id", "assistant_id", "status")
    metadata, created = _typed(data.get("metadata") or {}, dict), datetime.fromisoformat(data["created_at"])
    return RunInfo(thread, id, assistant, status, metadata, created)


@checked
def receipt_from(data: Any) -> Receipt:
    """What came of an answer."""
    return Receipt(data["thread_id"], data["run_id"] or "", data["can_follow"])


@checked
def spending_from(data: Any) -> Spending:
    """A user's usage."""
    days = [
        Day(date.fromisoformat(one["day"]), one["runs"], one["input_tokens"], one["output_tokens"], one["cost"])
        for one in data["days"]
    ]
    return Spending(data["daily_cost"], data["daily_tokens"], days)


@checked
def request_from(data: Any) -> Request:
    """Something that a run waits for."""
    known = {one.name: data[one.name] for one in fields(Request) if one.name in data}
    expires = data["expires"] and datetime.fromisoformat(data["expires"])
    known |= {"thread": data["thread_id"], "owner": User(data["owner"]), "approvers": tuple(data["approvers"])}
    known |= {"expires": expires, "args": dict(data["args"])}
    return Request(**known)


@checked
def interrupts_from(data: Any) -> tuple[Interrupt, ...]:
    """What a graph waits for. As in a local one, a request about a call is a `Request`."""
    return tuple(Interrupt(_asked(one), _typed(one.get("id") or "", str)) for one in data or ())


def _asked(interrupt: Any) -> Any:
    value = interrupt["value"]
    is_call = isinstance(value, dict) and value.get("kind") in ("approval", "unknown_outcome")
    return request_from(value) if is_call and value.get("id") == interrupt.get("id") else value


@checked
def pair_from(data: Any) -> tuple[Any, Any]:
    """A chunk of the `messages` stream: a message and its metadata."""
    message, metadata = _typed(data, list)
    return message, metadata


def with_interrupts(chunk: Any) -> Any:
    """A state or an update, with typed values under `__interrupt__`."""
    has_any = isinstance(chunk, dict) and INTERRUPT in chunk
    return chunk | {INTERRUPT: interrupts_from(chunk[INTERRUPT])} if has_any else chunk


@checked
def state_from(data: Any) -> StateSnapshot:
    """A thread at one checkpoint. Older servers list interrupts only by task."""
    tasks = tuple(map(_task, data["tasks"]))
    interrupts = interrupts_from(data.get("interrupts")) or tuple(one for task in tasks for one in task.interrupts)
    parent = data.get("parent_checkpoint")
    return StateSnapshot(
        values=data["values"],
        next=tuple(_typed(name, str) for name in _typed(data["next"] or [], list)),
        config=config_from(data),
        metadata=data.get("metadata"),
        created_at=data.get("created_at"),
        parent_config={"configurable": dict(parent)} if parent else None,
        tasks=tasks,
        interrupts=interrupts,
    )


@checked
def config_from(data: Any) -> Config:
    """The config that names the checkpoint in an answer."""
    return {"configurable": dict(data["checkpoint"] or {})}


def _task(data: Any) -> PregelTask:
    inner = {"configurable": data["checkpoint"]} if data.get("checkpoint") else None
    return PregelTask(
        id=data["id"],
        name=data["name"],
        path=tuple(data.get("path") or ()),
        error=data.get("error"),
        interrupts=interrupts_from(data.get("interrupts")),
        state=state_from(data["state"]) if data.get("state") else inner,
        result=data.get("result"),
    )


def failure_from(data: Any) -> RunFailed:
    """A run's error."""
    said = data if isinstance(data, dict) else {"message": data}
    return RunFailed(str(said.get("error") or "an error"), str(said.get("message")))


def messages_in(values: Any) -> list[Message]:
    """The messages of a state."""
    return messages_from(values.get("messages")) if isinstance(values, dict) else []


def answer_in(values: Any) -> str | None:
    """The text of a state's last message, if that is an assistant's."""
    return next((m.content for m in messages_in(values)[-1:] if m.role == "assistant"), None)


@checked
def messages_from(data: Any) -> list[Message]:
    """A conversation. Parts that only a provider can read, such as its thinking, are left out."""
    return [_message(one) if isinstance(one, Mapping) else to_message(one) for one in _typed(data or [], list)]


def _message(data: Mapping[str, Any]) -> Message:
    parts = data.get("content")
    message = to_message({**data, "content": list(filter(_is_readable, parts))} if isinstance(parts, list) else data)
    return replace(message, error=data.get("status") == "error")


def _is_readable(part: Any) -> bool:
    with suppress(UsageError):
        return bool(to_message(("user", [part])))
    return False
