"""Routes for the long-term store. Whatever namespace they name, it is in the caller's own part."""

from __future__ import annotations

from typing import Annotated, Literal

from fastapi import Query
from pydantic import BaseModel, Field
from starlette.responses import Response

from lockgate.core.labels import CLEAN
from lockgate.core.store import NOT_GIVEN
from lockgate.gate.labels import Untrusted
from lockgate.server.http.fields import Limit, Object, Offset
from lockgate.server.http.replies import Json, nothing
from lockgate.server.http.routing import router
from lockgate.server.http.stores import dotted, narrowed, shapes_of, store_for
from lockgate.server.http.visits import Visit

routes = router("store")

Marked = Annotated[bool, Query(description="The value is not the user's own words, and taints what reads it.")]


class Address(BaseModel):
    """Where an item is filed. No part of a namespace is empty, or has a period."""

    namespace: list[str]
    key: str


class NewItem(Address):
    """`index` names the fields to search by, and `ttl` is the item's life in minutes."""

    value: Object
    index: Literal[False] | list[str] | None = None
    ttl: float | None = Field(None, gt=0, le=10**8)


class Search(BaseModel):
    """Those items under a namespace that pass `filter`, with the best for `query` first."""

    namespace_prefix: list[str] | None = None
    filter: Object | None = None
    query: str | None = Field(None, max_length=10_000)
    limit: Limit = 10
    offset: Offset = 0
    refresh_ttl: bool | None = None


class Listing(BaseModel):
    """How the namespaces start and end. `*` stands for any one part."""

    prefix: list[str] | None = None
    suffix: list[str] | None = None
    max_depth: int | None = Field(None, ge=1, le=2**31)
    limit: Limit = 100
    offset: Offset = 0


@routes.put("/store/items", status_code=204)
def put_item(visit: Visit, body: NewItem, untrusted: Marked = False) -> Response:
    """Add or replace an item. If it was tainted it stays so, until it is deleted."""
    asked = narrowed(visit, "put", body.namespace, key=body.key, value=body.value, index=body.index)
    # Behind a key there may be any program, so only a login shows that the user wrote it.
    store = store_for(visit, own_words=visit.caller.via == "login" and not untrusted)
    address, value = (asked["namespace"], asked["key"]), asked["value"]
    # A client that reads an item, edits it and writes it back must not thereby wash it.
    old = store.get(*address, refresh_ttl=False)
    labels = old.provenance.labels if old and old.provenance else CLEAN
    for source in labels.tainted:
        value = Untrusted(value, source, private=source in labels.private)
    if untrusted:
        value = Untrusted(value, "a remote caller")
    store.put(*address, value, asked["index"], body.ttl if "ttl" in body.model_fields_set else NOT_GIVEN)
    return nothing()


@routes.get("/store/items", response_model=Object | None)
def get_item(visit: Visit, key: str, namespace: str = "", refresh_ttl: bool | None = None) -> Response:
    """An item, or null. The namespace's parts are joined by periods."""
    asked = narrowed(visit, "get", dotted(namespace), key=key)
    item = store_for(visit).get(asked["namespace"], asked["key"], refresh_ttl=refresh_ttl)
    return Json(item and shapes_of(visit, [item])[0])


@routes.delete("/store/items", status_code=204)
def delete_item(visit: Visit, body: Address) -> Response:
    """Remove an item, if it is there."""
    asked = narrowed(visit, "delete", body.namespace, key=body.key)
    store_for(visit).delete(asked["namespace"], asked["key"])
    return nothing()


@routes.post("/store/items/search", response_model=dict[Literal["items"], list[Object]])
def search_items(visit: Visit, body: Search) -> Response:
    """Find among your items."""
    names = ("filter", "query", "limit", "offset")
    asked = narrowed(visit, "search", body.namespace_prefix or (), **body.model_dump(include=set(names)))
    terms = {name: asked[name] for name in names}
    items = store_for(visit).search(asked["namespace"], **terms, refresh_ttl=body.refresh_ttl)
    return Json({"items": shapes_of(visit, items)})


@routes.post("/store/namespaces", response_model=dict[Literal["namespaces"], list[list[str]]])
def list_namespaces(visit: Visit, body: Listing) -> Response:
    """The namespaces in which you have items."""
    terms = {"suffix": body.suffix and tuple(body.suffix), **body.model_dump(include={"max_depth", "limit", "offset"})}
    asked = narrowed(visit, "list_namespaces", body.prefix, **terms)
    found = store_for(visit).list_namespaces(prefix=asked["namespace"], **{name: asked[name] for name in terms})
    return Json({"namespaces": found})
