"""Tells a model what a refresh did to its copy, with the next result that it reads."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any

from lockgate.core.errors import ToolError
from lockgate.gate.scope import current
from lockgate.toolbox.files.changes import listed
from lockgate.toolbox.files.copying import NOTHING
from lockgate.toolbox.files.locks import locked
from lockgate.toolbox.files.paths import Parts
from lockgate.toolbox.files.tree import Tree, worded
from lockgate.toolbox.workspace.copies import Copy
from lockgate.toolbox.workspace.refreshing import Refreshed

_LISTS = {
    "updated": "Your copy now has the new version of: {}.",
    "removed": "These are gone from your copy too: {}.",
    "conflicts": "You changed these too, so they cannot be applied until you call {discard} on each and redo that: {}.",
}

_heard: ContextVar[list[str] | None] = ContextVar("heard", default=None)


def with_news(fn: Callable[..., str]) -> Callable[..., str]:
    """`fn`, for a model: any news goes before its result or its error. Code gets exact values, and leaves the news."""

    @wraps(fn)
    def for_model(*args: Any, **kwargs: Any) -> str:
        token = _heard.set(heard := list[str]())
        try:
            result = fn(*args, **kwargs)
        except ToolError as error:
            if heard:
                raise ToolError("\n".join([*heard, str(error)])) from error
            raise
        finally:
            _heard.reset(token)
        return "\n".join([*heard, result])

    return for_model


class News:
    """Kept beside a copy: the turn in which it was last refreshed, what is yet to be told, and what is `unread`."""

    def __init__(self, copy: Copy) -> None:
        self._copy, self._folder = copy, copy.home / "news"

    @property
    def is_fresh(self) -> bool:
        """Whether the copy has been refreshed since the run started, or was last resumed."""
        return bool(self._read().get("turn") == _turn())

    def note(self, refreshed: Refreshed) -> None:
        """Record a refresh."""
        with self._changing() as kept:
            untold = kept.get("untold", {})
            named = {*refreshed.updated, *refreshed.removed}
            for name in ("updated", "removed"):
                earlier = set(map(tuple, untold.get(name, ()))) - named
                untold[name] = sorted({*earlier, *getattr(refreshed, name)})
            untold |= {"conflicts": sorted(refreshed.conflicts), "fault": refreshed.fault}
            unread = set(map(tuple, kept.get("unread", ()))) - named | set(refreshed.updated)
            kept |= {"turn": None if refreshed.is_cut_short else _turn(), "untold": untold, "unread": sorted(unread)}

    def tell(self, discard: str) -> None:
        """Hand what is untold to the call in hand, if a model reads that. `discard` names the tool for conflicts."""
        if (heard := _heard.get()) is None or not any(self._read().get("untold", {}).values()):
            return
        with self._changing() as kept:
            untold = kept.pop("untold", {})
        said = [
            text.format(listed(list(map(tuple, untold[name]))), discard=discard)
            for name, text in _LISTS.items()
            if untold.get(name)
        ]
        if said:
            heard.append(f"[The real folder has changed. {' '.join(said)}]")
        if untold.get("fault"):
            heard.append(f"[Your copy may be behind the real folder, as updating it failed. {untold['fault']}]")

    def is_unread(self, parts: Parts) -> bool:
        """Whether a refresh has changed this file since the thread last read it."""
        return list(parts) in self._read().get("unread", ())

    def mark_read(self, parts: Parts) -> None:
        """Note that the thread has seen the file as it now is."""
        if self.is_unread(parts):
            with self._changing() as kept:
                kept["unread"] = [other for other in kept["unread"] if other != list(parts)]

    def _read(self) -> dict[str, Any]:
        try:
            return dict(json.loads((self._folder / "news.json").read_bytes()))
        except FileNotFoundError:
            return {}

    @contextmanager
    def _changing(self) -> Iterator[dict[str, Any]]:
        """Calls that share the copy take turns at this."""
        with worded(()):
            self._folder.mkdir(exist_ok=True)
        with Tree(self._folder, NOTHING, (), 0) as folder, locked(folder.descriptor):
            yield (kept := self._read())
            self._copy.keep(self._folder / "news.json", kept)


def _turn() -> str:
    scope = current.get()
    assert scope is not None
    run = scope.run.log.state.run
    assert run is not None
    return f"{run.id} {run.since}"
