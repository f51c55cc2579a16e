"""The signal that ends a run early, from any thread."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar

GRACE_SECONDS = 0.25
"""How long a run that must end waits for its tasks to unwind, before it leaves them behind."""


class Halted(BaseException):
    """Unwinds a run that must end. It is no `Exception`, so that application code cannot swallow it."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class Halt:
    """A flag that is set once, and wakes whoever is waiting on the run's behalf."""

    __slots__ = ("reason", "watchers")

    def __init__(self) -> None:
        self.reason: str | None = None
        self.watchers: set[Callable[[], object]] = set()

    def set(self, reason: str) -> None:
        """End the run. The first reason stands."""
        if self.reason is None:
            self.reason = reason
            for wake in list(self.watchers):
                wake()

    def check(self) -> None:
        """Raise `Halted` if the run must end."""
        if self.reason is not None:
            raise Halted(self.reason)


present: ContextVar[Halt] = ContextVar("lockgate_halt")
"""The halt of the run that the calling code is part of. The drivers heed it in every call of application code."""
