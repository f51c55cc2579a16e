"""What a store needs from the place that keeps its items. A backend knows nothing of searches or runs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from lockgate.core.labels import Labels
from lockgate.core.store import Namespace

Vector = tuple[float, ...]
Owner = tuple[str, str]
"""A tenant, and a user's id."""


class Entry(NamedTuple):
    """An item as it is kept. Times are in seconds since the epoch, and `ttl` is in minutes."""

    namespace: Namespace
    key: str
    value: Mapping[str, Any]
    labels: Labels
    vectors: tuple[Vector, ...] = ()
    ttl: float | None = None
    created_at: float = 0.0
    updated_at: float = 0.0
    touched_at: float = 0.0

    def is_live(self, now: float) -> bool:
        """Whether it has yet to expire."""
        return self.ttl is None or now < self.touched_at + self.ttl * 60


class Backend(Protocol):
    """Keeps one owner's entries, expired or not. Every other method is called inside `transaction`."""

    def transaction(self) -> AbstractContextManager[object]:
        """Keep other callers out."""

    def load(self, namespace: Namespace, key: str) -> Entry | None:
        """One entry, if it is there."""

    def scan(self, prefix: Namespace) -> Iterable[Entry]:
        """The entries whose namespace starts with these whole parts, in an order that replacing one keeps."""

    def save(self, entry: Entry) -> None:
        """Add or replace an entry."""

    def remove(self, namespace: Namespace, key: str) -> None:
        """Drop an entry, if it is there."""
