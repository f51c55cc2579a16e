"""Turns a key or a login into a caller."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from typing import Literal

from lockgate.core.users import User
from lockgate.server.access.accounts import SERVER, Account, Accounts
from lockgate.server.access.hooks import AuthUser
from lockgate.server.access.roles import DEFAULT_SCOPES, ROLES, Permission, permissions_of
from lockgate.server.access.tokens import Token
from lockgate.server.refusals import Conflict, Forbidden, Unauthenticated

NO_KEY = "Send an API key in X-Api-Key, or as a Bearer token. `lockgate keys create --user NAME` makes one."


@dataclass(frozen=True, slots=True)
class Caller:
    """Who a request comes from. `profile` is what the application's `authenticate` hook said of them."""

    account: Account
    permissions: frozenset[Permission]
    via: Literal["key", "login", "hook"]
    token: Token | None = None
    profile: AuthUser | None = None

    @property
    def user(self) -> User:
        """The user, with their roles."""
        return self.account.user

    def require(self, permission: Permission, what: str = "This") -> None:
        """Refuse, unless the caller has a permission."""
        if permission in self.permissions:
            return
        if permission == "account":
            raise Forbidden(f"{what} needs a login, and is never open to a key. Sign in.")
        if permission in permissions_of(self.user):
            raise Forbidden(f"{what} needs the scope {permission!r}. Make a key with `--scope {permission}`.")
        roles = " or ".join(role for role, granted in ROLES.items() if permission in granted)
        where = " in the default tenant" * (permission == "metrics")
        raise Forbidden(f"{what} needs the role {roles}{where}. Ask an admin for it.")


def by_key(accounts: Accounts, text: str) -> Caller:
    """Whoever holds this API key."""
    if (key := accounts.keys.check(text)) is None:
        raise Unauthenticated(f"That API key is unknown, revoked or expired. {NO_KEY}")
    account = _active(accounts.find(key.owner))
    return Caller(account, permissions_of(account.user).intersection(key.facts["scopes"]), "key", key)


def by_login(accounts: Accounts, text: str) -> Caller:
    """Whoever holds this login's cookie."""
    if (login := accounts.logins.check(text)) is None:
        raise Unauthenticated("That login has ended. Sign in again.")
    account = _active(accounts.find(login.owner))
    return Caller(account, permissions_of(account.user), "login", login)


def by_hook(accounts: Accounts, profile: AuthUser) -> Caller:
    """Whom the application's hook vouches for. They are a runner, and can never be a user who signs in otherwise."""
    user = User(profile.identity, ["runner"])
    if (account := accounts.find(user)) is None:
        try:
            account = accounts.add(user, by=SERVER, source="hook")
        except Conflict:  # Another request was first.
            account = accounts.get(user)
    if account.source != "hook":
        raise Unauthenticated(f"{user.id!r} has an account of their own here, which a hook cannot open. {NO_KEY}")
    scopes = {*DEFAULT_SCOPES, *{"approve", "secrets"}.intersection(profile.permissions)}
    return Caller(_active(account), permissions_of(account.user).intersection(scopes), "hook", None, profile)


def is_still_valid(accounts: Accounts, caller: Caller) -> bool:
    """Whether a caller who was let in some time ago would be let in now."""
    account, tokens = accounts.find(caller.user), accounts.keys if caller.via == "key" else accounts.logins
    if account is None or account.disabled or not caller.permissions <= permissions_of(account.user):
        return False
    return caller.token is None or tokens.get(caller.token.id) is not None


def csrf_token(login: str) -> str:
    """What a page must send along with this login's cookie. Another site can read neither."""
    return hashlib.sha256(f"csrf {login}".encode()).hexdigest()


def _active(account: Account | None) -> Account:
    if account is None or account.disabled:
        raise Unauthenticated("This account is disabled. Ask an admin to enable it.")
    return account
