"""What all opt-outs share: a warning, and a reach of one block or of the whole process."""

from __future__ import annotations

import warnings
from typing import Self

from lockgate.core.errors import LockgateWarning
from lockgate.gate import switches


class Switch:
    """A protection is off in the whole process until `stop`, or, once this is entered, only within the block."""

    def __init__(self, name: switches.OptOut, consequence: str) -> None:
        warnings.warn(f"{name}() is on: {consequence}", LockgateWarning, stacklevel=3)
        self._name = switches.everywhere[self] = name

    def __enter__(self) -> Self:
        self.stop()
        self._token = switches.here.set(switches.here.get() | {self._name})
        return self

    def __exit__(self, *_: object) -> None:
        switches.here.reset(self._token)

    def stop(self) -> None:
        """Undo a plain call."""
        switches.everywhere.pop(self, None)
