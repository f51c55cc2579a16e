"""Routes that show what the operator has set up. Changing it takes the operator's command line.

It is the same for all tenants, and can name any of them, or places on the operator's network. So the admins of
other tenants see only its outline.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel
from starlette.responses import Response

from lockgate.core import settings
from lockgate.core.lock import LockError
from lockgate.gate.ledger import DEFAULTS
from lockgate.graph.plan import Plan
from lockgate.server.access.roles import OPERATORS
from lockgate.server.http.fields import Object
from lockgate.server.http.replies import Json
from lockgate.server.http.routing import router
from lockgate.server.http.visits import Visit
from lockgate.server.targets import Target
from lockgate.toolbox.mcp import diffs, entries

routes = router("installation")

_DESCRIPTION_CHARS = 1_000
_DETAILS = {"policy", "grants", "internal_hosts", "source", "approved_by", "hosts", "reads", "writes", "secrets"}
_WITHHELD = "(shown only in the default tenant)"


class ExtensionTool(BaseModel):
    """`effect` is what the operator has declared. With none, each call asks. The description is the server's own."""

    name: str
    description: str
    effect: str | None


class Extension(BaseModel):
    """An approved MCP server, with the hosts, paths and names of secrets that it gets. `why` explains its state."""

    name: str
    state: Literal["enabled", "disabled", "damaged"]
    why: str = ""
    kind: str | None = None
    source: str | None = None
    approved_by: str = ""
    approved_at: str = ""
    hosts: list[str] = []
    reads: list[str] = []
    writes: list[str] = []
    secrets: list[str] = []
    tools: list[ExtensionTool] = []


class GovernedTool(BaseModel):
    """A tool that a graph is known to have."""

    name: str
    effect: str | None
    approvers: list[str]


class GraphRules(BaseModel):
    """The Cedar `policy` and the `grants` of a graph or an agent, by its name."""

    name: str
    policy: str | None
    grants: list[str]


class ServedPolicy(BaseModel):
    """What is served under a name. `rules` are its own and those of the graphs within it, where they have any."""

    name: str
    kind: Literal["agent", "graph", "flow"]
    rules: list[GraphRules]
    tools: list[GovernedTool]


class Policies(BaseModel):
    """A run has the `default_limits` unless it names others, and never more than the `ceilings`."""

    served: list[ServedPolicy]
    default_limits: dict[str, float]
    ceilings: dict[str, float]
    internal_hosts: list[str]


@routes.get("/extensions", response_model=list[Extension])
def list_extensions(visit: Visit) -> Response:
    """The MCP servers that the operator has approved. This starts none."""
    return _redacted(visit, [_extension(name) for name in entries.names()])


@routes.get("/policy", response_model=Policies)
def get_policy(visit: Visit) -> Response:
    """The rules of the agents and graphs that the application serves, and the operator's bounds on all runs."""
    given = settings.current()
    shape = {
        "served": [_served(target) for target in visit.site.targets.values()],
        "default_limits": dict(DEFAULTS),
        "ceilings": dict(given.ceilings),
        "internal_hosts": [str(host) for host in given.internal_hosts],
    }
    return _redacted(visit, shape)


def _redacted(visit: Visit, shape: object) -> Response:
    shown = shape if visit.user.tenant == OPERATORS else _outline(shape)
    return Json(visit.site.redacted(shown, visit.user))


def _outline(shape: object, is_detail: bool = False) -> object:
    if isinstance(shape, dict):
        return {key: _outline(value, key in _DETAILS) for key, value in shape.items()}
    if isinstance(shape, list):
        return [_outline(item, is_detail) for item in shape]
    return _WITHHELD if is_detail and shape else shape


def _extension(name: str) -> Object:
    try:
        entry = entries.load(name)
    except LockError:
        return Extension(name=name, state="damaged", why="Its entry in the lock cannot be read.").model_dump()
    allowed, disabled = entry.permissions, diffs.why_disabled(entry)
    tools = [
        ExtensionTool(
            name=tool,
            description=str(definition.get("description") or "")[:_DESCRIPTION_CHARS],
            effect=entry.accepted[tool].effect if tool in entry.accepted else None,
        )
        for tool, definition in entry.tools.items()
    ]
    return Extension(
        name=name,
        state="disabled" if disabled else "enabled",
        why=f"Its {disabled.what} changed since it was approved." if disabled else "",
        kind=entry.source.kind,
        source=entry.source.where.partition("?")[0],  # A URL's query may hold a credential.
        approved_by=entry.approved_by,
        approved_at=entry.approved_at,
        hosts=[*allowed.hosts, *allowed.internal_hosts],
        reads=list(allowed.read),
        writes=list(allowed.write),
        secrets=list(allowed.secrets.values()),
        tools=tools,
    ).model_dump()


def _served(target: Target) -> Object:
    plan = target.graph.plan
    rules = [
        {
            "name": one.name,
            "policy": one.rules.policy and one.rules.policy.text,
            "grants": [*map(repr, one.rules.grants)],
        }
        for one in {id(one): one for one in _plans(plan)}.values()
        if one.rules.policy or one.rules.grants
    ]
    tools = {t.name: {"name": t.name, "effect": t.effect, "approvers": t.approvers} for t in plan.all_tools()}
    return {"name": target.name, "kind": target.kind, "rules": rules, "tools": list(tools.values())}


def _plans(plan: Plan) -> Iterator[Plan]:
    yield plan
    for node in plan.nodes.values():
        for inner in filter(None, (node.subgraph, *(tool.plan for tool in node.tools))):
            yield from _plans(inner)
