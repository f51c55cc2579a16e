"""An item as a store keeps it: its present version, with where that came from and the versions before it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any, NamedTuple

from lockgate.core.labels import CLEAN, Labels
from lockgate.core.store import Author, Item, Namespace, Provenance, SearchItem

Vector = Sequence[float]
Address = tuple[Namespace, str]

DAY = 24 * 60
"""In minutes, as a `ttl` is."""
KEPT_DAYS = 90
"""How long a version is kept after another has replaced it."""
KEPT_VERSIONS = 10

_LAST_TIME = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


class Origin(NamedTuple):
    """Who made a write. `runs` leads from the run down to the sub-agent, and `write` is the same on every attempt."""

    author: Author
    write: str
    thread: str | None = None
    runs: tuple[str, ...] = ()
    agent: str | None = None


class Entry(NamedTuple):
    """One version. Times are in seconds since the epoch, and `ttl` is in minutes.

    With no `value`, it stands for the model's forgetting. `place` orders namespaces, and then the items in one.
    `tags` stand for the vectors that the backend keeps apart, and compares itself.
    """

    namespace: Namespace
    key: str
    value: Mapping[str, Any] | None
    origin: Origin
    labels: Labels = CLEAN
    ttl: float | None = None
    vectors: tuple[Vector, ...] = ()
    is_indexed: bool = True
    version: int = 1
    place: tuple[int, int] = (0, 0)
    created_at: float = 0.0
    updated_at: float = 0.0
    touched_at: float = 0.0
    earlier: tuple[Entry, ...] = ()
    tags: tuple[bytes, ...] = ()

    @property
    def address(self) -> Address:
        """Where the item is filed."""
        return self.namespace, self.key

    @property
    def expires_at(self) -> float:
        """When it expires, unless a read renews it."""
        due = math.inf if self.ttl is None else self.touched_at + self.ttl * 60
        return due if due < _LAST_TIME else math.inf

    @property
    def versions(self) -> tuple[Entry, ...]:
        """All that are kept, the oldest first."""
        return (*self.earlier, self._replace(earlier=()))

    def is_shown(self, now: float) -> bool:
        """Whether reads find it."""
        return self.value is not None and now < self.expires_at

    def item(self) -> Item:
        """What a reader gets."""
        return Item(*self._fields_of_item(), provenance=self._provenance())

    def found(self, score: float | None) -> SearchItem:
        """What a search gives."""
        return SearchItem(*self._fields_of_item(), score, provenance=self._provenance())

    def _fields_of_item(self) -> tuple[Namespace, str, dict[str, Any], datetime, datetime]:
        return *self.address, deepcopy(dict(self.value or {})), _time(self.created_at), _time(self.updated_at)

    def _provenance(self) -> Provenance:
        author, _, thread, runs, agent = self.origin
        expires_at = None if self.expires_at == math.inf else _time(self.expires_at)
        run = runs[0] if runs else None
        return Provenance(author, thread, run, agent, self.labels, self.version, expires_at, self.value is None)


def succeeding(old: Entry, new: Entry) -> Entry:
    """`new` as the next version of `old`."""
    earlier = list(old.versions)
    if len(earlier) > KEPT_VERSIONS:
        # A run's drafts go first, so that writing often cannot push out what was there before the run.
        drafts = (at for at, (one, after) in enumerate(pairwise([*earlier, new])) if _is_same_run(one, after))
        del earlier[next(drafts, 0)]
    return new._replace(version=old.version + 1, place=old.place, created_at=old.created_at, earlier=tuple(earlier))


def without(entry: Entry, is_dropped: Callable[[Entry], bool]) -> Entry | None:
    """The item less some versions, of which the latest that is left becomes the present one."""
    versions = entry.versions
    kept = [version for version in versions if not is_dropped(version)]
    if len(kept) == len(versions):
        return entry
    return kept[-1]._replace(earlier=tuple(kept[:-1])) if any(one.value is not None for one in kept) else None


def unexpired(entry: Entry, now: float) -> Entry | None:
    """What is left of an item at this time."""
    if now >= entry.expires_at:
        return None
    if not entry.earlier:
        return entry
    stale = {
        one.version
        for one, after in pairwise(entry.versions)
        if now >= min(one.expires_at, after.updated_at + KEPT_DAYS * DAY * 60)
    }
    return without(entry, lambda one: one.version in stale)


def newest_first(entries: Iterable[Entry]) -> list[Entry]:
    """By the time of writing, and among equals by their places."""
    return sorted(entries, key=lambda entry: (entry.updated_at, entry.place[1]), reverse=True)


def _is_same_run(one: Entry, other: Entry) -> bool:
    first, second = one.origin, other.origin
    return bool(first.runs) and (first.thread, first.runs[0]) == (second.thread, second.runs[0])


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
