"""Arguments as JSON values, with nothing left out.

A type's own serialiser may mask a secret, exclude a field or summarise it. What an approver is shown, and
what tells one call from another, must not, so this reads the values themselves.
"""

from __future__ import annotations

import dataclasses
import json
import math
from collections import deque
from collections.abc import Mapping, Set
from enum import Enum
from typing import Any

from lockgate.journal.catalog import is_model

_MAX_DEPTH = 200


def reveal(value: Any, depth: int = 0) -> Any:
    """`value` as plain JSON data. Equal values give equal data in any process."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    if depth > _MAX_DEPTH:
        return repr(value)
    if isinstance(value, Mapping):
        return _object(value, depth + 1)
    if isinstance(value, list | tuple | deque):
        return [reveal(item, depth + 1) for item in value]
    if isinstance(value, Set):
        return sorted((reveal(item, depth + 1) for item in value), key=json.dumps)
    inner = _contents(value)
    return _scalar(value) if inner is value else reveal(inner, depth + 1)


def given_fields(model: Any) -> dict[str, Any]:
    """The fields that a Pydantic model was given, under the names that its schema has for them."""
    fields = {
        field.validation_alias if isinstance(field.validation_alias, str) else name: getattr(model, name)
        for name, field in type(model).model_fields.items()
        if name in model.model_fields_set
    }
    return dict(model.model_extra or {}) | fields


def _contents(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    if is_model(type(value)):
        return value.root if value.__pydantic_root_model__ else given_fields(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return value.get_secret_value() if hasattr(type(value), "get_secret_value") else value


def _object(mapping: Mapping[Any, Any], depth: int) -> dict[str, Any]:
    shown: dict[str, Any] = {}
    for key, item in mapping.items():
        name = plain if isinstance(plain := reveal(key, depth), str) else json.dumps(plain)
        while name in shown:  # Such as 1 and "1".
            name += "'"
        shown[name] = reveal(item, depth)
    return shown


def _scalar(value: Any) -> Any:
    from pydantic_core import to_jsonable_python

    if hasattr(value, "__next__"):  # Reading it would use it up.
        return repr(value)
    try:
        return to_jsonable_python(value, fallback=repr)
    except ValueError:
        return repr(value)
