"""The stream mode `messages`, whose every event has all of a reply so far."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain
from typing import Any

import orjson

from lockgate.server.running.events import Event
from lockgate.server.running.recorder import BEGUN, PIECE
from lockgate.server.shapes import to_json

MOST_REPEATED = 200
"""How many of a reply's pieces each get an event. Of later ones that are read together, only the last does."""


class Partials:
    """Joins the stored pieces of a run's replies. It must be given all of the run's events, from the first."""

    def __init__(self) -> None:
        self._contents: dict[str, list[Any]] = {}

    def joined(self, events: Iterable[tuple[int, Event]]) -> list[tuple[int, Event]]:
        """Numbered events, with the reply so far in the place of a piece."""
        told: list[tuple[int, Event]] = []
        held: dict[str, tuple[int, str, dict[str, Any]]] = {}
        for number, event in events:
            if not event.name.startswith(PIECE):
                for id in orjson.loads(event.data) if event.name.startswith(BEGUN) else ():
                    self._contents.pop(id, None)  # Another worker starts it again.
                    held.pop(id, None)
                told.append((number, event))
                continue
            piece = orjson.loads(event.data)
            contents = self._contents.setdefault(piece["id"], [])
            if contents and type(contents[-1]) is not type(piece["content"]):
                contents.clear()
            contents.append(piece["content"])
            held[piece["id"]] = number, event.name, piece
            if len(contents) <= MOST_REPEATED:
                told.append(self._partial(*held.pop(piece["id"])))
        return sorted([*told, *(self._partial(*one) for one in held.values())])

    def _partial(self, number: int, name: str, piece: dict[str, Any]) -> tuple[int, Event]:
        contents = self._contents[piece["id"]]
        whole = "".join(contents) if isinstance(piece["content"], str) else [*chain.from_iterable(contents)]
        return number, Event(
            f"messages/partial{name.removeprefix(PIECE)}", to_json([piece | {"type": "ai", "content": whole}])
        )
