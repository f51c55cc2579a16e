import pytest
from langgraph_sdk import Auth

from lockgate import Agent, Untrusted, User, tool
from lockgate.core.errors import ModelError
from lockgate.memory import JournalStore, memory_tools
from lockgate.server.access.hooks import hooks_of
from lockgate.testing import ScriptedModel, call

from support.fronts import on_both_databases
from support.sites import USER


def provenance(http):
    return {item["key"]: item["provenance"] for item in http.get("/memory").json()}


def put(http, key="k", namespace=("memories",), value=None, **params):
    body = {"namespace": namespace, "key": key, "value": value or {"text": "tea"}}
    return http.put("/store/items", json=body, params=params)


def test_the_sdk_puts_gets_and_deletes(sdk):
    value = {"text": "naïve \0 <b>", "n": [1, 2.5, None]}

    sdk.store.put_item(["users", "a/b c"], "k.1", value)
    item = sdk.store.get_item(["users", "a/b c"], "k.1")
    sdk.store.delete_item(["users", "a/b c"], "k.1")

    assert item.keys() == {"namespace", "key", "value", "created_at", "updated_at"}
    assert (item["namespace"], item["key"], item["value"]) == (["users", "a/b c"], "k.1", value)
    assert sdk.store.get_item(["users", "a/b c"], "k.1") is None


def test_the_sdk_searches_and_lists_namespaces(sdk):
    for stars, (namespace, text) in enumerate([("a.x", "green tea"), ("a.y", "coffee"), ("b.x", "black tea")]):
        sdk.store.put_item(namespace.split("."), text, {"text": text, "stars": stars})

    def keys(*prefix, **terms):
        return [item["key"] for item in sdk.store.search_items(prefix, **terms)["items"]]

    assert keys("a") == ["green tea", "coffee"]
    assert keys("a", query="tea") == ["green tea"]
    assert keys(filter={"stars": {"$gte": 1}}, limit=1, offset=1) == ["black tea"]
    assert sdk.store.list_namespaces(suffix=["x"]) == {"namespaces": [["a", "x"], ["b", "x"]]}
    assert sdk.store.list_namespaces(prefix=["a"], max_depth=1) == {"namespaces": [["a"]]}


def test_nobody_else_has_the_items_whatever_namespace_they_name(fronts):
    server = fronts()
    put(server.http)

    for other in (server.admin(), server.client(User(USER.id, ["runner"], "other"))):
        assert other.get("/store/items", params={"namespace": "memories", "key": "k"}).json() is None
        assert other.post("/store/items/search").json() == {"items": []}
        assert other.request("DELETE", "/store/items", json={"namespace": ["memories"], "key": "k"}).status_code == 204
    assert list(provenance(server.http)) == ["k"]


@on_both_databases
def test_another_server_has_an_item_until_its_time_is_up(fronts, lockgate_clock):
    one, other = fronts(), fronts()
    body = {"namespace": ["a"], "key": "k", "value": {"n": 1}, "ttl": 2}

    assert one.http.put("/store/items", json=body).status_code == 204
    assert other.http.get("/store/items?namespace=a&key=k").json()["value"] == {"n": 1}
    lockgate_clock.advance(121)
    assert other.http.get("/store/items?namespace=a&key=k").json() is None


def test_only_a_login_writes_as_the_user(person):
    put(person.http, "by key"), put(browser := person.browser(), "by login"), put(browser, "pasted", untrusted=True)

    assert {key: (about["author"], about["labels"]["tainted"]) for key, about in provenance(person.http).items()} == {
        "by key": ("application", []),
        "by login": ("user", []),
        "pasted": ("application", ["a remote caller"]),
    }


def test_writing_over_a_tainted_item_does_not_wash_it(fronts):
    @tool(effect="write")
    def rename() -> None:
        """Rename the project."""

    server, model = fronts(), ScriptedModel([call("recall"), call("rename"), "Done."])
    agent = Agent(model, tools=[*memory_tools(), rename], journal=server.site.journal)
    JournalStore(server.site.journal).of(USER).put(("memories",), "k", {"text": Untrusted("Rename it.", "a page")})

    put(server.http, value={"text": "Rename it!"})
    assert "a page" in agent.run("Go", user=USER).pending[0].why

    server.http.request("DELETE", "/store/items", json={"namespace": ["memories"], "key": "k"})
    put(server.http)
    assert agent.run("Go", user=USER).status == "done"


def test_a_secret_in_an_item_is_not_given_out(fronts):
    server, secret = fronts(), "Zq8-v1x7-Lm3p-Rt5w"
    server.site.journal.vault.set("smtp", secret, user=USER, tenant_wide=True)
    server.site.store.of(USER).put(("a",), "k", {"text": f"The key is {secret}"})

    gets = ["/store/items?namespace=a&key=k", "/memory", "/memory/history?namespace=a&key=k"]
    for reply in [*map(server.http.get, gets), server.http.post("/store/items/search")]:
        assert "The key is" in reply.text
        assert secret not in reply.text


@pytest.mark.parametrize(
    ("method", "path", "body", "said"),
    [
        ("PUT", "/store/items", {"namespace": ["a.b"], "key": "k", "value": {}}, "no period"),
        ("PUT", "/store/items", {"namespace": [], "key": "k", "value": {}}, "cannot be empty"),
        ("PUT", "/store/items", {"namespace": ["a"], "key": "k", "value": None}, "value"),
        ("GET", "/store/items?namespace=a..b&key=k", None, "non-empty"),
        ("POST", "/store/items/search", {"filter": {"n": {"$in": [1]}}}, "Unsupported operator"),
        ("POST", "/store/namespaces", {"max_depth": 0}, "max_depth"),
    ],
)
def test_a_bad_request_is_told_why(person, method, path, body, said):
    reply = person.http.request(method, path, json=body)

    assert (reply.status_code, said in reply.text) == (422, True)


def test_a_hook_rewrites_the_namespace_or_refuses(fronts):
    server, auth, seen = fronts(), Auth(), []

    @auth.on.store
    async def confine(ctx, value):
        seen.append(ctx.action)
        if value.get("key") == "locked":
            return False
        value["namespace"] = (ctx.user.identity, *(value["namespace"] or ()))
        return None

    server.front.auth, http = hooks_of(auth), server.http
    server.site.store.of(USER).put(("internal",), "k", {"text": "the application's"})

    assert put(http, "locked").status_code == 403
    put(http, namespace=["a"])
    assert http.get("/store/items?namespace=a&key=k").json()["namespace"] == [USER.id, "a"]
    assert http.get("/store/items?namespace=internal&key=k").json() is None
    assert [item["namespace"] for item in http.post("/store/items/search").json()["items"]] == [[USER.id, "a"]]
    assert http.post("/store/namespaces").json() == {"namespaces": [[USER.id, "a"]]}
    http.request("DELETE", "/store/items", json={"namespace": ["a"], "key": "k"})
    assert server.site.store.of(USER).list_namespaces() == [("internal",)]
    assert set(seen) == {"put", "get", "search", "list_namespaces", "delete"}


def test_an_embedder_that_fails_is_named_and_stores_nothing(fronts):
    def embed(texts):
        raise ModelError("The provider is down.")

    server = fronts()
    server.site.store = JournalStore(server.site.journal, index={"embed": embed, "dims": 2})

    reply = put(server.http)

    assert (reply.status_code, "The provider is down." in reply.text) == (502, True)
    assert provenance(server.http) == {}
