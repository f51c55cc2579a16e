"""Spares each run on a long thread the work of decoding, and encoding again, all the messages before it."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from weakref import WeakSet

from lockgate.core.messages import Message
from lockgate.journal import changes
from lockgate.journal.codec import Codec

_LONG_BYTES = 16 << 10
_MOST_CONVERSATIONS = 8
_TAIL_BYTES, _HEADER_GROWTH = 64, 4


class RecallingCodec(Codec):
    """Gives what a plain one would. Of a long conversation that it has read lately, it works only on what is new.

    A conversation is known again by its very bytes or messages, so no thread can be given any of another's.
    """

    def __init__(self, hints: Iterable[object] = ()) -> None:
        super().__init__(hints)
        self._recalled: dict[bytes, tuple[bytes, list[Message]]] = {}  # By the tail, which is quick to hash.

    def decode(self, data: bytes | bytearray, where: str) -> Any:
        if len(data) < _LONG_BYTES:
            return super().decode(data, where)
        data = bytes(data)
        for tail, (old, messages) in self._recalled.copy().items():
            if (rest := _added_to(old, data)) is not None:
                new = super().decode(rest, where)
                self._recalled.pop(tail, None)
                value = messages + new
                break
        else:
            value = new = super().decode(data, where)
        if type(new) is list and all(type(item) is Message for item in new):
            _holders.add(self)
            self._recalled[data[-_TAIL_BYTES:]] = data, value.copy()
            for oldest in list(self._recalled)[:-_MOST_CONVERSATIONS]:
                self._recalled.pop(oldest, None)
        return value

    def encode(self, value: object, where: str) -> bytes:
        if self._recalled and type(value) is list and value:
            for old, messages in self._recalled.copy().values():
                if value[0] is messages[0] and value[: len(messages)] == messages:
                    rest = super().encode(value[len(messages) :], where)
                    return bytes(changes.apply(old, changes.extension(rest)))
        return super().encode(value, where)


_holders: WeakSet[RecallingCodec] = WeakSet()


def forget_conversations() -> None:
    """Drop all that this process recalls, since no codec knows which thread a conversation is of."""
    with suppress(KeyError):
        while True:
            _holders.pop()._recalled.clear()


def _added_to(old: bytes, new: bytes) -> bytes | None:
    """The encoded items that the list `new` has after those of `old`, if it begins with those."""
    # A look at where `old` ends spares the search that `diff` makes for what two unrelated values share.
    if old[-_TAIL_BYTES:] not in new[len(old) - _TAIL_BYTES : len(old) + _HEADER_GROWTH]:
        return None
    return changes.added(changes.diff(old, new))
