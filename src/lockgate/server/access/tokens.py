"""Bearer secrets: API keys, logins and one-time links. Only a hash of each is stored, and each expires."""

from __future__ import annotations

import hashlib
import hmac
import secrets
from collections.abc import Mapping
from typing import Any, NamedTuple

from lockgate.core.users import User
from lockgate.journal.cards import Card
from lockgate.journal.journal import Journal


class Token(NamedTuple):
    """What is known of a token. Its `id` is part of its text, and is no secret."""

    id: str
    owner: User
    created: float
    expires: float
    facts: Mapping[str, Any]


class Tokens:
    """The tokens of one kind. Their text is `prefix_id_secret`."""

    def __init__(self, journal: Journal, kind: str, prefix: str) -> None:
        self._cards, self._clock, self.prefix = journal.cards(kind), journal.clock, f"{prefix}_"

    def issue(self, owner: User, seconds: float, **facts: Any) -> tuple[str, Token]:
        """A new token, and its text, which cannot be had again."""
        id, secret, now = secrets.token_hex(8), secrets.token_hex(24), self._clock()
        card = Card(id, owner, {"hash": _hash(secret), "created": now, "facts": facts}, now + seconds)
        self._cards.put(card)
        return f"{self.prefix}{id}_{secret}", _token(card)

    def check(self, text: str) -> Token | None:
        """The token with this text, unless it has expired or was revoked."""
        if not text.startswith(self.prefix) or not text.isascii():
            return None
        id, _, secret = text.removeprefix(self.prefix).partition("_")
        card = self._cards.get(id)
        return self._if_live(card) if card and hmac.compare_digest(card.data["hash"], _hash(secret)) else None

    def get(self, id: str) -> Token | None:
        """The live token with this id."""
        card = self._cards.get(id)
        return self._if_live(card) if card else None

    def of(self, tenant: str | None = None, owner: str | None = None) -> list[Token]:
        """The live tokens of a user, of a tenant or of all, the oldest first."""
        return sorted(filter(None, map(self._if_live, self._cards.of(tenant, owner))), key=lambda one: one.created)

    def revoke(self, id: str) -> bool:
        """End a token. Of several who try at once, only one is told True."""
        return self._cards.remove(id)

    def revoke_all(self, owner: User) -> None:
        """End all of a user's tokens."""
        for card in self._cards.of(owner.tenant, owner.id):
            self._cards.remove(card.id)

    def forget_expired(self) -> None:
        """Drop what no longer opens anything."""
        self._cards.remove_due(self._clock())

    def _if_live(self, card: Card) -> Token | None:
        return token if (token := _token(card)).expires > self._clock() else None


def _token(card: Card) -> Token:
    return Token(card.id, card.owner, card.data["created"], card.due or 0, card.data["facts"])


def _hash(secret: str) -> bytes:
    """The secret has 192 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode()).digest()
