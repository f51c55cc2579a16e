"""The server's log: one line an event, on standard error."""

from __future__ import annotations

import logging
import traceback

from lockgate.core.redaction.known import redact
from lockgate.core.text import visible

SEALED = {"is_sealed": True}
"""As the `extra` of a record, leaves out what its exception says. That is kept with its run, and erased with it."""


class _OneLine(logging.Formatter):
    """Names and errors come from users, and must not pass for lines of the log's own."""

    def format(self, record: logging.LogRecord) -> str:
        record.message, record.asctime = record.getMessage(), self.formatTime(record)
        text = _escaped(self.formatMessage(record))
        if record.exc_info and (error := record.exc_info[1]):
            said = "" if getattr(record, "is_sealed", False) else f": {_escaped(redact(str(error)))}"
            text += f"\n{''.join(traceback.format_tb(error.__traceback__))}  {type(error).__name__}{said}"
        return text


def _escaped(text: str) -> str:
    return visible(text).replace("\n", "\\n")


def to_stderr() -> None:
    """Send the server's warnings and errors to standard error. The application's loggers are left alone."""
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine("%(asctime)s %(levelname)s [%(process)d] %(message)s"))
    # A server that closes breaks off its streams on purpose.
    handler.addFilter(lambda record: record.msg != "ASGI callable returned without completing response.")
    for name in ("lockgate.server", "uvicorn.error"):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(logging.WARNING)
