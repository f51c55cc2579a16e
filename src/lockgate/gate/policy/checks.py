"""Finds the rules that cannot work: first by the vocabulary alone, then against the tools' schemas."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from lockgate.core.errors import did_you_mean
from lockgate.gate.decision import EFFECTS, ToolFacts
from lockgate.gate.policy.requests import ACTIONS, ATTRIBUTES, TYPES, Subject, schema, settle
from lockgate.gate.policy.rules import Rule
from lockgate.gate.policy.syntax import (
    AttributePath,
    Expr,
    arguments,
    as_policy,
    entities,
    nodes,
    paths,
    rewrite,
    truth,
)
from lockgate.gate.policy.values import Shape

_NO_ARGS = ATTRIBUTES["context"]["args"]
_UNKNOWN: Expr = {".": {"left": {"Var": "context"}, "attr": "tainted"}}  # A test that could go either way.
_DECIMAL = re.compile(r"-?[0-9]+\.[0-9]{1,4}")
_TOOL = frozenset({"action", "resource"})
_HINTS = {
    "optional attribute": "It can be null or left out, so test it first: context.args has NAME && ...",
    "not found": "Limit the rule to the tools that have it, or test it first: context.args has NAME && ...",
    "decimal": 'Compare a float or Decimal as in .lessThanOrEqual(decimal("50.0")), and an int as in <= 50.',
}


def check_alone(rule: Rule) -> None:
    """Raise for all that is wrong with a rule whatever the tools are."""
    _check_names(rule)
    for node in nodes(rule.test):
        for text in (argument.get("Value") for argument in node.get("decimal", ())):
            if isinstance(text, str) and not _DECIMAL.fullmatch(text):
                raise rule.error(f'decimal("{text}") needs a point and one to four places, as in decimal("50.0").')
    _check_types(rule, rewrite(rule.test, lambda part: _UNKNOWN if arguments(part) else part), _NO_ARGS)
    _check_reach(rule)


def check_against(rule: Rule, tools: Sequence[ToolFacts]) -> None:
    """Raise if a rule names a tool or an argument that is not there, or uses one as the wrong type."""
    names = [tool.name for tool in tools]
    named = [name for kind, name in entities(rule.test) if kind == "Tool"]
    if unknown := [name for name in named if name not in names]:
        hint = did_you_mean(unknown[0], names) or f" The tools: {', '.join(dict.fromkeys(names)) or 'none'}."
        raise rule.error(f"there is no tool {unknown[0]!r}.{hint}")
    if not named and not arguments(rule.test):
        return
    in_scope = [tool for tool in tools if truth(settle(rule.head, _TOOL, Subject.of(tool))) is not False]
    tests = [(tool, settle(rule.test, _TOOL, Subject.of(tool))) for tool in in_scope]
    reached = [tool for tool, test in tests if truth(test) is not False]
    for name in (name for kind, name in entities(rule.head) if kind == "Tool" and not in_scope):
        action = Subject.of(tools[names.index(name)]).action
        raise rule.error(f'it never applies, since the action of {name} is Action::"{action}". Correct the action.')
    for path in arguments(rule.test) if reached else ():
        _check_exists(rule, path, reached)
    for tool, test in tests:
        _check_arguments(rule, test, tool)


def may_apply(rule: Rule, tool: ToolFacts) -> bool:
    """Whether a rule could match some call of a tool."""
    return truth(settle(rule.test, _TOOL, Subject.of(tool))) is not False


def always_applies(rule: Rule, tool: ToolFacts) -> bool:
    """Whether a rule matches every call of a tool."""
    return truth(settle(rule.test, _TOOL, Subject.of(tool))) is True


def _check_names(rule: Rule) -> None:
    tested = [(node["is"]["entity_type"], None) for node in nodes(rule.test) if "is" in node]
    for kind, name in (*entities(rule.test), *tested):
        if kind not in TYPES:
            raise rule.error(f"{kind} is not one of the types {', '.join(TYPES)}.{did_you_mean(kind, TYPES)}")
        if kind == "Action" and name not in (*ACTIONS, None):
            hint = f' For a tool, write resource == Tool::"{name}".{did_you_mean(name, ACTIONS)}'
            raise rule.error(f"{name!r} is not one of the actions {', '.join(ACTIONS)}.{hint}")
    for variable, *rest in paths(rule.test):
        known = ATTRIBUTES[variable]
        if rest and rest[0] not in known:
            hint = did_you_mean(rest[0], known) or f" It has: {', '.join(known) or 'none'}."
            raise rule.error(f"{variable} has no attribute {rest[0]!r}.{hint}")
        if rest[1:] and rest[0] != "args":
            raise rule.error(f"{variable}.{rest[0]} has no attributes. Remove .{rest[1]}.")
    guards = sum(node.get("has", {}).get("left") == {"Var": "context"} for node in nodes(rule.test))
    whole = [path for path in paths(rule.test) if path in (("context",), ("context", "args"))]
    if whole and not guards:
        raise rule.error(f"it uses {'.'.join(whole[0])} as a whole. Name an argument, as in context.args.amount.")
    if whole:
        raise rule.error("context always has args. Test an argument, as in context.args has amount.")


def _check_reach(rule: Rule) -> None:
    """Refuse what looks like a rule on models or users, and would have no effect."""
    for part in nodes(rule.head):
        test = part.get("==") or part.get("in")
        if test and test["left"] != {"Var": "action"}:
            ((kind, name),) = entities(part)
            wanted = ("Tool", "Model") if test["left"] == {"Var": "resource"} else ("User", "Role")
            if kind not in wanted or (kind == "Role" and "==" in part):
                raise rule.error(
                    f'{test["left"]["Var"]} is never {kind}::"{name}". Write principal == User::"ID", '
                    'principal in Role::"NAME" or resource == Tool::"NAME".'
                )
    kinds = {kind for kind, _ in entities(rule.test)} | {n["is"]["entity_type"] for n in nodes(rule.test) if "is" in n}
    if "Model" in kinds and not rule.names_model:
        raise rule.error('a rule reaches model calls only if it says action == Action::"model". Add that.')
    if not rule.names_model:
        return
    on = {action: settle(rule.test, {"action"}, Subject(action, "Tool", "")) for action in ACTIONS}
    if rule.forbids:
        _check_types(rule, on["model"], _NO_ARGS, "for model calls, which have no arguments, ")
    elif all(truth(on[effect]) is False for effect in EFFECTS):
        raise rule.error("model calls need no permit, so this limits nothing. Write forbid ... unless { ... }.")


def _check_exists(rule: Rule, path: AttributePath, tools: Sequence[ToolFacts]) -> None:
    shapes = [_shape(tool) for tool in tools]
    for depth, name in enumerate(path):
        if any(shape.is_open for shape in shapes):
            return
        known = [field for shape in shapes for field in shape.fields]
        shapes = [shape.fields[name] for shape in shapes if name in known and name in shape.fields]
        if not shapes:
            whose = f"{tools[0].name} has no" if len(tools) == 1 else "no tool that it applies to has the"
            hint = did_you_mean(name, known) or f" There are: {', '.join(dict.fromkeys(known)) or 'none'}."
            raise rule.error(f"{whose} argument {'.'.join(path[: depth + 1])!r}.{hint}")


def _check_arguments(rule: Rule, test: Expr, tool: ToolFacts) -> None:
    shape = _shape(tool)
    # Cedar has no type for "any value", so such arguments are left to fail closed when they are read.
    typed = rewrite(test, lambda part: part if all(_is_typed(shape, p) for p in arguments(part)) else _UNKNOWN)
    if read := arguments(typed):
        _check_types(rule, typed, _record_type(shape, read), f"for {tool.name}, ")


def _check_types(rule: Rule, test: Expr, args: Mapping[str, Any], case: str = "") -> None:
    import cedarpy

    result = cedarpy.validate_policies(cedarpy.policies_from_json_str(as_policy(test)), schema(args))
    if problems := sorted(error.error for error in result.errors):
        problem = re.sub(r'for policy `\w+`, | in context for Action::"\w+"', "", problems[0])
        hint = next((hint for sign, hint in _HINTS.items() if sign in problem), "Correct the rule.")
        raise rule.error(f"{case}{problem}. {hint}")


def _shape(tool: ToolFacts) -> Shape:
    return Shape(tool.parameters.schema, tool.parameters.schema)


def _is_typed(shape: Shape, path: AttributePath) -> bool:
    for name in path:
        if name not in shape.fields:
            return not shape.is_open
        shape = shape.fields[name]
        if shape.kind is None:
            return False
    return shape.kind != "Set" or shape.item.kind not in (None, "Set", "Record")


def _record_type(shape: Shape, read: Iterable[AttributePath]) -> dict[str, Any]:
    """The Cedar type of the parts of an object that a rule reads."""
    attributes = {}
    read = [path for path in read if path]
    for name, field in shape.fields.items():
        if below := [path[1:] for path in read if path[0] == name]:
            own = _record_type(field, below) if field.kind == "Record" else _type(field)
            attributes[name] = own | {"required": shape.always_has(name)}
    return {"type": "Record", "attributes": attributes}


def _type(shape: Shape) -> dict[str, Any]:
    if shape.kind == "Set":
        return {"type": "Set", "element": _type(shape.item)}
    return {"type": "Extension", "name": "decimal"} if shape.kind == "decimal" else {"type": shape.kind}
