"""The store that lives as long as its process."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager

from lockgate.core.store import Namespace
from lockgate.memory.backend import Entry, Owner
from lockgate.memory.indexing import IndexConfig
from lockgate.memory.store import Store, TTLConfig


class InMemoryStore(Store):
    """A store in this process's memory. `index` turns on search by meaning, and `ttl` sets how items expire."""

    def __init__(
        self, *, index: IndexConfig | None = None, ttl: TTLConfig | None = None, clock: Callable[[], float] = time.time
    ) -> None:
        parts: dict[Owner, _Dictionaries] = {}
        super().__init__(lambda owner: parts.get(owner) or parts.setdefault(owner, _Dictionaries()), index, ttl, clock)


class _Dictionaries:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._namespaces: dict[Namespace, dict[str, Entry]] = {}

    def transaction(self) -> AbstractContextManager[object]:
        return self._lock

    def load(self, namespace: Namespace, key: str) -> Entry | None:
        return self._namespaces.get(namespace, {}).get(key)

    def scan(self, prefix: Namespace) -> Iterable[Entry]:
        for namespace, entries in self._namespaces.items():
            if namespace[: len(prefix)] == prefix:
                yield from entries.values()

    def save(self, entry: Entry) -> None:
        self._namespaces.setdefault(entry.namespace, {})[entry.key] = entry

    def remove(self, namespace: Namespace, key: str) -> None:
        entries = self._namespaces.get(namespace, {})
        if entries.pop(key, None) and not entries:
            del self._namespaces[namespace]
