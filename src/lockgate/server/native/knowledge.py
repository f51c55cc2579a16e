"""Routes that show a user's knowledge bases, and purge them. Those that a tenant shares are for its admins."""

from __future__ import annotations

from dataclasses import asdict
from datetime import datetime
from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, Field
from starlette.responses import Response

from lockgate.core.redaction.data import map_text
from lockgate.gate.secrets.shield import Shield
from lockgate.memory.knowledge import KnowledgeBase
from lockgate.memory.knowledge.library import names_in, summaries
from lockgate.server.http.fields import MOST_PER_PAGE, Limit, Offset, Page, Strict
from lockgate.server.http.replies import Json, nothing
from lockgate.server.http.routing import router
from lockgate.server.http.visits import Visit
from lockgate.server.refusals import NotFound

routes = router("knowledge")

Shared = Annotated[bool, Query(description="Whether it is the base that your tenant shares, which needs `admin`.")]


class Base(BaseModel):
    """A knowledge base. With no `embedder` it is searched by keywords alone."""

    name: str
    shared: bool
    documents: int
    chunks: int
    embedder: str | None


class BaseDocument(BaseModel):
    """`source` is what it is removed by. `tainted` names the untrusted sources that it was taken in with."""

    source: str
    name: str
    title: str
    chunks: int
    updated: datetime
    tainted: list[str]


class Removal(Strict):
    """Documents, each by its `source`."""

    sources: list[str] = Field(min_length=1, max_length=MOST_PER_PAGE)


@routes.get("/knowledge", response_model=list[Base])
def list_bases(visit: Visit, limit: Limit = 100, offset: Offset = 0) -> Response:
    """Your knowledge bases and, if you are an admin, those that your tenant shares."""
    kinds = (False, True) if "admin" in visit.caller.permissions else (False,)
    bases = (base for shared in kinds for base in summaries(visit.site.journal, visit.user, shared=shared))
    found, headers = Page(limit=limit, offset=offset).cut(bases)
    shown = ("name", "documents", "chunks", "embedder")
    return Json([{key: getattr(one, key) for key in shown} | {"shared": not one.user} for one in found], 200, headers)


@routes.get("/knowledge/{base}", response_model=list[BaseDocument])
def list_documents(visit: Visit, base: str, shared: Shared = False, limit: Limit = 100, offset: Offset = 0) -> Response:
    """What a base holds."""
    found, headers = Page(limit=limit, offset=offset).cut(_base(visit, base, shared).documents())
    return Json(visit.site.redacted([asdict(one) for one in found], visit.user), 200, headers)


@routes.post("/knowledge/{base}/remove", status_code=204)
def remove_documents(visit: Visit, base: str, body: Removal, shared: Shared = False) -> Response:
    """Remove documents for good: all of them or, if one is not there, none."""
    found, redactor = _base(visit, base, shared), Shield(visit.user, visit.site.journal)()
    # Sources are taken as they were shown. Any other text could be read as a path on this machine.
    held = {map_text(one.source, redactor): one.source for one in found.documents()}
    for source in set(body.sources) - held.keys():
        raise NotFound(f"{base} has no document {source[:200]!r}. GET /knowledge/{base} lists them.")
    removed = found.remove(*(held[source] for source in body.sources))
    visit.site.note("documents removed", visit.user, base=base, shared=shared, documents=len(removed))
    return nothing()


@routes.delete("/knowledge/{base}", status_code=204)
def drop_base(visit: Visit, base: str, shared: Shared = False) -> Response:
    """Destroy a base, and the keys that it was sealed with."""
    _base(visit, base, shared).drop()
    visit.site.note("knowledge base destroyed", visit.user, base=base, shared=shared)
    return nothing()


def _base(visit: Visit, name: str, shared: bool) -> KnowledgeBase:
    journal, user = visit.site.journal, visit.user
    if shared:
        visit.caller.require("admin", "A base that your tenant shares")
    if name not in names_in(journal, user, shared=shared):
        raise NotFound(f"There is no such knowledge base as {name[:100]!r}. GET /knowledge lists yours.")
    return KnowledgeBase(name, embedder=False, journal=journal, shared_with=user.tenant if shared else None).of(user)
