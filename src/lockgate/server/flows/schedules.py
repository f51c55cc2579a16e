"""The crons of a flow's `schedule` nodes. Only a person switches one on, and it runs as that person."""

from __future__ import annotations

import uuid
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from lockgate.core.users import User
from lockgate.flows.components.ends import Schedule
from lockgate.flows.format import Flow, Node
from lockgate.server.refusals import Invalid
from lockgate.server.running import crons
from lockgate.server.running.crons import Cron
from lockgate.server.site import Site
from lockgate.server.tables import FLOWS

INPUT: Mapping[str, Any] = {"messages": []}


def of(site: Site, id: str, flow: Flow) -> dict[str, Cron | None]:
    """Each schedule node of a flow, with its cron if it is switched on."""
    return {node.id: crons.find(site, cron_id(id, node.id)) for node in flow.nodes if node.type == Schedule.type}


def enable(site: Site, id: str, node: Node, user: User, order: Mapping[str, Any]) -> Cron:
    """Switch a node on, in the place of whoever did so before. `order` has the fields of its runs' orders."""
    now, (schedule, timezone) = site.journal.clock(), _times(node)
    cron = Cron(cron_id(id, node.id), user, FLOWS + id, schedule, now, now, order, INPUT, timezone=timezone, keep=True)
    return crons.add(site, cron)


def follow(site: Site, id: str, old: Flow, new: Flow | None) -> None:
    """Move the crons whose times a save has changed. End those whose node is gone, or has no valid times."""
    nodes = {node.id: node for node in new.nodes if node.type == Schedule.type} if new else {}
    for name, cron in of(site, id, old).items():
        if cron is None or (name in nodes and _times(nodes[name]) == _times(old.node(name))):
            continue
        if name in nodes:
            with suppress(Invalid):
                schedule, timezone = _times(nodes[name])
                crons.change(site, cron.id, cron.owner, schedule=schedule, timezone=timezone)
                continue
        crons.remove(site, cron)


def _times(node: Node) -> tuple[str, str]:
    return str(node.values.get("cron")), str(node.values.get("timezone", "UTC"))


def cron_id(flow: str, node: str) -> str:
    """That of a node's cron, whoever switches it on."""
    return str(uuid.uuid5(uuid.UUID(flow), node))
