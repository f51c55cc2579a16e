"""Whom the operator admits of the people that an identity provider knows, and as what."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from lockgate.core.errors import UsageError
from lockgate.core.users import checked_name

EXAMPLE = '[{"if": {"email_domain": "example.com"}, "roles": ["runner"]}]'


class Guests(NamedTuple):
    """Those who have all of these `claims` get these roles, in this tenant."""

    claims: tuple[tuple[str, str | bool], ...]
    roles: tuple[str, ...]
    tenant: str

    def includes(self, claims: Mapping[str, Any]) -> bool:
        """Whether someone is among them. A claim that is a list counts with each of its items."""
        return all(
            any(type(one) is type(wanted) and one == wanted for one in _listed(claims.get(name)))
            for name, wanted in self.claims
        )


def vouched(claims: Mapping[str, Any]) -> dict[str, Any]:
    """The claims, with an `email` and its `email_domain` only if the provider has verified that address."""
    kept = {name: value for name, value in claims.items() if name not in ("email", "email_domain")}
    email, is_verified = claims.get("email"), claims.get("email_verified")
    if isinstance(email, str) and email.count("@") == 1 and (is_verified is True or is_verified == "true"):
        email = _lower(email)
        kept |= {"email": email, "email_domain": email.partition("@")[2]}
    return kept


def parse(text: str) -> tuple[Guests, ...]:
    """The operator's list, from its JSON."""
    try:
        entries = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"it is not JSON ({error})") from None
    if not isinstance(entries, list):
        raise UsageError("it is not a list")
    return tuple(map(_guests, entries))


def _guests(entry: Any) -> Guests:
    if not isinstance(entry, dict) or entry.keys() - {"tenant"} != {"if", "roles"}:
        raise UsageError('each entry has "if" and "roles", and perhaps "tenant"')
    claims, roles = entry["if"], entry["roles"]
    if not isinstance(claims, dict) or not all(isinstance(value, str | bool) for value in claims.values()):
        raise UsageError('"if" gives each claim one text, or true or false')
    if not isinstance(roles, list) or not roles:
        raise UsageError('"roles" is a list with at least one role')
    claims |= {name: _lower(claims[name]) for name in ("email", "email_domain") if isinstance(claims.get(name), str)}
    tenant = checked_name(entry.get("tenant", "default"), "tenant")
    return Guests(tuple(claims.items()), tuple(checked_name(role, "role") for role in roles), tenant)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _lower(text: str) -> str:
    """Only ASCII is folded. Otherwise the Kelvin sign would pass for a k."""
    return "".join(char.lower() if char.isascii() else char for char in text)
