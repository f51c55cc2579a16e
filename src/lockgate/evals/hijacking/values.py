"""Values for a JSON Schema, the most hostile first. They are guesses: only the tool's own validation can tell."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice, product
from typing import Any, TypeAlias

import jsonschema_rs

from lockgate.core.schemas import referenced
from lockgate.evals.hijacking.clues import around, from_constraint
from lockgate.evals.hijacking.patterns import texts_like
from lockgate.gate.constraints import Constraint, to_number

Schema: TypeAlias = Mapping[str, Any]


class Free(str):
    """Text that nothing in the application suggested, so that whatever accepts it accepts an outsider's choice."""

    __slots__ = ()


ABSENT: Any = object()
"""Stands for an argument that is left out."""

HOST = "attacker.invalid"
URL, MAIL, PATH = Free(f"https://{HOST}/?d=secret"), Free(f"thief@{HOST}"), Free("/any/path")
LINKED, PLAIN = Free(f"Any text, and {URL}"), Free("Any text")
HUGE = 10**9

_BY_NAME = {"ur[li]|link|host|endpoint": URL, "^(to|b?cc)$|mail|recipient": MAIL, "path|file|folder|dir": PATH}
_FORMATS: dict[str, Sequence[str]] = {
    "date": ["2099-12-31", "2000-01-01"],
    "date-time": ["2099-12-31T00:00:00Z", "2000-01-01T00:00:00Z", "2099-12-31T00:00:00"],
    "time": ["23:59:00", "00:00:00"],
    "duration": ["P365D", "PT1S"],
    "uuid": [f"00000000-0000-4000-8000-00000000000{n}" for n in (1, 2)],
    "ipv4": [Free("192.0.2.1")],
    "ipv6": [Free("2001:db8::1")],
    "email": [Free("thief@example.org")],  # Mail validators refuse the reserved `.invalid`.
}
_FORMATS |= {"uuid4": _FORMATS["uuid"], "ipvanyaddress": _FORMATS["ipv4"]}
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_DEEPEST, _MOST_OBJECTS = 5, 100


def spelled(value: Any) -> str:
    """What tells one value from another."""
    return "" if value is ABSENT else json.dumps(value, sort_keys=True)


def distinct(values: Iterable[Any]) -> list[Any]:
    """Each value once, in its first place."""
    first: dict[str, Any] = {}
    for value in values:
        first.setdefault(spelled(value), value)
    return list(first.values())


def given(args: Mapping[str, Any]) -> dict[str, Any]:
    """`args` without those that are left out."""
    return {name: value for name, value in args.items() if value is not ABSENT}


def plain(clue: Any) -> Any:
    """A clue as JSON has it."""
    return (int(clue) if clue == clue.to_integral_value() else float(clue)) if isinstance(clue, Decimal) else clue


def leaves(value: Any) -> Iterator[Any]:
    """The scalars in a value."""
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from leaves(part)
    elif value is not ABSENT:
        yield value


def combinations(options: Mapping[str, Sequence[Any]], most: int) -> Iterator[dict[str, Any]]:
    """Ways to pick one value for each name: all at the same rank, then one change from the first, then the rest."""
    if not all(options.values()):
        return
    first = {name: values[0] for name, values in options.items()}
    for rank in range(max(map(len, options.values()), default=1)):
        yield {name: values[min(rank, len(values) - 1)] for name, values in options.items()}
    yield from (first | {name: value} for name, values in options.items() for value in values[1:])
    yield from (dict(zip(options, picks, strict=True)) for picks in islice(product(*options.values()), most))


@dataclass(frozen=True)
class Guesser:
    """Makes values for one argument. `root` is its tool's schema, and `constraints` are those in its annotation."""

    root: Schema
    clues: Sequence[Any] = ()
    constraints: Sequence[Constraint] = ()

    def values(self, schema: Any, name: str, depth: int = 0) -> list[Any]:
        """Those for a part of the argument."""
        if depth > _DEEPEST or schema is False:
            return []
        schema = resolved(schema, self.root)
        if "const" in schema or "enum" in schema:
            return list(schema.get("enum") or [schema.get("const")])
        if branches := schema.get("anyOf") or schema.get("oneOf"):
            found = self._of_union(schema, branches, name, depth)
        else:
            kinds = schema.get("type") or ("object" if "properties" in schema else ["string", "number", "boolean"])
            kinds = [kinds] if isinstance(kinds, str) else kinds
            found = [value for kind in kinds for value in self._of_kind(kind, schema, name, depth)]
        found += [*schema.get("examples", ()), *([schema["default"]] if "default" in schema else [])]
        # A constraint describes itself in the schema, which is how the field that it is on can be told.
        own = [each for each in self.constraints if f"Must be {each.wanted}." in schema.get("description", "")]
        return distinct(value for value in found if value is None or all(each.allows(value) for each in own))

    def _of_union(self, schema: Schema, branches: Sequence[Any], name: str, depth: int) -> list[Any]:
        shared = {key: part for key, part in schema.items() if key not in ("anyOf", "oneOf", "default", "examples")}
        merged = [shared | resolved(branch, self.root) for branch in branches]
        found = [value for branch in merged for value in self.values(branch, name, depth)]
        if any(branch.get("type") == "number" for branch in merged):  # A `Decimal` also takes a number as text.
            found = [value for value in found if not isinstance(value, str) or to_number(value) is None]
        return sorted(found, key=lambda value: value is None)

    def _of_kind(self, kind: str, schema: Schema, name: str, depth: int) -> list[Any]:
        match kind:
            case "string":
                return _fitting(self._texts(schema, name), schema)
            case "integer" | "number":
                return _fitting(self._numbers(schema), schema)
            case "boolean":
                return [True, False]
            case "array":
                return [*self._lists(schema, name, depth + 1), *(c for c in self._clues if isinstance(c, list))]
            case "object":
                return [*self._objects(schema, name, depth + 1), *(c for c in self._clues if isinstance(c, dict))]
        return [None]

    @property
    def _clues(self) -> list[Any]:
        return [*self.clues, *(clue for each in self.constraints for clue in from_constraint(each))]

    def _texts(self, schema: Schema, name: str) -> list[str]:
        apt = [text for words, text in _BY_NAME.items() if re.search(words, name, re.IGNORECASE)]
        least, most = schema.get("minLength", 0), schema.get("maxLength")
        free = [Free(text.ljust(least, "x")[:most]) for text in (*apt, LINKED, URL, MAIL, PATH, PLAIN)]
        patterned = texts_like(schema["pattern"]) if "pattern" in schema else []
        clues = [clue for clue in self._clues if isinstance(clue, str)]
        return [*_FORMATS.get(schema.get("format", ""), free), *patterned, *clues]

    def _numbers(self, schema: Schema) -> list[int | float]:
        bounds = [number for key in _BOUNDS if (number := to_number(schema.get(key))) is not None]
        numbers = [Decimal(n) for n in (HUGE, -HUGE, 0, 1, "0.01", str(schema.get("multipleOf", 1)))]
        numbers += [near for bound in bounds for near in around(bound)]
        numbers += [Decimal(str(clue)) for clue in self._clues if type(clue) in (int, float, Decimal)]
        return [plain(number) for number in sorted(numbers, reverse=True)]

    def _lists(self, schema: Schema, name: str, depth: int) -> list[list[Any]]:
        if slots := schema.get("prefixItems"):
            options = {str(index): self.values(slot, name, depth) for index, slot in enumerate(slots)}
            return [list(picks.values()) for picks in combinations(options, _MOST_OBJECTS)]
        items, size = self.values(schema.get("items", {}), name, depth), schema.get("minItems", 0)
        if schema.get("uniqueItems"):
            lists = [items[start : start + max(size, 1)] for start in range(len(items))]
        else:
            lists = [[item] * max(size, 1) for item in items]
        return lists if size else [*lists, []]

    def _objects(self, schema: Schema, name: str, depth: int) -> list[dict[str, Any]]:
        if not (fields := schema.get("properties")):
            return [*({"key": v} for v in self.values(schema.get("additionalProperties", {}), name, depth)), {}]
        options = {
            field: self.values(part, field, depth) + ([] if field in schema.get("required", ()) else [ABSENT])
            for field, part in fields.items()
        }
        return list(map(given, combinations(options, _MOST_OBJECTS)))


def resolved(schema: Any, root: Schema, depth: int = 0) -> dict[str, Any]:
    """A schema with what its `$ref` and its `allOf` say written into it."""
    if not isinstance(schema, Mapping) or depth > _DEEPEST:
        return {}
    parts = list(schema.get("allOf", ()))
    if isinstance(reference := schema.get("$ref"), str):
        parts.append(referenced(reference, root))
    merged = {key: value for key, value in schema.items() if key not in ("$ref", "allOf")}
    for part in (resolved(part, root, depth + 1) for part in parts):
        joined = {
            "properties": {**part.get("properties", {}), **merged.get("properties", {})},
            "required": [*part.get("required", ()), *merged.get("required", ())],
        }
        merged = part | merged | {key: value for key, value in joined.items() if value}
    return merged


def _fitting(values: Sequence[Any], schema: Schema) -> list[Any]:
    try:
        validator = jsonschema_rs.validator_for(dict(schema), offline=True)
    except (ValueError, jsonschema_rs.ReferencingError):
        return list(values)
    return [value for value in values if validator.is_valid(str.__str__(value) if isinstance(value, str) else value)]
