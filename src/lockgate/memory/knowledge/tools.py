"""A knowledge base's methods as tools, which is how they pass the gate within a run."""

from __future__ import annotations

from typing import Any

from lockgate.core.users import User
from lockgate.gate.tools import Tool, ToolOptions
from lockgate.isolation.drivers import SYNC, finish
from lockgate.memory.knowledge.citations import show
from lockgate.memory.knowledge.library import Library
from lockgate.memory.knowledge.results import DocumentInfo, IngestReport, Passage
from lockgate.memory.knowledge.sources import Order, ReadOptions

# These take as long as their documents do. The run's own limit of time still holds.
_LONG_SECONDS = 24 * 3600.0

HOW_TO_CITE = "Each passage has a marker in square brackets. After each fact that you take from one, copy its marker."


def own_tools(library: Library, user: User | None, results: ToolOptions) -> dict[str, Tool[..., Any]]:
    """By verb, the tool behind each method but `ingest`. `results` says how to label what the base holds."""

    def search(query: str, limit: int) -> list[Passage] | None:
        return finish(library.search(user, SYNC, query, limit))

    def documents() -> list[DocumentInfo]:
        return library.documents(user)

    def reembed() -> IngestReport:
        return finish(library.reembed(user, SYNC))

    def remove(sources: list[str]) -> list[str]:
        return library.remove(user, sources)

    def drop() -> None:
        library.drop(user)

    declared: dict[str, tuple[Any, ToolOptions]] = {
        "search": (search, {"effect": "read", **results}),
        "list": (documents, {"effect": "read", **results}),
        "reembed": (reembed, changing(library.tenant is not None)),
        "remove": (remove, {"effect": "irreversible"}),
        "drop": (drop, {"effect": "irreversible", "idempotent": True}),
    }
    made: dict[str, Tool[..., Any]] = {}
    for verb, (fn, options) in declared.items():
        named: ToolOptions = {**options, "name": f"{verb}_{library.name}"}
        made[verb] = Tool(fn, **named)
    return made


def ingesting_tool(library: Library, user: User | None, options: ReadOptions) -> Tool[..., IngestReport]:
    """The tool behind one call of `ingest`. The options are no arguments, so a password is not shown or recorded."""

    def ingest(paths: list[str], texts: dict[str, str]) -> IngestReport:
        return finish(library.ingest(user, SYNC, Order(paths, texts, {}, options)))

    declared: ToolOptions = {**changing(library.tenant is not None), "name": f"ingest_{library.name}"}
    return Tool(ingest, **declared)


def models_tool(library: Library, user: User | None, limit: int, options: ToolOptions) -> Tool[[str], str]:
    """The search that a model calls. It chooses the query, and nothing else."""

    def search(query: str) -> str:
        return show(finish(library.search(user, SYNC, query, limit)))

    return Tool(search, **options)


def changing(is_shared: bool) -> ToolOptions:
    """The options of a tool that adds to a base. What goes into a shared one reaches other people."""
    return {"effect": "send" if is_shared else "write", "idempotent": True, "timeout": _LONG_SECONDS}
