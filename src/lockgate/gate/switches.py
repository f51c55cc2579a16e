"""The protections that can be switched off. Only `lockgate.unsafe` does so."""

from __future__ import annotations

from contextvars import ContextVar
from typing import Literal, TypeAlias

OptOut: TypeAlias = Literal["observe_only", "skip_redaction", "allow_links", "allow_images", "allow_hosted_tools"]

everywhere: dict[object, OptOut] = {}
"""The opt-outs that hold for the whole process, by their handles."""

here: ContextVar[frozenset[OptOut]] = ContextVar("lockgate_opt_outs", default=frozenset())


def opt_outs() -> frozenset[OptOut]:
    """Those that hold for the calling code."""
    return here.get().union(everywhere.copy().values()) if everywhere else here.get()


def is_observing() -> bool:
    """Whether approvals are off for the calling code."""
    return "observe_only" in opt_outs()
