"""Each state in which a flow was saved. A version never changes, and its number is never used again."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from itertools import accumulate
from typing import NamedTuple

from lockgate.core.users import User
from lockgate.flows.format import Flow
from lockgate.journal.cards import Card
from lockgate.journal.journal import Journal
from lockgate.server.flows.library import StoredFlow
from lockgate.server.flows.memo import Memo
from lockgate.server.refusals import NotFound, TooLarge
from lockgate.server.settings import ServerSettings
from lockgate.server.shapes import to_json

MOST_VERSIONS, MOST_BYTES, MOST_HISTORY_BYTES = 200, 5_000_000, 50_000_000

_CONTENTS = "flow_versions"
_TAKEN = f"""SELECT coalesce(sum(length(body)), 0) FROM lockgate_cards
             WHERE tenant = ? AND owner = ? AND kind = '{_CONTENTS}'"""


class Revision(NamedTuple):
    """A line of a flow's history."""

    version: int
    by: str
    note: str
    created: float
    size: int


class Content(NamedTuple):
    """What a version holds. `lent` has the owner of each upload that any run of it may read."""

    flow: Flow
    lent: Mapping[str, str]


def text_of(flow: Flow) -> bytes:
    """A flow as it is stored, unless it is too large for that."""
    if len(text := to_json(flow.to_data())) > MOST_BYTES:
        raise TooLarge(f"A flow can take {MOST_BYTES:,} bytes, and this takes {len(text):,}. Upload its documents.")
    return text


class Versions:
    """A flow's history is one card, apart from the contents, so that listing it opens none of those."""

    def __init__(self, journal: Journal, settings: ServerSettings) -> None:
        self._journal, self._settings = journal, settings
        self._contents, self._histories = journal.cards(_CONTENTS), journal.cards("flow_histories")
        self._opened: Memo[Content] = Memo(256, 30_000_000)

    def history(self, id: str) -> list[Revision]:
        """The versions that are kept, the oldest first."""
        card = self._histories.get(id)
        return [Revision(*line) for line in card.data["lines"]] if card else []

    def latest(self, stored: StoredFlow) -> Content:
        """What a flow holds now."""
        return self.content(stored.id, stored.version)

    def content(self, id: str, version: int) -> Content:
        """What a flow held once."""
        if found := self._opened.find(key := f"{id} {version}"):
            return found
        if (card := self._contents.get(key)) is None:
            raise NotFound(f"Flow {id} has no version {version}. GET /flows/{id}/versions lists those that are kept.")
        text, lent = card.data["flow"], card.data["lent"]
        return self._opened.make(key, len(text), lambda: Content(Flow.from_json(text), lent))

    def add(
        self, stored: StoredFlow, content: Content, by: User, note: str, in_use: Callable[[], Collection[int]]
    ) -> None:
        """Keep the version that `stored` has just become, and drop the oldest in time, unless they are `in_use`."""
        owner, text = stored.owner, text_of(content.flow)
        self._contents.put(Card(f"{stored.id} {stored.version}", owner, {"flow": text, "lent": content.lent}))
        history = [*self.history(stored.id), Revision(stored.version, by.id, note, stored.updated, len(text))]
        if dropped := _too_old(history):
            dropped.difference_update(in_use())
        for version in dropped:
            self._contents.remove(f"{stored.id} {version}")
        lines = [list(line) for line in history if line.version not in dropped]
        self._histories.put(Card(stored.id, owner, {"lines": lines}))
        if self._journal.annex.all(_TAKEN, owner.tenant, owner.id)[0][0] > self._settings.flow_bytes_per_user:
            limit = self._settings.limit("flow_bytes_per_user")
            raise TooLarge(f"The flows of {owner.id!r} and their versions would pass the limit, {limit}. Delete some.")

    def remove(self, id: str) -> None:
        """Drop all of a flow's."""
        for line in self.history(id):
            self._contents.remove(f"{id} {line.version}")
        self._histories.remove(id)


def _too_old(history: list[Revision]) -> set[int]:
    newest = history[::-1]
    fitting = sum(total <= MOST_HISTORY_BYTES for total in accumulate(line.size for line in newest))
    return {line.version for line in newest[min(fitting, MOST_VERSIONS) :]}
