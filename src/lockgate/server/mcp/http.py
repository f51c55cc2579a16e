"""The route of MCP over HTTP. The SDK is slow to import, so that waits for the first request."""

from __future__ import annotations

from functools import cache, partial
from typing import TYPE_CHECKING, Annotated, Literal

from fastapi import Body, Query
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from lockgate.core.errors import MissingExtra
from lockgate.server.http.fields import Object
from lockgate.server.http.live import EVENT_STREAM
from lockgate.server.http.replies import Json, Trouble
from lockgate.server.http.routing import Guarded, router
from lockgate.server.http.visits import Visit
from lockgate.server.mcp.desk import WAIT_SECONDS
from lockgate.server.mcp.menu import menu_for, menu_of_project
from lockgate.server.refusals import Refusal

if TYPE_CHECKING:
    from lockgate.server.mcp.exchange import Exchange

_INVALID_REQUEST, _INTERNAL_ERROR = -32600, -32603
_REPLIES: dict[int | str, Object] = {200: {"content": {EVENT_STREAM: {}}}, 202: {}}

Wait = Annotated[float, Query(ge=0, le=3600, description="Seconds after which an unfinished call is answered.")]


class RpcError(BaseModel):
    """Why a request was refused. The `message` in `error` says what to do."""

    jsonrpc: Literal["2.0"]
    error: Object


class NotInstalled(Refusal):
    """The server lacks the extra that this needs."""

    status = 501


class _RpcRoute(Guarded):
    def refuse(self, trouble: Trouble) -> Response:
        error = {"code": _INTERNAL_ERROR if trouble.status >= 500 else _INVALID_REQUEST, "message": trouble.detail}
        return Json({"jsonrpc": "2.0", "id": None, "error": error}, trouble.status, trouble.headers)


routes = router("mcp", _RpcRoute)
routes.responses = {"4XX": {"model": RpcError}}


@routes.post("/mcp", responses=_REPLIES)
async def exchange_mcp(visit: Visit, message: Annotated[Object, Body()], wait: Wait = WAIT_SECONDS) -> Response:
    """MCP's streamable HTTP, with no sessions. Each assistant that you may see is a tool."""
    return (await run_in_threadpool(_exchange))(visit, menu_for, message, wait)


@routes.post("/api/v1/mcp/project/{project_id}/streamable", responses=_REPLIES)
@routes.post("/projects/{project_id}/mcp", responses=_REPLIES)
async def exchange_project_mcp(
    visit: Visit, project_id: str, message: Annotated[Object, Body()], wait: Wait = WAIT_SECONDS
) -> Response:
    """The same for a project, also where Langflow has it. Each of its flows that you may run is a tool."""
    await run_in_threadpool(visit.site.library.project, project_id, visit.user)
    return (await run_in_threadpool(_exchange))(visit, partial(menu_of_project, project_id), message, wait)


@cache
def _exchange() -> type[Exchange]:
    try:
        from lockgate.server.mcp.exchange import Exchange
    except MissingExtra as error:
        raise NotInstalled(str(error)) from None
    return Exchange
