"""Hints between the processes on one Postgres database, by LISTEN and NOTIFY. Any may be lost."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection
from contextlib import closing, suppress

import psycopg

from lockgate.core.errors import JournalError
from lockgate.journal.postgres import PostgresDatabase, quoted
from lockgate.journal.postgres_connection import Session

_PAUSE_SECONDS = 0.5
_MOST_UNSENT = 10_000
_NOTIFY = "SELECT pg_notify(channel, text) FROM unnest($1::text[], $2::text[]) AS hints (channel, text)"


class Notifier:
    """Sends from a thread of its own. What gathers during one round trip goes in the next."""

    def __init__(self, database: PostgresDatabase) -> None:
        self._database, self._is_closing = database, False
        self._unsent: dict[tuple[str, str], None] = {}
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._work, name="lockgate-notify", daemon=True)
        self._thread.start()

    def notify(self, channel: str, text: str) -> None:
        """It never waits for the database. During an outage, what does not fit is dropped."""
        with self._changed:
            if len(self._unsent) < _MOST_UNSENT:
                self._unsent[channel, text] = None
                self._changed.notify()

    def close(self) -> None:
        """Send what is left, if that is quick."""
        with self._changed:
            self._is_closing = True
            self._changed.notify()
        self._thread.join(_PAUSE_SECONDS)

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._unsent or self._is_closing)
                hints, self._unsent = self._unsent, {}
            if not hints:
                return
            with suppress(JournalError):
                self._database.verbatim(_NOTIFY, [list(column) for column in zip(*hints, strict=True)])


class Listener:
    """Calls `hear` with the channel and text of each hint, on a thread and a connection of its own.

    Behind a pooler it hears nothing, and ends.
    """

    def __init__(self, database: PostgresDatabase, channels: Collection[str], hear: Callable[[str, str], None]) -> None:
        self._database, self._channels, self._hear = database, channels, hear
        self._closing = threading.Event()
        threading.Thread(target=self._work, name="lockgate-listen", daemon=True).start()

    def close(self) -> None:
        """Hang up, within a moment."""
        self._closing.set()

    def _work(self) -> None:
        while not self._closing.is_set():
            with suppress(psycopg.Error), closing(self._database.connect()) as session:
                if _is_pooled(session):
                    return
                session.execute("; ".join(f"LISTEN {quoted(channel)}" for channel in self._channels))
                while not self._closing.is_set():
                    for hint in session.notifies(timeout=_PAUSE_SECONDS):
                        self._hear(hint.channel, hint.payload)
            self._closing.wait(_PAUSE_SECONDS)


def _is_pooled(session: Session) -> bool:
    """A pooler greets its client with a made-up process id. A LISTEN would stay on a connection that it lends on."""
    return session.execute("SELECT pg_backend_pid()").fetchall() != [(session.info.backend_pid,)]
