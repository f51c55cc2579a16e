"""What servers have in a journal, for a program that serves nothing. Looking needs no extra, and makes no table."""

from __future__ import annotations

from contextlib import suppress

from lockgate.core.errors import Tampered
from lockgate.core.extras import needs_extra
from lockgate.core.users import User
from lockgate.journal.annex import Place
from lockgate.journal.cards import Card
from lockgate.journal.journal import Journal
from lockgate.server.access.accounts import Accounts
from lockgate.server.access.roles import permissions_of
from lockgate.server.running.bell import Bell
from lockgate.server.tables import OPEN

_IN_SQLITE = "SELECT 1 FROM sqlite_master WHERE name = 'lockgate_runs'"
_IN_POSTGRES = "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'lockgate_runs'"


def roles_of(journal: Journal, user: User) -> frozenset[str]:
    """The roles of a user's account. One that is disabled or damaged gives none."""
    with suppress(Tampered):
        if (account := Accounts(journal).find(user)) and not account.disabled:
            return frozenset(account.user.roles)
    return frozenset()


class Footprint:
    """The servers' queue and schedules. Unless the journal `is_served`, there is nothing in them."""

    def __init__(self, journal: Journal) -> None:
        self._journal, self._annex = journal, journal.annex
        self.is_served = bool(self._annex.all(_IN_POSTGRES if self._annex.is_networked else _IN_SQLITE))

    def knows(self, thread: str, owner: User) -> bool:
        """Whether a server has a thread, which may have yet to run."""
        return self._has("lockgate_served", thread, owner)

    def follows(self, thread: str, owner: User) -> bool:
        """Whether a server goes on with a thread by itself once its requests are answered."""
        is_watched = self._has("lockgate_asks", thread, owner) and self._has("lockgate_runs", thread, owner)
        return is_watched or self._has("lockgate_runs", thread, owner, OPEN)

    def busy(self, owner: User | None) -> list[tuple[str, User]]:
        """The threads of one user, or of all, that have a run which has not ended. Each is a name and its owner."""
        query = f"""SELECT DISTINCT name, t.owner, t.tenant FROM lockgate_threads t
                    JOIN (SELECT thread FROM lockgate_runs WHERE {OPEN}) r ON r.thread = t.id
                    WHERE erased = 0 {"AND t.tenant = ? AND t.owner = ?" if owner else ""} ORDER BY 3, 2, 1"""
        rows = self._annex.all(query, *((owner.tenant, owner.id) if owner else ())) if self.is_served else []
        return [(name, User(id, tenant=tenant)) for name, id, tenant in rows]

    def cancel(self, thread: str, owner: User, by: User, *, queued_only: bool = False) -> int:
        """Cancel a thread's runs, or only those that no worker has. Gives how many had not been cancelled before."""
        if not self._has("lockgate_runs", thread, owner, OPEN) or (place := self._place(thread, owner)) is None:
            return 0
        with needs_extra("server", "Cancelling a server's runs"):
            from lockgate.server.running.runs import Runs
        # Workers also look unasked, so no bell need reach them. A server makes any lost offer again.
        runs = Runs(self._annex, Bell(), lambda run, graph: None)
        with self._annex.transaction(place, durable=True):
            wanted = [run for run in runs.open_on(place) if not (queued_only and run.status == "running")]
            return sum(runs.cancel(run, "interrupt", by) for run in wanted if not run.cancel)

    def schedules(self, owner: User | None, thread: str | None = None) -> list[Card]:
        """The schedules that will start a run: all, one user's, or those on one of their threads."""
        cards = self._journal.cards("crons")
        found = cards.of(owner.tenant, owner.id) if owner else cards.of()
        due = [card for card in found if card.due is not None and thread in (None, card.data["thread"])]
        return [card for card in due if "run" in permissions_of(self._with_roles(card.owner))]

    def _with_roles(self, user: User) -> User:
        return User(user.id, roles_of(self._journal, user), user.tenant)

    def _place(self, thread: str, owner: User) -> Place | None:
        return self._annex.find(thread, owner) if self.is_served else None

    def _has(self, table: str, thread: str, owner: User, condition: str = "1 = 1") -> bool:
        place, query = self._place(thread, owner), f"SELECT 1 FROM {table} WHERE thread = ? AND {condition} LIMIT 1"
        return place is not None and bool(self._annex.all(query, place.number))
