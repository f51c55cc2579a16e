"""A run's events, numbered from 1 and stored before anyone is sent them, so that any server can go on from any."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from lockgate.journal.annex import Annex
from lockgate.server.refusals import Gone
from lockgate.server.running.bell import Bell
from lockgate.server.running.runs import ServedRun
from lockgate.server.tables import OPEN

_BATCHES_AT_ONCE = 20


class Event(NamedTuple):
    """`name` is a stream mode, and then the namespace after `|`. `data` is JSON."""

    name: str
    data: bytes


class Events:
    """Writes and reads events, in batches."""

    def __init__(self, annex: Annex, bell: Bell) -> None:
        self._annex, self._bell = annex, bell

    def append(self, run: ServedRun, after: int, events: Sequence[Event]) -> None:
        """Add events after number `after`, unless the run's turn is over. Call it in a transaction.

        It is safe to repeat with more events, as after a commit whose outcome is not known.
        """
        annex, last = self._annex, after + len(events)
        query = "UPDATE lockgate_runs SET events = ? WHERE id = ? AND turn = ? AND status = 'running'"
        if annex.run(query, last, run.id, run.turn):
            annex.run(
                """INSERT INTO lockgate_events VALUES (?1, ?2, ?3, ?4, ?5)
                   ON CONFLICT (run, first) DO UPDATE SET last = ?3, body = ?5""",
                *(run.id, after, last, annex.now()),
                run.place.seal([list(event) for event in events], f"events {run.id} {after}"),
            )
            annex.after_commit(partial(self._bell.ring, run.id))

    def read(self, run: ServedRun, after: int) -> list[Event]:
        """Some of the events that follow number `after`. There is at least one, if `run` says that it has more."""
        if after >= run.events:
            return []
        query = """SELECT first, body FROM lockgate_events WHERE run = ?1 AND last > ?2 AND first >= coalesce(
                   (SELECT max(first) FROM lockgate_events WHERE run = ?1 AND first <= ?2), 0)
                   ORDER BY first LIMIT ?3"""
        rows = self._annex.all(query, run.id, after, _BATCHES_AT_ONCE)
        if not rows or rows[0][0] > after:
            raise Gone(f"The events of run {run.id} are no longer kept. Read its thread's state instead.")
        batches = (run.place.open(body, f"events {run.id} {first}") for first, body in rows)
        return [Event(*event) for batch in batches for event in batch][after - rows[0][0] :]

    def forget_before(self, time: float) -> None:
        """Drop the events and results of the runs that ended before a time."""
        kept = f"SELECT 1 FROM lockgate_runs WHERE id = run AND ({OPEN} OR updated >= ?1)"
        self._annex.run(f"DELETE FROM lockgate_events WHERE time < ?1 AND NOT EXISTS ({kept})", time)
        self._annex.run("UPDATE lockgate_runs SET result = NULL WHERE result IS NOT NULL AND updated < ?", time)
