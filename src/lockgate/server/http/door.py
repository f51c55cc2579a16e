"""Decides who a request is from, and whether it may reach its route. Nothing of its body is read before that."""

from __future__ import annotations

import hmac
import inspect
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from lockgate.server.access import callers, hooks
from lockgate.server.access.callers import Caller
from lockgate.server.access.rules import Rule
from lockgate.server.http.pools import reading
from lockgate.server.http.rates import Rates
from lockgate.server.refusals import Forbidden, Refusal, Unauthenticated
from lockgate.server.site import Site

COOKIE, CSRF_HEADER = "lockgate_login", "X-CSRF-Token"

log = logging.getLogger("lockgate.server")


class Door:
    """If it `trusts_hook`, the application's `authenticate` hook may let in callers who have no key."""

    def __init__(self, site: Site, auth: hooks.Hooks | None, *, trusts_hook: bool) -> None:
        self._accounts, self._auth, self._trusts_hook = site.accounts, auth, trusts_hook
        self._rates = Rates(site.settings)

    async def admit(self, request: Request, rule: Rule) -> Caller | None:
        """The caller, or None on a route that is open to anyone."""
        if rule == "anyone":
            self._rates.count(address_of(request))
            return None
        caller = await self._identify(request)
        self._rates.count((caller.user.tenant, caller.user.id))
        if rule != "any caller":
            caller.require(rule)
        return caller

    async def _identify(self, request: Request) -> Caller:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        given = request.headers.get("x-api-key", "").strip(), bearer.strip() if scheme.lower() == "bearer" else ""
        # Other tokens in these headers may be meant for the hook.
        if key := next((text for text in given if text.startswith(self._accounts.keys.prefix)), None):
            caller = await reading(callers.by_key, self._accounts, key)
        elif login := request.cookies.get(COOKIE):
            caller = await reading(callers.by_login, self._accounts, login)
            _check_csrf(request, login)
        elif self._trusts_hook and (profile := await self._ask_hook(request)):
            return await run_in_threadpool(callers.by_hook, self._accounts, profile)
        else:
            raise Unauthenticated(f"{'That is not one of our keys. ' * any(given)}{callers.NO_KEY}")
        if not self._trusts_hook and (profile := await self._ask_hook(request)):
            return replace(caller, profile=profile)
        return caller

    async def _ask_hook(self, request: Request) -> hooks.AuthUser | None:
        if self._auth is None or (hook := self._auth.authenticator) is None:
            return None
        parts = {
            "request": request,
            "scope": request.scope,
            "path": request.url.path,
            "method": request.method,
            "path_params": request.path_params,
            "query_params": dict(request.query_params),
            "headers": dict(request.headers.raw),
            "authorization": request.headers.get("authorization"),
        }
        wanted = inspect.signature(hook).parameters
        with refusing(hook, Unauthenticated):
            returned = await run_in_threadpool(hook, **{name: parts[name] for name in parts if name in wanted})
            returned = await returned if inspect.isawaitable(returned) else returned
        if (profile := hooks.profile_from(returned)) is None:
            raise Unauthenticated("The application does not know you. Check the credentials that it asks for.")
        return profile


@contextmanager
def refusing(hook: hooks.Handler, refusal: type[Refusal]) -> Iterator[None]:
    """Whatever a hook raises refuses the request."""
    try:
        yield
    except Exception as error:
        status = getattr(error, "status_code", None)
        if not isinstance(status, int | None) or (not isinstance(error, AssertionError) and status is None):
            log.error("The hook %s failed.", getattr(hook, "__name__", hook), exc_info=error)
        refused = refusal(str(getattr(error, "detail", None) or "The application's auth hook refused this."))
        refused.status = status if isinstance(status, int) and 400 <= status < 600 else refusal.status
        raise refused from None


def address_of(request: Request) -> str:
    """Where a request comes from."""
    return request.client.host if request.client else ""


def _check_csrf(request: Request, login: str) -> None:
    given = request.headers.get(CSRF_HEADER, "").encode()
    if request.method != "GET" and not hmac.compare_digest(given, callers.csrf_token(login).encode()):
        raise Forbidden(f"A request with a login's cookie needs the header {CSRF_HEADER}. GET /auth/me gives it.")
