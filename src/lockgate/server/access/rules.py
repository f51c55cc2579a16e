"""The one table of who may call what. A route that is not in it stops the server from starting.

A permission opens a route, and never another's data: each route looks only among what the caller owns, or what
was shared with them, in their own tenant.
"""

from __future__ import annotations

from typing import Literal, TypeAlias

from lockgate.server.access.roles import Permission

Rule: TypeAlias = Permission | Literal["anyone", "any caller"]

_T = "/threads/{thread_id}"
_R = f"{_T}/runs/{{run_id}}"
_A = "/assistants/{assistant_id}"

_ROUTES: dict[Rule, tuple[str, ...]] = {
    "anyone": (
        "GET /",
        "GET /health",
        "GET /ok",
        "GET /auth/link",
        "POST /auth/login",
        "GET /auth/sso",
        "GET /auth/sso/callback",
    ),
    "any caller": (
        "GET /auth/me",
        "GET /info",
        "GET /openapi.json",
    ),
    "account": (
        "POST /auth/logout",
        "PUT /auth/password",
        "GET /auth/logins",
        "DELETE /auth/logins/{login_id}",
        "GET /keys",
        "POST /keys",
        "DELETE /keys/{key_id}",
    ),
    "read": (
        "POST /assistants/search",
        "POST /assistants/count",
        f"GET {_A}",
        f"GET {_A}/graph",
        f"GET {_A}/schemas",
        f"GET {_A}/subgraphs",
        f"GET {_A}/subgraphs/{{namespace}}",
        f"POST {_A}/versions",
        "POST /threads/search",
        "POST /threads/count",
        "GET /shared-threads",
        f"GET {_T}",
        f"GET {_T}/state",
        f"GET {_T}/state/{{checkpoint_id}}",
        f"POST {_T}/state/checkpoint",
        f"POST {_T}/history",
        f"GET {_T}/shares",
        f"GET {_T}/runs",
        f"GET {_R}",
        f"GET {_R}/join",
        f"GET {_R}/stream",
        "POST /runs/crons/search",
        "POST /runs/crons/count",
        "GET /approvals",
        "GET /approvals/{request_id}",
        "GET /usage",
        f"GET {_T}/audit",
        "GET /store/items",
        "POST /store/items/search",
        "POST /store/namespaces",
        "GET /memory",
        "GET /memory/history",
        "GET /files",
        "GET /files/{file_id}",
        "GET /files/{file_id}/content",
        "GET /v1/models",
        "GET /v1/models/{model}",
    ),
    "run": (
        # An assistant is its maker's alone, until someone who may `edit` shares it.
        "POST /assistants",
        f"PATCH {_A}",
        f"DELETE {_A}",
        f"POST {_A}/latest",
        "POST /threads",
        "POST /threads/prune",
        f"PATCH {_T}",
        f"DELETE {_T}",
        f"POST {_T}/state",
        f"POST {_T}/copy",
        f"PUT {_T}/shares",
        f"POST {_T}/stop",
        f"POST {_T}/runs",
        f"POST {_T}/runs/stream",
        f"POST {_T}/runs/wait",
        f"POST {_R}/cancel",
        f"DELETE {_R}",
        "POST /runs",
        "POST /runs/stream",
        "POST /runs/wait",
        "POST /runs/batch",
        "POST /runs/cancel",
        "POST /runs/crons",
        f"POST {_T}/runs/crons",
        "PATCH /runs/crons/{cron_id}",
        "DELETE /runs/crons/{cron_id}",
        "PUT /store/items",
        "DELETE /store/items",
        "POST /memory/rollback",
        "POST /memory/forget",
        "DELETE /memory",
        "POST /files",
        "DELETE /files/{file_id}",
        "POST /v1/chat/completions",
        "POST /mcp",
    ),
    "approve": ("POST /approvals/{request_id}",),
    "secrets": (
        "GET /secrets",
        "PUT /secrets/{name}",
        "DELETE /secrets/{name}",
        "POST /webhooks/secret",
    ),
    "audit": (
        "GET /audit",
        "GET /audit/notes",
        "GET /audit/verify",
    ),
    "edit": (f"PUT {_A}/shares",),
    "metrics": ("GET /metrics",),
    "admin": (
        "GET /users",
        "POST /users",
        "PATCH /users/{user_id}",
        "DELETE /users/{user_id}",
        "POST /users/{user_id}/link",
        "POST /users/{user_id}/stop",
        "GET /users/{user_id}/usage",
        "PUT /tenant/secrets/{name}",
        "DELETE /tenant/secrets/{name}",
        "GET /webhooks/approvals",
        "PUT /webhooks/approvals",
        "DELETE /webhooks/approvals",
    ),
}

RULES: dict[str, Rule] = {route: rule for rule, routes in _ROUTES.items() for route in routes}
"""By `METHOD /path`, what a caller needs."""
