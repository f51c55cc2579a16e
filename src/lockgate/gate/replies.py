"""A model's text is made safe as it arrives, before it is streamed or recorded, so every way out shows the same."""

from __future__ import annotations

import re
from collections.abc import Callable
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
        # A provider's own tool can taint the thread within the call, when the reply is already on its way.
        is_tainted = state.labels.tainted or scope.labels.tainted or "allow_hosted_tools" in self._shield.opt_outs
        if is_tainted and "allow_images" not in self._shield.opt_outs:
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


class ReplyStream:
    """Takes the pieces of one reply from a model, and passes on what is safe. `shown` is the text that went out.

    `check` raises once the run no longer wants the reply.
    """

    def __init__(
        self,
        make_safe: ReplyFilter,
        check: Callable[[], None],
        on_text: Callable[[str], None] | None,
        on_reasoning: Callable[[str], None] | None,
    ) -> None:
        self.shown: list[str] = []
        self._make_safe, self._check = make_safe, check
        self._on_text, self._on_reasoning = on_text, on_reasoning
        self._text = make_safe.pieces()
        self._thought: ReplyPieces | None = None

    def text(self, piece: str) -> None:
        """Take more of the answer."""
        self._check()
        if piece:
            self._end_thought()
        self._show(self._text.feed(piece))

    def reasoning(self, piece: str) -> None:
        """Take more of the thinking."""
        self._check()
        if self._on_reasoning:
            self._thought = self._thought or self._make_safe.pieces()
            for safe in self._thought.feed(piece):
                self._on_reasoning(safe)

    def end(self) -> None:
        """Pass on what was held back."""
        self._end_thought()
        self._show(self._text.end())

    def _end_thought(self) -> None:
        """The last words of a thought must not wait behind the answer."""
        if self._thought and self._on_reasoning:
            thought, self._thought = self._thought, None
            for safe in thought.end():
                self._on_reasoning(safe)

    def _show(self, pieces: list[str]) -> None:
        if self._on_text:
            for piece in pieces:
                self.shown.append(piece)
                self._on_text(piece)
