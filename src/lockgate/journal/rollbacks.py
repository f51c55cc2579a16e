"""Finds where a journal falls short of signed heads, and writes and reads the heads that an operator keeps."""

from __future__ import annotations

import json
import secrets
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lockgate.core.errors import UsageError
from lockgate.core.requests import APPROVAL_SECONDS
from lockgate.journal.database import OWN_LOG, Database, ThreadRow
from lockgate.journal.records import PERMITS, RESTORED, Actor, Noted, Record
from lockgate.journal.state import ThreadState
from lockgate.journal.thread import Thread
from lockgate.journal.verify import Problem
from lockgate.journal.witness import Head
from lockgate.journal.witnessing import OWN_SLOT, Witnessing

_MAY_HAVE_RUN = "This may have been done already: the thread was restored from an older copy. Check first."


class Rollback(NamedTuple):
    """A head that the journal no longer holds. `live` is the thread that now has its name."""

    head: Head
    live: ThreadRow | None
    problem: Problem


def live_threads(database: Database, witnessing: Witnessing) -> dict[str, ThreadRow]:
    """The threads that are not erased, by slot."""
    return {witnessing.slot(row.tenant, row.owner, row.name): row for row in database.threads() if not row.erased}


def find(database: Database, witnessing: Witnessing, heads: Sequence[Head], source: str) -> Iterator[Rollback]:
    """One rollback for each slot that has any. Read `heads` first, so that a writer cannot get them ahead."""
    threads, found = live_threads(database, witnessing) if heads else {}, set()
    for head in reversed(heads):
        live = threads.get(head.slot)
        if head.slot in found or not (fault := witnessing.fault(head, live)):
            continue
        found.add(head.slot)
        named = live or database.numbered(head.thread)
        if named is None or witnessing.slot(named.tenant, named.owner, named.name) != head.slot:
            subject = "the journal's own log" if head.slot == OWN_SLOT else "a thread"
            yield Rollback(head, live, Problem(f"{subject} is behind {source}: {fault}", behind=True))
        else:
            what = f"it is behind {source}: {fault}"
            yield Rollback(head, live, Problem(what, named.name, named.owner, named.tenant, behind=True))


def replaced(witnessing: Witnessing) -> Iterator[Rollback]:
    """The other journals that were at this one's path."""
    for head in witnessing.heads(of=place) if (place := witnessing.place) else ():
        if head.slot != witnessing.id and head.seq:
            what = f"another journal, {head.slot}, was at this path, and was moved or deleted"
            yield Rollback(head, None, Problem(what, behind=True))


def forgiving(witnessing: Witnessing, rollback: Rollback) -> Head:
    """The head that accepts a rollback, by starting a new era from where the chain is now."""
    head, live, _ = rollback
    if head.journal != witnessing.id:
        return Head(head.journal, head.slot, head.era + 1, 0, 0, "", "")
    if live is None and head.slot != OWN_SLOT:
        return witnessing.sign(head.slot, head.era + 1, 0, 0, b"")
    return witnessing.present(head.slot, head.era + 1, live.id if live else OWN_LOG)


def ask_again(thread: Thread, state: ThreadState, now: float) -> bool:
    """Note the loss, ask anew for each call that may have run since, and release the thread. False if it never ran.

    The new id keeps an answer that was given before the loss, or is sent again, from counting.
    """
    if state.run is None:
        return False
    records = [Record(thread.seq + 1, Actor("lockgate", state.run.id), now, Noted(RESTORED, {}))]
    for entry in (entry for by_key in state.entries.values() for entry in by_key.values()):
        is_allowed = entry.status == "answered" and entry.answer and entry.answer.verdict in PERMITS
        if (ask := entry.ask) and ask.kind != "question" and (entry.status == "asked" or is_allowed):
            why = ask.why if ask.may_have_run else f"{_MAY_HAVE_RUN} {ask.why}"
            expires = ask.expires and now + APPROVAL_SECONDS
            again = ask._replace(id=secrets.token_hex(6), why=why, expires=expires, may_have_run=True)
            records.append(Record(thread.seq + len(records) + 1, Actor(entry.asker, state.run.id), now, again))
    thread.write(records, durable=False)
    thread.release(state.graph, state.status, now, is_asking=len(records) > 1 or bool(state.waiting()))
    return True


def write_heads(database: Database, witnessing: Witnessing) -> str:
    """The present head of every chain, as JSON Lines."""
    slots = [(witnessing.slot(row.tenant, row.owner, row.name), row.id) for row in database.threads()]
    heads = [witnessing.present(slot, 0, thread) for slot, thread in [(OWN_SLOT, OWN_LOG), *slots]]
    return "".join(json.dumps(head.as_dict()) + "\n" for head in heads)


def read_heads(text: str, witnessing: Witnessing) -> list[Head]:
    """The reverse of `write_heads`. Mail and editors may have broken its lines anew."""
    decoder, rest, at = json.JSONDecoder(), "".join(text.lstrip("\ufeff").split()), 0
    heads: list[Head] = []
    try:
        while at < len(rest) or not heads:
            fields, at = decoder.raw_decode(rest, at)
            heads.append(Head.from_dict(fields))
    except (ValueError, RecursionError):
        raise UsageError(
            f"Head {len(heads) + 1} cannot be read. Give all that `lockgate audit head` printed, and nothing else."
        ) from None
    if any(head.journal != witnessing.id for head in heads):
        raise UsageError("The heads are those of another journal. If it is this one's path, the journal was replaced.")
    return heads
