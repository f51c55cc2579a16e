"""Answers a store's reads."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from lockgate.core.store import GetOp, ListNamespacesOp, Namespace, Op, Result, SearchOp
from lockgate.memory.entries import Address, Entry, Vector, newest_first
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
    ranked = _ranked(op, draft, vector, cosines, habits)
    page = list(islice(ranked, min(op.offset, sys.maxsize), _end(op)))
    if vector is not None:
        draft.backend.confirm((entry for entry, _ in page), vector, cosines)
    return page


def _ranked(
    op: SearchOp, draft: Draft, vector: Vector | None, cosines: Mapping[Address, float], habits: Habits
) -> Iterable[Scored]:
    contents, prefix, passes = draft.contents, op.namespace_prefix, compile_filter(op.filter)

    def is_wanted(entry: Entry | None) -> bool:
        return entry is not None and entry.is_shown(draft.now) and passes(entry.value)

    def is_at(address: Address) -> bool:
        return address[0][: len(prefix)] == prefix and is_wanted(contents.load(address))

    if habits.keywords and op.query and not op.query.isspace():
        hits = contents.ranker.search(op.query, vector, _end(op), is_at, cosines)
        return [(entry, score) for address, score in hits if (entry := contents.load(address))]
    entries: Iterable[Entry] = filter(is_wanted, contents.scan(prefix))
    if habits.newest_first:
        entries = newest_first(entries)
    return ((entry, None) for entry in entries) if vector is None else by_meaning(entries, vector, cosines)


def _end(op: SearchOp) -> int:
    return min(op.offset + op.limit, sys.maxsize)


def _list(op: ListNamespacesOp, draft: Draft) -> Answer:
    rules = op.match_conditions or ()
    start = next((rule.path for rule in rules if rule.match_type == "prefix"), ())

    def shown_in(namespace: Namespace) -> Iterable[Entry]:
        return (entry for entry in draft.contents.namespaces[namespace].values() if entry.is_shown(draft.now))

    groups: dict[Namespace, list[Namespace]] = {}
    for namespace in draft.contents.under(tuple(takewhile(lambda part: part != "*", start))):
        if all(meets(namespace, rule) for rule in rules) and any(shown_in(namespace)):
            groups.setdefault(namespace[: op.max_depth], []).append(namespace)
    page = sorted(groups)[op.offset : op.offset + op.limit]
    # A namespace is text too, and whoever wrote an item may have chosen it.
    return Answer(page, [entry for listed in page for namespace in groups[listed] for entry in shown_in(namespace)])
