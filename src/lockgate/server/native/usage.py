"""Routes that say what a user has spent."""

from __future__ import annotations

from datetime import date
from typing import Annotated

from fastapi import Query
from pydantic import BaseModel
from starlette.responses import Response

from lockgate.server.access.accounts import Account
from lockgate.server.http.fields import Object
from lockgate.server.http.replies import Json
from lockgate.server.http.routing import router
from lockgate.server.http.visits import Visit
from lockgate.server.native.users import user_in
from lockgate.server.running.spend import Day

MOST_ROWS = 20_000

routes = router("usage")

Days = Annotated[int, Query(ge=1, le=366)]


class DayUsage(BaseModel):
    """A day in UTC. `cost` is in US dollars, and omits the calls of models that have no known price."""

    day: date
    runs: int
    input_tokens: int
    output_tokens: int
    cost: float


class UserUsage(BaseModel):
    """A user's daily caps, and the days on which they ran anything, the latest first."""

    user: str
    daily_cost: float
    daily_tokens: int
    days: list[DayUsage]


class UserDayUsage(DayUsage):
    """One user's day."""

    user: str


class TenantUsage(BaseModel):
    """The latest day comes first. With `is_cut`, the earliest are left out."""

    days: list[UserDayUsage]
    is_cut: bool


@routes.get("/usage", response_model=UserUsage)
def own_usage(visit: Visit, days: Days = 30) -> Response:
    """Your daily caps, and what you have used on each day in UTC. Costs are in US dollars."""
    return _usage(visit, visit.caller.account, days)


@routes.get("/users/{user_id:path}/usage", response_model=UserUsage)
def usage_of(visit: Visit, user_id: str, days: Days = 30) -> Response:
    """The same, for a user of your tenant."""
    return _usage(visit, visit.site.accounts.get(user_in(visit, user_id)), days)


@routes.get("/tenant/usage", response_model=TenantUsage)
def tenant_usage(visit: Visit, days: Days = 30) -> Response:
    """What each user of your tenant has used on each day."""
    found = visit.site.spend.days_in(visit.user.tenant, days, MOST_ROWS + 1)
    rows = [_shape(day) | {"user": user} for user, day in found[:MOST_ROWS]]
    return Json({"days": rows, "is_cut": len(found) > MOST_ROWS})


def _shape(day: Day) -> Object:
    return day._asdict() | {"cost": float(day.cost)}


def _usage(visit: Visit, account: Account, count: int) -> Response:
    caps, days = visit.site.spend.caps(account), visit.site.spend.days(account.user, count)
    shapes = [_shape(day) for day in days]
    return Json({"user": account.user.id, "daily_cost": caps.cost, "daily_tokens": caps.tokens, "days": shapes})
