"""Exit codes, and errors as one line of cause and fix."""

from __future__ import annotations

import os
import traceback
from enum import IntEnum

from lockgate.cli.screen import Screen
from lockgate.core.errors import LockgateError
from lockgate.core.redaction.known import redact
from lockgate.core.text import visible
from lockgate.core.tracebacks import locate

DEBUG_OFFER = "Set LOCKGATE_DEBUG=1 for the traceback."


class Exit(IntEnum):
    """How a command ends. A run that pauses has done nothing wrong, so it is `OK`."""

    OK = 0
    ERROR = 1
    USAGE = 2
    INTERRUPTED = 130


def report(screen: Screen, error: BaseException, advice: str = "") -> None:
    """Print an error as one line, and under it a flow's problems. `advice` comes last, to be easy to copy."""
    if os.environ.get("LOCKGATE_DEBUG", "") not in ("", "0"):
        screen.err.write(visible(redact("".join(traceback.format_exception(error)))))
    cause = str(error) if isinstance(error, LockgateError) else f"{locate(error)} {DEBUG_OFFER}"
    heading, *problems = cause.split("\n- ") if getattr(error, "problems", None) else [cause]
    screen.error(f"{heading} {advice}".rstrip() if not problems else heading)
    for line in (*problems, *([advice] if problems and advice else [])):
        screen.err.line(f"  {line}")
