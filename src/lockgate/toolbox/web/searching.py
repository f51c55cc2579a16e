"""`search`: the web, through a provider that the application chose."""

from __future__ import annotations

import html
import json
import os
import re
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, Literal, NamedTuple
from urllib.parse import quote, urlencode

from lockgate.core.errors import ToolError, UsageError, did_you_mean
from lockgate.gate.secrets.injection import Secret
from lockgate.gate.tools import Tool
from lockgate.gate.traits import Traits
from lockgate.isolation.http import Guard, Reply, request
from lockgate.isolation.http.client import TIMEOUT
from lockgate.toolbox.caps import check_caps
from lockgate.toolbox.web.apis import configured
from lockgate.toolbox.web.keys import with_key
from lockgate.toolbox.web.pages import status_of

_MAX_QUERY, _MAX_RESULTS = 400, 10
_MAX_TITLE, _MAX_SNIPPET, _MAX_URL = 200, 600, 2_000
_EMPHASIS = re.compile(r"</?(?:b|strong|em|span)\b[^>]*>")


class _Query(NamedTuple):
    text: str
    most: int
    key: str
    engine: str


class _Request(NamedTuple):
    path: str
    fields: dict[str, Any]
    headers: dict[str, str] = {}  # noqa: RUF012
    method: str = "GET"


class _Provider(NamedTuple):
    """`read` gives each result's title, URL and snippet, from the answer and the provider's URL."""

    url: str | None
    key_variable: str | None
    ask: Callable[[_Query], _Request]
    read: Callable[[Any, str], list[tuple[Any, Any, Any]]]


def _fields(results: Any, *names: str) -> list[Any]:
    return [tuple(result.get(name) for name in names) for result in results]


def _read_searxng(found: Any, url: str) -> list[Any]:
    if not found["results"] and found.get("unresponsive_engines"):
        raise ToolError("Nothing was found, and some of SearXNG's engines did not answer. Try again later.")
    return _fields(found["results"], "title", "url", "content")


_PROVIDERS = {
    "brave": _Provider(
        "https://api.search.brave.com",
        "BRAVE_API_KEY",
        lambda q: _Request("/res/v1/web/search", {"q": q.text, "count": q.most}, {"X-Subscription-Token": q.key}),
        lambda found, _: _fields((found.get("web") or {}).get("results", ()), "title", "url", "description"),
    ),
    "google": _Provider(
        "https://www.googleapis.com",
        "GOOGLE_SEARCH_API_KEY",
        lambda q: _Request("/customsearch/v1", {"q": q.text, "num": q.most, "cx": q.engine}, {"X-Goog-Api-Key": q.key}),
        lambda found, _: _fields(found.get("items", ()), "title", "link", "snippet"),
    ),
    "tavily": _Provider(
        "https://api.tavily.com",
        "TAVILY_API_KEY",
        lambda q: _Request(
            "/search", {"query": q.text, "max_results": q.most}, {"Authorization": f"Bearer {q.key}"}, "POST"
        ),
        lambda found, _: _fields(found["results"], "title", "url", "content"),
    ),
    "searxng": _Provider(
        None,
        None,
        # To SearXNG, a word that starts with `!` picks another engine to send the query to.
        lambda q: _Request("/search", {"q": re.sub(r"(?<!\S)!+", "", q.text), "format": "json"}),
        _read_searxng,
    ),
    "wikipedia": _Provider(
        "https://en.wikipedia.org",
        None,
        lambda q: _Request("/w/rest.php/v1/search/page", {"q": q.text, "limit": q.most}),
        lambda found, url: [(p["title"], f"{url}/wiki/{quote(p['key'])}", p.get("excerpt")) for p in found["pages"]],
    ),
}


def search(
    provider: Literal["brave", "google", "tavily", "searxng", "wikipedia"],
    *,
    key: str | Secret | None = None,
    url: str | None = None,
    engine: str | None = None,
    results: int = 5,
    timeout: float = TIMEOUT,
    name: str = "search",
) -> Tool[..., Any]:
    """The tool `search(query)`. It runs unasked, like a model's call, so the provider sees whatever a query holds.

    Args:
        provider: SearXNG and Wikipedia need no key.
        key: The default is in `BRAVE_API_KEY`, `TAVILY_API_KEY` or `GOOGLE_SEARCH_API_KEY`, and goes to no other `url`.
        url: Where the provider is. SearXNG needs it, and it may be an internal one.
        engine: The id of a Google Programmable Search Engine.
        results: How many to give, up to 10.
    """
    check_caps(timeout=timeout)
    service, key = _checked(provider, key, url, engine, results)
    base, named = configured(url, "url") if url else (service.url or "", ())
    guard = Guard(named)

    async def search(query: str, key: str) -> str:
        if not (query := " ".join(query.split())) or len(query) > _MAX_QUERY:
            raise ToolError(f"A query is 1 to {_MAX_QUERY} characters. Give a few words.")
        path, fields, headers, method = service.ask(_Query(query, results, key.strip(), engine or ""))
        headers, body = {"Accept": "application/json", **headers}, None
        if method == "GET":
            path += f"?{urlencode(fields, errors='replace')}"
        else:
            headers["Content-Type"], body = "application/json", json.dumps(fields).encode()
        reply = await request(guard, method, base + path, headers=headers, body=body, redirects=0, timeout=timeout)
        return "\n\n".join(_results(provider, reply, base)[:results]) or "Nothing was found. Try other words."

    text = "Search Wikipedia." if provider == "wikipedia" else "Search the web."
    text += " It gives each result's title, URL and a snippet."
    fn, traits = with_key(search, key, provider), Traits(links="offered")
    return Tool(fn, name=name, description=text, effect="read", private=False, timeout=timeout + 5, traits=traits)


def _checked(
    provider: str, key: str | Secret | None, url: str | None, engine: str | None, results: int
) -> tuple[_Provider, str | Secret | None]:
    if not isinstance(provider, str) or (service := _PROVIDERS.get(provider)) is None:
        known = ", ".join(_PROVIDERS)
        raise UsageError(f"There is no search provider {provider!r}. Use {known}.{did_you_mean(provider, _PROVIDERS)}")
    if type(results) is not int or not 1 <= results <= _MAX_RESULTS:
        raise UsageError(f"results must be from 1 to {_MAX_RESULTS}, not {results!r}.")
    if not (url or service.url):
        raise UsageError("SearXNG runs on your own server. Give its address, as in url='http://localhost:8888'.")
    if provider == "google" and not engine:
        raise UsageError("Google needs the id of a Programmable Search Engine. Give it as engine=.")
    if service.key_variable and key is None and not (key := None if url else os.environ.get(service.key_variable)):
        fix = "Pass key=" if url else f"Set {service.key_variable}, or pass key="
        raise UsageError(f"Searching with {provider} needs a key. {fix}. search('wikipedia') needs none.")
    return service, key


def _results(provider: str, reply: Reply, base: str) -> list[str]:
    if reply.status != HTTPStatus.OK:
        advice = "Try again later." if reply.status == 429 or reply.status >= 500 else "Its key or settings are wrong."
        if (provider, reply.status) == ("searxng", HTTPStatus.FORBIDDEN):
            advice = "Its operator must add json to search.formats in its settings.yml."
        raise ToolError(f"The search provider {provider} answered {status_of(reply)}. {advice}")
    try:
        found = _PROVIDERS[provider].read(json.loads(reply.body), base)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise ToolError(f"The answer is not what {provider} sends. Its operator should check its url.") from None
    return [
        f"{_plain(title, _MAX_TITLE)}\n{url}\n{_plain(snippet, _MAX_SNIPPET)}".strip()
        for title, url, snippet in found
        if isinstance(url, str) and len(url) <= _MAX_URL and re.fullmatch(r"https?://\S+", url)
    ]


def _plain(text: object, limit: int) -> str:
    return " ".join(html.unescape(_EMPHASIS.sub("", str(text or "")[: 4 * limit])).split())[:limit]
