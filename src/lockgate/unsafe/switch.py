"""What all opt-outs share: a warning, and a reach of one block or of the whole process."""

from __future__ import annotations

import dis
import sys
import warnings
from types import FrameType
from typing import Self

from lockgate.core.errors import LockgateWarning
from lockgate.gate import switches


class Switch:
    """A protection is off in the whole process until `stop`, or, once this is entered, only within the block."""

    def __init__(self, name: switches.OptOut, consequence: str) -> None:
        """:meta private:"""
        warnings.warn(f"{name}() is on: {consequence}", LockgateWarning, stacklevel=3)
        self._name: switches.OptOut = name
        # Off for even a moment, it would stay off for any run that another thread began in that moment.
        if not _is_about_to_enter(sys._getframe(2)):
            switches.everywhere[self] = name

    def __enter__(self) -> Self:
        self.stop()
        self._token = switches.here.set(switches.here.get() | {self._name})
        return self

    def __exit__(self, *_: object) -> None:
        switches.here.reset(self._token)

    def stop(self) -> None:
        """Undo a plain call."""
        switches.everywhere.pop(self, None)


def _is_about_to_enter(caller: FrameType) -> bool:
    """Whether the call that this frame is making is the subject of a `with` statement."""
    steps = [step.opname for step in dis.get_instructions(caller.f_code) if step.offset > caller.f_lasti]
    return steps[:1] == ["BEFORE_WITH"] or steps[:2] == ["COPY", "LOAD_SPECIAL"]  # The latter since Python 3.14.
