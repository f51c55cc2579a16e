"""Routes that put secrets in the vault. None gives a value back."""

from __future__ import annotations

from datetime import datetime

from pydantic import BaseModel
from starlette.responses import Response

from lockgate.server.http.fields import Name, Strict
from lockgate.server.http.replies import Json, nothing
from lockgate.server.http.routing import router
from lockgate.server.http.visits import Visit
from lockgate.server.refusals import Conflict

MOST_SECRETS = 200
"""For a user, and again for a tenant. Every run reads them all, to redact them."""

routes = router("secrets")


class NewSecret(Strict):
    """With `tool`, no other tool gets it."""

    value: str
    tool: Name | None = None


class StoredSecret(BaseModel):
    """All that is told of a secret."""

    name: str
    tool: str | None
    tenant_wide: bool
    updated_at: datetime


@routes.get("/secrets", response_model=list[StoredSecret])
def list_secrets(visit: Visit) -> Response:
    """The names of the secrets that your runs can use: your own, then your tenant's."""
    return Json(
        [
            {"name": one.name, "tool": one.tool, "tenant_wide": one.user is None, "updated_at": one.updated}
            for one in visit.site.journal.vault.list(user=visit.user)
        ]
    )


@routes.put("/secrets/{name}", status_code=204)
def set_secret(visit: Visit, name: str, body: NewSecret) -> Response:
    """Store a secret of your own, or replace it."""
    return _set(visit, name, body, tenant_wide=False)


@routes.delete("/secrets/{name}", status_code=204)
def remove_secret(visit: Visit, name: str, tool: Name | None = None) -> Response:
    """Remove a secret of your own."""
    visit.site.journal.vault.remove(name, user=visit.user, tool=tool)
    return nothing()


@routes.put("/tenant/secrets/{name}", status_code=204)
def set_tenant_secret(visit: Visit, name: str, body: NewSecret) -> Response:
    """Store a secret for all users of your tenant. A key needs the scope `secrets` too."""
    visit.caller.require("secrets", "Changing a secret")
    return _set(visit, name, body, tenant_wide=True)


@routes.delete("/tenant/secrets/{name}", status_code=204)
def remove_tenant_secret(visit: Visit, name: str, tool: Name | None = None) -> Response:
    """Remove a secret of your tenant's. A key needs the scope `secrets` too."""
    visit.caller.require("secrets", "Changing a secret")
    visit.site.journal.vault.remove(name, user=visit.user, tool=tool, tenant_wide=True)
    return nothing()


def _set(visit: Visit, name: str, body: NewSecret, *, tenant_wide: bool) -> Response:
    vault = visit.site.journal.vault
    with visit.site.annex.transaction(durable=True):
        kept = {(one.name, one.tool) for one in vault.list(user=visit.user) if (one.user is None) == tenant_wide}
        if len(kept | {(name, body.tool)}) > max(MOST_SECRETS, len(kept)):
            raise Conflict(f"There are {len(kept)} such secrets, and the limit is {MOST_SECRETS}. Remove some.")
        vault.set(name, body.value, user=visit.user, tool=body.tool, tenant_wide=tenant_wide)
    return nothing()
