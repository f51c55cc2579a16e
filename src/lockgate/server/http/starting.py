"""Starts a run for a caller, in whichever protocol they asked."""

from __future__ import annotations

import uuid
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from lockgate.core.errors import CallRefused, ThreadNotFound
from lockgate.core.requests import AnyAnswer, Edit, Request
from lockgate.journal import inbox
from lockgate.journal.annex import Place
from lockgate.server.flows.library import assisted_by
from lockgate.server.http.fields import Object
from lockgate.server.http.visits import Visit
from lockgate.server.refusals import Invalid, NotFound
from lockgate.server.running import admission, attaching, orders, receivers
from lockgate.server.running.assistants import Assistant
from lockgate.server.running.orders import Start
from lockgate.server.running.runs import ServedRun
from lockgate.server.running.sizes import check_size
from lockgate.server.running.threads import ServedThread, no_thread
from lockgate.server.shapes import as_plain
from lockgate.server.site import Site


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
        check_scope(visit, assistant.now.graph_id)
        return assistant_for(visit, id) if assistant.owner else assistant
    except NotFound as error:
        raise Invalid(str(error)) from None


def check_scope(visit: Visit, graph: str | None) -> None:
    """A run has its user's rights, so a key that may not edit must not steer or answer a graph that does."""
    if assisted_by(graph):
        visit.caller.require("edit", "The Assistant changes a flow, and so")


def profile_of(visit: Visit) -> Any:
    """What the application's hook said of the caller, as plain data."""
    return visit.caller.profile and as_plain(visit.caller.profile)


def check_reach(visit: Visit, start: Start, fields: Mapping[str, Any]) -> None:
    """Refuse now the files, and the webhook, that a run would be refused later, and an order that is too large."""
    for name, value in fields.items():
        if value and isinstance(value, Mapping | list):
            check_size(f"A run's {name}", value)
    attaching.check(visit.site, visit.user, start)
    if fields.get("webhook"):
        receivers.check_address(fields["webhook"])


class Stamped(NamedTuple):
    """The metadata of a run, and of a thread that is made for it, as the application's hooks have left it."""

    run: dict[str, Any]
    thread: dict[str, Any]


def ask_hooks(
    visit: Visit,
    thread: str | None,
    assistant_id: str,
    graph: str,
    start: Start,
    fields: Mapping[str, Any],
    *,
    may_create: bool,
    run_id: str | None = None,
) -> Stamped:
    """Raise unless the hooks allow a run. Those of a schedule have no id yet, and perhaps no thread."""
    metadata = dict(fields.get("metadata", {}))
    ids = {"thread_id": thread, "assistant_id": assistant_id, "graph_id": graph, "run_id": run_id}
    kwargs = {"input": start.input, "command": start.command, **fields}
    passes = visit.narrow("threads", "create_run", ids | {"metadata": metadata, "kwargs": kwargs})
    new: dict[str, Any] = {"thread_id": thread, "metadata": dict(metadata)}
    if visit.front.auth:
        if thread and (found := visit.site.threads.find(thread, visit.user)):
            if not passes(found.metadata):
                raise no_thread(thread)
        elif may_create:
            visit.narrow("threads", "create", new)
    return Stamped(metadata, dict(new["metadata"]))


def check_schedule(visit: Visit, assistant_id: str, thread: str | None, fields: Object, input: object) -> Object:
    """The fields of a schedule's order, if the caller could start such a run now. No hook is asked when it fires."""
    assistant, start = assistant_to_run(visit, assistant_id), Start(input)
    graph = assistant.now.graph_id
    stamped = ask_hooks(visit, thread, assistant.id, graph, start, fields, may_create=thread is None)
    if thread is not None and visit.site.threads.find(thread, visit.user) is None:
        raise no_thread(thread)
    check_reach(visit, start, fields)
    # Each thread that it makes takes the metadata of its run.
    fields = fields | {"metadata": stamped.thread, "profile": profile_of(visit)}
    admission.checked(visit.site, visit.user, thread, graph, admission.order_for(assistant, **fields), start)
    return fields


def check_edit(site: Site, thread: ServedThread | None, request: Request, answer: AnyAnswer) -> None:
    """Refuse arguments that do not fit, if the graph is known to have the tool. The gate checks them in any case."""
    if not isinstance(answer, Edit) or thread is None or (target := site.target_on(thread)) is None:
        return
    refusal = None
    for tool in target.graph.plan.all_tools():
        if tool.name == request.tool:  # Several agents in one graph may each have a tool of the name.
            try:
                tool.parameters.validate(answer.args)
                return
            except CallRefused as error:
                refusal = error
    if refusal:
        raise Invalid(f"The edit was not accepted, and request {request.id} waits as it was. {refusal}")


def answer(visit: Visit, place: Place, request: Request, given: AnyAnswer) -> ServedRun | None:
    """Record the caller's answer, and give the run in which its thread goes on."""
    site, thread = visit.site, visit.site.threads.at(place)
    check_scope(visit, thread.graph if thread else None)
    site.halts.check(place.owner)
    request.check(given, visit.user)
    check_edit(site, thread, request, given)
    site.journal.answer(request, given, by=visit.user)
    return admission.follow_up(site, place)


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
    name, graph, may_create = thread or str(id), assistant.now.graph_id, if_missing != "reject"
    stamped = ask_hooks(visit, name, assistant.id, graph, start, fields, may_create=may_create, run_id=str(id))
    may_approve = "approve" in visit.caller.permissions
    _check_answers(visit, name, start, may_approve)
    check_reach(visit, start, fields)
    given = {**fields, "metadata": stamped.run, "may_approve": may_approve, "profile": profile_of(visit)}
    return admission.submit(
        *(site, visit.caller.account, name, graph, admission.order_for(assistant, **given), start),
        if_missing=if_missing,
        metadata=stamped.thread,
        delay=delay,
        id=str(id),
        may_repeat=bool(once),
    )


def _check_answers(visit: Visit, thread: str, start: Start, may_approve: bool) -> None:
    """The worker checks again, but a caller is better told now."""
    if start.command and isinstance(resume := start.command.get("resume"), dict):
        with suppress(ThreadNotFound):
            state = visit.site.journal.read(thread, visit.user)[1]
            answers = orders.resume_for(resume, state, may_approve=may_approve)
            for ask, entry in state.waiting():
                if ask.id in answers and ask.kind != "question":
                    request = inbox.to_request(ask, entry.asker, thread, visit.user)
                    request.check(answers[ask.id], visit.user)
                    check_edit(visit.site, visit.site.threads.find(thread, visit.user), request, answers[ask.id])
