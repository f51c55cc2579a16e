"""Gives an agent's events to whoever streams it, or an agent above it."""

from __future__ import annotations

from typing import Any

from lockgate.graph.frame import Task

EVENTS = "agent"
"""The stream mode that carries an agent's typed events."""


def announce(task: Task, event: Any, *fields: Any) -> None:
    """Emit an event. An agent that was handed the conversation speaks at the depth of the one that handed it."""
    frame = task.frame
    if frame.reporter:
        if depth := task.account.depth:
            depth -= sum(level.plan.rules.is_agent and "was_handed" in level.values for level in frame.lineage())
        frame.reporter.emit(EVENTS, event(*fields, frame.plan.name, depth))
