import pytest

from lockgate import Untrusted
from lockgate.flows import NodeFailed
from lockgate.flows.components.web import urls_in
from lockgate.testing import call

from support.flows import compiled
from support.tool_nodes import approved, as_step, as_tool, calling, offered, problems


@pytest.fixture
def site(internet):
    return internet.site("tea.test", {"/a": '<p>Green. <a href="/b">More</a></p>', "/b": "<p>Black.</p>"})


@pytest.mark.parametrize(
    ("text", "urls"),
    [
        ("\ufeffhttps://a.test/Inc.\r\n\r\n  b.test/x?y=1 \r\n", ["https://a.test/Inc.", "https://b.test/x?y=1"]),
        ("Sum up https://a.test/1, and [this](http://b.test/2).", ["https://a.test/1", "http://b.test/2"]),
        ("https://a.test\nhttps://a.test\nThanks.", ["https://a.test"]),
    ],
)
def test_urls_are_taken_from_lines_and_from_prose(text, urls):
    assert urls_in(text) == urls


def test_the_first_page_does_not_make_the_second_ask(site, drive):
    run = drive(compiled(as_step("url", "table", url=f"{site.url}/a\n{site.url}/b"))).run()
    assert run.output.splitlines()[2:] == [
        f"| {site.url}/a | Green. [More]({site.url}/b) |",
        f"| {site.url}/b | Black. |",
    ]


def test_the_links_in_a_users_message_are_read_even_on_a_tainted_thread(site):
    app = compiled(as_step("url", "text", "url"))
    app.run(f"Summarise {site.url}/a, please", thread="t")
    assert app.run(f"And {site.url}/b?", thread="t").output == "Black."


def test_links_in_untrusted_text_each_ask_and_are_fetched_once(site, drive):
    flow = as_step("url", "text", "url")
    run = drive(compiled(flow)).run(Untrusted(f"{site.url}/a and {site.url}/b"))
    assert (len(run.pending), site.paths) == (2, [])
    assert approved(drive(compiled(flow)), run).output.endswith("\n\nBlack.")
    assert sorted(site.paths) == ["/a", "/b"]


def test_a_dry_run_fetches_nothing(site):
    run = compiled(as_step("url", url=f"{site.url}/a\n{site.url}/b")).run(dry_run=True)
    assert (len(run.skipped), run.outputs, site.paths) == (2, {}, [])


def test_a_page_that_fails_is_named(site):
    with pytest.raises(NodeFailed, match=r"^n: Cannot read \S+/gone\. The server answered 404"):
        compiled(as_step("url", url=f"{site.url}/a\n{site.url}/gone")).run()


def test_an_internal_host_is_out_of_reach(internet):
    inside = internet.site("wiki.test", {"/": "Ours."}, internal=True)
    with pytest.raises(NodeFailed, match="not on the public internet"):
        compiled(as_step("url", url=inside.url)).run()
    assert inside.received == []


@pytest.mark.parametrize(("follow_links", "status"), [(0, "paused"), (1, "done")])
def test_an_agent_follows_links_only_as_far_as_it_may(site, drive, follow_links, status):
    flow = as_tool("url", url="", follow_links=follow_links)
    app = calling(flow, call("n", url=f"{site.url}/a"), call("n", url=f"{site.url}/b"))
    assert drive(app).run("Go").status == status


def test_an_agent_chooses_only_among_the_typed_urls(site):
    one, two = as_tool("url", url=f"{site.url}/b\n"), as_tool("url", url=f"{site.url}/a\n{site.url}/b")
    assert offered(one) == {"n": {}}
    assert calling(one, call("n", url=f"{site.url}/a")).run("Go").output == "Black."
    assert calling(two, call("n", url=f"{site.url}/b")).run("Go").output == "Black."
    assert "invalid" in calling(two, call("n", url=f"{site.url}/c")).run("Go").output
    assert site.paths == ["/b", "/b"]


@pytest.mark.parametrize("place", [as_step, as_tool])
@pytest.mark.parametrize(
    ("url", "told"),
    [
        ("file:///notes.txt", "no URL in it"),
        ("https://a.test:port", "not a valid URL"),
        ("\n".join(f"https://a.test/{n}" for n in range(101)), "more than 100 URLs"),
    ],
    ids=["file", "port", "many"],
)
def test_a_typed_url_that_cannot_be_read_fails_the_check(place, url, told):
    compiled(flow := place("url", url=url))
    assert told in problems(flow)
