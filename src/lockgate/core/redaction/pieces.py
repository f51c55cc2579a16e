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
    """Holds back only what may be the start of a secret. With `slack`, a start of that length is let out."""

    def __init__(self, redactor: Callable[[], Redactor], slack: int = 0) -> None:
        self._redactor, self._slack = redactor, slack
        self._text, self._open, self._sent, self._looked_at = "", 0, 0, 0

    def feed(self, piece: str) -> str:
        """Take a piece, and give what is now safe to show."""
        text = self._text = self._text + piece
        if not is_due(len(text), self._looked_at):
            return ""
        redactor = self._redactor()
        spans, keep = redactor.spans(text, self._open), redactor.open_from(text, self._open)
        for start, end, _ in spans:
            if start < keep < end:
                keep = start
        cut = len(text) if len(text) - keep <= self._slack else max(keep, self._sent)
        safe = replaced(text, spans, self._sent, cut)
        self._forget(keep, cut)
        return safe

    def end(self) -> str:
        """Give the rest. What is fed after this is a new text."""
        rest = replaced(self._text, self._redactor().spans(self._text, self._open), self._sent, len(self._text))
        self._text, self._open, self._sent, self._looked_at = "", 0, 0, 0
        return rest

    def _forget(self, keep: int, cut: int) -> None:
        """Drop what is settled, but for the few characters that tell whether a key starts a word."""
        start = max(keep - _CONTEXT, 0)
        self._text, self._sent, self._open = self._text[start:], cut - start, keep - start
        self._looked_at = len(self._text)
