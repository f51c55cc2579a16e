"""Hashes passwords with Argon2id."""

from __future__ import annotations

import threading
import unicodedata
from functools import cache

from lockgate.core.errors import UsageError
from lockgate.core.extras import needs_extra

with needs_extra("server", "Managing the server's users"):
    from argon2 import PasswordHasher
    from argon2.exceptions import VerificationError

SHORTEST, LONGEST = 12, 1024

_hasher = PasswordHasher()
_at_once = threading.Semaphore(2)  # Each hash takes 64 MB.


def hashed(password: str) -> str:
    """What is stored of a new password."""
    if not SHORTEST <= len(password) <= LONGEST:
        raise UsageError(f"A password needs {SHORTEST} to {LONGEST:,} characters, and this has {len(password):,}.")
    with _at_once:
        return _hasher.hash(_normal(password))


def matches(stored: str | None, password: str) -> bool:
    """Whether this is the password. It takes as long when there is none, so that nobody learns which users exist."""
    with _at_once:
        try:
            return _hasher.verify(stored or _decoy(), _normal(password[: LONGEST + 1])) and stored is not None
        except VerificationError:
            return False


def _normal(password: str) -> str:
    """Keyboards differ in how they compose the same letter."""
    return unicodedata.normalize("NFKC", password)


@cache
def _decoy() -> str:
    return _hasher.hash("")
