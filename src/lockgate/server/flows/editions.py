"""Makes targets of stored flows. An edition is a version of a flow with those of its sub-flows, and is compiled once.

A run records its edition when it is accepted, and keeps it through pauses and crashes, whatever is saved meanwhile.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

from lockgate.core.store import BaseStore
from lockgate.core.users import User
from lockgate.flows.errors import InvalidFlow
from lockgate.flows.excerpts import up_to
from lockgate.flows.format import Flow
from lockgate.flows.host import FlowHost, FoundFlow
from lockgate.flows.ports import form_in
from lockgate.flows.runner import compile_flow
from lockgate.flows.standing import StandingGrants
from lockgate.gate.grants import Grant
from lockgate.journal.journal import Journal
from lockgate.server.flows.library import Library, StoredFlow
from lockgate.server.flows.memo import Memo
from lockgate.server.flows.uploads import Uploads
from lockgate.server.flows.versions import Content, Versions, text_of
from lockgate.server.running.files import Files
from lockgate.server.running.orders import Order
from lockgate.server.tables import FLOWS
from lockgate.server.targets import Edition, Target, target_of

_NONE = "{}"
_REFUSED_SECONDS = 10


class _Refused(NamedTuple):
    """Finding a flow's errors costs as much as compiling it. They are kept briefly, as the operator may mend one."""

    error: InvalidFlow
    until: float


class Editions:
    """A compiled edition is the same for all users. Their rights and the standing grants are looked up for each run."""

    def __init__(self, journal: Journal, store: BaseStore, files: Files, library: Library, versions: Versions) -> None:
        self._journal, self._store, self._files = journal, store, files
        self._library, self._versions = library, versions
        self.grants = StandingGrants(journal)
        self._made: Memo[Target | _Refused] = Memo(256, 30_000_000)

    @cached_property
    def base(self) -> FlowHost:
        """What the surroundings of all flows share. Making it imports the components."""
        return FlowHost(is_shared=True)

    def latest(self, stored: StoredFlow, user: User) -> Target:
        """A flow as it is now, with the sub-flows that this user may run. Raises `InvalidFlow`."""
        return self._compiled(self.current(stored, user), _NONE)

    def current(self, stored: StoredFlow, user: User) -> Edition:
        """The edition of `latest`, even if that has errors."""
        return ("", stored.id, stored.version), *self._reach(stored.uses, stored.project, user)

    def recorded(self, edition: Edition, until: str | None = None) -> Target | None:
        """The flow as a run had it, whole or `until` a node, unless it was deleted since."""
        return self._compiled(_hashable(edition), _NONE, until) if self._library.find(edition[0][1]) else None

    def to_run(self, order: Order, user: User) -> Target:
        """`recorded`, if the user may still run all of it, with the standing grants that hold now."""
        for _, id, _ in order.edition:
            self._library.flow(id, user, "run")
        granted = _NONE if order.is_fork or order.until else self._granted(order.edition, user, order.tweaked or ())
        return self._compiled(_hashable(order.edition), granted, order.until)

    def host_for(self, content: Content, project: str | None, user: User) -> FlowHost:
        """The surroundings that a flow has, or would have, in a project."""
        edition = self._reach(self.uses_of(content.flow), project, user) if project else ()
        return self._host(edition, self._granted(edition, user), content.lent)

    def host_for_drafts(self, stored: StoredFlow, user: User) -> FlowHost:
        """The surroundings of what a flow may be made into. Each sub-flow is looked for when it is named."""

        def find(ref: str) -> FoundFlow:
            edition = self._reach([ref], stored.project, user)
            return self._sub_flow(edition, self._granted(edition, user), ref)

        return replace(self._host((), _NONE, self._versions.latest(stored).lent), flows=find)

    def uses_of(self, flow: Flow) -> list[str]:
        """What a flow calls its sub-flows."""
        known = ((node, cls) for node in flow.nodes if (cls := self.base.catalog.get(node.type)))
        refs = (
            node.values.get(name)
            for node, cls in known
            for name, setting in cls.model_fields.items()
            if form_in(setting.metadata).widget == "flow"
        )
        return list(dict.fromkeys(ref for ref in refs if isinstance(ref, str) and ref))

    def _reach(self, uses: Sequence[str], project: str, user: User) -> Edition:
        """The sub-flows that these lead to. One that cannot be had is left out, for the checks to report.

        A name means the same flow for everyone, and not whichever of several they happen to have.
        """
        found: dict[str, StoredFlow] = {}
        near = self._library.flows_in(project) if uses else []
        for ref in (refs := list(uses)):
            fits = [one for one in near if ref in (one.id, one.endpoint)] or [one for one in near if ref == one.name]
            if ref not in found and len(fits) == 1 and self._library.allows(fits[0], user, "run"):
                found[ref] = fits[0]
                refs += fits[0].uses
        return tuple((ref, one.id, one.version) for ref, one in found.items())

    def _granted(self, edition: Edition, user: User, tweaked: Iterable[str] = ()) -> str:
        """The grants of each flow that has any, by what it is called. As JSON, they are a key to what is compiled."""
        granted = {}
        for ref, id, version in edition:
            flow, tweaks = self._versions.content(id, version).flow, {} if ref else dict.fromkeys(tweaked, True)
            host = self._host(edition, _NONE, {})  # A grant may be bound to a sub-flow too.
            if grants := self.grants.current(id, flow, host=host, tenant=user.tenant, tweaks=tweaks):
                granted[ref] = [grant.to_data() for grant in grants]
        return json.dumps(granted)

    def _compiled(self, edition: Edition, granted: str, until: str | None = None) -> Target:
        made = self._made.find(key := (edition, granted, until))
        if made is None or (isinstance(made, _Refused) and made.until < self._journal.clock()):
            if made:
                self._made.drop(key)
            contents = [self._versions.content(id, version) for _, id, version in edition]
            size = sum(len(text_of(content.flow)) for content in contents)
            made = self._made.make(key, size, partial(self._compile, edition, granted, contents[0], until))
        if isinstance(made, _Refused):
            raise made.error.with_traceback(None)
        return made

    def _compile(self, edition: Edition, granted: str, content: Content, until: str | None) -> Target | _Refused:
        (_, id, _), (flow, lent) = edition[0], content
        flow = up_to(flow, until) if until else flow
        host, grants = self._host(edition, granted, lent), _grants_in(granted, "")
        try:
            compiled = compile_flow(flow, host=host, name=FLOWS + id, journal=self._journal, grants=grants)
        except InvalidFlow as error:
            return _Refused(error, self._journal.clock() + _REFUSED_SECONDS)
        return replace(target_of(FLOWS + id, compiled, self._journal, self._store), edition=edition)

    def _host(self, edition: Edition, granted: str, lent: Mapping[str, str]) -> FlowHost:
        return replace(self.base, files=Uploads(self._files, lent), flows=partial(self._sub_flow, edition, granted))

    def _sub_flow(self, edition: Edition, granted: str, ref: str) -> FoundFlow:
        for _, id, version in (pin for pin in edition if ref and pin[0] == ref):
            flow, lent = self._versions.content(id, version)
            return FoundFlow(id, flow, self._host(edition, granted, lent), _grants_in(granted, ref))
        raise InvalidFlow(
            f"This project has no flow {ref[:100]!r} that you may run, or several of that name. "
            "Name it by its id, or ask its owner to share it."
        )


def _hashable(edition: Edition) -> Edition:
    return tuple((ref, id, version) for ref, id, version in edition)


def _grants_in(granted: str, ref: str) -> list[Grant]:
    return [Grant.from_data(data) for data in json.loads(granted).get(ref, ())]
