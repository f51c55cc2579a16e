"""`search`: the web, through a provider that the application chose."""

from __future__ import annotations

import html
import json
import os
import re
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any, Literal, NamedTuple, TypeAlias
from urllib.parse import quote, urlencode

from lockgate.core.errors import ToolError, UsageError, did_you_mean
from lockgate.gate.secrets.injection import Secret
from lockgate.gate.tools import Tool
from lockgate.gate.traits import Traits, Views
from lockgate.isolation.http import Guard, Reply, request
from lockgate.isolation.http.client import TIMEOUT
from lockgate.toolbox.caps import check_caps
from lockgate.toolbox.web.apis import configured
from lockgate.toolbox.web.contents import status_of
from lockgate.toolbox.web.keys import with_key

ProviderName: TypeAlias = Literal["wikipedia", "arxiv", "searxng", "brave", "tavily", "google"]
Results: TypeAlias = list[dict[str, str]]
"""Each has a `title`, a `url` and a `text`."""

MAX_RESULTS = 10

_MAX_QUERY, _MAX_TITLE, _MAX_URL = 400, 200, 2_000
_ATOM = "{http://www.w3.org/2005/Atom}"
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
    """`read` gives each result's title, URL and snippet, from the parsed answer and the provider's URL."""

    url: str | None
    key_variable: str | None
    ask: Callable[[_Query], _Request]
    read: Callable[[Any, str], list[tuple[Any, Any, Any]]]
    parse: Callable[[bytes], Any] = json.loads
    snippet_chars: int = 600
    searches: str = "the web"


def _fields(results: Any, *names: str) -> list[Any]:
    return [tuple(result.get(name) for name in names) for result in results]


def _read_searxng(found: Any, url: str) -> list[Any]:
    if not found["results"] and found.get("unresponsive_engines"):
        raise ToolError("Nothing was found, and some of SearXNG's engines did not answer. Try again later.")
    return _fields(found["results"], "title", "url", "content")


def _ask_arxiv(query: _Query) -> _Request:
    """Each word is a term of its own, so that none is taken for an operator. The best matches come first."""
    if not (words := re.findall(r"\w+(?:[-.]\w+)*", query.text.lower())):
        raise ToolError("The query has no word in it. Give a few words.")
    terms = " OR ".join(f"all:{word}" for word in words)
    return _Request(
        "/api/query", {"search_query": terms, "max_results": query.most}, {"Accept": "application/atom+xml"}
    )


def _parse_atom(body: bytes) -> Any:
    from xml.etree import ElementTree

    if "<!DOCTYPE" in (text := body.decode("utf-8-sig")):  # Its entities could swell without bound.
        raise ValueError("it has a DTD")
    if (feed := ElementTree.fromstring(text)).tag != f"{_ATOM}feed":
        raise ValueError("it is no feed")
    return feed


def _read_arxiv(feed: Any, url: str) -> list[Any]:
    entries = feed.findall(f"{_ATOM}entry")
    papers = [[entry.findtext(_ATOM + tag, "").strip() for tag in ("title", "id", "summary")] for entry in entries]
    for _, _, why in (paper for paper in papers if "/api/errors" in paper[1]):
        raise ToolError(f"arXiv refused the query ({_plain(why, _MAX_TITLE)}). Try other words.")
    return papers


PROVIDERS = {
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
        searches="Wikipedia",
    ),
    "arxiv": _Provider("https://export.arxiv.org", None, _ask_arxiv, _read_arxiv, _parse_atom, 2_000, "arXiv's papers"),
}


def search(
    provider: ProviderName,
    *,
    key: str | Secret | None = None,
    url: str | None = None,
    engine: str | None = None,
    results: int = 5,
    timeout: float = TIMEOUT,
    name: str = "search",
) -> Tool[..., Any]:
    """Makes the tool `search(query)`, which searches the web through one provider.

    It runs unasked, like a model's call, so the provider sees whatever a query holds.
    A model reads the results as text. Code that calls the tool gets dicts with `title`, `url` and `text`.

    Args:
        provider: Wikipedia, arXiv and SearXNG need no key.
        key: The default is in `BRAVE_API_KEY`, `TAVILY_API_KEY` or `GOOGLE_SEARCH_API_KEY`, and goes to no other `url`.
        url: Where the provider is. SearXNG needs it, and it may be an internal one.
        engine: The id of a Google Programmable Search Engine.
        results: How many to give, up to 10.
    """
    searcher = Searcher(provider, url, engine, results, timeout)
    variable = PROVIDERS[provider].key_variable
    if variable and key is None and not (key := None if url else os.environ.get(variable)):
        fix = "Pass key=" if url else f"Set {variable}, or pass key="
        raise UsageError(f"Searching with {provider} needs a key. {fix}. search('wikipedia') needs none.")

    async def search(query: str, key: str) -> Results:
        return await searcher.find(query, key)

    return search_tool(with_key(search, key, provider), name, PROVIDERS[provider].searches, timeout)


def search_tool(
    find: Callable[..., Awaitable[Results]], name: str, searches: str, timeout: float = TIMEOUT
) -> Tool[..., Any]:
    """The tool for a function of a `query`. `searches` tells the model what it looks in."""

    async def for_model(**arguments: Any) -> str:
        return listed(await find(**arguments)) or "Nothing was found. Try other words."

    text = f"Search {searches}. It gives each result's title, URL and a snippet."
    traits, views = Traits(links="offered"), Views(for_model=for_model)
    options: dict[str, Any] = {"effect": "read", "private": False, "timeout": timeout + 5}
    return Tool(find, name=name, description=text, traits=traits, views=views, **options)


def listed(results: Results) -> str:
    """Results as text, a paragraph each."""
    return "\n\n".join("\n".join(result.values()).strip() for result in results)


class Searcher:
    """A provider as it is set up, less its key. The arguments are those of `search`."""

    def __init__(
        self, provider: str, url: str | None, engine: str | None, results: int, timeout: float = TIMEOUT
    ) -> None:
        check_caps(timeout=timeout)
        if not isinstance(provider, str) or (service := PROVIDERS.get(provider)) is None:
            hint = did_you_mean(provider, PROVIDERS)
            raise UsageError(f"There is no search provider {provider!r}. Use {', '.join(PROVIDERS)}.{hint}")
        if type(results) is not int or not 1 <= results <= MAX_RESULTS:
            raise UsageError(f"results must be from 1 to {MAX_RESULTS}, not {results!r}.")
        if not (url or service.url):
            raise UsageError("SearXNG runs on your own server. Give its address, as in url='http://localhost:8888'.")
        if provider == "google" and not engine:
            raise UsageError("Google needs the id of a Programmable Search Engine. Give it as engine=.")
        self._base, named = configured(url, "url") if url else (service.url or "", ())
        self._name, self._service, self._guard = provider, service, Guard(named)
        self._engine, self._most, self._timeout = engine or "", results, timeout

    async def find(self, query: str, key: str) -> Results:
        """Make one search."""
        if not (query := " ".join(query.split())) or len(query) > _MAX_QUERY:
            raise ToolError(f"A query is 1 to {_MAX_QUERY} characters. Give a few words.")
        path, fields, headers, method = self._service.ask(_Query(query, self._most, key.strip(), self._engine))
        url, headers, body = self._base + path, {"Accept": "application/json", **headers}, None
        if method == "GET":
            url += f"?{urlencode(fields, errors='replace')}"
        else:
            headers["Content-Type"], body = "application/json", json.dumps(fields).encode()
        reply = await request(self._guard, method, url, headers=headers, body=body, redirects=0, timeout=self._timeout)
        return [
            {"title": _plain(title, _MAX_TITLE), "url": link, "text": _plain(snippet, self._service.snippet_chars)}
            for title, link, snippet in self._read(reply)
            if isinstance(link, str) and len(link) <= _MAX_URL and re.fullmatch(r"https?://\S+", link)
        ][: self._most]

    def _read(self, reply: Reply) -> list[tuple[Any, Any, Any]]:
        if reply.status != HTTPStatus.OK:
            is_passing = reply.status == 429 or reply.status >= 500
            advice = "Try again later." if is_passing else "Its key or settings are wrong."
            if (self._name, reply.status) == ("searxng", HTTPStatus.FORBIDDEN):
                advice = "Its operator must add json to search.formats in its settings.yml."
            raise ToolError(f"The search provider {self._name} answered {status_of(reply)}. {advice}")
        try:
            return self._service.read(self._service.parse(reply.body), self._base)
        except (ValueError, SyntaxError, LookupError, TypeError, AttributeError, RecursionError):
            raise ToolError(f"The answer is not what {self._name} sends. Its operator should check its url.") from None


def _plain(text: object, limit: int) -> str:
    return " ".join(html.unescape(_EMPHASIS.sub("", str(text or "")[: 4 * limit])).split())[:limit]
