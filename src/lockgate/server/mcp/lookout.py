"""Follows a call's thread, and reads it again only when it has changed."""

from __future__ import annotations

from typing import NamedTuple

from lockgate.core.errors import ThreadNotFound
from lockgate.core.requests import Request
from lockgate.core.users import User
from lockgate.journal import expiry, inbox
from lockgate.journal.journal import Journal
from lockgate.journal.state import RunState, ThreadState
from lockgate.journal.thread import Thread
from lockgate.server.mcp.states import Standing


class Sight(NamedTuple):
    """A thread at one moment. `requests` are those that can still be answered."""

    stored: Thread
    state: ThreadState
    run: RunState
    standing: Standing
    requests: list[Request]


class Lookout:
    """Watches one thread, whichever process writes it."""

    def __init__(self, journal: Journal, user: User, thread: str) -> None:
        self._journal, self._user, self._thread = journal, user, thread
        self._last: Sight | None = None

    def look(self) -> Sight | None:
        """The thread as it is now, or None if there is none."""
        last, now = self._last, self._journal.clock()
        # Erasing a thread adds a record too.
        if last and last.stored.database.length(last.stored.row.id) == last.state.seq and now < expiry.due(last.state):
            stored, state = last.stored, last.state
        else:
            last = self._last = None
            try:
                stored, state = self._journal.read(self._thread, self._user)
            except ThreadNotFound:
                return None
        assert state.run is not None
        standing = _standing(stored, state, state.run, now)
        if last is None or last.standing != standing:
            last = self._last = Sight(stored, state, state.run, standing, inbox.pending(stored, state, now))
        return last


def _standing(stored: Thread, state: ThreadState, run: RunState, now: float) -> Standing:
    posted, asks = {subject for subject, _ in stored.database.unread(stored.row.id)}, state.waiting()
    news = frozenset(ask.id for ask, _ in asks if ask.id in posted or inbox.is_expired(ask, now))
    entries = (entry for by_key in state.entries.values() for entry in by_key.values())
    taken_in = {entry.ask.id for entry in entries if entry.status == "answered" and entry.ask}
    still_open = frozenset(ask.id for ask, _ in asks) - news
    return Standing(run.status, run.reason, still_open, news | taken_in, bool(news or state.woken))
