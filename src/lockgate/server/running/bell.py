"""Tells other processes that there is news. It is only a hint: whoever waits also looks at the database unasked."""

from __future__ import annotations

from collections.abc import Callable

WORK = "work"
CANCEL = "cancel"
"""Any other topic is the id of a run that has new events, or has ended."""


class Bell:
    """`listeners` are in this process, and `relays` lead to others. Neither may block or raise."""

    def __init__(self) -> None:
        self.listeners: list[Callable[[str], None]] = []
        self.relays: list[Callable[[str], None]] = []

    def ring(self, topic: str) -> None:
        """Tell everyone."""
        self.hear(topic)
        for relay in self.relays:
            relay(topic)

    def hear(self, topic: str) -> None:
        """Tell this process of news from another."""
        for listener in self.listeners:
            listener(topic)
