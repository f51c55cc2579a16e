"""The store that lives as long as its process."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable

from lockgate.core.users import User
from lockgate.gate.stand_ins import throwaway_journal
from lockgate.memory.backend import Backend
from lockgate.memory.batches import TTLConfig
from lockgate.memory.indexing import IndexConfig
from lockgate.memory.part import Part
from lockgate.memory.store import Store


class InMemoryStore(Store):
    """A store in this process's memory. `index` turns on search by meaning, and `ttl` sets how items expire.

    Search by words is off unless `keywords`, so that it gives LangGraph's results. `clock` gives the time, for tests.
    """

    def __init__(
        self,
        *,
        index: IndexConfig | None = None,
        ttl: TTLConfig | None = None,
        keywords: bool = False,
        clock: Callable[[], float] = time.time,
    ) -> None:
        super().__init__(index, ttl, keywords)
        self._clock, self._identity = clock, os.urandom(8).hex()
        self._parts: dict[tuple[str, str], Part] = {}

    def _part(self, user: User) -> Part:
        parts = self._parts
        if (journal := throwaway_journal()) is not None:  # An evaluation neither sees the real items nor adds any.
            parts = journal.attached.setdefault(InMemoryStore, {}).setdefault(self._identity, {})
        return parts.get(owner := (user.tenant, user.id)) or parts.setdefault(owner, Part(Backend()))

    def _now(self) -> float:
        return self._clock()

    def _users(self) -> Iterable[User]:
        return [User(id, tenant=tenant) for tenant, id in list(self._parts)]
