import json

import pytest
from agent.office import approve_all, asked, results, scripted

from lockgate import Grant, Host, Secret, UsageError
from lockgate.testing import call
from lockgate.toolbox import api, python

KEY = "shop-key-3f9a1c77d2"
ALL = ["GET", "POST", "PATCH", "DELETE"]


@pytest.fixture
def shop(internet):
    return internet.site("shop.test", {"/v1/orders": (200, {"Content-Type": "application/json"}, '["A1"]')})


def calling(shop, *script, **options):
    return scripted(*script, "Done.", tools=api(f"{shop.url}/v1/", **options))


def test_each_method_has_its_effect_and_only_get_is_on_by_default():
    def declared(**options):
        return {t.name: (t.effect, list(t.spec.parameters["properties"])) for t in api("https://a.test", **options)}

    assert declared() == {"api_get": ("fetch", ["url"])}
    assert declared(methods=ALL, effect="send", key=Secret("shop")) == {
        "api_get": ("fetch", ["url"]),
        "api_send": ("send", ["method", "url", "body"]),
        "api_delete": ("irreversible", ["url"]),
    }
    assert declared(methods="post")["api_send"][0] == "irreversible"


def test_approvers_that_can_be_read_only_once_hold_for_every_tool_that_acts():
    tools = api("https://a.test", methods=["POST", "DELETE"], approvers=iter(["role:staff"]))
    assert [list(tool.approvers) for tool in tools] == [["role:staff"]] * 2


def test_a_get_carries_the_vaults_key_which_the_model_never_sees(drive, shop, journal):
    journal.vault.set("shop", KEY, tool="api_get")
    shop.pages["/v1/me"] = 200, {"Content-Type": "text/plain"}, f"Your key is {KEY}"
    run = drive(calling(shop, call("api_get", url="me?x=1"), key=Secret("shop"))).run("Go")
    assert (shop.paths, shop.received[0].headers["authorization"]) == (["/v1/me?x=1"], f"Bearer {KEY}")
    assert results(run) == ["200 OK\nYour key is [REDACTED:shop]"]


def test_a_post_waits_for_approval_and_is_sent_once_as_shown(drive, shop):
    post = call("api_send", method="POST", url="/orders", body={"item": "té"})
    agent = drive(calling(shop, post, methods=ALL, key=KEY, key_header="X-Api-Key"))
    run = agent.run("Go")
    assert (run.pending[0].preview, shop.received) == (f"To {shop.url}/v1/orders", [])
    assert results(agent.resume(run.thread, approve_all(run))) == ['200 OK\n["A1"]']
    (sent,) = shop.received
    assert (sent.method, json.loads(sent.body), sent.headers["x-api-key"]) == ("POST", {"item": "té"}, KEY)
    assert len(sent.headers["idempotency-key"]) == 32


def test_a_method_that_was_not_listed_is_refused(shop):
    run = calling(shop, call("api_send", method="PUT", url="orders"), methods=ALL).run("Go")
    assert ("are invalid" in results(run)[0], shop.received) == (True, [])


@pytest.mark.parametrize("answer", [lambda handler: None, (504, {}, "")])
def test_a_post_whose_answer_is_lost_has_an_unknown_outcome(shop, answer):
    shop.pages["/v1/orders"] = answer
    agent = calling(shop, call("api_send", method="POST", url="orders"), methods=ALL)
    run = agent.run("Go")
    assert (asked(agent.resume(run.thread, approve_all(run))), len(shop.received)) == (
        [("unknown_outcome", "api_send")],
        1,
    )


@pytest.mark.parametrize(
    "url",
    [
        "../admin",
        "a/../../admin",
        "%2e%2e/admin",
        "%252e%252e/x",
        "..;/admin",
        "..\\admin",
        "..%2fadmin",
        "{}/v10",
        "{}/",
        "http://evil.test/v1/",
    ],
)
def test_no_request_leaves_the_base(shop, internet, url):
    run = calling(shop, call("api_get", url=url.format(shop.url)), key=KEY).run("Go")
    assert ("must be under" in results(run)[0], internet.dialled) == (True, [])


def test_a_redirect_to_another_host_gets_no_key(shop, internet):
    files = internet.site("files.test", {"/": "The file"})
    shop.pages["/v1/file"] = 302, {"Location": files.url}, ""
    run = calling(shop, call("api_get", url="file"), key=KEY, headers={"X-Tenant": "7"}).run("Go")
    assert results(run) == ["200 OK\nThe file"]
    assert files.received[0].headers.keys().isdisjoint({"authorization", "x-tenant"})


def test_an_error_status_is_a_failure_with_the_body_and_long_ones_are_cut(shop):
    shop.pages["/v1/orders"] = 422, {"Content-Type": "text/plain"}, "limit must be a number" + "!" * 100
    message = calling(shop, call("api_get", url="orders"), max_chars=22).run("Go").messages[2]
    assert message.error
    assert message.content.split("\n")[1:] == [
        "limit must be a number",
        "[Cut off after 22 of 122 characters. Ask for less, with the API's filters or pages.]",
    ]


def test_the_base_may_be_internal_but_opens_nothing_else(internet):
    inside, other = (internet.site(name, {"/v1/a": "Hi"}, internal=True) for name in ("erp.test", "hr.test"))
    inside.pages["/v1/b"] = 302, {"Location": f"{other.url}/v1/a"}, ""
    run = calling(inside, [call("api_get", url="a"), call("api_get", url="b")]).run("Go")
    assert (results(run)[0], other.received) == ("200 OK\nHi", [])


def test_a_grant_can_bound_its_host(shop):
    get = call("api_get", url=f"{shop.url}/v1/orders")
    grants = [Grant("api_get", {"url": Host(shop.host)}, may_disclose="api_get")]
    run = scripted(get, get, get, tools=api(), grants=grants).run("Go")
    assert (asked(run), len(shop.received)) == ([("approval", "api_get")], 2)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"key": KEY}, "Give api\\(\\) a base_url"),
        ({"base_url": "shop.test"}, "whole URL"),
        ({"base_url": "https://a.test?key=1"}, "cannot have a query"),
        ({"base_url": "https://a.test", "key": "a\nb"}, "line of ASCII"),
        ({"methods": ["TRACE"]}, "methods takes"),
        ({"effect": "write"}, "'send' or 'irreversible'"),
    ],
)
def test_bad_options_are_refused(options, error):
    with pytest.raises(UsageError, match=error):
        api(**options)


def test_a_post_that_was_taken_has_happened_even_if_its_answer_cannot_be_read(shop):
    shop.pages["/v1/orders"] = 201, {"Content-Encoding": "gzip"}, "not gzip"
    agent = calling(shop, call("api_send", method="POST", url="orders"), methods=ALL)
    run = agent.run("Go")
    assert results(agent.resume(run.thread, approve_all(run))) == ["201 Created\n[The rest was not read.]"]
    assert [action.tool for action in agent.actions(run.thread)] == ["api_send"]


def test_a_redirect_to_the_rest_of_its_host_is_not_followed(shop):
    shop.pages |= {"/v1/a": (302, {"Location": "/v1/b"}, ""), "/v1/b": (302, {"Location": "/admin"}, "")}
    assert results(calling(shop, call("api_get", url="a"), key=KEY).run("Go")) == ["302 Found\nLocation: /admin"]
    assert shop.paths == ["/v1/a", "/v1/b"]


def test_nobody_is_asked_about_a_url_outside_the_base(shop):
    run = calling(shop, call("api_delete", url="../admin"), methods=ALL).run("Go")
    assert (run.status, "must be under" in results(run)[0]) == ("done", True)


def test_the_model_is_told_of_the_next_page_and_of_a_body_that_is_json_twice(shop):
    shop.pages["/v1/orders"] = 200, {"Link": '</v1/orders?page=2>; rel="next"', "Set-Cookie": "s=1"}, "[]"
    post = call("api_send", method="POST", url="orders", body='{"item": 1}')
    page, refusal = results(calling(shop, call("api_get", url="orders"), post, methods=ALL).run("Go"))
    assert (page, "are invalid" in refusal) == ('200 OK\nLink: </v1/orders?page=2>; rel="next"\n[]', True)


def test_a_program_gets_the_whole_body_or_an_error(shop, journal):
    journal.vault.set("shop", KEY)
    shop.pages["/v1/orders"] = 200, {}, json.dumps(list(range(100)))

    def run(**caps):
        code = python(tools=api(f"{shop.url}/v1", key=Secret("shop"), **caps))
        return results(
            scripted(call("python", code="import json\nsum(json.loads(api_get('orders')))"), "", tools=[code]).run("Go")
        )[0]

    assert run(max_chars=10) == "4950"
    assert "larger than the limit of 10 bytes" in run(max_bytes=10)
