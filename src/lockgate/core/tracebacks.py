"""Says where in the application's own code an exception arose."""

from __future__ import annotations

import os
import sysconfig
import traceback
from pathlib import Path

from lockgate.core.errors import describe

_LIBRARIES = (
    "<",
    str(Path(__file__).parents[1]) + os.sep,
    *(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib")),
)


def locate(error: BaseException) -> str:
    """An exception as a sentence, with the innermost line of the application that led to it."""
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        return f"{error.filename}, line {error.lineno}: {type(error).__name__}: {error.msg.rstrip('.')}."
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(_LIBRARIES)]
    place = f"{frames[-1].filename}, line {frames[-1].lineno}: " if frames else ""
    text = describe(error)
    return place + text + ("" if text.endswith((".", "?", "!")) else ".")
