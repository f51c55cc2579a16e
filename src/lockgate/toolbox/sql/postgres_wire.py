"""Stands between libpq and its server, to end a statement that is no longer wanted or that sends too much.

libpq takes in a whole row or error, of up to a gigabyte, before its caller sees any of it. So its socket is swapped
for one of a pair, and a thread passes the bytes on and counts them. It does not read them, so TLS is unaffected.
"""

from __future__ import annotations

import os
import select
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from typing import Any

import psycopg

from lockgate.toolbox.sql.session import POLL_SECONDS

_CANCEL_SECONDS = 5
_CHUNK = 1 << 16


class Wire:
    """Cuts `connection` once `check` raises, and keeps what it raised as `fault`. `received` counts bytes."""

    def __init__(self, connection: psycopg.Connection[Any], check: Callable[[], None]) -> None:
        self._connection, self._check, self.received = connection, check, 0
        self.fault: BaseException | None = None
        self._is_closing = False
        self._server = socket.socket(fileno=os.dup(connection.fileno()))
        self._client, theirs = socket.socketpair()
        with theirs:
            for end in (self._server, self._client, theirs):
                end.setblocking(False)
            os.dup2(theirs.fileno(), connection.fileno(), inheritable=False)
        self._thread = threading.Thread(target=copy_context().run, args=[self._serve], name="lockgate-sql", daemon=True)

    def start(self) -> None:
        """Begin to pass bytes on."""
        self._thread.start()

    def close(self) -> None:
        """Close the connection, once the thread has no more use for it."""
        self._is_closing = True
        with suppress(OSError):
            self._client.shutdown(socket.SHUT_RDWR)
        if self._thread.ident is not None:
            self._thread.join()
        with self._server, self._client:
            if not self._connection.closed:  # Given its socket back, libpq takes its leave of the server.
                os.dup2(self._server.fileno(), self._connection.fileno(), inheritable=False)
            self._connection.close()

    def _serve(self) -> None:
        try:
            self._relay()
        except OSError:
            pass
        except BaseException as fault:
            self.fault = fault
        # A server that is busy does not notice that its client has left.
        if self._connection.info.transaction_status == psycopg.pq.TransactionStatus.ACTIVE:
            with suppress(psycopg.Error):
                self._connection.cancel_safe(timeout=_CANCEL_SECONDS)
        with suppress(OSError):
            self._client.shutdown(socket.SHUT_RDWR)

    def _relay(self) -> None:
        """Return when either side has closed. A side is not read while the other has yet to take its last bytes."""
        routes = ((self._server, self._client), (self._client, self._server))
        held = {self._server: b"", self._client: b""}
        while not self._is_closing:
            self._check()
            waiting = select.poll()
            for end, other in routes:
                if events := (0 if held[end] else select.POLLIN) | (select.POLLOUT if held[other] else 0):
                    waiting.register(end, events)
            waiting.poll(POLL_SECONDS * 1000)
            for source, sink in routes:
                with suppress(BlockingIOError):
                    if not held[source]:
                        if not (data := source.recv(_CHUNK)):
                            return
                        held[source] = data
                        self.received += len(data) if source is self._server else 0
                    held[source] = held[source][sink.send(held[source]) :]
