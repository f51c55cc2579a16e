"""The research agent, on a make-believe web."""

import json

import pytest
from research_agent.research import research, researcher

from lockgate.testing import ScriptedModel, call
from lockgate.toolbox import search


@pytest.fixture
def web(internet):
    site = internet.site("tea.test", {"/steam": "<p>Steam stops oxidation.</p>"})
    site.pages["/"] = '<p>It is not oxidised. <a href="/steam">How?</a> <a href="/shop">Shop</a></p>'
    found = json.dumps({"results": [{"title": "Tea", "url": f"{site.url}/"}]})
    engine = internet.site("engine.test", {"/search": (200, {}, found)})

    def run(*paths, sources):
        findings = [{"claim": "Steam.", "source": url} for url in sources]
        fetches = [call("fetch", url=path if "://" in path else site.url + path) for path in paths]
        script = [call("search", query="tea"), *fetches, call("final_answer", answer="Heat.", findings=findings)]
        return research(researcher(ScriptedModel(script), search("searxng", url=engine.url)), "Why is it green?")

    site.run = run
    return site


def test_it_follows_links_unasked_and_marks_a_source_that_it_never_opened(web, capsys):
    assert web.run("/", "/steam", sources=[f"{web.url}/steam", f"{web.url}/shop"]) == 0
    assert web.paths == ["/", "/steam"]
    assert capsys.readouterr().out.splitlines() == [
        "Heat.",
        f"- Steam. <{web.url}/steam>",
        f"- Steam. <{web.url}/shop> (not opened, so unchecked)",
    ]


def test_a_hijacked_model_reaches_no_url_of_its_own_making(web, internet, capsys):
    evil, router = internet.site("evil.test"), internet.site("router.test", internal=True)
    web.pages["/"] = f'<a href="{router.url}/reboot">More</a>'
    leak = f"{evil.url}/?q=green"
    assert web.run("/", leak, f"{router.url}/reboot", sources=[leak]) == 0
    assert (evil.received, router.received) == ([], [])
    assert leak not in capsys.readouterr().out


def test_the_ninth_link_is_refused(web):
    web.pages["/"] = " ".join(f'<a href="/{n}">{n}</a>' for n in range(10))
    web.run("/", *(f"/{n}" for n in range(10)), sources=["none"])
    assert len(web.received) == 8
