"""Reads threads through the application's own LangGraph saver, or its compiled graph. LangGraph is not imported."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from lockgate.core.errors import UsageError
from lockgate.graph.types import INTERRUPT, START, Send
from lockgate.journal.journal import Journal

_TRIGGER, _JOIN, _SENDS = "branch:to:", "join:", "__pregel_tasks"


@dataclass
class Latest:
    """A thread's latest checkpoint in LangGraph.

    `due` names the nodes that run next, and `joined` the nodes that each unfinished join has seen. `writes` are
    those of tasks that finished although their step did not, and `unread` the keys whose values the saver withheld.
    """

    id: str
    metadata: Mapping[str, Any]
    values: dict[str, Any]
    due: list[str]
    sends: list[Send]
    joined: dict[str, set[str]]
    ran: list[str]
    writes: list[tuple[str, Any]]
    questions: list[Any]
    has_answers: bool
    unread: set[str]


class Source:
    """Where the threads come from."""

    def __init__(self, source: Any) -> None:
        self._graph = source if hasattr(source, "get_state") else None
        self._saver: Any = getattr(source, "checkpointer", None) if self._graph else source
        if isinstance(self._saver, Journal) or not hasattr(self._saver, "get_tuple"):
            raise UsageError(
                f"Threads are imported from LangGraph's own saver, or from a graph compiled with it, not {source!r}. "
                "Import that saver from langgraph.checkpoint."
            )

    def threads(self) -> list[str]:
        """The ids of all threads. Listing would decode every checkpoint, so that is the last resort."""
        conn, storage = getattr(self._saver, "conn", None), getattr(self._saver, "storage", None)
        if isinstance(conn, sqlite3.Connection):
            self._saver.setup()
            with closing(conn.execute("SELECT DISTINCT thread_id FROM checkpoints ORDER BY 1")) as rows:
                return [row[0] for row in rows]
        if isinstance(storage, Mapping):
            return [id for id, namespaces in storage.items() if any(namespaces.values())]
        return list(dict.fromkeys(found.config["configurable"]["thread_id"] for found in self._saver.list(None)))

    def latest(self, thread: str) -> Latest:
        """A thread as it stands."""
        config = {"configurable": {"thread_id": thread, "checkpoint_ns": ""}}
        if (found := self._saver.get_tuple(config)) is None:
            raise UsageError(f"The LangGraph saver has no thread {thread!r}. Check the id.")
        point, pending = found.checkpoint, found.pending_writes or ()
        channels = point["channel_values"]
        values = {key: value for key, value in channels.items() if not _is_internal(key)}
        unread = {key for key in point["channel_versions"] if key not in channels and not _is_internal(key)}
        if self._graph and unread:
            rebuilt = self._graph.get_state(found.config).values
            values, unread = values | {key: rebuilt[key] for key in unread if key in rebuilt}, set()
        sends = [Send(send.node, send.arg) for send in channels.get(_SENDS) or point.get("pending_sends") or ()]
        return Latest(
            point["id"],
            found.metadata,
            values,
            [key.removeprefix(_TRIGGER) for key in channels if key.startswith(_TRIGGER)],
            [Send(START, channels[START])] if START in channels else sends,
            dict(_joins(channels)),
            _last_to_run(point["versions_seen"]),
            [(key, value) for _, key, value in pending if not _is_internal(key)],
            [asked.value for _, key, value in pending if key == INTERRUPT for asked in _listed(value)],
            any(key == "__resume__" for _, key, _ in pending),
            unread,
        )


def _is_internal(key: str) -> bool:
    return ":" in key or (key.startswith("__") and key not in ("__root__", "__previous__", "__end__"))


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _joins(channels: Mapping[str, Any]) -> Iterator[tuple[str, set[str]]]:
    for key, seen in channels.items():
        if key.startswith(_JOIN):
            is_deferred = isinstance(seen, list | tuple) and len(seen) == 2 and isinstance(seen[1], bool)
            yield key.removeprefix(_JOIN), set(seen[0] if is_deferred else seen)


def _last_to_run(seen: Mapping[str, Mapping[str, Any]]) -> list[str]:
    versions = {node: max(read.values()) for node, read in seen.items() if read and not node.startswith("__")}
    return [node for node, version in versions.items() if version == max(versions.values())]
