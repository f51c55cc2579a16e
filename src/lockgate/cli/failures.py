"""Exit codes, and errors as one line of cause and fix."""

from __future__ import annotations

import os
import sysconfig
import traceback
from enum import IntEnum
from pathlib import Path

from lockgate.cli.screen import Screen
from lockgate.core.errors import LockgateError, describe
from lockgate.core.text import visible
from lockgate.gate.secrets import redact

DEBUG_OFFER = "Set LOCKGATE_DEBUG=1 for the traceback."

_LIBRARIES = (
    "<",
    str(Path(__file__).parents[1]) + os.sep,
    *(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib")),
)


class Exit(IntEnum):
    """How a command ends. A run that pauses has done nothing wrong, so it is `OK`."""

    OK = 0
    ERROR = 1
    USAGE = 2
    INTERRUPTED = 130


def report(screen: Screen, error: BaseException, advice: str = "") -> None:
    """Print an error as one line. `advice` comes last, so that a command in it is easy to copy."""
    if os.environ.get("LOCKGATE_DEBUG", "") not in ("", "0"):
        screen.err.write(visible(redact("".join(traceback.format_exception(error)))))
    cause = str(error) if isinstance(error, LockgateError) else f"{locate(error)} {DEBUG_OFFER}"
    screen.error(f"{cause} {advice}".rstrip())


def locate(error: BaseException) -> str:
    """An exception as a sentence, with the innermost line of the application that led to it."""
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        return f"{error.filename}, line {error.lineno}: {type(error).__name__}: {error.msg.rstrip('.')}."
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(_LIBRARIES)]
    place = f"{frames[-1].filename}, line {frames[-1].lineno}: " if frames else ""
    text = describe(error)
    return place + text + ("" if text.endswith((".", "?", "!")) else ".")
