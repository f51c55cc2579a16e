"""Routes with which an admin looks after the users of their tenant."""

from __future__ import annotations

from pydantic import BaseModel, Field
from starlette.responses import Response

from lockgate.core.users import User
from lockgate.server.access.accounts import LINK_SECONDS, link_to, shape_of_account
from lockgate.server.http.fields import Name, Strict
from lockgate.server.http.replies import Json, nothing
from lockgate.server.http.routing import router
from lockgate.server.http.visits import Visit
from lockgate.server.native.approvals import Stopped
from lockgate.server.refusals import Conflict
from lockgate.server.running import ending

routes = router("users")


class NewUser(Strict):
    """A user of your tenant. They sign in by a link, and then choose a password."""

    user: Name
    roles: list[Name] = Field(["runner"], max_length=100)


class UserChange(Strict):
    """A daily cap of null is the server's own."""

    roles: list[Name] = Field([], max_length=100)
    disabled: bool = False
    daily_cost: float | None = Field(None, ge=0, le=10**9)
    daily_tokens: int | None = Field(None, ge=0, le=10**15)


class UserAccount(BaseModel):
    """`source` is what vouches for the user: `local`, `hook`, or an identity provider."""

    user: str
    tenant: str
    roles: list[str]
    created_at: str
    source: str
    disabled: bool
    daily_cost: float | None
    daily_tokens: int | None
    has_password: bool


class SignInLink(BaseModel):
    """It works once, within `seconds`."""

    link: str
    seconds: float


@routes.get("/users", response_model=list[UserAccount])
def list_users(visit: Visit) -> Response:
    """The users of your tenant."""
    return Json([shape_of_account(account) for account in visit.site.accounts.of(visit.user.tenant)])


@routes.post("/users", response_model=UserAccount)
def add_user(visit: Visit, body: NewUser) -> Response:
    """Add a user."""
    user = User(body.user, body.roles, visit.user.tenant)
    return Json(shape_of_account(visit.site.accounts.add(user, by=visit.user)))


@routes.patch("/users/{user_id:path}", response_model=UserAccount)
def change_user(visit: Visit, user_id: str, body: UserChange) -> Response:
    """Change a user's roles or caps, or disable them, which also stops their runs."""
    user, changes = user_in(visit, user_id), body.model_dump(exclude_unset=True)
    if body.disabled or "admin" not in changes.get("roles", ["admin"]):
        _spare_self(visit, user)
    account = visit.site.accounts.change(user, by=visit.user, **changes)
    if body.disabled:
        ending.stop_user(visit.site, user, visit.user)
    return Json(shape_of_account(account))


@routes.delete("/users/{user_id:path}", status_code=204)
def erase_user(visit: Visit, user_id: str) -> Response:
    """Destroy a user's account, keys, threads, memories and files."""
    _spare_self(visit, user := user_in(visit, user_id))
    ending.erase_user(visit.site, user, visit.user)
    return nothing()


@routes.post("/users/{user_id:path}/link", response_model=SignInLink)
def make_link(visit: Visit, user_id: str) -> Response:
    """A link that signs a user in once. Whoever has it is that user, so it takes a login, and is on record."""
    visit.caller.require("account", "Making a sign-in link")
    token = visit.site.accounts.link(user_in(visit, user_id), by=visit.user)
    return Json({"link": link_to(visit.front.url, token), "seconds": LINK_SECONDS})


@routes.post("/users/{user_id:path}/stop", response_model=Stopped)
def stop_user(visit: Visit, user_id: str) -> Response:
    """Stop all of a user's runs, and reject the approvals that they wait for."""
    return Json({"cancelled": ending.stop_user(visit.site, user_in(visit, user_id), visit.user)})


def user_in(visit: Visit, id: str) -> User:
    """A user of the caller's tenant."""
    return visit.site.accounts.get(User(id, tenant=visit.user.tenant)).user


def _spare_self(visit: Visit, user: User) -> None:
    if user.id == visit.user.id:
        raise Conflict("That would lock you out. Have another admin do it, or use `lockgate users`.")
