"""Reads a state schema (a TypedDict, dataclass or Pydantic model) into channels and views."""

from __future__ import annotations

import dataclasses
import inspect
import typing
from collections import abc
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from lockgate.core.errors import UsageError
from lockgate.graph.messages import merger_for
from lockgate.graph.types import ROOT
from lockgate.journal.catalog import field_hints, is_model, is_named_tuple, is_typed_dict

if TYPE_CHECKING:
    from pydantic import BaseModel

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


class Countdown(Enum):
    """Marks a key that the engine fills in for each node, and that is never stored."""

    REMAINING = "remaining"
    IS_LAST = "is last"


RemainingSteps: TypeAlias = Annotated[int, Countdown.REMAINING]
"""As a state key's type: how many steps may follow the present one."""

IsLastStep: TypeAlias = Annotated[bool, Countdown.IS_LAST]
"""As a state key's type: whether the present step is the last after which the graph can still end in time."""


@dataclass(frozen=True, slots=True)
class View:
    """The part of the state that a node, an edge or the caller sees. With a `root`, it is that key's bare value."""

    keys: tuple[str, ...]
    build: Callable[..., Any] | None = None
    root: str | None = None
    countdowns: tuple[tuple[str, Countdown], ...] = ()

    def pick(self, values: Mapping[str, Any]) -> Any:
        """The keys of this view that have a value."""
        return values.get(self.root) if self.root else {key: values[key] for key in self.keys if key in values}

    def of(self, values: Mapping[str, Any], steps_left: Callable[[], int] | None = None) -> Any:
        """The state as the schema's own type."""
        picked = self.pick(values)
        if self.countdowns and steps_left:
            left = steps_left()
            picked |= {key: left if kind is Countdown.REMAINING else left == 1 for key, kind in self.countdowns}
        return picked if self.build is None else self.build(**picked)


def is_schema(candidate: object) -> bool:
    """Whether `candidate` is a class that lists state keys."""
    return (
        is_typed_dict(candidate)
        or is_model(candidate)
        or (isinstance(candidate, type) and dataclasses.is_dataclass(candidate))
    )


def read_schema(schema: Any) -> tuple[View, dict[str, Channel]]:
    """The view that a schema describes, and a channel for each of its keys."""
    cls = typing.get_origin(schema) or schema
    if schema is None or isinstance(schema, str | dict) or inspect.isfunction(schema):
        raise UsageError(f"{schema!r} is not a state schema. Use a TypedDict, a dataclass or a Pydantic model.")
    if not is_schema(cls) and not (isinstance(cls, type) and field_hints(cls)):
        return View((ROOT,), root=ROOT), {ROOT: _channel(ROOT, schema)}
    hints = _hints(cls)
    notes = ((key, getattr(_bare(hint), "__metadata__", (None,))[-1]) for key, hint in hints.items())
    countdowns = {key: note for key, note in notes if isinstance(note, Countdown)}
    channels = {key: _channel(key, hint) for key, hint in hints.items() if key not in countdowns}
    build = None if issubclass(cls, dict) else schema
    return View(tuple(channels), build, countdowns=tuple(countdowns.items())), channels


def as_model(schema: Any, title: str) -> type[BaseModel]:
    """A schema as a Pydantic model. `title` names it if it is that of one bare value."""
    from pydantic import RootModel, create_model

    cls = typing.get_origin(schema) or schema
    if is_model(cls):
        return typing.cast("type[BaseModel]", cls)
    if not is_schema(cls):
        return create_model(title, __base__=RootModel[schema])
    # It is rebuilt key by key because, before Python 3.12, Pydantic refuses the standard library's TypedDict.
    hints = _hints(cls)
    fields: dict[str, Any] = {key: (_bare(hints[key]), _default(cls, key)) for key in read_schema(schema)[0].keys}
    return create_model(cls.__name__, __doc__=cls.__doc__ if is_typed_dict(cls) else None, **fields)


def _default(cls: Any, key: str) -> Any:
    from pydantic import Field

    if is_typed_dict(cls):
        return ... if key in cls.__required_keys__ else Field(default_factory=lambda: None)
    field = cls.__dataclass_fields__[key]
    if field.default_factory is not dataclasses.MISSING:
        return Field(default_factory=field.default_factory)
    return ... if field.default is dataclasses.MISSING else field.default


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
    return list(update._asdict().items()) if is_named_tuple(type(update)) else None


def _hints(cls: type) -> dict[str, Any]:
    hints = field_hints(cls)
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
    if merge := merger_for(reducer):
        return Channel(merge, list, holds_messages=True)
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
