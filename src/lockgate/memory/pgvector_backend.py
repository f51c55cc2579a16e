"""Keeps a store's items as sealed rows in Postgres, where their vectors may lie apart in pgvector.

Every store on Postgres uses it. One that adds nothing to pgvector must still search what is there, and remove the
vectors of the versions that it forgets.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Mapping

from lockgate.journal.postgres_vectors import RowVectors, dims_of
from lockgate.journal.rows import Rows
from lockgate.memory.backend import Changes, OutOfStep, row_key
from lockgate.memory.entries import Address, Entry, Vector
from lockgate.memory.journal_backend import InJournal

_ROUNDING = 1e-3


class InPostgres(InJournal):
    """With `unseals`, the vectors of each item that is written go to pgvector."""

    def __init__(self, rows: Rows, *, unseals: bool) -> None:
        super().__init__(rows)
        self._vectors, self._unseals = RowVectors(rows), unseals

    def commit(self, changes: Changes, now: float, old: Callable[[Address], Entry | None]) -> Changes | None:
        entries = [entry for entry in changes.values() if entry]
        moving = [entry for entry in entries if self._unseals and any(one.vectors for one in entry.versions)]
        stale = {row_key(new.address): gone for new in entries if (gone := _tags(old(new.address)) - _tags(new))}
        if not moving and not stale:
            return super().commit(changes, now, old)
        seal, added = self._rows.seal(create=True), dict[bytes, tuple[str, bytes, Vector]]()
        assert seal is not None

        def moved(entry: Entry) -> Entry:
            key = row_key(entry.address)
            tags = {self._vectors.tag(seal, key, vector): vector for vector in entry.vectors}
            added.update((tag, (key, tag, vector)) for tag, vector in tags.items())
            return entry._replace(vectors=(), tags=(*entry.tags, *tags), earlier=tuple(map(moved, entry.earlier)))

        stored = super().commit({**changes, **{entry.address: moved(entry) for entry in moving}}, now, old)
        if stale:
            self._vectors.remove(seal, stale)
        self._vectors.add(seal, list(added.values()))
        return stored

    def cosines(self, entries: Iterable[Entry], query: Vector) -> Mapping[Address, float]:
        if not (tagged := _comparable(entries, query)):
            return {}
        products, cosines = self._vectors.compare(query), {}
        for address, tags in tagged.items():
            own = [products.get(tag, math.nan) for tag in tags]
            if not all(map(math.isfinite, own)):
                raise _changed()
            cosines[address] = max(own)
        return cosines

    def confirm(self, entries: Iterable[Entry], query: Vector, cosines: Mapping[Address, float]) -> None:
        if not (tagged := _comparable(entries, query)):
            return
        vectors = self._vectors.read({row_key(address): tags for address, tags in tagged.items()})
        for address, tags in tagged.items():
            own = [sum(map(operator.mul, query, vectors[tag])) for tag in tags if tag in vectors]
            if len(own) < len(tags) or abs(max(own) - cosines[address]) > _ROUNDING:
                raise _changed()


def _comparable(entries: Iterable[Entry], query: Vector) -> dict[Address, list[bytes]]:
    dims = len(query)
    return {entry.address: tags for entry in entries if (tags := [tag for tag in entry.tags if dims_of(tag) == dims])}


def _tags(entry: Entry | None) -> set[bytes]:
    return {tag for version in entry.versions for tag in version.tags} if entry else set()


def _changed() -> OutOfStep:
    # It names no item, since the error may reach a model that has not taken on that item's labels.
    return OutOfStep(
        "A vector of this user's in the table lockgate_vectors was changed or removed. Restore a backup, or write "
        "the user's items again."
    )
