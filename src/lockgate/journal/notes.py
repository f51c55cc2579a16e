"""The journal's own log: a chain of `Noted` records, for what belongs to no thread.

It needs no lease, since each record is added in a transaction that first reads the last one. An event's name
is stored in the clear, in the place of a run's id, so that its latest record can be found without reading all.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from lockgate.core.errors import Tampered, UsageError
from lockgate.core.users import checked_name
from lockgate.journal.codec import pack, unpack
from lockgate.journal.database import OWN_LOG, Database
from lockgate.journal.records import Actor, Noted, Record
from lockgate.journal.sealing import Chain, Row


class Notes:
    """Reads and adds to the log."""

    def __init__(self, database: Database, chain: Chain) -> None:
        self._database, self._chain = database, chain
        self._cipher = chain.cipher("notes")

    def append(self, event: str, actor: str, now: float, facts: Mapping[str, Any]) -> Row:
        """Add a record. Call it in a transaction."""
        body = self._cipher.seal(_packed(checked_name(event, "note's event"), facts))
        seq = self._database.length(OWN_LOG) + 1
        header = (seq, "noted", event, None, actor, int(now * 1e6))
        row = Row(*header, body, self._chain.link(self._link_before(seq), pack(header), body))
        self._database.add_note(row)
        return row

    def since(self, after: int) -> Iterator[Record]:
        """The records after a number, each checked against the one before."""
        link = self._link_before(after + 1)
        for seq, row in enumerate(self._database.notes(after), after + 1):
            if (record := self._open(link, row)) is None:
                raise Tampered(
                    f"The journal's own log cannot be trusted: record {seq} is not the one that was written. "
                    "Restore the journal from a backup."
                )
            link = row.link
            yield record

    def latest(self, event: str) -> Mapping[str, Any] | None:
        """The facts of the event's last record, if there is one and it is sound."""
        row = self._database.last_note(event)
        record = row and self._open(self._link_before(row.seq), row)
        return record.body.facts if record and isinstance(record.body, Noted) else None

    def _open(self, previous: bytes, row: Row) -> Record | None:
        if not self._chain.follows(previous, row) or (plain := self._cipher.open(row.body)) is None:
            return None
        return Record(row.seq, Actor(row.actor, ""), row.time / 1e6, Noted(row.run, unpack(plain)))

    def _link_before(self, seq: int) -> bytes:
        link = self._database.link(OWN_LOG, seq - 1) if seq > 1 else None
        return link if isinstance(link, bytes) else self._chain.sign("own log")


def _packed(event: str, facts: Mapping[str, Any]) -> bytes:
    try:
        unpack(packed := pack(dict(facts)))
    except (TypeError, ValueError, OverflowError) as error:
        raise UsageError(
            f"The facts of {event!r} cannot be noted ({error}). Give text, numbers, booleans, lists and dicts."
        ) from None
    return packed
