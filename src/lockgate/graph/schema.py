"""Reads a state schema (a TypedDict, dataclass or Pydantic model) into channels and views."""

from __future__ import annotations

import dataclasses
import inspect
import typing
from collections import abc
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from lockgate.core.errors import UsageError
from lockgate.graph.messages import add_messages, merge_messages
from lockgate.journal.catalog import field_hints, is_model, is_typed_dict

_CONCRETE = {
    abc.Sequence: list,
    abc.MutableSequence: list,
    abc.Set: set,
    abc.MutableSet: set,
    abc.Mapping: dict,
    abc.MutableMapping: dict,
}


@dataclass(frozen=True, slots=True)
class Channel:
    """One key of the state. With no `reducer` it holds the last write; `empty` makes a reducer's first value."""

    reducer: Callable[[Any, Any], Any] | None = None
    empty: Callable[[], Any] | None = None
    holds_messages: bool = False


@dataclass(frozen=True, slots=True)
class View:
    """The part of the state that a node, an edge or the caller sees. `keys` is None for all of a `dict` state."""

    keys: tuple[str, ...] | None
    build: Callable[..., Any] | None = None

    def pick(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The keys of this view that have a value."""
        return dict(values) if self.keys is None else {key: values[key] for key in self.keys if key in values}

    def of(self, values: Mapping[str, Any]) -> Any:
        """The state as the schema's own type."""
        return self.pick(values) if self.build is None else self.build(**self.pick(values))


def is_schema(candidate: object) -> bool:
    """Whether `candidate` is a class that lists state keys."""
    return (
        is_typed_dict(candidate)
        or is_model(candidate)
        or (isinstance(candidate, type) and dataclasses.is_dataclass(candidate))
    )


def view_of(schema: Any) -> View:
    """The view that a schema describes."""
    if (typing.get_origin(schema) or schema) is dict:
        return View(None)
    return View(tuple(_hints(schema)), None if issubclass(typing.get_origin(schema) or schema, dict) else schema)


def channels_of(schema: Any) -> dict[str, Channel]:
    """A channel for each key of a schema."""
    if (typing.get_origin(schema) or schema) is dict:
        return {}
    return {key: _channel(key, hint) for key, hint in _hints(schema).items()}


def items_of(update: Any) -> list[tuple[str, Any]] | None:
    """The keys and values that an update sets, or None if it is not one."""
    if isinstance(update, Mapping):
        return list(update.items())
    if is_model(type(update)):
        # A field that was left at a default of None is taken as not written.
        fields = type(update).model_fields
        values = ((name, getattr(update, name)) for name in fields)
        return [(k, v) for k, v in values if v is not None or k in update.model_fields_set]
    if dataclasses.is_dataclass(update) and not isinstance(update, type):
        return [(field.name, getattr(update, field.name)) for field in dataclasses.fields(update)]
    return None


def _hints(schema: Any) -> dict[str, Any]:
    cls = typing.get_origin(schema) or schema
    if not isinstance(cls, type) or (not (hints := field_hints(cls)) and not is_schema(cls)):
        raise UsageError(f"{schema!r} is not a state schema. Use a TypedDict, a dataclass or a Pydantic model.")
    for key, hint in hints.items():
        if "Annotated[" in (text := getattr(hint, "__forward_arg__", hint if isinstance(hint, str) else "")):
            raise UsageError(
                f"The annotation {text} of state key {key!r} names something that is not defined at the top of its "
                "module, so its reducer cannot be found. Define or import it there."
            )
    return {key: hint for key, hint in hints.items() if typing.get_origin(hint) is not typing.ClassVar}


def _channel(key: str, hint: Any) -> Channel:
    hint = _bare(hint)
    if typing.get_origin(hint) is not Annotated:
        return Channel()
    kind, *notes = typing.get_args(hint)
    reducer = notes[-1]
    if not callable(reducer):
        return Channel()
    if reducer is add_messages:
        return Channel(merge_messages, list, holds_messages=True)
    try:
        inspect.signature(reducer).bind(None, None)
    except TypeError:
        raise UsageError(f"The reducer of state key {key!r} must take two arguments: (current, update).") from None
    except ValueError:
        pass  # Some built-ins, such as `max`, have no signature.
    return Channel(reducer, _maker(_bare(kind)))


def _bare(hint: Any) -> Any:
    while getattr(typing.get_origin(hint), "_name", None) in ("Required", "NotRequired", "ReadOnly"):
        hint = typing.get_args(hint)[0]
    return hint


def _maker(kind: Any) -> Callable[[], Any] | None:
    cls = typing.get_origin(kind) or kind
    maker: Callable[[], Any] = _CONCRETE.get(cls, cls)
    try:
        maker()
    except Exception:
        return None
    return maker
