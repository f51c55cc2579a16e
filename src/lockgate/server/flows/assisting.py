"""The Assistant of a stored flow. It is served as `flow:ID:assistant`, so a thread's graph says which flow is meant."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from lockgate.core.errors import ModelError, ToolError
from lockgate.core.model import Model, ModelReply, ModelRequest
from lockgate.core.requests import Request
from lockgate.core.users import User
from lockgate.flows.assistant import Draft, Outdated, assistant
from lockgate.flows.assistant.operations import Operation, applied
from lockgate.flows.format import Flow
from lockgate.flows.host import FlowHost
from lockgate.flows.models import find_model
from lockgate.gate.parameters import Context
from lockgate.journal.annex import Place
from lockgate.server.flows import editing
from lockgate.server.flows.library import StoredFlow, assisted_by
from lockgate.server.refusals import NotFound, Refusal
from lockgate.server.running import admission
from lockgate.server.site import Site
from lockgate.server.targets import Target, target_of

NOTE = "Edited by the Assistant"

_OPERATIONS = TypeAdapter(list[Operation])


class Proposal(NamedTuple):
    """An edit that waits: the flow that it would make of the version `base`."""

    base: int
    flow: Flow


class Assisting:
    """One agent serves all the flows and users that have the same model."""

    def __init__(self, site: Site) -> None:
        self._site, self._drafts = site, StoredDrafts(site)
        self._on = lru_cache(maxsize=64)(self._make)

    def to_run(self, graph: str, user: User) -> Target:
        """The Assistant on the user's default model, if they may edit its flow."""
        site = self._site
        site.library.flow(assisted_by(graph) or "", user, "edit")
        return replace(self._on(find_model("", site.editions.base, site.journal, user)), name=graph)

    def to_read(self, graph: str) -> Target:
        """What reads its threads. That takes no model, and outlasts the flow."""
        return replace(self._on(_NO_MODEL), name=graph)

    def proposal(self, stored: StoredFlow, place: Place, request: Request) -> Proposal:
        """What an open request would make of a flow."""
        site, thread = self._site, self._site.threads.at(place)
        waiting = site.journal.read(place.name, place.owner)[1].waiting()
        shown = next((json.loads(entry.fact or "null") for ask, entry in waiting if ask.id == request.id), None)
        if not (shown and thread and thread.graph == stored.assistant):
            raise NotFound(f"Request {request.id} is not an edit of this flow. GET /approvals says what it is.")
        base = int(shown[0])  # The fact of an edit's preview starts with the version that it was made for.
        old, operations = site.versions.content(stored.id, base).flow, request.args["operations"]
        return Proposal(base, applied(old, _OPERATIONS.validate_python(operations), site.editions.base.catalog))

    def _make(self, model: Model) -> Target:
        site = self._site
        agent = assistant(model, self._drafts, host=self._drafts.host, journal=site.journal)
        return target_of(agent.name, agent, site.journal, site.store)


class StoredDrafts:
    """The `Drafts` of a server. Each call looks up the user's roles and shares anew."""

    def __init__(self, site: Site) -> None:
        self._site = site

    def load(self, ctx: Context[Any]) -> Draft:
        with self._editing(ctx) as (_, stored):
            return Draft(stored.id, self._site.versions.latest(stored).flow, str(stored.version))

    def save(self, ctx: Context[Any], flow: Flow, base: str) -> None:
        with self._editing(ctx) as (user, stored):
            editing.save(self._site, user, stored.id, flow, base=int(base), note=NOTE)

    def restore(self, ctx: Context[Any], version: str, base: str) -> None:
        with self._editing(ctx) as (user, stored):
            editing.restore(self._site, user, stored.id, int(version), base=int(base))

    def host(self, ctx: Context[Any]) -> FlowHost:
        """The flow's surroundings, with any sub-flow that an edit may come to name."""
        with self._editing(ctx) as (user, stored):
            return self._site.editions.host_for_drafts(stored, user)

    @contextmanager
    def _editing(self, ctx: Context[Any]) -> Iterator[tuple[User, StoredFlow]]:
        site = self._site
        try:
            user, thread = admission.runner(site, ctx.user).user, site.threads.find(ctx.thread, ctx.user)
            yield user, site.library.flow(assisted_by(thread.graph if thread else None) or "", user, "edit")
        except editing.Stale:
            raise Outdated from None
        except Refusal as refusal:
            raise ToolError(str(refusal)) from None


class _NoModel(Model):
    def complete(self, request: ModelRequest) -> ModelReply:
        raise ModelError("This Assistant only reads its threads. Start a run on the server.")


_NO_MODEL = _NoModel()
