"""Witnesses: places outside the database that remember how far each of its chains has come."""

from __future__ import annotations

import dataclasses
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from lockgate.core import settings
from lockgate.core.errors import JournalError
from lockgate.journal.connection import Connection

_FILE_FORMAT = 1


@dataclass(frozen=True, slots=True)
class Head:
    """What a witness keeps: a signed statement that record `seq` of thread number `thread` has this `link`.

    It holds no name or content.
    `slot` stands for the thread's tenant, owner and id, or for the journal's own log. `era` goes up each time
    that an operator accepts a rollback of it. A `seq` of 0 claims nothing.
    """

    journal: str
    slot: str
    era: int
    thread: int
    seq: int
    link: str
    signature: str

    @property
    def rank(self) -> tuple[int, int, int]:
        """Of two heads of one slot, the one of higher rank is the later."""
        return self.era, self.thread, self.seq

    def as_dict(self) -> dict[str, Any]:
        """The fields, as JSON takes them."""
        return dataclasses.asdict(self)

    @staticmethod
    def from_dict(fields: Any) -> Head:
        """The reverse of `as_dict`. Other keys are ignored, and anything else is a `ValueError`."""
        return _checked([fields.get(name) if isinstance(fields, dict) else None for name in Head.__slots__])


def _checked(values: Sequence[Any]) -> Head:
    for name, kind, value in zip(Head.__slots__, (str, str, int, int, int, str, str), values, strict=True):
        if type(value) is not kind or (isinstance(value, int) and not 0 <= value < 1 << 31):
            raise ValueError(f"a head has no valid {name!r}")
    return Head(*values)


class Witness(ABC):
    """A place outside the journal that remembers how far each thread has come, so that a rollback shows.

    Subclass it to keep heads in a store of your own. It is called from many threads, and raises when it fails.
    """

    is_local: ClassVar[bool] = False
    """Whether it is on the journal's machine. If not, the journal is synced before each head is sent."""

    @abstractmethod
    def put(self, head: Head) -> None:
        """Keep a head. Those of lower rank in its slot may be forgotten, and those of higher rank must not be."""

    @abstractmethod
    def heads(self, journal: str, slot: str | None = None) -> Iterable[Head]:
        """What is kept of a journal, or of one of its slots, in any order."""

    def close(self) -> None:  # noqa: B027
        """Let go of files and connections. The next use opens them again."""


class _File(Connection):
    noun, mend = "witness", "move it away with its -wal file, to start one that knows of no earlier run"
    _identity: tuple[int, int] | None = None

    def query(self, query: str, values: Iterable[object], *, create: bool) -> list[Any]:
        with self._lock:
            # Writing on to a file that was deleted or replaced would witness nothing.
            if (identity := self._identify()) is None or identity != self._identity:
                self.close()
                if identity is None and not create:
                    return []
                self._prepare()
                self._identity = self._identify()
            return self._all(query, tuple(values))

    def close(self) -> None:
        with self._lock:
            super().close()
            self._identity = None

    def _prepare(self) -> None:
        [(version,)] = self._all("PRAGMA user_version")
        if version not in (0, _FILE_FORMAT):
            raise JournalError(
                f"The witness at {self.where} has format {version}, and this Lockgate reads format {_FILE_FORMAT}. "
                "Upgrade Lockgate. The witness was not changed."
            )
        if not version:
            with self.transaction():
                self._run(
                    """CREATE TABLE IF NOT EXISTS heads (
                       journal TEXT, slot TEXT, era INTEGER, thread INTEGER, seq INTEGER, link TEXT, signature TEXT,
                       PRIMARY KEY (journal, slot)) WITHOUT ROWID"""
                )
                self._run(f"PRAGMA user_version = {_FILE_FORMAT}")

    def _identify(self) -> tuple[int, int] | None:
        try:
            found = os.stat(self.where)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError:  # It may be there, so it must not pass for an empty one. Opening it says what is wrong.
            return -1, -1
        return found.st_dev, found.st_ino


class FileWitness(Witness):
    """A witness that keeps the latest head of each slot in a SQLite file, which journals and processes can share."""

    is_local = True

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._file = _File(Path(path).expanduser().absolute())

    def __str__(self) -> str:
        return self._file.where

    def put(self, head: Head) -> None:
        self._file.query(
            """INSERT INTO heads VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
               ON CONFLICT (journal, slot) DO UPDATE SET era = ?3, thread = ?4, seq = ?5, link = ?6, signature = ?7
               WHERE (era, thread, seq) < (?3, ?4, ?5)""",
            (head.journal, head.slot, head.era, head.thread, head.seq, head.link, head.signature),
            create=True,
        )

    def heads(self, journal: str, slot: str | None = None) -> list[Head]:
        query, values = "SELECT * FROM heads WHERE journal = ?", [journal]
        if slot is not None:
            query, values = f"{query} AND slot = ?", [journal, slot]
        return [_checked(row) for row in self._file.query(query, values, create=False)]

    def close(self) -> None:
        self._file.close()


def configured() -> Witness:
    """The witness that the operator's settings name. Nothing is opened until it is used."""
    place = settings.current().witness
    if isinstance(place, Path):
        return FileWitness(place)
    from lockgate.journal.http_witness import HttpWitness

    return HttpWitness(place)
