"""Every change to a stored flow, with what follows from it. It needs no request, so a worker's code can save too."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from lockgate.core.users import User
from lockgate.flows.errors import Problem
from lockgate.flows.format import Flow
from lockgate.flows.leaks import cleaned, without_secrets
from lockgate.server.flows import schedules
from lockgate.server.flows.library import FlowProject, StoredFlow
from lockgate.server.flows.uploads import lent_to
from lockgate.server.flows.versions import Content
from lockgate.server.refusals import Conflict
from lockgate.server.site import Site

_SUMMARY_CHARS = 1_000
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Saved(NamedTuple):
    """`flow` is as it was stored: without the credentials in `removed`. The nodes in `ungranted` lost their grants."""

    stored: StoredFlow
    flow: Flow
    removed: Sequence[Problem] = ()
    ungranted: Sequence[str] = ()


def create(site: Site, user: User, flow: Flow, *, project: str | None = None, note: str = "") -> Saved:
    """Store a new flow, by default in the user's own project. It has no shares, grants or running schedules."""
    library, (flow, removed) = site.library, without_secrets(flow, site.editions.base.catalog)
    with library.changing(user):
        stored = library.new_flow(library.project(project, user, "edit") if project else library.home_of(user))
        stored = _add(site, user, stored, Content(flow, lent_to(flow, site.files, user, {})), note)
    return Saved(stored, flow, removed)


def save(site: Site, user: User, id: str, flow: Flow, *, base: int, note: str = "") -> Saved:
    """Make `flow` the latest version. Raises `Conflict` unless `base`, which it was made from, still is that."""
    flow, removed = without_secrets(flow, site.editions.base.catalog)
    with site.library.changing(user):
        stored = at_version(site, user, id, base)
        lent = lent_to(flow, site.files, user, site.versions.latest(stored).lent)
        return _replace(site, user, stored, Content(flow, lent), note)._replace(removed=removed)


def restore(site: Site, user: User, id: str, version: int, *, base: int | None = None) -> Saved:
    """Save an earlier version as a new one, so that nothing is lost."""
    with site.library.changing(user):
        stored = at_version(site, user, id, base)
        return _replace(site, user, stored, site.versions.content(stored.id, version), f"Restored version {version}")


def name_endpoint(site: Site, stored: StoredFlow, name: str | None) -> StoredFlow:
    """Give a flow an endpoint name that nothing else answers to, or none. Call it while the library is `changing`."""
    if name and (name in site.targets or _UUID.fullmatch(name)):
        raise Conflict(f"The endpoint name {name!r} is a served graph's, or could be a flow's id. Choose another.")
    return site.library.set_endpoint(stored, name)


def remove(site: Site, user: User, stored: StoredFlow) -> None:
    """Delete a flow, with its versions, grants and schedules. Call it while the library is `changing`."""
    schedules.follow(site, stored.id, site.versions.latest(stored).flow, None)
    site.editions.grants.saved(stored.id, None, host=site.editions.base, tenant=stored.owner.tenant, by=user)
    site.versions.remove(stored.id)
    site.library.remove(stored)
    record(site, user, "flow deleted", stored)


def remove_all_of(site: Site, owner: User, by: User) -> None:
    """Delete a user's flows, and end what others share with their name."""
    with site.library.changing(owner):
        for stored in site.library.owned_by(owner):
            remove(site, by, stored)
        site.library.unshare_with(owner)


def record(site: Site, user: User, event: str, kept: FlowProject | StoredFlow, **facts: Any) -> None:
    """Put a change in the tenant's audit trail."""
    which: Mapping[str, str] = {"flow" if isinstance(kept, StoredFlow) else "project": kept.id}
    site.journal.note(event, user, user=user.id, tenant=user.tenant, **which, **facts)


def at_version(site: Site, user: User, id: str, base: int | None) -> StoredFlow:
    """A flow that the user may edit. Raises `Conflict` if it has moved on from the version that they saw."""
    stored = site.library.flow(id, user, "edit")
    if base not in (None, stored.version):
        raise Conflict(
            f"The flow is at version {stored.version}, which {site.versions.history(stored.id)[-1].by!r} saved, and "
            f"this was made from version {base}. Nothing was changed. Open it again, and go on from there."
        )
    return stored


def _replace(site: Site, user: User, stored: StoredFlow, new: Content, note: str) -> Saved:
    old = site.versions.latest(stored)
    if (new.flow.to_json(), new.lent) == (old.flow.to_json(), old.lent):
        return Saved(stored, new.flow)
    host, stored = site.editions.host_for(new, stored.project, user), _add(site, user, stored, new, note)
    ungranted = site.editions.grants.saved(stored.id, new.flow, host=host, tenant=user.tenant, by=user)
    schedules.follow(site, stored.id, old.flow, new.flow)
    return Saved(stored, new.flow, (), ungranted)


def _add(site: Site, user: User, stored: StoredFlow, content: Content, note: str) -> StoredFlow:
    flow, now = content.flow, site.annex.now()
    stored = replace(stored, name=flow.name, description=flow.description[:_SUMMARY_CHARS], updated=now)
    stored = replace(stored, version=stored.version + 1, uses=site.editions.uses_of(flow))
    site.versions.add(stored, content, user, cleaned(note))
    record(site, user, "flow saved", stored, version=stored.version)
    return site.library.put(stored)
