"""Transactions and queries on a pool of Postgres connections, with errors that say what to do.

Nothing is kept in a session and no statement is prepared, so a pooler may give each transaction another server.
Every commit is synced: a server that crashed would otherwise forget records from which a live writer has gone on.

Advisory locks keep transactions apart, until they end:

    transaction()                 the journal's lock, alone
    transaction(about=s)          the journal's lock, shared, and that of `s`
    either, within the second     the lock of its subject too, which with none is `_COMMON`

So what is about everything, within what is about one subject, keeps out all else that is about everything, and
the making of threads. It cannot wait for the other subjects, since two that did would wait for each other.
"""

from __future__ import annotations

import hashlib
import math
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from lockgate.core.errors import JournalError, UsageError
from lockgate.core.extras import needs_extra
from lockgate.journal import urls
from lockgate.journal.connection import BaseConnection
from lockgate.journal.postgres_dialect import only_reads, translated

with needs_extra("postgres", "A journal in Postgres"):
    import psycopg
    from psycopg.conninfo import conninfo_to_dict
    from psycopg.errors import UniqueViolation as UniqueViolation
    from psycopg.pq import TransactionStatus
    from psycopg.types.numeric import Int8Dumper

    from lockgate.journal.postgres_pool import Pool
    from lockgate.journal.postgres_pool import Session as Session

T = TypeVar("T")

_POOL_VARIABLE, _POOL_SIZE = "LOCKGATE_POSTGRES_CONNECTIONS", 10

# A frozen process loses the locks that it holds after `_IDLE_SECONDS`. Locks are waited for in shorter turns, so by
# then its other connections have left the queue. Otherwise each would get the lock, and sit on it as long again.
_TURN_SECONDS, _IDLE_SECONDS, _WAIT_SECONDS = 2.0, 5.0, 30.0
_OUTAGE_SECONDS, _LONGEST_PAUSE = 10.0, 0.5

_JOURNAL, _COMMON = int.from_bytes(b"lockgate"), int.from_bytes(b"lockgat+")
_NOW = "extract(epoch FROM clock_timestamp())::float8"
_SYNCED = """CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true)
             ELSE '' END"""

# Without these, a server that vanishes is waited for during many minutes.
_PATIENCE = {"keepalives_idle": "10", "keepalives_interval": "5", "keepalives_count": "4", "tcp_user_timeout": "30000"}

IN_DOUBT = "The write may or may not be stored, so look before you repeat it"
_UNREACHABLE = "Check that the server is up, and the URL's host, port, database, user and password"
_AGAIN = "Nothing of this write is stored. Try again"
_LOCKED, _UNSERIALIZABLE = "55P03", "40001"
_ADVICE = {
    "25006": "Connect to the primary, with a role that may write",
    "3F000": "Create the schema that the search_path names",
    _UNSERIALIZABLE: _AGAIN,
    "40P01": _AGAIN,
    "42501": "Making tables and rotating the key need the journal's owner, with CREATE on the schema. "
    "Other roles get their rights from `lockgate journal grant`",
    "53100": "Free some space on the server, then try again",
    _LOCKED: "Another program has kept it locked. Find it in pg_stat_activity, end it and try again",
    "57014": "Raise the role's statement_timeout, then try again",
}


def parameters(conninfo: str) -> dict[str, Any]:
    """libpq's parameters in a URL, or in its `name=value` form."""
    with suppress(psycopg.Error, UnicodeError):  # Its message would quote the password.
        return conninfo_to_dict(conninfo)
    raise UsageError(urls.MALFORMED)


def own_settings() -> str:
    """A condition that is always true, and that gives a statement the settings that BEGIN would have."""
    return f"{_SYNCED} || {_set('lock_timeout', _WAIT_SECONDS)} IS NOT NULL"


@dataclass(slots=True)
class _Transaction:
    locks: set[int] = field(default_factory=set)
    on_commit: list[Callable[[], None]] = field(default_factory=list)


class _OfThread(threading.local):
    """What one thread has. It keeps its `session` for as long as it `is_bound`."""

    session: Session | None = None
    transaction: _Transaction | None = None
    is_bound = is_reserved = has_lock = False


class PostgresConnection(BaseConnection):
    """Threads share a pool. A connection that drops is replaced, but never within a transaction."""

    def __init__(self, url: str) -> None:
        super().__init__(urls.shown(url))
        timeout = {"connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", "10")}
        given = _PATIENCE | timeout | {"fallback_application_name": "lockgate"} | parameters(url)
        self.connect = partial(_connect, given | {"client_encoding": "UTF8"})
        """Makes a connection that is the caller's own."""
        self._pool, self._reserve = Pool(self.connect, _pool_size()), Pool(self.connect, 1)
        self._mine = _OfThread()
        self._down_since: float | None = -math.inf  # A server that was never reached is not waited for.
        _open.add(self)

    def close(self) -> None:
        self._pool.close()
        self._reserve.close()

    @property
    def lock(self) -> AbstractContextManager[object]:
        return self._locked()

    @contextmanager
    def reserved(self) -> Iterator[None]:
        self._mine.is_reserved = True
        try:
            yield
        finally:
            self._mine.is_reserved = False

    @contextmanager
    def transaction(self, *, durable: bool = False, about: str | None = None) -> Iterator[None]:
        is_whole = about is None
        with self._transaction(_JOURNAL if about is None else _key(about)), self.lock if is_whole else nullcontext():
            yield

    def take_time(self) -> None:
        """Let the present transaction, and each statement in it, last as long as it needs."""
        self._run(f"SELECT {_set('idle_in_transaction_session_timeout', 0)}, {_set('statement_timeout', 0)}")

    def after_commit(self, act: Callable[[], None]) -> None:
        assert self._mine.transaction is not None
        self._mine.transaction.on_commit.append(act)

    def empty_log(self, *, wait: bool) -> bool:
        """The server's log is not a client's to empty."""
        return True

    @contextmanager
    def _transaction(self, key: int | None = None) -> Iterator[None]:
        """With no `key` it keeps no other writer out, but for the rows that it locks."""
        mine = self._mine
        if mine.transaction:
            if key is not None:
                self._also_lock(key)
            yield
            return
        transaction = _Transaction()
        try:
            mine.is_bound = True
            self._begin(transaction, key)
            mine.transaction = transaction
            yield
            self._commit()
        finally:
            mine.transaction, mine.is_bound = None, False
            self._give_back()
        for act in transaction.on_commit:
            act()

    def _begin(self, transaction: _Transaction, key: int | None) -> None:
        idle = _set("idle_in_transaction_session_timeout", _IDLE_SECONDS)
        begin = f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT {_SYNCED}, {idle}"

        def send(session: Session) -> None:
            if key is None:
                self._read_clock(session, f"{begin}, {_set('lock_timeout', _WAIT_SECONDS)}, {_NOW}")
            else:
                self._wait_in_turns(session, f"{begin}; {_locking(key, key != _JOURNAL)}", "ROLLBACK")
                transaction.locks.add(key)

        self.repeating(send)

    def _also_lock(self, key: int) -> None:
        transaction = self._mine.transaction
        assert transaction is not None
        key = _COMMON if key == _JOURNAL else key
        if transaction.locks.isdisjoint((key, _JOURNAL)):
            query = f"SAVEPOINT turn; {_locking(key, not transaction.locks)}; RELEASE turn"
            self.repeating(lambda session: self._wait_in_turns(session, query, "ROLLBACK TO turn; RELEASE turn"))
            transaction.locks.add(key)

    def _lock_common(self) -> None:
        """Within a transaction, keep out what is about everything, and all others who call this."""
        self._also_lock(_COMMON)

    def _wait_in_turns(self, session: Session, query: str, undo: str) -> None:
        deadline, had_lock = time.monotonic() + _WAIT_SECONDS, self._mine.has_lock
        if had_lock:  # The thread that is waited for may need it to finish.
            self._lock.release()
        try:
            while True:
                try:
                    return self._read_clock(session, query)
                except psycopg.Error as error:
                    if error.sqlstate != _LOCKED or time.monotonic() > deadline:
                        raise
                session.execute(undo)
        finally:
            if had_lock:
                self._lock.acquire()

    def _commit(self) -> None:
        session = self._mine.session
        # Postgres answers the COMMIT of a failed transaction with a rollback, and no error.
        if not session or session.pgconn.transaction_status != TransactionStatus.INTRANS:
            raise self._cut_off()
        try:
            session.commit()
        except psycopg.Error as error:
            raise self._explain(error, _ADVICE.get(error.sqlstate or "", IN_DOUBT)) from None

    def _run(self, query: str, values: Sequence[object] = ()) -> psycopg.Cursor[Any]:
        # Even one statement gets a transaction, so that a dead connection shows at BEGIN, which is safe to repeat.
        with self._transaction():
            return self.repeating(lambda session: session.execute(translated(query), values or None))

    def _all(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        if not only_reads(query):
            return self._run(query, values).fetchall()
        return self.repeating(lambda session: session.execute(translated(query), values or None).fetchall())

    def repeating(self, send: Callable[[Session], T], if_lost: str = _UNREACHABLE) -> T:
        """Lend a connection to what does no harm if it arrives twice, and leaves nothing in the session.

        Outside a transaction, a short outage is sat out.
        """
        mine, pause, advice = self._mine, 0.0, _UNREACHABLE
        while True:
            session = None
            try:
                result = send(session := mine.session or self._take())
                self._down_since = None
                return result
            except psycopg.Error as error:
                if session and not session.closed:
                    # A lone statement has the server's default isolation, which may be stricter than it needs.
                    if error.sqlstate != _UNSERIALIZABLE or mine.is_bound or pause == _LONGEST_PAUSE:
                        raise self._explain(error) from None
                else:
                    advice = if_lost if session else advice
                    self._give_back()
                    self._pool.close()  # The others may have been lost too, with no word.
                    if mine.transaction:
                        raise self._explain(error, _AGAIN) from None
                    if not self._may_come_back(is_first=not pause and session is not None):
                        raise self._explain(error, advice) from None
            finally:
                if not mine.is_bound:
                    self._give_back()
            time.sleep(pause)
            pause = min(2 * pause + 0.01, _LONGEST_PAUSE)

    def _may_come_back(self, *, is_first: bool) -> bool:
        """All threads count from the start of the outage, so that during a long one each call fails at once."""
        if (since := self._down_since) is None:
            since = self._down_since = time.monotonic()
        return is_first or (not self._mine.is_reserved and time.monotonic() - since < _OUTAGE_SECONDS)

    def _take(self) -> Session:
        mine = self._mine
        if mine.transaction:
            raise self._cut_off()
        # Those who have all the connections may be waiting for `lock`.
        pool = self._reserve if mine.is_reserved else self._pool
        mine.session = pool.take(_WAIT_SECONDS, at_once=mine.has_lock)
        if mine.session is None:
            raise JournalError(
                f"All {pool.size} connections to the journal at {self.where} have been in use for too long. "
                f"Look for what holds them up in pg_stat_activity, or raise {_POOL_VARIABLE}."
            )
        return mine.session

    def _give_back(self) -> None:
        mine = self._mine
        session, mine.session = mine.session, None
        if session:
            (self._reserve if mine.is_reserved else self._pool).give_back(session)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        mine = self._mine
        if mine.has_lock:
            yield
            return
        with self._lock:
            try:
                mine.has_lock = True
                yield
            finally:
                mine.has_lock = False

    def _set_clock(self) -> None:
        self.repeating(lambda session: self._read_clock(session, f"SELECT {_NOW}"))

    def _read_clock(self, session: Session, query: str) -> None:
        """Run statements, of which the last that gives a row ends it with the server's time."""
        before, cursor, after = time.time(), session.execute(query), time.time()
        now = 0.0
        while True:
            now = cursor.fetchall()[0][-1] if cursor.pgresult and cursor.pgresult.ntuples else now
            if not cursor.nextset():
                break
        # An answer that was slow, or that came to a frozen process, says little. So it only bounds what is known.
        self.skew = min(max(self.skew, now - after), now - before)

    def _cut_off(self) -> JournalError:
        return JournalError(f"A write to the journal at {self.where} was cut off, and is not stored. Try again.")

    def _explain(self, error: psycopg.Error, advice: str | None = None) -> JournalError:
        cause = (error.diag.message_primary or str(error)).partition("\n")[0].rstrip(".")
        advice = advice or _ADVICE.get(error.sqlstate or "", "Run `lockgate audit verify`, or restore it from a backup")
        return JournalError(f"Cannot use the journal at {self.where}: {cause}. {advice}.")


def _connect(given: dict[str, Any]) -> Session:
    session = psycopg.connect(autocommit=True, prepare_threshold=None, cursor_factory=psycopg.RawCursor, **given)
    session.adapters.register_dumper(int, Int8Dumper)  # A smaller type would overflow when it is shifted.
    return session


def _pool_size() -> int:
    given = os.environ.get(_POOL_VARIABLE) or str(_POOL_SIZE)
    if not given.isdecimal() or int(given) < 1:
        raise UsageError(f"{_POOL_VARIABLE} is {given!r}. Set it to a whole number above 0, such as {_POOL_SIZE}.")
    return int(given)


def _key(subject: str) -> int:
    return int.from_bytes(hashlib.blake2b(subject.encode(errors="surrogatepass"), digest_size=8).digest()) >> 1


def _set(name: str, seconds: float) -> str:
    return f"set_config('{name}', '{round(seconds * 1000)}', true)"


def _locking(key: int, with_shared: bool) -> str:
    shared = f"SELECT pg_advisory_xact_lock_shared({_JOURNAL});" if with_shared else ""
    return f"""SELECT {_set("lock_timeout", _TURN_SECONDS)}; {shared} SELECT pg_advisory_xact_lock({key});
               SELECT {_set("lock_timeout", _WAIT_SECONDS)}, {_NOW}"""


def _after_fork() -> None:
    for connection in list(_open):
        connection._lock, connection._mine = threading.RLock(), _OfThread()


_open: weakref.WeakSet[PostgresConnection] = weakref.WeakSet()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
