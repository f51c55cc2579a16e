"""One owner's part of a store: a copy of the items in this process, kept in step with the backend."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import TypeVar

from lockgate.core.errors import JournalError
from lockgate.core.store import Namespace
from lockgate.memory.backend import Backend, Changes, OutOfStep
from lockgate.memory.entries import Address, Entry, succeeding, unexpired
from lockgate.memory.ranking import Ranker

T = TypeVar("T")

_ATTEMPTS = 200
_INDEXED_PARTS = 4
"""A longer prefix is looked up by this many of its parts."""


class Contents:
    """Entries, expired or not, in the order of their places."""

    def __init__(self) -> None:
        self.namespaces: dict[Namespace, dict[str, Entry]] = {}
        self._under: dict[Namespace, dict[Namespace, None]] = {}
        self.ranker = Ranker(lambda: self.scan(()))
        self.last_place = 0

    def load(self, address: Address) -> Entry | None:
        """One entry, if it is there."""
        return self.namespaces.get(address[0], {}).get(address[1])

    def under(self, prefix: Namespace) -> Iterator[Namespace]:
        """The namespaces that start with these whole parts."""
        near = self._under.get(prefix[:_INDEXED_PARTS], ()) if prefix else self.namespaces
        return (namespace for namespace in near if namespace[: len(prefix)] == prefix)

    def scan(self, prefix: Namespace) -> Iterator[Entry]:
        """The entries in those namespaces."""
        for namespace in self.under(prefix):
            yield from self.namespaces[namespace].values()

    def apply(self, changes: Changes) -> None:
        """Take in what has been stored."""
        for address, new in changes.items():
            old = self.load(address)
            self.ranker.replace(old, new)
            if old and (new is None or new.place != old.place):
                del self.namespaces[old.namespace][old.key]
                if not self.namespaces[old.namespace]:
                    self._drop_namespace(old.namespace)
        for entry in sorted(filter(None, changes.values()), key=lambda entry: entry.place):
            if entry.namespace not in self.namespaces:
                self._add_namespace(entry.namespace)
            self.namespaces[entry.namespace][entry.key] = entry
            self.last_place = max(self.last_place, entry.place[1])

    def reindex(self) -> None:
        """Make anew what is derived from the entries, after an `apply` that was interrupted."""
        self.ranker.reset()
        self._under = {}
        for namespace in self.namespaces:
            self._add_namespace(namespace)

    def _add_namespace(self, namespace: Namespace) -> None:
        for prefix in _prefixes(namespace):
            self._under.setdefault(prefix, {})[namespace] = None
        self.namespaces.setdefault(namespace, {})

    def _drop_namespace(self, namespace: Namespace) -> None:
        for prefix in _prefixes(namespace):
            del self._under[prefix][namespace]
            if not self._under[prefix]:
                del self._under[prefix]
        del self.namespaces[namespace]


def _prefixes(namespace: Namespace) -> list[Namespace]:
    return [namespace[:length] for length in range(1, min(len(namespace), _INDEXED_PARTS) + 1)]


class Draft:
    """One attempt at a transaction. `contents` stays as it was, and `changes` gathers the writes."""

    def __init__(self, contents: Contents, now: float, backend: Backend) -> None:
        self.contents, self.now, self.backend = contents, now, backend
        self.changes: dict[Address, Entry | None] = {}
        self._last_place = contents.last_place
        self._new_namespaces: dict[Namespace, int] = {}

    def load(self, address: Address) -> Entry | None:
        """An item as this draft leaves it, less what has expired."""
        entry = self.changes[address] if address in self.changes else self.contents.load(address)
        return entry and unexpired(entry, self.now)

    def set(self, address: Address, entry: Entry | None) -> None:
        """Put an item, with all its versions, in the place of what is there."""
        if entry is self.contents.load(address):
            self.changes.pop(address, None)
        else:
            self.changes[address] = entry

    def add(self, entry: Entry) -> None:
        """Make `entry` the item's present version, unless an earlier attempt at the same write has."""
        entry = entry._replace(created_at=self.now, updated_at=self.now, touched_at=self.now)
        stored = self.contents.load(entry.address)
        if stored and any(version.origin == entry.origin for version in stored.versions):
            self.set(entry.address, stored)
        elif old := self.load(entry.address):
            self.set(entry.address, succeeding(old, entry))
        else:
            self.set(entry.address, entry._replace(place=self._next_place(entry.namespace)))

    def sweep(self) -> None:
        """Drop the items and versions that have expired."""
        for entry in self.contents.scan(()):
            if entry.address not in self.changes:
                self.set(entry.address, unexpired(entry, self.now))

    def _next_place(self, namespace: Namespace) -> tuple[int, int]:
        self._last_place += 1
        sibling = next(iter(self.contents.namespaces.get(namespace, {}).values()), None)
        group = sibling.place[0] if sibling else self._new_namespaces.setdefault(namespace, self._last_place)
        return group, self._last_place


class Part:
    """Runs transactions on one owner's items. Threads may share it."""

    def __init__(self, backend: Backend) -> None:
        self.backend, self.swept_at = backend, -math.inf
        self._lock, self._contents = threading.RLock(), Contents()
        self._untaken: Changes = {}

    def transact(self, act: Callable[[Draft], T], clock: Callable[[], float], *, writes: bool) -> T:
        """Give `act` a draft, and store its changes. It is called again if another writer came between."""
        with self._lock:
            for _ in range(_ATTEMPTS):
                with self.backend.alone() if writes else nullcontext():
                    self._take(self.backend.changes())
                    try:
                        result = act(draft := Draft(self._contents, float(clock()), self.backend))
                    except OutOfStep:
                        if writes:
                            raise
                        writes = True
                        continue
                    stored: Changes | None = draft.changes
                    if stored:
                        stored = self.backend.commit(stored, draft.now, self._contents.load) if writes else None
                if stored is not None:
                    self._take(stored)
                    return result
                writes = True
        raise JournalError("The store is written to so often that this change never had its turn. Try again.")

    def clear(self) -> None:
        """Remove everything."""
        with self._lock:
            self.backend.clear()
            self._contents, self._untaken = Contents(), {}

    def _take(self, changes: Changes) -> None:
        """Changes are told only once, so those that an interruption left half taken are kept for the next call."""
        if self._untaken:
            self._contents.reindex()
        self._untaken = {**self._untaken, **changes}
        if self._untaken:
            self._contents.apply(self._untaken)
            self._untaken = {}
