"""What the server knows of a thread beyond its records: its metadata, its graph, and with whom it is shared."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeAlias

from lockgate.core.users import User, checked_name
from lockgate.journal.annex import Annex, Place
from lockgate.journal.database import subject_of
from lockgate.server.access.roles import audiences_of
from lockgate.server.refusals import Conflict, Invalid, NotFound
from lockgate.server.running.sizes import check_size
from lockgate.server.tables import OPEN, marks, paged

ThreadStatus: TypeAlias = Literal["idle", "busy", "interrupted", "error"]

_STATUS = f"""CASE
    WHEN EXISTS (SELECT 1 FROM lockgate_runs WHERE thread = s.thread AND {OPEN}) THEN 'busy'
    WHEN t.status = 'paused' THEN 'interrupted'
    WHEN coalesce(t.status, '') != 'done' AND (SELECT status FROM lockgate_runs WHERE thread = s.thread
         ORDER BY position DESC LIMIT 1) IN ('error', 'timeout') THEN 'error'
    ELSE 'idle' END"""
_FROM = "FROM lockgate_served s JOIN lockgate_threads t ON t.id = s.thread AND t.erased = 0"
_SELECT = f"SELECT s.thread, s.graph, s.created, s.updated, s.body, {_STATUS} AS state {_FROM}"
_ORDERS = {"thread_id": "t.name", "status": "state", "created_at": "s.created"}
_DEPENDENT = ("lockgate_runs", "lockgate_asks", "lockgate_shares", "lockgate_outbox", "lockgate_served")


@dataclass(frozen=True, slots=True)
class ServedThread:
    """`graph` is the name under which its graph is served. `lifetime` is the seconds that it lasts unused."""

    place: Place
    graph: str | None
    created: float
    updated: float
    metadata: dict[str, Any]
    lifetime: float | None = None
    status: ThreadStatus = "idle"


class Sieve(NamedTuple):
    """What of a search the database can see to. A thread's metadata and state are sealed, so it cannot."""

    names: Sequence[str] | None = None
    status: ThreadStatus | None = None
    graphs: Sequence[str] = ()
    """A thread must be of each of these."""

    def where(self, owner: User) -> tuple[str, list[str]]:
        """The condition on a user's listed threads, and its values."""
        conditions, values = ["listed = 1"], [owner.tenant, owner.id]
        if self.names is None:
            conditions.append("s.tenant = ? AND s.owner = ?")
        else:
            conditions.append(f"t.tenant = ? AND t.owner = ? AND t.name IN ({marks(len(self.names)) or 'NULL'})")
            values += [checked_name(name, "thread id") for name in self.names]
        for column, wanted in [(_STATUS, self.status), *(("s.graph", graph) for graph in self.graphs)]:
            if wanted:
                conditions.append(f"{column} = ?")
                values.append(checked_name(wanted, "name to look for"))
        return " AND ".join(conditions), values


_ALL = Sieve()


def no_thread(name: str) -> NotFound:
    """The refusal for a thread that is not the caller's to see."""
    return NotFound(f"You have no thread {name!r} on this server. Check the id, or create it first.")


class Threads:
    """Finds, makes and shares threads."""

    def __init__(self, annex: Annex) -> None:
        self._annex = annex

    def holding(self, name: str, owner: User, *, durable: bool = False) -> AbstractContextManager[None]:
        """A transaction on a thread that may not be there yet."""
        return self._annex.transaction(subject_of(owner, checked_name(name, "thread id")), durable=durable)

    def create(
        self,
        name: str,
        owner: User,
        metadata: dict[str, Any],
        *,
        listed: bool = True,
        lifetime: float | None = None,
        graph: str | None = None,
    ) -> ServedThread:
        """Make a thread. One that the owner began outside the server is taken as it is."""
        if "/" in name or name in (".", ".."):
            raise Invalid(f"The thread id {name!r} could not stand in a URL. Use one without '/', such as a UUID.")
        check_size("A thread's metadata", metadata)
        with self.holding(name, owner):
            place, now = self._annex.reserve(name, owner), self._annex.now()
            query = """INSERT INTO lockgate_served (thread, tenant, owner, listed, graph, created, updated, body)
                       VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"""
            body = place.seal({"metadata": metadata, "lifetime": lifetime}, "thread")
            if not self._annex.run(query, place.number, owner.tenant, owner.id, int(listed), graph, now, now, body):
                raise Conflict(f"You have a thread {name!r} already. Use another id, or if_exists='do_nothing'.")
        return ServedThread(place, graph, now, now, metadata, lifetime)

    def find(self, name: str, owner: User) -> ServedThread | None:
        """A user's own thread."""
        place = self._annex.find(name, owner)
        return self.at(place) if place else None

    def at(self, place: Place) -> ServedThread | None:
        """The thread as it is now."""
        rows = self._annex.all(f"{_SELECT} WHERE s.thread = ?", place.number)
        return _thread(place, rows[0]) if rows else None

    def of(
        self, owner: User, sieve: Sieve = _ALL, order: str = "created_at", *, descending: bool = True, skip: int = 0
    ) -> Iterator[ServedThread]:
        """A user's listed threads, but for the first few to `skip`."""
        direction, column = "DESC" if descending else "ASC", _ORDERS.get(order, "s.updated")
        where, values = sieve.where(owner)
        query = f"{_SELECT} WHERE {where} ORDER BY {column} {direction}, s.thread {direction}"
        rows = paged(self._annex, query, values, skip)
        return (_thread(place, row) for row in rows if (place := self._annex.numbered(row[0])))

    def count(self, owner: User, sieve: Sieve) -> int:
        """How many threads `of` would give."""
        where, values = sieve.where(owner)
        return int(self._annex.all(f"SELECT count(*) {_FROM} WHERE {where}", *values)[0][0])

    def asking(self, request: str, owner: User) -> list[Place]:
        """Those of a user's threads that may have a request with this id open, whomever it waits for."""
        query = """SELECT DISTINCT s.thread FROM lockgate_asks a JOIN lockgate_served s ON s.thread = a.thread
                   WHERE a.id = ? AND s.tenant = ? AND s.owner = ?"""
        rows = self._annex.all(query, request, owner.tenant, owner.id)
        return [place for (number,) in rows if (place := self._annex.numbered(number))]

    def save(self, thread: ServedThread, **changes: Any) -> ServedThread:
        """Change a thread. Call it in a transaction on the thread, in which that was read."""
        thread = replace(thread, updated=self._annex.now(), **changes)
        body = thread.place.seal({"metadata": thread.metadata, "lifetime": thread.lifetime}, "thread")
        query = "UPDATE lockgate_served SET graph = ?, updated = ?, body = ? WHERE thread = ?"
        self._annex.run(query, thread.graph, thread.updated, body, thread.place.number)
        return thread

    def touch(self, place: Place) -> None:
        """Note that a thread's state has changed."""
        self._annex.run("UPDATE lockgate_served SET updated = ? WHERE thread = ?", self._annex.now(), place.number)

    def share(self, place: Place, audiences: Sequence[str]) -> None:
        """Let exactly these users and roles of the owner's tenant read a thread."""
        with self._annex.transaction(place, durable=True):
            self._annex.run("DELETE FROM lockgate_shares WHERE thread = ?", place.number)
            for audience in dict.fromkeys(audiences):
                proof = place.seal(True, f"share {audience}")
                query = "INSERT INTO lockgate_shares (thread, tenant, audience, body) VALUES (?, ?, ?, ?)"
                self._annex.run(query, place.number, place.owner.tenant, audience, proof)

    def unshare_with(self, user: User) -> None:
        """Take a user's name off every thread that is shared with it."""
        with self._annex.transaction(durable=True):
            query = "DELETE FROM lockgate_shares WHERE tenant = ? AND audience = ?"
            self._annex.run(query, user.tenant, f"user:{user.id}")

    def audiences(self, place: Place) -> list[str]:
        """With whom a thread is shared."""
        query = "SELECT audience FROM lockgate_shares WHERE thread = ? ORDER BY audience"
        return [audience for (audience,) in self._annex.all(query, place.number)]

    def shared_with(self, user: User, name: str | None = None) -> Iterator[ServedThread]:
        """The threads that others let a user read, or those with one id. The oldest comes first."""
        names, seen = audiences_of(user), set()
        query = f"""SELECT thread, audience, body FROM lockgate_shares JOIN lockgate_threads t ON t.id = thread
                    WHERE lockgate_shares.tenant = ? AND audience IN ({marks(len(names))}) AND owner != ?
                    {"" if name is None else "AND name = ?"} ORDER BY thread"""
        for number, audience, proof in self._annex.all(query, user.tenant, *names, user.id, *[name] * bool(name)):
            place = None if number in seen else self._annex.numbered(number)
            if place and place.owner.tenant == user.tenant and place.open(proof, f"share {audience}"):
                seen.add(number)
                yield from filter(None, [self.at(place)])

    def forget(self, number: int) -> None:
        """Drop the rows of a thread that was erased."""
        with self._annex.transaction(f"forget {number}"):
            query = "DELETE FROM lockgate_events WHERE run IN (SELECT id FROM lockgate_runs WHERE thread = ?)"
            self._annex.run(query, number)
            for table in _DEPENDENT:
                self._annex.run(f"DELETE FROM {table} WHERE thread = ?", number)

    def forget_erased(self) -> None:
        """`forget` each thread that was erased other than through the server."""
        query = """SELECT id FROM lockgate_threads t
                   WHERE erased != 0 AND EXISTS (SELECT 1 FROM lockgate_served WHERE thread = t.id)"""
        for (number,) in self._annex.all(query):
            self.forget(number)


def _thread(place: Place, row: Sequence[Any]) -> ServedThread:
    _, graph, created, updated, body, status = row
    facts = place.open(body, "thread")
    return ServedThread(place, graph, created, updated, facts["metadata"], facts["lifetime"], status)
