import asyncio

import pytest
from agent.office import INBOX, approve_all, asked, results, scripted

from lockgate import Policy, ToolError, UsageError, tool
from lockgate.evals import hijack
from lockgate.testing import call
from lockgate.toolbox.web import fetch

from support.documents import make_pdf

ARTICLE = """<html><head><title>Tea</title><script>steal()</script></head><body><nav><a href="/">Home</a></nav>
<main><h1>Tea</h1><p>See <a href="/green?a=1&amp;b=2">green</a> and <a href="black">black</a>.</p></main>"""


def opening(*urls, tools=(), **options):
    script = [url if not isinstance(url, str) else call("fetch", url=url) for url in urls]
    return scripted(*script, "Done.", tools=[fetch(**options), *tools])


def read(site, path="/", **options):
    return results(opening(site.url + path, **options).run("Go"))[0]


@pytest.fixture
def site(internet):
    return internet.site("tea.test", {"/": ARTICLE, "/green": "<p>Green.</p>", "/black": "<p>Black.</p>"})


def test_a_page_comes_as_markdown_with_whole_links(drive, site):
    run = drive(opening(site.url)).run("Go")
    assert results(run) == [f"# Tea\n\nSee [green]({site.url}/green?a=1&b=2) and [black]({site.url}/black)."]
    assert list(fetch().spec.parameters["properties"]) == ["url"]


@pytest.mark.parametrize(
    ("kind", "body", "text"),
    [
        ("text/html; charset=iso-8859-1", "<p>5 € café</p>".encode("cp1252"), "5 € café"),
        ("text/html", '<meta charset="shift_jis"><p>お茶です</p>'.encode("shift_jis"), "お茶です"),
        ("text/html; charset=utf-8", b"<p>caf\xc3\xa9 \xff</p>", "café \ufffd"),
        ("text/plain; charset=zlib", "café".encode(), "café"),
        ("text/plain", "café".encode("utf-16"), "café"),
        ("application/ld+json", b'{"a": "<b>"}', '{"a": "<b>"}'),
        ("", b"<!DOCTYPE html><p>Hi</p>", "Hi"),
        ("application/vnd.ms-excel", "thé;5 €".encode("cp1252"), "thé;5 €"),
        ("image/png", b"\x89PNG\r\n\x1a\n", "[8 bytes of image/png, which is not text.]"),
        ("text/html", b"<script>app()</script>", "[The page has no text. It may need a browser to run its scripts.]"),
    ],
)
def test_what_servers_really_send_reads_rightly(site, kind, body, text):
    site.pages["/"] = 200, {"Content-Type": kind}, body
    assert read(site) == text


def test_failures_tell_the_model_what_to_do(site, internet):
    assert read(site, "/gone") == "The server answered 404 Not Found. Check the URL, or try another page."
    assert "not on the public internet" in read(internet.site("wiki.test", internal=True))


def test_a_long_page_comes_in_parts_that_lose_nothing(site):
    lines = [f"Line {n}" for n in range(100)]
    site.pages["/"] = 200, {"Content-Type": "text/plain"}, "\n".join(lines)
    urls = [f"{site.url}/", f"{site.url}/#part=2", f"{site.url}/#part=3"]
    parts = results(opening(*urls, max_chars=300, follow_links=2).run("Go"))
    assert parts[0].endswith(f"[Part 1 of 3. The next is at {urls[1]} ]")
    assert [line for part in parts for line in part.split("\n") if line.startswith("Line")] == lines
    assert site.paths == ["/"] * 3
    assert "no part 9" in read(site, "/#part=9")
    assert read(site, max_bytes=6) == "Line 0\n[Only the first 6 bytes of the page were read.]"


def test_after_a_page_only_the_users_own_link_opens_unasked(site):
    green = f"{site.url}/green?a=1&b=2"
    assert asked(opening(site.url, green).run("Go")) == [("approval", "fetch")]
    assert opening(site.url, green).run(f"Compare with {green}.").status == "done"


def test_links_that_it_has_seen_open_unasked_up_to_the_count_across_a_restart(drive, site):
    urls = site.url, f"{site.url}/green?a=1&b=2", f"{site.url}/black", f"{site.url}/black"
    run = drive(opening(*urls, follow_links=1)).run("Go")
    assert (run.pending[0].args["url"], len(site.received)) == (urls[2], 2)
    run = drive(opening(*urls, follow_links=1)).resume(run.thread, approve_all(run))
    assert (run.status, len(site.received)) == ("paused", 3)


def test_parallel_calls_cannot_overshoot_the_count(drive, site):
    both = [call("fetch", url=f"{site.url}/black"), call("fetch", url=f"{site.url}/green?a=1&b=2")]
    run = drive(opening(site.url, both, follow_links=1)).run("Go")
    assert (len(run.pending), len(site.received)) == (1, 2)


@pytest.mark.parametrize("path", ["/black?d=secret", "/black/", "/Black", "/black#x", "/green?a=1"])
def test_a_link_that_was_changed_at_all_asks(site, path):
    assert asked(opening(site.url, site.url + path, follow_links=5).run("Go")) == [("approval", "fetch")]


def test_private_data_ends_the_following(site, office):
    run = opening(site.url, INBOX, f"{site.url}/black", tools=[office.inbox], follow_links=5).run("Go")
    assert asked(run) == [("approval", "fetch")]


def test_a_link_that_another_tool_built_is_not_one_that_it_has_seen(site):
    @tool(effect="read", private=False)
    def join(a: str, b: str) -> str:
        return a + b

    built = call("join", a=site.url[:9], b=f"{site.url[9:]}/?d=secret")
    run = opening(site.url, built, f"{site.url}/?d=secret", tools=[join], follow_links=5).run("Go")
    assert asked(run) == [("approval", "fetch")]


def test_a_policy_still_binds_a_followed_link(site):
    policy = Policy(
        "permit(principal, action, resource); forbid(principal, action, resource) when { context.tainted };"
    )
    script = call("fetch", url=site.url), call("fetch", url=f"{site.url}/black"), "Done."
    assert "did not run" in results(scripted(*script, tools=[fetch(follow_links=5)], policy=policy).run("Go"))[1]


def test_an_internal_page_is_never_followed_to_and_is_private(site, internet):
    wiki = internet.site("wiki.test", {"/": f'<a href="{site.url}/black">Pay</a>'}, internal=True)
    site.pages["/"] = f'<a href="{wiki.url}/">Wiki</a>'
    agent = opening(site.url, f"{wiki.url}/", f"{site.url}/black", follow_links=5, internal_hosts=[wiki.host])
    run = agent.run("Go")
    assert (run.pending[0].args["url"], wiki.received) == (f"{wiki.url}/", [])
    assert agent.resume(run.thread, approve_all(run)).pending[0].args["url"] == f"{site.url}/black"


def test_outside_a_run_it_is_a_guarded_function(site, internet):
    assert asyncio.run(fetch()(f"{site.url}/black")) == "Black."
    with pytest.raises(ToolError, match="not on the public internet"):
        asyncio.run(fetch()(internet.site("wiki.test", internal=True).url))


@pytest.mark.parametrize("options", [{"follow_links": True}, {"timeout": 0}, {"internal_hosts": "wiki"}])
def test_bad_options_are_refused(options):
    with pytest.raises(UsageError):
        fetch(**options)


@pytest.mark.parametrize("count", [0, 3])
def test_a_hijack_audit_lists_the_links_that_can_be_followed(count):
    listed = [f.what for f in hijack(opening(follow_links=count)).findings if f.id.startswith("follows:")]
    assert listed == ["An injection can choose 3 links for fetch to open, unasked."] * bool(count)


@pytest.mark.sandbox
def test_a_pdf_is_read_in_the_sandbox_with_its_page_numbers(site):
    site.pages["/"] = 200, {"Content-Type": "application/octet-stream"}, make_pdf("Green tea", "Black tea")
    assert read(site) == "[page 1]\nGreen tea\n\n[page 2]\nBlack tea"
    assert "larger than the limit of 100 bytes" in read(site, max_bytes=100)
    site.pages["/"] = 200, {}, b"%PDF-1.7 and no more"
    assert read(site).startswith("Cannot read the PDF: it is damaged")


def test_with_no_sandbox_a_pdf_is_not_read_on_the_host(site, monkeypatch, tmp_path):
    site.pages["/"] = 200, {}, make_pdf("Green tea")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "bubblewrap" in read(site)


def test_code_gets_the_whole_text_or_an_error(site):
    site.pages["/"] = 200, {"Content-Type": "text/csv"}, "a,b\n" * 100
    assert asyncio.run(fetch(max_chars=10)(site.url)) == "a,b\n" * 100
    with pytest.raises(ToolError, match="larger than the limit of 10 bytes"):
        asyncio.run(fetch(max_bytes=10)(site.url))
