"""The route that runs a thread on from an earlier checkpoint, perhaps with other values."""

from __future__ import annotations

from typing import Any

from starlette.responses import Response

from lockgate.flows.overrides import override
from lockgate.graph import entry, scheduler
from lockgate.graph.plan import Plan
from lockgate.graph.types import START, StateSnapshot
from lockgate.server.flows.library import StoredFlow
from lockgate.server.http import starting
from lockgate.server.http.fields import Name, Object, Strict
from lockgate.server.http.routing import router
from lockgate.server.http.visits import Visit
from lockgate.server.langgraph import checkpoints, states
from lockgate.server.langgraph.runs import Run, accepted
from lockgate.server.refusals import Conflict, Forbidden, Invalid, NotFound
from lockgate.server.running.orders import Start
from lockgate.server.running.runs import ServedRun
from lockgate.server.targets import Target

routes = router("threads")

WATCHED = {"modes": ["tasks", "updates", "messages-tuple", "values"], "subgraphs": True}
"""The fields of an order whose run can be followed node by node."""

_TYPED_OVER = {"untrusted": True}
"""What is typed over an output keeps most of its text, which is not the user's own words."""


class Fork(Strict):
    """Where to branch off, and what to change there, if anything.

    A graph or an agent takes `values`, which pass its reducers. The nodes that were due there run next. With
    `as_node`, the values stand for the work of one of those, and `task_id` says which if it was due several times.
    A flow takes a `node` that has run by then, and `outputs` by their names, which stand for all of that node's.
    """

    checkpoint_id: Name
    values: Any = None
    as_node: Name | None = None
    task_id: Name | None = None
    node: Name | None = None
    outputs: Object | None = None


@routes.post("/threads/{thread_id}/fork", response_model=Run)
def fork(visit: Visit, thread_id: str, body: Fork) -> Response:
    """Run on from a checkpoint, as a new branch of the thread. What waits is rejected, and actions ask again.

    The run's stream has the modes `tasks`, `updates`, `messages-tuple` and `values`, with subgraphs.
    """
    site, thread = visit.site, visit.thread_to_change(thread_id)
    if (target := site.target_on(thread)) is None:
        raise Invalid(f"Thread {thread_id!r} has no graph that is served, so it cannot go on. Start a new one.")
    if why := why_not_forked(visit, target):
        raise Forbidden(why)
    address = {"checkpoint_id": body.checkpoint_id}
    point = target.graph.get_state(states.config_of(thread, address), user=visit.user)
    if point.created_at is None:
        raise NotFound(f"Thread {thread_id!r} has no checkpoint {body.checkpoint_id!r}. Take one from its steps.")
    maker = site.runs.find(str((point.metadata or {}).get("run_id")), thread.place)
    fields: Object = {**WATCHED, "strategy": "reject", "is_fork": True, "checkpoint": address}
    if maker:
        fields |= {name: getattr(maker.order, name) for name in ("config", "context", "untrusted")}
    update, more = _of_flow(visit, maker, point, body) if target.flow else _of_graph(target, point, body)
    start = Start(None, None if update is None else {"update": update})
    assistant = maker.order.assistant if maker else target.assistant_id
    run = starting.start_run(visit, thread_id, assistant, start, fields | more, if_missing="reject")
    return accepted(run)


def why_not_forked(visit: Visit, target: Target) -> str:
    """Why the caller may not fork a thread of their own. Empty if they may.

    A fork starts past whatever its flow puts first, such as another's sign-off. So it is for the flow's editors.
    """
    if "run" not in visit.caller.permissions:
        return "Forking starts a run, which you may not do."
    if target.flow is None:
        return ""
    if target.edition and (stored := visit.site.library.find(target.edition[0][1])) and may_edit(visit, stored):
        return ""
    return "Only someone who may edit a flow on this server may fork its runs. Give it new input instead."


def may_edit(visit: Visit, stored: StoredFlow) -> bool:
    """Whether the caller could change a flow, and so gains nothing by skipping a part of it."""
    return "edit" in visit.caller.permissions and visit.site.library.allows(stored, visit.user, "edit")


def _of_graph(target: Target, point: StateSnapshot, body: Fork) -> tuple[Any, Object]:
    """The update that the run begins with, and more fields of its order."""
    if body.node or body.outputs is not None:
        raise Invalid("Only a flow takes `node` and `outputs`. Send `values`.")
    target.check_written(body.values)
    _try_reducers(target.graph.plan, point, body.values)
    if body.as_node is None and body.task_id is None:
        return body.values, {}
    if not any(task.name == body.as_node and body.task_id in (None, task.id) for task in point.tasks):
        raise Invalid("That node or task is not due at that checkpoint. Fork from its step's `parent_checkpoint_id`.")
    fields: Object = {"as_node": body.as_node, "task_id": body.task_id}
    return body.values, fields if body.as_node == START else fields | _TYPED_OVER


def _try_reducers(plan: Plan, point: StateSnapshot, values: Any) -> None:
    """The worker would fail too, but only after it had rejected what waits."""
    try:
        writes, _ = scheduler.interpret(plan, START, entry.as_returned(plan, values))
        scheduler.merge(plan, point.values if isinstance(point.values, dict) else {}, writes, trial=True)
    except Exception as error:
        raise checkpoints.untakeable(error) from None


def _of_flow(visit: Visit, maker: ServedRun | None, point: StateSnapshot, body: Fork) -> tuple[Any, Object]:
    """The same. A flow goes on in the edition that made the checkpoint."""
    if body.values is not None or body.as_node or body.task_id or (body.node is None) != (body.outputs is None):
        raise Invalid("Of a flow, only one node's outputs can be edited. Send `node` with `outputs`, or neither.")
    if maker is None:
        raise Conflict("No run of this thread made that checkpoint, so its flow's version is unknown. Choose another.")
    fields: Object = {"edition": maker.order.edition, "until": maker.order.until}
    if body.node is None or body.outputs is None:
        return None, fields
    wiring = visit.site.target_of(maker).wiring
    assert wiring is not None
    update = override(wiring, body.node, body.outputs)
    if body.node in point.next or not update.keys() <= point.values.keys():
        raise Invalid(f"{body.node} has yet to run at that checkpoint. Fork from the one after its step.")
    return update, fields | _TYPED_OVER
