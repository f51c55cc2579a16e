"""The journal's cryptography.

The master key wraps one chain key, and one key per thread. A thread's key encrypts its bodies with
AES-256-GCM. The chain key links each record to the one before, by keyed BLAKE2b over the header and
the digest of the encrypted body. So the chain can be checked without reading, or even having, a body.
"""

from __future__ import annotations

import hashlib
import os
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from lockgate.journal.codec import pack

_NONCE = 12
_LINK = 16
_DIGEST = 28  # SHA-224. A sealed body is always longer, since its nonce and tag alone take as much.

STATE_KINDS = frozenset(["step", "wrote", "snapshot"])
"""The kinds of record whose bodies pruning drops."""


class Row(NamedTuple):
    """A record as it is stored. `time` is in microseconds."""

    seq: int
    kind: str
    run: str
    parent_run: str | None
    actor: str
    time: int
    body: bytes
    link: bytes

    @property
    def is_dropped(self) -> bool:
        """Whether only the body's digest is left."""
        return len(self.body) == _DIGEST

    def dropped(self) -> Row:
        """This row with its body's digest in place of the body. Its link still holds."""
        return self if self.is_dropped else self._replace(body=hashlib.sha224(self.body).digest())


class Cipher:
    """Authenticated encryption under one key.

    Nonces are random rather than counted: a fenced-off writer seals at numbers that another has used.
    """

    def __init__(self, key: bytes) -> None:
        self._aes = AESGCM(key)

    def seal(self, plain: bytes, context: bytes | None = None) -> bytes:
        """Encrypt `plain`, bound to `context`."""
        nonce = os.urandom(_NONCE)
        return nonce + self._aes.encrypt(nonce, plain, context)

    def open(self, sealed: bytes, context: bytes | None = None) -> bytes | None:
        """What was sealed, or None if it or its context was changed."""
        try:
            return self._aes.decrypt(sealed[:_NONCE], sealed[_NONCE:], context)
        except (InvalidTag, TypeError, ValueError):
            return None


class MasterKey(Cipher):
    """The key that wraps all others. `fingerprint` identifies it without giving it away."""

    def __init__(self, secret: bytes, source: str) -> None:
        super().__init__(hashlib.blake2b(secret, digest_size=32, person=b"lockgate-wrap").digest())
        self.fingerprint = hashlib.blake2b(secret, digest_size=16, person=b"lockgate-print").digest()
        self.secret, self.source = secret, source

    def new_key(self, context: bytes) -> bytes:
        """A new random key, wrapped."""
        return self.seal(os.urandom(32), context)


class Chain:
    """Makes the keyed hashes that tie a journal together."""

    def __init__(self, key: bytes) -> None:
        self._linker = hashlib.blake2b(key=key, digest_size=_LINK, person=b"lockgate-link")
        self._signer = hashlib.blake2b(key=key, digest_size=_LINK, person=b"lockgate-sign")

    def link(self, previous: bytes, header: bytes, body: bytes) -> bytes:
        """The link of the record with this packed header and sealed body, after the one linked `previous`."""
        hasher = self._linker.copy()
        hasher.update(previous + hashlib.sha224(body).digest() + header)
        return hasher.digest()

    def follows(self, previous: bytes, row: Row) -> bool:
        """Whether `row` is, unchanged, the record that was written after the one linked `previous`.

        Anyone can put a body's digest in its place, so a dropped body also needs a later record that says so.
        """
        hasher = self._linker.copy()
        try:
            digest = row.body if row.is_dropped else hashlib.sha224(row.body).digest()
            hasher.update(previous + digest + pack(row[:6]))
        except TypeError:  # A column holds another type than was written.
            return False
        return hasher.digest() == row.link

    def cipher(self, *purpose: str) -> Cipher:
        """Encryption for what has no key of its own."""
        return Cipher(self.sign(*purpose, 0) + self.sign(*purpose, 1))

    def sign(self, *facts: object) -> bytes:
        """A keyed hash of plain values. The first should say what they are."""
        hasher = self._signer.copy()
        hasher.update(pack(facts))
        return hasher.digest()
