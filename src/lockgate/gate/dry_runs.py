"""What a dry run would have done."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, Final

from lockgate.journal.state import ThreadState

SKIPPED: Final = "__skipped__"
"""The key under which a graph's dry run lists its calls."""


@dataclass(frozen=True, slots=True)
class SkippedCall:
    """A call that a dry run did not make. `would_ask` is why it would have asked first, or empty."""

    tool: str
    effect: str
    args: dict[str, Any]
    would_ask: str


def skipped_in(state: ThreadState) -> list[SkippedCall]:
    """The calls that a thread's latest run did not make, in the order that they came up."""
    records = state.run.skipped if state.run else ()
    return [SkippedCall(call.name, call.effect, json.loads(call.args), call.why) for call in records]
