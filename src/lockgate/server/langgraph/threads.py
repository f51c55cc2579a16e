"""Routes that make, find, share and delete threads."""

from __future__ import annotations

import re
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, Literal

from fastapi import Header
from pydantic import BaseModel, Field
from starlette.responses import Response

from lockgate.core.errors import ThreadNotFound
from lockgate.graph.copying import copy_thread
from lockgate.server.http.fields import (
    MOST_PER_PAGE,
    Filter,
    Limit,
    Name,
    Object,
    Offset,
    Page,
    Shares,
    contains,
    picked,
)
from lockgate.server.http.replies import Json, nothing
from lockgate.server.http.routing import router
from lockgate.server.http.searches import page_of_threads
from lockgate.server.http.visits import Visit, unfiltered
from lockgate.server.langgraph import checkpoints
from lockgate.server.langgraph.bodies import Spelt, Taints
from lockgate.server.langgraph.states import Thread, shape_of_thread
from lockgate.server.refusals import Conflict, NotFound
from lockgate.server.running import ending
from lockgate.server.running.sizes import check_size
from lockgate.server.running.threads import ServedThread, Sieve, ThreadStatus, no_thread
from lockgate.server.shapes import as_plain

routes = router("threads")


class Lifetime(BaseModel):
    """The minutes after its last run at which a thread is erased."""

    ttl: float = Field(gt=0, le=10**8)
    strategy: Literal["delete"] = "delete"


class NewThread(Spelt):
    """`supersteps` fill it with a history, and need `graph_id` in the metadata."""

    thread_id: Name | None = None
    metadata: Object | None = None
    if_exists: Literal["raise", "do_nothing"] | None = None
    supersteps: list[checkpoints.Superstep] | None = Field(None, max_length=MOST_PER_PAGE)
    ttl: Lifetime | None = None
    untrusted: Taints = None


class ThreadChange(Spelt):
    """`metadata` is laid over the thread's."""

    metadata: Object | None = None
    ttl: Lifetime | None = None


class ThreadSearch(Page):
    """`extract` names values to pick from each thread by path, such as `values.messages[-1].content`."""

    metadata: Filter | None = None
    values: Filter | None = None
    ids: list[Name] | None = Field(None, max_length=MOST_PER_PAGE)
    status: ThreadStatus | None = None
    sort_by: Literal["thread_id", "status", "created_at", "updated_at", "state_updated_at"] | None = None
    extract: dict[str, str] | None = Field(None, max_length=10)

    @property
    def sieve(self) -> Sieve:
        """The part of it that the database can see to."""
        return Sieve(self.ids, self.status)


class SharedThread(BaseModel):
    """Another's thread that you may read."""

    thread_id: str
    owner: str
    created_at: str
    updated_at: str
    metadata: Object
    status: ThreadStatus


class Pruning(BaseModel):
    """`keep_latest` drops the threads' earlier states, and `delete` erases them."""

    thread_ids: list[Name] = Field(max_length=MOST_PER_PAGE)
    strategy: Literal["delete", "keep_latest"] = "delete"


@routes.post("/threads", response_model=Thread)
def create_thread(visit: Visit, body: NewThread) -> Response:
    """Make a thread."""
    site, name = visit.site, body.thread_id or str(uuid.uuid4())
    asked: Object = {"thread_id": name, "metadata": body.metadata or {}, "if_exists": body.if_exists}
    visit.narrow("threads", "create", asked)
    try:
        thread = site.threads.create(name, visit.user, asked["metadata"], lifetime=_seconds(body.ttl))
    except Conflict:
        if body.if_exists != "do_nothing":
            raise
        return Json(shape_of_thread(site, visit.readable_thread(name)))
    if body.supersteps:
        try:
            checkpoints.edit(visit, thread, {}, [step.within(body.untrusted) for step in body.supersteps])
        except Exception:
            ending.erase_thread(site, thread.place)
            raise
        thread = site.threads.at(thread.place) or thread
    return Json(shape_of_thread(site, thread))


@routes.post("/threads/search", response_model=list[Thread])
def search_threads(visit: Visit, body: ThreadSearch) -> Response:
    """Find among your own threads. With `select`, each has only those fields."""
    found, headers = page_of_threads(visit, body, body.sieve, body.sort_by or "created_at", _test_for(visit, body))
    return Json([_listed(visit, thread, body) for thread in found], 200, headers)


@routes.post("/threads/count", response_model=int)
def count_threads(visit: Visit, body: ThreadSearch) -> Response:
    """Count what a search would find."""
    threads, is_wanted = visit.site.threads, _test_for(visit, body)
    if is_wanted:
        return Json(sum(map(is_wanted, threads.of(visit.user, body.sieve))))
    return Json(threads.count(visit.user, body.sieve))


@routes.post("/threads/prune")
def prune_threads(visit: Visit, body: Pruning) -> Response:
    """Erase or prune several threads. Those that are not there are passed over."""
    count = 0
    for name in dict.fromkeys(body.thread_ids):
        with suppress(NotFound, ThreadNotFound):
            thread = visit.own_thread(name, "delete")
            if body.strategy == "delete":
                ending.erase_thread(visit.site, thread.place)
            else:
                visit.site.journal.prune(name, user=visit.user)
            count += 1
    return Json({"pruned_count": count})


@routes.get("/shared-threads", response_model=list[SharedThread])
def list_shared_threads(visit: Visit, limit: Limit = 100, offset: Offset = 0) -> Response:
    """The threads that others have shared with you, each with its `owner`."""
    passes = visit.narrow("threads", "search", {"limit": limit, "offset": offset})
    shared = (thread for thread in visit.site.threads.shared_with(visit.user) if passes(thread.metadata))
    found, headers = Page(limit=limit, offset=offset).cut(shared)
    brief = ("thread_id", "created_at", "updated_at", "metadata", "status")
    return Json(
        [shape_of_thread(visit.site, one, brief) | {"owner": one.place.owner.id} for one in found], 200, headers
    )


@routes.get("/threads/{thread_id}", response_model=Thread)
def get_thread(visit: Visit, thread_id: str) -> Response:
    """A thread, with its latest state."""
    return Json(shape_of_thread(visit.site, visit.readable_thread(thread_id)))


@routes.patch("/threads/{thread_id}", response_model=Thread, responses={204: {}})
def update_thread(visit: Visit, thread_id: str, body: ThreadChange, prefer: Annotated[str, Header()] = "") -> Response:
    """Change a thread's metadata or lifetime."""
    site = visit.site
    asked: Object = {"thread_id": thread_id, "metadata": body.metadata or {}}
    place = visit.own_thread(thread_id, "update", asked).place
    with site.annex.transaction(place):
        if (thread := site.threads.at(place)) is None:
            raise no_thread(thread_id)
        check_size("A thread's metadata", metadata := thread.metadata | asked["metadata"])
        thread = site.threads.save(thread, metadata=metadata, lifetime=_seconds(body.ttl) or thread.lifetime)
    if body.ttl:
        ending.expire_thread(site, thread)
    return nothing() if "return=minimal" in prefer else Json(shape_of_thread(site, thread))


@routes.delete("/threads/{thread_id}", status_code=204)
def delete_thread(visit: Visit, thread_id: str) -> Response:
    """Erase a thread, by destroying its key. Its runs are cancelled first."""
    ending.erase_thread(visit.site, visit.own_thread(thread_id, "delete").place)
    return nothing()


@routes.post("/threads/{thread_id}/copy", response_model=Thread)
def copy(visit: Visit, thread_id: str) -> Response:
    """Make a thread of your own with this one's labels and none of its approvals. Of another's, no history."""
    site, source, name = visit.site, visit.readable_thread(thread_id), str(uuid.uuid4())
    asked: Object = {"thread_id": name, "metadata": dict(source.metadata)}
    visit.narrow("threads", "create", asked)
    thread = site.threads.create(name, visit.user, asked["metadata"], lifetime=source.lifetime, graph=source.graph)
    plan = target.graph.plan if (target := site.target_on(source)) else None
    try:
        with suppress(ThreadNotFound):  # It has yet to run.
            copy_thread(site.journal, thread_id, source.place.owner, name, visit.user, plan)
    except Exception:
        ending.erase_thread(site, thread.place)
        raise
    return Json(shape_of_thread(site, site.threads.at(thread.place) or thread))


@routes.get("/threads/{thread_id}/shares", response_model=Shares)
def get_shares(visit: Visit, thread_id: str) -> Response:
    """With whom one of your threads is shared."""
    return Json({"audiences": visit.site.threads.audiences(visit.own_thread(thread_id, "read").place)})


@routes.put("/threads/{thread_id}/shares", response_model=Shares)
def share_thread(visit: Visit, thread_id: str, body: Shares) -> Response:
    """Let others in your tenant read one of your threads, and copy it."""
    site, place = visit.site, visit.thread_to_change(thread_id).place
    site.threads.share(place, body.audiences)
    site.note("thread shared", visit.user, thread=thread_id, audiences=body.audiences)
    return Json({"audiences": site.threads.audiences(place)})


def _seconds(lifetime: Lifetime | None) -> float | None:
    return lifetime.ttl * 60 if lifetime else None


def _test_for(visit: Visit, search: ThreadSearch) -> Callable[[ServedThread], bool] | None:
    """What the search and the application's hook ask of a thread's metadata and state, if anything."""
    asked = search.model_dump(include={"values", "ids", "status", "limit", "offset"})
    passes = visit.narrow("threads", "search", asked | {"metadata": dict(search.metadata or {})})

    def is_wanted(thread: ServedThread) -> bool:
        if not passes(thread.metadata) or not contains(thread.metadata, search.metadata or {}):
            return False
        return not search.values or contains(as_plain(shape_of_thread(visit.site, thread))["values"], search.values)

    return is_wanted if search.metadata or search.values or passes is not unfiltered else None


def _listed(visit: Visit, thread: ServedThread, search: ThreadSearch) -> Object:
    if not search.extract:
        return shape_of_thread(visit.site, thread, search.select)
    whole = as_plain(shape_of_thread(visit.site, thread))
    return picked(whole, search.select) | {"extracted": {k: _at(whole, path) for k, path in search.extract.items()}}


def _at(value: Any, path: str) -> Any:
    for index, key in re.findall(r"\[(-?\d{1,9})\]|([^.\[\]]+)", path):
        try:
            value = value[key or int(index)]
        except (LookupError, TypeError):
            return None
    return value
