"""Routes that read the audit trail, a bounded page at a time, export it, and check it."""

from __future__ import annotations

import csv
import io
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from functools import partial
from itertools import chain, islice
from typing import Annotated, Any, Literal, TypeAlias

from fastapi import Depends, Query
from pydantic import BaseModel
from starlette.responses import Response, StreamingResponse

from lockgate.core.errors import Tampered, ThreadNotFound
from lockgate.core.redaction.data import map_text
from lockgate.core.users import User
from lockgate.flows.components.file_formats import csv_cell
from lockgate.gate.secrets.shield import Shield
from lockgate.journal.database import OWN_LOG
from lockgate.journal.records import Noted
from lockgate.journal.trail import Deed, trail
from lockgate.server.access.roles import OPERATORS
from lockgate.server.http.fields import Limit, Name, Object
from lockgate.server.http.replies import Json
from lockgate.server.http.routing import router
from lockgate.server.http.transfers import to_be_saved
from lockgate.server.http.visits import Visit
from lockgate.server.refusals import Forbidden, TooMany
from lockgate.server.shapes import to_json

PAGE_BYTES, PAGE_THREADS, PAGE_NOTES = 4_000_000, 200, 5_000
"""A page ends early once it is this large, or this many threads or notes have been looked through."""

routes = router("audit")

_NEXT = "What the last page's header X-Pagination-Next said."
_START, _LAST = "0-0", 2**53
_TYPES = {"jsonl": "application/x-ndjson", "csv": "text/csv"}
_COLUMNS = [field.name for field in fields(Deed)]
_LINES_AT_ONCE = 200

After = Annotated[int, Query(ge=0, le=_LAST, description=_NEXT)]
Cursor = Annotated[str, Query(pattern=r"^[0-9]{1,15}-[0-9]{1,15}$", description=_NEXT)]
AnyOf = Annotated[list[Name] | None, Query(max_length=100, description="Repeat it for any of several.")]

Line: TypeAlias = tuple[Any, Object | None]
"""Where a page that ends here goes on, and a deed. With no deed, the page must end here."""

_verifying = threading.Lock()


class AuditDeed(BaseModel):
    """One line of a trail. `event` says what happened, and `kind` is that of its record.

    `name` and `args` are those of a call. `asked_by` started the run, `agents` leads from its agent to the one that
    acted, and `approved_by` let the call run. A thread that fails its check ends in the event `damaged`.
    """

    seq: int
    time: datetime
    actor: str
    run: str
    event: str
    name: str | None
    args: Object | None
    request: str | None
    note: str | None
    kind: str
    category: str | None
    parent_run: str | None
    intent: int | None
    thread: str | None
    owner: str | None
    tenant: str | None
    asked_by: str | None
    agents: list[str]
    approved_by: str | None
    facts: Object


class AuditProblem(BaseModel):
    """A place where the journal is not as it was written. With `behind`, something that was witnessed is missing."""

    what: str
    thread: str | None
    owner: str | None
    tenant: str | None
    seq: int | None
    behind: bool


class Verification(BaseModel):
    """What a check covered and found. `unwitnessed` counts the threads that the `witness` should know and does not."""

    ok: bool
    threads: int
    records: int
    problems: list[AuditProblem]
    witness: str | None
    unwitnessed: int
    accepted: int


@dataclass
class _Sieve:
    """Which deeds are wanted, and in which order. A time with no zone is in UTC."""

    event: list[str] | None = None
    kind: list[str] | None = None
    tool: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    newest_first: bool = False

    def passes(self, deed: Deed) -> bool:
        return (
            deed.event in (self.event or [deed.event])
            and deed.kind in (self.kind or [deed.kind])
            and self.tool in (None, deed.name)
            and (self.since is None or deed.time >= _zoned(self.since))
            and (self.until is None or deed.time < _zoned(self.until))
        )

    def past(self, deeds: Iterable[Deed], seq: int) -> Iterator[Deed]:
        """Those that pass, in their order, after the one of this number. Zero is before all, either way."""
        if not self.newest_first:
            return (deed for deed in deeds if deed.seq > seq and self.passes(deed))
        return reversed([deed for deed in deeds if deed.seq < (seq or _LAST) and self.passes(deed)])


async def _sieve(
    event: AnyOf = None,
    kind: AnyOf = None,
    tool: Name | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    newest_first: bool = False,
) -> _Sieve:
    return _Sieve(event, kind, tool, since, until, newest_first)


Sieve = Annotated[_Sieve, Depends(_sieve)]


@routes.get("/threads/{thread_id}/audit", response_model=list[AuditDeed])
def thread_trail(
    visit: Visit, thread_id: str, sieve: Sieve, after: After = 0, limit: Limit = 100, models: bool = False
) -> Response:
    """Who asked, approved and did what in one of your threads. `models` adds the calls of models."""
    place = visit.own_thread(thread_id, "read").place
    return _page(_in_thread(visit, visit.user, place.number, sieve, after, models), limit)


@routes.get("/audit", response_model=list[AuditDeed])
def tenant_trail(
    visit: Visit,
    sieve: Sieve,
    user: Name | None = None,
    thread_id: Name | None = None,
    after: Cursor = _START,
    limit: Limit = 100,
    models: bool = False,
) -> Response:
    """The same for all threads in your tenant, one after another. Of an erased one, only that is left."""
    return _page(_in_threads(visit, sieve, user, thread_id, models, after), limit)


@routes.get("/audit/notes", response_model=list[AuditDeed])
def tenant_notes(visit: Visit, sieve: Sieve, after: After = 0, limit: Limit = 100) -> Response:
    """What happened in your tenant outside any thread. The default tenant also sees what concerns the whole server."""
    return _page(_in_notes(visit, sieve, after), limit)


@routes.get(
    "/audit/export", response_class=Response, responses={200: {"content": {type: {} for type in _TYPES.values()}}}
)
def export_trail(
    visit: Visit,
    sieve: Sieve,
    format: Literal["jsonl", "csv"] = "jsonl",
    user: Name | None = None,
    thread_id: Name | None = None,
    models: bool = True,
) -> Response:
    """All that `GET /audit` would give, as a file. Unless it is of one user or thread, the notes follow."""
    deeds = _all(partial(_in_threads, visit, sieve, user, thread_id, models), _START)
    if user is None and thread_id is None:
        deeds = chain(deeds, _all(partial(_in_notes, visit, sieve), 0))
    if format == "csv":
        lines = map(_csv_line, chain([_COLUMNS], ([deed[name] for name in _COLUMNS] for deed in deeds)))
    else:
        lines = map(_json_line, deeds)
    chunks = iter(lambda: b"".join(islice(lines, _LINES_AT_ONCE)), b"")
    first = next(chunks, b"")  # What is wrong with the request must show while it can still be refused.
    return StreamingResponse(chain([first], chunks), 200, to_be_saved(f"audit.{format}"), _TYPES[format])


@routes.get("/audit/verify", response_model=Verification)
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


def _in_thread(visit: Visit, owner: User, number: int, sieve: _Sieve, after: int, models: bool) -> Iterator[Line]:
    redactor, deeds = Shield(owner, visit.site.journal)(), visit.site.journal.trail_at(number, models=models)
    with suppress(ThreadNotFound):  # It was erased meanwhile.
        yield from ((deed.seq, map_text(_shape(deed), redactor)) for deed in sieve.past(deeds, after))


def _in_threads(
    visit: Visit, sieve: _Sieve, user: str | None, thread: str | None, models: bool, after: str
) -> Iterator[Line]:
    journal, tenant, backwards = visit.site.journal, visit.user.tenant, sieve.newest_first
    first, seq = map(int, after.split("-"))
    start = _LAST if backwards and after == _START else first
    rows = journal.threads_from(start, PAGE_THREADS + 1, tenant, owner=user, name=thread, backwards=backwards)
    for row in rows[:PAGE_THREADS]:
        try:
            lines = _in_thread(visit, User(row.owner, tenant=tenant), row.id, sieve, seq * (row.id == first), models)
            yield from ((f"{row.id}-{at}", shape) for at, shape in lines)
        except Tampered as error:  # It must neither pass unseen, nor hide the threads after it.
            now, place = datetime.fromtimestamp(journal.clock(), UTC), {"thread": row.name, "owner": row.owner}
            damage = _shape(Deed(0, now, "", "", "damaged", note=str(error), tenant=tenant)) | place
            yield f"{row.id - 1}-{10**14}" if backwards else f"{row.id + 1}-0", damage
    yield from ((f"{row.id}-0", None) for row in rows[PAGE_THREADS:])


def _in_notes(visit: Visit, sieve: _Sieve, after: int) -> Iterator[Line]:
    journal = visit.site.journal
    redactor, first, count = Shield(visit.user, journal)(), after, PAGE_NOTES
    if sieve.newest_first:
        last = min((after or _LAST) - 1, visit.site.annex.length(OWN_LOG))
        first, count = max(last - PAGE_NOTES, 0), min(last, PAGE_NOTES)
    records = list(islice(journal.notes(first), count))
    own = (
        r for r in records if isinstance(r.body, Noted) and r.body.facts.get("tenant", OPERATORS) == visit.user.tenant
    )
    yield from ((deed.seq, map_text(_shape(deed), redactor)) for deed in sieve.past(trail(own), after))
    if sieve.newest_first and first:
        yield first + 1, None
    elif not sieve.newest_first and len(records) == PAGE_NOTES:
        yield records[-1].seq, None


def _all(page: Callable[[Any], Iterable[Line]], start: object) -> Iterator[Object]:
    """The deeds of one page after another."""
    cursors = [start]
    while cursors:
        for cursor, shape in page(cursors.pop()):
            if shape is None:
                cursors.append(cursor)
            else:
                yield shape


def _zoned(time: datetime) -> datetime:
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _shape(deed: Deed) -> Object:
    return {name: getattr(deed, name) for name in _COLUMNS}


def _json_line(deed: Object) -> bytes:
    return to_json(deed) + b"\n"


def _csv_line(values: Iterable[object]) -> bytes:
    csv.writer(line := io.StringIO(), quoting=csv.QUOTE_ALL).writerow(map(_cell, values))
    return line.getvalue().encode(errors="replace")


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return value.isoformat()
    return csv_cell(value if isinstance(value, str | None) else to_json(value).decode())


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
