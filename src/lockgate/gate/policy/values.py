"""Arguments as Cedar values. Their JSON Schema fixes the types, so a model cannot pick one by its spelling."""

from __future__ import annotations

import decimal
from collections.abc import Container, Mapping
from decimal import Decimal
from typing import Any

from lockgate.gate.constraints import to_number

_ESCAPES = ("__entity", "__extn", "__expr")
_MAX_DEPTH = 32
_MAX_LONG = 2**63 - 1
_MAX_DECIMAL = Decimal("922337203685477.5807")
_PLACES = Decimal("0.0001")
_EXACT = decimal.Context(prec=decimal.MAX_PREC, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN, traps=[])
_KINDS = {"string": "String", "boolean": "Boolean", "integer": "Long", "number": "decimal"}
_KINDS |= {"array": "Set", "object": "Record"}
_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}


class Unreadable(ValueError):
    """An argument cannot be shown to Cedar as it is."""


class Shape:
    """What a part of a JSON Schema allows. `kind` is its Cedar type, or None if it has no single one."""

    def __init__(self, schema: Any, root: Mapping[str, Any]) -> None:
        self._root, self.default = root, schema.get("default") if isinstance(schema, Mapping) else None
        branches = _branches(schema, root, 0)
        self._branches = [branch for branch in branches if branch.get("type") != "null"]
        self.is_nullable = len(self._branches) < len(branches)
        types = {branch.get("type") for branch in self._branches}
        # Pydantic describes a Decimal as a number or a string.
        is_decimal = "number" in types and types <= {"number", "integer", "string"}
        self.kind = "decimal" if is_decimal else _KINDS.get(str(*types)) if len(types) == 1 else None

    @property
    def fields(self) -> dict[str, Shape]:
        """The declared properties of an object. Of several kinds of object, those of all."""
        found: dict[str, list[Any]] = {}
        for branch in self._branches:
            for name, schema in branch.get("properties", {}).items():
                found.setdefault(name, []).append(schema)
        return {name: Shape(s[0] if s.count(s[0]) == len(s) else {"anyOf": s}, self._root) for name, s in found.items()}

    @property
    def item(self) -> Shape:
        """The items of a list."""
        listed = [[*b.get("prefixItems", ()), *([b["items"]] if "items" in b else [])] or [{}] for b in self._branches]
        return Shape({"anyOf": [schema for schemas in listed for schema in schemas]}, self._root)

    @property
    def other(self) -> Shape:
        """The properties of an object that it does not name."""
        return Shape({"anyOf": [branch.get("additionalProperties") for branch in self._branches]}, self._root)

    @property
    def is_open(self) -> bool:
        """Whether it may have properties that it does not name."""
        objects = (branch for branch in self._branches if branch.get("type") in ("object", None))
        return any("properties" not in branch or branch.get("additionalProperties") for branch in objects)

    def always_has(self, name: str) -> bool:
        """Whether a valid object always has a value for this property, given or by default."""
        field = self.fields[name]
        is_declared = all(name in branch.get("properties", {}) for branch in self._branches)
        is_required = all(name in branch.get("required", ()) for branch in self._branches)
        return is_declared and not field.is_nullable and (is_required or field.default is not None)


def record(given: Mapping[str, Any], shape: Shape, only: Container[str] | None = None, depth: int = 0) -> Any:
    """An object as a Cedar record, with its defaults and without its nulls."""
    fields = shape.fields
    values = {name: field.default for name, field in fields.items()} | dict(given)
    values = {name: value for name, value in values.items() if value is not None and (only is None or name in only)}
    if escape := next((name for name in _ESCAPES if name in values), None):
        raise Unreadable(f"an argument has the key {escape}, which Cedar reserves")
    return {name: _value(value, fields.get(name) or shape.other, depth + 1) for name, value in values.items()}


def _value(value: Any, shape: Shape, depth: int) -> Any:
    if depth > _MAX_DEPTH:
        raise Unreadable(f"an argument is nested more than {_MAX_DEPTH} deep")
    if isinstance(value, Mapping):
        return record(value, shape, None, depth)
    if isinstance(value, list):
        item = shape.item
        return [_value(part, item, depth + 1) for part in value]
    if isinstance(value, bool) or (isinstance(value, str) and shape.kind != "decimal"):
        return value
    if (number := to_number(value)) is None:
        return _opaque("null" if value is None else str(value))
    if shape.kind != "decimal" and number.copy_abs() <= _MAX_LONG and number == int(number):
        return int(number)
    if number.copy_abs() <= _MAX_DECIMAL and (exact := number.quantize(_PLACES, context=_EXACT)) == number:
        return {"__extn": {"fn": "decimal", "arg": f"{exact:f}"}}
    return _opaque(str(number.normalize(_EXACT)))


def _opaque(text: str) -> Any:
    """A value that Cedar cannot hold. It equals only itself, and to order it is an error, so nothing is rounded."""
    return {"__entity": {"type": "Unrepresentable", "id": text}}


def _branches(schema: Any, root: Mapping[str, Any], depth: int) -> list[Mapping[str, Any]]:
    """The alternatives that a schema allows, each with one `type` or none."""
    if not isinstance(schema, Mapping) or depth > _MAX_DEPTH // 4:
        return [{}]
    if isinstance(reference := schema.get("$ref"), str):
        target: Any = root if reference.startswith("#") else None
        for key in reference.split("/")[1:]:
            target = target.get(key) if isinstance(target, Mapping) else None
        return _branches(target, root, depth + 1)
    if isinstance(kinds := schema.get("type"), list):
        return [{**schema, "type": kind} for kind in kinds]
    parts = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")
    if parts and "properties" not in schema:
        shared = {"type": kinds} if kinds else {}
        return [{**shared, **branch} for part in parts for branch in _branches(part, root, depth + 1)]
    if kinds is None and (values := [schema["const"]] if "const" in schema else schema.get("enum")):
        return [{"type": _JSON_TYPES.get(type(value))} for value in values]
    return [schema]
