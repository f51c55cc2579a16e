"""Hashes passwords with Argon2id."""

from __future__ import annotations

import threading
import unicodedata
from functools import cache
from typing import TYPE_CHECKING

from lockgate.core.errors import UsageError
from lockgate.core.extras import needs_extra

if TYPE_CHECKING:
    from argon2 import PasswordHasher

SHORTEST, LONGEST = 12, 1024

_at_once = threading.Semaphore(2)  # Each hash takes 64 MB.


def hashed(password: str) -> str:
    """What is stored of a new password."""
    if not SHORTEST <= len(password) <= LONGEST:
        raise UsageError(f"A password needs {SHORTEST} to {LONGEST:,} characters, and this has {len(password):,}.")
    with _at_once:
        return _hasher().hash(_normal(password))


def matches(stored: str | None, password: str) -> bool:
    """Whether this is the password. It takes as long when there is none, so that nobody learns which users exist."""
    from argon2.exceptions import VerificationError

    with _at_once:
        try:
            return _hasher().verify(stored or _decoy(), _normal(password[: LONGEST + 1])) and stored is not None
        except VerificationError:
            return False


def _normal(password: str) -> str:
    """Keyboards differ in how they compose the same letter."""
    return unicodedata.normalize("NFKC", password)


@cache
def _hasher() -> PasswordHasher:
    """`lockgate --help` imports this module, and must work without the extra."""
    with needs_extra("server", "A password"):
        from argon2 import PasswordHasher
    return PasswordHasher()


@cache
def _decoy() -> str:
    return _hasher().hash("")
