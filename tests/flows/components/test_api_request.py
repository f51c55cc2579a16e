import json
from urllib.parse import parse_qsl, urlsplit

import pytest

from lockgate import Edit
from lockgate.flows import InvalidFlow, NodeFailed
from lockgate.flows.standing import StandingGrants
from lockgate.testing import call
from lockgate.toolbox.web.endpoints import host_of as key_host

from support.flows import compiled, flow_of, host_of
from support.tool_nodes import approved, as_step, as_tool, calling, offered, problems

KEY = "shop-key-5d1e90c7"
JSON = {"Content-Type": "application/json"}


@pytest.fixture
def shop(internet):
    return internet.site("shop.test", {"/items": (200, JSON, '[{"id": 1}]'), "/plain": (200, {}, "Fine.")})


@pytest.fixture
def keyed(shop, journal):
    journal.vault.set("shop", KEY, tool=shop.url)
    return shop


def test_a_get_runs_unasked_and_text_in_its_query_stays_text(shop, drive):
    query = {"q": "a&b=c #é\r\n", "tag": ["x", 2], "new": True, "none": None}
    flow = as_step("api_request", "data", url=f"{shop.url}/items?v=1#top", query=query, headers={"accept": "a/b"})
    assert json.loads(drive(compiled(flow)).run().output) == {"rows": [{"id": 1}]}
    (sent,) = shop.received
    fields = [("v", "1"), ("q", query["q"]), ("tag", "x"), ("tag", "2"), ("new", "true")]
    assert (parse_qsl(urlsplit(sent.path).query), sent.headers["accept"]) == (fields, "a/b")


def test_an_answer_that_is_not_json_is_data_all_the_same(shop):
    run = compiled(as_step("api_request", "data", url=f"{shop.url}/plain")).run()
    assert json.loads(run.output) == {"text": "Fine."}


@pytest.mark.parametrize(("method", "effect"), [("POST", "send"), ("PATCH", "send"), ("DELETE", "irreversible")])
def test_a_change_asks_and_is_made_once_and_never_in_a_dry_run(keyed, drive, method, effect):
    flow = as_step("api_request", method=method, url=f"{keyed.url}/plain", query={"a": 1}, body={"b": "é"}, key="shop")
    dry = drive(compiled(flow)).run(dry_run=True)
    assert ([skipped.effect for skipped in dry.skipped], dry.outputs) == ([effect], {})
    run = drive(compiled(flow)).run()
    assert run.pending[0].preview == f"{method} {keyed.url}/plain?a=1\nAuthorization: the secret shop"
    assert keyed.received == []
    assert approved(drive(compiled(flow)), run).output == "Fine."
    (sent,) = keyed.received
    assert (sent.method, json.loads(sent.body), sent.headers["authorization"]) == (method, {"b": "é"}, f"Bearer {KEY}")


def test_a_body_goes_as_a_form_if_the_content_type_says_so(shop):
    headers = {"content-type": "application/x-www-form-urlencoded"}
    app = compiled(as_step("api_request", method="PUT", url=f"{shop.url}/plain", body={"a": "1&b=2"}, headers=headers))
    approved(app, app.run())
    assert (shop.received[0].body, shop.received[0].headers["content-type"]) == (b"a=1%26b%3D2", *headers.values())


def test_a_standing_grant_covers_an_open_body(keyed, journal):
    node = ("api_request", {"method": "POST", "url": f"{keyed.url}/plain", "key": "shop"})
    flow = flow_of("hook.data > n.body; n.text > out.input", hook="webhook", n=node, out="text_output")
    given = StandingGrants(journal).give("flow", flow, "n", host=host_of(), by=None, may_disclose=["hook"])
    assert compiled(flow).run(payload={"order": 7}, grants=given.grants).output == "Fine."
    assert json.loads(keyed.received[0].body) == {"order": 7}


def test_an_agent_chooses_only_what_is_not_typed_in(keyed, internet, drive):
    other = internet.site("other.test")
    flow = as_tool("api_request", method="POST", url=f"{keyed.url}/plain", key="shop", key_header="X-Api-Key")
    assert list(offered(flow)["n"]) == ["query", "body"]
    asks = call("n", url=other.url, body={"a": 1})
    assert approved(drive(calling(flow, asks)), drive(calling(flow, asks)).run("Go")).output == "200 OK\nFine."
    assert (keyed.received[0].headers["x-api-key"], other.received) == (KEY, [])


def test_only_the_operator_opens_an_internal_host(internet, monkeypatch):
    inside = internet.site("wiki.test", {"/": (200, {}, "Ours.")}, internal=True)
    app = compiled(as_step("api_request", url=inside.url))
    with pytest.raises(NodeFailed, match="not on the public internet"):
        app.run()
    monkeypatch.setenv("LOCKGATE_NETWORK_INTERNAL_HOSTS", inside.host)
    assert (app.run().output, len(inside.received)) == ("Ours.", 1)


def test_a_secret_goes_to_no_host_that_it_was_not_stored_for(keyed, internet, journal):
    other = internet.site("other.test")
    journal.vault.set("shop", KEY)
    journal.vault.set("shop", KEY, tool="n")
    with pytest.raises(InvalidFlow, match=f"lockgate secrets set shop --tool {other.url} "):
        compiled(as_step("api_request", url=other.url, key="shop")).run()
    assert other.received == []


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("HTTPS://Shop.Test:443/a?b", "shop.test"),
        ("https://shop.test:8443", "shop.test:8443"),
        ("http://shop.test/", "http://shop.test"),
    ],
)
def test_another_port_or_no_tls_counts_as_another_host(url, host):
    assert key_host(url) == host


def test_neither_a_redirect_nor_an_edit_takes_a_key_elsewhere(keyed, internet):
    other = internet.site("other.test", {"/": (200, {}, "Moved.")})
    keyed.pages["/old"] = (302, {"Location": other.url}, "")
    assert compiled(as_step("api_request", url=f"{keyed.url}/old", key="shop")).run().output == "Moved."
    app = compiled(as_step("api_request", method="POST", url=f"{keyed.url}/plain", key="shop"))
    run = app.run()
    with pytest.raises(NodeFailed, match="for no other host"):
        app.resume(run.thread, {run.pending[0].id: Edit({"url": other.url})})
    assert [KEY in str(sent.headers) for sent in other.received] == [False]


@pytest.mark.parametrize(
    ("values", "told"),
    [
        *(({"headers": {name: KEY}}, "Store") for name in ("Authorization", "cookie", "X-Api-Key", "apikey")),
        ({"headers": {"X-Pass": f"Bearer {KEY}"}}, "Store"),
        ({"headers": {"X-Note": "a\r\nX-Other: b"}}, "one line"),
        ({"headers": {"X-Note: a": "b"}}, "made of letters"),
        ({"headers": {"X-HTTP-Method-Override": "DELETE"}}, "what it does"),
        ({"headers": {"Host": "other.test"}}, "where a request goes"),
        ({"key_header": "Host"}, "where a request goes"),
        ({"body": {"a": 1}}, "A GET has no body"),
        ({"url": "shop.test/items", "key": "shop"}, "whole URL"),
        ({"url": "", "key": "shop"}, "Type the URL in"),
    ],
)
def test_the_check_names_what_is_wrong_and_repeats_no_credential(values, told):
    found = problems(as_tool("api_request", **{"url": "https://shop.test", **values}))
    assert (told in found, KEY in found) == (True, False)
