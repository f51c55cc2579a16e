"""A thread's checkpoints in the form that LangGraph's savers give, read without the graph."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from lockgate.compat.langgraph.names import CheckpointTuple
from lockgate.graph.frame import checkpoint_id, task_id, task_key
from lockgate.graph.history import Past, scan
from lockgate.graph.reporter import to_interrupt
from lockgate.graph.saver import decode_values
from lockgate.graph.types import INTERRUPT, START, Config
from lockgate.journal import inbox
from lockgate.journal.codec import Codec
from lockgate.journal.records import Step
from lockgate.journal.thread import Thread


def namespaces(thread: Thread) -> list[str]:
    """The outermost namespace, and that of each subgraph that has run."""
    return list(dict.fromkeys(["", *(r.body.ns for r in thread.records() if isinstance(r.body, Step))]))


def tuples(thread: Thread, ns: str, codec: Codec, only: str | None = None) -> Iterator[CheckpointTuple]:
    """A namespace's checkpoints, newest first, or `only` the one with this id."""
    for tick, past in reversed(scan(thread, ns).items()):
        if only in (None, checkpoint_id(thread.name, ns, tick)):
            yield _tuple(thread, ns, past, codec)


def _tuple(thread: Thread, ns: str, past: Past, codec: Codec) -> CheckpointTuple:
    point, name = past.checkpoint(), thread.name

    def config(tick: int) -> Config:
        id = checkpoint_id(name, ns, tick)
        return {"configurable": {"thread_id": name, "checkpoint_ns": ns, "checkpoint_id": id}}

    values = decode_values(codec, point.values, point.values)
    for task in point.tasks if point.source == "input" else ():
        if not isinstance(task, str) and isinstance(given := task[1], bytes):
            values[START] = codec.decode(given, "the input")
    parents = {outer: checkpoint_id(name, outer, tick) for outer, tick in point.origin.get("parents", {}).items()}
    metadata = {**point.origin.get("metadata", {}), "source": point.source, "step": point.step, "parents": parents}
    return CheckpointTuple(
        config(point.tick),
        {
            "v": 4,
            "id": checkpoint_id(name, ns, point.tick),
            "ts": datetime.fromtimestamp(point.time, UTC).isoformat(),
            "channel_values": values,
            "channel_versions": {},
            "versions_seen": {},
            "updated_channels": None,
        },
        metadata,  # type: ignore[arg-type]
        config(point.parent) if point.parent else None,
        [(task_id(name, ns, task), key, value) for task, key, value in _writes(thread, past, codec)],
    )


def _writes(thread: Thread, past: Past, codec: Codec) -> Iterator[tuple[str, str, Any]]:
    point = past.point
    for task, asks in past.asks.items():
        requests = (inbox.to_request(ask, asker, thread.name, thread.owner, codec) for ask, asker in asks)
        yield task, INTERRUPT, list(map(to_interrupt, requests))
    for task, wrote in point.wrote.items():
        for key, stored in wrote.writes:
            yield task, key, codec.decode(stored, f"the state key {key!r}")
    if past.writes and past.after and len(point.tasks) == 1:
        task = task_key(point.tick, point.tasks[0] if isinstance(point.tasks[0], str) else 0)
        for key, stored in past.writes:
            value = codec.decode(stored if isinstance(stored, bytes) else past.after.values[key](), f"the key {key!r}")
            yield task, key, value[-stored:] if type(stored) is int else value
