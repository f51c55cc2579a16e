"""`observe_only`: find out what would ask for approval, before declaring any effects."""

from __future__ import annotations

import warnings
from typing import Self

from lockgate.core.errors import LockgateWarning
from lockgate.gate import observing


class Observation:
    """Approvals are off in the whole process until `stop`, or, once this is entered, only within the block."""

    def __init__(self) -> None:
        observing.everywhere.add(self)

    def __enter__(self) -> Self:
        self.stop()
        self._token = observing.here.set(True)
        return self

    def __exit__(self, *_: object) -> None:
        observing.here.reset(self._token)

    def stop(self) -> None:
        """Undo a plain call of `observe_only`."""
        observing.everywhere.discard(self)


def observe_only() -> Observation:
    """Run the calls that would have asked for approval, and record why each would have.

    A plain call holds for the whole process. In a `with` block it holds for the runs that the block starts.
    Limits still bind, and an action that may have happened already still waits for a person.
    """
    warnings.warn(
        "observe_only() is on: calls that need approval run unasked, so a hijacked model can use every tool. "
        "`lockgate threads show` lists them. Declare the tools' effects, then remove it.",
        LockgateWarning,
        stacklevel=2,
    )
    return Observation()
