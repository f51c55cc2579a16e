"""Lockgate's values as the JSON that `--json` prints."""

from __future__ import annotations

import dataclasses
import math
from collections import deque
from collections.abc import Mapping
from datetime import date, time
from enum import Enum
from typing import Any

from lockgate.core.attachments import Attachment
from lockgate.core.messages import Message, ToolCall
from lockgate.core.users import User
from lockgate.journal.catalog import is_model


def to_json(value: Any) -> Any:
    """Anything that a journal can hold, as plain JSON values. What JSON has no type for becomes text."""
    match value:
        case Enum():
            return value.name
        case None | bool() | int() | str():
            return value
        case float() if math.isfinite(value):
            return value
        case date() | time():
            return value.isoformat()
        case User():
            return value.id
        case ToolCall():
            return {"id": value.id, "name": value.name, "args": to_json(value.args)}
        case Attachment():
            return {"name": value.name, "media_type": value.media_type, "bytes": len(value.data)}
        case Message():
            return to_json({name: field for name, field in fields_of(value).items() if name != "extra"})
        case Mapping():
            return {str(to_json(key)): to_json(item) for key, item in value.items()}
        case list() | tuple() | deque():
            return [to_json(item) for item in value]
        case set() | frozenset():
            return sorted(map(to_json, value), key=repr)
    if is_model(type(value)):
        return to_json(value.model_dump())
    return to_json(fields_of(value)) if dataclasses.is_dataclass(value) else str(value)


def fields_of(instance: Any) -> dict[str, Any]:
    """A dataclass's fields by name, one level deep."""
    return {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)}
