"""A trail as the lines of a table."""

from __future__ import annotations

from lockgate.journal.trail import VERDICTS, Deed, trail

__all__ = ["VERDICTS", "row", "trail"]


def row(deed: Deed) -> tuple[str, ...]:
    """A deed's number, time, actor, event and detail. A sub-agent is named with the agents above it."""
    who = " > ".join(deed.agents) if deed.agents[-1:] == (deed.actor,) else deed.actor
    approval = f" (approved by {deed.approved_by})" if deed.approved_by and deed.event == "ran" else ""
    return str(deed.seq), f"{deed.time.astimezone():%b %d %H:%M:%S}", who, deed.event, deed.detail + approval
