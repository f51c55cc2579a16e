"""A model's text is made safe as it arrives, before it is streamed or recorded, so every way out shows the same."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from lockgate.core.redaction.pieces import RedactedPieces
from lockgate.gate.links.addresses import Allowance
from lockgate.gate.scope import Scope
from lockgate.gate.secrets.shield import current_shield

if TYPE_CHECKING:
    from lockgate.gate.links.inert import InertPieces

_NOT_PROSE = re.compile(r"[^\w\s.,;!?'\"%$-]|\.\S")


def is_bare_prose(text: str) -> bool:
    """Whether a text is only words and sentence marks, and so holds no link or markup."""
    return _NOT_PROSE.search(text) is None


class ReplyFilter:
    """Redacts the reply to a call that starts now and, if the thread is tainted, makes its links inert."""

    def __init__(self, scope: Scope, hosts: tuple[frozenset[str], ...]) -> None:
        self._shield, state = current_shield(), scope.run.log.state
        self._allowance = None
        if (state.labels.tainted or scope.labels.tainted) and "allow_images" not in self._shield.opt_outs:
            self._allowance = Allowance(hosts, state.links, state.cited, "allow_links" in self._shield.opt_outs)

    def __call__(self, text: str) -> str:
        """A whole text. If there is nothing to change, it is the same object."""
        if not text:
            return text
        safe = self._shield()(text)
        if not is_bare_prose(safe) and (links := self._links()):
            safe = links.end(safe)
        return text if safe == text else safe

    def pieces(self) -> ReplyPieces:
        """A filter for one text that is streamed."""
        return ReplyPieces(RedactedPieces(self._shield), self._links())

    def _links(self) -> InertPieces | None:
        if self._allowance is None:
            return None
        from lockgate.gate.links import inert  # Its patterns take a while to compile.

        return inert.InertPieces(self._allowance)


class ReplyPieces:
    """Joined, what this gives is what its `ReplyFilter` makes of the whole."""

    def __init__(self, secrets: RedactedPieces, links: InertPieces | None) -> None:
        self._secrets, self._links = secrets, links

    def feed(self, piece: str) -> list[str]:
        """Take a piece, and give those that are now safe to show."""
        return self._without_links(self._secrets.feed(piece))

    def end(self) -> list[str]:
        """Give the rest."""
        safe = self._without_links(self._secrets.end())
        return [*safe, rest] if self._links and (rest := self._links.end()) else safe

    def _without_links(self, pieces: list[str]) -> list[str]:
        return list(filter(None, map(self._links.feed, pieces))) if self._links else pieces
