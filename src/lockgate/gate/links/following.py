"""Lets a fetch tool open, unasked, a few of the links that pages and searches have shown it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from lockgate.gate.grants import Grant
from lockgate.gate.links.citing import was_offered
from lockgate.journal.state import ThreadState


class Following:
    """Up to `count` links in a run, of those that `is_fit`. Their uses are counted as those of a grant."""

    def __init__(self, tool: str, count: int, is_fit: Callable[[str], bool]) -> None:
        self.count, self._is_fit = count, is_fit
        self._grant = Grant(tool, times=count, may_disclose="which links it opens")

    def grant_for(self, args: Mapping[str, Any], state: ThreadState) -> Grant | None:
        """The grant to spend, if the call's one argument is such a link and one is left."""
        assert state.run is not None
        url = next(iter(args.values())) if len(args) == 1 else None
        is_link = isinstance(url, str) and was_offered(url, state.cited) and self._is_fit(url)
        return self._grant if is_link and state.run.grant_uses.get(self._grant.id, 0) < self.count else None
