"""One writer per thread.

A lease names its holder and raises the thread's fence, which the database checks on every append. So a
writer that was frozen past its lease cannot add a record, and with no record it cannot start an effect.
"""

from __future__ import annotations

import os
import re
import secrets
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from lockgate.core.errors import JournalError
from lockgate.journal.database import Database, ThreadRow, busy

LEASE_SECONDS = 15.0
_POLL_SECONDS = 0.1
_LINGER_POLLS = 50


class Lease:
    """This process's hold on a thread. A background thread renews it, and watches for a stop."""

    def __init__(self, database: Database, row: ThreadRow) -> None:
        """Take the lease, or raise `ThreadBusy`. Call it in the transaction that read `row`."""
        if is_held(database, row):
            raise busy(row)
        holder = f"{process_name()} {secrets.token_hex(4)}"
        self.database, self._former = database, row.holder
        self.row = row._replace(holder=holder, fence=row.fence + 1, expires=now(database) + LEASE_SECONDS)
        self.on_stop: Callable[[], None] = lambda: None
        database.take(self.row)
        _keeper.add(self)

    def give_back(self) -> None:
        """Leave the thread as it was found. A dead holder's name stays, since only that shows an orphaned run."""
        self.database.release(self.row._replace(holder=self._former))

    def drop(self) -> None:
        """Stop renewing. This process counts the thread as free, even if the release cannot be written."""
        _keeper.leases.pop(self.row.holder or "", None)


def stop_subject(row: ThreadRow) -> str:
    """The inbox subject that stops the thread's present holder, and no later one."""
    return f"stop:{row.fence}"


def notify_stop(row: ThreadRow) -> None:
    """If the holder is in this process, tell it now rather than at the next poll."""
    if lease := _keeper.leases.get(row.holder or ""):
        lease.on_stop()


def is_held(database: Database, row: ThreadRow) -> bool:
    """Whether the thread has a writer that may still be alive."""
    if row.holder is None or row.expires < now(database):
        return False
    process = row.holder.rpartition(" ")[0]
    return row.holder in _keeper.leases if process == process_name() else not is_dead(process)


def process_name(pid: int | None = None) -> str:
    """What tells this process, or another of this machine, from every other, anywhere and at any time."""
    return f"{_machine()} {pid or os.getpid()} {_birth(pid) if pid else _own_birth(os.getpid())}"


def is_dead(process: str) -> bool:
    """Whether the process of this name is known to have ended. Of one on another machine, that is never known."""
    local = re.fullmatch(rf"{re.escape(_machine())} ([0-9]{{1,9}}) (\S+)", process)
    # Where the system hides when a process started, being alive has to do.
    return local is not None and _birth(int(local[1])) not in (local[2], "-")


def now(database: Database) -> float:
    """The time by the database's clock, on which all machines agree."""
    return time.time() + database.skew


@cache
def _machine() -> str:
    """Names the space in which process ids mean the same. Containers that share a file do not share it."""
    parts = [socket.gethostname()]
    with suppress(OSError):
        parts += [
            Path("/proc/sys/kernel/random/boot_id").read_text().strip(),
            os.readlink("/proc/self/ns/pid"),
        ]
    return "/".join(parts)


def _birth(pid: int) -> str | None:
    """What tells a process from a later one with its id, or None if it is dead."""
    if os.name == "posix":
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            return None
        except PermissionError:
            pass
    try:
        state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return "-"
    return None if state in (b"Z", b"X") else fields[18].decode()


_own_birth = cache(_birth)


class _Keeper:
    """The thread that tends this process's leases, for as long as it has any."""

    def __init__(self) -> None:
        self.leases: dict[str, Lease] = {}
        self._lock = threading.Lock()
        self._awake = False

    def add(self, lease: Lease) -> None:
        with self._lock:
            self.leases[lease.row.holder or ""] = lease
            if not self._awake:
                self._awake = True
                threading.Thread(target=self._tend, name="lockgate-leases", daemon=True).start()

    def _tend(self) -> None:
        idle = 0
        while True:
            time.sleep(_POLL_SECONDS)
            with self._lock:
                idle = 0 if self.leases else idle + 1
                if idle > _LINGER_POLLS:
                    self._awake = False
                    return
            self._poll()

    def _poll(self) -> None:
        held: dict[Database, list[Lease]] = {}
        for lease in list(self.leases.values()):
            held.setdefault(lease.database, []).append(lease)
        for database, leases in held.items():
            stopped: list[Lease] = []
            with database.reserved():
                # If they were all dropped meanwhile, the journal may be closed, and a query would open it again.
                if any(lease.row.holder in self.leases for lease in leases):
                    with suppress(JournalError):  # A run learns of a broken journal from its own next write.
                        _renew(database, leases)
                    with suppress(JournalError):
                        stopped = _stopped(database, leases)
            for lease in stopped:
                with suppress(JournalError):
                    lease.on_stop()


def _renew(database: Database, leases: list[Lease]) -> None:
    expires = now(database) + LEASE_SECONDS
    if due := [lease for lease in leases if expires - lease.row.expires > LEASE_SECONDS / 3]:
        renewed = database.renew([lease.row for lease in due], expires)
        for lease in due:
            if (lease.row.id, lease.row.fence) in renewed:
                lease.row = lease.row._replace(expires=expires)


def _stopped(database: Database, leases: list[Lease]) -> list[Lease]:
    unread = database.unread_subjects()
    return [lease for lease in leases if (lease.row.id, stop_subject(lease.row)) in unread]


_keeper = _Keeper()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_keeper.__init__)  # type: ignore[misc]
