"""The store whose vectors are compared in Postgres, by pgvector, and never all loaded."""

from __future__ import annotations

from lockgate.core.errors import UsageError
from lockgate.gate.stand_ins import throwaway_journal
from lockgate.journal import urls
from lockgate.journal.journal import Journal
from lockgate.journal.rows import Rows
from lockgate.memory.backend import Backend
from lockgate.memory.batches import TTLConfig
from lockgate.memory.indexing import IndexConfig
from lockgate.memory.journal_store import JournalStore
from lockgate.memory.part import Draft
from lockgate.memory.store import refuse_within_run

_MOVED_AT_ONCE = 200
"""Other writers wait while they are."""


class PgVectorStore(JournalStore):
    """A `JournalStore` on Postgres, with the same items, that keeps their vectors in pgvector.

    Values stay sealed, but vectors cannot be, and much of a text can be worked out from its vector. So it takes
    `unsealed_vectors=True`. A vector is removed with its item's version, and with its user.
    """

    def __init__(
        self,
        journal: Journal | None = None,
        *,
        index: IndexConfig,
        unsealed_vectors: bool = False,
        ttl: TTLConfig | None = None,
        keywords: bool = True,
    ) -> None:
        if unsealed_vectors is not True:
            raise UsageError(
                "pgvector keeps vectors unencrypted, and whoever reads them can work out much of what the items say. "
                "Pass unsealed_vectors=True to accept that, or use JournalStore, which seals them."
            )
        if index is None:
            raise UsageError('A PgVectorStore needs an embedder. Pass index={"embed": ...}.')
        super().__init__(journal, index=index, ttl=ttl, keywords=keywords)
        if journal is not None:
            _prepare(journal)

    def move_vectors(self) -> int:
        """Move to pgvector the sealed vectors that a `JournalStore` wrote, for every user. Gives how many items."""

        def move(draft: Draft) -> int:
            for entry in draft.contents.scan(()):
                if any(version.vectors for version in entry.versions):
                    draft.changes[entry.address] = entry
                    if len(draft.changes) == _MOVED_AT_ONCE:
                        break
            return len(draft.changes)

        refuse_within_run()
        moved = 0
        for user in self._users() if throwaway_journal() is None else ():
            while count := self._part(user).transact(move, self._now, writes=False):
                moved += count
        return moved

    def _backend(self, journal: Journal, rows: Rows) -> Backend:
        if journal is throwaway_journal():  # An evaluation's items must go when its journal does.
            return super()._backend(journal, rows)
        _prepare(journal)
        from lockgate.memory.pgvector_backend import InPostgres

        return InPostgres(rows, unseals=True)


def _prepare(journal: Journal) -> None:
    if not urls.is_postgres(journal.url):
        raise UsageError(f"A PgVectorStore needs a journal in Postgres, not {journal.url}. Here, use JournalStore.")
    from lockgate.journal.postgres_vectors import prepare

    prepare(journal)
