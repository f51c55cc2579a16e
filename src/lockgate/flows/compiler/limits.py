"""The budget that a flow asks for. A file is a stranger's, so it can raise each limit only so far."""

from __future__ import annotations

from dataclasses import fields
from typing import Any

from lockgate.core.errors import LockgateError, did_you_mean
from lockgate.core.limits import Limits
from lockgate.flows.errors import Problem
from lockgate.flows.format import Flow

_TIMES_THE_DEFAULT = {
    **dict.fromkeys(("cost", "tokens", "actions", "depth"), 1),
    "concurrency": 4,
    **dict.fromkeys(("seconds", "model_timeout", "tool_timeout", "output_retries"), 10),
    **dict.fromkeys(("steps", "model_calls", "tool_calls", "repeats"), 100),
}


def limits_of(flow: Flow) -> tuple[Limits, list[Problem]]:
    """A flow's limits, or else the defaults and what is wrong with its own."""
    known, usual = [field.name for field in fields(Limits)], Limits()
    for name, value in flow.limits.items():
        if name not in known:
            return usual, [Problem(None, f"There is no limit {name[:60]!r}.{did_you_mean(name, known)}", "limits")]
        if value > (most := getattr(usual, name) * _TIMES_THE_DEFAULT.get(name, 1)):
            said = f"A flow cannot set the limit {name} above {most:,}. Lower it, and raise it for the run."
            return usual, [Problem(None, said, "limits")]
    try:
        given: dict[str, Any] = {"steps": usual.steps + len(flow.nodes), **flow.limits}
        return Limits(**given), []
    except LockgateError as error:
        return usual, [Problem(None, str(error), "limits")]
