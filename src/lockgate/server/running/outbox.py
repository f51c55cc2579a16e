"""Queues webhooks, in the transaction that ends a run. Each is sealed under its thread's key until it is sent."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from lockgate.core.requests import Request
from lockgate.journal.annex import Annex, Place
from lockgate.server.shapes import moment, to_json

if TYPE_CHECKING:
    from lockgate.server.running.runs import Outcome, ServedRun
    from lockgate.server.site import Site

MOST_VALUE_BYTES = 1_000_000

Audience: TypeAlias = Literal["operator", "tenant", "owner"]


class Letter(NamedTuple):
    """A webhook's JSON. Only the owner's has a `url` of its own, and `values`, the run's last state as JSON."""

    audience: Audience
    payload: bytes
    url: str | None = None
    values: bytes | None = None


def post_end(annex: Annex, run: ServedRun, outcome: Outcome) -> None:
    """Tell a run's `webhook`, if it has one, how it ended. The fields are those that LangGraph's users know."""
    if not (order := run.order).webhook:
        return
    is_too_large = len(outcome.result or b"") > MOST_VALUE_BYTES
    payload = {
        "type": "run.ended",
        "timestamp": (now := moment(annex.now())),
        "run_id": run.id,
        "thread_id": run.place.name,
        "assistant_id": order.assistant,
        "status": outcome.status,
        "created_at": moment(run.created),
        "updated_at": now,
        "metadata": order.metadata,
        "multitask_strategy": order.strategy,
        "error": outcome.error and {"error": outcome.error[0], "message": outcome.error[1]},
        "values_left_out": is_too_large,
    }
    _post(annex, run.place, Letter("owner", to_json(payload), order.webhook, None if is_too_large else outcome.result))


def post_requests(site: Site, run: ServedRun, requests: Sequence[Request]) -> None:
    """Tell the operator and the tenant, where they have asked for that, of the requests on which a run paused."""
    for audience in site.receivers.of_requests(run.place.owner) if requests else ():
        for request in requests:
            payload = {"type": "request.opened", "timestamp": moment(site.annex.now()), "data": _outline(run, request)}
            _post(site.annex, run.place, Letter(audience, to_json(payload)))


def opened(place: Place, id: str, body: bytes) -> Letter:
    """The letter in a row."""
    return Letter(*place.open(body, f"webhook {id}"))


def _outline(run: ServedRun, request: Request) -> dict[str, Any]:
    """It has nothing that a model wrote, which would otherwise leave with nobody's approval."""
    names = ("id", "kind", "agent", "tool", "effect", "approvers", "expires")
    whose = {"tenant": request.owner.tenant, "owner": request.owner.id, "thread_id": request.thread, "run_id": run.id}
    return {name: getattr(request, name) for name in names} | whose


def _post(annex: Annex, place: Place, letter: Letter) -> None:
    id = f"msg_{secrets.token_hex(16)}"
    body = place.seal(list(letter), f"webhook {id}")
    annex.run("INSERT INTO lockgate_outbox VALUES (?, ?, ?, 0, ?)", id, place.number, annex.now(), body)
