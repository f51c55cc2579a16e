"""Answers a store's reads."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lockgate.core.store import GetOp, ListNamespacesOp, Namespace, Op, Result, SearchOp
from lockgate.memory.entries import Address, Entry, Vector
from lockgate.memory.filters import compile_filter, meets
from lockgate.memory.part import Draft
from lockgate.memory.ranking import Scored, by_meaning


class Answer(NamedTuple):
    """An operation's result, and the entries that it tells of."""

    result: Result = None
    sources: Sequence[Entry] = ()


class Habits(NamedTuple):
    """Whether a store searches by words, whether reading renews items, and whether it lists the newest first."""

    keywords: bool
    refreshes: bool
    newest_first: bool = False


def answer(op: Op, draft: Draft, queries: Mapping[str, Vector], habits: Habits) -> Answer:
    """What an operation reads. Items that it renews go into the draft."""
    match op:
        case GetOp():
            entry = draft.contents.load((op.namespace, op.key))
            found = Answer(entry.item(), [entry]) if entry and entry.is_shown(draft.now) else Answer()
        case SearchOp():
            page = _page(op, draft, queries.get(op.query or ""), habits)
            found = Answer([entry.found(score) for entry, score in page], [entry for entry, _ in page])
        case ListNamespacesOp():
            return _list(op, draft)
        case _:
            return Answer()
    if habits.refreshes if op.refresh_ttl is None else op.refresh_ttl:
        for entry in found.sources:
            if entry.ttl is not None and entry.origin.author != "model":  # Or recalling would keep it for ever.
                draft.set(entry.address, entry._replace(touched_at=draft.now))
    return found


def _page(op: SearchOp, draft: Draft, vector: Vector | None, habits: Habits) -> list[Scored]:
    cosines = {} if vector is None else draft.backend.cosines(draft.contents.scan(()), vector)
    page = _ranked(op, draft, vector, cosines, habits)[op.offset : op.offset + op.limit]
    if vector is not None:
        draft.backend.confirm((entry for entry, _ in page), vector, cosines)
    return page


def _ranked(
    op: SearchOp, draft: Draft, vector: Vector | None, cosines: Mapping[Address, float], habits: Habits
) -> list[Scored]:
    contents, prefix, passes = draft.contents, op.namespace_prefix, compile_filter(op.filter)

    def is_wanted(entry: Entry | None) -> bool:
        return entry is not None and entry.is_shown(draft.now) and passes(entry.value)

    def is_at(address: Address) -> bool:
        return address[0][: len(prefix)] == prefix and is_wanted(contents.load(address))

    if habits.keywords and op.query and not op.query.isspace():
        hits = contents.ranker.search(op.query, vector, op.offset + op.limit, is_at, cosines)
        return [(entry, score) for address, score in hits if (entry := contents.load(address))]
    entries = list(filter(is_wanted, contents.scan(prefix)))
    if habits.newest_first:
        entries.sort(key=lambda entry: (entry.updated_at, entry.place[1]), reverse=True)
    return [(entry, None) for entry in entries] if vector is None else by_meaning(entries, vector, cosines)


def _list(op: ListNamespacesOp, draft: Draft) -> Answer:
    groups: dict[Namespace, list[Entry]] = {}
    for entry in draft.contents.scan(()):
        if entry.is_shown(draft.now) and all(meets(entry.namespace, rule) for rule in op.match_conditions or ()):
            groups.setdefault(entry.namespace[: op.max_depth], []).append(entry)
    page = sorted(groups)[op.offset : op.offset + op.limit]
    # A namespace is text too, and whoever wrote an item may have chosen it.
    return Answer(page, [entry for namespace in page for entry in groups[namespace]])
