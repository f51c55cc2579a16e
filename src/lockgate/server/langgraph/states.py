"""Threads and their checkpoints, in LangGraph's form, with their owner's secrets taken out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import BaseModel

from lockgate.graph.history import empty_snapshot
from lockgate.graph.types import Config, PregelTask, StateSnapshot
from lockgate.server.http.fields import Object, picked
from lockgate.server.running.threads import ServedThread
from lockgate.server.shapes import moment
from lockgate.server.site import Site
from lockgate.server.targets import Target


class Interruption(BaseModel):
    """What a task waits for. For a request about a call, `value` is that request."""

    id: str
    value: Any


class StateAddress(BaseModel):
    """Names a checkpoint. One of a subgraph also has those of the graphs above it."""

    thread_id: str
    checkpoint_id: str | None
    checkpoint_ns: str
    checkpoint_map: dict[str, str] = {}


class StateTask(BaseModel):
    """A node's turn after a checkpoint. `checkpoint` and `state` are those of its subgraph."""

    id: str
    name: str
    path: list[Any]
    error: str | None
    interrupts: list[Interruption]
    checkpoint: Object | None
    state: Object | None
    result: Any


class Thread(BaseModel):
    """A conversation, or any other line of work. `interrupts` are by the id of the task that waits."""

    thread_id: str
    created_at: str
    updated_at: str
    metadata: Object
    status: Literal["idle", "busy", "interrupted", "error"]
    values: Any = None
    interrupts: dict[str, list[Interruption]] = {}


class State(BaseModel):
    """A thread at one checkpoint."""

    values: Any
    next: list[str]
    tasks: list[StateTask]
    interrupts: list[Interruption]
    checkpoint: StateAddress
    parent_checkpoint: StateAddress | None
    checkpoint_id: str | None
    parent_checkpoint_id: str | None
    metadata: Object | None
    created_at: str | None


def config_of(thread: ServedThread, address: Mapping[str, Any]) -> Config:
    """The config that names a thread, and a checkpoint in it."""
    return {"configurable": {**address, "thread_id": thread.place.name}}


def snapshot(site: Site, thread: ServedThread, address: Mapping[str, Any], subgraphs: bool = False) -> Object:
    """A checkpoint of a thread, by default the latest."""
    config, target = config_of(thread, address), site.target_on(thread)
    if target is None and thread.graph:
        site.target(thread.graph)  # It says that the graph is no longer served.
    found = target and target.graph.get_state(config, subgraphs=subgraphs, user=thread.place.owner)
    return site.redacted(shape_of_state(found or empty_snapshot(config), target), thread.place.owner)


def shape_of_thread(site: Site, thread: ServedThread, select: Sequence[str] | None = None) -> Object:
    """A thread. Its state is only read if that is wanted."""
    shape: Object = {
        "thread_id": thread.place.name,
        "created_at": moment(thread.created),
        "updated_at": moment(thread.updated),
        "state_updated_at": moment(thread.updated),
        "metadata": thread.metadata,
        "status": thread.status,
        "config": {},
        "values": None,
        "interrupts": {},
    }
    if site.target_on(thread) and (not select or "values" in select or "interrupts" in select):
        state = snapshot(site, thread, {})
        shape["values"] = state["values"] if state["created_at"] else None
        shape["interrupts"] = {task["id"]: task["interrupts"] for task in state["tasks"] if task["interrupts"]}
    return picked(shape, select)


def shape_of_state(state: StateSnapshot, target: Target | None) -> Object:
    """`target` is None for a subgraph's."""
    here, parent = _checkpoint(state.config), state.parent_config and _checkpoint(state.parent_config)
    return {
        "values": target.shown(state.values) if target else state.values,
        "next": state.next,
        "tasks": [_task(task, target) for task in state.tasks],
        "metadata": state.metadata,
        "created_at": state.created_at,
        "checkpoint": here,
        "parent_checkpoint": parent,
        "interrupts": list(state.interrupts),
        "checkpoint_id": here["checkpoint_id"],
        "parent_checkpoint_id": parent and parent["checkpoint_id"],
    }


def _task(task: PregelTask, target: Target | None) -> Object:
    inner = task.state
    return {
        "id": task.id,
        "name": task.name,
        "path": task.path,
        "error": task.error,
        "interrupts": list(task.interrupts),
        "checkpoint": inner["configurable"] if isinstance(inner, dict) else None,
        "state": shape_of_state(inner, None) if isinstance(inner, StateSnapshot) else None,
        "result": target.shown(task.result) if target else task.result,
    }


def _checkpoint(config: Config) -> Object:
    given = config["configurable"]
    shape = {key: given.get(key) for key in ("thread_id", "checkpoint_id")} | {"checkpoint_ns": ""}
    return shape | {key: given[key] for key in ("checkpoint_ns", "checkpoint_map") if key in given}
