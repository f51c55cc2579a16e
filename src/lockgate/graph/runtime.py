"""What a node can ask of the run that it is in: as parameters, or through the `get_` functions."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Final, Generic, Self, TypeVar

from lockgate.core.store import BaseStore
from lockgate.core.users import User
from lockgate.graph.frame import Frame, Task, current_task
from lockgate.graph.types import START, Config, RunControl, StreamWriter

T = TypeVar("T")

PREVIOUS: Final = "__previous__"


@dataclass(frozen=True, slots=True)
class ExecutionInfo:
    """Which task is running, and which attempt at it this is."""

    checkpoint_id: str
    checkpoint_ns: str
    task_id: str
    thread_id: str | None = None
    run_id: str | None = None
    node_attempt: int = 1
    node_first_attempt_time: float | None = None


@dataclass(frozen=True, kw_only=True)
class Runtime(Generic[T]):
    """A node's `runtime` parameter. `context` is what the caller passed as that.

    `heartbeat` puts off an idle timeout. To test a node alone, make one with just the fields that it uses.
    """

    context: T = None  # type: ignore[assignment]
    store: BaseStore | None = None
    stream_writer: StreamWriter = lambda chunk: None
    heartbeat: Callable[[], None] = lambda: None
    previous: Any = None
    execution_info: ExecutionInfo | None = None
    control: RunControl | None = None
    user: User | None = None

    @property
    def drain_requested(self) -> bool:
        """Whether the run will stop after this step."""
        return self.drain_reason is not None

    @property
    def drain_reason(self) -> str | None:
        """Why it will."""
        return self.control.drain_reason if self.control else None

    def override(self, **fields: Any) -> Self:
        """A copy with these fields replaced."""
        return replace(self, **fields)


def get_runtime(context_schema: type[T] | None = None) -> Runtime[T]:
    """The runtime of the calling node."""
    return _runtime(current_task("get_runtime()"))


def get_config() -> Config:
    """The config of the calling node."""
    return _config(current_task("get_config()"))


def get_stream_writer() -> StreamWriter:
    """A function that sends a value to the `custom` stream."""
    return _writer(current_task("get_stream_writer()"))


def get_store() -> BaseStore | None:
    """The store that the calling node's graph, or one above it, was compiled with."""
    return current_task("get_store()").store


def config_at(frame: Frame, tick: int) -> Config:
    """The config that addresses one of a frame's checkpoints."""
    id = frame.checkpoint_id(tick)
    address = {"thread_id": frame.thread, "checkpoint_ns": frame.ns, "checkpoint_id": id}
    outer = {"checkpoint_map": {**frame.checkpoint_map(), frame.ns: id}} if frame.caller else {}
    return {"configurable": {**frame.settings.config.get("configurable", {}), **address, **outer}}


def triggers_of(task: Task) -> tuple[str, ...]:
    """What can set a task off, in the words of task metadata."""
    if task.node.name == task.frame.plan.entry:
        return (START,)
    return ("__pregel_push",) if task.send or task.is_call else (f"branch:to:{task.node.name}",)


def task_path(task: Task) -> tuple[Any, ...]:
    """A task's place in its step, in the words of task metadata."""
    index = task.index_if_sent
    return ("__pregel_pull", task.node.name) if index is None else ("__pregel_push", index, False)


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
        "langgraph_path": task_path(task),
        "langgraph_checkpoint_ns": task.ns,
    }


def _config(task: Task) -> Config:
    frame, config = task.frame, task.frame.settings.config
    address = {"checkpoint_ns": task.ns, "checkpoint_id": None, "checkpoint_map": frame.checkpoint_map()}
    return {**config, "metadata": task_metadata(task), "configurable": {**config.get("configurable", {}), **address}}


def _writer(task: Task) -> StreamWriter:
    def write(chunk: Any) -> None:
        task.progress()
        if task.frame.reporter:
            task.frame.reporter.custom(task, chunk)

    return write


def _runtime(task: Task) -> Runtime[Any]:
    frame, config = task.frame, task.frame.settings.config

    def heartbeat() -> None:
        task.progress()
        task.last_heartbeat = time.monotonic()

    task.first_attempt_at = task.first_attempt_at or time.time()
    thread, run_id = config.get("configurable", {}).get("thread_id"), config.get("run_id")
    info = ExecutionInfo(
        frame.checkpoint_id(),
        task.ns,
        task.id,
        None if thread is None else str(thread),
        None if run_id is None else str(run_id),
        task.attempt,
        task.first_attempt_at,
    )
    return Runtime(
        context=task.deps,
        store=task.store,
        stream_writer=_writer(task),
        heartbeat=heartbeat,
        previous=frame.values.get(PREVIOUS),
        execution_info=info,
        control=frame.settings.control,
        user=task.run.user,
    )


EXTRAS: dict[str, Callable[[Task], Any]] = {
    "config": _config,
    "runtime": _runtime,
    "writer": _writer,
    "store": lambda task: task.store,
    "previous": lambda task: task.frame.values.get(PREVIOUS),
}
"""The parameters that a node may have after its first, with how to fill each."""
