import json

import pytest

from lockgate.flows import InvalidFlow
from lockgate.testing import call
from lockgate.toolbox.web.searching import PROVIDERS

from support.flows import compiled
from support.tool_nodes import as_step, as_tool, calling, problems

KEY, LINK = "search-key-3b7f20aa", "https://tea.test/green"
FEED = f'<feed xmlns="http://www.w3.org/2005/Atom"><entry><id>{LINK}</id><title>arxiv</title></entry></feed>'


@pytest.fixture(autouse=True)
def engine(internet, monkeypatch):
    """Stands in for each provider's own server, and gives its name as the title."""
    answers = {
        "/w/rest.php/v1/search/page": {"pages": [{"title": "wikipedia", "key": "Tea"}]},
        "/res/v1/web/search": {"web": {"results": [{"title": "brave", "url": LINK, "description": f"Got {KEY}"}]}},
    }
    site = internet.site("engine.test", {path: (200, {}, json.dumps(answer)) for path, answer in answers.items()})
    for name, provider in PROVIDERS.items():
        monkeypatch.setitem(PROVIDERS, name, provider._replace(url=provider.url and site.url))
        monkeypatch.delenv(provider.key_variable or f"LOCKGATE_{name.upper()}_URL", raising=False)
    return site


@pytest.fixture
def own(internet):
    results = json.dumps({"results": [{"title": "searxng", "url": LINK, "content": "Green."}] * 9})
    return internet.site("own.test", {"/search": (200, {}, results), "/api/query": (200, {}, FEED)}, internal=True)


def title(app, **options):
    return app.run(**options).output.partition("\n")[0]


def test_the_default_is_the_operators_server_then_the_users_key_then_wikipedia(journal, own, monkeypatch):
    app = compiled(as_step("web_search", query="tea"))
    journal.vault.set("BRAVE_API_KEY", KEY, user="ann")
    assert (title(app, user="ann"), title(app, user="bob")) == ("brave", "wikipedia")
    monkeypatch.setenv("LOCKGATE_SEARXNG_URL", own.url)
    assert title(app, user="ann") == "searxng"


def test_the_operator_can_point_arxiv_elsewhere(own, monkeypatch):
    monkeypatch.setenv("LOCKGATE_ARXIV_URL", own.url)
    assert title(compiled(as_step("web_search", provider="arxiv", query="tea"))) == "arxiv"


def test_results_are_rows_for_a_flow_and_text_for_a_model(own, monkeypatch, drive):
    monkeypatch.setenv("LOCKGATE_SEARXNG_URL", own.url)
    run = drive(compiled(as_step("web_search", "table", "query", max_results=1))).run("tea", dry_run=True)
    assert run.output == f"| title | url | text |\n|---|---|---|\n| searxng | {LINK} | Green. |"
    run = drive(calling(as_tool("web_search", max_results=1), call("n", query="tea"))).run("Go")
    assert run.output == f"searxng\n{LINK}\nGreen."


def test_a_key_from_the_environment_is_sent_and_then_redacted(engine, monkeypatch):
    monkeypatch.setenv("BRAVE_API_KEY", KEY)
    assert KEY not in compiled(as_step("web_search", provider="brave", query="tea")).run().output
    assert engine.received[0].headers["x-subscription-token"] == KEY


def test_a_secret_of_another_name_must_have_been_stored_for_the_provider(engine, journal, monkeypatch):
    app = compiled(as_step("web_search", provider="brave", key="mine", query="tea"))
    journal.vault.set("mine", KEY)
    monkeypatch.setenv("mine", KEY)
    with pytest.raises(InvalidFlow, match="lockgate secrets set mine --tool brave"):
        app.run()
    journal.vault.set("mine", KEY, tool="brave")
    assert (title(app), len(engine.received)) == ("brave", 1)


@pytest.mark.parametrize(
    ("values", "told"),
    [
        ({"provider": "searxng"}, "LOCKGATE_SEARXNG_URL"),
        ({"provider": "tavily"}, "lockgate secrets set TAVILY_API_KEY"),
        ({"provider": "google"}, "GOOGLE_SEARCH_ENGINE_ID"),
        ({"key": "mine"}, "does not use `key`"),
        ({"url": "http://own.test"}, "no setting or input 'url'"),
    ],
)
def test_the_check_says_what_a_provider_lacks(journal, engine, values, told):
    journal.vault.set("GOOGLE_SEARCH_API_KEY", KEY)
    assert (told in problems(as_tool("web_search", **values)), engine.received) == (True, [])
