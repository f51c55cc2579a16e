"""What every store does, whatever keeps its items.

A batch is checked and embedded first, so one that fails has changed nothing. Then, in one transaction,
it reads and after that writes. What it read labels the running thread before the caller sees it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy, deepcopy
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self, TypedDict

from lockgate.core.errors import UsageError
from lockgate.core.labels import CLEAN, Labels
from lockgate.core.store import (
    NOT_GIVEN,
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    Namespace,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
)
from lockgate.core.users import User
from lockgate.gate.scope import current
from lockgate.isolation.drivers import ASYNC, SYNC, Driver, finish
from lockgate.journal.journal import resolve_user
from lockgate.memory.backend import Backend, Entry, Owner, Vector
from lockgate.memory.checks import check_minutes, check_settings, checked
from lockgate.memory.filters import compile_filter, meets
from lockgate.memory.indexing import Index, IndexConfig, rank
from lockgate.memory.provenance import admit, reveal

_SWEEP_MINUTES = 5


class TTLConfig(TypedDict, total=False):
    """How items expire: the minutes that one lives, whether reading renews them, and how often space is freed."""

    default_ttl: float | None
    refresh_on_read: bool
    sweep_interval_minutes: float | None


class _Write(NamedTuple):
    op: PutOp
    labels: Labels
    vectors: tuple[Vector, ...]


class _Answer(NamedTuple):
    """An operation's result, and the entries that it tells of."""

    result: Result = None
    sources: Sequence[Entry] = ()


class Store(BaseStore):
    """Search, expiry and labels over a backend for each user. A run sees only its own user's."""

    def __init__(
        self,
        backends: Callable[[Owner], Backend],
        index: IndexConfig | None,
        ttl: TTLConfig | None,
        clock: Callable[[], float],
    ) -> None:
        ttl = {} if ttl is None else ttl
        check_settings("ttl", ttl, TTLConfig.__annotations__)
        for name in ("default_ttl", "sweep_interval_minutes"):
            check_minutes(name, ttl.get(name))
        self._backends, self._clock = backends, clock
        self._user: User | None = None
        self._index = None if index is None else Index(index)
        self._default_ttl, self._refreshes = ttl.get("default_ttl"), ttl.get("refresh_on_read", True)
        self._sweep_seconds = 60 * (ttl.get("sweep_interval_minutes") or _SWEEP_MINUTES)
        self._swept_at: dict[Owner, float] = {}
        self._opened_at = clock()

    def of(self, user: User | str) -> Self:
        """One user's part of the store, for code outside a run. Without this, such code gets the OS user's."""
        view = copy(self)
        view._user = resolve_user(user)
        return view

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return finish(self._run(ops, SYNC))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await self._run(ops, ASYNC)

    @property
    def _owner(self) -> Owner:
        scope, named = current.get(), self._user
        if scope:
            scope.check()  # Code that was stopped, or is overdue, has lost the store.
        user = scope.run.user if scope else named or resolve_user(None)
        if named and (named.tenant, named.id) != (user.tenant, user.id):
            raise UsageError(f"A run for {user.id!r} cannot use the memories of {named.id!r}. Use the store itself.")
        return user.tenant, user.id

    @property
    def _backend(self) -> Backend:
        return self._backends(self._owner)

    async def _run(self, given: Iterable[Op], driver: Driver) -> list[Result]:
        admitted = [admit(op) if isinstance(op, PutOp) else (op, CLEAN) for op in given]
        ops = [checked(op) for op, _ in admitted]
        puts = [(op, labels) for op, (_, labels) in zip(ops, admitted, strict=True) if isinstance(op, PutOp)]
        if (scope := current.get()) is not None and scope.run.is_dry:
            puts = []
        writes, queries = await self._embed_writes(puts, driver), await self._embed_queries(ops, driver)
        with self._backend.transaction():
            now = self._clock()
            answers = [self._read(op, queries, now) for op in ops]
            for write in writes:
                self._write(write, now)
            if writes and now >= self._swept_at.get(self._owner, self._opened_at) + self._sweep_seconds:
                self._sweep(now)
        reveal(entry for answer in answers for entry in answer.sources)
        return [answer.result for answer in answers]

    async def _embed_writes(self, puts: Sequence[tuple[PutOp, Labels]], driver: Driver) -> list[_Write]:
        if self._index is None:
            return [_Write(op, labels, ()) for op, labels in puts]
        texts = [[] if op.value is None else self._index.texts(dict(op.value), op.index) for op, _ in puts]
        vectors = await self._index.embed_documents((text for own in texts for text in own), driver)
        return [_Write(*put, tuple(vectors[text] for text in own)) for put, own in zip(puts, texts, strict=True)]

    async def _embed_queries(self, ops: Sequence[Op], driver: Driver) -> dict[str, Vector]:
        if self._index is None:
            return {}
        queries = dict.fromkeys(op.query for op in ops if isinstance(op, SearchOp))
        return {query: await self._index.embed_query(query, driver) for query in queries if query}

    def _read(self, op: Op, queries: Mapping[str, Vector], now: float) -> _Answer:
        match op:
            case GetOp():
                return self._get(op, now)
            case SearchOp():
                return self._search(op, queries.get(op.query or ""), now)
            case ListNamespacesOp():
                return self._list(op, now)
        return _Answer()

    def _get(self, op: GetOp, now: float) -> _Answer:
        entry = self._backend.load(op.namespace, op.key)
        if entry is None or not entry.is_live(now):
            return _Answer()
        self._refresh([entry], op.refresh_ttl, now)
        return _Answer(Item(*_item_fields(entry)), [entry])

    def _search(self, op: SearchOp, query: Vector | None, now: float) -> _Answer:
        passes = compile_filter(op.filter)
        found = [
            entry for entry in self._backend.scan(op.namespace_prefix) if entry.is_live(now) and passes(entry.value)
        ]
        page = rank(found, query)[op.offset : op.offset + op.limit]
        entries = [entry for entry, _ in page]
        self._refresh(entries, op.refresh_ttl, now)
        return _Answer([SearchItem(*_item_fields(entry), score) for entry, score in page], entries)

    def _list(self, op: ListNamespacesOp, now: float) -> _Answer:
        groups: dict[Namespace, list[Entry]] = {}
        for entry in self._backend.scan(()):
            if entry.is_live(now) and all(meets(entry.namespace, rule) for rule in op.match_conditions or ()):
                groups.setdefault(entry.namespace[: op.max_depth], []).append(entry)
        page = sorted(groups)[op.offset : op.offset + op.limit]
        # A namespace is text too, and whoever wrote an item may have chosen it.
        return _Answer(page, [entry for namespace in page for entry in groups[namespace]])

    def _refresh(self, entries: Iterable[Entry], asked: bool | None, now: float) -> None:
        if self._refreshes if asked is None else asked:
            for entry in entries:
                if entry.ttl is not None:
                    self._backend.save(entry._replace(touched_at=now))

    def _write(self, write: _Write, now: float) -> None:
        namespace, key, value, _, ttl = write.op
        if value is None:
            self._backend.remove(namespace, key)
            return
        old = self._backend.load(namespace, key)
        created_at = old.created_at if old and old.is_live(now) else now
        minutes = self._default_ttl if ttl is NOT_GIVEN else ttl
        self._backend.save(Entry(namespace, key, value, write.labels, write.vectors, minutes, created_at, now, now))

    def _sweep(self, now: float) -> None:
        self._swept_at[self._owner] = now
        for entry in [entry for entry in self._backend.scan(()) if not entry.is_live(now)]:
            self._backend.remove(entry.namespace, entry.key)


def _item_fields(entry: Entry) -> tuple[Namespace, str, dict[str, Any], datetime, datetime]:
    created_at, updated_at = (datetime.fromtimestamp(time, UTC) for time in (entry.created_at, entry.updated_at))
    return entry.namespace, entry.key, deepcopy(dict(entry.value)), created_at, updated_at
