"""Routes encode their own replies, so only this holds them to the models from which the studio's types are made."""

from lockgate import User
from lockgate.server.app import guarded_routes

from support.fronts import on_both_databases
from support.serving import OPERATOR, says
from support.studios import exact, greeter, ok, start

ROUTES = {route.name_in_rules: route for route in guarded_routes()}


def test_every_endpoint_makes_its_own_response():
    assert {route.endpoint.__annotations__["return"] for route in ROUTES.values()} == {"Response"}


@on_both_databases
def test_replies_have_just_the_fields_that_are_declared(fronts):
    server = fronts()
    http, reader = server.admin(), server.http
    browser, accounts = server.client(), server.site.accounts
    browser.get("/auth/link", params={"token": accounts.link(User("boss"), by=OPERATOR)})
    browser.headers["X-CSRF-Token"] = ok(browser.get("/auth/me"))["csrf_token"]
    start(http, "agent", says("mail ada@example.com"), untrusted=True)
    start(http, "fail", {}, "t2")
    server.site.work()
    ok(http.put("/threads/t1/shares", json={"audiences": ["role:runner"]}))
    ok(http.put("/secrets/token", json={"value": "Zq8-v1x7-Lm3p-Rt5w"}), 204)
    item = {"namespace": ["facts"], "key": "k"}
    for number in (1, 2):
        ok(http.put("/store/items", json=item | {"value": {"n": number}}), 204)

    def call(route, client=browser, ids=(), **given):
        method, path = route.split()
        path = path.format(**{"thread_id": "t1", "user_id": "u1", **dict(ids)})
        found = exact(ROUTES[route].described().response_model, ok(client.request(method, path, **given)))
        assert found, route
        return found

    [request] = call("GET /approvals")
    assert (request["untrusted_sources"], request["can_answer"]) == (["a remote caller"], True)
    http.headers["X-Api-Key"] = call("POST /keys", json={})["key"]
    assert not call("GET /approvals", http)[0]["can_answer"]
    assert [(day["user"], day["runs"]) for day in call("GET /tenant/usage")["days"]] == [("boss", 2)]
    assert ok(server.admin("other").get("/tenant/usage"))["days"] == []
    piled = greeter().but(nodes=[node.but(at=(0, 0)) for node in greeter().nodes]).to_data()
    assert len({node["at"][0] for node in call("POST /flows/layout", json={"flow": piled})["flow"]["nodes"]}) == 3
    call("POST /files", params={"name": "a.txt"}, content="a")
    for path in ("usage", "audit/verify", "memory", "secrets", "keys", "users", "auth/logins", "files", "halt"):
        call(f"GET /{path}")
    call("GET /threads/{thread_id}/state")
    call("GET /threads/{thread_id}/runs", ids={"thread_id": "t2"})
    call("GET /shared-threads", reader)
    call("POST /memory/rollback", json=item)
    call("POST /memory/forget", json=item)
    call("POST /users/{user_id}/link")
    call("POST /approvals/{request_id}", ids={"request_id": request["id"]}, json={"type": "reject"})
    call("POST /threads/{thread_id}/stop")
