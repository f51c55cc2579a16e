"""A tool as a function in a program: the signature that a model reads, and the value that a call gives.

The value is read from the redacted text that the gate records for a model's call. So it holds nothing that is kept
from a model, and a call that is replayed gives just what it gave the first time.
"""

from __future__ import annotations

import builtins
import json
import keyword
import textwrap
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache, cached_property
from typing import Any

from pydantic import PydanticUserError, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from lockgate.core.schemas import referenced
from lockgate.gate.tools import Tool

Schema = Mapping[str, Any]

_MOST_DEPTH = 6
_NAMES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_KINDS = {str: "string", int: "integer", float: "number", bool: "boolean", list: "array", dict: "object"}
_FORMATS = {"decimal": Decimal, "date-time": datetime, "date": date, "time": time, "duration": timedelta}
_INTEGER_KEYS = "x-integer-keys"


class Function:
    """`name` is the tool's, changed only if Python could not call it, or needs it for something else."""

    def __init__(self, tool: Tool[..., Any]) -> None:
        name = tool.name.replace("-", "_")
        name = f"_{name}" if name[0].isdigit() else name
        self.tool, self.name = tool, f"{name}_" if keyword.iskeyword(name) or name in vars(builtins) else name

    @cached_property
    def parameters(self) -> list[str]:
        """Their names, in order."""
        return list(self.tool.spec.parameters.get("properties", ()))

    @cached_property
    def stub(self) -> str:
        """Its signature and description."""
        schema = self.tool.spec.parameters
        parts, notes = [], [self.tool.description] if self.tool.description else []
        for name, part in schema.get("properties", {}).items():
            part = part if isinstance(part, Mapping) else {}
            default = f" = {part['default']!r}" if "default" in part else " = ..."
            parts.append(f"{name}: {_spelt(part, schema)}{'' if name in schema.get('required', ()) else default}")
            notes += [f"{name}: {part['description']}"] if part.get("description") else []
        head = f"def {self.name}({', '.join(parts)}) -> {_spelt(self._returns, self._returns)}:"
        return (
            "\n".join([head, textwrap.indent('"""{}"""'.format("\n".join(notes)), "    ")]) if notes else f"{head} ..."
        )

    def value(self, text: str) -> Any:
        """What a call gives, whose result for a model is `text`. Raises `ValueError` if the tool disowns that."""
        text = text.encode(errors="replace").decode()
        if (views := self.tool.views) and views.read:
            return views.read(text)
        try:
            data = json.loads(text)
        except (ValueError, RecursionError):
            if views and not _is_text(self._returns):
                raise ValueError("not the tool's value") from None
            return text
        fitting = _fitting(data, self._returns, self._returns)
        # Text is given as it is, and all else as JSON, so some results read as either.
        texts = [option for option in _options(self._returns, self._returns) if _is_text(option)]
        if (fitting is None or _is_text(fitting)) and any(text in option.get("enum", [text]) for option in texts):
            return text
        return _revived(data, self._returns, self._returns)

    @cached_property
    def _returns(self) -> Schema:
        hint = self.tool.parameters.hints.get("return", Any)
        if not isinstance(hint, str):
            with suppress(PydanticUserError):
                return TypeAdapter(hint).json_schema(mode="serialization", schema_generator=_Exact)
        return {}


class _Exact(GenerateJsonSchema):
    """Also notes what JSON loses of decimals and keys."""

    def decimal_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": "string", "format": "decimal"}

    def dict_schema(self, schema: Any) -> JsonSchemaValue:
        return super().dict_schema(schema) | {_INTEGER_KEYS: schema.get("keys_schema", {}).get("type") == "int"}

    def emit_warning(self, kind: Any, detail: str) -> None:
        return


def _options(schema: Any, root: Schema, depth: int = 0) -> list[Schema]:
    """The alternatives that a schema allows, each with at most one type. Any schema at all may be given."""
    if not isinstance(schema, Mapping) or depth > _MOST_DEPTH:
        return [{}]
    if isinstance(reference := schema.get("$ref"), str):
        return _options(referenced(reference, root), root, depth + 1)
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return [option for choice in choices for option in _options(choice, root, depth + 1)]
    return [{**schema, "type": kind} for kind in kinds] if isinstance(kinds := schema.get("type"), list) else [schema]


def _spelt(schema: Any, root: Schema, within: tuple[Schema, ...] = ()) -> str:
    return " | ".join(dict.fromkeys(_spelt_one(option, root, within) for option in _options(schema, root)))


def _spelt_one(schema: Schema, root: Schema, within: tuple[Schema, ...]) -> str:
    kind, inner = schema.get("type"), (*within, schema)
    if choices := [schema["const"]] if "const" in schema else schema.get("enum"):
        return f"Literal[{', '.join(map(repr, choices))}]"
    if kind == "string" and schema.get("format") in _FORMATS:
        return _FORMATS[schema["format"]].__name__
    if kind not in ("array", "object"):
        return _NAMES.get(str(kind), "Any")
    if len(within) > _MOST_DEPTH or any(schema is outer for outer in within):
        return "list" if kind == "array" else "dict"
    if kind == "array":
        items = [_spelt(item, root, inner) for item in schema.get("prefixItems", ())]
        return f"[{', '.join(items)}]" if items else f"list[{_spelt(schema.get('items'), root, inner)}]"
    if fields := schema.get("properties"):
        return "{" + ", ".join(f"{key!r}: {_spelt(part, root, inner)}" for key, part in fields.items()) + "}"
    return f"dict[{'int' if schema.get(_INTEGER_KEYS) else 'str'}, {_spelt(_values_of(schema), root, inner)}]"


def _values_of(schema: Schema) -> Any:
    return next(iter(schema.get("patternProperties", {}).values()), schema.get("additionalProperties"))


def _is_text(schema: Schema) -> bool:
    return schema.get("type") == "string" and "format" not in schema


def _fitting(data: Any, schema: Any, root: Schema) -> Schema | None:
    """The alternative that `data` is of. Of several, plain text comes first, since it loses nothing."""
    kind = _KINDS.get(type(data), "null")
    kinds = (kind, "number") if kind == "integer" else (kind,)
    fitting = [option for option in _options(schema, root) if option.get("type") in kinds]
    if isinstance(data, dict):
        fitting.sort(key=lambda option: len(option.get("properties", data).keys() ^ data.keys()))
    return next(filter(_is_text, fitting), next(iter(fitting), None))


def _revived(data: Any, schema: Any, root: Schema) -> Any:
    """`data` with the decimals, dates and keys that the schema says it had. None of the application's code runs."""
    if not schema or not isinstance(data, str | list | dict) or (fitting := _fitting(data, schema, root)) is None:
        return data
    if isinstance(data, list):
        first, rest = fitting.get("prefixItems", ()), fitting.get("items")
        return [_revived(item, first[at] if at < len(first) else rest, root) for at, item in enumerate(data)]
    if isinstance(data, dict):
        fields, rest, is_numbered = fitting.get("properties", {}), _values_of(fitting), fitting.get(_INTEGER_KEYS)
        keys = [_parsed(key, int) for key in data] if is_numbered else data
        return {new: _revived(data[key], fields.get(key, rest), root) for new, key in zip(keys, data, strict=True)}
    return _parsed(data, _FORMATS[fitting["format"]]) if fitting.get("format") in _FORMATS else data


def _parsed(text: str, kind: Any) -> Any:
    try:
        # Pydantic's own time zones cannot enter Monty.
        return kind.fromisoformat(text) if issubclass(kind, date | time) else _adapter(kind).validate_python(text)
    except ValueError:
        return text


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
