"""The changes to a node that depend on the nodes around it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from lockgate.compat.langflow.draft import Draft
from lockgate.compat.langflow.export import LOOP_BACK, Link
from lockgate.flows.templating import renamed

_KEEP_COLUMNS = ("batch_run", "convert", "if_else", "loop", "split_text")


def rename_columns(drafts: Mapping[str, Draft], links: Iterable[Link]) -> None:
    """Have the nodes that read a search's or a page's columns call them by our names."""
    readers = _readers(link for link in links if link.field != LOOP_BACK)
    todo = [(id, draft.rule.columns) for id, draft in drafts.items() if draft.rule.columns]
    seen = {id for id, _ in todo}
    while todo:
        id, columns = todo.pop()
        for draft in (drafts[reader] for reader in readers.get(id, ()) if reader in drafts and reader not in seen):
            seen.add(draft.id)
            before = dict(draft.values)
            if draft.type == "parser" and "template" in before:
                draft.values["template"] = renamed(before["template"], columns)
            elif draft.type in _KEEP_COLUMNS:
                if before.get("column") in columns:
                    draft.values["column"] = columns[before["column"]]
                todo.append((draft.id, {old: new for old, new in columns.items() if old != before.get("into")}))
            if draft.values != before:
                draft.say(f"It reads the columns of {id} by the names that they have here.")


def fill_before_searching(drafts: Mapping[str, Draft], links: Iterable[Link]) -> None:
    """Langflow's users run a store's filling half by hand. Here both halves run, so the search has to wait."""
    readers = _readers(links)
    todo = [id for id, draft in drafts.items() if draft.type in ("knowledge_search", "loop", "if_else")]
    later = set(todo)
    while todo:
        found = {*readers.get(todo.pop(), ())} - later
        later |= found
        todo += found
    fillers = {d.values.get("base"): d for d in drafts.values() if d.type == "knowledge_ingest" and d.id not in later}
    for draft in drafts.values():
        if draft.type == "knowledge_search" and (filler := fillers.get(draft.values.get("base"))):
            draft.join(f"{filler.id}.text", f"{draft.id}.after")
            draft.say(f"It waits for {filler.id}, which fills the same base.")


def _readers(links: Iterable[Link]) -> dict[str, list[str]]:
    readers: dict[str, list[str]] = {}
    for link in links:
        readers.setdefault(link.source, []).append(link.target)
    return readers
