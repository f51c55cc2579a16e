"""What a worker says about a call. The application reads it as data, and believes no more of it than of a result."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

from lockgate.journal import catalog
from lockgate.journal.codec import Codec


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
