"""Signs a journal's heads for its witness, and tells whether the journal still holds what was witnessed.

A head is sent only after its record is committed. So a journal that is ahead of its witness was merely cut off
between the two, and one that is behind has lost something. No head is ever sent for a chain that is behind,
since that would wipe out the evidence: only accepting the loss does so, by starting a new era.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from lockgate.core.errors import JournalError, LockgateWarning, Tampered, describe
from lockgate.journal.database import OWN_LOG, Database, ThreadRow
from lockgate.journal.rotation import erasure_of
from lockgate.journal.sealing import Chain
from lockgate.journal.witness import Head, Witness

OWN_SLOT = "journal"


class Witnessing:
    """One journal's dealings with its witness. With none, it can still sign heads and check them."""

    def __init__(self, database: Database, chain: Chain, witness: Witness | None) -> None:
        self._database, self._chain, self.witness = database, chain, witness
        self.id = chain.sign("journal").hex()

    def slot(self, tenant: str, owner: str, name: str) -> str:
        """Stands for a thread by name, so that a dropped one is known when its name is used again."""
        return self._chain.sign("slot", tenant, owner, name).hex()

    def sign(self, slot: str, era: int, thread: int, seq: int, link: bytes) -> Head:
        """A head of this journal."""
        facts = (slot, era, thread, seq, link.hex())
        return Head(self.id, *facts, self._chain.sign("witness", *facts).hex())

    def present(self, slot: str, era: int, thread: int) -> Head:
        """The head of a chain as it is now."""
        seq = self._database.length(thread)
        link = self._database.link(thread, seq)
        return self.sign(slot, era, thread, seq, link if isinstance(link, bytes) else b"")

    def put(self, head: Head) -> None:
        """Send a head, or raise `JournalError`."""
        if self.witness:
            try:
                self.witness.put(head)
            except Exception as error:
                raise self._unreachable(error) from error

    def heads(self, slot: str | None = None, *, of: str | None = None) -> list[Head]:
        """The witnessed heads of one slot or of all, but for those of past eras. Raises `JournalError`."""
        journal = of or self.id
        try:
            found = list(self.witness.heads(journal, slot)) if self.witness else []
            return in_force(head for head in found if head.journal == journal and slot in (None, head.slot))
        except Exception as error:
            raise self._unreachable(error) from error

    def latest(self, slot: str) -> Head | None:
        """The witnessed head of highest rank in a slot."""
        return max(self.heads(slot), key=lambda head: head.rank, default=None)

    def fault(self, head: Head, live: ThreadRow | None) -> str | None:
        """How the journal falls short of a head, if it does. `live` is the thread that now has the head's name."""
        facts = (head.slot, head.era, head.thread, head.seq, head.link)
        if self._chain.sign("witness", *facts).hex() != head.signature:
            return "its head was not signed by this journal"
        if head.seq == 0:
            return None
        link = self._database.link(head.thread, head.seq)
        if not isinstance(link, bytes) or link.hex() != head.link:
            if head.thread != OWN_LOG and (live is None or live.id != head.thread):
                return f"it had {head.seq} records as thread number {head.thread}, and is gone"
            if (length := self._database.length(head.thread)) < head.seq:
                return f"it had {head.seq} records, and now has {length}"
            return f"record {head.seq} is not the one that was written"
        if head.thread == OWN_LOG or (live and live.id == head.thread):
            return None
        if (live is None or live.id > head.thread) and self._was_erased(head.thread):
            return None
        return f"it was thread number {head.thread}, and is gone without having been erased"

    def require(self, name: str, head: Head | None, live: ThreadRow | None) -> None:
        """Raise unless a thread may be written to."""
        if head and (fault := self.fault(head, live)):
            raise Tampered(
                f"Thread {name!r} is behind its witness: {fault}. It may have forgotten actions that ran. "
                "Put back the latest journal or, if the loss is known, run `lockgate audit accept --reason TEXT`."
            )

    @property
    def place(self) -> str | None:
        """Stands for the journal's path. A local witness files under it the id of each journal that was there."""
        place = self._database.place
        return f"at {place}" if place and self.witness and self.witness.is_local else None

    def _was_erased(self, thread: int) -> bool:
        row = self._database.numbered(thread)
        return bool(row and erasure_of(self._database, self._chain, row))

    def _unreachable(self, error: Exception) -> JournalError:
        if isinstance(error, JournalError):
            return error
        return JournalError(
            f"Cannot use the witness at {self.witness}: {describe(error).rstrip('.')}. "
            "No run starts and no action runs without it, so mend it or name another in the settings."
        )


class Watch(NamedTuple):
    """Where the writer of one thread sends its heads."""

    witnessing: Witnessing
    slot: str
    era: int

    @property
    def needs_sync(self) -> bool:
        """Whether a head would outlast a power cut that its record did not."""
        return bool(self.witnessing.witness and not self.witnessing.witness.is_local)

    def tell(self, thread: int, seq: int, link: bytes) -> None:
        """Send a head, or raise `JournalError`."""
        if self.witnessing.witness:
            self.witnessing.put(self.witnessing.sign(self.slot, self.era, thread, seq, link))


def in_force(heads: Iterable[Head]) -> list[Head]:
    """The heads of each slot's latest era."""
    ordered = sorted(heads, key=lambda head: head.rank)
    eras = {head.slot: head.era for head in ordered}
    return [head for head in ordered if head.era == eras[head.slot]]


@contextmanager
def or_warn(consequence: str) -> Iterator[None]:
    """Turns the journal's failure into a warning, around what follows work that is done and recorded."""
    try:
        yield
    except JournalError as error:
        warnings.warn(f"{consequence} {error}", LockgateWarning, stacklevel=3)
