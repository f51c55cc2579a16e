"""What a shipped tool knows of the call that it serves: whose it is, whether it is still wanted, and what is barred."""

from __future__ import annotations

import hashlib
from uuid import UUID, uuid4

from lockgate.core import settings
from lockgate.core.errors import OutsideRun
from lockgate.core.users import User
from lockgate.gate.isolated import hiding
from lockgate.gate.scope import current

_SYSTEM = ("/proc", "/sys")  # A process's environment, and so the master key, is a file in there.


def calling_user() -> User:
    """The user whose run this is."""
    if (scope := current.get()) is None:
        raise OutsideRun("This tool depends on the user, so it works only in a run. Give it to an agent.")
    return scope.run.user


def barred_places() -> tuple[str, ...]:
    """Lockgate's keys and state, with the journal of the run, if there is one."""
    scope = current.get()
    if scope is None or (journal := scope.run.journal) is None:
        return (*hiding.places(settings.journal_url(), settings.current().witness), *_SYSTEM)
    return (*hiding.places(journal.url, journal.witness), *_SYSTEM)


def checkpoint() -> None:
    """Raise if the run has stopped, or the call has timed out. Lockgate's own code is never interrupted."""
    if scope := current.get():
        scope.check()


def stamp(facts: object) -> str:
    """What no other facts have. It ties an approval to what was shown."""
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]


def call_id() -> UUID:
    """An id that is the same on every attempt at this call."""
    if (scope := current.get()) is None:
        return uuid4()
    assert scope.run.log.thread is not None
    place = f"{scope.place.ns}\0{scope.place.key}".encode()
    return UUID(bytes=hashlib.blake2b(place, key=scope.run.log.thread.genesis, digest_size=16).digest())
