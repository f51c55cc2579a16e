"""What the calling model is told, in words that it can act on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from lockgate.core.requests import Request
from lockgate.gate.uncertainty import MAY_HAVE_HAPPENED
from lockgate.journal.state import RunState
from lockgate.server.hints import command_for
from lockgate.server.mcp.budget import SHARED
from lockgate.server.mcp.states import Booking

INSTRUCTIONS = (
    "These tools run behind Lockgate, which may hold a call until a person approves it. You cannot approve one. "
    "If a result says that a call waits, tell the user. Later, make the same call with the same arguments to get "
    "its result: it will not run twice."
)
TOO_MANY_REQUESTS = "it needs approval, and too many requests have been put to a person already. Tell the user"
BROKEN = (
    "Lockgate could not go on with the call, and has logged why. Tell the user. "
    "Making the same call again will not run it twice."
)
NO_POLICY = "Lockgate cannot use its policy, and has logged why. Tell the user."
NOT_ASKED_AGAIN = "A person has just rejected this very call, so they were not asked again."

_AGAIN = "make this call again, with exactly the same arguments, to get its result. That will not run it twice."
_NEEDS = {
    "approval": "to approve {}",
    "unknown_outcome": "to say whether {}, which was cut short, took effect",
    "question": "to answer a question",
}


class Reply(NamedTuple):
    """The answer to a call. Anything but the result of one that worked is an error. A `note` is Lockgate's own."""

    text: str
    is_error: bool = True
    note: str = ""


def progress(requests: Sequence[Request], also: str = "") -> str:
    """Where an unfinished call stands, in a line. `also` is another place at which to see its requests."""
    if not requests:
        return "Running."
    needs = (
        f"{' or '.join(request.approvers) or 'the user'} {_NEEDS[request.kind].format(request.tool)} "
        f"(request {request.id})"
        for request in requests
    )
    places = dict.fromkeys(filter(None, [also, *(f"`{command_for(request)}`" for request in requests)]))
    return f"Waiting for {', and for '.join(needs)}. See {', or '.join(places)}."


def unfinished(requests: Sequence[Request], also: str = "") -> Reply:
    """For a call that has outlasted the time for which a client can be kept waiting."""
    if not requests:
        return Reply(f"The call is still running. Wait a little, and {_AGAIN}")
    return Reply(
        f"The call is not finished. {progress(requests, also)} Tell the user that. Only a person may answer, so do "
        f"not try to, and do not look for another way. Once they have, the call goes on by itself: {_AGAIN}"
    )


def over_limit(limit: str, caps: Mapping[str, float]) -> str:
    """Why a limit ended a call, or kept it from starting."""
    reached = f"The limit of {limit}={caps[limit]:g} is reached."
    if limit == "repeats":
        return f"{reached} The same call has been made that often in a row, within a minute."
    if limit in SHARED:
        return f"{reached} It covers all calls of the last hour. Tell the user, who can wait, or raise it."
    return reached


def cut_short(run: RunState, caps: Mapping[str, float]) -> Reply:
    """For a run that ended with no result."""
    if run.status == "failed":
        why = f"The call failed: {run.reason}"
    elif run.reason and run.reason in caps:
        why = over_limit(run.reason, caps)
    else:
        why = "The call was rejected." if run.reason == "rejected" else "The call was stopped."
    return Reply(f"{why} {may_have_acted(run)}")


def may_have_acted(run: RunState) -> str:
    """Whether a run that ended early has left anything behind."""
    return MAY_HAVE_HAPPENED if run.usage.actions else "It changed nothing."


def erased(booking: Booking | None) -> Reply:
    """For a call whose thread is gone. With its user's booking gone too, nothing is known of what it did."""
    did = "It changed nothing." if booking and not booking.spent.get("actions") else MAY_HAVE_HAPPENED
    return Reply(f"The record of this call was erased, so it has no result and goes no further. {did}")


def ended_earlier(when: float) -> str:
    """A note on a result that had been waiting to be fetched."""
    return (
        f"This is the outcome of the same call, made earlier, which ended at "
        f"{datetime.fromtimestamp(when, UTC):%Y-%m-%d %H:%M} UTC. Nothing ran just now."
    )
