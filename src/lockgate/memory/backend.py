"""What a store needs from the place that keeps one owner's items. A backend knows nothing of runs."""

from __future__ import annotations

import json
import struct
from array import array
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from lockgate.core.errors import Tampered
from lockgate.core.labels import Labels
from lockgate.memory.entries import Address, Entry, Origin, Vector

Changes = Mapping[Address, Entry | None]
"""Items by address, with None for those that are removed."""


class OutOfStep(Tampered):
    """What a backend keeps apart does not match the items. Unless writers were kept out, one may have come between."""


class Backend:
    """Keeps nothing beyond the process. Others override what they need; one caller at a time uses each."""

    is_slow = False
    """Whether it waits for a disk or a network, and so is kept off an event loop."""

    def changes(self) -> Changes:
        """What others have written since the last call. At first, everything."""
        return {}

    def alone(self) -> AbstractContextManager[object]:
        """Keeps other writers out, if this backend can."""
        return nullcontext()

    def commit(self, changes: Changes, now: float, old: Callable[[Address], Entry | None]) -> Changes | None:
        """Store all of these and give them as stored, or none and None if someone has written since `changes`.

        `old` gives what they replace.
        """
        return changes

    def cosines(self, entries: Iterable[Entry], query: Vector) -> Mapping[Address, float]:
        """For those of the entries that have `tags`, the cosine of the nearest vector."""
        return {}

    def confirm(self, entries: Iterable[Entry], query: Vector, cosines: Mapping[Address, float]) -> None:
        """Raise `OutOfStep` unless what `cosines` gave is true of these entries."""

    def scrub(self) -> None:
        """Leave no copy of what was removed."""

    def clear(self) -> None:
        """Remove everything, even if it is damaged."""


def row_key(address: Address) -> str:
    """An address as one string."""
    return json.dumps([*address[0], address[1]], ensure_ascii=False)


def address_of(key: str) -> Address:
    """The reverse of `row_key`."""
    *namespace, last = json.loads(key)
    return tuple(namespace), last


def to_row(entry: Entry) -> dict[str, Any]:
    """An entry in built-in types. Its fields are named, so that an export can be read."""
    fields = entry._asdict()
    if not entry.tags:
        del fields["tags"]
    return fields | {
        "value": None if entry.value is None else dict(entry.value),
        "origin": entry.origin._asdict(),
        "labels": entry.labels._asdict(),
        "vectors": [struct.pack(f"<{len(vector)}f", *vector) for vector in entry.vectors],
        "earlier": [to_row(version) for version in entry.earlier],
    }


def from_row(row: Mapping[str, Any]) -> Entry:
    """The reverse of `to_row`."""
    return Entry(**row)._replace(
        origin=Origin(**row["origin"]),
        labels=Labels(**row["labels"]),
        vectors=tuple(array("f", struct.unpack(f"<{len(packed) // 4}f", packed)) for packed in row["vectors"]),
        earlier=tuple(map(from_row, row["earlier"])),
    )
