"""`Journal`: finds, opens and tidies the threads, runs and waiting requests in a database."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, Literal, get_args

from lockgate.core import settings
from lockgate.core.errors import (
    InvalidAnswer,
    JournalError,
    Tampered,
    ThreadBusy,
    ThreadNotFound,
    UsageError,
    WrongType,
)
from lockgate.core.limits import Usage
from lockgate.core.requests import AnyAnswer, Request
from lockgate.core.users import User, checked_name
from lockgate.journal import expiry, inbox, leases, retention, rollbacks
from lockgate.journal.annex import Annex
from lockgate.journal.base import resolve_user as resolve_user
from lockgate.journal.cards import Cards
from lockgate.journal.codec import PLAIN, pack
from lockgate.journal.database import ShelfName, ThreadRow, subject_of
from lockgate.journal.export import export, export_rows
from lockgate.journal.log import ThreadLog
from lockgate.journal.records import Expiry, Record, Status
from lockgate.journal.rotation import genesis
from lockgate.journal.shelf import Shelf
from lockgate.journal.spans import Span, spans
from lockgate.journal.state import ThreadState
from lockgate.journal.thread import Thread, sign_head
from lockgate.journal.tidying import TidyingJournal, not_found
from lockgate.journal.trail import Deed, Story, told
from lockgate.journal.vault import Vault
from lockgate.journal.verify import ACCEPTED, Problem, missing_threads
from lockgate.journal.witnessing import Watch, or_warn

_ERASED_AT_ONCE = 10


@dataclass(frozen=True, slots=True)
class ThreadInfo:
    """A thread in a listing. Its `status` is that of its latest run, or `erased`."""

    id: str
    owner: User
    graph: str
    status: str
    updated: datetime


@dataclass(frozen=True, slots=True)
class RunInfo:
    """A run in a listing. An `orphaned` one is `running` with no live process behind it, and waits to be resumed."""

    id: str
    thread: str
    owner: User
    graph: str
    status: Status
    reason: str | None
    usage: Usage
    orphaned: bool


class Journal(TidyingJournal):
    """Where threads are stored: `sqlite:///path`, `postgresql://...` or `memory://`.

    With no URL it is `LOCKGATE_JOURNAL`, else SQLite in the user's state folder. `keys` is the master
    key, or several of which the fitting one is used. `default_user` acts when a call names no user.
    `witness` takes the place of the one in the settings. `clock` dates records and expires approvals.
    Unless `create`, a journal that is not there is an error.
    """

    def threads(
        self,
        *,
        user: User | str | None = None,
        status: Status | Literal["erased"] | None = None,
        graph: str | None = None,
        limit: int | None = None,
    ) -> list[ThreadInfo]:
        """One user's threads, or the first `limit`, the most recently used first.

        Erased ones are listed only when `status` asks for them.
        """
        _check_status(status, "erased")
        if limit is not None and (type(limit) is not int or limit < 1):
            raise UsageError(f"limit must be a whole number above 0, not {limit!r}. Leave it out to list all.")
        if not isinstance(graph, str | None):
            raise WrongType(f"graph is the name of an agent or graph, not a {type(graph).__name__}. Pass its name.")
        owner = self.user(user)
        self._tidy_up()
        rows = self._database.unfinished(owner.tenant, owner.id)  # Their rows may lag behind their records.
        if status not in ("running", "paused"):
            rows += self._database.threads_of(owner, status=status, graph=graph, most=limit and limit + len(rows))
        by_number = {row.id: row for row in rows}
        found = filter(None, (self._describe(by_number[number], owner) for number in sorted(by_number, reverse=True)))
        wanted = [info for info in found if status in (None, info.status) and graph in (None, info.graph)]
        return sorted(wanted, key=lambda info: info.updated, reverse=True)[:limit]

    def export(self, thread: str, *, user: User | str | None = None) -> dict[str, Any]:
        """All that is stored of a thread, decrypted, as data that `json.dumps` takes. It needs none of its classes.

        It has the thread's `format`, `id`, `owner`, `tenant`, `graph`, `status` and `labels`, its latest `state`,
        that of its `subgraphs` by namespace, the requests that are `waiting`, and its `records`.
        Known secrets are redacted.
        An instance becomes its fields, an enum member its name, bytes Base64, and a dict with a key that is not text
        a list of pairs. Dates, decimals and the like become text.
        """
        return export(self.read(thread, self.user(user))[0])

    def export_user(self, user: User | str) -> dict[str, Any]:
        """The `export` of each of a user's threads, and the user's rows, such as memories. Secrets are left out."""
        owner = self._named(user)
        threads = []
        for info in self.threads(user=owner):
            with suppress(ThreadNotFound):  # It has expired since it was listed.
                threads.append(self.export(info.id, user=owner))
        rows = export_rows(self.collections(user=owner), self.shelf("secrets"), owner)
        return {"owner": owner.id, "tenant": owner.tenant, "threads": threads, "rows": rows}

    def erase_user(self, user: User | str, *, by: User | str | None = None) -> int:
        """Destroy the keys of a user's threads and rows, and remove the user's secrets, account and API keys.

        It gives the number of threads that it erased, and is safe to repeat. A bare id is that of a user in the
        default tenant. A thread that is running or damaged is left, and its error is raised once all else is erased.
        """
        owner, erased, failures = self._named(user), 0, []
        for row in [row for row in self._database.threads(tenant=owner.tenant, owner=owner.id) if not row.erased]:
            try:
                self._erase(row.name, owner, f"user:{self.user(by or owner).id}")
                erased += 1
            except ThreadNotFound:
                continue
            except (JournalError, ThreadBusy) as error:
                failures.append(error)
        with self._database.transaction(durable=True):
            for collection in self._database.collections((owner.tenant, owner.id)):
                self._database.drop_collection(collection)
            self.shelf("secrets").put((owner.tenant, owner.id), None)
            self._database.drop_cards(owner.tenant, owner.id)
            self.note("user erased", by or owner, user=owner.id, tenant=owner.tenant, threads_left=len(failures))
        self._database.scrub(f"User {owner.id!r} is erased")
        if failures:
            raise failures[0]
        return erased

    def expire(self, thread: str, after: timedelta | None, *, user: User | str | None = None) -> None:
        """Erase a thread once it has gone unused for this long, or with None never. This overrides its agent's."""
        seconds, owner = expiry.checked_lifetime(after), self.user(user)
        with closing(self.open(thread, owner)) as log:
            log.set_expiry(Expiry(seconds, own=True), f"user:{owner.id}")
            log.flush(durable=True)

    def records(self, thread: str, *, user: User | str | None = None) -> Iterator[Record]:
        """A thread's records, oldest first, checked and decrypted. Those that pruning emptied are left out.

        :meta private:
        """
        return self.read(thread, self.user(user))[0].records()

    def runs(
        self, *, status: Status | Literal["orphaned"] | None = None, user: User | str | None = None
    ) -> list[RunInfo]:
        """The runs of one user or, for the operator, of all.

        Those that are `running`, `orphaned` or `paused` are found at once. For any others, every thread is read.
        """
        _check_status(status, "orphaned")
        latest_only = status in ("running", "orphaned", "paused")
        tenant, owner = self._scope(user)
        database = self._database
        rows = database.unfinished(tenant, owner) if latest_only else database.threads(tenant=tenant, owner=owner)
        runs = [run for row in rows if not row.erased for run in self._runs_in(row, latest_only)]
        return [run for run in runs if status in (None, run.status) or (status == "orphaned" and run.orphaned)]

    def pending(self, *, by: User | str | None = None) -> list[Request]:
        """The requests that `by` may answer, from all threads."""
        user = self.user(by)
        return [
            request
            for row in self._database.unfinished(user.tenant)
            for request in self._pending_in(row, user)
            if request.answerable_by(user)
        ]

    def answer(self, request: Request | str, answer: AnyAnswer, *, by: User | str | None = None) -> Request:
        """Record an answer, from any process. Nothing runs until the thread is resumed."""
        user = self.user(by)
        if not isinstance(request, Request | str):
            raise WrongType(f"The first argument is a request or its id, not {request!r}. Write answer(request, it).")
        if isinstance(request, str):
            matches = [found for found in self.pending(by=user) if found.id == request]
            if not matches:
                raise InvalidAnswer(
                    f"No request {request!r} waits for {user.id!r}; it may be answered already, or have expired. "
                    "`lockgate approvals list` shows those that do."
                )
            request = matches[0]
        thread, state = self.read(request.thread, request.owner)
        witnessing, row = self._witnessing(), thread.row
        witnessing.require(row.name, witnessing.latest(witnessing.slot(row.tenant, row.owner, row.name)), row)
        inbox.submit(thread, state, {request.id: answer}, user, self.clock(), PLAIN)
        with suppress(ThreadBusy), closing(self.open(request.thread, request.owner)) as log:
            log.collect()  # Otherwise the thread's present writer, or its next, does this.
        return request

    def stop(self, thread: str, *, user: User | str | None = None, by: User | str | None = None) -> None:
        """End the thread's run, in whichever process it is. A paused run's approvals are rejected.

        `by` is who the record says stopped it, if not the owner.
        """
        owner = self.user(user)
        actor = f"user:{(owner if by is None else self.user(by)).id}"
        while True:
            # Stopping a live run must not depend on the witness.
            if not leases.is_held(self._database, self._row(thread, owner)):
                with suppress(ThreadBusy), closing(self.open(thread, owner)) as log:
                    log.abandon("stopped", "the run was stopped", actor)
                    log.flush()
                    return None
            with self._database.transaction(about=subject_of(owner, thread)):
                held = self._open(self._row(thread, owner))
                subject = leases.stop_subject(held.row)
                if is_held := leases.is_held(self._database, held.row):
                    self._database.post(held.row.id, subject, held.cipher.seal(pack(actor), subject.encode()))
            if is_held:
                return leases.notify_stop(held.row)

    def accept(self, *, by: User | str | None = None, reason: str = "") -> list[Problem]:
        """Accept that the journal is behind its witness, so that its threads can go on. Gives what was lost.

        A call that waits or is approved in such a thread may have run since, so it is asked for anew, with a warning.
        """
        database, witnessing = self._database, self._witnessing()
        found = [*rollbacks.find(database, witnessing, witnessing.heads(), "its witness")]
        missing = [*missing_threads(database, self._chain)] if found else []
        found += rollbacks.replaced(witnessing)
        for row in filter(None, (rollback.live for rollback in found)):
            with suppress(Tampered), self._holding(row.name, row.user) as (lease, thread, state):
                if not rollbacks.ask_again(thread, state, self.clock()):
                    lease.give_back()
        if found:
            lost, heads = [str(one.problem) for one in found], [one.head.as_dict() for one in found]
            self.note(ACCEPTED, by, reason=reason, lost=lost, heads=heads, gaps=missing)
        for rollback in found:
            witnessing.put(rollbacks.forgiving(witnessing, rollback))
        return [rollback.problem for rollback in found]

    def trail(
        self, thread: str | None = None, *, user: User | str | None = None, models: bool = False
    ) -> Iterator[Deed]:
        """Who asked, approved and did what: in one thread, in all of one user's or, for the operator, everywhere.

        It goes thread by thread, after the journal's own log. `models` adds the calls of models.
        """
        return (deed for story in self._stories(thread, user, models) for _, deed in story)

    def spans(
        self, thread: str | None = None, *, user: User | str | None = None, content: bool = False
    ) -> Iterator[Span]:
        """The trail as OpenTelemetry spans, for `otel.send`. Only with `content` do they hold any text.

        :meta private:
        """
        id = self.derive_id("spans")
        return (span for story in self._stories(thread, user, True) for span in spans(id, story, content=content))

    def read(self, name: str, user: User) -> tuple[Thread, ThreadState]:
        """A thread and its present state, for reading.

        :meta private:
        """
        thread = self._open(self._row(name, user))
        state = thread.load()
        if state.run is None:
            raise not_found(name, user)
        self._refuse_if_expired(thread, state)
        return thread, state

    def open(self, name: str, user: User, *, create: bool = False, log: ThreadLog | None = None) -> ThreadLog:
        """Become a thread's one writer, or raise `ThreadBusy`. A `log` brings a new thread's first records.

        :meta private:
        """
        checked_name(name, "thread id")
        opened = self._take(name, user, create, log)
        if opened is None:
            with suppress(ThreadNotFound):  # Another process was first.
                self._erase_if_expired(name, user)
            self._database.empty_log(wait=False)
            return self.open(name, user, create=create, log=log)
        return opened

    def threads_from(
        self,
        first: int,
        most: int,
        tenant: str,
        *,
        owner: str | None = None,
        name: str | None = None,
        backwards: bool = False,
    ) -> list[ThreadRow]:
        """A tenant's threads, erased ones too, in the order of their numbers from `first`. For `trail_at`.

        :meta private:
        """
        given = {"tenant": tenant, "owner": owner, "name": name}
        wanted = {column: checked_name(text, "name to look for") for column, text in given.items() if text is not None}
        return self._database.threads_from(first, most, backwards=backwards, **wanted)

    def trail_at(self, number: int, *, models: bool = False) -> Iterator[Deed]:
        """The trail of the thread with this number, which may be erased, or have yet to run.

        :meta private:
        """
        if row := self._database.numbered(number):
            story = told(self._records_of(row), row.name, row.user, models=models)
            yield from (deed for _, deed in story)

    @property
    def vault(self) -> Vault:
        """The secrets that tools are given."""
        return Vault(self)

    def shelf(self, name: ShelfName) -> Shelf:
        """One of the sealed tables that belong to no thread.

        :meta private:
        """
        return Shelf(self._database, self._chain, name)

    def cards(self, kind: str) -> Cards:
        """The sealed cards of one kind.

        :meta private:
        """
        return Cards(self._database, self._chain, kind)

    @property
    def annex(self) -> Annex:
        """Where a layer above keeps tables of its own.

        :meta private:
        """
        return Annex(self._database, self._open, self._add_thread)

    def derive_id(self, *facts: str) -> str:
        """An id that is the same for the same facts, and does not give them away.

        :meta private:
        """
        return self._chain.sign("id", *facts)[:8].hex()

    def _take(self, name: str, user: User, create: bool, log: ThreadLog | None) -> ThreadLog | None:
        """`open`, or None if the thread has expired."""
        witnessing = self._settle()
        head = witnessing.latest(slot := witnessing.slot(user.tenant, user.id, name))
        with ExitStack() as on_failure:
            with self._database.transaction(about=subject_of(user, name)):
                row = self._database.thread(user.tenant, user.id, name)
                if row is None:
                    witnessing.require(name, head, row)
                if row is None and not create:
                    raise not_found(name, user)
                lease = leases.Lease(self._database, row or self._add_thread(name, user))
                on_failure.callback(lease.drop)
            on_failure.callback(lease.give_back)
            thread = self._open(lease.row)
            log = log or ThreadLog(self.clock, thread.load())
            witnessing.require(name, head, lease.row)
            if log.state.run is None and not create:
                raise not_found(name, user)
            if log.state.expiry and self.clock() >= expiry.due(log.state):
                return None
            if self.clock() >= self._next_expiry:
                self._tidy_up(_ERASED_AT_ONCE)
            if (now := self._recorded) and (now.prune_after_days or now.erase_after_days):
                self._sweep_if_due(now)
            on_failure.pop_all()
        log.attach(thread, lease, Watch(witnessing, slot, head.era if head else 0))
        return log

    def _named(self, user: User | str) -> User:
        if user is None:
            raise UsageError("Name the user. This is never done to the default one by omission.")
        return self.user(user)

    def _scope(self, user: User | str | None) -> tuple[str | None, str | None]:
        """The tenant and id of one user, or for everyone neither."""
        who = None if user is None else self.user(user)
        return (who.tenant, who.id) if who else (None, None)

    def _tidy_up(self, most: int | None = None) -> None:
        with or_warn("Expired threads were not erased."):
            self._erase_expired(most=most)

    def _stories(self, name: str | None, user: User | str | None, models: bool) -> Iterator[Story]:
        if name is not None:
            stored = self.read(name, self.user(user))[0]
            yield told(stored.records(), name, stored.owner, models=models)
            return
        tenant, owner = self._scope(user)
        if user is None:
            yield told(self.notes(), None, None, models=models)
        for row in self._database.threads(tenant=tenant, owner=owner):
            yield told(self._records_of(row), row.name, row.user, models=models)

    def _records_of(self, row: ThreadRow) -> Iterator[Record]:
        if row.erased:
            yield retention.erasure(self._database, self._chain, row)
            return
        with suppress(ThreadNotFound):  # It was erased since it was listed.
            stored = self._open(row)
            self._refuse_if_expired(stored, stored.load())  # Loading also checks its end.
            yield from stored.records()

    def _add_thread(self, name: str, user: User) -> ThreadRow:
        number = self._database.next_thread_id()
        row = ThreadRow(number, user.tenant, user.id, name, b"", 0, None, None, float(self.clock()), b"")
        first = genesis(self._chain, row)
        row = row._replace(key=self._master.current().new_key(first), signature=sign_head(self._chain, row, first))
        self._database.add_thread(row)
        return row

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
            self._refuse_if_expired(thread, state := thread.load())
            return inbox.pending(thread, state, self.clock())
        except ThreadNotFound:  # It was erased since it was listed.
            return []
        except Tampered:
            if row.owner == user.id:
                raise
            return []  # Someone else's broken thread must neither block this user nor be named to them.

    def _runs_in(self, row: ThreadRow, latest_only: bool) -> Iterator[RunInfo]:
        thread, runs = self._open(row), {}
        with suppress(ThreadNotFound):  # It was erased since it was listed.
            self._refuse_if_expired(thread, latest := thread.load())
            states = [latest] if latest_only else (state for _, state in thread.replay(with_pruned=True))
            runs = {state.run.id: (state.run, state.graph or "", state.status) for state in states if state.run}
        for run, graph, of_thread in runs.values():
            orphaned = run.status == "running" and not leases.is_held(self._database, row)
            status = of_thread if latest_only and of_thread else run.status  # Staff may have yet to answer.
            yield RunInfo(run.id, row.name, thread.owner, graph, status, run.reason, run.usage, orphaned)


def default_journal() -> Journal:
    """The journal that the environment names, opened once."""
    return _shared_journal(settings.journal_url(), settings.home(), os.environ.get("LOCKGATE_KEY"))


@lru_cache(maxsize=1)
def _shared_journal(url: str, *_key_settings: object) -> Journal:
    return Journal(url)


def _check_status(status: str | None, also: str) -> None:
    if status not in (None, *get_args(Status), also):
        raise UsageError(f"{status!r} is not a status. Use one of {', '.join(get_args(Status))} or {also}.")
