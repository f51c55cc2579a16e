"""How much of its standing grants a flow keeps in one run.

A grant knows nodes by name, and was given for the flow as its giver saw it. So it does not cover:

- a node that a tweak has changed, or the data of such a node;
- data under a name that nodes of two flows in the run have, since a label does not say which was read;
- on a shared host, another user's own secrets, memories and documents.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Any
from uuid import uuid4

from lockgate.core.users import User
from lockgate.flows.risk.survey import Site, survey
from lockgate.flows.wiring import Wiring
from lockgate.gate.grants import Grant
from lockgate.gate.tools import Tool
from lockgate.journal.journal import Journal


def narrowed(
    grants: Sequence[Grant], outermost: Wiring, tweaked: Collection[str], journal: Journal, user: User
) -> Iterator[Grant]:
    """What is left of these grants. Those of the application, which no person gave, are left as they are."""
    sites = [site for site in survey(outermost).values() if site.runs]
    shared_names = _in_two_flows(sites)
    for grant in grants:
        if not grant.given_by:
            yield grant
            continue
        named = [site for site in sites if not site.names.isdisjoint((grant.tool, *grant.may_disclose))]
        if tweaked and any(id in tweaked for site in named for id in _shaped_by(site, grant, outermost)):
            continue
        barred = set(shared_names)
        if outermost.host.is_shared and f"user:{user.id}" not in grant.given_by:
            keyed = {tool.name for site in named for tool in site.tools if _has_own_secret(tool, journal, user)}
            if grant.tool in keyed:
                continue
            barred |= keyed.union(*(site.names for site in named if site.part and site.part.component.is_personal))
        yield Grant.from_data(grant.to_data() | {"may_disclose": set(grant.may_disclose) - barred})


def _in_two_flows(sites: Sequence[Site]) -> set[str]:
    first: dict[str, str] = {}
    return {tool.name for site in sites for tool in site.tools if first.setdefault(tool.name, site.flow) != site.flow}


def _shaped_by(site: Site, grant: Grant, wiring: Wiring) -> list[str]:
    """The content of the granted node is open in any case. What a source reads depends on the nodes that feed it."""
    part = wiring.parts.get(id := site.id.partition("/")[0])
    return [id] if part is None or grant.tool in site.names else [id, *wiring.makers(part.edges)]


def _has_own_secret(tool: Tool[..., Any], journal: Journal, user: User) -> bool:
    """Whether this user's calls get a secret that a user with none of their own would not."""
    anyone, secrets = User(uuid4().hex, tenant=user.tenant), tool.parameters.secrets.values()
    return any(each.stored(journal, user, tool.name) != each.stored(journal, anyone, tool.name) for each in secrets)
