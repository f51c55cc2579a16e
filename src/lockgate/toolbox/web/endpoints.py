"""`endpoint`: one HTTP method as a tool, for an author who is not trusted. It names no host, so it opens none."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias

from lockgate.core.errors import CallRefused
from lockgate.gate.decision import Effect
from lockgate.gate.parameters import Context, To
from lockgate.gate.secrets.injection import Secret
from lockgate.gate.tools import Tool
from lockgate.isolation.http import Reply
from lockgate.isolation.http.client import MAX_BYTES, TIMEOUT, checked_url
from lockgate.toolbox.caps import MAX_CHARS
from lockgate.toolbox.web.apis import Body, Site, as_fields

Method: TypeAlias = Literal["GET", "POST", "PUT", "PATCH", "DELETE"]
Query: TypeAlias = dict[str, Any] | None

_EFFECTS: dict[str, Effect] = {"GET": "fetch", "POST": "send", "PUT": "send", "PATCH": "send", "DELETE": "irreversible"}
_HEADER_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}")
# These would make a request mean something other than its method and URL, which are what the gate judges.
_REROUTING = re.compile(
    r"(?:x-)?(?:host|forwarded.*|original-.*|rewrite-url|(?:http-)?(?:method|host)(?:-override)?)|proxy-.*"
    r"|connection|upgrade|te|expect|content-length|(?:transfer|content|accept)-encoding"
)


def endpoint(
    method: Method,
    *,
    name: str,
    description: str = "",
    headers: Mapping[str, str] | None = None,
    key: Secret | None = None,
    key_header: str = "Authorization",
    approvers: Iterable[str] = (),
) -> Tool[..., Any]:
    """The tool `name(url, query, body)`. A GET has no body. A `key` goes only to the host that it is `only_for`."""
    site = Site(None, (), headers or {}, key_header, MAX_CHARS, MAX_BYTES, TIMEOUT)

    def whole(url: str, query: Query) -> str:
        if key is not None and host_of(url) != key.only_for:
            raise CallRefused(f"The key {key.name!r} is for {key.only_for}, and for no other host. Nothing was sent.")
        place = site.url(url).partition("#")[0]
        return f"{place}{'&' if '?' in place else '?'}{fields}" if (fields := as_fields(query or {})) else place

    async def get(url: To[str], key: str, query: Query = None) -> Reply:
        return await site.call(method, whole(url, query), key)

    async def act(ctx: Context[Any], url: To[str], key: str, query: Query = None, body: Body = None) -> Reply:
        return await site.call(method, whole(url, query), key, body, ctx.idempotency_key)

    def preview(url: str, query: Query = None) -> str:
        lines = [f"{method} {whole(url, query)}", *(f"{name}: {value}" for name, value in (headers or {}).items())]
        return "\n".join([*lines, *([f"{key_header}: the secret {key.name}"] if key else ())])

    text = f"Make a {method} request to an API. {description}".strip()
    options = {"effect": _EFFECTS[method], "approvers": approvers, "preview": preview}
    return site.tool(get if method == "GET" else act, key, name, name=name, description=text, **options)


def host_of(url: str) -> str:
    """What a key for this URL is stored for: its host, with any unusual port, and with `http://` if it has no TLS."""
    parsed = checked_url(url)
    host = parsed.netloc.decode()
    return host.removesuffix(":443") if parsed.scheme == "https" else f"http://{host.removesuffix(':80')}"


def checked_header(name: str) -> str:
    """Return `name` if an author who is not trusted may set that header. Raises `ValueError`."""
    if not _HEADER_NAME.fullmatch(name):
        raise ValueError("A header's name is made of letters, digits and '-', as in Accept-Language")
    if _REROUTING.fullmatch(name.lower().replace("_", "-")):
        raise ValueError(f"The header {name} changes where a request goes or what it does. Remove it")
    return name
