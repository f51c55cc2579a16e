"""LangGraph's savers. Each is a `Journal`, and serves both sync and async runs."""

from __future__ import annotations

import builtins
import os
import sqlite3
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from functools import partial
from itertools import islice
from types import GenericAlias
from typing import Any, NoReturn, Self
from weakref import WeakValueDictionary

from lockgate.compat.langgraph import checkpoints
from lockgate.compat.langgraph.names import Checkpoint, CheckpointTuple
from lockgate.core.errors import JournalError, ThreadNotFound, Unsupported, UsageError
from lockgate.core.users import User
from lockgate.gate.scope import current
from lockgate.graph.configs import merge_configs, required_thread, thread_in
from lockgate.graph.types import Config
from lockgate.isolation.drivers import ASYNC, SYNC, finish
from lockgate.journal.codec import Codec
from lockgate.journal.journal import Journal
from lockgate.journal.log import ThreadLog
from lockgate.journal.state import ThreadState
from lockgate.journal.thread import Thread

Who = User | str | None

_NO_RAW_WRITES = (
    "A journal is written only by runs, so a saver has no put, put_writes or copy_thread, and cannot have a backend "
    "of its own. Use graph.update_state to write, and SqliteSaver or PostgresSaver to store."
)
_HAS_THEIR_TABLE = "SELECT 1 FROM pragma_table_info('checkpoints') WHERE name = 'checkpoint_ns'"
_THEIR_THREAD = "SELECT 1 FROM checkpoints WHERE thread_id = ? LIMIT 1"
_OUR_THREAD = "SELECT 1 FROM lockgate_threads WHERE name = ? AND (status IS NOT NULL OR erased != 0) LIMIT 1"

_in_memory: WeakValueDictionary[int, Journal] = WeakValueDictionary()


class ThreadNotImported(JournalError):
    """A thread is in LangGraph's tables, and has not been imported."""


class BaseCheckpointSaver(Journal):
    """A journal with the methods that programs call on a saver. `serde` is ignored, and the rest go to `Journal`."""

    codec = Codec()
    """Knows the classes of the graphs that were compiled with this saver.

    :meta private:
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        if cls.put is not BaseCheckpointSaver.put or cls.aput is not BaseCheckpointSaver.aput:
            raise Unsupported(f"{cls.__name__} overrides put, which would never be called. {_NO_RAW_WRITES}")
        return super().__new__(cls)

    def __init__(self, url: str = "memory://", *, serde: Any = None, **options: Any) -> None:
        super().__init__(url, **options)

    def __class_getitem__(cls, arguments: Any) -> GenericAlias:
        return GenericAlias(cls, arguments)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def setup(self) -> Any:
        """Nothing is left to do: the tables are made when the saver is."""

    def get(self, config: Config, *, user: Who = None) -> Checkpoint | None:
        """The checkpoint of `get_tuple`."""
        return found.checkpoint if (found := self.get_tuple(config, user=user)) else None

    def get_tuple(self, config: Config, *, user: Who = None) -> CheckpointTuple | None:
        """The checkpoint that `config` names, or else the thread's latest."""
        config = merge_configs({"checkpoint_ns": ""}, config)
        required_thread(config)
        return next(self._tuples(config, user), None)

    def list(
        self,
        config: Config | None,
        *,
        filter: Mapping[str, Any] | None = None,
        before: Config | None = None,
        limit: int | None = None,
        user: Who = None,
    ) -> Iterator[CheckpointTuple]:
        """A thread's checkpoints, newest first. With no thread in `config`, those of all the user's threads."""
        end = before["configurable"]["checkpoint_id"] if before else None
        found = (one for one in self._tuples(merge_configs(config), user) if not end or one.checkpoint["id"] < end)
        return islice((one for one in found if (filter or {}).items() <= one.metadata.items()), limit)

    def delete_thread(self, thread_id: object, *, user: Who = None) -> None:
        """Erase a thread, if there is one."""
        with suppress(ThreadNotFound):
            self.read(str(thread_id), owner := self._owner(user))
            self.erase(str(thread_id), user=owner)

    def prune(self, thread: str | Sequence[str], *, strategy: str = "keep_latest", user: Who = None) -> None:
        """Drop the earlier states of these threads or, with the strategy "delete", all of them."""
        if strategy not in ("keep_latest", "delete"):
            raise UsageError(f"{strategy!r} is not a strategy. Use 'keep_latest' or 'delete'.")
        for name in [thread] if isinstance(thread, str) else thread:
            (self.delete_thread if strategy == "delete" else super().prune)(str(name), user=user)

    async def aget(self, config: Config, *, user: Who = None) -> Checkpoint | None:
        """`get`, off the event loop."""
        return found.checkpoint if (found := await self.aget_tuple(config, user=user)) else None

    async def aget_tuple(self, config: Config, *, user: Who = None) -> CheckpointTuple | None:
        """`get_tuple`, off the event loop."""
        found: CheckpointTuple | None = await ASYNC.call(partial(self.get_tuple, config, user=user), False)
        return found

    async def alist(self, config: Config | None, **options: Any) -> AsyncIterator[CheckpointTuple]:
        """`list`, off the event loop."""
        for found in await ASYNC.call(lambda: builtins.list(self.list(config, **options)), False):
            yield found

    async def adelete_thread(self, thread_id: object, *, user: Who = None) -> None:
        """`delete_thread`, off the event loop."""
        await ASYNC.call(partial(self.delete_thread, thread_id, user=user), False)

    async def aprune(self, thread: str | Sequence[str], **options: Any) -> None:
        """`prune`, off the event loop."""
        await ASYNC.call(partial(self.prune, thread, **options), False)

    def put(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Not offered. The error says what to use instead."""
        raise Unsupported(_NO_RAW_WRITES)

    aput = put_writes = aput_writes = copy_thread = acopy_thread = put

    def _owner(self, user: Who) -> User:
        scope = current.get()
        return self.user(user or (scope.run.user if scope else None))

    def _tuples(self, config: Config, user: Who) -> Iterator[CheckpointTuple]:
        owner, name, address = self._owner(user), thread_in(config), config.get("configurable", {})
        for id in [info.id for info in self.threads(user=owner)] if name is None else [name]:
            try:
                thread, _ = self.read(id, owner)
            except ThreadNotFound:
                continue
            for ns in [address["checkpoint_ns"]] if "checkpoint_ns" in address else checkpoints.namespaces(thread):
                yield from checkpoints.tuples(thread, ns, self.codec.lenient(), address.get("checkpoint_id"))


class InMemorySaver(BaseCheckpointSaver):
    """Threads that last as long as this object."""

    def __init__(self, *, factory: Any = None, **options: Any) -> None:
        super().__init__("memory://", **options)


class SharingSaver(BaseCheckpointSaver):
    """A saver whose database may hold LangGraph's tables too. It refuses a thread that only those have."""

    _has_their_table: str

    def read(self, name: str, user: User) -> tuple[Thread, ThreadState]:
        self._refuse_if_not_imported(name)
        return super().read(name, user)

    def open(self, name: str, user: User, *, create: bool = False, log: ThreadLog | None = None) -> ThreadLog:
        self._refuse_if_not_imported(name)
        return super().open(name, user, create=create, log=log)

    def _refuse_if_not_imported(self, name: str) -> None:
        if self._is_theirs(name) and not self._database._all(_OUR_THREAD, (name,)):
            raise ThreadNotImported(
                f"Thread {name!r} is only in LangGraph's tables of {self._database.where}, and would start empty. "
                "Bring it along with lockgate.compat.langgraph.import_threads(old_saver, graph), or use another id."
            )

    def _is_theirs(self, name: str) -> bool:
        rows = self._database._all
        return bool(rows(self._has_their_table) and rows(_THEIR_THREAD, (name,)))


class SqliteSaver(SharingSaver):
    """Threads in the database that `conn` is connected to, in tables of Lockgate's own.

    The journal makes its own connection. It refuses a thread that only LangGraph's tables there have.
    """

    _has_their_table = _HAS_THEIR_TABLE

    def __init__(self, conn: sqlite3.Connection, **options: Any) -> None:
        self.conn: Any = conn
        path = next(file for _, name, file in self._query("PRAGMA database_list") if name == "main")
        super().__init__(f"sqlite:///{path}" if path else "memory://", **options)
        # The journal's connection cannot see into another's memory, and that one may be tied to this thread.
        self._theirs: set[str] | None = None
        if not path:
            theirs = self._query("SELECT DISTINCT thread_id FROM checkpoints") if self._query(_HAS_THEIR_TABLE) else ()
            self._theirs = {name for (name,) in theirs}
            self._share_memory()

    @classmethod
    @contextmanager
    def from_conn_string(cls, conn_string: str | os.PathLike[str], **options: Any) -> Iterator[Self]:
        """A saver on a file, or on ":memory:", for a `with` block."""
        with _opened(cls, conn_string, options) as saver:
            yield saver

    def _is_theirs(self, name: str) -> bool:
        return super()._is_theirs(name) if self._theirs is None else name in self._theirs

    def _query(self, sql: str) -> builtins.list[Any]:
        if not isinstance(self.conn, sqlite3.Connection):
            raise UsageError(
                f"{type(self).__name__} takes a connection, not {self.conn!r}. For a path, use from_conn_string."
            )
        try:
            with closing(self.conn.cursor()) as cursor:
                cursor.row_factory = None
                return cursor.execute(sql).fetchall()
        except sqlite3.Error as error:
            raise JournalError(f"Cannot use the saver's connection ({error}). Give it an open one.") from error

    def _share_memory(self) -> None:
        """Savers on one in-memory connection have the same threads, for as long as it is open."""
        if not isinstance(self.conn, sqlite3.Connection):
            return
        if self._query("SELECT 1 FROM pragma_function_list WHERE name = 'lockgate_journal'"):
            first = _in_memory[self._query("SELECT lockgate_journal()")[0][0]]
            self._database, self._master, self._chain = first._database, first._master, first._chain
            return
        # A connection takes no attributes and no weak references, but it holds on to its functions.
        first = object.__new__(Journal)
        vars(first).update(_database=self._database, _master=self._master, _chain=self._chain)
        _in_memory[id(first)] = first
        self.conn.create_function("lockgate_journal", 0, lambda: id(first))


class AsyncSqliteSaver(SqliteSaver):
    """`SqliteSaver`, from an `aiosqlite` connection."""

    @classmethod
    @asynccontextmanager
    async def from_conn_string(cls, conn_string: str | os.PathLike[str], **options: Any) -> AsyncIterator[Self]:  # type: ignore[override]
        """A saver on a file, or on ":memory:", for an `async with` block."""
        with _opened(cls, conn_string, options) as saver:
            yield saver

    async def setup(self) -> None:
        """Nothing is left to do: the tables are made when the saver is."""

    def _query(self, sql: str) -> builtins.list[Any]:
        if not hasattr(self.conn, "execute_fetchall"):
            return super()._query(sql)

        async def fetch() -> builtins.list[Any]:
            with suppress(RuntimeError):  # It has been awaited before.
                await self.conn
            return [tuple(row) for row in await self.conn.execute_fetchall(sql)]

        rows: builtins.list[Any] = finish(SYNC.call(fetch, True))
        return rows


@contextmanager
def _opened(cls: Any, path: str | os.PathLike[str], options: Mapping[str, Any]) -> Iterator[Any]:
    if os.fspath(path) not in ("", ":memory:") and not os.path.exists(path):
        Journal(f"sqlite:///{os.path.abspath(path)}", keys=options.get("keys")).close()  # Only its owner can read it.
    with closing(sqlite3.connect(path, check_same_thread=False)) as conn, cls(conn, **options) as saver:
        yield saver


MemorySaver = InMemorySaver
