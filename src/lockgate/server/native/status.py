"""Routes that say how the server is, and what it offers."""

from __future__ import annotations

from importlib.metadata import version

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.responses import PlainTextResponse, Response

from lockgate.core.errors import JournalError
from lockgate.server.http.fields import Object
from lockgate.server.http.replies import Json
from lockgate.server.http.routing import router
from lockgate.server.http.visits import Visit

routes = router("status")


@routes.get("/health", response_model=Object, responses={503: {"model": Object}})
@routes.get("/ok", response_model=Object, responses={503: {"model": Object}})
def health(visit: Visit) -> Response:
    """200 if the database answers and one of the server's `workers` takes runs, else 503. With none, that is null."""
    parts = {"database": True, "workers": visit.front.supervisor.is_healthy}
    try:
        visit.site.annex.all("SELECT 1 FROM lockgate_runs LIMIT 1")
    except JournalError:
        parts["database"] = False
    is_ok = False not in parts.values()
    return Json({"ok": is_ok, **parts}, 200 if is_ok else 503)


@routes.get("/info", response_model=Object)
def info(visit: Visit) -> Response:
    """The server's version."""
    return Json({"version": version("lockgate"), "flags": {"assistants": True, "crons": True, "langsmith": False}})


@routes.get("/openapi.json", response_model=Object)
def openapi(visit: Visit) -> Response:
    """This description of the routes."""
    return Json(visit.request.app.state.described())


@routes.get("/metrics", response_class=PlainTextResponse)
def metrics(visit: Visit) -> Response:
    """Figures for Prometheus."""
    return Response(visit.front.metrics.text(), media_type=CONTENT_TYPE_LATEST)
