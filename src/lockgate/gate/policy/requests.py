"""The vocabulary that rules see, and the one place where Cedar evaluates them."""

from __future__ import annotations

import functools
import json
from collections.abc import Mapping, Set
from typing import Any, NamedTuple

from lockgate.core.errors import WrongType
from lockgate.core.labels import CLEAN, Labels
from lockgate.core.users import User
from lockgate.gate.decision import EFFECTS, ToolFacts
from lockgate.gate.policy.syntax import Expr, as_policy, paths, rewrite

_TEXT = {"type": "String"}
_TEXTS = {"type": "Set", "element": _TEXT}
_FLAG = {"type": "Boolean"}

ACTIONS = (*EFFECTS, "model")
TYPES = ("User", "Role", "Action", "Tool", "Model")
ATTRIBUTES: dict[str, dict[str, Any]] = {
    "principal": {"id": _TEXT, "tenant": _TEXT, "roles": _TEXTS},
    "action": {},
    "resource": {"name": _TEXT},
    "context": {
        "args": {"type": "Record", "attributes": {}},
        "agent": _TEXT,
        "tainted": _FLAG,
        "tainted_by": _TEXTS,
        "private": _FLAG,
        "private_from": _TEXTS,
    },
}


class Subject(NamedTuple):
    """What is called: the action, and the type and name of the resource."""

    action: str
    type: str
    name: str

    @classmethod
    def of(cls, tool: ToolFacts) -> Subject:
        """A tool, whose action is its effect."""
        if isinstance(tool, str):
            raise WrongType(f"A policy also goes by a tool's effect and arguments. Give the tool, not {tool!r}.")
        return cls(tool.effect or "irreversible", "Tool", tool.name)


def evaluate(rules: Any, user: User, subject: Subject, args: Mapping[str, Any], labels: Labels, agent: str) -> Any:
    """Cedar's result for a parsed policy set. `args` are Cedar values already."""
    import cedarpy

    context = {
        "args": args,
        "agent": agent,
        "tainted": bool(labels.tainted),
        "tainted_by": labels.tainted,
        "private": bool(labels.private),
        "private_from": labels.private,
    }
    request = {
        "principal": {"type": "User", "id": user.id},
        "action": {"type": "Action", "id": subject.action},
        "resource": {"type": subject.type, "id": subject.name},
        "context": context,
    }
    return cedarpy.is_authorized(request, rules, _entities(user, subject))


def settle(test: Expr, known: Set[str], subject: Subject, user: User | None = None) -> Expr:
    """`test` with each part that reads only the `known` variables replaced by its value."""

    def change(part: Expr) -> Expr:
        if any(path[0] not in known for path in paths(part)):
            return part
        result = evaluate(_parsed(as_policy(part)), user or User("anyone"), subject, {}, CLEAN, "")
        return part if result.diagnostics.errors else {"Value": result.allowed}

    return rewrite(test, change)


def schema(args: Mapping[str, Any]) -> dict[str, Any]:
    """The Cedar schema of the vocabulary, given the type of `context.args`."""
    named = {"shape": {"type": "Record", "attributes": ATTRIBUTES["resource"]}}
    user = {"memberOfTypes": ["Role"], "shape": {"type": "Record", "attributes": ATTRIBUTES["principal"]}}
    context = {"type": "Record", "attributes": ATTRIBUTES["context"] | {"args": args}}
    actions = {
        name: {"appliesTo": {"principalTypes": ["User"], "resourceTypes": [resource], "context": context}}
        for name in ACTIONS
        for resource in ["Model" if name == "model" else "Tool"]
    }
    return {"": {"entityTypes": {"User": user, "Role": {}, "Tool": named, "Model": named}, "actions": actions}}


@functools.lru_cache(maxsize=1024)
def _parsed(policy_json: str) -> Any:
    import cedarpy

    return cedarpy.PolicySet.from_json_str(policy_json)


@functools.lru_cache(maxsize=1024)
def _entities(user: User, subject: Subject) -> Any:
    import cedarpy

    principal = {
        "uid": {"type": "User", "id": user.id},
        "attrs": {"id": user.id, "tenant": user.tenant, "roles": list(user.roles)},
        "parents": [{"type": "Role", "id": role} for role in user.roles],
    }
    resource = {"uid": {"type": subject.type, "id": subject.name}, "attrs": {"name": subject.name}, "parents": []}
    return cedarpy.Entities.from_json_str(json.dumps([principal, resource]))
