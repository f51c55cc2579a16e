"""Room in the journal's database for the tables of a layer above, such as the server's queue.

What such a table says of a thread is sealed under that thread's key, so erasing the thread destroys it too.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from itertools import chain
from typing import Any, NamedTuple

from lockgate.core.errors import JournalError, Tampered
from lockgate.core.users import User, checked_name
from lockgate.journal import leases
from lockgate.journal.codec import pack, unpack
from lockgate.journal.database import Database, ThreadRow, subject_of
from lockgate.journal.sealing import Cipher
from lockgate.journal.thread import Thread


class Place(NamedTuple):
    """A live thread, as other tables refer to it. A `number` is never used again, even when the name is."""

    number: int
    name: str
    owner: User
    cipher: Cipher

    def seal(self, value: object, context: str) -> bytes:
        """Plain data, encrypted, and bound to the `context` that it is stored in."""
        return self.cipher.seal(pack(value), context.encode())

    def open(self, sealed: bytes, context: str) -> Any:
        """What was sealed."""
        if (plain := self.cipher.open(sealed, context.encode())) is None:
            raise Tampered(f"What is stored with thread {self.name!r} was changed. Restore a backup.")
        return unpack(plain)


class Annex:
    """Runs queries, in SQLite's dialect, on the journal's own connection and in its transactions."""

    def __init__(
        self, database: Database, open: Callable[[ThreadRow], Thread], add: Callable[[str, User], ThreadRow]
    ) -> None:
        self._database, self._open, self._add = database, open, add
        self.is_networked = database.is_networked

    def ensure(self, name: str, *versions: Iterable[str]) -> None:
        """Bring a set of tables up to date. Each version is the statements that lead to it from the one before."""
        if self._version(name, len(versions)) == len(versions):
            return
        with self.transaction(durable=True):
            for statement in chain.from_iterable(versions[self._version(name, len(versions)) :]):
                self.run(statement)
            query = "INSERT INTO lockgate_meta VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = ?2"
            self.run(query, f"annex {name}", str(len(versions)).encode())

    def _version(self, name: str, latest: int) -> int:
        rows = self.all("SELECT value FROM lockgate_meta WHERE name = ?", f"annex {name}")
        if (version := int(rows[0][0]) if rows else 0) > latest:
            raise JournalError(
                f"The {name} tables in {self._database.where} have version {version}, and this Lockgate knows "
                f"{latest}. Upgrade Lockgate. Nothing was changed."
            )
        return version

    def run(self, query: str, *values: object) -> int:
        """Write, and say how many rows that changed."""
        return int(self._database._run(query, values).rowcount)

    def all(self, query: str, *values: object) -> list[Any]:
        """Read."""
        return self._database._all(query, values)

    def transaction(self, about: Place | str | None = None, *, durable: bool = False) -> AbstractContextManager[None]:
        """One write, during which no other runs that is `about` the same thread or subject, or about everything."""
        subject = subject_of(about.owner, about.name) if isinstance(about, Place) else about
        return self._database.transaction(durable=durable, about=subject)

    def after_commit(self, act: Callable[[], None]) -> None:
        """Call `act` once the present transaction is committed, and never if it is not."""
        self._database.after_commit(act)

    def now(self) -> float:
        """The time by the database's clock, on which all machines agree."""
        return leases.now(self._database)

    def reserve(self, name: str, owner: User) -> Place:
        """A user's thread, which is given a number and a key if it has yet to run."""
        with self.transaction(subject_of(owner, checked_name(name, "thread id"))):
            return self._place(self._database.thread(owner.tenant, owner.id, name) or self._add(name, owner))

    def find(self, name: str, owner: User) -> Place | None:
        """A user's thread, unless it was erased."""
        row = self._database.thread(owner.tenant, owner.id, checked_name(name, "thread id"))
        return row and self._place(row)

    def numbered(self, number: int) -> Place | None:
        """The thread with this number, unless it was erased."""
        row = self._database.numbered(number)
        return self._place(row) if row and not row.erased else None

    def is_held(self, number: int) -> bool:
        """Whether a thread has a writer that may still be alive."""
        row = self._database.numbered(number)
        return row is not None and leases.is_held(self._database, row)

    def length(self, number: int) -> int:
        """How many records a thread has."""
        return self._database.length(number)

    def has_since(self, number: int, length: int, kinds: Sequence[str]) -> bool:
        """Whether a thread has had a record of one of these kinds since it was this long."""
        return any(self._database.last(number, kind, after=length) for kind in kinds)

    def _place(self, row: ThreadRow) -> Place:
        thread = self._open(row)
        return Place(row.id, row.name, thread.owner, thread.cipher)
