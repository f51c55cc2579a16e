"""How one encoded value becomes the next.

A step stores what changed in the bytes, after the reducers ran. So history needs neither the reducers
nor the application's classes, and a value that grows costs only its growth. A change is one of:

    bytes             the whole new value
    [count, bytes]    `count` more items on the end of a list
    [pieces]          the new value pieced together; a piece is bytes, or [start, length] of the old value
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

Encoded: TypeAlias = bytes | bytearray
Change: TypeAlias = bytes | list[Any]
_Piece: TypeAlias = bytes | list[int]

_ANCHOR = 24
_WORTH_SHARING = 96
_MAX_DEPTH = 6


def diff(old: Encoded | None, new: bytes) -> Change:
    """A change that turns `old` into `new`."""
    if old is None or len(old) < _WORTH_SHARING:
        return new
    before, after = _list_header(old), _list_header(new)
    if before and after and new.startswith(memoryview(old)[before[1] :], after[1]):
        return [after[0] - before[0], new[after[1] + len(old) - before[1] :]]
    pieces = _share(bytes(old), new, 0, len(new), _MAX_DEPTH)
    return [pieces] if any(type(piece) is list for piece in pieces) else new


def extension(items: bytes) -> Change:
    """The change that adds the items of an encoded list to the end of another."""
    header = _list_header(items)
    assert header is not None
    return [header[0], items[header[1] :]]


def added(change: Change) -> bytes | None:
    """The reverse of `extension`. None for any other change."""
    return _header_for(change[0]) + change[1] if isinstance(change, list) and len(change) == 2 else None


def apply(old: Encoded | None, change: Change) -> Encoded:
    """The value after `change`. A `bytearray` may be changed in place."""
    if isinstance(change, bytes):
        return change
    assert old is not None
    if len(change) == 1:
        return b"".join(p if isinstance(p, bytes) else old[p[0] : p[0] + p[1]] for p in change[0])
    header = _list_header(old)
    assert header is not None
    grown = old if isinstance(old, bytearray) else bytearray(old)
    grown[: header[1]] = _header_for(header[0] + change[0])
    grown += change[1]
    return grown


def freeze(value: Encoded) -> Callable[[], bytes]:
    """A function that gives `value` as it is now, whatever `apply` does to it. Nothing is copied till then."""
    header = _list_header(value)
    if isinstance(value, bytes) or header is None:
        return lambda: bytes(value)
    count, length = header[0], len(value) - header[1]

    def thaw() -> bytes:
        _, start = _list_header(value) or (0, 0)
        return _header_for(count) + value[start : start + length]

    return thaw


def _list_header(data: Encoded) -> tuple[int, int] | None:
    """A MessagePack array's length and the size of its header. None for any other value."""
    marker = data[0]
    if 0x90 <= marker <= 0x9F:
        return marker & 0x0F, 1
    if size := {0xDC: 3, 0xDD: 5}.get(marker):
        return int.from_bytes(data[1:size]), size
    return None


def _header_for(count: int) -> bytes:
    if count < 16:
        return bytes([0x90 | count])
    return b"\xdc" + count.to_bytes(2) if count < 1 << 16 else b"\xdd" + count.to_bytes(4)


def _share(old: bytes, new: bytes, start: int, end: int, depth: int) -> list[_Piece]:
    """`new[start:end]` as pieces: find a stretch that `old` has too, then do the same on each side."""
    if end - start >= _WORTH_SHARING and depth:
        span = end - start - _ANCHOR
        for probe in (start + span // 2, start + span // 8, end - _ANCHOR - span // 8):
            anchor = new[probe : probe + _ANCHOR]
            at = probe if old.startswith(anchor, probe) else old.find(anchor)
            if at >= 0:
                back, ahead = _extent(old, at, new, probe, start, end)
                return [
                    *_share(old, new, start, probe - back, depth - 1),
                    [at - back, back + ahead],
                    *_share(old, new, probe + ahead, end, depth - 1),
                ]
    return [new[start:end]] if end > start else []


def _extent(old: bytes, at: int, new: bytes, probe: int, start: int, end: int) -> tuple[int, int]:
    """How far `old` around `at` and `new` around `probe` agree, backwards and forwards."""
    view = memoryview(new)
    back = _largest(min(at, probe - start), lambda n: old.startswith(view[probe - n : probe], at - n))
    ahead = _largest(end - probe, lambda n: old.startswith(view[probe : probe + n], at))
    return back, ahead


def _largest(most: int, holds: Callable[[int], bool]) -> int:
    least = 0
    while least < most:
        middle = (least + most + 1) // 2
        least, most = (middle, most) if holds(middle) else (least, middle - 1)
    return least
