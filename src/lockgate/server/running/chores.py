"""What has to be done in time and by nobody in particular. Every server does it all, and each act is safe to repeat."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache

from lockgate.core.errors import JournalError, Tampered
from lockgate.journal import leases
from lockgate.server.access.accounts import SERVER
from lockgate.server.running import admission, crons
from lockgate.server.running.attempt import Attempt
from lockgate.server.running.courier import Courier
from lockgate.server.site import Site
from lockgate.server.tables import OPEN

_TICK_SECONDS = 0.5
_AT_ONCE = 200

log = logging.getLogger("lockgate.server")


def start_due(site: Site) -> None:
    """Offer the runs that were waiting for their time."""
    query = f"""SELECT DISTINCT thread FROM lockgate_runs r WHERE {OPEN} AND status = 'waiting' AND due <= ?
                AND NOT EXISTS (SELECT 1 FROM lockgate_runs WHERE thread = r.thread AND id != r.id
                                AND {OPEN} AND (status != 'waiting' OR mark IS NOT NULL)) LIMIT ?"""
    for (number,) in site.annex.all(query, site.annex.now(), _AT_ONCE):
        with _past_damage():
            if place := site.annex.numbered(number):
                with site.annex.transaction(place):
                    site.runs.advance(number)


def rescue(site: Site) -> None:
    """Offer again the runs whose worker is dead, or has let its lease on their thread lapse.

    If the worker is only slow, no harm is done: the lease decides who writes, and the turn who reports.
    """
    query = f"""SELECT r.id, turn, worker, thread, r.updated < ?1 - ?2 AND (holder IS NULL OR expires < ?1)
                FROM (SELECT * FROM lockgate_runs WHERE {OPEN} AND status = 'running') r
                JOIN lockgate_threads t ON t.id = thread"""
    rows = site.annex.all(query, site.annex.now(), leases.LEASE_SECONDS)
    dead = set(filter(leases.is_dead, {row[2] for row in rows}))
    for id, turn, worker, _, has_lapsed in rows:
        with _past_damage():
            is_lost = (has_lapsed or worker in dead) and (run := site.runs.find(id)) and run.turn == turn
            if is_lost and run and site.runs.hand_back(run, crashed=True):
                log.warning("Run %s has lost its worker, and is offered to another.", id)


def end_unwanted(site: Site) -> None:
    """End the cancelled runs that no worker comes for, as when their graph is no longer served."""
    query = f"""SELECT id, thread FROM lockgate_runs WHERE {OPEN} AND status = 'offered' AND cancel IS NOT NULL
                AND updated < ? LIMIT ?"""
    for id, number in site.annex.all(query, site.annex.now() - leases.LEASE_SECONDS, _AT_ONCE):
        with _past_damage():
            if not site.annex.is_held(number) and (run := site.runs.claim(id, leases.process_name())):
                Attempt(site, run, lambda: None).carry_out()


def follow_answers(site: Site) -> None:
    """Go on with the threads whose requests have expired, or were answered from the command line."""
    for place in site.asks.stirred(_AT_ONCE):
        with _past_damage():
            if not (site.asks.has_news(place) and admission.follow_up(site, place)):
                site.asks.reindex(place)


def tidy(site: Site) -> None:
    """Drop what has had its time."""
    site.events.forget_before(site.annex.now() - site.settings.event_seconds)
    for tokens in (site.accounts.keys, site.accounts.logins, site.accounts.links):
        tokens.forget_expired()
    site.journal.retain(by=SERVER)
    site.threads.forget_erased()
    site.files.tidy()


@contextmanager
def _past_damage() -> Iterator[None]:
    """One user's damaged row must not hold up everyone's work. It is reported once."""
    try:
        yield
    except Tampered as error:
        _report(str(error))


@lru_cache(maxsize=1000)
def _report(damage: str) -> None:
    log.error("%s", damage)


_EVERY: dict[Callable[[Site], None], float] = {
    start_due: 0,
    rescue: 1,
    crons.fire_due: 1,
    follow_answers: 3,
    end_unwanted: 5,
    lambda site: site.dispatch.mend(): 5,
    tidy: 60,
}


class Chores:
    """Does the chores on a thread of its own."""

    def __init__(self, site: Site) -> None:
        self._site, self._closing, self._courier = site, threading.Event(), Courier(site)
        self._thread = threading.Thread(target=self._work, name="lockgate-chores", daemon=True)

    def start(self) -> None:
        """Begin."""
        self._thread.start()

    def close(self) -> None:
        """End after the present chore."""
        self._closing.set()
        self._courier.close()
        self._thread.join(leases.LEASE_SECONDS)

    def _work(self) -> None:
        every = _EVERY | {lambda site: self._courier.look(): 0}
        due, complaints = dict.fromkeys(every, 0.0), dict[object, str]()
        while not self._closing.is_set():
            for chore, seconds in every.items():
                if time.monotonic() < due[chore]:
                    continue
                try:
                    chore(self._site)
                    complaints.pop(chore, None)
                except Exception as error:
                    if str(error) not in complaints.values():  # An outage is reported once.
                        log.error("%s", error, exc_info=not isinstance(error, JournalError))
                    complaints[chore] = str(error)
                due[chore] = time.monotonic() + seconds
            self._closing.wait(_TICK_SECONDS)
