"""A session on a SQLite file, held by a process that is killed when the call ends."""

from __future__ import annotations

import json
import os
import select
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from lockgate.core.errors import ToolError
from lockgate.isolation.confinement import existing, is_within, starting_python
from lockgate.toolbox.calls import barred_places
from lockgate.toolbox.caps import clipped
from lockgate.toolbox.sql.session import (
    COMMIT_SECONDS,
    MAX_ERROR_CHARS,
    OWN_TABLES,
    POLL_SECONDS,
    BadStatement,
    CommitLost,
    Forecast,
    Oversized,
    Session,
    Statement,
    Terms,
)

_TRIAL_SECONDS = 0.5  # A trial holds the write lock, and nobody has approved it.
_WORKER = Path(__file__).with_name("sqlite_worker.py")


class _Died(ToolError):
    """The worker ended without an answer."""


class SqliteSession(Session):
    """The worker opens the file read-only unless it writes, and has SQLite ask before each thing a statement does."""

    dialect = f"SQLite {sqlite3.sqlite_version}"

    def __init__(self, path: Path, terms: Terms) -> None:
        super().__init__(terms)
        self.where, self._unread, self._is_busy = os.path.realpath(path), bytearray(), False
        self._worker: subprocess.Popen[bytes] | None = None

    def open(self) -> None:
        terms, path = self.terms, _checked(self.where)
        self._worker = subprocess.Popen(
            [sys.executable, "-IS", _WORKER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=dict(starting_python()),
            start_new_session=True,  # Ctrl-C must not land in a commit.
        )
        uri = f"{path.as_uri()}?mode={'rw' if terms.writes else 'ro'}"
        self._ask("open", uri=uri, writes=terms.writes, tables=terms.tables, own=OWN_TABLES, memory_mb=terms.memory_mb)

    def close(self) -> None:
        if self._worker is not None:
            with suppress(BrokenPipeError), self._worker as worker:
                if self._is_busy or not self.terms.writes:  # One that is left to roll back removes its journal file.
                    worker.kill()

    def definitions(self) -> dict[str, str]:
        return dict(sorted(self._ask("definitions")["tables"].items()))

    def query(self, statement: Statement, limit: int) -> Iterator[Sequence[Any]]:
        self._send("query", **statement._asdict(), limit=limit, max_bytes=self.terms.max_bytes)
        while isinstance(row := self._receive(self.check), list):
            yield [bytes.fromhex(value["hex"]) if isinstance(value, dict) else value for value in row]

    def forecast(self, statement: Statement) -> Forecast:
        """Nothing that a statement does here survives a rollback, so it is tried."""
        self.terms = replace(self.terms, seconds=min(self.terms.seconds, _TRIAL_SECONDS))
        self.deadline = time.monotonic() + self.terms.seconds
        return Forecast(self.change(statement), is_exact=True)

    def change(self, statement: Statement) -> int:
        return int(self._ask("change", **statement._asdict())["rows"])

    def commit(self) -> None:
        self.check()
        self.deadline = time.monotonic() + COMMIT_SECONDS
        self._send("commit")
        try:
            self._receive(lambda: None)  # A stop lets it finish. If it hangs, its alarm ends it.
        except _Died:
            raise CommitLost from None

    def _ask(self, verb: str, **arguments: object) -> Any:
        self._send(verb, **arguments)
        return self._receive(self.check)

    def _send(self, verb: str, **arguments: object) -> None:
        assert self._worker is not None
        assert self._worker.stdin is not None
        self._is_busy = True
        with suppress(BrokenPipeError):  # Its death shows when the answer is read.
            self._worker.stdin.write(json.dumps([verb, self.deadline - time.monotonic(), arguments]).encode() + b"\n")
            self._worker.stdin.flush()

    def _receive(self, check: Callable[[], None]) -> Any:
        reply = json.loads(self._line(check))
        self._is_busy = isinstance(reply, list)
        if isinstance(reply, list) or "error" not in reply:
            return reply
        if reply["error"] == "oversized":
            raise Oversized(self.terms.max_bytes)
        if reply["error"] == "memory":
            raise ToolError(
                f"The statement was ended at its limit of {self.terms.memory_mb:,} MB of memory. "
                "Have it sort, group or build less."
            )
        text = clipped(reply["text"].rstrip(".") + ".", MAX_ERROR_CHARS)
        raise BadStatement(text) if reply["error"] == "invalid" else ToolError(text)

    def _line(self, check: Callable[[], None]) -> bytearray:
        assert self._worker is not None
        assert self._worker.stdout is not None
        searched, waiting = 0, select.poll()
        waiting.register(self._worker.stdout, select.POLLIN)
        while (end := self._unread.find(b"\n", searched)) < 0:
            searched = len(self._unread)
            check()
            if waiting.poll(POLL_SECONDS * 1000):
                if not (data := os.read(self._worker.stdout.fileno(), 1 << 16)):
                    check()
                    raise _Died("SQLite ended without an answer. Try a simpler statement.")
                self._unread += data
        line = self._unread[:end]
        del self._unread[: end + 1]
        return line


def _checked(path: str) -> Path:
    """The file that `path` leads to, unless it is Lockgate's own under any name."""
    real, barred = os.path.realpath(path), barred_places()
    inodes = {found.inode for found in existing([real])}
    if any(is_within(real, place) for place in barred) or any(own.inode in inodes for own in existing(barred)):
        raise ToolError("This database is among Lockgate's own files, which no tool may open. Tell the user.")
    if not os.path.isfile(real):
        raise ToolError("The database's file does not exist. Tell the user.")
    return Path(real)
