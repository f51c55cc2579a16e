"""The limits of a program, and what a model is told when it reaches one."""

from __future__ import annotations

from typing import NamedTuple

from lockgate.toolbox.caps import MAX_CHARS

_LEAST_OUTPUT = 1_000_000
_WORDS = {
    "seconds": "time limit of {} seconds. Look for an endless loop, or do less in one call",
    "memory_mb": "memory limit of {} MB. Keep less at once",
    "output": "limit of {} printed characters. Print less",
    "calls": "limit of {} tool calls",
    "results_mb": "limit of {} MB of results from its calls. Ask the tools for less, by filtering or aggregating",
}


class Bounds(NamedTuple):
    """`chars` is how much of its output the model gets."""

    seconds: float = 10
    memory_mb: float = 128
    recursion: int = 200
    chars: int = MAX_CHARS
    calls: int = 1000
    results_mb: float = 32

    @property
    def output(self) -> int:
        """How much it may print. A program that is only wordy should not be ended between two actions."""
        return max(self.chars, _LEAST_OUTPUT)

    def reached(self, limit: str) -> str:
        """Says that one of these ended the program."""
        return f"The program was ended at its {_WORDS[limit].format(f'{getattr(self, limit):,.10g}')}."
