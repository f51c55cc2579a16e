"""`Journal`: opens the database and its keys, and finds threads, runs and waiting requests in it."""

from __future__ import annotations

import getpass
import os
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, Self

from lockgate.core import settings
from lockgate.core.errors import InvalidAnswer, JournalError, Tampered, ThreadBusy, ThreadNotFound, UsageError
from lockgate.core.limits import Usage
from lockgate.core.requests import AnyAnswer, Request
from lockgate.core.users import User, checked_name
from lockgate.journal import inbox, leases, retention
from lockgate.journal import keys as keystore
from lockgate.journal.codec import PLAIN, pack
from lockgate.journal.export import export
from lockgate.journal.log import ThreadLog
from lockgate.journal.notes import Notes
from lockgate.journal.records import FORMAT_VERSION, Record, Status
from lockgate.journal.sealing import Chain, MasterKey
from lockgate.journal.shelf import Shelf
from lockgate.journal.sqlite import Database, ShelfName, ThreadRow
from lockgate.journal.state import ThreadState
from lockgate.journal.thread import Thread, genesis, sign_head
from lockgate.journal.verify import Audit, audit

_STATUSES = ("running", "done", "paused", "stopped", "failed")


@dataclass(frozen=True, slots=True)
class ThreadInfo:
    """A thread, with the status of its latest run, or `erased`."""

    id: str
    owner: User
    graph: str
    status: str
    updated: datetime


@dataclass(frozen=True, slots=True)
class RunInfo:
    """A run. An `orphaned` one is `running` with no live process behind it, and waits to be resumed."""

    id: str
    thread: str
    user: User
    graph: str
    status: Status
    reason: str | None
    usage: Usage
    orphaned: bool


class Journal:
    """Where threads are stored: `sqlite:///path` or `memory://`.

    With no URL it is `LOCKGATE_JOURNAL`, else SQLite in the user's state folder. `keys` is the master
    key, or several of which the fitting one is used. `default_user` acts when a call names no user.
    `clock` dates records and expires approvals. Unless `create`, a journal that is not there is an error.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        keys: keystore.Keys | None = None,
        default_user: User | str | None = None,
        clock: Callable[[], float] = time.time,
        create: bool = True,
    ) -> None:
        self.url = url or settings.journal_url()
        self.clock = clock
        self._default_user = default_user
        path = _path_of(self.url)
        if not create and not (path and os.path.isfile(path) and os.path.getsize(path)):
            raise JournalError(
                f"There is no journal at {path or self.url}. Run an agent first, or check the journal's URL."
            )
        self._database = Database(path)
        try:
            self._master, self._chain = self._unlock(secrets.token_bytes(32) if path is None and keys is None else keys)
        except BaseException:
            self.close()
            raise

    def __repr__(self) -> str:
        return f"Journal({self.url!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the database file. Using the journal again reopens it."""
        self._database.close()

    def user(self, user: User | str | None = None) -> User:
        """`user` as a `User`. Left out, it is the journal's default user, else the OS user."""
        return resolve_user(self._default_user if user is None else user)

    def threads(
        self,
        *,
        user: User | str | None = None,
        status: Status | Literal["erased"] | None = None,
        graph: str | None = None,
    ) -> list[ThreadInfo]:
        """One user's threads, the most recent first. Erased ones are listed only when `status` asks for them."""
        _check_status(status, "erased")
        owner = self.user(user)
        rows = self._database.threads_of(owner.tenant, owner.id, erased=status == "erased")
        found = filter(None, (self._describe(row, owner) for row in rows))
        wanted = [info for info in found if status in (None, info.status) and graph in (None, info.graph)]
        return sorted(wanted, key=lambda info: info.updated, reverse=True)

    def export(self, thread: str, *, user: User | str | None = None) -> dict[str, Any]:
        """All that is stored of a thread, decrypted, as data that `json.dumps` takes. It needs none of its classes."""
        return export(self.read(thread, self.user(user))[0])

    def prune(self, thread: str, *, user: User | str | None = None) -> None:
        """Drop a thread's earlier states, and free their bytes. Its latest state and its audit trail stay."""
        with self._alone(thread, self.user(user)) as (stored, state):
            retention.prune(stored, state, self.clock())
        self._database.empty_log(wait=False)

    def erase(self, thread: str, *, user: User | str | None = None) -> None:
        """Destroy a thread's key and contents, and free its id. Erasing it again does no harm."""
        owner = self.user(user)
        try:
            with self._alone(thread, owner) as (stored, state):
                retention.erase(stored, state, self.clock())
        except ThreadNotFound:  # An earlier erasure may have been cut off before the log was emptied.
            if not any(row.name == thread for row in self._database.threads_of(owner.tenant, owner.id, erased=True)):
                raise
        if not self._database.empty_log(wait=True):
            raise JournalError(
                f"Thread {thread!r} is erased, but its key stays in the log of {self._database.where} "
                "while another program is reading that. Close the program, and erase the thread again."
            )

    def records(self, thread: str, *, user: User | str | None = None) -> Iterator[Record]:
        """A thread's records, oldest first, checked and decrypted. Those that pruning emptied are left out."""
        return self.read(thread, self.user(user))[0].records()

    def runs(
        self, *, status: Status | Literal["orphaned"] | None = None, user: User | str | None = None
    ) -> list[RunInfo]:
        """The runs of one user or, for the operator, of all."""
        _check_status(status, "orphaned")
        latest_only = status in ("running", "orphaned", "paused")
        if user is None:
            rows = [row for row in self._database.threads(unfinished=latest_only) if not row.erased]
        else:
            owner = self.user(user)
            rows = self._database.threads_of(owner.tenant, owner.id)
        runs = [run for row in rows for run in self._runs_in(row, latest_only)]
        return [run for run in runs if status in (None, run.status) or (status == "orphaned" and run.orphaned)]

    def pending(self, *, by: User | str | None = None) -> list[Request]:
        """The requests that `by` may answer, from all threads."""
        user = self.user(by)
        return [
            request
            for row in self._database.threads(unfinished=True)
            if row.tenant == user.tenant
            for request in self._pending_in(row, user)
            if request.answerable_by(user)
        ]

    def answer(self, request: Request | str, answer: AnyAnswer, *, by: User | str | None = None) -> Request:
        """Record an answer, from any process. Nothing runs until the thread is resumed."""
        user = self.user(by)
        if isinstance(request, str):
            matches = [found for found in self.pending(by=user) if found.id == request]
            if not matches:
                raise InvalidAnswer(
                    f"No request {request!r} waits for {user.id!r}; it may be answered already, or have expired. "
                    "`lockgate approvals list` shows those that do."
                )
            request = matches[0]
        thread, state = self.read(request.thread, request.owner)
        inbox.submit(thread, state, {request.id: answer}, user, self.clock(), PLAIN)
        with suppress(ThreadBusy), closing(self.open(request.thread, request.owner)) as log:
            log.collect()  # Otherwise the thread's present writer, or its next, does this.
        return request

    def stop(self, thread: str, *, user: User | str | None = None) -> None:
        """End the thread's run, in whichever process it is. A paused run's approvals are rejected."""
        owner = self.user(user)
        actor = f"user:{owner.id}"
        while True:
            with suppress(ThreadBusy), closing(self.open(thread, owner)) as log:
                log.abandon("stopped", "the run was stopped", actor)
                log.flush()
                return None
            with self._database.transaction():
                held = self._open(self._row(thread, owner))
                subject = leases.stop_subject(held.row)
                if is_held := leases.is_held(held.row):
                    self._database.post(held.row.id, subject, held.cipher.seal(pack(actor), subject.encode()))
            if is_held:
                return leases.notify_stop(held.row)

    def note(self, event: str, /, by: User | str | None = None, **facts: Any) -> None:
        """Record something that belongs to no thread in the journal's own log. `facts` is plain data."""
        with self._database.transaction(durable=True):
            Notes(self._database, self._chain).append(event, f"user:{self.user(by).id}", self.clock(), facts)

    def notes(self) -> Iterator[Record]:
        """The journal's own log, oldest first, checked and decrypted. Each body is a `Noted`."""
        return iter(Notes(self._database, self._chain))

    def verify(self) -> Audit:
        """Check that no record was changed, moved or removed."""
        return audit(self._database, self._master, self._chain)

    def read(self, name: str, user: User) -> tuple[Thread, ThreadState]:
        """A thread and its present state, for reading. This and the methods below serve the engine."""
        thread = self._open(self._row(name, user))
        state = thread.load()
        if state.run is None:
            raise _not_found(name, user)
        return thread, state

    def open(self, name: str, user: User, *, create: bool = False, log: ThreadLog | None = None) -> ThreadLog:
        """Become a thread's one writer, or raise `ThreadBusy`. A `log` brings a new thread's first records."""
        checked_name(name, "thread id")
        with ExitStack() as on_failure:
            with self._database.transaction():
                row = self._database.thread(user.tenant, user.id, name)
                if row is None and not create:
                    raise _not_found(name, user)
                lease = leases.Lease(self._database, row or self._add_thread(name, user))
                on_failure.callback(lease.drop)
            on_failure.callback(self._database.release, lease.row)
            thread = self._open(lease.row)
            log = log or ThreadLog(self.clock, thread.load())
            if log.state.run is None and not create:
                raise _not_found(name, user)
            on_failure.pop_all()
        log.attach(thread, lease)
        return log

    def shelf(self, name: ShelfName) -> Shelf:
        """One of the sealed tables that belong to no thread."""
        return Shelf(self._database, self._chain, name)

    def derive_id(self, *facts: str) -> str:
        """An id that is the same for the same facts, and does not give them away."""
        return self._chain.sign("id", *facts)[:8].hex()

    @contextmanager
    def _alone(self, name: str, user: User) -> Iterator[tuple[Thread, ThreadState]]:
        """Hold a thread for one durable transaction, so that all of the work is done or none. The work releases it."""
        with ExitStack() as after, self._database.transaction(durable=True):
            lease = leases.Lease(self._database, self._row(name, user))
            after.callback(lease.drop)
            thread = self._open(lease.row)
            state = thread.load()
            if state.run is None:
                raise _not_found(name, user)
            yield thread, state

    def _unlock(self, keys: keystore.Keys | None) -> tuple[MasterKey, Chain]:
        database = self._database
        meta = database.meta() or self._create(keystore.for_new_journal(keys))
        if (version := meta["format"]) != FORMAT_VERSION:
            raise JournalError(
                f"The journal at {database.where} has format {version}, and this Lockgate reads format "
                f"{FORMAT_VERSION}. Upgrade Lockgate. The journal was not changed."
            )
        master = keystore.for_journal(keys, meta.get("fingerprint", b""), database.where)
        if (chain_key := master.open(meta.get("chain_key", b""), b"chain")) is None:
            raise Tampered(f"The chain key of the journal at {database.where} was changed. Restore a backup.")
        return master, Chain(chain_key)

    def _create(self, master: MasterKey) -> dict[str, Any]:
        with self._database.transaction(durable=True):
            if meta := self._database.meta():  # Another process was first.
                return meta
            meta = {
                "format": FORMAT_VERSION,
                "fingerprint": master.fingerprint,
                "chain_key": master.new_key(b"chain"),
            }
            self._database.create(meta)
            return meta

    def _add_thread(self, name: str, user: User) -> ThreadRow:
        number = self._database.next_thread_id()
        row = ThreadRow(number, user.tenant, user.id, name, b"", 0, None, None, float(self.clock()), b"")
        first = genesis(self._chain, row)
        row = row._replace(key=self._master.new_key(first), signature=sign_head(self._chain, row, first))
        self._database.add_thread(row)
        return row

    def _row(self, name: str, user: User) -> ThreadRow:
        if row := self._database.thread(user.tenant, user.id, checked_name(name, "thread id")):
            return row
        raise _not_found(name, user)

    def _open(self, row: ThreadRow) -> Thread:
        return Thread(self._database, self._master, self._chain, row)

    def _describe(self, row: ThreadRow, owner: User) -> ThreadInfo | None:
        graph, status, updated = row.graph, row.status, row.updated
        if row.holder is not None or status == "running":  # The row lags behind such a thread.
            state = self._open(row).load()
            if state.run:
                graph, status, updated = state.graph, state.run.status, max(updated, state.run.last_active)
        if graph and status:
            return ThreadInfo(row.name, owner, graph, status, datetime.fromtimestamp(updated, UTC))
        return None

    def _pending_in(self, row: ThreadRow, user: User) -> list[Request]:
        try:
            thread = self._open(row)
            return inbox.pending(thread, thread.load(), self.clock())
        except ThreadNotFound:  # It was erased since it was listed.
            return []
        except Tampered:
            if row.owner == user.id:
                raise
            return []  # Someone else's broken thread must neither block this user nor be named to them.

    def _runs_in(self, row: ThreadRow, latest_only: bool) -> Iterator[RunInfo]:
        thread, runs = self._open(row), {}
        with suppress(ThreadNotFound):  # It was erased since it was listed.
            states = [thread.load()] if latest_only else (state for _, state in thread.replay(with_pruned=True))
            runs = {state.run.id: (state.run, state.graph or "") for state in states if state.run}
        for run, graph in runs.values():
            orphaned = run.status == "running" and not leases.is_held(row)
            yield RunInfo(run.id, row.name, thread.owner, graph, run.status, run.reason, run.usage, orphaned)


def resolve_user(user: User | str | None) -> User:
    """`user` as a `User`. None means the OS user."""
    if user is None:
        try:
            return User(getpass.getuser())
        except (KeyError, OSError):  # Containers often run as a number with no name.
            return User(f"uid-{os.getuid()}")
    return user if isinstance(user, User) else User(user)


def default_journal() -> Journal:
    """The journal that the environment names, opened once."""
    return _shared_journal(settings.journal_url(), settings.home(), os.environ.get("LOCKGATE_KEY"))


@lru_cache(maxsize=1)
def _shared_journal(url: str, *_key_settings: object) -> Journal:
    return Journal(url)


def _check_status(status: str | None, also: str) -> None:
    if status not in (None, *_STATUSES, also):
        raise UsageError(f"{status!r} is not a status. Use one of {', '.join(_STATUSES)} or {also}.")


def _path_of(url: object) -> Path | None:
    if url in ("memory://", "sqlite:///:memory:"):
        return None
    if isinstance(url, str) and url.startswith("sqlite:///") and (path := url.removeprefix("sqlite:///")):
        return Path(path).expanduser().absolute()
    scheme, separator, _ = str(url).partition("://")
    shown = f"{scheme}://..." if separator else str(url)  # The rest of a URL may hold a password.
    raise UsageError(f"Cannot open a journal at {shown!r}. Use 'sqlite:///path/to/file.db' or 'memory://'.")


def _not_found(name: str, user: User) -> ThreadNotFound:
    return ThreadNotFound(
        f"User {user.id!r} has no thread {name!r}. Check the id and the user; `lockgate threads list` shows them."
    )
