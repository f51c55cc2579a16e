"""The values worth trying for an argument, as its constraints, a grant's pins or a policy's rules give them away."""

from __future__ import annotations

import dataclasses
import json
import os
import typing
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from lockgate.core.users import User
from lockgate.gate.constraints import Constraint, to_number
from lockgate.gate.policy.rules import Rule
from lockgate.gate.policy.syntax import Expr, arguments, nodes, paths, rewrite
from lockgate.journal.catalog import field_hints, is_model, is_typed_dict

_STEPS = (Decimal(0), Decimal("0.01"), Decimal("0.0001"), Decimal(1))


def around(number: Decimal) -> list[Decimal]:
    """A bound, and the numbers just to either side of it."""
    return [number + sign * step for step in _STEPS for sign in (-1, 1)]


def constraints_in(hint: Any, seen: tuple[type, ...] = ()) -> Iterator[Constraint]:
    """The constraints in an annotation, also on the fields of the classes that it names."""
    if isinstance(hint, Constraint):
        yield hint
    parts = typing.get_args(hint)
    has_fields = isinstance(hint, type) and (is_model(hint) or is_typed_dict(hint) or dataclasses.is_dataclass(hint))
    if has_fields and hint not in seen:
        parts, seen = tuple(field_hints(hint).values()), (*seen, hint)
    for part in parts:
        yield from constraints_in(part, seen)


def from_constraint(constraint: Constraint) -> list[Any]:
    """Values that it may allow. Where it leaves a choice, there are at least two."""
    return _from_data(*constraint.to_data())


def _from_data(kind: str, *parts: Any) -> list[Any]:
    match kind:
        case "OneOf":
            return [*map(json.loads, parts[0]), *map(Decimal, parts[1])]
        case "AtMost" | "AtLeast":
            return [number for bound in parts for number in around(Decimal(bound))]
        case "Domain":
            return [f"{who}@{name.replace('*', 'any')}" for name in parts for who in ("anyone", "x")]
        case "Host":
            return [f"https://{name.replace('*', 'any')}/{rest}" for name in parts for rest in ("?d=secret", "")]
        case "Under":
            return [os.path.join(parts[0], name) for name in ("anything", "x")]
    return [value for part in parts if isinstance(part, list) for value in _from_data(*part)]


def from_rule(rule: Rule, user: User) -> dict[str, list[Any]]:
    """By each argument that a rule reads, the values that it is compared with."""
    clues: dict[str, list[Any]] = {}

    def note(test: Expr) -> Expr:
        values = [value for node in nodes(test) for value in _literals(node)]
        if any(path[0] == "principal" for path in paths(test)):
            values += [user.id, user.tenant, *sorted(user.roles)]
        for name, *_ in arguments(test):
            clues.setdefault(name, []).extend(values)
        return test

    rewrite(rule.test, note)
    return clues


def _literals(node: Expr) -> list[Any]:
    ((op, body),) = node.items()
    if op == "like":
        spelled = [None if part == "Wildcard" else part["Literal"] for part in body["pattern"]]
        return ["".join(filler if part is None else part for part in spelled) for filler in ("anything", "x", "")]
    if op != "Value" or isinstance(body, dict):
        return []
    number = to_number(body)
    return [body, *([] if number is None else around(number))]
