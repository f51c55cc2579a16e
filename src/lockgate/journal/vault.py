"""The secrets that tools are given. Each belongs to a user or to a tenant, and to anyone else does not exist."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from lockgate.core.errors import SecretNotFound, UsageError
from lockgate.core.redaction.redactor import MIN_LENGTH, marker_in
from lockgate.core.users import User, checked_name
from lockgate.journal.shelf import Shelf

if TYPE_CHECKING:
    from lockgate.journal.journal import Journal

MAX_LENGTH = 32_768

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")


@dataclass(frozen=True, slots=True)
class SecretInfo:
    """A secret, without its value. With no `user` it is the whole tenant's, and with no `tool` any tool's."""

    name: str
    tool: str | None
    user: str | None
    tenant: str
    updated: datetime


class _Stored(NamedTuple):
    name: str
    tool: str | None
    value: str
    time: float


class Vault:
    """The secrets that tools are given, sealed in a journal. Get it from `Journal.vault`.

    `user` is the owner, by default the journal's user. With `tenant_wide`, a secret serves every user of that
    user's tenant; only an operator should be let to pass it. `by` is who makes a change, if not `user`.
    """

    def __init__(self, journal: Journal) -> None:
        """:meta private:"""
        self._journal, self._shelf = journal, journal.shelf("secrets")

    def set(
        self,
        name: str,
        value: str,
        *,
        user: User | str | None = None,
        tool: str | None = None,
        tenant_wide: bool = False,
        by: User | str | None = None,
    ) -> None:
        """Store a secret, or replace it. With `tool`, no other tool gets it."""
        _check_value(checked_secret_name(name), value)
        tool = None if tool is None else checked_name(tool, "tool's name")
        self._change("secret set", name, tool, value, self._journal.user(user), tenant_wide, by)

    def remove(
        self,
        name: str,
        *,
        user: User | str | None = None,
        tool: str | None = None,
        tenant_wide: bool = False,
        by: User | str | None = None,
    ) -> None:
        """Remove the secret that was set with these arguments, or raise `SecretNotFound`."""
        self._change("secret removed", name, tool, None, self._journal.user(user), tenant_wide, by)

    def list(self, *, user: User | str | None = None) -> tuple[SecretInfo, ...]:
        """The secrets that a user's runs can use: the user's own, then the tenant's."""
        who = self._journal.user(user)
        return tuple(
            SecretInfo(secret.name, secret.tool, owner, who.tenant, datetime.fromtimestamp(secret.time, UTC))
            for owner in (who.id, None)
            for secret in sorted(
                _stored(self._shelf, who.tenant, owner), key=lambda secret: (secret.name, secret.tool or "")
            )
        )

    def value_for(self, name: str, user: User, tool: str, *, exact: bool = False) -> str | None:
        """What a call gets: the user's before the tenant's, and the tool's before any tool's, unless `exact`.

        :meta private:
        """
        for owner in (user.id, None):
            values = {
                secret.tool: secret.value for secret in _stored(self._shelf, user.tenant, owner) if secret.name == name
            }
            if value := values.get(tool) or (None if exact else values.get(None)):
                return value
        return None

    def _change(
        self, event: str, name: str, tool: str | None, value: str | None, user: User, tenant_wide: Any, by: Any
    ) -> None:
        if not isinstance(tenant_wide, bool):
            raise UsageError(f"tenant_wide must be True or False, not {tenant_wide!r}.")
        owner = None if tenant_wide else user.id
        with self._shelf.alone():
            stored = _stored(self._shelf, user.tenant, owner)
            kept = [secret for secret in stored if (secret.name, secret.tool) != (name, tool)]
            if value is not None:
                kept.append(_Stored(name, tool, value, float(self._journal.clock())))
            elif len(kept) == len(stored):
                whose = f"Tenant {user.tenant!r}" if tenant_wide else f"User {user.id!r}"
                raise SecretNotFound(
                    f"{whose} has no secret {name!r} for {'all tools' if tool is None else f'the tool {tool}'}. "
                    "`lockgate secrets list` shows those that there are."
                )
            self._shelf.put((user.tenant, owner), [[*secret] for secret in kept] or None)
            self._journal.note(event, by=by or user, name=name, tool=tool, user=owner, tenant=user.tenant)


def names_by_value(shelf: Shelf, user: User) -> dict[str, str]:
    """All of the vault that is to be redacted for a user."""
    return {secret.value: secret.name for owner in (None, user.id) for secret in _stored(shelf, user.tenant, owner)}


def _stored(shelf: Shelf, tenant: str, owner: str | None) -> list[_Stored]:
    # An owner's secrets are one entry, so that a run reads two entries however many users there are.
    return [_Stored(*fields) for fields in shelf.get((tenant, owner)) or ()]


def checked_secret_name(name: object) -> str:
    """Return `name` if it can name a secret. One that cannot is not repeated, as it may be the value."""
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise UsageError("A secret's name is up to 64 letters, digits, '_', '.' or '-', such as 'smtp'. Rename it.")
    return name


def _check_value(name: str, value: object) -> None:
    if not isinstance(value, str):
        fault = f"is of type {type(value).__name__}. Give text; encode bytes as base64"
    elif len(value.strip()) < MIN_LENGTH:
        fault = f"has fewer than {MIN_LENGTH} characters, too few to be redacted. Give the whole value"
    elif len(value) > MAX_LENGTH:
        fault = f"has more than {MAX_LENGTH:,} characters. Store a key to the data instead"
    elif marker_in(value):
        fault = "holds a redaction marker. Copy the real value from where it was issued"
    elif re.search("[\0\ud800-\udfff]", value):
        fault = "is not text. Encode it as base64"
    else:
        return
    raise UsageError(f"The value for the secret {name!r} {fault}. Nothing was stored.")
