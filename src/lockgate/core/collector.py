"""Keeps Python's garbage collector from walking, again and again, what a server's process loads as it starts."""

from __future__ import annotations

import gc

_YOUNG_OBJECTS = 100_000
_usual = gc.get_threshold()


def starting() -> None:
    """Collect seldom, until `started`."""
    gc.set_threshold(_YOUNG_OBJECTS)


def started() -> None:
    """Take what there is by now to be there for good."""
    gc.freeze()
    if gc.get_threshold()[0] == _YOUNG_OBJECTS:  # Else the application has chosen its own.
        gc.set_threshold(*_usual)
