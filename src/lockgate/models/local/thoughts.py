"""Parts what a model thinks aloud at the start of its reply from what it then says."""

from __future__ import annotations

from lockgate.models.prompted.reading import END_THOUGHT, THOUGHT, without_start_of


class Thoughts:
    """Takes a reply in pieces. `reasoning` and `text` only ever grow."""

    def __init__(self) -> None:
        self.reasoning = self.text = self._whole = ""

    def feed(self, piece: str, *, is_last: bool = False) -> tuple[str, str]:
        """Take a piece, and give what `reasoning` and `text` have gained."""
        self._whole = (self._whole + piece).lstrip()
        reasoning, text = "", self._whole
        if text.startswith(THOUGHT):
            reasoning, is_over, text = text.removeprefix(THOUGHT).partition(END_THOUGHT)
            reasoning = reasoning if is_over or is_last else without_start_of(END_THOUGHT, reasoning)
        elif THOUGHT.startswith(text) and not is_last:
            text = ""
        reasoning, text = reasoning.strip(), text.lstrip()
        gained = reasoning[len(self.reasoning) :], text[len(self.text) :]
        self.reasoning, self.text = reasoning, text
        return gained
