"""Routes that read a thread's checkpoints, and add to them by hand."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic import Field
from starlette.responses import Response

from lockgate.core.errors import LockgateError, describe
from lockgate.gate.labels import Untrusted
from lockgate.graph.editing import COPY
from lockgate.graph.types import END, Config, StateUpdate
from lockgate.server.http.fields import Filter, Limit, Name, Object, picked
from lockgate.server.http.replies import Json
from lockgate.server.http.routing import router
from lockgate.server.http.starting import check_scope
from lockgate.server.http.visits import Visit
from lockgate.server.langgraph import states
from lockgate.server.langgraph.bodies import AtCheckpoint, Checkpoint, Command, Spelt, Taints
from lockgate.server.langgraph.states import State
from lockgate.server.refusals import Conflict, Invalid
from lockgate.server.running import admission, orders
from lockgate.server.running.meter import charging_edit
from lockgate.server.running.threads import ServedThread

routes = router("threads")


class Update(Spelt):
    """What a node is taken to have returned."""

    values: Any = None
    command: Command | None = None
    as_node: str | None = None
    untrusted: Taints = None

    def plain(self) -> StateUpdate:
        """As the engine takes it."""
        if self.command:
            command = orders.command_from(self.command.model_dump())
            return StateUpdate(replace(command, update=self._marked(command.update)), self.as_node)
        return StateUpdate(self.values if self.as_node in (END, COPY) else self._marked(self.values), self.as_node)

    def _marked(self, value: Any) -> Any:
        """Even None is marked, since a command's `goto` can carry words too."""
        return Untrusted(value, "a remote caller") if self.untrusted else value


class Superstep(Spelt):
    """The updates of one step."""

    updates: list[Update] = Field(min_length=1)
    untrusted: Taints = None

    def within(self, untrusted: bool | None) -> list[Update]:
        """Its updates, in a request that may be `untrusted` as a whole."""
        marks = {"untrusted": True} if untrusted or self.untrusted else {}
        return [update.model_copy(update=marks) for update in self.updates]


class StateChange(Update, AtCheckpoint):
    """An update to the latest checkpoint, or a fork of an earlier one."""


class StateQuery(AtCheckpoint):
    """One checkpoint."""

    subgraphs: bool | None = None
    select: list[str] | None = None


class HistoryQuery(AtCheckpoint):
    """The checkpoints `before` one, whose metadata includes `metadata`."""

    limit: Limit = 10
    before: Name | Object | None = None
    metadata: Filter | None = None
    select: list[str] | None = None

    def before_config(self) -> Config | None:
        """`before` as a config. Clients send an id, a checkpoint or a config."""
        given = self.before.get("configurable", self.before) if isinstance(self.before, dict) else self.before
        id = given.get("checkpoint_id") if isinstance(given, dict) else given
        return {"configurable": {"checkpoint_id": id}} if id else None


@routes.get("/threads/{thread_id}/state", response_model=State)
def get_state(visit: Visit, thread_id: str, subgraphs: bool = False) -> Response:
    """A thread's latest checkpoint."""
    return Json(states.snapshot(visit.site, visit.readable_thread(thread_id), {}, subgraphs))


@routes.get("/threads/{thread_id}/state/{checkpoint_id}", response_model=State)
def get_state_by_id(visit: Visit, thread_id: str, checkpoint_id: Name, subgraphs: bool = False) -> Response:
    """One of a thread's checkpoints."""
    address = Checkpoint(checkpoint_id=checkpoint_id).plain()
    return Json(states.snapshot(visit.site, visit.readable_thread(thread_id), address, subgraphs))


@routes.post("/threads/{thread_id}/state/checkpoint", response_model=Object)
def get_state_at(visit: Visit, thread_id: str, body: StateQuery) -> Response:
    """One of the checkpoints of a thread, or of a subgraph in it."""
    found = states.snapshot(visit.site, visit.readable_thread(thread_id), body.address(), bool(body.subgraphs))
    return Json(picked(found, body.select))


@routes.post("/threads/{thread_id}/history", response_model=list[State])
def get_history(visit: Visit, thread_id: str, body: HistoryQuery) -> Response:
    """A thread's checkpoints, the newest first. With `select`, each has only those fields."""
    thread = visit.readable_thread(thread_id)
    if (target := visit.site.target_on(thread)) is None:
        return Json([])
    found = target.graph.get_state_history(
        states.config_of(thread, body.address()),
        filter=body.metadata,
        before=body.before_config(),
        limit=body.limit,
        user=thread.place.owner,
    )
    shapes = [picked(states.shape_of_state(state, target), body.select) for state in found]
    return Json(visit.site.redacted(shapes, thread.place.owner))


@routes.post("/threads/{thread_id}/state", response_model=Object)
def update_state(visit: Visit, thread_id: str, body: StateChange) -> Response:
    """Add a checkpoint, as if a node had returned these values. Approvals that wait are rejected."""
    thread = visit.thread_to_change(thread_id)
    address = edit(visit, thread, body.address(), [[body]])["configurable"]
    return Json({"checkpoint": address, "configurable": address, "checkpoint_id": address["checkpoint_id"]})


def edit(visit: Visit, thread: ServedThread, address: Object, steps: Sequence[Sequence[Update]]) -> Config:
    """Apply updates to one of the caller's threads."""
    site, place = visit.site, thread.place
    if (target := site.target_on(thread)) is None:
        raise Invalid(f"Thread {place.name!r} has no graph yet. Run it first, or set graph_id in its metadata.")
    target.check_steered()
    check_scope(visit, target.name)
    site.halts.check(visit.user)  # An edit follows edges, which can call models and tools.
    if site.runs.open_on(place):
        raise Conflict(f"Thread {place.name!r} is busy. Wait for its runs, or cancel them.")
    for update in (update for step in steps for update in step):
        target.check_written(update.command or update.values)
    plain = [[update.plain() for update in step] for step in steps]
    try:
        with charging_edit(site, visit.caller.account, place):
            config = target.graph.bulk_update_state(states.config_of(thread, address), plain, user=visit.user)
    except Exception as error:
        raise untakeable(error) from None
    finally:
        site.asks.reindex(place)
    with site.annex.transaction(place):
        if now := site.threads.at(place):
            admission.bind(site, now, target.name, now.metadata.get("assistant_id", target.assistant_id))
    return config


def untakeable(error: Exception) -> Exception:
    """What to tell a caller whose values made a graph raise. Its own reducers and edges can raise anything."""
    if isinstance(error, LockgateError):
        return error
    return Invalid(f"The graph cannot take these values. {describe(error)}")
