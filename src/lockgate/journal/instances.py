"""Takes the application's own objects apart into fields, and puts them together in the class as it is now.

A class may have gained fields with defaults since, and lost others. Its constructor and validators never run.
"""

from __future__ import annotations

import dataclasses
from enum import Enum, Flag
from typing import Any

from lockgate.journal import catalog

_MISSING: Any = dataclasses.MISSING


class Unfit(Exception):
    """Says what is wrong with a value. The codec adds where it was."""


class Fields(dict[str, Any]):
    """An instance whose class is not at hand. Like the instance, it can be in a set or be a key."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(item for item in self.items() if isinstance(item[1], str | int)))


def flatten(value: Any) -> list[Any]:
    """The parts of an enum member, Pydantic model, named tuple or dataclass."""
    cls = type(value)
    if isinstance(value, Flag):
        return [value.value]
    if isinstance(value, Enum):
        if cls.__members__.get(value.name) is not value:
            raise Unfit(f"{value!r} is not a declared member of {cls.__name__}. Declare it.")
        return [value.name]
    if catalog.is_named_tuple(cls):
        return [value._asdict()]
    if isinstance(value, dict | list | set | tuple | str | int | float | BaseException):
        raise Unfit(f"{cls.__name__} extends a built-in type, so it is more than its fields. Put that in a field.")
    attributes = getattr(value, "__dict__", {})
    if catalog.is_model(cls):
        fields = {name: attributes.get(name, _MISSING) for name in cls.model_fields}
        rest = [sorted(value.model_fields_set), value.__pydantic_extra__, value.__pydantic_private__]
    else:
        fields = {name: getattr(value, name, _MISSING) for name in _names(cls)}
        # Attributes that `__post_init__` added must travel too, since it does not run again.
        rest = [{k: v for k, v in attributes.items() if k not in fields and k != "__orig_class__"}]
    for name, field in fields.items():
        if field is _MISSING:
            raise Unfit(f"the field {name!r} of {cls.__name__} is not set. Set it, or give it a default.")
    return [fields, *rest]


def outline(stored: Any, *rest: Any) -> Any:
    """What can be made of an instance's parts with no class: its fields, or the name of an enum member."""
    if not isinstance(stored, dict):
        return stored
    extra = rest[1] if len(rest) == 3 else None
    return Fields(stored | (extra or {}))


def rebuild(cls: Any, stored: Any, *rest: Any) -> Any:
    """The instance that `flatten` was given."""
    if issubclass(cls, Enum) != isinstance(stored, dict):
        if issubclass(cls, Enum):
            return _member(cls, stored)
        if catalog.is_named_tuple(cls):
            return tuple.__new__(cls, _fit(cls, stored).values())
        if catalog.is_model(cls) and len(rest) == 3:
            return _model(cls, stored, *rest)
        if dataclasses.is_dataclass(cls) and len(rest) == 1:
            return _dataclass(cls, stored, *rest)
    raise Unfit(f"{cls.__name__} is now another kind of class. Change it back.")


def _member(cls: type[Enum], stored: Any) -> Enum:
    if issubclass(cls, Flag) and isinstance(stored, int):
        return cls(stored)
    if stored in cls.__members__:
        return cls[stored]
    raise Unfit(f"the enum {cls.__name__} has no member {stored!r} any more. Bring it back.")


def _model(cls: Any, stored: dict[str, Any], fields_set: list[str], extra: Any, private: Any) -> Any:
    fields = _fit(cls, stored)
    extra = extra or ({} if cls.model_config.get("extra") == "allow" else None)
    for name, attribute in cls.__private_attributes__.items():
        private = private or {}
        if name not in private:
            default = attribute.default_factory() if attribute.default_factory else attribute.get_default()
            if type(default).__name__ != "PydanticUndefinedType":
                private[name] = default
    instance = object.__new__(cls)
    instance.__setstate__(
        {
            "__dict__": fields,
            "__pydantic_fields_set__": set(fields_set) - (stored.keys() - fields.keys()),
            "__pydantic_extra__": extra,
            "__pydantic_private__": private,
        }
    )
    return instance


def _dataclass(cls: Any, stored: dict[str, Any], attributes: dict[str, Any]) -> Any:
    instance, fields = object.__new__(cls), _fit(cls, attributes | stored)
    for name, value in fields.items():
        object.__setattr__(instance, name, value)
    # Not by `setattr`, or a stored name could pick a property's setter to run.
    getattr(instance, "__dict__", {}).update({k: v for k, v in attributes.items() if k not in fields})
    return instance


def _fit(cls: Any, stored: dict[str, Any]) -> dict[str, Any]:
    """The stored fields in the class's order, with defaults for those that it has gained and without those it lost."""
    names = _names(cls)
    if stored and names and stored.keys().isdisjoint(names):
        raise Unfit(f"{cls.__name__} has none of the stored fields ({', '.join(stored)}). Bring one back.")
    fields: dict[str, Any] = {}
    for name in names:
        fields[name] = stored[name] if name in stored else _default(cls, name, fields)
        if fields[name] is _MISSING:
            raise Unfit(f"{cls.__name__} has gained the field {name!r}. Give it a default.")
    return fields


def _names(cls: Any) -> list[str]:
    if catalog.is_model(cls):
        return list(cls.model_fields)
    return list(cls._fields) if catalog.is_named_tuple(cls) else [field.name for field in dataclasses.fields(cls)]


def _default(cls: Any, name: str, earlier: dict[str, Any]) -> Any:
    if catalog.is_model(cls):
        field = cls.model_fields[name]
        return _MISSING if field.is_required() else field.get_default(call_default_factory=True, validated_data=earlier)
    if catalog.is_named_tuple(cls):
        return cls._field_defaults.get(name, _MISSING)
    field = cls.__dataclass_fields__[name]
    return field.default if field.default_factory is _MISSING else field.default_factory()
