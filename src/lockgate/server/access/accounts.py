"""The server's users, and their keys, logins and sign-in links. Each change is noted in the journal's own log."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from typing import Any

from lockgate.core.errors import UsageError
from lockgate.core.users import User, checked_name
from lockgate.journal.cards import Card
from lockgate.journal.journal import Journal
from lockgate.server.access import passwords
from lockgate.server.access.roles import DEFAULT_SCOPES, OPERATORS, ROLES, checked_scopes, permissions_of
from lockgate.server.access.tokens import Token, Tokens
from lockgate.server.refusals import Conflict, NotFound

KEY_DAYS, LONGEST_KEY_DAYS = 90, 3650
LINK_SECONDS = 3600
FIRST_ADMIN = User("admin", ["admin"], OPERATORS)
SERVER = User("lockgate")
"""Who the journal says did what nobody asked for in person."""


@dataclass(frozen=True, slots=True)
class Account:
    """A user who may call the server.

    `source` is what vouches for them: `local`, `hook`, or an identity provider's issuer and subject.
    The daily caps, where set, take the place of the server's.
    """

    user: User
    created: float
    source: str = "local"
    password: str | None = None
    disabled: bool = False
    has_signed_in: bool = False
    daily_cost: float | None = None
    daily_tokens: int | None = None


class Accounts:
    """Reads and changes accounts. `by` is who the journal says did it."""

    def __init__(self, journal: Journal) -> None:
        self._journal, self._cards = journal, journal.cards("accounts")
        self.keys = Tokens(journal, "keys", "lgk")
        self.logins = Tokens(journal, "logins", "lgs")
        self.links = Tokens(journal, "links", "lgl")

    def together(self) -> AbstractContextManager[None]:
        """Makes the changes within it one durable write."""
        return self._journal.annex.transaction(durable=True)

    def find(self, user: User) -> Account | None:
        """The account of this id and tenant, with the roles that it has now."""
        card = self._cards.get(_id(user))
        return _account(card) if card else None

    def get(self, user: User) -> Account:
        """`find`, for an account that must be there."""
        if account := self.find(user):
            return account
        raise NotFound(f"The tenant {user.tenant!r} has no user {user.id!r}. `lockgate users list` shows them.")

    def of(self, tenant: str | None = None) -> list[Account]:
        """A tenant's accounts, or all."""
        return sorted(map(_account, self._cards.of(tenant)), key=lambda one: (one.user.tenant, one.user.id))

    def add(self, user: User, *, by: User, source: str = "local", password: str | None = None) -> Account:
        """Make an account, with the roles that `user` has."""
        if user.id == SERVER.id:
            raise UsageError(f"The audit trail calls the server itself {SERVER.id!r}. Choose another name.")
        stored = None if password is None else passwords.hashed(password)
        account = Account(User(user.id, _checked_roles(user.roles), user.tenant), self._journal.clock(), source, stored)
        with self.together():
            if not self._cards.add(_card(account)):
                raise Conflict(f"The tenant {user.tenant!r} has a user {user.id!r} already. Choose another name.")
            self._note("user added", by, user, roles=sorted(user.roles), source=source)
        return account

    def change(self, user: User, *, by: User, roles: Iterable[str] | None = None, **fields: Any) -> Account:
        """Set an account's roles, or other fields. Its keys and logins follow at once."""
        with self.together():
            account = replace(self.get(user), **fields)
            if roles is not None:
                fields["roles"] = _checked_roles(roles)
                account = replace(account, user=User(user.id, fields["roles"], user.tenant))
            self._cards.put(_card(account))
            self._note("user changed", by, user, **fields)
        return account

    def set_password(self, user: User, password: str, *, by: User) -> None:
        """Give a user a new password, and end their logins."""
        stored = passwords.hashed(password)
        with self.together():
            self._cards.put(_card(replace(self.get(user), password=stored)))
            self.logins.revoke_all(user)
            self.links.revoke_all(user)
            self._note("password set", by, user)

    def create_key(
        self, user: User, *, by: User, scopes: Iterable[str] | None = None, days: float = KEY_DAYS, name: str = ""
    ) -> tuple[str, Token]:
        """A new API key. By default it may read and run, as far as its user may."""
        if not 0 < days <= LONGEST_KEY_DAYS:
            raise UsageError(f"A key lasts more than 0 days and at most {LONGEST_KEY_DAYS:,}, not {days:g}.")
        with self.together():
            user = self.get(user).user
            usual = (scope for scope in DEFAULT_SCOPES if scope in permissions_of(user))
            if not (allowed := checked_scopes(usual if scopes is None else scopes, user)):
                fix = f"Give them one of the roles {', '.join(ROLES)}, and the key a scope."
                raise UsageError(f"A key of {user.id!r} would permit nothing. {fix}")
            name = name and checked_name(name, "key's name")
            text, key = self.keys.issue(user, days * 86_400, scopes=allowed, name=name)
            self._note("key created", by, user, key=key.id, scopes=allowed, expires=key.expires)
        return text, key

    def revoke_key(self, key: Token, *, by: User) -> None:
        """End an API key."""
        with self.together():
            if self.keys.revoke(key.id):
                self._note("key revoked", by, key.owner, key=key.id)

    def link(self, user: User, *, by: User) -> str:
        """A token that signs a user in once, in place of any earlier one."""
        with self.together():
            self.links.revoke_all(self.get(user).user)
            self._note("sign-in link made", by, user)
            return self.links.issue(user, LINK_SECONDS)[0]

    def first_link(self) -> str | None:
        """A link for the first admin, for as long as there is no way in for any."""
        with self.together():
            admins = [one for one in self.of(OPERATORS) if "admin" in one.user.roles]
            if any(one.has_signed_in or one.password for one in admins):
                return None
            if not admins and self.find(FIRST_ADMIN) is None:
                admins = [self.add(FIRST_ADMIN, by=SERVER)]
            return next((self.link(one.user, by=SERVER) for one in admins if not one.disabled), None)

    def sign_in(self, user: User, seconds: float, how: str) -> str:
        """A new login for a user who has shown who they are."""
        with self.together():
            if not (account := self.get(user)).has_signed_in:
                self._cards.put(_card(replace(account, has_signed_in=True)))
            text, login = self.logins.issue(user, seconds, how=how)
            self._note("signed in", user, user, how=how, login=login.id)
        return text

    def sign_out(self, login: Token, *, by: User) -> None:
        """End a login."""
        with self.together():
            if self.logins.revoke(login.id):
                self._note("signed out", by, login.owner, login=login.id)

    def _note(self, event: str, by: User, about: User, **facts: Any) -> None:
        self._journal.note(event, by, user=about.id, tenant=about.tenant, **facts)


def link_to(server: str, token: str) -> str:
    """The address at which a sign-in link's token is used."""
    return f"{server.rstrip('/')}/auth/link?token={token}"


def shape_of_account(account: Account) -> dict[str, Any]:
    """An account as it is shown."""
    user, shown = account.user, ("source", "disabled", "daily_cost", "daily_tokens")
    names = {"user": user.id, "tenant": user.tenant, "roles": sorted(user.roles), "created_at": _day(account.created)}
    return names | {name: getattr(account, name) for name in shown} | {"has_password": account.password is not None}


def shape_of_key(key: Token) -> dict[str, Any]:
    """An API key as it is shown."""
    times = {"created_at": _day(key.created), "expires_at": _day(key.expires)}
    return {"id": key.id, "user": key.owner.id, "tenant": key.owner.tenant, **key.facts, **times}


def _day(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="seconds")


def _checked_roles(roles: Iterable[str]) -> list[str]:
    return sorted({checked_name(role, "role") for role in roles})


def _id(user: User) -> str:
    return f"{user.tenant}\n{user.id}"


def _card(account: Account) -> Card:
    data = {name: value for name, value in asdict(account).items() if name != "user"}
    return Card(_id(account.user), account.user, data | {"roles": sorted(account.user.roles)})


def _account(card: Card) -> Account:
    data = dict(card.data)
    return Account(User(card.owner.id, data.pop("roles"), card.owner.tenant), **data)
