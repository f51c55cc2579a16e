"""Shows which of a thread's actions stand, and which were undone."""

from __future__ import annotations

from collections.abc import Sequence

from lockgate.cli.screen import Screen
from lockgate.core.text import show_call
from lockgate.graph.undo import TakenAction

_STANDINGS = {
    "undone": ("undone", "green"),
    "stands": ("still stands", "yellow"),
    "no_hook": ("has no undo", "yellow"),
    "unknown": ("may have happened", "yellow"),
}


def show_actions(screen: Screen, actions: Sequence[TakenAction]) -> None:
    """Print a line for each."""
    for action in actions:
        standing, style = _STANDINGS[action.status]
        screen.out.line((f"{standing:<18}", style), show_call(action.tool, action.args))
    if not actions:
        screen.err.line("The thread has taken no action.")
