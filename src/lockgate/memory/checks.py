"""Checks a store's arguments and settings, before anything is read or written."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any
from uuid import UUID

from lockgate.core.counts import check_counts
from lockgate.core.errors import UsageError, did_you_mean
from lockgate.core.store import (
    NOT_GIVEN,
    GetOp,
    InvalidNamespaceError,
    ListNamespacesOp,
    MatchCondition,
    Namespace,
    Op,
    PutOp,
    SearchOp,
)


def checked(op: Op) -> Op:
    """`op`, with tuples for namespaces and a string for a key."""
    match op:
        case GetOp():
            return op._replace(namespace=_namespace(op.namespace), key=_key(op.key))
        case PutOp():
            op = op._replace(namespace=_namespace(op.namespace), key=_key(op.key))
            if op.value is not None:
                _check_write(op)
            return op
        case SearchOp():
            check_counts(0, limit=op.limit, offset=op.offset)
            if not isinstance(op.query, str | None):
                raise UsageError(f"A query must be a string, not a {type(op.query).__name__}. Pass its text.")
            return op._replace(namespace_prefix=_namespace(op.namespace_prefix))
        case ListNamespacesOp():
            check_counts(0, limit=op.limit, offset=op.offset)
            if op.max_depth is not None:
                check_counts(max_depth=op.max_depth)
            return op._replace(match_conditions=tuple(map(_condition, op.match_conditions or ())))
    raise UsageError(f"A batch cannot hold a {type(op).__name__}. Use GetOp, PutOp, SearchOp or ListNamespacesOp.")


def check_settings(name: str, settings: object, known: Collection[str]) -> None:
    """Refuse anything but a dict of known settings."""
    if not isinstance(settings, Mapping):
        raise UsageError(f"`{name}` must be a dict, not a {type(settings).__name__}. Its keys: {', '.join(known)}.")
    for key in settings:
        if key not in known:
            raise UsageError(f"`{name}` has no setting {key!r}, only {', '.join(known)}.{did_you_mean(key, known)}")


def check_minutes(name: str, minutes: object) -> None:
    """Refuse anything but None or a length of time."""
    if minutes is not None and (isinstance(minutes, bool) or not (isinstance(minutes, int | float) and minutes > 0)):
        raise UsageError(f"`{name}` cannot be {minutes!r}. Give a number of minutes above 0, or None.")


def _check_write(op: PutOp) -> None:
    if not op.namespace:
        raise InvalidNamespaceError("A namespace cannot be empty. Give it at least one part, as in ('memories',).")
    if not isinstance(op.value, Mapping):
        raise UsageError(f"An item's value must be a dict, not a {type(op.value).__name__}. Wrap it: {{'text': ...}}.")
    if op.ttl is not NOT_GIVEN:
        check_minutes("ttl", op.ttl)


def _namespace(parts: object) -> Namespace:
    if not isinstance(parts, tuple | list):
        raise InvalidNamespaceError(f"A namespace must be a tuple of strings. Write ({parts!r},), with the comma.")
    for part in parts:
        if not isinstance(part, str) or not part or "." in part:
            raise InvalidNamespaceError(
                f"The namespace {parts!r} cannot hold {part!r}. Make each part a non-empty string with no period."
            )
    return tuple(map(str.__str__, parts))


def _key(key: Any) -> str:
    if not isinstance(key, str | int | UUID):
        raise UsageError(f"An item's key cannot be a {type(key).__name__}. Use a string, an integer or a UUID.")
    return str.__str__(key) if isinstance(key, str) else str(key)


def _condition(condition: MatchCondition) -> MatchCondition:
    if condition.match_type not in ("prefix", "suffix"):
        raise UsageError(f"Namespaces cannot be matched by {condition.match_type!r}. Use 'prefix' or 'suffix'.")
    return MatchCondition(condition.match_type, _namespace(condition.path))
