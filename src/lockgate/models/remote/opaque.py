"""Keeps what a provider wants back unchanged, such as signed thinking, and gives it to no other.

A message's or a call's `extra` holds it under its *origin*: a name for one model on one server.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from lockgate.models.remote.wire import Json

_ANEW = "anew"


def pack(origin: str, kept: Any, *, anew: bool = False) -> str | None:
    """An `extra`. `anew` says that the reply was made without what the messages before it kept."""
    fields = ({origin: kept} if kept else {}) | ({_ANEW: origin} if anew else {})
    return json.dumps(fields, sort_keys=True) if fields else None


def unpack(origin: str, extra: str | None) -> Any:
    """What `origin` kept in an `extra`, if anything."""
    return _fields(extra).get(origin)


def starts_anew(origin: str, extra: str | None) -> bool:
    """Whether `pack` was told `anew`."""
    return _fields(extra).get(_ANEW) == origin


def _fields(extra: str | None) -> Json:
    try:
        fields = json.loads(extra) if extra else None
    except (ValueError, RecursionError):  # Any model may have written it.
        return {}
    return fields if isinstance(fields, dict) else {}


@dataclass(slots=True)
class Layout:
    """The order of a reply's blocks, where that is signed too.

    Text and calls are only places in it. They are filled from the message, which the gate may since have changed.
    """

    places: list[list[Any]] = field(default_factory=list)

    def keep(self, block: Json) -> None:
        """Add a block that goes back as it is."""
        self.places.append(["kept", block])

    def text(self, length: int, fields: Json | None = None) -> None:
        """Add a place for this much of the text."""
        self.places.append(["text", fields or {}, length])

    def call(self, fields: Json | None = None) -> None:
        """Add a place for the next call."""
        self.places.append(["call", fields or {}])

    def filled(self, text: str, calls: Sequence[Any]) -> list[tuple[str, Json, Any]]:
        """Each place's kind, its fields, and its text or call. What has no place gets one, and empty places go."""
        places, waiting = list(self.places), list(calls)
        lengths = [place[2] for place in places if place[0] == "text"]
        if sum(lengths) != len(text):
            lengths = [len(text)] + [0] * len(lengths)
        if text and all(place[0] != "text" for place in places):
            places.insert(next((n for n, p in enumerate(places) if p[0] == "call"), len(places)), ["text", {}])
        blocks: list[tuple[str, Json, Any]] = []
        for kind, fields, *_ in places:
            if kind == "kept":
                blocks.append((kind, fields, None))
            elif kind == "call" and waiting:
                blocks.append((kind, fields, waiting.pop(0)))
            elif kind == "text":
                piece, text = text[: (length := lengths.pop(0))], text[length:]
                blocks += [(kind, fields, piece)] if piece.strip() else []
        return blocks + [("call", {}, call) for call in waiting]
