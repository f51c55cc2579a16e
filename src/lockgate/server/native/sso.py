"""Routes that sign people in through the operator's OpenID Connect provider."""

from __future__ import annotations

import secrets
from functools import lru_cache
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.responses import RedirectResponse, Response

from lockgate.server.access.identities import Identities
from lockgate.server.access.oidc import Provider
from lockgate.server.http.routing import router
from lockgate.server.http.visits import Visit
from lockgate.server.native.signin import sign_in
from lockgate.server.refusals import NotFound

routes = router("signing in")

_TICKET_SECONDS = 600
_HEADERS = {"Referrer-Policy": "no-referrer"}

_shared_provider = lru_cache(maxsize=1)(Provider)


@routes.get("/auth/sso", status_code=303, response_class=RedirectResponse)
async def begin(visit: Visit) -> Response:
    """Go to the identity provider, to sign in."""
    ticket = secrets.token_urlsafe(32)
    response = RedirectResponse(await _provider(visit).address_for(ticket), 303, _HEADERS)
    response.set_cookie(value=ticket, max_age=_TICKET_SECONDS, **_cookie(visit))
    return response


@routes.get("/auth/sso/callback", status_code=303, response_class=RedirectResponse)
async def come_back(visit: Visit) -> Response:
    """Where the provider sends you back to, with `code` and `state`."""
    site, request, cookie = visit.site, visit.request, _cookie(visit)
    claims = await _provider(visit).claims_for(request.cookies.get(cookie["key"], ""), request.query_params)
    user = await run_in_threadpool(Identities(site.journal, site.accounts, site.settings).admit, claims)
    response = RedirectResponse("../../", 303, _HEADERS)
    response.delete_cookie(**cookie)
    await run_in_threadpool(sign_in, visit, user, "sso", response)
    return response


def _provider(visit: Visit) -> Provider:
    if not visit.site.settings.oidc_issuer:
        raise NotFound("This server has no single sign-on. docs/sso.md says how an operator sets it up.")
    return _shared_provider(visit.site.settings, f"{visit.front.url}/auth/sso/callback")


def _cookie(visit: Visit) -> dict[str, Any]:
    """The prefix keeps a neighbouring host from planting a ticket, and with it a login that is not the visitor's."""
    is_secure = visit.front.url.startswith("https:")
    return {"key": f"{'__Host-' * is_secure}lockgate_sso", "secure": is_secure, "httponly": True, "samesite": "lax"}
