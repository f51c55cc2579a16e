"""Connections to Postgres, lent to one thread at a time, in the order in which the threads asked.

A connection is made by the thread that needs it, so a wrong password is that thread's error at once, and there is
no background thread for a fork to lose. Each is checked before it is lent, at no cost of a round trip.
"""

from __future__ import annotations

import os
import select
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

import psycopg
from psycopg.pq import TransactionStatus

Session: TypeAlias = "psycopg.Connection[Any]"

_UNUSED_SECONDS = 300


class Pool:
    """Has at most `size` connections. Those that have gone unused for some minutes are closed."""

    def __init__(self, connect: Callable[[], Session], size: int) -> None:
        self._connect, self.size = connect, size
        self._idle: deque[tuple[Session, float]] = deque()
        self._lent: dict[Session, bool] = {}
        """Whether each may be kept when it comes back."""
        self._reset()
        weakref.finalize(self, _close_all, self._idle)
        _pools.add(self)

    def take(self, seconds: float, *, at_once: bool = False) -> Session | None:
        """A connection, or None if all stay in use for this long. Raises psycopg's error if none can be made.

        One that is needed `at_once` may be one too many.
        """
        if not self._wait_for_turn(seconds, at_once):
            return None
        try:
            session = self._sound_idle() or self._connect()
            self._lent[session] = True
        except BaseException:
            self._pass_turn()
            raise
        return session

    def give_back(self, session: Session) -> None:
        """Roll back what the borrower left open, and keep the connection if it is sound."""
        if session not in self._lent:  # It was lent before a fork.
            return
        try:
            if session.pgconn.transaction_status in (TransactionStatus.INTRANS, TransactionStatus.INERROR):
                with suppress(psycopg.Error):
                    session.rollback()
        finally:
            with self._lock:
                now = time.monotonic()
                if self._lent.pop(session) and session.pgconn.transaction_status == TransactionStatus.IDLE:
                    self._idle.append((session, now))
                else:
                    session.close()
                while self._idle and now - self._idle[0][1] > _UNUSED_SECONDS:
                    self._idle.popleft()[0].close()
            self._pass_turn()

    def close(self) -> None:
        """Close the idle connections now, and the others as they come back. The pool can still be used."""
        with self._lock:
            for session in list(self._lent):
                self._lent[session] = False
            _close_all(self._idle)

    def _sound_idle(self) -> Session | None:
        while True:
            with self._lock:
                if not self._idle:
                    return None
                session, _ = self._idle.pop()
            if not _has_hung_up(session):
                return session
            session.close()

    def _wait_for_turn(self, seconds: float, at_once: bool) -> bool:
        with self._lock:
            if self._free > 0 or at_once:
                self._free -= 1
                return True
            self._waiting.append(turn := threading.Event())
        try:
            turn.wait(seconds)
        except BaseException:
            if self._stop_waiting(turn):
                self._pass_turn()
            raise
        return self._stop_waiting(turn)

    def _stop_waiting(self, turn: threading.Event) -> bool:
        with self._lock:
            if not turn.is_set():
                self._waiting.remove(turn)
            return turn.is_set()

    def _pass_turn(self) -> None:
        """With a semaphore, a busy thread would take its turn back before the one that waits has woken."""
        with self._lock:
            if self._waiting and self._free >= 0:
                self._waiting.popleft().set()
            else:
                self._free += 1

    def _reset(self) -> None:
        self._lock, self._free = threading.Lock(), self.size
        self._waiting: deque[threading.Event] = deque()

    def _leave_to_parent(self) -> None:
        for session in [*self._lent, *(session for session, _ in self._idle)]:
            # Closing says goodbye to the server, which must not reach it on the socket that the parent uses.
            with suppress(psycopg.Error), open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), session.pgconn.socket, inheritable=False)
            session.close()
        self._lent.clear()
        self._idle.clear()
        self._reset()


def _has_hung_up(session: Session) -> bool:
    """A server says nothing to an idle client but that it is ending the connection."""
    if session.closed:
        return True
    if not hasattr(select, "poll"):
        return bool(select.select([session.pgconn.socket], [], [], 0)[0])
    poll = select.poll()  # `select` cannot take the high descriptors of a busy server.
    poll.register(session.pgconn.socket, select.POLLIN)
    return bool(poll.poll(0))


def _close_all(idle: deque[tuple[Session, float]]) -> None:
    while idle:
        idle.pop()[0].close()


def _after_fork() -> None:
    for pool in list(_pools):
        pool._leave_to_parent()


_pools: weakref.WeakSet[Pool] = weakref.WeakSet()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
