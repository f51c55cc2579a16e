"""Finds the keys that a model object was given, whichever library it is from, so that they are redacted."""

from __future__ import annotations

import weakref
from contextlib import suppress
from typing import Any

from lockgate.core.redaction.known import PROCESS, secrets_in

_WRAPPED = frozenset({"model", "inner", "bound", "runnable", "fallbacks"})
_HEADERS = frozenset({"headers", "default_headers"})
_MAX_DEPTH = 5

_read: set[int] = set()


def learn_keys(model: object) -> None:
    """Redact, from now on, the attributes of `model` that are named like keys. Each model is read once."""
    if id(model) not in _read:
        _learn(getattr(model, "__dict__", {}), 0)
        with suppress(TypeError):  # One that takes no weak reference is read each time.
            weakref.finalize(model, _read.discard, id(model))
            _read.add(id(model))


def _learn(fields: dict[Any, Any], depth: int) -> None:
    for field, value in list(fields.items()):
        name = str(field).strip("_")
        if hasattr(type(value), "get_secret_value"):
            name, value = "api_key", value.get_secret_value()
        if isinstance(value, str):
            for secret in secrets_in(name, value):
                PROCESS.learn(secret, name)
        elif name in _HEADERS and isinstance(value, dict):
            _learn(value, _MAX_DEPTH)
        elif name in _WRAPPED and depth < _MAX_DEPTH:
            for inner in value if isinstance(value, list | tuple) else [value]:
                _learn(getattr(inner, "__dict__", {}), depth + 1)
