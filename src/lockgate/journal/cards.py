"""Small sealed records that belong to a user and to no thread, such as accounts, API keys and schedules."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from lockgate.core.errors import Tampered
from lockgate.core.users import User
from lockgate.journal.codec import pack, unpack
from lockgate.journal.database import Database
from lockgate.journal.sealing import Chain
from lockgate.journal.witnessing import or_warn

_SELECT = "SELECT scope, tenant, owner, body FROM lockgate_cards WHERE kind = ?"
_INSERT = "INSERT INTO lockgate_cards VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (kind, scope) DO"


class Card(NamedTuple):
    """Plain `data` under an `id`. `due` is a time at which something is to be done with it."""

    id: str
    owner: User
    data: Mapping[str, Any]
    due: float | None = None


class Cards:
    """The cards of one kind. The database shows whose they are and when they are due, but not their ids or data."""

    def __init__(self, database: Database, chain: Chain, kind: str) -> None:
        self._database, self._chain, self._kind = database, chain, kind
        self._cipher = chain.cipher("cards", kind)

    def get(self, id: str) -> Card | None:
        """The card with this id."""
        return next(iter(self._read("AND scope = ?", self._scope(id))), None)

    def of(self, tenant: str | None = None, owner: str | None = None) -> list[Card]:
        """One user's cards, a tenant's, or all."""
        if tenant is None:
            return self._read("")
        if owner is None:
            return self._read("AND tenant = ?", tenant)
        return self._read("AND tenant = ? AND owner = ?", tenant, owner)

    def due(self, now: float, most: int) -> list[Card]:
        """The cards whose time has come, the longest overdue first. A damaged one does not hold up the rest."""
        cards = []
        for row in self._database._all(f"{_SELECT} AND due <= ? ORDER BY due LIMIT ?", (self._kind, float(now), most)):
            with or_warn("What it was due for is not done."):
                cards.append(self._open(*row))
        return cards

    def add(self, card: Card) -> bool:
        """Store a card, unless its id is taken."""
        return self._write(f"{_INSERT} NOTHING", card)

    def put(self, card: Card) -> None:
        """Store a card, in place of any with its id."""
        self._write(f"{_INSERT} UPDATE SET tenant = ?3, owner = ?4, due = ?5, body = ?6", card)

    def remove(self, id: str) -> bool:
        """Remove a card. Of several who try at once, only one is told True."""
        query = "DELETE FROM lockgate_cards WHERE kind = ? AND scope = ?"
        return bool(self._database._run(query, (self._kind, self._scope(id))).rowcount)

    def remove_due(self, now: float) -> None:
        """Remove the cards whose time has come."""
        self._database._run("DELETE FROM lockgate_cards WHERE kind = ? AND due <= ?", (self._kind, float(now)))

    def _scope(self, id: str) -> bytes:
        return self._chain.sign("card", self._kind, id)

    def _write(self, query: str, card: Card) -> bool:
        scope, tenant, owner = self._scope(card.id), card.owner.tenant, card.owner.id
        due = None if card.due is None else float(card.due)
        body = self._cipher.seal(pack([card.id, dict(card.data), due]), pack([scope, tenant, owner]))
        return bool(self._database._run(query, (self._kind, scope, tenant, owner, due, body)).rowcount)

    def _read(self, where: str, *values: object) -> list[Card]:
        return [self._open(*row) for row in self._database._all(f"{_SELECT} {where}", (self._kind, *values))]

    def _open(self, scope: bytes, tenant: str, owner: str, body: bytes) -> Card:
        if (plain := self._cipher.open(body, pack([scope, tenant, owner]))) is None:
            raise Tampered(f"One of the {self._kind} in {self._database.where} was changed. Restore a backup.")
        id, data, due = unpack(plain)
        return Card(id, User(owner, tenant=tenant), data, due)
