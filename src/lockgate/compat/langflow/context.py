"""The changes to a node that depend on the nodes around it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from lockgate.compat.langflow.draft import Draft
from lockgate.compat.langflow.export import LOOP_BACK, Link
from lockgate.flows.excerpts import reached
from lockgate.flows.templating import names_in, renamed

_KEEP_COLUMNS = ("batch_run", "if_else", "loop", "split_text")
_MOST_SAID = 20


def rename_columns(drafts: Mapping[str, Draft], links: Iterable[Link]) -> None:
    """Have the nodes that read a search's or a page's columns call them by our names."""
    readers: dict[str, list[str]] = {}
    for link in (link for link in links if link.field != LOOP_BACK):
        readers.setdefault(link.source, []).append(link.target)
    todo = [(id, id, draft.rule.columns) for id, draft in drafts.items() if draft.rule.columns]
    seen = {id for id, _, _ in todo}
    while todo:
        origin, id, columns = todo.pop()
        for draft in (drafts[reader] for reader in readers.get(id, ()) if reader in drafts and reader not in seen):
            seen.add(draft.id)
            if draft.type in ("parser", *_KEEP_COLUMNS):
                _read_as(draft, origin, columns)
            if draft.type in _KEEP_COLUMNS:
                added = draft.values.get("into", "answer")
                todo.append((origin, draft.id, {**columns, added: added} if draft.type == "batch_run" else columns))


def _read_as(draft: Draft, origin: str, columns: Mapping[str, str]) -> None:
    template, column = draft.values.get("template", ""), draft.values.get("column")
    for name in [column] if column else names_in(template)[:_MOST_SAID]:
        if name not in columns:
            draft.say(f"It reads the column {name[:64]!r}, which {origin} does not give here.")
        elif name != columns[name]:
            draft.say(f"It reads the column {name!r} of {origin} as {columns[name]!r}.")
    if template:
        draft.values["template"] = renamed(template, columns)
    if column and column in columns:
        draft.values["column"] = columns[column]


def fill_before_searching(drafts: Mapping[str, Draft], links: Iterable[Link]) -> None:
    """Langflow's users run a store's filling half by hand. Here both halves run, so the search has to wait."""
    starts = (id for id, draft in drafts.items() if draft.type in ("knowledge_search", "loop", "if_else"))
    later = reached(starts, ((link.source, link.target) for link in links))
    fillers = {d.values.get("base"): d for d in drafts.values() if d.type == "knowledge_ingest" and d.id not in later}
    for draft in drafts.values():
        if draft.type == "knowledge_search" and (filler := fillers.get(draft.values.get("base"))):
            draft.join(f"{filler.id}.text", f"{draft.id}.after")
            draft.say(f"It waits for {filler.id}, which fills the same base.")
