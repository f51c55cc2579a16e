"""The cryptography of a collection of rows, wherever the rows are kept.

A row is filed in a slot, which is a keyed hash of its key. Each write has a random stamp, and a body is bound to
its slot and stamp. The collection's head holds a keyed digest of all slots and stamps. So a row cannot be changed,
moved, removed, brought back or swapped for an older one, short of putting back the whole collection as it once was.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping
from typing import Any

from lockgate.journal import catalog
from lockgate.journal.codec import Codec
from lockgate.journal.instances import Unfit
from lockgate.journal.sealing import Cipher

_SIZE = 16


class _BuiltIn(Codec):
    """Takes no class of the application's, since rows are also read by programs that do not have it."""

    def _extend(self, value: Any, depth: int = 0) -> Any:
        if catalog.is_storable(type(value)):
            raise Unfit(f"a {type(value).__name__} is not of a built-in type. Store its fields, as a dict.")
        return super()._extend(value, depth)


BUILT_IN: Codec = _BuiltIn()


class Seal:
    """All that is done with one collection's key."""

    def __init__(self, key: bytes) -> None:
        self._cipher = Cipher(hashlib.blake2b(key=key, digest_size=32, person=b"lockgate-rows").digest())
        self._slots = hashlib.blake2b(key=key, digest_size=_SIZE, person=b"lockgate-slot")
        self._terms = hashlib.blake2b(key=key, digest_size=_SIZE, person=b"lockgate-term")

    def slot(self, key: str) -> bytes:
        """Where the row of this key is filed."""
        hasher = self._slots.copy()
        hasher.update(key.encode(errors="surrogatepass"))
        return hasher.digest()

    def term(self, slot: bytes, stamp: bytes) -> int:
        """A row's part in the digest."""
        hasher = self._terms.copy()
        hasher.update(b"%d:%b%b" % (len(slot), slot, stamp))
        return int.from_bytes(hasher.digest())

    def close(self, value: object, context: bytes) -> bytes:
        """Encrypt a value, bound to `context`."""
        return self._cipher.seal(BUILT_IN.encode(value, "a value"), context)

    def open(self, body: bytes | None, context: bytes) -> Any:
        """What was sealed, or None if it or its context was changed."""
        plain = None if body is None else self._cipher.open(body, context)
        return None if plain is None else BUILT_IN.decode(plain, "a stored value")


class Manifest:
    """The stamp in each slot, as far as this process knows, and their digest. `changed` gathers the slots it alters."""

    def __init__(self, seal: Seal) -> None:
        self.seal, self.digest = seal, 0
        self.stamps: dict[bytes, bytes] = {}
        self.changed: dict[bytes, None] = {}

    def update(self, stamps: Mapping[bytes, bytes | None]) -> None:
        """Take in new stamps. None empties a slot."""
        for slot, stamp in stamps.items():
            if (old := self.stamps.get(slot)) == stamp:
                continue
            if old is not None:
                self.digest ^= self.seal.term(slot, self.stamps.pop(slot))
            if stamp is not None:
                self.digest ^= self.seal.term(slot, stamp)
                self.stamps[slot] = stamp
            self.changed[slot] = None

    def replace(self, stamps: Mapping[bytes, bytes]) -> None:
        """Take in all the stamps that there are."""
        self.update({**dict.fromkeys(self.stamps.keys() - stamps.keys()), **stamps})


def new_stamp() -> bytes:
    """What tells one write from all others."""
    return os.urandom(8)
