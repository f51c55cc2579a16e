"""Reads and rewrites expressions in Cedar's JSON form. It is all the partial evaluation that a policy needs."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

Expr: TypeAlias = dict[str, Any]
AttributePath: TypeAlias = tuple[str, ...]

TRUE: Expr = {"Value": True}


def all_of(*tests: Expr) -> Expr:
    """The tests joined by `&&`."""
    return functools.reduce(lambda left, right: {"&&": {"left": left, "right": right}}, tests)


def scope_test(variable: str, scope: Mapping[str, Any]) -> Expr:
    """One of the three parts of a rule's head, as an expression."""
    left = {"Var": variable}
    if scope["op"] == "All":
        return TRUE
    if scope["op"] == "is":
        test = {"is": {"left": left, "entity_type": scope["entity_type"]}}
        return all_of(test, scope_test(variable, {"op": "in", **scope["in"]})) if "in" in scope else test
    if "entities" in scope:
        return {"in": {"left": left, "right": {"Set": [{"Value": {"__entity": e}} for e in scope["entities"]]}}}
    return {scope["op"]: {"left": left, "right": {"Value": {"__entity": scope["entity"]}}}}


def nodes(expr: Expr) -> Iterator[Expr]:
    """An expression, and all those within it."""
    yield expr
    for child in _children(expr):
        yield from nodes(child)


def entities(expr: Expr) -> list[tuple[str, str]]:
    """The type and id of each entity that an expression names."""
    named = (node["Value"]["__entity"] for node in nodes(expr) if isinstance(node.get("Value"), dict))
    return [(entity["type"], entity["id"]) for entity in named]


def paths(expr: Expr) -> Iterator[AttributePath]:
    """What an expression reads or tests with `has`, each from its variable on: ("context", "args", "to")."""
    if path := _path(expr):
        yield path
    else:
        for child in _children(expr):
            yield from paths(child)


def arguments(expr: Expr) -> list[AttributePath]:
    """The paths that an expression reads within `context.args`."""
    return [path[2:] for path in paths(expr) if path[:2] == ("context", "args") and path[2:]]


def rewrite(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """A test with `change` applied to each of the simple tests that `&&`, `||`, `!` and `if` combine."""
    ((op, body),) = expr.items()
    if op in ("&&", "||", "!", "if-then-else"):
        return {op: {key: rewrite(part, change) for key, part in body.items()}}
    return expr if op == "Value" else change(expr)


def truth(expr: Expr) -> bool | None:
    """What a test comes to whenever it does not fail, or None if that depends on what is not known."""
    ((op, body),) = expr.items()
    if op in ("&&", "||"):
        sides, deciding = (truth(body["left"]), truth(body["right"])), op == "||"
        return deciding if deciding in sides else None if None in sides else not deciding
    if op == "!":
        return None if (inner := truth(body["arg"])) is None else not inner
    if op == "if-then-else":
        test, yes, no = (truth(body[key]) for key in ("if", "then", "else"))
        return (yes if yes == no else None) if test is None else yes if test else no
    return body if op == "Value" and isinstance(body, bool) else None


def as_policy(test: Expr) -> str:
    """The JSON of a policy set that permits when `test` holds."""
    head = {variable: {"op": "All"} for variable in ("principal", "action", "resource")}
    rule = {"effect": "permit", **head, "conditions": [{"kind": "when", "body": test}]}
    return json.dumps({"staticPolicies": {"test": rule}, "templates": {}, "templateLinks": []})


def _children(expr: Expr) -> list[Expr]:
    ((op, body),) = expr.items()
    if op in ("Value", "Var"):
        return []
    return body if isinstance(body, list) else [part for part in body.values() if isinstance(part, dict)]


def _path(expr: Expr) -> AttributePath | None:
    ((op, body),) = expr.items()
    if op == "Var":
        return (body,)
    if op in (".", "has") and (start := _path(body["left"])):
        return (*start, *([body["attr"]] if isinstance(body["attr"], str) else body["attr"]))
    return None
