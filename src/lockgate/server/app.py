"""The web application: all protocols' routes, each behind its rule."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from starlette.middleware.cors import CORSMiddleware

from lockgate.server import langflow
from lockgate.server.access.rules import RULES
from lockgate.server.http.door import COOKIE
from lockgate.server.http.front import Front
from lockgate.server.http.routing import Guarded, with_rule
from lockgate.server.langgraph import assistants, checkpoints, crons, runs, store, threads
from lockgate.server.mcp import http as mcp
from lockgate.server.native import (
    approvals,
    audit,
    files,
    flows,
    forks,
    halt,
    installation,
    keys,
    knowledge,
    memory,
    overview,
    providers,
    secrets,
    signin,
    sso,
    status,
    studio,
    timeline,
    usage,
    users,
    webhooks,
)
from lockgate.server.openai import chat

_ROUTERS = (
    runs.routes,
    threads.routes,
    checkpoints.routes,
    assistants.routes,
    crons.routes,
    store.routes,
    chat.routes,
    mcp.routes,
    *langflow.ROUTERS,
    *flows.ROUTERS,
    approvals.routes,
    overview.routes,
    timeline.routes,
    forks.routes,
    halt.routes,
    audit.routes,
    providers.routes,
    installation.routes,
    knowledge.routes,
    secrets.routes,
    memory.routes,
    files.routes,
    webhooks.routes,
    usage.routes,
    signin.routes,
    sso.routes,
    keys.routes,
    users.routes,
    status.routes,
    studio.routes,
)

_SCHEMES = {
    "key": {"type": "apiKey", "in": "header", "name": "X-Api-Key"},
    "bearer": {"type": "http", "scheme": "bearer"},
    "login": {"type": "apiKey", "in": "cookie", "name": COOKIE},
}


def guarded_routes() -> list[Guarded]:
    """Every route. It raises if one has no rule."""
    return [with_rule(route) for router in _ROUTERS for route in router.routes]


@cache
def described() -> dict[str, Any]:
    """The OpenAPI document, with each route's rule."""
    routes = [route for route in guarded_routes() if route.include_in_schema]
    schema = get_openapi(title="Lockgate", version=version("lockgate"), routes=[route.described() for route in routes])
    schema["components"]["securitySchemes"] = _SCHEMES
    for route in routes:
        method, path = route.name_in_rules.split(" ")
        rule = RULES[route.name_in_rules]
        ways = [] if rule == "anyone" else ["login"] if rule == "account" else _SCHEMES
        schema["paths"][path][method.lower()] |= {"x-needs": rule, "security": [{way: []} for way in ways]}
    return schema


def build(front: Front) -> FastAPI:
    """The application. It raises if any route has no rule."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        front.loop = asyncio.get_running_loop()
        waking = asyncio.create_task(front.hub.serve())
        yield
        waking.cancel()

    app = FastAPI(
        routes=[*guarded_routes()],
        openapi_url=None,
        lifespan=lifespan,
        # If the application traces its own work, that must not take along our URLs and bodies.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.front, app.state.described, app.router.redirect_slashes = front, described, False
    if origins := front.site.settings.allowed_origins:
        # Without credentials: pages elsewhere use keys, and never a login's cookie.
        shown = ["Content-Location", "Location", "Retry-After", "X-Pagination-Next", "X-Pagination-Total"]
        app.add_middleware(
            CORSMiddleware, allow_origins=origins, allow_methods=["*"], allow_headers=["*"], expose_headers=shown
        )
    return app
