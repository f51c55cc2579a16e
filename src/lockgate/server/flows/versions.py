"""Each state in which a flow was saved. A version never changes, and its number is never used again."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from lockgate.core.users import User
from lockgate.flows.format import Flow
from lockgate.journal.cards import Card
from lockgate.journal.journal import Journal
from lockgate.server.flows.library import StoredFlow
from lockgate.server.refusals import NotFound, TooLarge
from lockgate.server.shapes import to_json
from lockgate.server.tables import FLOWS, OPEN

MOST_VERSIONS, MOST_BYTES = 200, 5_000_000

_IN_USE_SINCE = f"""SELECT min(s.created) FROM lockgate_served s JOIN lockgate_threads t ON t.id = s.thread
                    WHERE s.graph = ? AND t.erased = 0 AND (t.status = 'paused' OR EXISTS (
                        SELECT 1 FROM lockgate_runs WHERE thread = s.thread AND {OPEN}))"""


class Revision(NamedTuple):
    """A line of a flow's history."""

    version: int
    by: str
    note: str
    created: float


class Content(NamedTuple):
    """What a version holds. `lent` has the owner of each upload that any run of it may read."""

    flow: Flow
    lent: Mapping[str, str]


class Versions:
    """A flow's history is one card, apart from the contents, so that listing it opens none of those."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._contents, self._histories = journal.cards("flow_versions"), journal.cards("flow_histories")
        self.content = lru_cache(maxsize=128)(self._content)

    def history(self, id: str) -> list[Revision]:
        """The versions that are kept, the oldest first."""
        card = self._histories.get(id)
        return [Revision(*line) for line in card.data["lines"]] if card else []

    def latest(self, stored: StoredFlow) -> Content:
        """What a flow holds now."""
        return self.content(stored.id, stored.version)

    def add(self, stored: StoredFlow, content: Content, by: User, note: str) -> None:
        """Keep the version that `stored` has just become, and drop the oldest in time."""
        if (size := len(text := to_json(content.flow.to_data()))) > MOST_BYTES:
            raise TooLarge(f"A flow can take {MOST_BYTES:,} bytes, and this takes {size:,}. Upload its documents.")
        self._contents.put(Card(f"{stored.id} {stored.version}", stored.owner, {"flow": text, "lent": content.lent}))
        history = [*self.history(stored.id), Revision(stored.version, by.id, note, stored.updated)]
        lines = [list(line) for line in self._thinned(stored.id, history)]
        self._histories.put(Card(stored.id, stored.owner, {"lines": lines}))

    def remove(self, id: str) -> None:
        """Drop all of a flow's."""
        for line in self.history(id):
            self._contents.remove(f"{id} {line.version}")
        self._histories.remove(id)

    def _content(self, id: str, version: int) -> Content:
        if (card := self._contents.get(f"{id} {version}")) is None:
            raise NotFound(f"Flow {id} has no version {version}. The last {MOST_VERSIONS} are kept.")
        return Content(Flow.from_json(card.data["flow"]), card.data["lent"])

    def _thinned(self, id: str, history: list[Revision]) -> list[Revision]:
        """An old version stays for as long as an unfinished thread may be on it."""
        if len(history) <= MOST_VERSIONS:
            return history
        [(since,)] = self._journal.annex.all(_IN_USE_SINCE, FLOWS + id)
        pairs = pairwise(history[: len(history) - MOST_VERSIONS + 1])
        dropped = [old for old, new in pairs if since is None or new.created < since]
        for old in dropped:
            self._contents.remove(f"{id} {old.version}")
        return [line for line in history if line not in dropped]
