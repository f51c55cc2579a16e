"""Tells when a call without a result may have happened all the same, and how to say so."""

from __future__ import annotations

from collections.abc import Iterator

from lockgate.core.errors import ToolError
from lockgate.core.requests import Reject
from lockgate.journal import inbox
from lockgate.journal.codec import DISPLAY
from lockgate.journal.state import Entry

MAY_HAVE_HAPPENED = "Its outcome is unknown: it may have happened, or may yet."

# Matched by name anywhere in an error's ancestry, so that no client library has to be imported. They
# cover the standard library, httpx, requests, urllib3, aiohttp and the SDKs that wrap those.
_NEVER_CONNECTED = {
    "ConnectionRefusedError",
    "ConnectError",
    "ConnectTimeout",
    "NewConnectionError",
    "PoolTimeout",
    "gaierror",
}
_CUT_OFF = {
    "APIConnectionError",
    "ChunkedEncodingError",
    "ClientPayloadError",
    "ConnectionError",
    "IncompleteRead",
    "NetworkError",
    "ProtocolError",
    "SMTPServerDisconnected",
    "SSLEOFError",
    "ServerDisconnectedError",
    "Timeout",
    "TimeoutError",
    "TimeoutException",
    "TimeoutExpired",
}


class ToolTimeout(ToolError, TimeoutError):
    """A tool outlasted its timeout."""


def is_uncertain(error: BaseException) -> bool:
    """Whether `error`, or one that led to it, is a timeout or a connection lost after it was made."""
    return any(names & _CUT_OFF and not names & _NEVER_CONNECTED for names in _failures(error, set()))


def _failures(error: BaseException | None, seen: set[int]) -> Iterator[set[str]]:
    """The class names of each separate failure behind `error`.

    Libraries wrap a refused connection in errors that sound like a lost one, so an error and those that wrap
    it are one failure. An error that merely came while another was handled, as in a fallback, is its own.
    """
    names: set[str] = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        names.update(cls.__name__ for cls in type(error).__mro__)
        for member in error.exceptions if isinstance(error, BaseExceptionGroup) else ():
            yield from _failures(member, seen)
        earlier = error.__cause__ or error.__context__
        if error.__cause__ is None and not any(arg is earlier for arg in error.args):
            yield names
            names = set()
        error = earlier
    yield names


def why_rejected(entry: Entry, reason: object) -> str:
    """What to tell a model about a call that a person rejected."""
    because = f": {str(reason).rstrip('.')}" if reason else ""
    if entry.ask and entry.ask.kind == "unknown_outcome":
        return f"The call was cut short, and running it again was rejected{because}. {MAY_HAVE_HAPPENED}"
    if entry.ask and entry.ask.may_have_run:
        return f"The thread was restored from an older copy, and the call was rejected{because}. {MAY_HAVE_HAPPENED}"
    return f"The call was rejected{because}. It did not run."


def why_no_result(entry: Entry | None) -> str:
    """What to tell a model about a call that has no result, once its run is over."""
    if entry is not None:
        if entry.status == "refused":
            return entry.reason
        if entry.status == "moved" and entry.ask:
            who = " or ".join(entry.ask.approvers)
            return f"The call has not run yet: it waits for {who}. Do not repeat it. Its outcome will follow as a note."
        if entry.status == "skipped":
            return "This was a dry run, so the call was not made."
        if entry.status == "error" and entry.result:
            return str(entry.result.value)
        if isinstance(answer := inbox.answer_of(entry, DISPLAY), Reject):
            return why_rejected(entry, answer.reason)
        if entry.category == "agent":
            return "The run ended before this agent reported back. It may have done some or all of its task."
        if entry.category == "action":
            return f"The call was cut short. {MAY_HAVE_HAPPENED}"
        if entry.category == "tool":
            return "The call was cut short, and has no result."
    return "The call did not run, because the run ended first."
