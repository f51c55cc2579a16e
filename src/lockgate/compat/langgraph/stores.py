"""LangGraph's stores. Those in a database are `JournalStore`s, and each serves both sync and async runs."""

from __future__ import annotations

import asyncio
import concurrent.futures
import os
import threading
import warnings
from abc import abstractmethod
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager
from functools import partial
from itertools import count
from typing import Any, Self

from lockgate import memory
from lockgate.compat.langgraph.postgres import DEFAULT_USER, PostgresSaver
from lockgate.compat.langgraph.savers import AsyncSqliteSaver, SharingSaver, SqliteSaver
from lockgate.core.errors import LockgateWarning, Unsupported
from lockgate.core.store import PutOp
from lockgate.core.users import User
from lockgate.gate.labels import Untrusted
from lockgate.gate.scope import Scope
from lockgate.isolation.drivers import ASYNC
from lockgate.journal.journal import resolve_user
from lockgate.journal.witnessing import or_warn

_PAGE = 500
_SOURCE = "an imported LangGraph store"


class _Ported(memory.Store):
    """Runs that name no user share their items with code outside a run, whichever saver gave them their user."""

    def _user_of(self, scope: Scope) -> User:
        user, journal = scope.run.user, scope.run.journal
        unnamed = resolve_user(journal.default_user if journal else None)
        if user == unnamed and user in (resolve_user(None), User(DEFAULT_USER)):
            return self._default_user()
        return user


class InMemoryStore(_Ported, memory.InMemoryStore):
    """Items that last as long as this object."""


class _InDatabase(_Ported, memory.JournalStore):
    """`options` go to the journal. How LangGraph would index vectors or pool connections is of no use here."""

    supports_ttl = True
    _has_their_table: str
    _sweeper: tuple[threading.Event, threading.Thread] | None = None

    def __init__(
        self, conn: Any, *, index: Any = None, ttl: Any = None, keywords: bool = False, **options: Any
    ) -> None:
        for unused in ("pipe", "deserializer"):
            options.pop(unused, None)
        self.conn, self.index_config, self.ttl_config = conn, index, ttl
        super().__init__(index=_own_index(index), ttl=ttl, keywords=keywords)
        self._journal = saver = self._saver(conn, options)
        self._habits = self._habits._replace(newest_first=True)
        rows = saver._database._all
        if (
            rows(self._has_their_table)
            and rows("SELECT 1 FROM store LIMIT 1")
            and not saver.owners_of(self._collection)
        ):
            warnings.warn(
                f"The items in LangGraph's table of {saver.url} are not in this store. "
                "Bring them along with store.import_items(old_store).",
                LockgateWarning,
                stacklevel=2,
            )

    @abstractmethod
    def _saver(self, conn: Any, options: Mapping[str, Any]) -> SharingSaver:
        """The journal in the database of this connection."""

    def _default_user(self) -> User:
        assert self._journal is not None
        return self._journal.user()

    def setup(self) -> Any:
        """Nothing is left to do: the tables are made when the store is."""

    def import_items(self, source: Any) -> int:
        """Copy the items of LangGraph's own store that this user lacks, marked as tainted. Gives their number."""
        copied = 0
        for offset in count(0, _PAGE):
            if not (page := source.search((), limit=_PAGE, offset=offset, refresh_ttl=False)):
                break
            new = [item for item in page if not self.history(item.namespace, item.key)]
            self.batch([PutOp(item.namespace, item.key, Untrusted(item.value, _SOURCE)) for item in reversed(new)])
            copied += len(new)
        return copied

    def sweep_ttl(self) -> Any:
        """`sweep`. Expired items are never returned, whether or not they have been swept."""
        return self.sweep()

    def start_ttl_sweeper(self, sweep_interval_minutes: float | None = None) -> Any:
        """Sweep on a thread of its own until `stop_ttl_sweeper`. Gives a future that is done by then."""
        self._stop_sweeping(None)
        stop, ended = threading.Event(), concurrent.futures.Future[None]()

        def keep_sweeping() -> None:
            while not (stop.wait(60 * (sweep_interval_minutes or 0) or self._sweep_seconds) or ended.cancelled()):
                with or_warn("Expired items were not swept."):
                    self.sweep()
            if ended.set_running_or_notify_cancel():
                ended.set_result(None)

        self._sweeper = stop, threading.Thread(target=keep_sweeping, name="lockgate-sweeper", daemon=True)
        self._sweeper[1].start()
        return ended

    def stop_ttl_sweeper(self, timeout: float | None = None) -> Any:
        """End the sweeping. False if it has not ended within `timeout` seconds."""
        return self._stop_sweeping(timeout)

    def _stop_sweeping(self, timeout: float | None) -> bool:
        if self._sweeper is None:
            return True
        stop, thread = self._sweeper
        stop.set()
        thread.join(timeout)
        return not thread.is_alive()

    @contextmanager
    def _closing(self) -> Iterator[Self]:
        assert self._journal is not None
        with self._journal:
            try:
                yield self
            finally:
                self._stop_sweeping(None)


class _Awaited(_InDatabase):
    """The methods that LangGraph's async stores have as coroutines."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop_ttl_sweeper()

    async def setup(self) -> None:
        """Nothing is left to do: the tables are made when the store is."""

    async def sweep_ttl(self) -> Any:
        """`sweep`, off the event loop."""
        return await ASYNC.call(self.sweep, False)

    async def start_ttl_sweeper(self, sweep_interval_minutes: float | None = None) -> Any:
        """Sweep until `stop_ttl_sweeper`. Gives a future that is done by then."""
        return asyncio.wrap_future(super().start_ttl_sweeper(sweep_interval_minutes))

    async def stop_ttl_sweeper(self, timeout: float | None = None) -> Any:
        """End the sweeping. False if it has not ended within `timeout` seconds."""
        return await ASYNC.call(partial(self._stop_sweeping, timeout), False)


class SqliteStore(_InDatabase):
    """Items in the database that `conn` is connected to, in tables of Lockgate's own."""

    _has_their_table = "SELECT 1 FROM pragma_table_info('store') WHERE name = 'prefix'"

    @classmethod
    @contextmanager
    def from_conn_string(cls, conn_string: str | os.PathLike[str], **options: Any) -> Iterator[Self]:
        """A store on a file, or on ":memory:", for a `with` block."""
        with (
            SqliteSaver.from_conn_string(conn_string, keys=options.get("keys")) as saver,
            cls(saver.conn, **options)._closing() as store,
        ):
            yield store

    def _saver(self, conn: Any, options: Mapping[str, Any]) -> SharingSaver:
        return AsyncSqliteSaver(conn, **options)  # It takes either kind of connection.


class PostgresStore(_InDatabase):
    """Items in the database of a psycopg connection or pool. Code that names no user is "langgraph"'s."""

    _has_their_table = "SELECT 1 FROM pg_attribute WHERE attrelid = to_regclass('store') AND attname = 'prefix'"

    @classmethod
    def from_conn_string(
        cls, conn_string: str, *, pipeline: bool = False, pool_config: Any = None, **options: Any
    ) -> AbstractContextManager[Self]:
        """A store on a URL, or on libpq's `name=value` pairs, for a `with` block."""
        return cls(conn_string, **options)._closing()

    def _saver(self, conn: Any, options: Mapping[str, Any]) -> SharingSaver:
        return PostgresSaver(conn, **options)


class AsyncSqliteStore(_Awaited, SqliteStore):
    """`SqliteStore`, from an `aiosqlite` connection."""

    @classmethod
    @asynccontextmanager
    async def from_conn_string(cls, conn_string: str | os.PathLike[str], **options: Any) -> AsyncIterator[Self]:  # type: ignore[override]
        """A store on a file, or on ":memory:", for an `async with` block."""
        with super().from_conn_string(conn_string, **options) as store:
            yield store


class AsyncPostgresStore(_Awaited, PostgresStore):
    """`PostgresStore`, from an async connection or pool."""

    @classmethod
    @asynccontextmanager
    async def from_conn_string(cls, conn_string: str, **options: Any) -> AsyncIterator[Self]:  # type: ignore[override]
        """A store on a URL, or on libpq's `name=value` pairs, for an `async with` block."""
        with super().from_conn_string(conn_string, **options) as store:
            yield store


def _own_index(index: Any) -> Any:
    if not isinstance(index, Mapping):
        return index
    if (distance := index.get("distance_type", "cosine")) != "cosine":
        raise Unsupported(f"A store ranks by cosine, not by {distance!r}. Leave distance_type out.")
    return {name: value for name, value in index.items() if name not in ("ann_index_config", "distance_type")} or None
