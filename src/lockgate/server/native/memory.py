"""Routes that show where a user's memories came from, and take them back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime

from pydantic import BaseModel, Field
from starlette.responses import Response

from lockgate.core.store import Author, Item, Namespace
from lockgate.memory.store import Forgotten, Store
from lockgate.server.http.fields import Limit, Name, Object, Offset, Page, Strict
from lockgate.server.http.replies import Json, nothing
from lockgate.server.http.routing import router
from lockgate.server.http.stores import dotted, narrowed, shapes_of, store_for
from lockgate.server.http.visits import Visit
from lockgate.server.refusals import Forbidden, Invalid, NotFound

routes = router("memory")


class Forgetting(Strict):
    """Either one item, or all that a run or a thread wrote."""

    namespace: list[str] | None = None
    key: str | None = None
    run_id: Name | None = None
    thread_id: Name | None = None


class Rollback(Strict):
    """`to` is the version to go back to, if not the one before."""

    namespace: list[str]
    key: str
    to: int | None = Field(None, ge=1)


class Sources(BaseModel):
    """The names of what gave untrusted text, and private data."""

    tainted: list[str]
    private: list[str]


class Provenance(BaseModel):
    """Where one version of an item came from. One that `is_forgotten` has no value."""

    author: Author
    thread: str | None
    run: str | None
    agent: str | None
    labels: Sources
    version: int
    expires_at: datetime | None
    is_forgotten: bool


class ItemAddress(BaseModel):
    """Where an item is filed."""

    namespace: list[str]
    key: str


class Memory(ItemAddress):
    """A version of an item."""

    value: Object
    created_at: datetime
    updated_at: datetime
    provenance: Provenance


class ForgottenItems(BaseModel):
    """The items that are gone, that went back to an earlier version, and that only lost one."""

    removed: list[ItemAddress]
    restored: list[ItemAddress]
    trimmed: list[ItemAddress]


@routes.get("/memory", response_model=list[Memory])
def list_memories(
    visit: Visit,
    namespace: str = "",
    run_id: Name | None = None,
    thread_id: Name | None = None,
    tainted: bool | None = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Response:
    """Your items, the newest first, each with its `provenance`. Looking renews none."""
    asked = narrowed(visit, "search", dotted(namespace), filter=None, query=None, limit=limit, offset=offset)
    items = store_for(visit).memories(asked["namespace"], run=run_id, thread=thread_id)
    wanted = (item for item in items if tainted in (None, bool(item.provenance and item.provenance.labels.tainted)))
    found, headers = Page(limit=limit, offset=offset).cut(wanted)
    return Json(_shapes(visit, found), 200, headers)


@routes.get("/memory/history", response_model=list[Memory])
def list_versions(visit: Visit, namespace: str, key: str) -> Response:
    """The versions of an item that are kept, the newest first."""
    address = _address(visit, "get", dotted(namespace), key)
    return Json(_shapes(visit, _history(store_for(visit), address)))


@routes.post("/memory/rollback", response_model=Memory)
def roll_back(visit: Visit, body: Rollback) -> Response:
    """Bring back an earlier version of an item, and remove the later ones for good."""
    store, address = store_for(visit), _address(visit, "delete", body.namespace, body.key)
    _history(store, address)
    [restored] = _shapes(visit, [store.rollback(*address, to=body.to)])
    visit.site.note("memory rolled back", visit.user, version=restored["provenance"].version)
    return Json(restored)


@routes.post("/memory/forget", response_model=ForgottenItems)
def forget(visit: Visit, body: Forgetting) -> Response:
    """Remove for good an item, or all that came from one place. What that overwrote comes back."""
    store, source = store_for(visit), {"run": body.run_id, "thread": body.thread_id}
    if body.namespace is not None and body.key is not None and not any(source.values()):
        done = store.forget(*_address(visit, "delete", body.namespace, body.key))
    elif body.namespace is None and body.key is None and any(source.values()):
        _check_each(visit, store, **source)
        done = store.forget_from(**source)
    else:
        raise Invalid("Say what to forget: either `namespace` and `key`, or a `run_id` or `thread_id`.")
    if done:
        visit.site.note(
            "memory forgotten", visit.user, **{name: id for name, id in source.items() if id}, items=len(done)
        )
    return Json(_shape_of_forgotten(done))


@routes.delete("/memory", status_code=204)
def forget_all(visit: Visit) -> Response:
    """Remove all your items, and destroy the key that they were sealed with."""
    _check_each(visit, store := store_for(visit))
    store.clear()
    visit.site.note("memory cleared", visit.user)
    return nothing()


def _address(visit: Visit, action: str, namespace: Sequence[str], key: str) -> tuple[Namespace, str]:
    asked = narrowed(visit, action, namespace, key=key)
    return tuple(asked["namespace"]), asked["key"]


def _history(store: Store, address: tuple[Namespace, str]) -> list[Item]:
    if versions := store.history(*address):
        return versions
    raise NotFound("You have no item of that namespace and key. GET /memory lists them.")


def _check_each(visit: Visit, store: Store, run: str | None = None, thread: str | None = None) -> None:
    """Many items go at once only if the hook would let each go by itself."""
    if visit.front.auth and visit.front.auth.handler_for("store", "delete"):
        for item in store.memories(run=run, thread=thread):
            if _address(visit, "delete", item.namespace, item.key) != (item.namespace, item.key):
                raise Forbidden("The application's auth hook keeps you from some of these. Forget yours one by one.")


def _shapes(visit: Visit, items: Sequence[Item]) -> list[Object]:
    return [shape | {"provenance": item.provenance} for shape, item in zip(shapes_of(visit, items), items, strict=True)]


def _shape_of_forgotten(done: Forgotten) -> Object:
    return {kind: [{"namespace": ns, "key": key} for ns, key in addresses] for kind, addresses in asdict(done).items()}
