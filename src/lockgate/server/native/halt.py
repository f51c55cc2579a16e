"""Routes for the switch that stops everything in a tenant."""

from __future__ import annotations

from pydantic import BaseModel, Field
from starlette.responses import Response

from lockgate.server.http.fields import Object, Strict
from lockgate.server.http.replies import Json, nothing
from lockgate.server.http.routing import router
from lockgate.server.http.visits import Visit
from lockgate.server.native.approvals import Stopped
from lockgate.server.running import ending
from lockgate.server.shapes import moment

routes = router("halt")


class NewHalt(Strict):
    """All in your tenant are shown the `reason`."""

    reason: str = Field("", max_length=500)


class HaltState(BaseModel):
    """Whether everything is stopped, and if so by whom, since when and why."""

    is_halted: bool
    by: str | None
    since: str | None
    reason: str


class Halting(HaltState, Stopped):
    """A new halt, and how many runs it cancelled."""


@routes.get("/halt", response_model=HaltState)
def get_halt(visit: Visit) -> Response:
    """Whether an admin has stopped everything in your tenant."""
    return Json(_state(visit))


@routes.put("/halt", response_model=Halting)
def halt(visit: Visit, body: NewHalt) -> Response:
    """Cancel every run of your tenant. Until this is lifted, no run or schedule starts, and no request is answered."""
    reason = visit.site.redacted(body.reason, visit.user)
    cancelled = ending.halt_tenant(visit.site, visit.user, reason)
    return Json(_state(visit) | {"cancelled": cancelled})


@routes.delete("/halt", status_code=204)
def lift_halt(visit: Visit) -> Response:
    """Let runs start again. Those that were cancelled stay so."""
    visit.site.halts.lift(visit.user)
    return nothing()


def _state(visit: Visit) -> Object:
    if (found := visit.site.halts.of(visit.user.tenant)) is None:
        return {"is_halted": False, "by": None, "since": None, "reason": ""}
    return {"is_halted": True, "by": found.by, "since": moment(found.since), "reason": found.reason}
