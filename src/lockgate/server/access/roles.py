"""What each role may do. A key's scopes are these same permissions, and only ever narrow its user's."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, TypeAlias, get_args

from lockgate.core.errors import UsageError, did_you_mean
from lockgate.core.users import User

Scope: TypeAlias = Literal["read", "run", "approve", "secrets", "edit", "audit", "admin", "metrics"]
Permission: TypeAlias = Scope | Literal["account"]
"""`account` is over one's own password, logins and keys. No key has it, so a stolen one cannot make another."""

SCOPES: tuple[Scope, ...] = get_args(Scope)
DEFAULT_SCOPES: tuple[Scope, ...] = ("read", "run")

ROLES: dict[str, frozenset[Permission]] = {
    "viewer": frozenset(["read"]),
    "approver": frozenset(["read", "approve"]),
    "runner": frozenset(["read", "run", "approve", "secrets"]),
    "editor": frozenset(["read", "run", "approve", "secrets", "edit"]),
    "admin": frozenset(SCOPES),
}
"""Any other role permits nothing here. It is for policies, and for a tool's `approvers`."""

OPERATORS = "default"
"""The tenant whose admins may see what spans all tenants."""


def permissions_of(user: User) -> frozenset[Permission]:
    """All that a user may do when signed in."""
    granted = frozenset[Permission](["account"]).union(*(ROLES.get(role, ()) for role in user.roles))
    return granted if user.tenant == OPERATORS else granted - {"metrics"}


def audiences_of(user: User) -> list[str]:
    """The names by which a share or a request may mean this user."""
    return [f"user:{user.id}", *(f"role:{role}" for role in sorted(user.roles))]


def checked_scopes(scopes: Iterable[str], user: User) -> list[str]:
    """Scopes that exist, and that the user's roles permit."""
    wanted = sorted(set(scopes))
    for scope in wanted:
        if scope not in SCOPES:
            raise UsageError(f"{scope!r} is not a scope.{did_you_mean(scope, SCOPES)} Use {', '.join(SCOPES)}.")
        if scope not in permissions_of(user):
            raise UsageError(f"No role of {user.id!r} permits {scope!r}, so no key of theirs can. Give them one first.")
    return wanted
