"""How much a run of a flow holds, with its sub-flows: in memory, and in the journal."""

from __future__ import annotations

from typing import Any

from lockgate.core.errors import ToolError
from lockgate.isolation.slots import Slots

MOST_IN_MEMORY, MOST_STORED_IN_ALL = 500_000_000, 200_000_000

Kept = dict[str, tuple[Any, int]]
"""Values that are in memory only, each with its size."""


class Holdings:
    """`kept` has what each flow that is under way keeps, by its frame's address. The counts start anew on resuming."""

    def __init__(self) -> None:
        self.kept: dict[str, Kept] = {}
        self.computing = Slots(1)
        """Nodes that only compute gain nothing by threads, and would each fill the memory before any was counted."""
        self._stored = 0

    def check(self) -> None:
        """Raise if too much is in memory."""
        if sum(size for kept in list(self.kept.values()) for _, size in list(kept.values())) > MOST_IN_MEMORY:
            said = f"The flow's values are over the limit of {MOST_IN_MEMORY:,} characters."
            raise ToolError(f"{said} Work on less at once.")

    def store(self, size: int) -> None:
        """Count what goes into the state, or raise. A loop could otherwise fill the disk."""
        self._stored += size
        if self._stored > MOST_STORED_IN_ALL:
            said = f"The run would store more than the limit of {MOST_STORED_IN_ALL:,} characters."
            raise ToolError(f"{said} Work on less at once.")
