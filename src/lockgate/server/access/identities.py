"""Binds the people that an identity provider vouches for to accounts, by its issuer and their subject."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from lockgate.core.errors import UsageError
from lockgate.core.users import User
from lockgate.journal.cards import Card
from lockgate.journal.journal import Journal
from lockgate.server.access.accounts import SERVER, Account, Accounts
from lockgate.server.access.guests import Guests, vouched
from lockgate.server.refusals import Conflict, Forbidden
from lockgate.server.settings import ServerSettings, variable


class Identities:
    """A name is chosen once, when the account is made. After that only the subject finds it."""

    def __init__(self, journal: Journal, accounts: Accounts, settings: ServerSettings) -> None:
        self._cards, self._accounts, self._settings = journal.cards("identities"), accounts, settings

    def admit(self, claims: Mapping[str, Any]) -> User:
        """The user with these checked claims. They get the roles that the operator's list gives them now, or none."""
        claims, listed = vouched(claims), self._settings.oidc_admit
        source = f"{claims['iss']} {claims['sub']}"
        guests = next((guests for guests in listed if guests.includes(claims)), None)
        with self._accounts.together():
            for tenant in {one.tenant for one in listed} - {guests and guests.tenant}:
                if (left := self._find(source, tenant)) and left.user.roles:  # Their keys must not outlive their place.
                    self._accounts.change(left.user, by=SERVER, roles=())
            account = guests and self._account(source, guests, claims)
        if account is None:
            fix = f"Ask the operator to add you to {variable('oidc_admit')}"
            raise Forbidden(f"The provider knows you, as {claims['sub']!r}, but you are not admitted here. {fix}.")
        if account.disabled:
            raise Forbidden("This account is disabled. Ask an admin to enable it.")
        return account.user

    def _find(self, source: str, tenant: str) -> Account | None:
        card = self._cards.get(f"{tenant}\n{source}")
        account = self._accounts.find(card.owner) if card else None
        return account if account and account.source == source else None

    def _account(self, source: str, guests: Guests, claims: Mapping[str, Any]) -> Account:
        if account := self._find(source, guests.tenant):
            is_same = account.user.roles == set(guests.roles)
            return account if is_same else self._accounts.change(account.user, by=SERVER, roles=guests.roles)
        claim = self._settings.oidc_user_claim
        fix = f"Ask the operator, who can name users by another claim with {variable('oidc_user_claim')}"
        try:
            user = User(claims.get(claim, ""), guests.roles, guests.tenant)
            account = self._accounts.add(user, by=SERVER, source=source)
        except UsageError:
            which = "verified email" if claim == "email" else claim
            raise Forbidden(f"The provider gives no {which} that can be your name here. {fix}.") from None
        except Conflict:
            raise Forbidden(f"The name {user.id!r} belongs to another account, which you cannot open. {fix}.") from None
        self._cards.put(Card(f"{guests.tenant}\n{source}", user, {}))
        return account
