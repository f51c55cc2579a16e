"""A Postgres connection that threads can share and forks leave alone, and whose errors say what to do.

It keeps nothing in the session and prepares no statement, so a pooler may give each transaction another server.
Every commit is synced: a server that crashed would otherwise forget records from which a live writer has gone on.
"""

from __future__ import annotations

import os
import re
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import lru_cache
from itertools import count
from typing import Any

from lockgate.core.errors import JournalError, MissingExtra, UsageError
from lockgate.journal import urls
from lockgate.journal.connection import BaseConnection, close_before_forks

try:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict
    from psycopg.pq import TransactionStatus
    from psycopg.types.numeric import Int8Dumper
except ImportError as error:
    raise MissingExtra(
        "A journal in Postgres needs psycopg. Install it with: pip install 'lockgate[postgres]'"
    ) from error

# A frozen process loses its locks sooner than others give up waiting for them.
_IDLE_SECONDS, _LOCK_SECONDS = 10, 30

_BEGIN = f"""BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL lock_timeout = '{_LOCK_SECONDS}s';
    SET LOCAL idle_in_transaction_session_timeout = '{_IDLE_SECONDS}s';
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'"""
_ALONE = f"SELECT pg_advisory_xact_lock({int.from_bytes(b'lockgate')})"
_NOW = "SELECT extract(epoch FROM clock_timestamp())::float8"

# Without these, a server that vanishes is waited for during many minutes.
_PATIENCE = {"keepalives_idle": "10", "keepalives_interval": "5", "keepalives_count": "4", "tcp_user_timeout": "30000"}

_UNREACHABLE = "Check that the server is up, and the URL's host, port, database, user and password"
_ADVICE = {
    "25006": "Connect to the primary, with a role that may write",
    "3F000": "Create the schema that the search_path names",
    "42501": "Grant the role CREATE on the schema, and the use of the lockgate_ tables",
    "53100": "Free some space on the server, then try again",
    "55P03": "Another program has kept it locked. Find it in pg_stat_activity, end it and try again",
    "57014": "Raise the role's statement_timeout, then try again",
}

_DIALECT = (
    (r" INDEXED BY \w+| WITHOUT ROWID", ""),
    (r"IS NOT '", "IS DISTINCT FROM '"),
    (r"\bINTEGER\b", "BIGINT"),
    (r"\bREAL\b", "DOUBLE PRECISION"),
    (r"\bBLOB\b", "BYTEA"),
    (r"\bvalue NOT NULL", "value BYTEA NOT NULL"),
)


@lru_cache(maxsize=256)
def _translated(query: str) -> str:
    """A query in SQLite's dialect, in that of Postgres."""
    for theirs, ours in _DIALECT:
        query = re.sub(theirs, ours, query)
    numbers = count(1)
    return re.sub(r"\?(\d*)", lambda mark: f"${mark[1] or next(numbers)}", query)


def parameters(conninfo: str) -> dict[str, Any]:
    """libpq's parameters in a URL, or in its `name=value` form."""
    with suppress(psycopg.Error, UnicodeError):  # Its message would quote the password.
        return conninfo_to_dict(conninfo)
    raise UsageError(urls.MALFORMED)


class PostgresConnection(BaseConnection):
    """One connection, shared by threads. It is made anew when it has dropped, but never within a transaction."""

    def __init__(self, url: str) -> None:
        super().__init__(urls.shown(url))
        timeout = {"connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", "10")}
        self._parameters = _PATIENCE | timeout | {"fallback_application_name": "lockgate"} | parameters(url)
        self._connection: psycopg.Connection[Any] | None = None
        self._closer: weakref.finalize[[], PostgresConnection] | None = None
        close_before_forks(self)

    def close(self) -> None:
        with self._lock:
            if self._closer:
                self._closer()
            self._connection = None

    def transaction(self, *, durable: bool = False, about: str | None = None) -> AbstractContextManager[None]:
        return self._transaction(f"{_BEGIN}; {_ALONE}")

    def empty_log(self, *, wait: bool) -> bool:
        """The server's log is not a client's to empty."""
        return True

    @contextmanager
    def _transaction(self, begin: str = _BEGIN) -> Iterator[None]:
        """By default it keeps no other writer out, but for the rows that it locks."""
        with self._lock:
            if self._on_commit is not None:
                yield
                return
            waiting: list[Callable[[], None]] = []
            try:
                self._set_clock(self._execute(f"{begin}; {_NOW}"))
                self._on_commit = waiting
                yield
                self._commit()
            finally:
                self._on_commit = None
                if self._connection and self._connection.info.transaction_status != TransactionStatus.IDLE:
                    self._roll_back(self._connection)
        for act in waiting:
            act()

    def _commit(self) -> None:
        # Postgres answers the COMMIT of a failed transaction with a rollback, and no error.
        if not self._connection or self._connection.info.transaction_status != TransactionStatus.INTRANS:
            raise self._cut_off()
        try:
            self._connection.commit()
        except psycopg.Error as error:
            raise self._explain(error, "The write may or may not be stored, so look before you repeat it") from None

    def _roll_back(self, connection: psycopg.Connection[Any]) -> None:
        try:
            connection.rollback()
        except psycopg.Error:
            self.close()

    def _run(self, query: str, values: Sequence[object] = ()) -> psycopg.Cursor[Any]:
        # Even one statement gets a transaction, so that a dead connection shows at BEGIN, which is safe to repeat.
        with self._transaction():
            return self._execute(_translated(query), values)

    def _all(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        with self._lock:
            return self._execute(_translated(query), values).fetchall()

    def _execute(self, query: str, values: Sequence[object] = ()) -> psycopg.Cursor[Any]:
        """Outside a transaction there are only reads and BEGIN, which are tried again on a new connection."""
        is_inside = self._on_commit is not None
        if connection := self._connection:
            try:
                return connection.execute(query, values or None)
            except psycopg.Error as error:
                if is_inside or not connection.closed:
                    raise self._explain(error) from None
        if is_inside:
            raise self._cut_off()
        try:
            return self._connect().execute(query, values or None)
        except psycopg.Error as error:
            raise self._explain(error) from None

    def _connect(self) -> psycopg.Connection[Any]:
        self.close()
        given: dict[str, Any] = self._parameters | {"client_encoding": "UTF8"}
        connection = psycopg.connect(autocommit=True, prepare_threshold=None, cursor_factory=psycopg.RawCursor, **given)
        self._connection, self._closer = connection, weakref.finalize(self, connection.close)
        connection.adapters.register_dumper(int, Int8Dumper)  # A smaller type would overflow when it is shifted.
        self._set_clock(connection.execute(_NOW))
        return connection

    def _set_clock(self, cursor: psycopg.Cursor[Any]) -> None:
        while cursor.nextset():
            pass
        self.skew = cursor.fetchall()[0][0] - time.time()

    def _cut_off(self) -> JournalError:
        return JournalError(f"A write to the journal at {self.where} was cut off, and is not stored. Try again.")

    def _explain(self, error: psycopg.Error, advice: str | None = None) -> JournalError:
        cause = (error.diag.message_primary or str(error)).partition("\n")[0].rstrip(".")
        is_lost = self._connection is None or self._connection.closed
        usual = _UNREACHABLE if is_lost else "Run `lockgate audit verify`, or restore it from a backup"
        advice = advice or _ADVICE.get(error.sqlstate or "", usual)
        return JournalError(f"Cannot use the journal at {self.where}: {cause}. {advice}.")
