"""Sealed rows: one owner's values by key, in a named collection that has a key of its own."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from lockgate.core.errors import Tampered, WrongType
from lockgate.journal.database import Database
from lockgate.journal.rotation import Master, collection_context
from lockgate.journal.row_sealing import Manifest, Seal, new_stamp
from lockgate.journal.row_tables import CollectionRow
from lockgate.journal.sealing import Chain

T = TypeVar("T")

WHOLE_TENANT = ""
"""The owner of what all users of a tenant share. No user has this id."""

_HEAD = b"head"
_MOST_EMPTIED = 128


class Rows:
    """One owner's values by key, sealed in the journal. Keys are text, and values are of built-in types.

    Get one from `Journal.rows`, and keep it: the first read checks the whole list of rows, and later ones only what
    has changed. Threads may share it.
    """

    def __init__(self, database: Database, master: Master, chain: Chain, tenant: str, owner: str, name: str) -> None:
        self._database, self._master, self._chain = database, master, chain
        self.name, self._address = name, (tenant, owner, label_of(chain, tenant, owner, name))
        self._row: CollectionRow | None = None
        self._key: bytes | None = None
        self._manifest, self._version = Manifest(Seal(b"")), 0
        self._told: dict[bytes, str] = {}
        self._emptied: list[bytes] = []

    def get(self, key: str) -> Any:
        """The value under `key`, or None."""
        return self.get_many([key]).get(key)

    def get_many(self, keys: Iterable[str]) -> dict[str, Any]:
        """The values of those keys that have one."""
        wanted = _checked(keys)
        return self._reading(lambda: self._values(map(self._manifest.seal.slot, wanted)))

    def all(self) -> dict[str, Any]:
        """Every key, with its value, in no order."""
        return self._reading(lambda: self._values(self._manifest.stamps))

    def changes(self) -> dict[str, Any]:
        """What any process has written since this object was last asked, with None for what is gone. At first, all.

        A removal is reported only of a key that an earlier call gave.
        """
        return self._reading(self._take_changes)

    def write(self, values: Mapping[str, Any]) -> None:
        """Store values, or with None remove them: all or none."""
        if not _checked(values):
            return
        with self._database.transaction():
            self._catch_up()
            if self._row is None and all(value is None for value in values.values()):
                return
            row = self._row or self._create()
            manifest, stamp = self._manifest, new_stamp()
            slots = {manifest.seal.slot(key): [key, value] for key, value in values.items()}
            bodies = {
                slot: manifest.seal.close(pair, slot + stamp) for slot, pair in slots.items() if pair[1] is not None
            }
            self._row = None  # Should this write fail, the next call starts from what is stored.
            self._version += 1
            removed = [slot for slot in slots if slot not in bodies and slot in manifest.stamps]
            self._emptied = [slot for slot in (*self._emptied, *removed) if slot not in bodies][-_MOST_EMPTIED:]
            manifest.update({slot: stamp if slot in bodies else None for slot in slots})
            self._forget_untold()
            head = self._head(manifest, self._version, self._emptied)
            self._database.remove_rows(row.id, [slot for slot in slots if slot not in bodies])
            self._database.put_rows(row.id, self._version, stamp, sorted(bodies.items()))
            self._database.set_collection_head(row.id, head)
            self._row = row._replace(head=head)

    def alone(self, *, durable: bool = False) -> AbstractContextManager[None]:
        """Keeps every other writer out of the journal, and makes the changes within it one write. Be quick."""
        return self._database.transaction(durable=durable)

    def steady(self) -> AbstractContextManager[object]:
        """Keeps out this process's other threads, as `alone` does, but holds up no other process.

        :meta private:
        """
        return self._database.lock

    def seal(self, *, create: bool) -> Seal | None:
        """The collection's key, for rows that are kept elsewhere. It is the same object for as long as the key is.

        :meta private:
        """
        found = self._reading(lambda: self._manifest.seal if self._row else None)
        if found or not create:
            return found
        with self.alone(durable=True):
            self._catch_up()
            self._row = self._row or self._create()
            return self._manifest.seal

    @property
    def number(self) -> int | None:
        """The collection's id when it was last read, if it was there. No other ever has it.

        :meta private:
        """
        return self._row.id if self._row else None

    def drop(self) -> None:
        """Destroy the collection's key and rows, even damaged ones. A later write starts it anew."""
        with self.alone(durable=True):
            if row := self._database.collection(*self._address):
                self._database.drop_collection(row)
        self.scrub()

    def scrub(self) -> None:
        """Leave no copy of what was removed in SQLite's log. Call it outside `alone`.

        :meta private:
        """
        self._database.scrub("It is removed")

    def _reading(self, read: Callable[[], T]) -> T:
        with self._database.lock:
            try:
                self._catch_up()
                return read()
            except Tampered:  # Or another process wrote between two queries, which it cannot this time.
                with self.alone():
                    self._row = None
                    self._catch_up()
                    return read()

    def _catch_up(self) -> None:
        """Bring the manifest into line with the stored head."""
        known, row = self._row, self._database.collection(*self._address)
        if row is not None and row == known:
            return
        self._row = None
        key = row and self._unwrap(row)
        if key != self._key:
            self._key, self._manifest, self._version = key, Manifest(Seal(key or b"")), 0
            self._manifest.changed = dict.fromkeys(self._told)
        if row is None:
            return
        manifest = self._manifest
        if (head := manifest.seal.open(row.head, _HEAD)) is None:
            raise self._tampered("its list of rows was changed")
        _, version, digest, *emptied = head
        manifest.update({**dict.fromkeys(emptied), **self._stamps(row, self._version)})
        if manifest.digest != digest:  # An older removal has left nothing behind, so it shows only in the whole list.
            manifest.replace(self._stamps(row, 0))
        if manifest.digest != digest:
            raise self._tampered("a row was removed, added or swapped for an older one")
        self._row, self._version, self._emptied = row, version, emptied
        self._forget_untold()

    def _forget_untold(self) -> None:
        """`changes` has nothing to say of a row that came and went, and may never be called."""
        manifest = self._manifest
        if len(manifest.changed) > 2 * (len(manifest.stamps) + len(self._told)):
            manifest.changed = {
                slot: None for slot in manifest.changed if slot in manifest.stamps or slot in self._told
            }

    def _unwrap(self, row: CollectionRow) -> bytes:
        if (key := self._master.current().open(row.key, collection_context(self._chain, row))) is None:
            raise self._tampered("its key does not belong to it")
        return key

    def _stamps(self, row: CollectionRow, since: int) -> dict[bytes, bytes]:
        stamps = self._database.stamps(row.id, since)
        if not all(type(slot) is type(stamp) is bytes for slot, stamp in stamps.items()):
            raise self._tampered("a row is not the one that was written")
        return stamps

    def _create(self) -> CollectionRow:
        row = CollectionRow(self._database.next_collection_id(), *self._address, b"", b"")
        row = row._replace(key=self._master.current().new_key(collection_context(self._chain, row)))
        self._database.add_collection(row._replace(head=self._head(Manifest(Seal(self._unwrap(row))), 0, [])))
        self._catch_up()
        assert self._row is not None
        return self._row

    def _head(self, manifest: Manifest, version: int, emptied: list[bytes]) -> bytes:
        """It names the slots that were last `emptied` and still are, so that readers need not list all the rest."""
        return manifest.seal.close([self.name, version, manifest.digest, *emptied], _HEAD)

    def _values(self, slots: Iterable[bytes]) -> dict[str, Any]:
        return {key: value for _, key, value in self._opened(slots)}

    def _opened(self, slots: Iterable[bytes]) -> Iterator[tuple[bytes, str, Any]]:
        seal, stamps = self._manifest.seal, self._manifest.stamps
        filled = sorted(slot for slot in slots if slot in stamps)
        for slot, body in self._database.bodies(self._row.id, filled) if self._row else ():
            if (pair := seal.open(body, slot + stamps[slot])) is None:
                raise self._tampered("a row is not the one that was written")
            yield slot, pair[0], pair[1]

    def _take_changes(self) -> dict[str, Any]:
        manifest = self._manifest
        written = list(self._opened(manifest.changed))
        changes = {self._told.pop(slot): None for slot in manifest.changed if slot in self._told}
        self._told.update((slot, key) for slot, key, _ in written)
        manifest.changed = {}
        return changes | {key: value for _, key, value in written}

    def _tampered(self, problem: str) -> Tampered:
        return _tampered(f"The {self.name!r}", *self._address[:2], problem)


def label_of(chain: Chain, tenant: str, owner: str, name: str) -> bytes:
    """What the database has in the place of a collection's name."""
    return chain.sign("collection", tenant, owner, name)


def reopen(database: Database, master: Master, chain: Chain, row: CollectionRow) -> Rows | None:
    """The collection that a listing found, unless it has been dropped since."""
    with database.transaction():
        if (now := database.collection(row.tenant, row.owner, row.label)) is None:
            return None
        key = master.current().open(now.key, collection_context(chain, now))
    if key is None or (head := Seal(key).open(now.head, _HEAD)) is None:
        raise _tampered("A", row.tenant, row.owner, "its owner, key or list of rows was changed")
    return Rows(database, master, chain, row.tenant, row.owner, head[0])


def _tampered(which: str, tenant: str, owner: str, problem: str) -> Tampered:
    whose = f"tenant {tenant!r}" if owner == WHOLE_TENANT else f"user {owner!r}"
    return Tampered(f"{which} collection of {whose} cannot be trusted: {problem}. Restore the journal from a backup.")


def _checked(keys: Iterable[str]) -> list[str]:
    listed = list(keys)
    for key in listed:
        if not isinstance(key, str):
            raise WrongType(f"A row's key must be text, not a {type(key).__name__}. Convert it with str().")
    return listed
