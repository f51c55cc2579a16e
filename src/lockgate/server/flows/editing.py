"""Every change to a stored flow, with what follows from it. It needs no request, so a worker's code can save too."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from lockgate.core.users import User
from lockgate.flows.errors import Problem
from lockgate.flows.format import Flow
from lockgate.flows.leaks import cleaned, without_secrets
from lockgate.server.flows import schedules
from lockgate.server.flows.library import Access, FlowProject, Kept, Level, StoredFlow
from lockgate.server.flows.uploads import lent_to
from lockgate.server.flows.versions import Content, text_of
from lockgate.server.refusals import Conflict
from lockgate.server.site import Site
from lockgate.server.tables import OPEN

_SUMMARY_CHARS = 1_000
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_UNFINISHED = f"""SELECT thread, graph FROM lockgate_served WHERE tenant = ? AND thread IN (
                      SELECT thread FROM lockgate_runs WHERE {OPEN}
                      UNION SELECT thread FROM lockgate_asks WHERE tenant = ?
                      UNION SELECT id FROM lockgate_threads INDEXED BY lockgate_unfinished
                      WHERE tenant = ? AND status = 'paused' AND (waits = 1 OR holder IS NOT NULL) AND erased = 0)"""


class Stale(Conflict):
    """A change was made from a version that is no longer the latest."""


class Saved(NamedTuple):
    """`flow` is as it was stored: without the credentials in `removed`. The nodes in `ungranted` lost their grants."""

    stored: StoredFlow
    flow: Flow
    removed: Sequence[Problem] = ()
    ungranted: Sequence[str] = ()


class Vetted(NamedTuple):
    """A flow that may be stored: it is not too large, and the credentials in `removed` are gone."""

    flow: Flow
    removed: Sequence[Problem]


def vetted(site: Site, flow: Flow) -> Vetted:
    """The slow part of a save. Call it before the library is `changing`, when others have to wait."""
    text_of(flow)
    return Vetted(*without_secrets(flow, catalog=site.editions.base.catalog))


def create(site: Site, user: User, new: Vetted, *, project: str | None = None, note: str = "") -> Saved:
    """Store a new flow, by default in the user's own project. It has no shares, grants or running schedules."""
    with (library := site.library).changing(user):
        stored = library.new_flow(library.project(project, user, "edit") if project else library.home_of(user))
        stored = _add(site, user, stored, Content(new.flow, lent_to(new.flow, site.files, user, None)), note)
    return Saved(stored, *new)


def save(site: Site, user: User, id: str, flow: Flow, *, base: int, note: str = "") -> Saved:
    """Make `flow` the latest version. Raises `Stale` unless `base`, which it was made from, still is that."""
    at_version(site, user, id, base)
    return save_vetted(site, user, id, vetted(site, flow), base=base, note=note)


def save_vetted(site: Site, user: User, id: str, new: Vetted, *, base: int | None, note: str) -> Saved:
    """The rest of `save`."""
    with site.library.changing(user):
        old = site.versions.latest(stored := at_version(site, user, id, base))
        if new.flow.to_json() == old.flow.to_json():
            return Saved(stored, *new)
        if new.flow.name != stored.name:
            _check_not_called(site, user, stored, new.flow.name)
        content = Content(new.flow, lent_to(new.flow, site.files, user, old))
        host, stored = site.editions.host_for(content, stored.project, user), _add(site, user, stored, content, note)
        ungranted = site.editions.grants.saved(stored.id, new.flow, host=host, tenant=user.tenant, by=user)
        schedules.follow(site, stored.id, old.flow, new.flow)
    return Saved(stored, *new, ungranted)


def restore(site: Site, user: User, id: str, version: int, *, base: int | None = None) -> Saved:
    """Save an earlier version as a new one, so that nothing is lost. It lends again only the user's own files."""
    stored = at_version(site, user, id, base)
    earlier = Vetted(site.versions.content(stored.id, version).flow, ())
    return save_vetted(site, user, stored.id, earlier, base=base, note=f"Restored version {version}")


def name_endpoint(site: Site, user: User, stored: StoredFlow, name: str | None) -> StoredFlow:
    """Give a flow an endpoint name that nothing else answers to, or none. Call it while the library is `changing`."""
    if name == stored.endpoint:
        return stored
    if name and (name in site.targets or _UUID.fullmatch(name)):
        raise Conflict(f"The endpoint name {name!r} is a served graph's, or could be a flow's id. Choose another.")
    if name:
        _check_not_called(site, user, stored, name)
    stored = site.library.set_endpoint(stored, name, user)
    record(site, user, "flow endpoint named", stored, endpoint=name)
    return stored


def share(
    site: Site, user: User, find: Callable[[str, User, Access], Kept], id: str, levels: Mapping[str, Level]
) -> None:
    """Give exactly these audiences one of a user's own flows or projects, whichever `find` looks for."""
    with site.library.changing(user):
        kept = site.library.put(replace(find(id, user, "own"), shares=levels))
        record(site, user, f"{kept.kind} shared", kept, shares=levels)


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
    site.note(event, user, **{kept.kind: kept.id}, **facts)


def at_version(site: Site, user: User, id: str, base: int | None) -> StoredFlow:
    """A flow that the user may edit. Raises `Stale` if it has moved on from the version that they saw."""
    stored = site.library.flow(id, user, "edit")
    if base not in (None, stored.version):
        raise Stale(
            f"The flow is at version {stored.version}, which {site.versions.history(stored.id)[-1].by!r} saved, and "
            f"this was made from version {base}. Nothing was changed. Open it again, and go on from there."
        )
    return stored


def _check_not_called(site: Site, user: User, stored: StoredFlow, name: str) -> None:
    """Whoever may edit one flow must not, by its name, make it a part of another that they may not."""
    for other in site.library.flows_in(stored.project):
        if name in other.uses and not site.library.allows(other, user, "edit"):
            raise Conflict(f"Another flow of the project calls a sub-flow {name!r}. Choose another name.")


def _versions_in_use(site: Site, stored: StoredFlow) -> set[int]:
    """Those that a run may yet go on in, as its flow or as a sub-flow."""
    near = {one.graph for one in site.library.owned_by(stored.owner)}
    threads = site.annex.all(_UNFINISHED, *[stored.owner.tenant] * 3)
    places = filter(None, (site.annex.numbered(number) for number, graph in threads if graph in near))
    runs = (run for place in places for run in (*site.runs.open_on(place), site.runs.last_begun(place)) if run)
    return {version for run in runs for _, id, version in run.order.edition if id == stored.id}


def _add(site: Site, user: User, stored: StoredFlow, content: Content, note: str) -> StoredFlow:
    flow, now = content.flow, site.annex.now()
    stored = replace(stored, name=flow.name, description=flow.description[:_SUMMARY_CHARS], updated=now)
    stored = replace(stored, version=stored.version + 1, uses=site.editions.uses_of(flow))
    site.versions.add(stored, content, user, cleaned(note), partial(_versions_in_use, site, stored))
    record(site, user, "flow saved", stored, version=stored.version)
    return site.library.put(stored)
