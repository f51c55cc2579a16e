"""The store that keeps each user's items in Redis, sealed with a key that stays in the journal."""

from __future__ import annotations

from typing import Self

from lockgate.core import settings
from lockgate.core.errors import Tampered, UsageError
from lockgate.core.users import User
from lockgate.gate.stand_ins import throwaway_journal
from lockgate.journal.journal import Journal
from lockgate.journal.rows import Rows
from lockgate.memory.backend import Backend
from lockgate.memory.batches import TTLConfig
from lockgate.memory.indexing import IndexConfig
from lockgate.memory.journal_store import JournalStore

_IN_MEMORY = "memory://"


class RedisStore(JournalStore):
    """A store at `redis://`, `rediss://` or `unix://`. Redis itself removes the items that expire.

    Processes that share the items must share `journal`. The rest is as for `JournalStore`.
    """

    _collection = "redis"

    def __init__(
        self,
        url: str,
        *,
        journal: Journal | None = None,
        index: IndexConfig | None = None,
        ttl: TTLConfig | None = None,
        keywords: bool = True,
    ) -> None:
        from lockgate.memory.redis_backend import Server

        super().__init__(journal, index=index, ttl=ttl, keywords=keywords)
        if (settings.journal_url() if journal is None else journal.url) == _IN_MEMORY:
            raise UsageError(
                "A journal in memory would take the items' keys with it when it ends. Give RedisStore one in "
                "SQLite or Postgres, or use InMemoryStore."
            )
        self._server = Server(url)

    def __repr__(self) -> str:
        return f"RedisStore({self._server.where!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections to Redis. Using the store again reopens them."""
        self._server.close()

    @property
    def _identity(self) -> str:  # type: ignore[override]
        return self.journal.derive_id(self._collection, self._server.where)

    def _backend(self, journal: Journal, rows: Rows) -> Backend:
        from lockgate.memory.redis_backend import InRedis

        if journal is throwaway_journal():  # An evaluation's items must go when its journal does.
            return super()._backend(journal, rows)
        return InRedis(self._server, rows)


def has_used_redis(journal: Journal, user: User) -> bool:
    """Whether the journal holds a key for items of this user's in Redis. It knows neither where nor how many."""
    try:
        return journal.rows(RedisStore._collection, user=user).seal(create=False) is not None
    except Tampered:
        return True
