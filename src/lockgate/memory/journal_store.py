"""The store that keeps each user's items as sealed rows in a journal."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

from lockgate.core.errors import UsageError, WrongType
from lockgate.core.users import User
from lockgate.gate.stand_ins import journal_for
from lockgate.journal import urls
from lockgate.journal.journal import Journal
from lockgate.journal.rows import Rows
from lockgate.memory.backend import Backend
from lockgate.memory.batches import TTLConfig
from lockgate.memory.indexing import IndexConfig
from lockgate.memory.journal_backend import InJournal
from lockgate.memory.part import Part
from lockgate.memory.store import Store

_USERS_IN_MEMORY = 256


class JournalStore(Store):
    """A store in a journal's database, by default the default journal's. It goes by that journal's clock.

    It searches by words, unless `keywords` is False. `index` adds search by meaning, and `ttl` sets how items expire.
    """

    _collection = "store"

    def __init__(
        self,
        journal: Journal | None = None,
        *,
        index: IndexConfig | None = None,
        ttl: TTLConfig | None = None,
        keywords: bool = True,
    ) -> None:
        if not isinstance(journal, Journal | None):
            raise WrongType(f"A store takes a Journal, not a {type(journal).__name__}. For a URL, pass Journal(url).")
        super().__init__(index, ttl, keywords)
        self._journal, self._parts = journal, lru_cache(_USERS_IN_MEMORY)(self._open_part)

    @property
    def journal(self) -> Journal:
        """The journal that holds the keys with which the items are sealed."""
        return journal_for(self._journal)

    @property
    def _identity(self) -> str:  # type: ignore[override]
        return self.journal.derive_id(self._collection)

    def _backend(self, journal: Journal, rows: Rows) -> Backend:
        if not urls.is_postgres(journal.url):
            return InJournal(rows)
        from lockgate.memory.pgvector_backend import InPostgres

        return InPostgres(rows, unseals=False)

    def _part(self, user: User) -> Part:
        return self._parts(self.journal, user.tenant, user.id)

    def _open_part(self, journal: Journal, tenant: str, id: str) -> Part:
        return Part(self._backend(journal, journal.rows(self._collection, user=User(id, tenant=tenant))))

    def _now(self) -> float:
        return self.journal.clock()

    def _default_user(self) -> User:
        try:
            return self.journal.user()
        except UsageError as error:
            raise UsageError(
                f"Outside a run, this store needs to know whose items to use: write store.of(user). {error}"
            ) from None

    def _users(self) -> Iterable[User]:
        return self.journal.owners_of(self._collection)


def store_of(journal: Journal) -> JournalStore:
    """The one store that serves a journal's runs that were given none."""
    store: JournalStore = journal.attached.get(JournalStore) or journal.attached.setdefault(
        JournalStore, JournalStore(journal)
    )
    return store
