"""The queue of runs, which is a table, so that a run that was accepted survives anything that the database does.

A run is `waiting` behind another of its thread or for its time, then `offered` to the workers, then `running`.
Each claim raises its `turn`, and a worker's writes count only in its own turn. `mark` is how many records the
thread had when the run first held its lease, by which a later worker can tell whether the input was taken in. A run
that ends without having written to its thread has none. Every change of status is made in a transaction on the thread.
"""

from __future__ import annotations

import uuid
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias

from lockgate.core.users import User
from lockgate.journal.annex import Annex, Place
from lockgate.server.refusals import Conflict
from lockgate.server.running import outbox
from lockgate.server.running.bell import CANCEL, Bell
from lockgate.server.running.orders import Order, Start
from lockgate.server.tables import FLOWS, OPEN, marks

Ended: TypeAlias = Literal["success", "error", "timeout", "interrupted"]
RunStatus: TypeAlias = Literal["waiting", "offered", "running"] | Ended
Cancellation: TypeAlias = Literal["interrupt", "rollback"]

OPEN_STATUSES = ("waiting", "offered", "running")

_LATER_SECONDS = 0.5
_COLUMNS = "id, thread, graph, status, created, updated, turn, crashes, mark, cancel, canceller, events, body, error"
_SHOWN = f"coalesce(cancel, '') NOT IN ('rollback', 'delete') OR {OPEN}"
_KIND = f"CASE WHEN substr(graph, 1, {len(FLOWS)}) = '{FLOWS}' THEN '{FLOWS}' ELSE graph END"
_MINE = "id = ? AND turn = ? AND status = 'running'"


class Outcome(NamedTuple):
    """How a run ended. `error` is the kind and text of what went wrong, and `result` the last state as JSON."""

    status: Ended
    error: Sequence[str] | None = None
    result: bytes | None = None


@dataclass(frozen=True, slots=True)
class ServedRun:
    """A run's row."""

    id: str
    place: Place
    graph: str
    status: RunStatus
    created: float
    updated: float
    order: Order
    turn: int = 0
    crashes: int = 0
    mark: int | None = None
    cancel: Cancellation | Literal["delete"] | None = None
    canceller: str | None = None
    events: int = 0
    error: Sequence[str] | None = None

    @property
    def is_open(self) -> bool:
        """Whether it has yet to end."""
        return self.status in OPEN_STATUSES

    @property
    def is_removed(self) -> bool:
        """Whether clients are no longer shown it."""
        return self.cancel not in (None, "interrupt") and not self.is_open


class Runs:
    """Moves runs through the queue. `offer` is told the id and graph of each that a worker may now claim."""

    def __init__(self, annex: Annex, bell: Bell, offer: Callable[[str, str], None]) -> None:
        self._annex, self._bell, self._offer = annex, bell, offer

    def add(
        self,
        place: Place,
        graph: str,
        order: Order,
        start: Start,
        *,
        delay: float = 0,
        id: str | None = None,
        is_first: bool = False,
    ) -> ServedRun:
        """Queue a run, and deal with its thread's others as its strategy says. One that `is_first` has none."""
        annex, owner, id = self._annex, place.owner, id or str(uuid.uuid4())
        status: RunStatus = "offered" if is_first and not delay else "waiting"
        with annex.transaction(place):
            for other in self.open_on(place) if order.strategy != "enqueue" else ():
                if order.strategy == "reject":
                    raise Conflict(f"Thread {place.name!r} is busy. Wait, or use another multitask_strategy.")
                self._cancel(other, "rollback" if order.strategy == "rollback" else "interrupt", owner)
            now = annex.now()
            annex.run(
                """INSERT INTO lockgate_runs (id, thread, position, tenant, owner, graph, status, due, created,
                                              updated, body, input)
                   VALUES (?1, ?2, (SELECT coalesce(max(position), 0) + 1 FROM lockgate_runs WHERE thread = ?2),
                           ?3, ?4, ?5, ?6, ?7, ?8, ?8, ?9, ?10)""",
                *(id, place.number, owner.tenant, owner.id, graph, status, now + delay, now),
                *(_sealed(place, id, graph, order), place.seal(list(start), f"input {id}")),
            )
            if status == "offered":
                annex.after_commit(partial(self._offer, id, graph))
            else:
                self.advance(place.number)
        return ServedRun(id, place, graph, status, now, now, order)

    def advance(self, thread: int) -> None:
        """Offer a thread's next run, if one is due and none is under way. Call it in a transaction on the thread."""
        query = f"SELECT id, graph, due, status, mark FROM lockgate_runs WHERE thread = ? AND {OPEN} ORDER BY position"
        rows, now = self._annex.all(query, thread), self._annex.now()
        if all(status == "waiting" for *_, status, _ in rows):
            begun = [row for row in rows if row[-1] is not None]
            for id, graph, *_ in [row for row in begun or rows if row[2] <= now][:1]:
                self._annex.run("UPDATE lockgate_runs SET status = 'offered', updated = ? WHERE id = ?", now, id)
                self._annex.after_commit(partial(self._offer, id, graph))

    def find(self, id: str, place: Place | None = None) -> ServedRun | None:
        """A run by its id and, if given, its thread."""
        rows = self._annex.all(f"SELECT {_COLUMNS} FROM lockgate_runs WHERE id = ?", id)
        place = place or (self._annex.numbered(rows[0][1]) if rows else None)
        return _run(place, rows[0]) if place and rows and rows[0][1] == place.number else None

    def on(self, place: Place, statuses: Sequence[str] = (), limit: int = 10, offset: int = 0) -> list[ServedRun]:
        """A thread's runs, the newest first. Those that were rolled back or deleted are left out."""
        query = f"""SELECT {_COLUMNS} FROM lockgate_runs WHERE thread = ? AND ({_SHOWN})
                    {f"AND status IN ({marks(len(statuses))})" if statuses else ""}
                    ORDER BY position DESC LIMIT ? OFFSET ?"""
        return [_run(place, row) for row in self._annex.all(query, place.number, *statuses, limit, offset)]

    def last_begun(self, place: Place) -> ServedRun | None:
        """The run that last wrote to a thread, or is doing so."""
        query = f"""SELECT {_COLUMNS} FROM lockgate_runs WHERE thread = ? AND mark IS NOT NULL
                    ORDER BY mark DESC, position DESC LIMIT 1"""
        return next((_run(place, row) for row in self._annex.all(query, place.number)), None)

    def open_on(self, place: Place) -> list[ServedRun]:
        """A thread's runs that have not ended, the newest first."""
        query = f"SELECT {_COLUMNS} FROM lockgate_runs WHERE thread = ? AND {OPEN} ORDER BY position DESC"
        return [_run(place, row) for row in self._annex.all(query, place.number)]

    def open_of(self, owner: User) -> list[ServedRun]:
        """A user's runs that have not ended, the newest first."""
        query = f"SELECT {_COLUMNS} FROM lockgate_runs WHERE tenant = ? AND owner = ? AND {OPEN} ORDER BY created DESC"
        return self._opened(self._annex.all(query, owner.tenant, owner.id))

    def open_in(self, tenant: str) -> list[ServedRun]:
        """A tenant's runs that have not ended. The newest come first, so that cancelling one starts no other."""
        query = f"SELECT {_COLUMNS} FROM lockgate_runs WHERE tenant = ? AND {OPEN} ORDER BY created DESC"
        return self._opened(self._annex.all(query, tenant))

    def count_open(self, owner: User) -> int:
        """How many runs of a user have not ended."""
        query = f"SELECT count(*) FROM lockgate_runs WHERE tenant = ? AND owner = ? AND {OPEN}"
        return int(self._annex.all(query, owner.tenant, owner.id)[0][0])

    def census(self) -> dict[str, int]:
        """How many runs there are of each open status."""
        counted = self._annex.all(f"SELECT status, count(*) FROM lockgate_runs WHERE {OPEN} GROUP BY status")
        return dict.fromkeys(OPEN_STATUSES, 0) | dict(counted)

    def longest_wait(self) -> float:
        """For how many seconds a run has been on offer, at most."""
        query = f"SELECT min(updated) FROM lockgate_runs WHERE {OPEN} AND status = 'offered'"
        return 0 if (since := self._annex.all(query)[0][0]) is None else max(float(self._annex.now() - since), 0)

    def progress(self, ids: Sequence[str]) -> dict[str, int]:
        """How many events each of these runs has, if it is still open."""
        query = f"SELECT id, events FROM lockgate_runs WHERE id IN ({marks(len(ids))}) AND {OPEN}"
        return dict(self._annex.all(query, *ids))

    def start_of(self, run: ServedRun) -> Start:
        """What an open run begins with."""
        rows = self._annex.all("SELECT input FROM lockgate_runs WHERE id = ? AND input IS NOT NULL", run.id)
        return Start(*run.place.open(rows[0][0], f"input {run.id}")) if rows else Start()

    def result_of(self, run: ServedRun) -> bytes | None:
        """The state that a run ended with, if it was asked to keep that, and not long ago."""
        rows = self._annex.all("SELECT result FROM lockgate_runs WHERE id = ? AND result IS NOT NULL", run.id)
        return run.place.open(rows[0][0], f"result {run.id}") if rows else None

    def cancel(self, run: ServedRun, how: Cancellation, by: User) -> bool:
        """End a run, or have its worker do so. False if it was over already."""
        with self._annex.transaction(run.place):
            if (found := self.find(run.id, run.place)) is None or not found.is_open:
                return False
            self._cancel(found, how, by)
            self.advance(run.place.number)
        return True

    def remove(self, run: ServedRun) -> None:
        """Hide a run that has ended, and drop its events. Its thread may yet need its order, to follow up in."""
        query = f"UPDATE lockgate_runs SET cancel = 'delete', error = NULL, result = NULL WHERE id = ? AND NOT {OPEN}"
        with self._annex.transaction(run.place):
            if not self._annex.run(query, run.id):
                raise Conflict(f"Run {run.id} has not ended. Cancel it first.")
            self._annex.run("DELETE FROM lockgate_events WHERE run = ?", run.id)

    def offered(self, graphs: Collection[str], most: int) -> list[str]:
        """The runs of these graphs that wait for a worker, the longest waiting first."""
        query = f"""SELECT id FROM lockgate_runs WHERE {OPEN} AND status = 'offered'
                    AND {_KIND} IN ({marks(len(graphs))}) ORDER BY due LIMIT ?"""
        return [id for (id,) in self._annex.all(query, *graphs, most)]

    def claim(self, id: str, worker: str, has_room: Callable[[int], bool] = lambda crashes: True) -> ServedRun | None:
        """Take a run that is on offer. Of several workers who try, one gets it.

        If the worker has no room for one that has lost so many workers, it is offered again a little later.
        """
        annex = self._annex
        if not (rows := annex.all("SELECT thread, crashes FROM lockgate_runs WHERE id = ? AND status = 'offered'", id)):
            return None
        if (place := annex.numbered(rows[0][0])) is None:  # Its thread was erased.
            annex.run("DELETE FROM lockgate_runs WHERE id = ?", id)
            return None
        offered, now = "WHERE id = ? AND status = 'offered'", annex.now()
        is_welcome = has_room(rows[0][1])
        with annex.transaction(place):
            if not is_welcome:
                annex.run(f"UPDATE lockgate_runs SET status = 'waiting', due = ? {offered}", now + _LATER_SECONDS, id)
                return None
            query = f"UPDATE lockgate_runs SET status = 'running', turn = turn + 1, worker = ?, updated = ? {offered}"
            return self.find(id, place) if annex.run(query, worker, now, id) else None

    def begin(self, run: ServedRun, mark: int, order: Order) -> ServedRun | None:
        """Note that a run holds its thread for the first time, and goes by this order. None if its turn is over."""
        query = f"UPDATE lockgate_runs SET mark = ?, body = coalesce(?, body) WHERE {_MINE}"
        body = None if order is run.order else _sealed(run.place, run.id, run.graph, order)
        with self._annex.transaction(run.place):
            is_mine = self._annex.run(query, mark, body, run.id, run.turn)
        return replace(run, mark=mark, order=order) if is_mine else None

    def postpone(self, run: ServedRun, seconds: float) -> None:
        """Put back a run that has done nothing yet. Others on its thread may go first."""
        query = f"UPDATE lockgate_runs SET status = 'waiting', mark = NULL, due = ? WHERE {_MINE}"
        with self._annex.transaction(run.place):
            self._annex.run(query, self._annex.now() + seconds, run.id, run.turn)
            self.advance(run.place.number)

    def held_by(self, worker: str) -> dict[str, tuple[int, Cancellation | None, str | None]]:
        """The turn of each run that a worker has, with how and by whom it was cancelled, if it was."""
        query = f"""SELECT id, turn, cancel, canceller FROM lockgate_runs
                    WHERE {OPEN} AND status = 'running' AND worker = ?"""
        return {row[0]: row[1:] for row in self._annex.all(query, worker)}

    def is_any_cancelled(self, worker: str) -> bool:
        """Whether a worker has a run that it should be stopping."""
        return any(cancel for _, cancel, _ in self.held_by(worker).values())

    def hand_back(self, run: ServedRun, *, crashed: bool = False) -> bool:
        """Offer a run again, unless its turn is over."""
        query = f"UPDATE lockgate_runs SET status = 'offered', crashes = crashes + ?, updated = ? WHERE {_MINE}"
        with self._annex.transaction(run.place):
            if is_done := self._annex.run(query, int(crashed), self._annex.now(), run.id, run.turn):
                self._annex.after_commit(partial(self._offer, run.id, run.graph))
        return bool(is_done)

    def end(self, run: ServedRun, outcome: Outcome) -> bool:
        """Record how a run ended. Call it in a transaction on the thread.

        False if its turn is over, or if it is to be rolled back and its worker has not heard of that.
        """
        error = outcome.error and run.place.seal(list(outcome.error), f"error {run.id}")
        result = outcome.result and run.place.seal(outcome.result, f"result {run.id}")
        query = f"""UPDATE lockgate_runs SET status = ?, error = ?, result = ?, updated = ?, input = NULL, mark = ?
                    WHERE {_MINE} AND coalesce(cancel, '') IN ('', 'interrupt', ?)"""
        now, heard = self._annex.now(), run.cancel or ""
        if not self._annex.run(query, outcome.status, error, result, now, run.mark, run.id, run.turn, heard):
            return False
        outbox.post_end(self._annex, run, outcome)
        self._annex.after_commit(partial(self._bell.ring, run.id))
        self.advance(run.place.number)
        return True

    def _opened(self, rows: Sequence[Sequence[Any]]) -> list[ServedRun]:
        return [_run(place, row) for row in rows if (place := self._annex.numbered(row[1]))]

    def _cancel(self, run: ServedRun, how: Cancellation, by: User) -> None:
        query = "UPDATE lockgate_runs SET cancel = ?, canceller = ? WHERE id = ? AND coalesce(cancel, '') != 'rollback'"
        self._annex.run(query, how, by.id, run.id)
        now = self._annex.now()
        if run.mark is not None or run.order.follow_up:  # A worker must end it in its thread, or call off its answers.
            self._annex.run("UPDATE lockgate_runs SET due = ? WHERE id = ? AND status = 'waiting'", now, run.id)
            return self._annex.after_commit(partial(self._bell.ring, CANCEL))
        query = "UPDATE lockgate_runs SET status = 'interrupted', updated = ?, input = NULL WHERE id = ?"
        self._annex.run(query, now, run.id)
        outbox.post_end(self._annex, run, Outcome("interrupted"))
        return self._annex.after_commit(partial(self._bell.ring, run.id))


def _sealed(place: Place, id: str, graph: str, order: Order) -> bytes:
    return place.seal({field.name: getattr(order, field.name) for field in fields(order)}, f"order {id} {graph}")


def _run(place: Place, row: Sequence[Any]) -> ServedRun:
    id, _, graph, status, created, updated, turn, crashes, mark, cancel, canceller, events, body, error = row
    order, said = Order(**place.open(body, f"order {id} {graph}")), error and place.open(error, f"error {id}")
    return ServedRun(
        id, place, graph, status, created, updated, order, turn, crashes, mark, cancel, canceller, events, said
    )
