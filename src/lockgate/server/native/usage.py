"""Routes that say what a user has spent."""

from __future__ import annotations

from typing import Annotated

from fastapi import Query
from starlette.responses import Response

from lockgate.server.access.accounts import Account
from lockgate.server.http.fields import Object
from lockgate.server.http.replies import Json
from lockgate.server.http.routing import router
from lockgate.server.http.visits import Visit
from lockgate.server.native.users import user_in

routes = router("usage")

Days = Annotated[int, Query(ge=1, le=366)]


@routes.get("/usage", response_model=Object)
def own_usage(visit: Visit, days: Days = 30) -> Response:
    """Your daily caps, and what you have used on each day in UTC. Costs are in US dollars."""
    return _usage(visit, visit.caller.account, days)


@routes.get("/users/{user_id:path}/usage", response_model=Object)
def usage_of(visit: Visit, user_id: str, days: Days = 30) -> Response:
    """The same, for a user of your tenant."""
    return _usage(visit, visit.site.accounts.get(user_in(visit, user_id)), days)


def _usage(visit: Visit, account: Account, count: int) -> Response:
    caps, days = visit.site.spend.caps(account), visit.site.spend.days(account.user, count)
    shapes = [day._asdict() | {"cost": float(day.cost)} for day in days]
    return Json({"user": account.user.id, "daily_cost": caps.cost, "daily_tokens": caps.tokens, "days": shapes})
