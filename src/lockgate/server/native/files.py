"""Routes for one's own files."""

from __future__ import annotations

from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response, StreamingResponse

from lockgate.server.http import bodies
from lockgate.server.http.fields import Limit, Object, Offset, Page
from lockgate.server.http.replies import Json, nothing
from lockgate.server.http.routing import router
from lockgate.server.http.transfers import receive, to_be_saved
from lockgate.server.http.visits import Visit
from lockgate.server.running.files import ANY_TYPE, File
from lockgate.server.shapes import moment

routes = router("files")

BYTES = {"content": {ANY_TYPE: {"schema": {"type": "string", "format": "binary"}}}}


class StoredFile(BaseModel):
    """What is known of an upload."""

    file_id: str
    name: str
    media_type: str
    bytes: int
    sha256: str
    created_at: str


@routes.post("/files", response_model=StoredFile, openapi_extra={"requestBody": BYTES})
async def upload_file(visit: Visit, name: str) -> Response:
    """Store a file. The body is its bytes, and Content-Type is kept as its type."""
    bodies.refuse_form(headers := visit.request.headers)
    media_type, size = headers.get("content-type") or ANY_TYPE, bodies.announced_bytes(headers)
    upload = await run_in_threadpool(visit.site.files.begin, visit.user, name, media_type, size)
    return Json(_shape(await receive(visit.request, upload)))


@routes.get("/files", response_model=list[StoredFile])
def list_files(visit: Visit, limit: Limit = 100, offset: Offset = 0) -> Response:
    """Your files, the newest first."""
    files = visit.site.files.of(visit.user, limit + 1, offset)
    found, headers = Page(limit=limit, offset=offset).cut(files, skipped=offset)
    return Json([_shape(file) for file in found], 200, headers)


@routes.get("/files/{file_id}", response_model=StoredFile)
def get_file(visit: Visit, file_id: str) -> Response:
    """What is known of one of your files."""
    return Json(_shape(visit.site.files.get(visit.user, file_id)))


@routes.get("/files/{file_id}/content", response_class=Response, responses={200: BYTES})
def download_file(visit: Visit, file_id: str) -> Response:
    """A file's bytes, to be saved. Its own type is not sent, so that no browser shows or runs it on this site."""
    file = visit.site.files.get(visit.user, file_id)
    headers = to_be_saved(file.name) | {"Content-Length": str(file.size)}
    return StreamingResponse(visit.site.files.parts(file), 200, headers, ANY_TYPE)


@routes.delete("/files/{file_id}", status_code=204)
def delete_file(visit: Visit, file_id: str) -> Response:
    """Delete one of your files."""
    visit.site.files.remove(visit.site.files.get(visit.user, file_id))
    return nothing()


def _shape(file: File) -> Object:
    shown = {"name": file.name, "media_type": file.media_type, "bytes": file.size, "sha256": file.sha256}
    return {"file_id": file.id, **shown, "created_at": moment(file.created)}
