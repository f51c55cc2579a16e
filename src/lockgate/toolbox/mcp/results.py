"""What a tool's result is: text for a model, and for code the value that its `outputSchema` describes."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, TypeAlias

from pydantic import WithJsonSchema

from lockgate.core.errors import ToolError
from lockgate.core.redaction.known import redact
from lockgate.core.schemas import referenced
from lockgate.gate.cells import redact_json

Schema: TypeAlias = dict[str, Any]

_MOST_PARTS, _MOST_DEPTH = 500, 12
_TYPES = ("string", "integer", "number", "boolean", "null", "array", "object")
_WRAPPER = "result"


class Shape:
    """What code gets from a tool with this `outputSchema`. With none, it is the whole text."""

    def __init__(self, declared: object) -> None:
        whole = _plain(declared, declared, iter(range(_MOST_PARTS)), 0)
        fields = whole.get("properties", {})
        # A result has long had to be an object, so servers wrap any other in one.
        self._is_wrapped = [*fields] == [_WRAPPER] and _is_unmistakable(fields[_WRAPPER])
        self._schema = fields[_WRAPPER] if self._is_wrapped else whole if _is_unmistakable(whole) else None

    @property
    def annotation(self) -> Any:
        """The type that a program is told."""
        return str if self._schema is None else Annotated[Any, WithJsonSchema(self._schema)]

    def value_of(self, result: Any, tool: str) -> Any:
        """The whole value, less any secret."""
        if self._schema is None:
            return text_of(result)
        value = result.structured_content
        if value is None or (self._is_wrapped and not (isinstance(value, dict) and _WRAPPER in value)):
            raise ToolError(f"{tool} has run, but did not give the structured result that it declares.")
        return json.loads(redact_json(json.dumps(value[_WRAPPER] if self._is_wrapped else value, ensure_ascii=False)))


def text_of(result: Any) -> str:
    """The whole text, less any secret. One that a later cut went through would no longer be recognised."""
    parts = [_text_of_block(block) for block in result.content]
    if result.structured_content is not None and not any(block.type == "text" for block in result.content):
        parts.append(json.dumps(result.structured_content, ensure_ascii=False))
    return redact("\n".join(parts))


def _text_of_block(block: Any) -> str:
    if block.type == "resource_link":
        return f"[A link to the resource {block.uri}]"
    content = block.resource if block.type == "resource" else block
    text: str | None = getattr(content, "text", None)
    return f"[Left out: {getattr(content, 'mime_type', None) or block.type} data]" if text is None else text


def _is_unmistakable(schema: Schema) -> bool:
    """Text is recorded as it is, and all else as JSON. So a value must be always text, or never."""
    kinds = _kinds(schema)
    return kinds == {"string"} or not kinds & {"string", None}


def _kinds(schema: Schema) -> set[str | None]:
    return {kind for part in schema["anyOf"] for kind in _kinds(part)} if "anyOf" in schema else {schema.get("type")}


def _plain(schema: Any, root: Any, budget: Iterator[int], depth: int) -> Schema:
    """The types in a schema, with references written out. What is malformed, or too much, can be anything."""
    if not isinstance(schema, Mapping) or depth > _MOST_DEPTH or next(budget, None) is None:
        return {}

    def plain(part: Any) -> Schema:
        return _plain(part, root, budget, depth + 1)

    if isinstance(reference := schema.get("$ref"), str):
        return plain(referenced(reference, root))
    kind = schema.get("type")
    choices = [{**schema, "type": one} for one in kind] if isinstance(kind, list) else None
    if isinstance(choices := choices or schema.get("anyOf") or schema.get("oneOf"), list) and choices:
        options = [plain(choice) for choice in choices]
        return options[0] if all(option == options[0] for option in options) else {"anyOf": options}
    if kind == "array":
        return {"type": kind, "items": plain(schema.get("items"))}
    if kind == "object" and isinstance(fields := schema.get("properties"), Mapping) and fields:
        return {"type": kind, "properties": {name: plain(part) for name, part in fields.items()}}
    if kind == "object":
        return {"type": kind, "additionalProperties": plain(schema.get("additionalProperties"))}
    return {"type": kind} if kind in _TYPES else {}
