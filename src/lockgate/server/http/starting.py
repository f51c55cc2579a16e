"""Starts a run for a caller, in whichever protocol they asked."""

from __future__ import annotations

import uuid
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import orjson

from lockgate.core.errors import ThreadNotFound
from lockgate.journal import inbox
from lockgate.server.http.visits import Visit
from lockgate.server.refusals import Invalid, NotFound
from lockgate.server.running import admission, attaching, orders, receivers
from lockgate.server.running.assistants import Assistant
from lockgate.server.running.orders import Start
from lockgate.server.running.runs import ServedRun
from lockgate.server.running.threads import no_thread
from lockgate.server.shapes import to_json


def assistant_for(visit: Visit, id: str) -> Assistant:
    """An assistant that the caller may see. The application's filters leave those that come with a graph."""
    assistant = visit.site.assistants.get(id, visit.user)
    passes = visit.narrow("assistants", "read", {"assistant_id": assistant.id, "metadata": {}})
    if assistant.owner and not passes(assistant.now.metadata):
        raise NotFound(f"You have no assistant {id!r}. Check the id.")
    return assistant


def assistants_for(visit: Visit) -> list[Assistant]:
    """All that the caller may see, and whose graph is served."""
    passes = visit.narrow("assistants", "search", {"graph_id": None, "metadata": {}})
    served = (one for one in visit.site.assistants.of(visit.user) if one.now.graph_id in visit.site.targets)
    return [one for one in served if one.owner is None or passes(one.now.metadata)]


def assistant_to_run(visit: Visit, id: str) -> Assistant:
    """`assistant_for`, for an id in a body. A hook that forbids reading a graph's own does not stop its runs."""
    try:
        assistant = visit.site.assistants.get(id, visit.user)
        return assistant_for(visit, id) if assistant.owner else assistant
    except NotFound as error:
        raise Invalid(str(error)) from None


def profile_of(visit: Visit) -> Any:
    """What the application's hook said of the caller, as plain data."""
    return visit.caller.profile and orjson.loads(to_json(visit.caller.profile))


def check_reach(visit: Visit, start: Start, fields: Mapping[str, Any]) -> None:
    """Refuse now the files, and the webhook, that a run would be refused later."""
    attaching.check(visit.site, visit.user, start)
    if fields.get("webhook"):
        receivers.check_address(fields["webhook"])


def start_run(
    visit: Visit,
    thread: str | None,
    assistant_id: str,
    start: Start,
    fields: Mapping[str, Any],
    *,
    if_missing: admission.IfMissing,
    delay: float = 0,
    once: str | None = None,
) -> ServedRun:
    """`fields` are those of the run's `Order`. With no `thread` it gets its own. One `once` gives one run."""
    site, user, assistant = visit.site, visit.user, assistant_to_run(visit, assistant_id)
    id = uuid.uuid4()
    if once:
        id = uuid.uuid5(uuid.NAMESPACE_OID, site.journal.derive_id("run", user.tenant, user.id, thread or "", once))
    name, metadata = thread or str(id), dict(fields.get("metadata", {}))
    asked = {"thread_id": name, "assistant_id": assistant.id, "run_id": str(id), "metadata": metadata}
    kwargs = {"input": start.input, "command": start.command, **fields}
    passes = visit.narrow("threads", "create_run", asked | {"kwargs": kwargs})
    new = {"thread_id": name, "metadata": dict(metadata)}
    if visit.front.auth:
        if (found := site.threads.find(name, user)) and not passes(found.metadata):
            raise no_thread(name)
        if found is None and if_missing != "reject":
            visit.narrow("threads", "create", new)
    may_approve = "approve" in visit.caller.permissions
    _check_answers(visit, name, start, may_approve)
    check_reach(visit, start, fields)
    given = {**fields, "metadata": metadata, "may_approve": may_approve, "profile": profile_of(visit)}
    return admission.submit(
        *(site, visit.caller.account, name, assistant.now.graph_id, admission.order_for(assistant, **given), start),
        if_missing=if_missing,
        metadata=dict(new["metadata"]),
        delay=delay,
        id=str(id) if once or thread is None or visit.front.auth else None,
    )


def _check_answers(visit: Visit, thread: str, start: Start, may_approve: bool) -> None:
    """The worker checks again, but a caller is better told now."""
    if start.command and isinstance(resume := start.command.get("resume"), dict):
        with suppress(ThreadNotFound):
            state = visit.site.journal.read(thread, visit.user)[1]
            answers = orders.resume_for(resume, state, may_approve=may_approve)
            for ask, entry in state.waiting():
                if ask.id in answers and ask.kind != "question":
                    inbox.to_request(ask, entry.asker, thread, visit.user).check(answers[ask.id], visit.user)
