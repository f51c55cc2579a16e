"""Redacts text that comes in pieces. Joined, what it gives is the redaction of the whole."""

from __future__ import annotations

from collections.abc import Callable

from lockgate.core.redaction.redactor import Redactor, replaced

_CONTEXT = 3
_LONG_HOLD = 512


def is_due(held: int, looked_at: int) -> bool:
    """Whether to look again at text that is held back. A long hold must grow by a share, so the time stays linear."""
    return looked_at < _LONG_HOLD or held > looked_at * 1.25


class RedactedPieces:
    """Holds back a piece only while it may end in the start of a secret. A start of up to `slack` is let out.

    Pieces stay whole, since a cut would show a reader how much of a guess was right.
    """

    def __init__(self, redactor: Callable[[], Redactor], slack: int = 0) -> None:
        self._redactor, self._slack = redactor, slack
        self._text = ""
        self._ends: list[int] = []
        # No secret starts before `_open`, and the text before `_sent` is out.
        self._open = self._sent = self._looked_at = 0

    def feed(self, piece: str) -> list[str]:
        """Take a piece, and give those that are now safe to show."""
        self._text += piece
        self._ends.append(len(self._text))
        if not is_due(len(self._text), self._looked_at):
            return []
        return self._release(self._redactor().open_from(self._text, self._open))

    def end(self) -> list[str]:
        """Give the rest."""
        return self._release(len(self._text))

    def _release(self, settled: int) -> list[str]:
        text, safe = self._text, []
        spans = self._redactor().spans(text, self._open)
        inside = {at: start for start, end, _ in spans for at in range(start + 1, end)}
        settled = inside.get(settled, settled)
        limit = len(text) if len(text) - settled <= self._slack else settled
        for end in self._ends:
            if self._sent < end <= limit and end not in inside:
                safe.append(replaced(text, spans, self._sent, end))
                self._sent = end
        # A few settled characters stay, which tell whether a key starts a word.
        keep = min(settled, inside.get(self._sent, self._sent))
        drop = max(keep - _CONTEXT, 0)
        self._ends = [end - drop for end in self._ends if end > self._sent]
        self._text, self._open, self._sent = text[drop:], keep - drop, self._sent - drop
        self._looked_at = len(self._text)
        return [piece for piece in safe if piece]
