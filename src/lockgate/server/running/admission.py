"""The one way into the queue, for clients, schedules and answers alike."""

from __future__ import annotations

import hashlib
import time
from dataclasses import replace
from typing import Any, Literal

from lockgate.core.users import User
from lockgate.journal.annex import Place
from lockgate.server.access.accounts import Account
from lockgate.server.access.roles import permissions_of
from lockgate.server.refusals import Conflict, Forbidden, TooMany
from lockgate.server.running import orders
from lockgate.server.running.assistants import Assistant
from lockgate.server.running.orders import Order, Start
from lockgate.server.running.runs import ServedRun
from lockgate.server.running.threads import ServedThread, no_thread
from lockgate.server.shapes import to_json
from lockgate.server.site import Site
from lockgate.server.tables import FLOWS

IfMissing = Literal["reject", "create", "create unlisted"]


def order_for(assistant: Assistant, **given: Any) -> Order:
    """An order whose config and context lie over those of its assistant."""
    usual, config = assistant.now.config, given.pop("config", None) or {}
    merged = {key: {**usual.get(key, {}), **config.get(key, {})} for key in ("configurable", "metadata")}
    context = {**assistant.now.context, **(given.pop("context", None) or {})}
    return Order(assistant.id, {**usual, **config, **merged}, context, **given)


def submit(
    site: Site,
    account: Account,
    name: str,
    graph: str,
    order: Order,
    start: Start,
    *,
    if_missing: IfMissing = "reject",
    metadata: dict[str, Any] | None = None,
    delay: float = 0,
    id: str | None = None,
    may_repeat: bool = True,
) -> ServedRun:
    """Accept a run on one of the user's threads. Once this returns, the run will be carried out.

    `metadata` is for the thread, if that is made now. With an `id` that is known, it gives that run again.
    That is not looked for unless the request `may_repeat` an earlier one.
    """
    if id and may_repeat:
        order = replace(order, digest=hashlib.sha256(to_json([order.assistant, *start])).hexdigest()[:32])
        if known := site.runs.find(id):
            return _repeated(known, order)
    site.halts.check(account.user)
    order = checked(site, account.user, name, graph, order, start)
    _check_room(site, account)
    with site.threads.holding(name, account.user, durable=True):
        if (thread := site.threads.find(name, account.user)) is None:
            if if_missing == "reject":
                raise no_thread(name)
            metadata, is_listed = _bound(metadata or {}, graph, order.assistant), if_missing == "create"
            thread = site.threads.create(name, account.user, metadata, listed=is_listed, graph=graph)
            return site.runs.add(thread.place, graph, order, start, delay=delay, id=id, is_first=True)
        if id and may_repeat and (known := site.runs.find(id, thread.place)):
            return _repeated(known, order)
        bind(site, thread, graph, order.assistant)
        return site.runs.add(thread.place, graph, order, start, delay=delay, id=id)


def checked(site: Site, user: User, thread: str | None, graph: str, order: Order, start: Start) -> Order:
    """Refuse what is bound to fail. The order of a stored flow gets its edition, which only new input changes."""
    goes_on = graph.startswith(FLOWS) and start.input is None
    found = site.threads.find(thread, user) if goes_on and thread else None
    if order.edition:  # It is a fork, or a part of a flow.
        target = site.editions.to_run(order, user)
    else:
        target = (found and found.graph == graph and site.target_on(found)) or site.target_for(graph, user)
    orders.check(start, order, target)
    target.check_flow_input(start.input, user)
    if target.flow is None:
        return order
    return replace(order, edition=target.edition, tweaked=list((start.input or {}).get("tweaks") or ()))


def bind(site: Site, thread: ServedThread, graph: str, assistant: str) -> ServedThread:
    """Note who works on a thread. Call it in the transaction that read the thread."""
    if thread.graph not in (None, graph):
        raise Conflict(f"Thread {thread.place.name!r} belongs to {thread.graph!r}, not {graph!r}. Use another thread.")
    return site.threads.save(thread, graph=graph, metadata=_bound(thread.metadata, graph, assistant))


def follow_up(site: Site, place: Place) -> ServedRun | None:
    """Have a thread act on its answers, in the manner of the run that asked. None if the server never ran it."""
    with site.annex.transaction(place, durable=True):
        for run in site.runs.open_on(place):
            if run.order.follow_up and run.status != "running" and run.mark is None and not run.cancel:
                return run
        if (last := site.runs.last_begun(place)) is None:
            return None
        # An answer is never refused for want of room. Each can cause only one run, and the spend cap holds in it.
        order = replace(last.order, follow_up=True, checkpoint={}, strategy="enqueue", may_approve=False)
        return site.runs.add(place, last.graph, order, Start())


def _bound(metadata: dict[str, Any], graph: str, assistant: str) -> dict[str, Any]:
    return metadata | {"graph_id": graph, "assistant_id": assistant}


def _repeated(known: ServedRun, order: Order) -> ServedRun:
    if known.order.digest != order.digest or known.is_removed:
        raise Conflict("That Idempotency-Key was used for another request, or its run was removed. Use a new one.")
    return known


def runner(site: Site, user: User) -> Account:
    """The account of a user who may, as of now, have things run."""
    account = site.accounts.find(user)
    if account is None or account.disabled or "run" not in permissions_of(account.user):
        raise Forbidden(f"{user.id!r} may no longer run anything. An admin can enable them, or give them a role.")
    return account


def _check_room(site: Site, account: Account) -> None:
    settings = site.settings
    site.spend.left(account)
    if site.runs.count_open(account.user) >= settings.open_runs_per_user:
        raise TooMany(
            f"You are at the limit of unfinished runs, {settings.limit('open_runs_per_user')}. Wait for some."
        )
    if (now := time.monotonic()) > site.backlog[0] + 1:
        site.backlog = now, sum(site.runs.census().values())
    if site.backlog[1] >= settings.open_runs:
        raise TooMany(
            f"The server is at its limit of unfinished runs, {settings.limit('open_runs')}. Try again soon.", 5
        )
