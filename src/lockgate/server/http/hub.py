"""Follows runs for the callers who wait on them. However many they are, an idle one costs no thread and no query."""

from __future__ import annotations

import asyncio
import time
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from lockgate.core.errors import JournalError
from lockgate.core.users import User
from lockgate.server.http.pools import reading
from lockgate.server.refusals import Forbidden, NotFound, Refusal, TooMany
from lockgate.server.running.events import Event
from lockgate.server.running.runs import ServedRun
from lockgate.server.site import Site

PULSE_SECONDS = 10.0
"""How often a quiet stream shows that it is alive, and any stream checks that its caller is still welcome."""

_POLL_SECONDS = 0.5
_IDS_AT_ONCE = 500


class HangUp(Refusal):
    """The server is closing. A reply that has begun must break off, since a clean end would pass for the run's."""

    status = 503

    def __init__(self) -> None:
        super().__init__("The server is closing. The run goes on: ask for it again, here or at another server.")


class News(NamedTuple):
    """The events of a run that follow number `after`. With none, and a run that is open, it is only a pulse."""

    run: ServedRun
    after: int = 0
    events: Sequence[Event] = ()
    result: bytes | None = None


@dataclass(eq=False)
class _Follower:
    seen: int | None
    woken: asyncio.Event = field(default_factory=asyncio.Event)


class Hub:
    """The bell wakes a run's followers at once. In case it is not heard, one query looks at all their runs."""

    def __init__(self, site: Site) -> None:
        self._site, self._is_closing = site, False
        self._followers: dict[str, set[_Follower]] = {}
        self.open: Counter[tuple[str, str]] = Counter()
        """How many runs each user is following."""

    async def serve(self) -> None:
        """Wake followers, until cancelled."""
        loop = asyncio.get_running_loop()

        def hear(topic: str) -> None:
            if topic in self._followers:
                with suppress(RuntimeError):  # The loop has closed.
                    loop.call_soon_threadsafe(self._wake, topic)

        self._site.bell.listeners.append(hear)
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            ids = list(self._followers)
            for some in (ids[i : i + _IDS_AT_ONCE] for i in range(0, len(ids), _IDS_AT_ONCE)):
                with suppress(JournalError):
                    counts = await reading(self._site.runs.progress, some)
                    for id in some:
                        for follower in self._followers.get(id, ()):
                            if id not in counts or (follower.seen is not None and counts[id] > follower.seen):
                                follower.woken.set()

    def hang_up(self) -> None:
        """Break off all streams, so that their clients turn to another server."""
        self._is_closing = True
        for id in self._followers:
            self._wake(id)

    def check_room(self, user: User) -> None:
        """Refuse a user who follows too many runs already."""
        if self.open[user.tenant, user.id] >= self._site.settings.streams_per_user:
            limit = self._site.settings.limit("streams_per_user")
            raise TooMany(f"You are at the limit of open streams, {limit}. Close some.")

    async def follow(
        self, run: ServedRun, after: int | None, user: User, is_welcome: Callable[[], bool]
    ) -> AsyncGenerator[News, None]:
        """A run's events after a number or, with None, only its end. The last news has the run as it ended."""
        pulse = time.monotonic() + PULSE_SECONDS
        with self._following(run.id, user, follower := _Follower(after)):
            while not self._is_closing:
                follower.woken.clear()
                with suppress(JournalError):  # The stream outlasts an outage, as the run does.
                    if time.monotonic() >= pulse:
                        pulse = time.monotonic() + PULSE_SECONDS
                        yield News(run)
                        if not await reading(is_welcome):
                            raise Forbidden("You may no longer read this run.")
                    news = await reading(self._read, run, follower.seen)
                    if news.events:
                        follower.seen = news.after + len(news.events)
                        yield news
                    if follower.seen is not None and follower.seen < news.run.events:
                        continue
                    if not news.run.is_open:
                        yield News(news.run, result=news.result)
                        return
                with suppress(TimeoutError):
                    async with asyncio.timeout(pulse - time.monotonic()):
                        await follower.woken.wait()
        raise HangUp

    def _read(self, run: ServedRun, after: int | None) -> News:
        if (now := self._site.runs.find(run.id, run.place)) is None:
            raise NotFound(f"Run {run.id} was deleted.")
        if after is None:
            return News(now, result=None if now.is_open else self._site.runs.result_of(now))
        return News(now, after, self._site.events.read(now, after))

    @contextmanager
    def _following(self, id: str, user: User, follower: _Follower) -> Iterator[None]:
        self._followers.setdefault(id, set()).add(follower)
        self.open[key := (user.tenant, user.id)] += 1
        try:
            yield
        finally:
            self._followers[id].discard(follower)
            if not self._followers[id]:
                del self._followers[id]
            self.open[key] -= 1
            if not self.open[key]:
                del self.open[key]

    def _wake(self, id: str) -> None:
        for follower in self._followers.get(id, ()):
            follower.woken.set()
