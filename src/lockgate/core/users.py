"""The person, or service, on whose behalf a run acts."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from lockgate.core.errors import UsageError

MAX_NAME = 256


@dataclass(frozen=True, slots=True, init=False)
class User:
    """A user whom the application has authenticated. Threads belong to one tenant and id."""

    id: str
    roles: frozenset[str]
    tenant: str

    def __init__(self, id: str, roles: Iterable[str] = (), tenant: str = "default") -> None:
        object.__setattr__(self, "id", checked_name(id, "user id"))
        object.__setattr__(self, "roles", frozenset([roles] if isinstance(roles, str) else roles))
        object.__setattr__(self, "tenant", checked_name(tenant, "tenant"))


def checked_name(value: object, what: str) -> str:
    """Return `value` if it can be an identifier, which is stored unencrypted and shown in listings."""
    if not isinstance(value, str) or not value:
        raise UsageError(f"A {what} must be a non-empty string, not {value!r}.")
    if len(value) > MAX_NAME:
        raise UsageError(f"A {what} can have at most {MAX_NAME} characters, not {len(value):,}. Shorten it.")
    if not value.isprintable():
        raise UsageError(f"The {what} {value!r} holds a control character. Use printable text.")
    return value
