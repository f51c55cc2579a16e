"""The switch that keeps all of a tenant's runs from starting."""

from __future__ import annotations

from typing import NamedTuple

from lockgate.core.users import User
from lockgate.journal.cards import Card
from lockgate.journal.journal import Journal
from lockgate.server.access.accounts import SERVER
from lockgate.server.refusals import Conflict


class Halted(Conflict):
    """An admin has stopped everything in the tenant."""


class Halt(NamedTuple):
    """Who stopped everything, when and why."""

    by: str
    since: float
    reason: str


class Halts:
    """A halt is a card, so that every server and worker on the journal heeds it."""

    def __init__(self, journal: Journal) -> None:
        self._journal, self._cards = journal, journal.cards("halts")

    def of(self, tenant: str) -> Halt | None:
        """A tenant's halt, if it has one."""
        card = self._cards.get(tenant)
        return Halt(**card.data) if card else None

    def check(self, user: User) -> None:
        """Raise `Halted` if nothing of this user's may start."""
        if halt := self.of(user.tenant):
            why = f" ({halt.reason})" if halt.reason else ""
            raise Halted(f"{halt.by!r} has stopped all runs{why}. Nothing starts until an admin lifts that.")

    def begin(self, by: User, reason: str) -> None:
        """Halt a user's tenant. The card is not theirs, or erasing them would lift it."""
        halt = Halt(by.id, self._journal.clock(), reason)
        with self._journal.annex.transaction(durable=True):
            self._cards.put(Card(by.tenant, User(SERVER.id, tenant=by.tenant), halt._asdict()))
            self._journal.note("halted", by, tenant=by.tenant, reason=reason)

    def lift(self, by: User) -> None:
        """Let the runs of a user's tenant start again."""
        with self._journal.annex.transaction(durable=True):
            if self._cards.remove(by.tenant):
                self._journal.note("halt lifted", by, tenant=by.tenant)
