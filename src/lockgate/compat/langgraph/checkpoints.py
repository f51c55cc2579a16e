"""A thread's checkpoints in the form that LangGraph's savers give, read without the graph."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from lockgate.compat.langgraph.names import CheckpointTuple
from lockgate.graph.frame import checkpoint_id, task_id, task_key
from lockgate.graph.history import Past, checkpoint_config, metadata_of, newest_first
from lockgate.graph.reporter import to_interrupt
from lockgate.graph.saver import BackwardDecoder, Decode, decode_value
from lockgate.graph.types import INTERRUPT, START
from lockgate.journal import inbox
from lockgate.journal.codec import Codec
from lockgate.journal.records import Step
from lockgate.journal.thread import Thread


def namespaces(thread: Thread) -> list[str]:
    """The outermost namespace, and that of each subgraph that has run."""
    return list(dict.fromkeys(["", *(r.body.ns for r in thread.records() if isinstance(r.body, Step))]))


def tuples(thread: Thread, ns: str, codec: Codec, only: str | None = None) -> Iterator[CheckpointTuple]:
    """A namespace's checkpoints, newest first, or `only` the one with this id."""
    decode = BackwardDecoder()
    for past in newest_first(thread, ns):
        if only in (None, checkpoint_id(thread.name, ns, past.point.tick)):
            yield _tuple(thread, ns, past, codec, decode)


def _tuple(thread: Thread, ns: str, past: Past, codec: Codec, decode: Decode) -> CheckpointTuple:
    point, name = past.checkpoint(), thread.name
    writes = [(task_id(name, ns, task), key, value) for task, key, value in _writes(thread, past, codec, decode)]
    values = {key: decode(codec, key, stored) for key, stored in point.values.items()}
    for task in point.tasks if point.source == "input" else ():
        if not isinstance(task, str) and isinstance(given := task[1], bytes):
            values[START] = codec.decode(given, "the input")
    return CheckpointTuple(
        checkpoint_config(name, ns, point.tick),
        {
            "v": 4,
            "id": checkpoint_id(name, ns, point.tick),
            "ts": datetime.fromtimestamp(point.time, UTC).isoformat(),
            "channel_values": values,
            "channel_versions": {},
            "versions_seen": {},
            "updated_channels": None,
        },
        metadata_of(name, point),  # type: ignore[arg-type]
        checkpoint_config(name, ns, point.parent) if point.parent else None,
        writes,
    )


def _writes(thread: Thread, past: Past, codec: Codec, decode: Decode) -> Iterator[tuple[str, str, Any]]:
    point = past.point
    for task, asks in past.asks.items():
        requests = (inbox.to_request(ask, asker, thread.name, thread.owner, codec) for ask, asker in asks)
        yield task, INTERRUPT, list(map(to_interrupt, requests))
    for task, wrote in point.wrote.items():
        for key, stored in wrote.writes:
            yield task, key, decode_value(codec, key, stored)
    for key, value in past.result(codec, decode) or ():
        yield task_key(point.tick, point.tasks[0] if isinstance(point.tasks[0], str) else 0), key, value
