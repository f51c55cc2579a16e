"""The kind of route that the server takes. Each passes the door by its rule, and answers its own errors."""

from __future__ import annotations

import time
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute

from lockgate.core.errors import UsageError
from lockgate.server.access.rules import RULES
from lockgate.server.http import bodies
from lockgate.server.http.replies import Trouble, trouble_from
from lockgate.server.refusals import Invalid
from lockgate.server.settings import ServerSettings

_ANONYMOUS_BYTES = 10_000


class Problem(BaseModel):
    """Why a request was refused, and what to do."""

    detail: str


class Guarded(APIRoute):
    """A protocol whose errors have another form overrides `refuse`.

    Every endpoint makes its own response. So the models of responses only describe, and are not built at start-up.
    """

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        self._options = options.copy()
        options.update(response_model=None, responses=None)
        super().__init__(path, endpoint, **options)

    def described(self) -> APIRoute:
        """This route with the models of its responses, for OpenAPI."""
        return APIRoute(self.path, self.endpoint, **self._options)

    @property
    def name_in_rules(self) -> str:
        """`METHOD /path`."""
        return f"{','.join(sorted(self.methods or ()))} {self.path_format}"

    def refuse(self, trouble: Trouble) -> Response:
        """The reply to a request that went wrong."""
        return trouble.reply()

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            front, name, began = request.app.state.front, self.name_in_rules, time.perf_counter()
            try:
                caller = request.scope["lockgate.caller"] = await front.door.admit(request, RULES[name])
                if self.body_field is not None:
                    request = await _Parsed.of(request, front.site.settings, is_anonymous=caller is None)
                response = await handle(request)
            except Exception as error:
                response = self.refuse(trouble_from(error))
            response.headers.setdefault("Cache-Control", "no-store")
            response.headers["X-Content-Type-Options"] = "nosniff"
            front.metrics.observe(name, response.status_code, time.perf_counter() - began)
            return response

        return guarded


class _Parsed(Request):
    """A request whose body has been read, within the limits."""

    value: Any

    @classmethod
    async def of(cls, request: Request, settings: ServerSettings, *, is_anonymous: bool) -> _Parsed:
        most, limit = settings.body_bytes, settings.limit("body_bytes")
        if is_anonymous:
            most, limit = _ANONYMOUS_BYTES, f"{_ANONYMOUS_BYTES:,} bytes before signing in"
            # A form on another site can send any other type, and could sign its visitor in as someone else.
            if not request.headers.get("content-type", "").startswith("application/json"):
                raise Invalid("Send the body as JSON, with the header Content-Type: application/json.")
        value = await bodies.parse(await bodies.read(request, most, limit), settings)
        MutableHeaders(scope=request.scope)["content-type"] = "application/json"
        parsed = cls(request.scope, request.receive)
        parsed.value = value
        return parsed

    async def body(self) -> bytes:
        return b"read"

    async def json(self) -> Any:
        return self.value


def router(tag: str, route_class: type[Guarded] = Guarded) -> APIRouter:
    """A set of routes, which OpenAPI lists under `tag`."""
    return APIRouter(tags=[tag], route_class=route_class, responses={"4XX": {"model": Problem}})


def with_rule(route: BaseRoute) -> Guarded:
    """`route`, unless nothing guards it."""
    name = route.name_in_rules if isinstance(route, Guarded) else getattr(route, "path", repr(route))
    if not isinstance(route, Guarded) or name not in RULES:
        raise UsageError(f"The route {name} has no access rule, so the server will not start. Add one to RULES.")
    return route
