"""The server's log: one line an event, on standard error."""

from __future__ import annotations

import logging

from lockgate.core.text import visible


class _OneLine(logging.Formatter):
    """Names and errors come from users, and must not pass for lines of the log's own."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        return visible(super().formatMessage(record)).replace("\n", "\\n")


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
