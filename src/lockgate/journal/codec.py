"""Turns values into bytes and back: exactly, or not at all.

The format is MessagePack, with one extension code per extra type. Stored data never names code to
import or call. It names a class only to look it up among those that the application declared, and
the instance is rebuilt from its fields without running its constructor.
"""

from __future__ import annotations

import dataclasses
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from enum import Enum, Flag
from fractions import Fraction
from pathlib import Path, PurePosixPath
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import msgpack

from lockgate.core.errors import CodecError
from lockgate.core.messages import Message, ToolCall
from lockgate.journal import catalog


class _Unfit(Exception):
    """Says what is wrong with a value. The caller adds where it was."""


def pack(value: object) -> bytes:
    """Plain data as bytes. Tuples come back as lists."""
    return msgpack.packb(value, unicode_errors="surrogatepass")  # type: ignore[no-any-return]


def unpack(data: bytes) -> Any:
    """The reverse of `pack`."""
    return msgpack.unpackb(data, unicode_errors="surrogatepass")


class Codec:
    """Stores built-in values, and instances of the classes that `hints` mention."""

    def __init__(self, hints: Iterable[object] = ()) -> None:
        self.classes = catalog.classes_in(hints)
        self._lenient = False

    def __or__(self, other: Codec) -> Codec:
        """A codec that knows the classes of both."""
        codec = Codec()
        codec.classes = other.classes | self.classes
        return codec

    def lenient(self) -> Codec:
        """This codec, but reading a class that it does not know as a dict of its fields. For display."""
        codec = Codec()
        codec.classes, codec._lenient = self.classes, True
        return codec

    def encode(self, value: object, where: str) -> bytes:
        """`value` as bytes. `where` names it in the error if it would not come back the same."""
        try:
            return self._pack(value)
        except _Unfit as unfit:
            raise CodecError(f"Cannot store {where}: {unfit}") from None
        except (RecursionError, ValueError):
            raise CodecError(
                f"Cannot store {where}: it contains itself, or is nested too deeply. Flatten it."
            ) from None

    def decode(self, data: bytes | bytearray, where: str) -> Any:
        """The value that `encode` was given."""
        try:
            return self._unpack(data)
        except _Unfit as unfit:
            raise CodecError(f"Cannot read {where}: {unfit}") from None

    def _pack(self, value: object) -> bytes:
        data: bytes = msgpack.packb(value, default=self._extend, strict_types=True, unicode_errors="surrogatepass")
        # MessagePack writes any buffer as bytes without asking. These are its markers for them.
        if 0xC4 in data or 0xC5 in data or 0xC6 in data:
            _refuse_buffers(value)
        return data

    def _unpack(self, data: bytes | bytearray) -> Any:
        return msgpack.unpackb(data, ext_hook=self._restore, strict_map_key=False, unicode_errors="surrogatepass")

    def _extend(self, value: Any) -> Any:
        cls = type(value)
        if cls is Message:
            return msgpack.ExtType(_MESSAGE, self._pack(_flatten_message(value)))
        if cls in _FLATTEN:
            code, flatten = _FLATTEN[cls]
            return msgpack.ExtType(code, self._pack(flatten(value)))
        name = catalog.stored_name(cls)
        if not catalog.is_storable(cls):
            raise _Unfit(f"a {name} is not data. Use built-in types, a dataclass or a Pydantic model.")
        known = self._lookup(name)
        if known is None:
            raise _Unfit(f"{name} is in no schema. Name it in an annotation, or call register_type({name}).")
        if known is not cls:
            raise _Unfit(f"two classes are called {name}. Rename one of them.")
        return msgpack.ExtType(_INSTANCE, self._pack([name, *_flatten_instance(value)]))

    def _restore(self, code: int, data: bytes) -> Any:
        flat = self._unpack(data)
        if code != _INSTANCE:
            return _REBUILD[code](flat)
        name, *parts = flat
        if cls := self._lookup(name):
            return _rebuild_instance(cls, *parts)
        if self._lenient:
            return parts[0]
        raise _Unfit(
            f"it holds a {name}, and the code has no such type. "
            f"Bring the class back, and name it in an annotation or call register_type({name})."
        )

    def _lookup(self, name: str) -> type | None:
        return self.classes.get(name) or catalog.registered.get(name)


def _refuse_buffers(value: object) -> None:
    if type(value) is list:
        for item in value:
            _refuse_buffers(item)
    elif type(value) is dict:
        for item in value.values():
            _refuse_buffers(item)
    elif isinstance(value, bytearray | memoryview):
        raise _Unfit(f"a {type(value).__name__} would come back as bytes. Convert it with bytes().")


def _flatten_message(m: Message) -> list[Any]:
    calls = [[call.name, call.arguments, call.id, call.extra] for call in m.tool_calls]
    return [m.role, m.content, calls, m.tool_call_id, m.name, m.id, m.error, m.incomplete, m.extra]


def _rebuild_message(flat: list[Any]) -> Message:
    flat[2] = tuple([ToolCall(*call) for call in flat[2]])
    return Message(*flat)


def _flatten_instance(value: Any) -> list[Any]:
    cls = type(value)
    if isinstance(value, Enum):
        return [value.value if isinstance(value, Flag) else value.name]
    if catalog.is_model(cls):
        fields = {name: value.__dict__[name] for name in cls.model_fields if name in value.__dict__}
        return [fields, sorted(value.model_fields_set), value.__pydantic_extra__, value.__pydantic_private__]
    if catalog.is_named_tuple(cls):
        return [value._asdict()]
    fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    # Attributes that `__post_init__` added must travel too, since it does not run again.
    return [fields, {k: v for k, v in getattr(value, "__dict__", {}).items() if k not in fields}]


def _rebuild_instance(cls: Any, stored: Any, *rest: Any) -> Any:
    if issubclass(cls, Enum):
        if issubclass(cls, Flag) and isinstance(stored, int):
            return cls(stored)
        if isinstance(stored, str) and stored in cls.__members__:
            return cls[stored]
        raise _Unfit(f"the enum {cls.__name__} has no member {stored!r} any more. Bring it back.")
    fields = _fit(cls, stored)
    if catalog.is_named_tuple(cls):
        return tuple.__new__(cls, fields.values())
    instance = object.__new__(cls)
    if len(rest) == 3 and catalog.is_model(cls):
        fields_set, extra, private = rest
        instance.__setstate__(
            {
                "__dict__": fields,
                "__pydantic_fields_set__": set(fields_set),
                "__pydantic_extra__": extra,
                "__pydantic_private__": private,
            }
        )
    elif len(rest) == 1 and dataclasses.is_dataclass(cls):
        for name, value in (fields | rest[0]).items():
            object.__setattr__(instance, name, value)
    else:
        raise _Unfit(f"{cls.__name__} is now another kind of class. Change it back.")
    return instance


def _fit(cls: Any, stored: object) -> dict[str, Any]:
    """The stored fields in the class's order, with defaults for those that it has gained."""
    defaults = _defaults(cls)
    if not isinstance(stored, dict):
        raise _Unfit(f"{cls.__name__} was an enum when it was stored. Change it back.")
    if lost := [name for name in stored if name not in defaults]:
        raise _Unfit(f"{cls.__name__} no longer has the stored field {lost[0]!r}. Bring it back.")
    fields = {}
    for name, default in defaults.items():
        if name in stored:
            fields[name] = stored[name]
        elif default is None:
            raise _Unfit(f"{cls.__name__} has gained the field {name!r}. Give it a default.")
        else:
            fields[name] = default()
    return fields


def _defaults(cls: Any) -> Mapping[str, Callable[[], Any] | None]:
    def constant(value: object) -> Callable[[], Any] | None:
        return None if value is dataclasses.MISSING else lambda: value

    if catalog.is_model(cls):
        return {
            name: None if field.is_required() else field.default_factory or constant(field.get_default())
            for name, field in cls.model_fields.items()
        }
    if catalog.is_named_tuple(cls):
        return {name: constant(cls._field_defaults.get(name, dataclasses.MISSING)) for name in cls._fields}
    return {
        field.name: field.default_factory if callable(field.default_factory) else constant(field.default)
        for field in dataclasses.fields(cls)
    }


def _flatten_clock(value: datetime | time) -> list[Any]:
    zone: Any = value.tzinfo
    if isinstance(zone, ZoneInfo) and zone.key:
        zone = zone.key
    elif zone is not None:
        offset = zone.utcoffset(None)
        if offset is None:
            raise _Unfit(f"its time zone is a {type(zone).__name__}. Use zoneinfo.ZoneInfo.")
        name = zone.tzname(None)
        zone = [offset] if name in (None, timezone(offset).tzname(None)) else [offset, name]
    return [value.replace(tzinfo=None).isoformat(), zone, value.fold]


def _clock(cls: type[datetime] | type[time]) -> Callable[[list[Any]], Any]:
    def rebuild(flat: list[Any]) -> Any:
        text, zone, fold = flat
        tz: tzinfo | None = ZoneInfo(zone) if isinstance(zone, str) else zone and timezone(*zone)
        return cls.fromisoformat(text).replace(tzinfo=tz, fold=fold)

    return rebuild


_FACTORIES = {cls.__name__: cls for cls in (list, dict, set, int, float, str, bool, tuple)}


def _flatten_defaultdict(value: defaultdict[Any, Any]) -> list[Any]:
    factory = value.default_factory
    if factory is not None and factory not in _FACTORIES.values():
        raise _Unfit("its defaultdict has a factory of its own, which is code. Use a plain dict.")
    return [factory and factory.__name__, dict(value)]


_INSTANCE, _MESSAGE = 0, 1

# The codes are part of the stored format: add to them, and never change one.
_BUILT_IN: dict[int, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    _MESSAGE: (Message, _flatten_message, _rebuild_message),
    2: (ToolCall, lambda c: [c.name, c.arguments, c.id, c.extra], lambda flat: ToolCall(*flat)),
    3: (tuple, list, tuple),
    4: (set, list, set),
    5: (frozenset, list, frozenset),
    6: (int, hex, lambda text: int(text, 16)),  # Only those past 64 bits get here.
    7: (Decimal, str, Decimal),
    8: (UUID, lambda u: u.bytes, lambda raw: UUID(bytes=raw)),
    9: (datetime, _flatten_clock, _clock(datetime)),
    10: (time, _flatten_clock, _clock(time)),
    11: (date, date.isoformat, date.fromisoformat),
    12: (timedelta, lambda d: [d.days, d.seconds, d.microseconds], lambda flat: timedelta(*flat)),
    13: (complex, lambda c: [c.real, c.imag], lambda flat: complex(*flat)),
    14: (Fraction, lambda f: [f.numerator, f.denominator], lambda flat: Fraction(*flat)),
    15: (type(Path()), str, Path),
    16: (PurePosixPath, str, PurePosixPath),
    17: (OrderedDict, lambda d: dict(d.items()), OrderedDict),
    18: (Counter, dict, Counter),
    19: (defaultdict, _flatten_defaultdict, lambda flat: defaultdict(_FACTORIES.get(flat[0]), flat[1])),
    20: (deque, lambda d: [list(d), d.maxlen], lambda flat: deque(*flat)),
    21: (range, lambda r: [r.start, r.stop, r.step], lambda flat: range(*flat)),
}
_FLATTEN = {cls: (code, flatten) for code, (cls, flatten, _) in _BUILT_IN.items()}
_REBUILD = {code: rebuild for code, (_, _, rebuild) in _BUILT_IN.items()}

PLAIN = Codec()
"""Stores built-in and registered types."""

DISPLAY = PLAIN.lenient()
"""Reads anything, for code that does not have the application's classes."""
