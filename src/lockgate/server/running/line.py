"""The line between a supervisor and one of its workers. It never blocks, and drops what does not fit."""

from __future__ import annotations

import socket
from contextlib import suppress

ALIVE = "!alive"
RETIRING = "!retiring"
"""A worker says these of itself. Anything else is a topic of the bell."""


class Line:
    """One end of a pair of datagram sockets."""

    def __init__(self, end: socket.socket) -> None:
        self.socket = end

    def say(self, text: str) -> None:
        """Send, if there is room and someone to hear."""
        with suppress(OSError):
            self.socket.send(text.encode(), socket.MSG_DONTWAIT)

    def heard(self) -> list[str]:
        """What has come, without waiting."""
        texts = []
        with suppress(OSError):
            while text := self.socket.recv(256, socket.MSG_DONTWAIT):
                texts.append(text.decode(errors="replace"))
        return list(dict.fromkeys(texts))
