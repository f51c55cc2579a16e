"""Turns values into bytes and back: exactly, or not at all.

The format is MessagePack, with one extension code per extra type. Stored data never names code to
import or call. It names a class only to look it up among those that the application declared, and
the instance is rebuilt from its fields without running its constructor.
"""

from __future__ import annotations

from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from fractions import Fraction
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import msgpack

from lockgate.core import adapters
from lockgate.core.attachments import Attachment
from lockgate.core.errors import CodecError, JournalError, describe
from lockgate.core.messages import Message, ToolCall
from lockgate.journal import catalog, instances
from lockgate.journal.instances import Unfit

# MessagePack reads each level of tuples, sets and instances with 40 kB of the C stack, and does not count them.
_MAX_NESTING = 64
_IN_MESSAGE = 2  # A message and its attachments are not counted when they are written.
_SMALL = 1 << 16

# The buffer grows as needed. At its default size, 256 kB, getting it from the system costs more than the packing.
_packer = partial(msgpack.Packer, unicode_errors="surrogatepass", buf_size=512)


def pack(value: object) -> bytes:
    """Plain data as bytes. Tuples come back as lists."""
    return _packer().pack(value)  # type: ignore[no-any-return]


def packer() -> Callable[[object], bytes]:
    """A quicker `pack`, for one thread at a time."""
    return _packer().pack  # type: ignore[no-any-return]


def unpack(data: bytes) -> Any:
    """The reverse of `pack`."""
    return msgpack.unpackb(data, unicode_errors="surrogatepass")


class Codec:
    """Stores built-in values, and instances of the classes that `hints` mention."""

    def __init__(self, hints: Iterable[object] = ()) -> None:
        self.classes = catalog.classes_in(hints)
        self._lenient = False
        # Making a packer costs more than using one. Each is taken out while in use, so threads can share these.
        self._packers: list[Callable[[object], bytes]] = []

    def __or__(self, other: Codec) -> Codec:
        """A codec that knows the classes of both."""
        codec = Codec()
        codec.classes = other.classes | self.classes
        return codec

    def lenient(self) -> Codec:
        """This codec, but reading a class that it cannot rebuild as a dict of its fields. For display."""
        codec = Codec()
        codec.classes, codec._lenient = self.classes, True
        return codec

    def encode(self, value: object, where: str) -> bytes:
        """`value` as bytes. `where` names it in the error if it would not come back the same."""
        try:
            return self._pack(value)
        except Unfit as unfit:
            raise CodecError(f"Cannot store {where}: {unfit}") from None
        except (RecursionError, ValueError):
            raise CodecError(
                f"Cannot store {where}: it contains itself, or is nested too deeply. Flatten it."
            ) from None
        except (AttributeError, TypeError) as error:
            raise CodecError(
                f"Cannot store {where}: {describe(error)}. Give each field the type it declares."
            ) from None

    def decode(self, data: bytes | bytearray, where: str) -> Any:
        """The value that `encode` was given."""
        try:
            restore = partial(self._restore, 1)
            return msgpack.unpackb(data, ext_hook=restore, strict_map_key=False, unicode_errors="surrogatepass")
        except Unfit as unfit:
            raise CodecError(f"Cannot read {where}: {unfit}") from None
        except JournalError:
            raise
        except Exception as error:  # Each type's constructor has its own way to refuse what it is given.
            raise CodecError(
                f"Cannot read {where}: {describe(error)}. Use the versions of Lockgate and of your code that wrote it."
            ) from error

    def _pack(self, value: object, depth: int = 0) -> bytes:
        if depth > _MAX_NESTING:
            raise RecursionError
        try:
            pack = self._packers.pop() if not depth else self._new_packer(partial(self._extend, depth=depth))
        except IndexError:
            pack = self._new_packer(self._extend)
        data = pack(value)
        if not depth and len(data) < _SMALL:
            self._packers.append(pack)
        # MessagePack writes any buffer as bytes without asking. These are its markers for them.
        if 0xC4 in data or 0xC5 in data or 0xC6 in data:
            _refuse_buffers(value)
        return data

    @staticmethod
    def _new_packer(extend: Callable[[Any], Any]) -> Callable[[object], bytes]:
        return _packer(default=extend, strict_types=True).pack  # type: ignore[no-any-return]

    def _extend(self, value: Any, depth: int = 0) -> Any:
        cls = type(value)
        if cls is Message:
            return msgpack.ExtType._make((_MESSAGE, self._pack(_flatten_message(value))))
        if cls in _FLATTEN:
            code, flatten = _FLATTEN[cls]
            return msgpack.ExtType(code, self._pack(flatten(value), depth + 1))
        if cls in catalog.text_types:
            return str.__str__(value)
        name = catalog.stored_name(cls)
        if not catalog.is_storable(cls):
            raise Unfit(f"a {name} is not data. Use built-in types, a dataclass or a Pydantic model.")
        if (known := self._lookup(name)) is None:
            adapters.load()
            known = self._lookup(name)
        if known is None:
            raise Unfit(f"{name} is in no schema. Name it in an annotation, or call register_type({name}).")
        if known is not cls:
            raise Unfit(f"two classes are called {name}. Rename one of them.")
        return msgpack.ExtType(_INSTANCE, self._pack([name, *instances.flatten(value)], depth + 1))

    def _restore(self, depth: int, code: int, data: bytes) -> Any:
        if depth > _MAX_NESTING + _IN_MESSAGE:
            raise Unfit("it is nested too deeply to have been written by Lockgate.")
        inner = partial(self._restore, depth + 1)
        flat = msgpack.unpackb(data, ext_hook=inner, strict_map_key=False, unicode_errors="surrogatepass")
        if code != _INSTANCE:
            return _REBUILD[code](flat)
        name, *parts = flat
        try:
            if cls := self._lookup(name):
                return self._rebuild(cls, *parts)
        except Unfit:
            if not self._lenient:
                raise
        if self._lenient:
            return instances.outline(*parts)
        raise Unfit(
            f"it holds a {name}, and the code has no such type. "
            f"Bring the class back, and name it in an annotation or call register_type({name})."
        )

    _rebuild = staticmethod(instances.rebuild)

    def _lookup(self, name: str) -> type | None:
        return self.classes.get(name) or catalog.registered.get(name)


class _Classless(Codec):
    def __init__(self) -> None:
        super().__init__()
        self._lenient = True

    def _lookup(self, name: str) -> None:
        return None


def _refuse_buffers(value: object) -> None:
    if type(value) is list:
        for item in value:
            _refuse_buffers(item)
    elif type(value) is dict:
        for item in value.values():
            _refuse_buffers(item)
    elif isinstance(value, bytearray | memoryview):
        raise Unfit(f"a {type(value).__name__} would come back as bytes. Convert it with bytes().")


def _flatten_message(m: Message) -> list[Any]:
    calls = [[call.name, call.arguments, call.id, call.extra] for call in m.tool_calls]
    flat: list[Any] = [m.role, m.content, calls, m.tool_call_id, m.name, m.id, m.error, m.incomplete, m.extra]
    return [*flat, list(m.attachments), m.reasoning] if m.attachments or m.reasoning else flat


def _rebuild_message(flat: list[Any]) -> Message:
    flat[2] = tuple([ToolCall(*call) for call in flat[2]])
    return Message(*flat)


def _flatten_clock(value: datetime | time) -> list[Any]:
    zone: Any = value.tzinfo
    if isinstance(zone, ZoneInfo) and zone.key:
        zone = zone.key
    elif zone is not None:
        offset = zone.utcoffset(None)
        if offset is None:
            raise Unfit(f"its time zone is a {type(zone).__name__}. Use zoneinfo.ZoneInfo.")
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
        raise Unfit("its defaultdict has a factory of its own, which is code. Use a plain dict.")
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
    22: (instances.Fields, dict, instances.Fields),
    23: (Attachment, lambda a: [a.data, a.name], lambda flat: Attachment(*flat)),
}
_FLATTEN = {cls: (code, flatten) for code, (cls, flatten, _) in _BUILT_IN.items()}
_REBUILD = {code: rebuild for code, (_, _, rebuild) in _BUILT_IN.items()}

PLAIN = Codec()
"""Stores built-in and registered types."""

DISPLAY = PLAIN.lenient()
"""Reads anything, for code that does not have the application's classes."""

CLASSLESS: Codec = _Classless()
"""Reads every instance as its fields, even that of a registered class."""
