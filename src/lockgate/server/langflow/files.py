"""Langflow's routes for files. They are the same files as at `/files`, and a file's `path` is its id."""

from __future__ import annotations

from starlette.responses import Response

from lockgate.server.http.fields import Object
from lockgate.server.http.replies import Json
from lockgate.server.http.routing import router
from lockgate.server.http.transfers import receive
from lockgate.server.http.visits import Visit
from lockgate.server.langflow.forms import FileForm
from lockgate.server.native.files import BYTES, download_file
from lockgate.server.running.files import File
from lockgate.server.shapes import moment

routes = router("langflow")

_FIELDS = {"type": "object", "properties": {"file": {"type": "string", "format": "binary"}}, "required": ["file"]}
_FORM = {"requestBody": {"content": {"multipart/form-data": {"schema": _FIELDS}}}}


@routes.post("/api/v2/files/", response_model=Object, status_code=201, openapi_extra=_FORM, name="upload_form_slash")
@routes.post("/api/v2/files", response_model=Object, status_code=201, openapi_extra=_FORM)
async def upload_form(visit: Visit) -> Response:
    """Store the `file` of a form. Give its `path` to a file node, as a tweak."""
    form = FileForm(visit.site, visit.user, visit.request.headers)
    return Json(_shape(await receive(visit.request, form)), 201)


@routes.get("/api/v2/files/", response_model=list[Object], name="list_uploads_slash")
@routes.get("/api/v2/files", response_model=list[Object])
def list_uploads(visit: Visit) -> Response:
    """Your files, the newest first."""
    return Json([_shape(file) for file in visit.site.files.of(visit.user)])


@routes.get("/api/v2/files/{file_id}", response_class=Response, responses={200: BYTES})
def download_upload(visit: Visit, file_id: str) -> Response:
    """A file's bytes, to be saved."""
    return download_file(visit, file_id)


@routes.delete("/api/v2/files/{file_id}", response_model=Object)
def delete_upload(visit: Visit, file_id: str) -> Response:
    """Delete one of your files."""
    visit.site.files.remove(visit.site.files.get(visit.user, file_id))
    return Json({"detail": "The file was deleted."})


def _shape(file: File) -> Object:
    own = {"user_id": file.owner.id, "created_at": moment(file.created), "updated_at": moment(file.created)}
    return {"id": file.id, "name": file.name, "path": file.id, "size": file.size, "provider": None} | own
