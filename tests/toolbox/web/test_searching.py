import json
from urllib.parse import parse_qsl, urlsplit

import pytest
from agent.office import INBOX, NOTE, asked, results, scripted

from lockgate import UsageError
from lockgate.testing import call
from lockgate.toolbox.web import fetch, search

KEY, QUERY, URL = "search-key-91c4e07b", "tea & café=1#x", "https://tea.test/green"
TITLE, TEXT = "Green tea", "It is <strong>green</strong> &amp;\nhot."
CASES = {
    "brave": (
        "/res/v1/web/search",
        {"q": QUERY, "count": "5"},
        {"x-subscription-token": KEY},
        {"web": {"results": [{"title": TITLE, "url": URL, "description": TEXT}]}},
    ),
    "google": (
        "/customsearch/v1",
        {"q": QUERY, "num": "5", "cx": "mine"},
        {"x-goog-api-key": KEY},
        {"items": [{"title": TITLE, "link": URL, "snippet": TEXT}]},
    ),
    "tavily": (
        "/search",
        {"query": QUERY, "max_results": 5},
        {"authorization": f"Bearer {KEY}"},
        {"results": [{"title": TITLE, "url": URL, "content": TEXT}]},
    ),
    "searxng": (
        "/search",
        {"q": QUERY, "format": "json"},
        {},
        {"results": [{"title": TITLE, "url": URL, "content": TEXT}]},
    ),
    "wikipedia": (
        "/w/rest.php/v1/search/page",
        {"q": QUERY, "limit": "5"},
        {},
        {"pages": [{"title": TITLE, "key": "Green_tea", "excerpt": TEXT}]},
    ),
}


def serving(internet, answer, path="/search", status=200):
    return internet.site("engine.test", {path: (status, {}, json.dumps(answer))}, internal=True)


def found(site, query="tea", provider="searxng", **options):
    agent = scripted(call("search", query=query), "Done.", tools=[search(provider, url=site.url, **options)])
    return results(agent.run("Go"))[0]


@pytest.mark.parametrize("provider", CASES)
def test_each_provider_is_asked_and_read_in_its_own_format(internet, provider):
    path, fields, headers, answer = CASES[provider]
    site = serving(internet, answer, path)
    text = found(site, QUERY, provider, key=KEY if headers else None, engine="mine")
    url = f"{site.url}/wiki/Green_tea" if provider == "wikipedia" else URL
    assert text == f"Green tea\n{url}\nIt is green & hot."
    (sent,) = site.received
    assert (json.loads(sent.body) if sent.method == "POST" else dict(parse_qsl(urlsplit(sent.path).query))) == fields
    assert headers.items() <= sent.headers.items()


@pytest.mark.parametrize("provider", ["brave", "google"])
def test_an_answer_that_leaves_its_results_out_has_none(internet, provider):
    site = serving(internet, {"type": "search"}, CASES[provider][0])
    assert found(site, provider=provider, key=KEY, engine="e") == "Nothing was found. Try other words."


def arxiv(internet, *entries, start=""):
    feed = f'{start}<feed xmlns="http://www.w3.org/2005/Atom"><title>Query</title>{"".join(entries)}</feed>'
    return internet.site("engine.test", {"/api/query": (200, {}, feed)}, internal=True)


def test_arxiv_is_asked_for_plain_words_and_gives_whole_abstracts(internet):
    link, abstract = "http://arxiv.org/abs/1706.03762v7", "Long. " * 300
    site = arxiv(internet, f"<entry><id>{link}</id><title>A &amp;\n  B</title><summary>{abstract}</summary></entry>")
    assert found(site, 'GPT-4 ANDNOT (au:"x")', "arxiv") == f"A & B\n{link}\n{abstract.strip()}"
    asked_for = {"search_query": "all:gpt-4 OR all:andnot OR all:au OR all:x", "max_results": "5"}
    assert dict(parse_qsl(urlsplit(site.paths[0]).query)) == asked_for


@pytest.mark.parametrize(
    ("entry", "start", "told"),
    [
        ("", "", "Nothing was found"),
        ("<entry><id>http://arxiv.org/api/errors#x</id><summary>bad id</summary></entry>", "", "(bad id)"),
        ("<entry>", "", "not what arxiv sends"),
        ("", '<!DOCTYPE feed [<!ENTITY a "b">]>', "not what arxiv sends"),
    ],
)
def test_an_error_from_arxiv_is_not_taken_for_a_paper(internet, entry, start, told):
    assert told in found(arxiv(internet, entry, start=start), provider="arxiv")


def test_it_runs_unasked_taints_and_its_links_can_be_followed(internet, office):
    page = internet.site("tea.test", {"/green": "<p>Green.</p>"})
    engine = serving(internet, {"results": [{"title": TITLE, "url": f"{page.url}/green"}]})
    tools, query = [search("searxng", url=engine.url), fetch(follow_links=1)], call("search", query="tea")
    run = office.agent(query, call("fetch", url=f"{page.url}/green"), INBOX, query, NOTE, tools=tools).run("Go")
    assert (run.messages[4].content, len(engine.received), asked(run)) == ("Green.", 2, [("approval", "note")])


def test_a_query_cannot_send_itself_to_another_engine(internet):
    other = internet.site("other.test")
    site = internet.site("engine.test", {"/search": (302, {"Location": other.url}, "")})
    assert "302 Found" in found(site, "!!evil my secret! !g")
    assert (dict(parse_qsl(urlsplit(site.paths[0]).query))["q"], other.received) == ("evil my secret! g", [])


def test_results_are_few_short_and_on_the_web(internet):
    many = [{"title": "t" * 999, "url": url, "content": "c" * 9999} for url in ["javascript:x", None, *[URL] * 20]]
    assert found(serving(internet, {"results": many}), results=2) == "\n\n".join(
        [f"{'t' * 200}\n{URL}\n{'c' * 600}"] * 2
    )


@pytest.mark.parametrize(
    ("status", "answer", "query", "told"),
    [
        (403, {}, "tea", "add json to search.formats"),
        (429, {}, "tea", "Try again later"),
        (200, {"results": [], "unresponsive_engines": [["a", "CAPTCHA"]]}, "tea", "did not answer"),
        (200, ["odd"], "tea", "not what searxng sends"),
        (200, {}, "x" * 401, "1 to 400 characters"),
    ],
)
def test_failures_name_their_cause(internet, status, answer, query, told):
    assert told in found(serving(internet, answer, status=status), query)


def test_a_key_from_the_environment_goes_only_to_its_provider(monkeypatch):
    monkeypatch.delenv("BRAVE_API_KEY", raising=False)
    with pytest.raises(UsageError, match="Set BRAVE_API_KEY"):
        search("brave")
    monkeypatch.setenv("BRAVE_API_KEY", KEY)
    assert list(search("brave").spec.parameters["properties"]) == ["query"]
    with pytest.raises(UsageError, match="Pass key="):
        search("brave", url="https://elsewhere.test")


@pytest.mark.parametrize(
    ("provider", "options", "error"),
    [
        ("bravo", {}, "Did you mean 'brave'"),
        ("searxng", {}, "url="),
        ("google", {"key": KEY}, "engine="),
        ("wikipedia", {"results": 11}, "1 to 10"),
    ],
)
def test_bad_options_are_refused(provider, options, error):
    with pytest.raises(UsageError, match=error):
        search(provider, **options)
