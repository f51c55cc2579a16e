"""Keeps secrets out of exceptions and out of Python's logging."""

from __future__ import annotations

import logging
import traceback
from functools import cache, wraps
from typing import Any

from lockgate.core.errors import LockgateError
from lockgate.core.redaction.data import map_text
from lockgate.core.redaction.known import in_run
from lockgate.core.redaction.redactor import Redactor

_BUILT_IN_FIELDS = ("args", "filename", "filename2", "strerror", "msg", "text", "__notes__")


def scrubbed(error: BaseException, redactor: Redactor, seen: dict[int, BaseException] | None = None) -> BaseException:
    """`error` itself, with its secrets and those of its causes redacted in place, so that handlers still match it.

    One whose text cannot be changed gives way to a `LockgateError` that has the text redacted.
    """
    seen = {} if seen is None else seen
    if id(error) in seen:
        return seen[id(error)]
    seen[id(error)] = error
    for link in ("__cause__", "__context__"):
        if (cause := getattr(error, link)) is not None and (clean := scrubbed(cause, redactor, seen)) is not cause:
            setattr(error, link, clean)
    if isinstance(error, BaseExceptionGroup):
        members = [scrubbed(member, redactor, seen) for member in error.exceptions]
        if members != list(error.exceptions) or _shows_secret(error, redactor):
            seen[id(error)] = _in_place_of(error, BaseExceptionGroup(redactor(error.message), members))
    elif _shows_secret(error, redactor):
        _redact_fields(error, redactor)
        if _shows_secret(error, redactor):
            seen[id(error)] = _in_place_of(error, LockgateError(redactor(f"{type(error).__name__}: {error}")))
    return seen[id(error)]


def _shows_secret(error: BaseException, redactor: Redactor) -> bool:
    try:
        text = f"{error}\n{error!r}\n{getattr(error, '__notes__', '')}"
    except Exception:  # Then no traceback can show it either.
        return False
    return redactor(text) is not text


def _redact_fields(error: BaseException, redactor: Redactor) -> None:
    for name in (*_BUILT_IN_FIELDS, *vars(error)):
        old = getattr(error, name, None)
        if name == "args":
            for inner in error.args:
                if isinstance(inner, BaseException) and inner is not error:
                    scrubbed(inner, redactor, {id(error): error})
        if (new := map_text(old, redactor)) is not old:
            object.__setattr__(error, name, new)


def _in_place_of(error: BaseException, twin: BaseException) -> BaseException:
    twin.__cause__, twin.__suppress_context__ = error.__cause__, True
    return twin.with_traceback(error.__traceback__)


@cache
def guard_logging() -> None:
    """Redact each log record that is made within a run, before any handler or filter sees it.

    A record factory would miss `extra`, and could be replaced by the application's own.
    """
    make = logging.Logger.makeRecord

    @wraps(make)
    def make_record(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make(*args, **kwargs)
        if (redactor := in_run.get()) is not None:
            _redact_record(record, redactor())
        return record

    logging.Logger.makeRecord = make_record  # type: ignore[method-assign]


def _redact_record(record: logging.LogRecord, redactor: Redactor) -> None:
    fields = vars(record)
    fields.update({name: map_text(value, redactor) for name, value in fields.items() if name != "exc_info"})
    try:
        text = record.getMessage()
    except Exception:  # The handler reports a bad format, with the arguments.
        text = f"{record.msg!r} % {record.args!r}"
    if (clean := redactor(text)) is not text:
        record.msg, record.args = clean, ()
    if isinstance(record.exc_info, tuple) and (error := record.exc_info[1]) is not None:
        text = "".join(traceback.format_exception(error)).rstrip("\n")
        if (clean := redactor(text)) is not text:
            record.exc_info, record.exc_text = None, clean
