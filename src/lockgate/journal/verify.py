"""Checks every chain in a journal, and names each place where one breaks."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from lockgate.core.errors import Tampered
from lockgate.journal.database import Database, ThreadRow
from lockgate.journal.notes import Notes
from lockgate.journal.records import Noted
from lockgate.journal.rotation import Master, genesis
from lockgate.journal.rows import reopen
from lockgate.journal.sealing import STATE_KINDS, Chain
from lockgate.journal.thread import sign_head

ACCEPTED = "rollback accepted"


@dataclass(frozen=True, slots=True)
class Problem:
    """A place where the journal is not as it was written. Nothing after it in that thread can be trusted.

    With `behind`, what is there is sound, and something that was witnessed is not there.
    """

    what: str
    thread: str | None = None
    owner: str | None = None
    tenant: str | None = None
    seq: int | None = None
    behind: bool = False

    def __str__(self) -> str:
        if self.thread is None:
            return self.what
        place = "" if self.seq is None else f", record {self.seq}"
        return f"thread {self.thread!r} of {self.owner!r}{place}: {self.what}"


@dataclass(slots=True)
class Audit:
    """What a check of the journal covered, and what it found. It is true if it found nothing.

    `witness` says where that is. `unwitnessed` counts the threads that it should know and does not, as after its
    loss. `accepted` counts the chains that an operator let go on after a rollback.
    """

    threads: int = 0
    records: int = 0
    problems: list[Problem] = field(default_factory=list)
    witness: str | None = None
    unwitnessed: int = 0
    accepted: int = 0

    @property
    def ok(self) -> bool:
        """Whether nothing was found."""
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok


def missing_threads(database: Database, chain: Chain) -> Iterator[tuple[int, int]]:
    """The start and stop of each gap among the threads' numbers, unless its loss was accepted."""
    accepted: set[tuple[int, ...]] = set()
    expected = 1
    with suppress(Tampered):
        for _, _, _, note in Notes(database, chain).since(0):
            if isinstance(note, Noted) and note.event == ACCEPTED:
                accepted.update(map(tuple, note.facts.get("gaps", ())))
    for row in database.threads():
        if row.id > expected and (expected, row.id) not in accepted:
            yield expected, row.id
        expected = row.id + 1


def audit(database: Database, master: Master, chain: Chain) -> Audit:
    """Check all threads and rows, and the journal's own log. Safe while others write."""
    report = Audit(problems=[Problem(f"thread number {n} is missing") for n, _ in missing_threads(database, chain)])
    try:
        for _ in Notes(database, chain).since(0):
            pass
    except Tampered as error:
        report.problems.append(Problem(str(error)))
    for row in database.threads():
        count, fault = _check(database, master, chain, row)
        if fault and (latest := database.numbered(row.id)) and latest != row:  # It may have been erased meanwhile.
            count, fault = _check(database, master, chain, latest)
        report.threads += count > 0
        report.records += count
        if fault:
            seq, what = fault
            report.problems.append(Problem(what, row.name, row.owner, row.tenant, seq))
    for thread, seq in database.strays():
        report.problems.append(Problem(f"record {seq} of thread number {thread} has no place in any thread"))
    for collection in database.collections():
        try:
            if rows := reopen(database, master, chain, collection):
                rows.all()
        except Tampered as error:
            report.problems.append(Problem(str(error), owner=str(collection.owner), tenant=str(collection.tenant)))
    return report


def _check(
    database: Database, master: Master, chain: Chain, thread: ThreadRow
) -> tuple[int, tuple[int | None, str] | None]:
    """How many of the thread's records are sound, and where and what the first fault is."""
    link = head = genesis(chain, thread)
    if not thread.erased and master.unwrap(thread, link) is None:
        return 0, (None, "its name, owner or key was changed")
    count, kind = 0, ""
    unexplained: dict[int, str] = {}  # The kinds of the records with no body, until a later record accounts for it.
    for row in database.rows(thread.id):
        if row.seq != count + 1:
            return count, (count + 1, "it is missing")
        if not chain.follows(link, row):
            return count, (row.seq, "it was changed, or moved here from another place")
        count, kind, link = row.seq, row.kind, row.link
        if row.is_dropped:
            unexplained[count] = kind
        if kind == "pruned":
            unexplained = {seq: of for seq, of in unexplained.items() if of not in STATE_KINDS or seq == count - 1}
        if count == thread.head:
            head = link
    if count < thread.head:
        return count, (count + 1, "it is missing")
    if bool(thread.erased) != (kind == "erased"):
        return count, (None, "its records disagree about whether it was erased")
    if thread.erased and master.unwrap(thread, genesis(chain, thread)):
        return count, (None, "it was erased, and its key was put back")
    if unexplained and not thread.erased:
        return min(unexplained) - 1, (min(unexplained), "its body was removed, and not by pruning")
    if sign_head(chain, thread, head) != thread.signature:
        return count, (None, "the note of where it ends was changed")
    return count, None
