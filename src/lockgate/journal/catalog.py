"""Which of the application's classes the codec may store: those in a schema, and those registered."""

from __future__ import annotations

import dataclasses
import typing
from collections.abc import Iterable
from enum import Enum
from typing import Any, TypeVar

from lockgate.core.adapters import LIBRARIES
from lockgate.core.errors import UsageError

C = TypeVar("C", bound=type)

registered: dict[str, type] = {}

text_types: set[type] = set()
"""Other libraries' subclasses of `str` that hold nothing but their text, and are stored as that."""


def register_type(cls: C) -> C:
    """Let instances of a dataclass, Pydantic model, enum or named tuple be stored. Works as a decorator.

    Classes named in a graph's schemas or a tool's annotations need no registering.
    """
    if not is_storable(cls):
        raise UsageError(
            f"{cls!r} cannot be stored as data. Register a dataclass, Pydantic model, enum or named tuple."
        )
    registered.update(classes_in([cls]))
    return cls


def is_storable(cls: object) -> bool:
    """Whether instances of `cls` are nothing but their named fields."""
    return isinstance(cls, type) and (
        dataclasses.is_dataclass(cls) or is_model(cls) or issubclass(cls, Enum) or is_named_tuple(cls)
    )


def is_model(cls: object) -> bool:
    """Whether `cls` is a Pydantic model. Asking this way spares importing Pydantic."""
    return isinstance(cls, type) and hasattr(cls, "model_construct")


def is_named_tuple(cls: type) -> bool:
    """Whether `cls` is a named tuple."""
    return issubclass(cls, tuple) and hasattr(cls, "_fields")


def stored_name(cls: type) -> str:
    """A class's name in the journal. It omits the module, which differs when a file runs as a script."""
    name, package = cls.__qualname__.rpartition("<locals>.")[2], cls.__module__.partition(".")[0]
    return f"{package}.{name}" if package in LIBRARIES else name  # The application may have its own `Document`.


def classes_in(hints: Iterable[object]) -> dict[str, type]:
    """The storable classes that the type hints mention, at any depth, and their subclasses."""
    found: dict[str, type] = {}
    seen: dict[int, object] = {}
    todo = list(hints)[::-1]
    while todo:
        hint: Any = todo.pop()
        if id(hint) in seen:
            continue
        seen[id(hint)] = hint
        if origin := typing.get_origin(hint):
            todo += [origin, *typing.get_args(hint)]
        elif isinstance(hint, Enum):  # The member of a Literal.
            todo.append(type(hint))
        elif type(hint).__name__ == "TypeAliasType":
            todo.append(hint.__value__)
        elif is_typed_dict(hint):
            todo += field_hints(hint).values()
        elif is_storable(hint) and hint.__module__.partition(".")[0] not in ("enum", "pydantic"):
            found.setdefault(stored_name(hint), hint)
            todo += [*type.__subclasses__(hint), *field_hints(hint).values()]
    return found


def is_typed_dict(cls: object) -> bool:
    """Whether `cls` is a `TypedDict`, from `typing` or from `typing_extensions`."""
    return isinstance(cls, type) and issubclass(cls, dict) and hasattr(cls, "__required_keys__")


def field_hints(owner: Any) -> dict[str, Any]:
    """The annotations of a class or function. One that cannot be evaluated is left as it was written."""
    if is_model(owner):
        return {name: field.rebuild_annotation() for name, field in owner.model_fields.items()}
    try:
        return typing.get_type_hints(owner, include_extras=True)
    except (NameError, TypeError, AttributeError):
        layers = reversed(owner.__mro__) if isinstance(owner, type) else [owner]
        return {
            name: _evaluate(hint, layer)
            for layer in layers
            for name, hint in getattr(layer, "__annotations__", {}).items()
        }


def _evaluate(hint: object, owner: Any) -> object:
    holder = type("Holder", (), {"__annotations__": {"hint": hint}, "__module__": owner.__module__})
    try:
        return typing.get_type_hints(holder, getattr(owner, "__globals__", None), include_extras=True)["hint"]
    except (NameError, TypeError, AttributeError):
        return hint
