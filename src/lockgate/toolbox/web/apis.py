"""`api`: requests to an HTTP API, with a tool for each kind of effect."""

from __future__ import annotations

import json
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import update_wrapper
from http import HTTPStatus
from typing import Any, Literal, TypeAlias
from urllib.parse import unquote, urlencode, urlsplit

from lockgate.core.counts import check_counts
from lockgate.core.errors import CallRefused, ToolError, UsageError
from lockgate.core.hosts import NamedHost, named_hosts
from lockgate.gate.parameters import Context, To
from lockgate.gate.secrets.injection import Secret
from lockgate.gate.tools import Tool
from lockgate.gate.traits import Views
from lockgate.isolation.http import Guard, HttpError, Reply, request
from lockgate.isolation.http.client import MAX_BYTES, TIMEOUT, checked_url
from lockgate.toolbox.caps import MAX_CHARS, check_caps, check_flags, clipped, reusable
from lockgate.toolbox.web.contents import decoded, status_of, whole
from lockgate.toolbox.web.keys import with_key

Body: TypeAlias = dict[str, Any] | list[Any] | None
"""Not text, since a model that is offered that writes its JSON into a string."""

_WRITING = ("POST", "PUT", "PATCH")
_METHODS = ("GET", *_WRITING, "DELETE")
_SHOWN_HEADERS = ("Location", "Link", "Retry-After")
_MAX_BODY = 1_000_000
_FORM = "application/x-www-form-urlencoded"
_DOT_SEGMENT = re.compile(r"(?:^|[/\\])\.\.(?:[/\\;]|$)")


def api(
    base_url: str | None = None,
    *,
    methods: Iterable[str] = ("GET",),
    description: str = "",
    key: str | Secret | None = None,
    key_header: str = "Authorization",
    headers: Mapping[str, str] | None = None,
    effect: Literal["send", "irreversible"] = "irreversible",
    private: bool = True,
    approvers: str | Iterable[str] = (),
    internal_hosts: Iterable[str] = (),
    max_chars: int = MAX_CHARS,
    max_bytes: int = MAX_BYTES,
    timeout: float = TIMEOUT,
    prefix: str = "api",
) -> list[Tool[..., Any]]:
    """Makes tools that call an HTTP API: `api_get(url)`, `api_send(method, url, body)` and `api_delete(url)`.

    `internal_hosts` and the three caps are as for `fetch`.

    Args:
        base_url: Every URL must lie under it, and may be relative to it. It may be an internal one.
        methods: Any of GET, POST, PUT, PATCH and DELETE. Only the tools that these need are made.
        description: What the model is told of the API, such as its routes.
        key: Sent as a bearer token, or as it is in another `key_header`. It needs a `base_url`.
        headers: Sent with each request. They need a `base_url`. The model sets none.
        effect: That of POST, PUT and PATCH. GET is a `fetch`, and DELETE is `irreversible`.
        private: Whether answers hold data that outsiders should not see.
        approvers: Who approves the requests that change something.
        prefix: What the tools' names start with.
    """
    check_caps(timeout=timeout)
    check_counts(max_chars=max_chars, max_bytes=max_bytes)
    check_flags(private=private)
    wanted = [str(method).upper() for method in ([methods] if isinstance(methods, str) else methods)]
    if not wanted or not set(wanted) <= set(_METHODS):
        raise UsageError(f"methods takes any of {', '.join(_METHODS)}, not {methods!r}.")
    if effect not in ("send", "irreversible"):
        raise UsageError(f"A request that changes something is a 'send' or 'irreversible', not {effect!r}.")
    if base_url is None and (key is not None or headers):
        raise UsageError("A key or headers would go to any host that the model chose. Give api() a base_url.")
    site = Site(base_url, internal_hosts, headers or {}, key_header, max_chars, max_bytes, timeout)
    writing = [method for method in _WRITING if method in wanted]

    async def get(url: To[str], key: str) -> Reply:
        return await site.call("GET", url, key)

    async def send(ctx: Context[Any], method: str, url: To[str], key: str, body: Body = None) -> Reply:
        return await site.call(method, url, key, body, ctx.idempotency_key)

    async def delete(ctx: Context[Any], url: To[str], key: str) -> Reply:
        return await site.call("DELETE", url, key, None, ctx.idempotency_key)

    send.__annotations__["method"] = Literal[tuple(writing or _WRITING)]
    about = (f" The URL is under {site.base}, and may be relative to that." if base_url else "") + f" {description}"

    def declare(fn: Any, does: str, **options: Any) -> Tool[..., Any]:
        name, text = f"{prefix}_{fn.__name__}", f"{does}{about}".strip()
        return site.tool(fn, key, prefix, name=name, description=text, private=private, **options)

    def where(url: str) -> str:
        return f"To {site.url(url)}"

    acts = {"approvers": reusable(approvers), "preview": where}
    tools = [declare(get, "Make a GET request to an API.", effect="fetch")] if "GET" in wanted else []
    if writing:
        tools.append(declare(send, "Send a request with a JSON body to an API.", effect=effect, **acts))
    if "DELETE" in wanted:
        tools.append(declare(delete, "Make a DELETE request to an API.", effect="irreversible", **acts))
    return tools


def as_fields(data: Any) -> str:
    """An object as a URL's query or a form. A list repeats its name, null is left out, and all but text is JSON."""
    if not isinstance(data, Mapping):
        raise ToolError("A form is made from an object, not a list. No request was sent.")
    pairs = ((name, part) for name, value in data.items() for part in (value if isinstance(value, list) else [value]))
    fields = [(name, part if isinstance(part, str) else json.dumps(part)) for name, part in pairs if part is not None]
    return urlencode(fields, errors="replace")


def _then(make: Callable[..., Awaitable[Reply]], show: Callable[[Reply], str]) -> Callable[..., Awaitable[str]]:
    """A function with the parameters of `make`, that gives its reply as text."""

    async def shown(*args: Any, **kwargs: Any) -> str:
        return show(await make(*args, **kwargs))

    make.__annotations__["return"] = str
    return update_wrapper(shown, make)


def _body_of(reply: Reply) -> str:
    return decoded(reply) + ("\n[The rest was not read.]" if reply.is_cut else "")


class Site:
    """Where the requests may go, and what each carries."""

    def __init__(
        self,
        base_url: str | None,
        internal_hosts: Iterable[str],
        headers: Mapping[str, str],
        key_header: str,
        max_chars: int,
        max_bytes: int,
        timeout: float,
    ) -> None:
        self.base, named = ("", ()) if base_url is None else configured(base_url, "base_url")
        self._guard = Guard((*named_hosts(internal_hosts), *named))
        self._headers, self._key_header = {"Accept": "application/json, */*;q=0.5"}, key_header.title()
        self._headers |= {name.title(): value for name, value in headers.items()}
        self._max_chars, self._max_bytes, self._timeout = max_chars, max_bytes, timeout

    def tool(
        self, make: Callable[..., Awaitable[Reply]], key: str | Secret | None, owner: str, **options: Any
    ) -> Tool[..., Any]:
        """The tool for a function that makes a request with a `key`. Code gets the body, and a model all of `shown`."""
        # An action has happened whatever becomes of its answer, so a cut one is no error.
        is_action = options["effect"] != "fetch"
        for_code = _then(make, _body_of if is_action else lambda reply: whole(decoded(reply), reply))
        views = Views(for_model=with_key(_then(make, self.shown), key, owner))
        return Tool(with_key(for_code, key, owner), timeout=self._timeout + 5, views=views, **options)

    def url(self, given: str) -> str:
        """The whole URL that the model means, if it may be requested."""
        if not self.base:
            return str(checked_url(given))
        is_whole = re.match(r"[A-Za-z][\w+.-]*://", given := given.strip())
        url = checked_url(given if is_whole else f"{self.base}/{given.lstrip('/')}")
        if not self._is_under_base(str(url)):
            raise CallRefused(f"The URL must be under {self.base}/. No request was sent.")
        return str(url)

    def _is_under_base(self, url: str) -> bool:
        # Servers differ in which escapes they decode before they resolve `..`.
        climbs = _DOT_SEGMENT.search(unquote(unquote(unquote(urlsplit(url).path))))
        return not climbs and re.match(rf"{re.escape(self.base)}(?:[/?#]|$)", url) is not None

    def _may_follow(self, url: str) -> bool:
        """An API may send a download to another host, which gets no key. The rest of its own host is out of bounds."""
        hosts = ((urlsplit(one).hostname or "").removesuffix(".") for one in (url, self.base))
        return len(set(hosts)) > 1 or self._is_under_base(url)

    async def call(self, method: str, url: str, key: str, body: Any = None, once: str | None = None) -> Reply:
        """Make a request. `once` is its idempotency key. An answer that reports a failure is raised."""
        headers, data = dict(self._headers), None
        if key := key.strip():
            headers[self._key_header] = f"Bearer {key}" if self._key_header == "Authorization" else key
        if once:
            headers["Idempotency-Key"] = once
        if body is not None:
            is_form = _FORM in headers.setdefault("Content-Type", "application/json").lower()
            data = (as_fields(body) if is_form else json.dumps(body, allow_nan=False)).encode()
            if len(data) > _MAX_BODY:
                raise ToolError(f"The body is larger than {_MAX_BODY:,} bytes. No request was sent.")
        reply = await request(
            self._guard,
            method,
            self.url(url),
            headers=headers,
            body=data,
            may_follow=self._may_follow,
            max_bytes=self._max_bytes,
            timeout=self._timeout,
        )
        if method != "GET" and reply.status in (HTTPStatus.BAD_GATEWAY, HTTPStatus.GATEWAY_TIMEOUT):
            raise ConnectionError(f"A gateway answered {status_of(reply)}, so the API's own answer was lost")
        if reply.status >= HTTPStatus.BAD_REQUEST:
            raise ToolError(self.shown(reply))
        return reply

    def shown(self, reply: Reply) -> str:
        """An answer as a model reads it."""
        told = "".join(f"\n{name}: {reply.headers[name][:2000]}" for name in _SHOWN_HEADERS if name in reply.headers)
        text = clipped(_body_of(reply).strip(), self._max_chars, "Ask for less, with the API's filters or pages.")
        return f"{status_of(reply)}{told}\n{text}".strip()


def configured(url: str, argument: str) -> tuple[str, tuple[NamedHost, ...]]:
    """A base URL that the application gave, with no slash at its end, and its host, which is thereby named."""
    from lockgate.isolation.http.transport import port_of

    try:
        parsed = checked_url(str(url))
    except HttpError as error:
        raise UsageError(f"{argument} cannot be used. {error}") from None
    if parsed.query or parsed.fragment:
        raise UsageError(f"{argument} cannot have a query or a fragment. Give a key as key=.")
    return str(parsed).rstrip("/"), (NamedHost(parsed.raw_host.decode().removesuffix("."), port_of(parsed)),)
