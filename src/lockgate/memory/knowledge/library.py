"""What a knowledge base does once the gate has let it: the work behind each method, for whichever owner is meant."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from lockgate.core.errors import Tampered, UsageError, did_you_mean
from lockgate.core.labels import Labels
from lockgate.core.users import User
from lockgate.gate.scope import current
from lockgate.gate.strays import unless_stray
from lockgate.isolation.drivers import Driver
from lockgate.journal.journal import Journal, default_journal, resolve_user
from lockgate.memory.knowledge.embedding import Embedding, Space
from lockgate.memory.knowledge.finding import Finder
from lockgate.memory.knowledge.ingesting import Ingestion
from lockgate.memory.knowledge.results import DocumentInfo, IngestReport, Passage
from lockgate.memory.knowledge.sources import Order, full_path, is_within
from lockgate.memory.knowledge.storage import PREFIX, Record, Storage

_APPLICATION = "application"
"""Who uses a shared base outside a run, unless a user is named."""

_MOST_OPEN = 32
"""So many owners keep their index in memory. The one that was used longest ago makes way."""


class Summary(NamedTuple):
    """A stored knowledge base. One that its tenant shares has no `user`."""

    name: str
    user: str | None
    tenant: str
    documents: int
    chunks: int
    embedder: str | None


class Library:
    """The knowledge bases of one name: one for each user, or the one that `tenant` shares."""

    def __init__(
        self, name: str, embedding: Embedding, journal: Journal | None, tenant: str | None, chunk_tokens: int
    ) -> None:
        self.name, self.embedding, self.tenant = name, embedding, tenant
        self._journal, self._chunk_tokens = journal, chunk_tokens
        self._lock = threading.Lock()
        self._open: dict[tuple[Journal, str, str | None], Finder] = {}
        self._has_warned = False

    @property
    def journal(self) -> Journal:
        """Where the documents are, whichever journal a run's thread is in."""
        return self._journal or default_journal()

    def user(self, named: User | None) -> User:
        """Whom a call is for. Within a run it is the run's user, and can be nobody else."""
        scope = current.get()
        if scope is None and named is None and self.tenant is not None:
            return User(_APPLICATION, tenant=self.tenant)
        user = scope.run.user if scope else self.journal.user(named)
        if scope is None and named is None:
            return unless_stray(user, f"The knowledge base {self.name!r}")
        if named and (named.tenant, named.id) != (user.tenant, user.id):
            raise UsageError(f"A run for {user.id!r} cannot use the documents of {named.id!r}. Leave out of().")
        if self.tenant not in (None, user.tenant):
            raise UsageError(
                f"The knowledge base {self.name!r} is another tenant's, so {user.id!r} of {user.tenant!r} cannot use "
                "it. Give each tenant its own."
            )
        return user

    async def search(self, named: User | None, driver: Driver, query: str, limit: int) -> list[Passage] | None:
        """The best passages, or None if there are no documents. Their documents' labels pass to the running thread."""
        finder: Finder = await driver.call(partial(self._finder, named), False)
        storage, embedding = finder.storage, self.embedding

        def has_documents() -> bool:
            if embedding.name:
                storage.check(embedding.name)  # Before a query goes to an embedder whose vector would be of no use.
            return bool(storage.records)

        if not await driver.call(partial(storage.reading, has_documents), False):
            await driver.call(partial(self._warn_of_emptiness, named), False)
            return None
        if not query.strip():
            return []
        space, vector = await embedding.space(driver), await embedding.query(query, driver)
        found: tuple[list[Passage], Labels] = await driver.call(
            partial(finder.find, query, vector, space, limit), False
        )
        if (scope := current.get()) is not None:
            scope.mark(found[1])
        return found[0]

    async def ingest(self, named: User | None, driver: Driver, order: Order) -> IngestReport:
        """Take in files and texts. Within a run they all get its labels."""
        order = order._replace(paths=list(map(full_path, order.paths)))  # An approver may have edited them.
        if (scope := current.get()) is not None:
            order = order._replace(labels=dict.fromkeys([*order.paths, *order.texts], scope.labels))
        return await (await self._ingestion(named, driver)).ingest(order)

    async def reembed(self, named: User | None, driver: Driver) -> IngestReport:
        """Change over to the present embedder."""
        return await (await self._ingestion(named, driver)).reembed()

    def documents(self, named: User | None) -> list[DocumentInfo]:
        """The documents, by source. Their names and titles are text too, so they label the running thread."""
        records = self._records(named)
        if (scope := current.get()) is not None:
            for labels in dict.fromkeys(record.labels for record in records):
                scope.mark(labels)
        return [
            DocumentInfo(r.source, r.name, r.title, r.chunks, datetime.fromtimestamp(r.updated, UTC), r.labels.tainted)
            for r in records
        ]

    def made_with(self, named: User | None) -> Space | None:
        """What made the stored vectors, or None if there are no documents."""
        storage = self._finder(named).storage
        return storage.reading(lambda: storage.space if storage.records else None)

    def remove(self, named: User | None, sources: Sequence[str]) -> list[str]:
        """Remove the documents that `sources` name: all of them or, if one names none, none."""
        records = {record.source: record for record in self._records(named)}
        removed = sorted({record.source for source in sources for record in self._named_by(source, records)})
        self._finder(named).storage.remove(removed)
        return removed

    def drop(self, named: User | None) -> None:
        """Destroy the whole base."""
        self._finder(named).storage.drop()

    def _warn_of_emptiness(self, named: User | None) -> None:
        """Only logged, and only once, since a new user's base is rightly empty."""
        with self._lock:
            has_warned, self._has_warned = self._has_warned, True
        if not has_warned:
            with suppress(Tampered):  # Damage to another collection is no reason to fail this search.
                why = _why_empty(self.journal, self.name, self.user(named), shared=self.tenant is not None)
                logging.getLogger("lockgate").warning("%s", why)

    async def _ingestion(self, named: User | None, driver: Driver) -> Ingestion:
        finder: Finder = await driver.call(partial(self._finder, named), False)
        return Ingestion(finder.storage, self.embedding, self._chunk_tokens, self.journal.clock, driver)

    def _named_by(self, source: str, by_source: Mapping[str, Record]) -> list[Record]:
        path, records = full_path(source), by_source.values()
        if exact := by_source.get(source):
            return [exact]
        if found := [record for record in records if is_within(record.source, path)]:
            return found
        if len(found := [record for record in records if record.name == source]) == 1:
            return found
        if found:
            raise UsageError(f"{len(found)} documents are called {source!r}. Give a full path, as {found[0].source}.")
        raise UsageError(
            f"The knowledge base {self.name!r} has no document {source!r}, so nothing was removed."
            f"{did_you_mean(source, (record.name for record in records)) or ' List its documents to see their names.'}"
        )

    def _records(self, named: User | None) -> list[Record]:
        storage = self._finder(named).storage
        return storage.reading(storage.all_records)

    def _finder(self, named: User | None) -> Finder:
        journal, user, is_shared = self.journal, self.user(named), self.tenant is not None
        key = journal, user.tenant, None if is_shared else user.id
        with self._lock:
            if (finder := self._open.pop(key, None)) is None:
                storage = Storage(self.name, journal, user, shared=is_shared)
                finder = Finder(storage, has_vectors=self.embedding.name is not None)
            self._open[key] = finder
            if len(self._open) > _MOST_OPEN:
                del self._open[next(iter(self._open))]
        return finder


def names_in(journal: Journal, user: User, *, shared: bool) -> list[str]:
    """The names of a user's knowledge bases, or of those that the user's tenant shares."""
    collections = (rows.name for rows in journal.collections(user=user, tenant_wide=shared))
    return sorted({name.split("/")[1] for name in collections if name.startswith(PREFIX)})


def _why_empty(journal: Journal, name: str, user: User, *, shared: bool) -> str:
    """For the developer, and never for a model: it tells of other users."""
    whose = f"tenant {user.tenant!r}" if shared else f"user {user.id!r}"
    said = f"The knowledge base {name!r} has no documents for {whose}, in {journal.url}."
    sharing = f"shared_with={user.tenant!r}"
    tenants_own = names_in(journal, user, shared=True)
    if not shared and name in tenants_own:
        return f"{said} The tenant shares one of that name: pass {sharing}."
    owners = [owner.id for owner in journal.owners_of(f"{PREFIX}{name}") if owner.tenant == user.tenant]
    if others := [owner for owner in owners if shared or owner != user.id]:
        said += f" User {others[0]!r} has a base of that name."
    else:
        # Whoever ingests at the command line is the OS user.
        users = dict.fromkeys([user, resolve_user(journal.default_user)])
        known = {*tenants_own, *(each for one in users for each in names_in(journal, one, shared=False))}
        said += did_you_mean(name, known - {name})
    if shared:
        return f"{said} Ingest them with {sharing}, or with --tenant-wide."
    said += f" Fill it with `lockgate knowledge ingest {name} PATH`. Each user has their own."
    return f"{said} To give all the same, ingest and search with {sharing} (--tenant-wide, or a node's `shared`)."


def summaries(journal: Journal, user: User, *, shared: bool) -> Iterator[Summary]:
    """What is in each of the bases that `names_in` lists."""
    for name in names_in(journal, user, shared=shared):
        storage = Storage(name, journal, user, shared=shared)
        sizes = [record.chunks for record in storage.reading(storage.all_records)]
        yield Summary(name, None if shared else user.id, user.tenant, len(sizes), sum(sizes), storage.space.embedder)
