"""The signal that ends a run early, from any thread."""

from __future__ import annotations

from collections.abc import Callable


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
        self.watchers: set[Callable[[], None]] = set()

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
