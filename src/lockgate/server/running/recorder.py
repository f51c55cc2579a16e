"""Turns what a run reports into events, and holds them until they are stored."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from typing import Any, Literal, TypeAlias

from lockgate.agent.events import EVENTS
from lockgate.core.messages import Message
from lockgate.core.redaction.data import map_text
from lockgate.core.redaction.known import redactor
from lockgate.graph.feed import Feed
from lockgate.graph.types import INTERRUPT
from lockgate.server import shapes
from lockgate.server.running.events import Event
from lockgate.server.running.orders import Order
from lockgate.server.targets import Target

Mode: TypeAlias = Literal[
    "values", "updates", "messages", "messages-tuple", "custom", "tasks", "checkpoints", "debug", "agent"
]
"""What a client may ask for. `messages-tuple` gives each piece of a reply, and `messages` all of it so far."""

BEGUN, PIECE = "messages/metadata", "messages/piece"
"""Only a reply's pieces are stored. Whoever sends them on joins them."""

_AGENT_EVENTS = {"Text": "text", "Reasoning": "reasoning", "ToolCalled": "tool_called", "ToolReturned": "tool_returned"}
_MOST_BYTES = 4_000_000


class Backlog:
    """The events that follow number `stored`. `on_news` is told of each, and whether the run should wait for it."""

    def __init__(self, stored: int, on_news: Callable[[bool], None]) -> None:
        self.stored, self._on_news = stored, on_news
        self._events: list[Event] = []
        self._bytes, self._lock = 0, threading.Lock()

    def add(self, name: str, data: object) -> None:
        """Add an event, from any thread."""
        event = Event(name, shapes.to_json(data))
        with self._lock:
            self._events.append(event)
            self._bytes += len(event.data)
        self._on_news(self._bytes > _MOST_BYTES)

    def peek(self) -> list[Event]:
        """What is not stored yet."""
        return self._events.copy()

    def drop(self, count: int) -> None:
        """The first events are stored now."""
        with self._lock:
            self._bytes -= sum(len(event.data) for event in self._events[:count])
            self.stored += count
            del self._events[:count]


class Recorder(Feed):
    """The feed of a served run."""

    def __init__(self, target: Target, order: Order, backlog: Backlog) -> None:
        modes = {"messages" if mode == "messages-tuple" else mode for mode in order.modes}
        # An agent's events name their depth, and are wanted from all depths.
        super().__init__(modes, lambda ns, mode, data: data, subgraphs=order.subgraphs or EVENTS in modes)
        self._target, self._order, self._backlog = target, order, backlog
        self._begun: set[str] = set()

    def offer(self, ns: tuple[str, ...], mode: str, data: Any) -> None:
        if ns and not self._order.subgraphs and mode != EVENTS:
            return
        path = "".join(f"|{part}" for part in ns if mode != EVENTS)
        for name, shaped in self._shaped(mode, map_text(data, redactor()), is_own=not ns):
            self._backlog.add(name + path, shaped)

    def _shaped(self, mode: str, data: Any, *, is_own: bool) -> Iterator[tuple[str, Any]]:
        if mode == "messages":
            yield from self._messages(*data)
        elif mode == EVENTS:
            fields = {name: getattr(data, name) for name in data.__slots__}
            yield mode, {"type": _AGENT_EVENTS[type(data).__name__], **fields}
        elif mode == "values" and is_own:
            yield mode, self._target.shown(data)
        elif mode == "updates" and is_own:
            yield mode, {node: v if node == INTERRUPT else self._target.shown(v) for node, v in data.items()}
        else:
            yield mode, data

    def _messages(self, message: Any, metadata: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        shape = shapes.message(message) if isinstance(message, Message) else dict(message)
        if shape["type"] == "ai" and not shape["id"]:  # Clients join the pieces of a reply by their id.
            shape |= {"type": "AIMessageChunk", "id": f"reply-{metadata['langgraph_checkpoint_ns']}"}
        if "messages-tuple" in self._order.modes:
            yield "messages", [shape, metadata]
        if "messages" not in self._order.modes:
            return
        if (id := shape["id"] or "") not in self._begun:
            yield BEGUN, {id: {"metadata": metadata}}
        if shape["type"] == "AIMessageChunk":
            self._begun.add(id)
            yield PIECE, shape
        else:
            yield "messages/complete", [shape]
