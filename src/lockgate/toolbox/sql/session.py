"""One call's connection to a database: its bounds, what it can do, and how it fails. Nothing outlives the call."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeAlias

from lockgate.core.errors import ToolError
from lockgate.toolbox.calls import checkpoint

Value: TypeAlias = str | int | float | bool | None

POLL_SECONDS = 0.02
COMMIT_SECONDS = 10
"""A commit has its own time, since cutting it short would leave its outcome unknown."""
MAX_ERROR_CHARS = 1_000
OWN_TABLES = "lockgate_"
"""How the name of each table of a journal starts."""


@dataclass(frozen=True, slots=True)
class Terms:
    """What a session may do. `tables` is None if all may be used."""

    writes: bool
    tables: tuple[str, ...] | None
    seconds: float
    max_bytes: int
    memory_mb: int
    row_security: bool
    trusted_functions: tuple[str, ...]


class Statement(NamedTuple):
    """SQL, and the values for its $1, $2 and so on."""

    text: str
    params: Sequence[Value] = ()


class Forecast(NamedTuple):
    """How many rows a statement would change."""

    rows: int
    is_exact: bool


class BadStatement(ToolError):
    """The database refused a statement before it read any row, so the error tells nothing of the data."""


class Oversized(ToolError):
    """The database sent more than a call may take in."""

    def __init__(self, max_bytes: int) -> None:
        super().__init__(
            f"The answer is over the cap of {max_bytes:,} bytes. Select fewer columns, "
            "or parts of long values with length() and substr()."
        )


class CommitLost(ToolError, ConnectionError):
    """No answer came to a commit. As a lost connection, it has the gate ask what happened."""

    def __init__(self) -> None:
        super().__init__("The database was told to commit, and did not confirm it. Look at the data before repeating.")


class Session(ABC):
    """A transaction that is rolled back at the end of its `with` block, unless it was committed."""

    dialect: str
    where: str
    """Which database it is, in words for an approver. It holds no password."""

    def __init__(self, terms: Terms) -> None:
        self.terms, self.deadline = terms, time.monotonic() + terms.seconds

    def __enter__(self) -> Self:
        try:
            self.open()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def check(self) -> None:
        """Raise if the run has stopped, or the time is up."""
        checkpoint()
        if time.monotonic() >= self.deadline:
            raise self.too_slow()

    def too_slow(self) -> ToolError:
        """The error for a statement that was ended at the deadline."""
        return ToolError(
            f"The statement was ended at its limit of {self.terms.seconds:g} seconds. "
            "Have it read fewer rows, and check its joins and any recursion."
        )

    @abstractmethod
    def open(self) -> None:
        """Connect, and begin."""

    @abstractmethod
    def close(self) -> None:
        """End whatever is running, and disconnect."""

    @abstractmethod
    def definitions(self) -> dict[str, str]:
        """The tables and views that may be used, by name."""

    @abstractmethod
    def query(self, statement: Statement, limit: int) -> Iterator[Sequence[Any]]:
        """The names of the columns, and then up to `limit` rows."""

    @abstractmethod
    def forecast(self, statement: Statement) -> Forecast:
        """What a change would come to, found in a way that leaves no trace."""

    @abstractmethod
    def change(self, statement: Statement) -> int:
        """Run an INSERT, UPDATE or DELETE. Gives the rows changed, with those of triggers and cascades."""

    @abstractmethod
    def commit(self) -> None:
        """Keep the change. Raises `CommitLost` if there is no telling whether it was kept."""
