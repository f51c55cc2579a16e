"""Routes that sign people in and out."""

from __future__ import annotations

from pydantic import BaseModel, Field
from starlette.responses import RedirectResponse, Response

from lockgate.core.users import User
from lockgate.server.access import callers, passwords
from lockgate.server.access.throttle import Throttle
from lockgate.server.access.tokens import Token
from lockgate.server.http.door import COOKIE, address_of
from lockgate.server.http.fields import Name, Object
from lockgate.server.http.replies import Json, nothing
from lockgate.server.http.routing import router
from lockgate.server.http.visits import Visit
from lockgate.server.refusals import Forbidden, NotFound, Unauthenticated
from lockgate.server.shapes import moment

routes = router("signing in")


class Credentials(BaseModel):
    """A user's name and password."""

    user: Name
    password: str = Field(max_length=passwords.LONGEST)
    tenant: Name = "default"


class NewPassword(BaseModel):
    """`old` is needed, unless you have none or have just signed in by a link."""

    new: str
    old: str = ""


class Me(BaseModel):
    """Who you are. With a login, send `csrf_token` in the header X-CSRF-Token of all but GET requests."""

    user: str
    tenant: str
    roles: list[str]
    permissions: list[str]
    csrf_token: str | None


class Login(BaseModel):
    """A place where you are signed in. `how` is the way in which you did."""

    id: str
    how: str
    created_at: str
    expires_at: str
    is_this_one: bool


class Ways(BaseModel):
    """How one can sign in, besides with a password or a link."""

    sso: bool


@routes.get("/auth/ways", response_model=Ways)
def ways(visit: Visit) -> Response:
    """What a sign-in page should offer."""
    return Json({"sso": bool(visit.site.settings.oidc_issuer)})


@routes.get("/auth/link", status_code=303, response_class=RedirectResponse)
def follow_link(visit: Visit, token: str = "") -> Response:
    """Sign in with a link, which works once."""
    accounts = visit.site.accounts
    link = accounts.links.check(token)
    account = accounts.find(link.owner) if link and accounts.links.revoke(link.id) else None
    if account is None or account.disabled:
        raise Unauthenticated("That link was used, or has expired. `lockgate users link NAME` prints another.")
    response = RedirectResponse("../", 303, {"Referrer-Policy": "no-referrer"})
    sign_in(visit, account.user, "link", response)
    return response


@routes.post("/auth/login", response_model=Me)
def log_in(visit: Visit, body: Credentials) -> Response:
    """Sign in with a password."""
    user = User(body.user, tenant=body.tenant)
    if not _is_password(visit, user, body.password):
        raise Unauthenticated("The user or the password is wrong. An admin can send you a link to sign in with.")
    cookie = Response()
    login = sign_in(visit, user, "password", cookie)
    return Json(
        _me(callers.by_login(visit.site.accounts, login), login), 200, {"Set-Cookie": cookie.headers["set-cookie"]}
    )


@routes.get("/auth/me", response_model=Me)
def me(visit: Visit) -> Response:
    """Who you are, and what you may do."""
    return Json(_me(visit.caller, visit.request.cookies[COOKIE] if visit.caller.via == "login" else None))


@routes.post("/auth/logout", status_code=204)
def log_out(visit: Visit) -> Response:
    """End this login."""
    visit.site.accounts.sign_out(_login(visit), by=visit.user)
    response = nothing()
    response.delete_cookie(COOKIE)
    return response


@routes.put("/auth/password", status_code=204)
def set_password(visit: Visit, body: NewPassword) -> Response:
    """Set your password. All your logins end, this one too."""
    account, login = visit.caller.account, _login(visit)
    if account.source != "local":
        raise Forbidden("You sign in through another service, so you can have no password here. Change it there.")
    is_reset = login.facts["how"] == "link" and visit.site.journal.clock() < login.created + 900
    if account.password and not is_reset and not _is_password(visit, account.user, body.old):
        raise Forbidden("The old password is wrong. An admin can send you a link, after which it is not needed.")
    visit.site.accounts.set_password(account.user, body.new, by=account.user)
    return nothing()


@routes.get("/auth/logins", response_model=list[Login])
def list_logins(visit: Visit) -> Response:
    """Where you are signed in."""
    return Json(
        [
            {
                "id": one.id,
                "how": one.facts["how"],
                "created_at": moment(one.created),
                "expires_at": moment(one.expires),
            }
            | {"is_this_one": one.id == _login(visit).id}
            for one in visit.site.accounts.logins.of(visit.user.tenant, visit.user.id)
        ]
    )


@routes.delete("/auth/logins/{login_id}", status_code=204)
def end_login(visit: Visit, login_id: str) -> Response:
    """End one of your logins."""
    for login in visit.site.accounts.logins.of(visit.user.tenant, visit.user.id):
        if login.id == login_id:
            visit.site.accounts.sign_out(login, by=visit.user)
            return nothing()
    raise NotFound(f"You have no login {login_id!r}. GET /auth/logins lists them.")


def sign_in(visit: Visit, user: User, how: str, response: Response) -> str:
    """Begin a login for a user who has shown who they are, and set its cookie."""
    seconds = visit.site.settings.login_hours * 3600
    login = visit.site.accounts.sign_in(user, seconds, how)
    is_secure = visit.front.url.startswith("https:") or visit.request.url.scheme == "https"
    response.set_cookie(COOKIE, login, max_age=int(seconds), httponly=True, samesite="lax", secure=is_secure)
    return login


def _is_password(visit: Visit, user: User, password: str) -> bool:
    site, address = visit.site, address_of(visit.request)
    (throttle := Throttle(site.journal)).attempt(user, address)
    account = site.accounts.find(user)
    if passwords.matches(account.password if account and not account.disabled else None, password):
        throttle.forgive(user, address)
        return True
    if account:  # Any other name may be a password that was typed in the wrong field.
        site.journal.note("sign-in failed", user, user=user.id, tenant=user.tenant, address=address)
    return False


def _login(visit: Visit) -> Token:
    assert visit.caller.token is not None
    return visit.caller.token


def _me(caller: callers.Caller, login: str | None) -> Object:
    return {
        "user": caller.user.id,
        "tenant": caller.user.tenant,
        "roles": sorted(caller.user.roles),
        "permissions": sorted(caller.permissions),
        "csrf_token": login and callers.csrf_token(login),
    }
