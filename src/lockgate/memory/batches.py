"""How every store runs a batch, whatever keeps its items.

A batch is checked and embedded first, so one that fails has changed nothing. Then, in one transaction,
it reads and after that writes. What it read labels the running thread before the caller sees it.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from functools import partial
from importlib import import_module
from typing import Literal, Self, TypedDict, TypeVar

from lockgate.core.errors import UsageError
from lockgate.core.labels import CLEAN, Labels
from lockgate.core.store import NOT_GIVEN, Author, BaseStore, Op, PutOp, Result, SearchOp
from lockgate.core.users import User
from lockgate.gate.scope import Scope, current
from lockgate.gate.stand_ins import store_for
from lockgate.gate.strays import unless_stray
from lockgate.isolation.drivers import ASYNC, SYNC, Driver, finish
from lockgate.journal.journal import resolve_user
from lockgate.memory.checks import check_minutes, check_settings, checked
from lockgate.memory.entries import Entry, Vector
from lockgate.memory.indexing import Index, IndexConfig
from lockgate.memory.part import Draft, Part
from lockgate.memory.provenance import admit, origin_of, reveal
from lockgate.memory.reading import Answer, Habits, answer
from lockgate.memory.recording import record_writes

T = TypeVar("T")

_SWEEP_MINUTES = 5


class TTLConfig(TypedDict, total=False):
    """How a store's items expire."""

    default_ttl: float | None
    """The minutes that an item lives, unless `put` gives a `ttl`. None, the default, is for ever."""
    refresh_on_read: bool
    """Whether reading renews an item, as it does by default. It never renews one that the model wrote."""
    sweep_interval_minutes: float | None
    """How often using a user's part frees its expired items, which no read finds meanwhile. The default is 5."""


class BatchingStore(BaseStore):
    """Search, expiry and labels over a part for each user. A run sees only its own user's."""

    _identity: str
    """Tells this store from any other that a task writes to, and lasts as long as its items do."""

    def __init__(self, index: IndexConfig | None, ttl: TTLConfig | None, keywords: bool) -> None:
        """:meta private:"""
        ttl = {} if ttl is None else ttl
        check_settings("ttl", ttl, TTLConfig.__annotations__)
        for name in ("default_ttl", "sweep_interval_minutes"):
            check_minutes(name, ttl.get(name))
        if not isinstance(keywords, bool):
            raise UsageError(f"keywords must be True or False, not {keywords!r}.")
        if keywords and index is not None:
            import_module("lockgate.memory.search.vectors")  # So that a missing extra shows before any write.
        self._user: User | None = None
        self._author: Author = "application"
        self._index = None if index is None else Index(index)
        self._default_ttl, self._habits = ttl.get("default_ttl"), Habits(keywords, ttl.get("refresh_on_read", True))
        self._sweep_seconds = 60 * (ttl.get("sweep_interval_minutes") or _SWEEP_MINUTES)

    def of(self, user: User | str, *, author: Literal["application", "user"] = "application") -> Self:
        """One user's part of the store, for code outside a run. Say `author="user"` to store the user's own words."""
        if user is None or author not in ("application", "user"):
            raise UsageError("`of` takes a user, and as `author` either 'application' or 'user'.")
        view = copy(self)
        view._user, view._author = resolve_user(user), author
        return view

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return finish(self._run(ops, SYNC))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await self._run(ops, ASYNC)

    @abstractmethod
    def _part(self, user: User) -> Part:
        """Where a user's items are."""

    @abstractmethod
    def _now(self) -> float:
        """The time, by the store's clock."""

    def _default_user(self) -> User:
        return resolve_user(None)

    def _user_of(self, scope: Scope) -> User:
        return scope.run.user

    def _owner(self) -> User:
        scope, named = current.get(), self._user
        if scope is None:
            return named or unless_stray(self._default_user(), "A store")
        scope.check()  # Code that was stopped, or is overdue, has lost the store.
        user = self._user_of(scope)
        if named and (named.tenant, named.id) != (user.tenant, user.id):
            raise UsageError(f"A run for {user.id!r} cannot use the memories of {named.id!r}. Use the store itself.")
        return user

    async def _run(self, given: Iterable[Op], driver: Driver) -> list[Result]:
        scope = current.get()
        stand_in = store_for(None, scope.run.journal) if scope else None
        if stand_in is not None and stand_in is not self:
            return await stand_in.abatch(given) if driver is ASYNC else stand_in.batch(given)
        admitted = [admit(op) if isinstance(op, PutOp) else (op, CLEAN) for op in given]
        ops = [checked(op) for op, _ in admitted]
        puts = [(op, labels) for op, (_, labels) in zip(ops, admitted, strict=True) if isinstance(op, PutOp)]
        part = self._part(self._owner())
        queries = await self._embed_queries(ops, driver)
        answers: list[Answer] = []

        async def run(puts: Sequence[tuple[PutOp, Labels]]) -> None:
            entries = await self._entries(puts, driver)

            def act(draft: Draft) -> list[Answer]:
                read = [answer(op, draft, queries, self._habits) for op in ops]
                for entry in entries:
                    if entry.value is None:
                        draft.set(entry.address, None)
                    else:
                        draft.add(entry)
                return read

            transact = partial(self._transact, part, act, writes=bool(entries))
            answers[:] = await driver.call(transact, False) if part.backend.is_slow else transact()

        # The model's writes come from a tool that has passed the gate, and a stand-in's are thrown away.
        if scope and puts and self._author != "model" and stand_in is None:
            await record_writes(self._identity, [op for op, _ in puts], partial(run, puts), scope, driver)
            if not answers:
                await run(())
        else:
            await run(puts)
        reveal(entry for found in answers for entry in found.sources)
        return [found.result for found in answers]

    def _transact(self, part: Part, act: Callable[[Draft], T], *, writes: bool) -> T:
        if not 0 <= (now := self._now()) - part.swept_at < self._sweep_seconds:
            part.transact(Draft.sweep, self._now, writes=False)
            part.swept_at = now
        return part.transact(act, self._now, writes=writes)

    async def _entries(self, puts: Sequence[tuple[PutOp, Labels]], driver: Driver) -> list[Entry]:
        if not puts:
            return []
        index, origin = self._index, origin_of(self._author)
        texts = [index.texts(dict(op.value), op.index) if index and op.value is not None else [] for op, _ in puts]
        vectors = await index.embed_documents((text for own in texts for text in own), driver) if index else {}
        return [
            Entry(
                *op[:3],
                origin,
                labels,
                self._default_ttl if op.ttl is NOT_GIVEN else op.ttl,
                tuple(vectors[text] for text in own),
                op.index is not False,
            )
            for (op, labels), own in zip(puts, texts, strict=True)
        ]

    async def _embed_queries(self, ops: Sequence[Op], driver: Driver) -> dict[str, Vector]:
        if self._index is None:
            return {}
        queries = dict.fromkeys(op.query for op in ops if isinstance(op, SearchOp))
        return {query: await self._index.embed_query(query, driver) for query in queries if query}
