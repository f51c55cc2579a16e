"""What a node can ask of the run that it is in: as parameters, or through the `get_` functions."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from lockgate.core.errors import UsageError
from lockgate.core.users import User
from lockgate.graph.frame import Frame, Task, current_task
from lockgate.graph.plan import Function
from lockgate.graph.types import START, Config, StreamWriter
from lockgate.isolation.drivers import is_async_callable

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Runtime(Generic[T]):
    """A node's `runtime` parameter. `context` is what the caller passed as that."""

    context: T
    stream_writer: StreamWriter
    user: User


def get_runtime(context_schema: type[T] | None = None) -> Runtime[T]:
    """The runtime of the calling node."""
    return _runtime(current_task("get_runtime()"))


def get_config() -> Config:
    """The config of the calling node."""
    return _config(current_task("get_config()"))


def get_stream_writer() -> StreamWriter:
    """A function that sends a value to the `custom` stream."""
    return _writer(current_task("get_stream_writer()"))


def as_function(fn: object, what: str) -> Function:
    """A node's or an edge's function, with its parameters worked out."""
    if not callable(fn):
        raise UsageError(f"{what} must be a function, a compiled graph or an agent, not {fn!r}.")
    try:
        signature = inspect.signature(fn)
    except ValueError:  # Some built-ins have none.
        return Function(fn, False)
    extras = tuple((name, _EXTRAS[name]) for name in list(signature.parameters)[1:] if name in _EXTRAS)
    try:
        signature.bind(None, **dict(extras))
    except TypeError as error:
        raise UsageError(
            f"{what} cannot be called ({error}). It takes the state, and then any of {', '.join(_EXTRAS)}."
        ) from None
    return Function(fn, is_async_callable(fn), extras)


def config_at(frame: Frame, tick: int) -> Config:
    """The config that addresses one of a frame's checkpoints."""
    id = frame.checkpoint_id(tick)
    address = {"thread_id": frame.thread, "checkpoint_ns": frame.ns, "checkpoint_id": id}
    outer = {"checkpoint_map": {**frame.checkpoint_map(), frame.ns: id}} if frame.caller else {}
    return {"configurable": {**frame.settings.config.get("configurable", {}), **address, **outer}}


def triggers_of(task: Task) -> tuple[str, ...]:
    """What can set a task off, in the words of task metadata."""
    if task.node.name == START:
        return (START,)
    return ("__pregel_push",) if task.send else (f"branch:to:{task.node.name}",)


def task_path(name: str, send_index: int | None) -> tuple[Any, ...]:
    """A task's place in its step, in the words of task metadata."""
    return ("__pregel_pull", name) if send_index is None or name == START else ("__pregel_push", send_index, False)


def task_metadata(task: Task) -> dict[str, Any]:
    """What a task's config and its streamed messages say of it."""
    frame, config = task.frame, task.frame.settings.config
    given = config.get("configurable", {})
    return {
        **(config.get("metadata") or {}),
        **({"thread_id": given["thread_id"]} if "thread_id" in given else {}),
        **task.node.metadata,
        "langgraph_step": frame.step + 1,
        "langgraph_node": task.node.name,
        "langgraph_triggers": triggers_of(task),
        "langgraph_path": task_path(task.node.name, task.index if task.send else None),
        "langgraph_checkpoint_ns": task.ns,
    }


def _config(task: Task) -> Config:
    frame, config = task.frame, task.frame.settings.config
    address = {"checkpoint_ns": task.ns, "checkpoint_id": None, "checkpoint_map": frame.checkpoint_map()}
    return {**config, "metadata": task_metadata(task), "configurable": {**config.get("configurable", {}), **address}}


def _writer(task: Task) -> StreamWriter:
    reporter = task.frame.reporter
    return lambda chunk: reporter.emit("custom", chunk) if reporter else None


def _runtime(task: Task) -> Runtime[Any]:
    return Runtime(task.deps, _writer(task), task.run.user)


_EXTRAS: dict[str, Callable[[Task], Any]] = {"config": _config, "runtime": _runtime, "writer": _writer}
