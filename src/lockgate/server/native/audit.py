"""Routes that read the audit trail, a bounded page at a time, and check it."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import fields
from itertools import islice
from typing import Annotated, TypeAlias

from fastapi import Query
from starlette.responses import Response

from lockgate.core.errors import Tampered, ThreadNotFound
from lockgate.core.redaction.data import map_text
from lockgate.core.users import User
from lockgate.gate.secrets.shield import Shield
from lockgate.journal.records import Noted
from lockgate.journal.trail import Deed, trail
from lockgate.server.access.roles import OPERATORS
from lockgate.server.http.fields import Limit, Name, Object
from lockgate.server.http.replies import Json
from lockgate.server.http.routing import router
from lockgate.server.http.visits import Visit
from lockgate.server.refusals import Forbidden, TooMany
from lockgate.server.shapes import to_json

PAGE_BYTES, PAGE_THREADS, PAGE_NOTES = 4_000_000, 200, 5_000
"""A page ends early once it is this large, or this many threads or notes have been looked through."""

routes = router("audit")

_NEXT = "What the last page's header X-Pagination-Next said."
After = Annotated[int, Query(ge=0, le=2**53, description=_NEXT)]
Cursor = Annotated[str, Query(pattern=r"^[0-9]{1,15}-[0-9]{1,15}$", description=_NEXT)]

Line: TypeAlias = tuple[object, Object | None]
"""Where a page that ends here goes on, and a deed. With no deed, the page must end here."""

_verifying = threading.Lock()


@routes.get("/threads/{thread_id}/audit", response_model=list[Object])
def thread_trail(visit: Visit, thread_id: str, after: After = 0, limit: Limit = 100, models: bool = False) -> Response:
    """Who asked, approved and did what in one of your threads. `models` adds the calls of models."""
    place = visit.own_thread(thread_id, "read").place
    deeds = visit.site.journal.trail_at(place.number, models=models)
    return _page(_shapes(visit, visit.user, deeds, after), limit)


@routes.get("/audit", response_model=list[Object])
def tenant_trail(
    visit: Visit,
    user: Name | None = None,
    thread_id: Name | None = None,
    after: Cursor = "0-0",
    limit: Limit = 100,
    models: bool = False,
) -> Response:
    """The same for all threads in your tenant, the oldest thread first. Of an erased one, only that is left."""
    first, seq = map(int, after.split("-"))
    rows = visit.site.journal.threads_from(first, PAGE_THREADS + 1, visit.user.tenant, owner=user, name=thread_id)

    def lines() -> Iterator[Line]:
        for number, id, name in ((row.id, row.owner, row.name) for row in rows[:PAGE_THREADS]):
            owner, deeds = User(id, tenant=visit.user.tenant), visit.site.journal.trail_at(number, models=models)
            try:
                shapes = _shapes(visit, owner, deeds, seq if number == first else 0)
                yield from ((f"{number}-{at}", shape) for at, shape in shapes)
            except Tampered as error:  # It must neither pass unseen, nor hide the threads after it.
                place = {"thread": name, "owner": id, "tenant": owner.tenant}
                yield f"{number + 1}-0", {"event": "damaged", "note": str(error), **place}
        yield from ((f"{row.id}-0", None) for row in rows[PAGE_THREADS:])

    return _page(lines(), limit)


@routes.get("/audit/notes", response_model=list[Object])
def tenant_notes(visit: Visit, after: After = 0, limit: Limit = 100) -> Response:
    """What happened in your tenant outside any thread. The default tenant also sees what concerns the whole server."""
    redactor = Shield(visit.user, visit.site.journal)()

    def lines() -> Iterator[Line]:
        for count, record in enumerate(islice(visit.site.journal.notes(after), PAGE_NOTES), 1):
            if isinstance(record.body, Noted) and record.body.facts.get("tenant", OPERATORS) == visit.user.tenant:
                yield from ((deed.seq, map_text(_shape(deed), redactor)) for deed in trail([record]))
            if count == PAGE_NOTES:
                yield record.seq, None

    return _page(lines(), limit)


@routes.get("/audit/verify", response_model=Object)
def verify(visit: Visit) -> Response:
    """Check that no record was changed, moved or removed. It spans all tenants, so it is for the default one."""
    if visit.user.tenant != OPERATORS:
        raise Forbidden("Verifying covers all tenants, so it needs an admin in the default tenant. Ask the operator.")
    if not _verifying.acquire(blocking=False):
        raise TooMany("This server is verifying the journal already. Try again when that is done.", 10)
    try:
        found = visit.site.journal.verify()
    finally:
        _verifying.release()
    return Json({"ok": found.ok} | {field.name: getattr(found, field.name) for field in fields(found)})


def _shapes(visit: Visit, owner: User, deeds: Iterable[Deed], after: int) -> Iterator[Line]:
    redactor = Shield(owner, visit.site.journal)()
    with suppress(ThreadNotFound):  # It was erased meanwhile.
        yield from ((deed.seq, map_text(_shape(deed), redactor)) for deed in deeds if deed.seq > after)


def _shape(deed: Deed) -> Object:
    return {field.name: getattr(deed, field.name) for field in fields(deed)}


def _page(lines: Iterable[Line], limit: int) -> Response:
    found: list[bytes] = []
    size, last, headers = 0, None, {}
    for cursor, shape in lines:
        if shape is None or len(found) == limit or size > PAGE_BYTES:
            headers["X-Pagination-Next"] = str(cursor if shape is None else last)
            break
        found.append(to_json(shape))
        size, last = size + len(found[-1]), cursor
    return Response(b"[%b]" % b",".join(found), 200, headers, Json.media_type)
