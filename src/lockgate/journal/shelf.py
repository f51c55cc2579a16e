"""Sealed entries that belong to no thread and can change, such as secrets and the use made of quotas."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from lockgate.core.errors import Tampered
from lockgate.journal.codec import pack, unpack
from lockgate.journal.database import Database, ShelfName
from lockgate.journal.sealing import Chain

Key = Sequence[str | None]


class Shelf:
    """Plain data by key. The database shows neither, and an entry cannot be moved to another key."""

    def __init__(self, database: Database, chain: Chain, name: ShelfName) -> None:
        self._database, self._chain, self._name = database, chain, name
        self._cipher = chain.cipher("shelf", name)

    def get(self, key: Key) -> Any:
        """The value under `key`, or None."""
        rows = self._database.shelved(self._name, self._scope(key))
        return self._open(*rows[0])[1] if rows else None

    def put(self, key: Key, value: Any) -> None:
        """Store a value, or with None remove it."""
        scope = self._scope(key)
        body = None if value is None else self._cipher.seal(pack([key, value]), scope)
        self._database.shelve(self._name, scope, body)

    def items(self) -> list[tuple[Key, Any]]:
        """Every key, with its value."""
        return [self._open(scope, body) for scope, body in self._database.shelved(self._name)]

    def alone(self) -> AbstractContextManager[None]:
        """Keeps every other writer out, and makes the changes within it one durable write."""
        return self._database.transaction(durable=True)

    def _scope(self, key: Key) -> bytes:
        return self._chain.sign("scope", self._name, *key)

    def _open(self, scope: bytes, body: bytes) -> tuple[Key, Any]:
        if (plain := self._cipher.open(body, scope)) is None:
            raise Tampered(f"An entry in the {self._name} of {self._database.where} was changed. Restore a backup.")
        key, value = unpack(plain)
        return tuple(key), value
