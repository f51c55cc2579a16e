"""What a worker says about a call. The application reads it as data, and believes no more of it than of a result."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

from lockgate.journal import catalog
from lockgate.journal.codec import Codec

_MOST_NESTING = 65  # One more than can be written.


class Reply(NamedTuple):
    """`body` is an encoded result, or the text of an error. A `lost` call failed, but may have happened.

    `marks` are the labels that the tool gave with `Untrusted`. They can only add to those of its result.
    """

    status: Literal["ok", "error", "lost"]
    body: Any
    marks: Any


class Writer(Codec):
    """Writes an instance of any data class. Whether that class is expected is for the reader to say."""

    def _extend(self, value: Any, depth: int = 0) -> Any:
        if catalog.is_storable(cls := type(value)):
            self.classes[catalog.stored_name(cls)] = cls
        return super()._extend(value, depth)


class Reader(Codec):
    """Reads what may not have come from a `Writer`, and so may be nested deeply enough to overflow the C stack."""

    def __init__(self, known: Codec, *, lenient: bool) -> None:
        self.classes, self._lenient, self._depth = known.classes, lenient, 0

    def _restore(self, code: int, data: bytes) -> Any:
        self._depth += 1
        try:
            if self._depth > _MOST_NESTING:
                raise ValueError("it is nested too deeply")
            return super()._restore(code, data)
        finally:
            self._depth -= 1
