"""The route that tries one node of a flow."""

from __future__ import annotations

from typing import Any

from starlette.responses import Response

from lockgate.server.http import starting
from lockgate.server.http.fields import Strict
from lockgate.server.http.routing import router
from lockgate.server.http.turns import IN_TURN
from lockgate.server.http.visits import Visit
from lockgate.server.langgraph.runs import Run, accepted
from lockgate.server.native.flows.shapes import FlowId
from lockgate.server.native.forks import WATCHED, may_edit
from lockgate.server.refusals import Forbidden, Invalid, NotFound
from lockgate.server.running.orders import Start

routes = router("flows")


class NodeTrial(Strict):
    """What the flow's chat inputs and webhooks give."""

    message: str = ""
    payload: Any = None


@routes.post("/flows/{flow_id}/nodes/{node_id}/run", response_model=Run, dependencies=IN_TURN)
def run_node(visit: Visit, flow_id: FlowId, node_id: str, body: NodeTrial) -> Response:
    """Run a node of the latest version, with what feeds it and nothing after it, on a new thread.

    No standing grant holds. The run's stream has the modes `tasks`, `updates`, `messages-tuple` and `values`.
    """
    site = visit.site
    stored = site.library.flow(flow_id, visit.user, "run")
    if all(node.id != node_id for node in site.versions.latest(stored).flow.nodes):
        raise NotFound(f"The flow has no node {node_id[:100]!r}. Save it first.")
    if not may_edit(visit, stored) and node_id not in site.editions.latest(stored, visit.user).graph.plan.nodes:
        raise Forbidden(f"{node_id} is no step of the flow, so only its editors may run it alone. Run the flow.")
    edition = site.editions.current(stored, visit.user)
    if (part := site.editions.recorded(edition, node_id)) and node_id not in part.graph.plan.nodes:
        raise Invalid(f"{node_id} does nothing by itself. Run a node that uses it.")
    messages = [{"role": "user", "content": body.message}] if body.message else []
    start = Start({"messages": messages, "payload": body.payload})
    fields = {**WATCHED, "edition": edition, "until": node_id, "metadata": {"node_id": node_id}}
    run = starting.start_run(visit, None, stored.graph, start, fields, if_missing="create")
    return accepted(run)
