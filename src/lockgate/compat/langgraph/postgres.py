"""LangGraph's Postgres savers. psycopg is imported only when one is made."""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any, Self
from urllib.parse import quote, urlencode

from lockgate.compat.langgraph.savers import SharingSaver
from lockgate.core.errors import UsageError
from lockgate.isolation.drivers import SYNC, finish
from lockgate.journal import urls

DEFAULT_USER = "langgraph"
_HAS_THEIR_TABLE = (
    "SELECT 1 FROM pg_attribute WHERE attrelid = to_regclass('checkpoints') AND attname = 'checkpoint_ns'"
)
_NOT_FOR_LIBPQ = ("autocommit", "prepare_threshold", "row_factory", "cursor_factory", "context")


class PostgresSaver(SharingSaver):
    """Threads in the database of a psycopg connection or pool, in tables of Lockgate's own.

    The journal makes its own connection, with the same parameters. A run that names no user is "langgraph"'s.
    """

    _has_their_table = _HAS_THEIR_TABLE

    def __init__(self, conn: Any, pipe: Any = None, serde: Any = None, **options: Any) -> None:
        self.conn = conn
        super().__init__(_url_of(conn), **{"default_user": DEFAULT_USER} | options)

    @classmethod
    @contextmanager
    def from_conn_string(cls, conn_string: str, *, pipeline: bool = False, **options: Any) -> Iterator[Self]:
        """A saver on a URL, or on libpq's `name=value` pairs, for a `with` block."""
        with cls(conn_string, **options) as saver:
            yield saver


class AsyncPostgresSaver(PostgresSaver):
    """`PostgresSaver`, from an async connection or pool."""

    @classmethod
    @asynccontextmanager
    async def from_conn_string(cls, conn_string: str, *, pipeline: bool = False, **options: Any) -> AsyncIterator[Self]:  # type: ignore[override]
        """A saver on a URL, or on libpq's `name=value` pairs, for an `async with` block."""
        with cls(conn_string, **options) as saver:
            yield saver

    async def setup(self) -> None:
        """Nothing is left to do: the tables are made when the saver is."""


def _url_of(conn: Any) -> str:
    if urls.is_postgres(conn):
        return str(conn)
    given = {name: value for name, value in _parameters_of(conn).items() if value not in (None, "")}
    return f"postgresql:///{quote(str(given.pop('dbname', '')), safe='')}?{urlencode(given, quote_via=quote)}"


def _parameters_of(conn: Any) -> dict[str, Any]:
    from lockgate.journal.postgres_connection import parameters

    if isinstance(conn, str):
        return parameters(conn)
    if hasattr(conn, "pgconn"):
        if conn.closed:
            raise UsageError("The saver's connection is closed. Give it an open one.")
        return {**conn.info.get_parameters(), "password": conn.info.password}
    if hasattr(conn, "conninfo") and hasattr(conn, "kwargs"):
        extra = {name: value for name, value in (_resolved(conn.kwargs) or {}).items() if name not in _NOT_FOR_LIBPQ}
        return parameters(_resolved(conn.conninfo) or "") | extra
    raise UsageError(
        f"A Postgres saver takes a psycopg 3 connection or pool, not a {type(conn).__name__}. "
        "For a URL, use from_conn_string."
    )


def _resolved(setting: Any) -> Any:
    """A pool's setting, which may be a function that gives it."""
    return finish(SYNC.call(setting, inspect.iscoroutinefunction(setting))) if callable(setting) else setting
