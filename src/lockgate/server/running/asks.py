"""Finds the requests that wait for a user, without reading every paused thread."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from lockgate.core.errors import Tampered, ThreadNotFound
from lockgate.core.requests import Request, RequestKind
from lockgate.core.users import User
from lockgate.graph import deferred
from lockgate.journal import inbox
from lockgate.journal.annex import Place
from lockgate.journal.journal import Journal
from lockgate.journal.state import ThreadState
from lockgate.server.access.roles import audiences_of
from lockgate.server.tables import OPEN, marks, paged


class Asks:
    """The index of open requests."""

    def __init__(self, journal: Journal) -> None:
        self._journal, self._annex = journal, journal.annex

    def index(self, place: Place, state: ThreadState) -> list[Request]:
        """List what a thread now waits for, and give what is new. Call it in a transaction on the thread."""
        annex, now = self._annex, self._journal.clock()
        known = dict(annex.all("SELECT id, asked FROM lockgate_asks WHERE thread = ?", place.number))
        if known:
            annex.run("DELETE FROM lockgate_asks WHERE thread = ?", place.number)
        waiting = [(ask, entry) for ask, entry in state.waiting() if not inbox.is_expired(ask, now)]
        waiting = [(ask, entry) for ask, entry in waiting if not _is_moot(ask.kind, state)]
        for ask, _ in waiting:
            for audience in set(ask.approvers) or [f"user:{place.owner.id}"]:
                row = place.number, ask.id, place.owner.tenant, audience, state.seq, known.get(ask.id, float(now))
                annex.run("INSERT INTO lockgate_asks VALUES (?, ?, ?, ?, ?, ?, ?)", *row, ask.expires)
        return [inbox.to_request(ask, e.asker, place.name, place.owner) for ask, e in waiting if ask.id not in known]

    def reindex(self, place: Place) -> list[Request]:
        """`index`, for a thread that has changed outside a run."""
        with self._annex.transaction(place):
            try:
                return self.index(place, self._journal.read(place.name, place.owner)[1])
            except (ThreadNotFound, Tampered):
                return self.index(place, ThreadState())

    def open_to(self, user: User, id: str | None = None) -> Iterator[tuple[Place, Request]]:
        """The requests that a user may answer, the oldest first, or the one with this id."""
        names, seen = audiences_of(user), set()
        if id is None:
            query = f"SELECT thread FROM lockgate_asks WHERE tenant = ? AND audience IN ({marks(len(names))})"
            rows = paged(self._annex, f"{query} ORDER BY asked, thread", [user.tenant, *names])
        else:
            found = self._annex.all("SELECT thread, tenant, audience FROM lockgate_asks WHERE id = ?", id)
            rows = (row for row in found if row[1] == user.tenant and row[2] in names)
        for number, *_ in rows:
            if number not in seen and (place := self._annex.numbered(number)):
                seen.add(number)
                for request in self.pending(place):
                    if request.answerable_by(user) and id in (None, request.id):
                        yield place, request

    def pending(self, place: Place) -> list[Request]:
        """A thread's open requests. One broken thread must not hide the others', so it has none."""
        with suppress(ThreadNotFound, Tampered):
            thread, state = self._journal.read(place.name, place.owner)
            requests = inbox.pending(thread, state, self._journal.clock())
            return [request for request in requests if not _is_moot(request.kind, state)]
        return []

    def count(self) -> int:
        """How many requests wait, in all tenants."""
        return int(self._annex.all("SELECT count(DISTINCT id) FROM lockgate_asks")[0][0])

    def stirred(self, most: int) -> list[Place]:
        """The idle threads with a request that has expired, or may have been answered from elsewhere."""
        query = f"""SELECT DISTINCT thread FROM lockgate_asks a JOIN lockgate_threads t ON t.id = a.thread
                    WHERE (a.head != t.head OR a.expires <= ? OR EXISTS (
                        SELECT 1 FROM lockgate_inbox WHERE thread = a.thread AND subject = a.id AND body IS NOT NULL))
                    AND t.erased = 0 AND NOT EXISTS (SELECT 1 FROM lockgate_runs WHERE thread = a.thread AND {OPEN})
                    LIMIT ?"""
        rows = self._annex.all(query, float(self._journal.clock()), most)
        return [place for (number,) in rows if (place := self._annex.numbered(number))]

    def has_news(self, place: Place) -> bool:
        """Whether a run on the thread would now get further."""
        with suppress(ThreadNotFound, Tampered):
            thread, state = self._journal.read(place.name, place.owner)
            is_settled = len(inbox.pending(thread, state, self._journal.clock())) < len(state.waiting())
            return has_answers(state) or (is_settled and state.status == "paused")
        return False


def _is_moot(kind: RequestKind, state: ThreadState) -> bool:
    """Nothing would act on the answer to a stopped run's question. It is asked again if the run is resumed."""
    return kind == "question" and state.run is not None and state.run.status == "stopped"


def has_answers(state: ThreadState) -> bool:
    """Whether a thread has answers that nothing has acted on. A run that was stopped, or failed, stays so."""
    if state.run is None or state.run.status not in ("paused", "done"):
        return False
    return deferred.is_due(state) or (state.run.status == "paused" and bool(state.woken))
