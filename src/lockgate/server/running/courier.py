"""Delivers the outbox, at least once. Any server may take a webhook, by putting off its next try."""

from __future__ import annotations

import asyncio
import logging
import random
import threading
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

import orjson

from lockgate.core.errors import JournalError, Tampered
from lockgate.isolation.http.client import request
from lockgate.isolation.http.guard import AddressRefused, HttpError
from lockgate.journal.annex import Place
from lockgate.server.access.accounts import SERVER
from lockgate.server.running import outbox
from lockgate.server.site import Site
from lockgate.server.tables import marks

WAITS = (5, 30, 300, 1800, 7200, 18_000, 36_000, 36_000)
"""The seconds between tries, of which there is one more than this lists."""

TIMEOUT, AT_ONCE, AT_ONCE_PER_USER = 15.0, 32, 4

_HELD_SECONDS = 120.0
_HEADERS = {"Content-Type": "application/json", "User-Agent": "Lockgate/1 (a webhook)"}
_WHOSE = "t.tenant || '/' || t.owner"

log = logging.getLogger("lockgate.server")


class Try(NamedTuple):
    """A webhook that this server has taken. `number` counts its tries, with this one."""

    id: str
    thread: int
    number: int
    body: bytes
    whose: str


class _Failure(NamedTuple):
    why: str
    is_final: bool = False


class Courier:
    """Each try has a thread, so that a slow receiver holds up neither the chores nor other users' webhooks."""

    def __init__(self, site: Site) -> None:
        self._site, self._lock, self._busy = site, threading.Lock(), Counter[str]()
        self._is_closed = False

    def look(self) -> None:
        """Start on what is due, as far as there is room."""
        with self._lock:
            while not self._is_closed and self._busy.total() < AT_ONCE and (taken := self.take()):
                self._busy[taken.whose] += 1
                threading.Thread(target=self._attend, args=(taken,), name="lockgate-courier", daemon=True).start()

    def close(self) -> None:
        """Start no more. A try that the end of the process cuts off is made again."""
        self._is_closed = True

    def take(self) -> Try | None:
        """The webhook that has been due the longest. Of several servers that try, one gets it."""
        annex, full = self._site.annex, [whose for whose, count in self._busy.items() if count >= AT_ONCE_PER_USER]
        query = f"""SELECT o.id, thread, tries + 1, body, {_WHOSE} FROM lockgate_outbox o
                    JOIN lockgate_threads t ON t.id = thread WHERE due <= ?
                    {f"AND {_WHOSE} NOT IN ({marks(len(full))})" if full else ""} ORDER BY due LIMIT 1"""
        claim = "UPDATE lockgate_outbox SET tries = ?1, due = ?2 WHERE id = ?3 AND tries = ?1 - 1"
        while rows := annex.all(query, annex.now(), *full):
            taken = Try(*rows[0])
            if annex.run(claim, taken.number, annex.now() + _HELD_SECONDS, taken.id):
                return taken
        return None

    def deliver(self, taken: Try) -> None:
        """Send a webhook, and then drop it or set its next try."""
        site, place = self._site, self._site.annex.numbered(taken.thread)
        try:
            failure = self._send(taken, place) if place else None
        except (HttpError, Tampered) as error:
            failure = _Failure(str(error), isinstance(error, AddressRefused | Tampered))
        if failure and not failure.is_final and taken.number <= len(WAITS):
            due = site.annex.now() + WAITS[taken.number - 1] * random.uniform(1, 1.2)
            site.annex.run("UPDATE lockgate_outbox SET due = ? WHERE id = ? AND tries = ?", due, taken.id, taken.number)
        elif site.annex.run("DELETE FROM lockgate_outbox WHERE id = ?", taken.id) and failure and place:
            log.warning("Webhook %s, about a thread of %r, is given up. %s", taken.id, place.owner.id, failure.why)
            whose = {"user": place.owner.id, "tenant": place.owner.tenant, "thread": place.name}
            site.journal.note("webhook given up", SERVER, **whose, webhook=taken.id, tries=taken.number)

    def _send(self, taken: Try, place: Place) -> _Failure | None:
        site, letter = self._site, outbox.opened(place, taken.id, taken.body)
        if (receiver := site.receivers.of(letter, place.owner)) is None:
            return None
        payload = site.redacted(orjson.loads(letter.payload), place.owner)
        if letter.audience == "owner":  # The run redacted these, and knew of the secrets that it minted too.
            payload["values"] = letter.values and orjson.Fragment(letter.values)
        body = orjson.dumps(payload)
        headers = _HEADERS | receiver.headers(taken.id, site.annex.now(), body)
        sending = request(
            receiver.guard, "POST", receiver.url, headers=headers, body=body, max_bytes=1, timeout=TIMEOUT
        )
        status = asyncio.run(sending).status
        return None if 200 <= status < 300 else _Failure(f"Its receiver answered {status}.", is_final=status == 410)

    def _attend(self, taken: Try) -> None:
        try:
            self.deliver(taken)
        except Exception as error:
            log.error(
                "Webhook %s will be tried again: %s", taken.id, error, exc_info=not isinstance(error, JournalError)
            )
        with self._lock:
            self._busy -= Counter([taken.whose])
        with suppress(JournalError):  # The chores report it.
            self.look()
