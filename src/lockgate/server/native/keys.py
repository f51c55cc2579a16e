"""Routes for one's own API keys."""

from __future__ import annotations

from pydantic import BaseModel, Field
from starlette.responses import Response

from lockgate.server.access.accounts import KEY_DAYS, LONGEST_KEY_DAYS, shape_of_key
from lockgate.server.access.roles import Scope
from lockgate.server.http.fields import Strict
from lockgate.server.http.replies import Json, nothing
from lockgate.server.http.routing import router
from lockgate.server.http.visits import Visit
from lockgate.server.refusals import NotFound

routes = router("keys")


class NewKey(Strict):
    """With no `scopes` a key may read and run. It cannot approve unless it is given that scope."""

    name: str = ""
    scopes: list[Scope] | None = None
    days: float = Field(KEY_DAYS, gt=0, le=LONGEST_KEY_DAYS)


class Key(BaseModel):
    """An API key, without its text."""

    id: str
    user: str
    tenant: str
    name: str
    scopes: list[Scope]
    created_at: str
    expires_at: str


class CreatedKey(Key):
    """A new key, with its text."""

    key: str


@routes.get("/keys", response_model=list[Key])
def list_keys(visit: Visit) -> Response:
    """Your keys."""
    return Json([shape_of_key(key) for key in visit.site.accounts.keys.of(visit.user.tenant, visit.user.id)])


@routes.post("/keys", response_model=CreatedKey)
def create_key(visit: Visit, body: NewKey) -> Response:
    """Make a key. Its text is in `key`, and is never shown again."""
    text, key = visit.site.accounts.create_key(visit.user, by=visit.user, **body.model_dump())
    return Json(shape_of_key(key) | {"key": text})


@routes.delete("/keys/{key_id}", status_code=204)
def revoke_key(visit: Visit, key_id: str) -> Response:
    """End one of your keys."""
    for key in visit.site.accounts.keys.of(visit.user.tenant, visit.user.id):
        if key.id == key_id:
            visit.site.accounts.revoke_key(key, by=visit.user)
            return nothing()
    raise NotFound(f"You have no key {key_id!r}. GET /keys lists them.")
