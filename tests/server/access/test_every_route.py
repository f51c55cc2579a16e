"""Tries every route as nobody, as another user, as another tenant and with each role.

The routes come from the server's own description, so a new one is tried without anyone adding it here.
"""

import re
import uuid
from typing import NamedTuple

import pytest
from fastapi import APIRouter

from lockgate.core.errors import UsageError
from lockgate.memory.knowledge import KnowledgeBase
from lockgate.server.access.roles import ROLES, SCOPES
from lockgate.server.access.rules import RULES
from lockgate.server.app import guarded_routes
from lockgate.server.http.routing import router, with_rule

from support.flows import flow_of
from support.serving import says

MARK = "only-the-owner-may-see-this"
ROUTES = sorted(route.name_in_rules for route in guarded_routes())

# Written out apart from the server's own tables, so that a slip in those shows.
OPEN = {
    "GET /",
    "GET /studio/{name}",
    "GET /auth/ways",
    "GET /health",
    "GET /ok",
    "GET /auth/link",
    "POST /auth/login",
    "GET /auth/sso",
    "GET /auth/sso/callback",
}
MAY = {
    "viewer": {"read"},
    "approver": {"read", "approve"},
    "runner": {"read", "run", "approve", "secrets"},
    "editor": {"read", "run", "approve", "secrets", "edit"},
    "admin": {"read", "run", "approve", "secrets", "edit", "audit", "admin", "metrics"},
    "a-role-of-the-applications": set(),
}
READS_BY_POST = re.compile(r"/(search|count|history|versions|namespaces|describe|layout|state/checkpoint)$")


class Belongings(NamedTuple):
    """One of everything that a user can own, by the name that routes give its id."""

    owner: object
    ids: dict

    def call(self, client, route, *, unknown=False):
        method, path = route.split()
        ids = {name: _like(id) for name, id in self.ids.items()} if unknown else self.ids
        url = re.sub(r"\{(\w+)\}", lambda name: ids[name[1]], path)
        body = {"assistant_id": "agent", "input": says("hi"), "schedule": "0 0 1 1 *", "version": 1, "audiences": []}
        body = {"type": "approve"} if "/approvals" in path else {} if path.startswith("/users") else body
        if path.endswith("/fork"):
            body = {"checkpoint_id": ids["checkpoint_id"]}
        elif path.endswith("/remove"):
            body = {"sources": [MARK]}
        elif "/resume" in path:
            body = {"request_id": ids["request_id"], "decision": {"action_id": "approve"}}
        elif path.startswith(("/flows/", "/projects/")):
            body = _change_for(method, path)
        return client.request(method, url, json=None if method == "GET" else body)

    def snapshot(self):
        http, thread = self.owner.http, self.ids["thread_id"]
        gets = [f"/threads/{thread}", f"/threads/{thread}/runs", "/approvals", "/files", "/secrets", "/auth/me"]
        gets += ["/projects", "/flows", "/threads", f"/knowledge/{self.ids['base']}"]
        posts = ["/assistants/search", "/runs/crons/search", "/threads/search", "/store/namespaces"]
        return [http.get(path).json() for path in gets] + [http.post(path).json() for path in posts]


def _change_for(method, path):
    """These routes refuse unknown fields, and would do so before they looked whose the flow is."""
    if path.endswith("/shares"):
        return {"shares": [{"audience": "role:editor", "level": "edit"}]}
    if method == "PATCH":
        return {"name": "Changed"}
    if "/grants/" in path:
        return {"version": 1}
    return {"flow": flow_of().to_data(), "base_version": 1} if (method, path) == ("PUT", "/flows/{flow_id}") else {}


def _like(id):
    return str(uuid.uuid4()) if re.fullmatch(r"[0-9a-f-]{36}", id) else "0" * len(id)


@pytest.fixture(scope="module")
def things(shared):
    owner = shared.person("editor", scopes="all")
    sdk, browser, thread = owner.sdk, owner.browser(), owner.thread(metadata={"mark": MARK})
    [asked] = sdk.runs.wait(thread, "agent", input=says(f"mail {MARK}"))["__interrupt__"]
    sdk.store.put_item([MARK], "key", {"text": MARK})
    for name in (MARK, "token"):
        owner.http.put(f"/secrets/{name}", json={"value": "Zq8-v1x7-Lm3p-Rt5w"}).raise_for_status()
    project = owner.http.post("/projects", json={"name": MARK}).json()["project_id"]
    clock = ("schedule", {"cron": "0 0 1 1 *"})
    flow = flow_of("hook.data > say.input", name=MARK, hook="webhook", say="text_output", clock=clock).to_data()
    flow_id = owner.http.post("/flows", json={"flow": flow, "project_id": project}).json()["flow_id"]
    with shared.journal() as journal:
        KnowledgeBase("notes", embedder=False, journal=journal).of(owner.user).ingest(texts={MARK: MARK})
    ids = {
        "base": "notes",
        "project_id": project,
        "flow_id": flow_id,
        "version": "1",
        "node_id": "clock",
        "job_id": owner.http.post("/api/v2/workflows", json={"flow_id": flow_id}).json()["job_id"],
        "thread_id": thread,
        "run_id": sdk.runs.list(thread)[0]["run_id"],
        "checkpoint_id": sdk.threads.get_state(thread)["checkpoint_id"],
        "request_id": asked["id"],
        "assistant_id": sdk.assistants.create("nested", name=MARK)["assistant_id"],
        "cron_id": sdk.crons.create("echo", schedule="0 0 1 1 *", input={"data": MARK})["cron_id"],
        "key_id": browser.post("/keys", json={"name": MARK}).json()["id"],
        "login_id": browser.get("/auth/logins").json()[0]["id"],
        "file_id": owner.http.post("/files", params={"name": MARK}, content=MARK).json()["file_id"],
        "name": "token",
        "user_id": owner.id,
        "namespace": "inner",
    }
    return Belongings(owner, ids | {"model": ids["assistant_id"]})


def test_the_table_has_exactly_the_routes_that_are_served(shared, person):
    described = person.http.get("/openapi.json").json()["paths"]

    assert sorted(RULES) == ROUTES
    assert {f"{method.upper()} {path}" for path in described for method in described[path]} == set(ROUTES)
    assert {route for route in ROUTES if RULES[route] == "anyone"} == OPEN
    assert set(MAY) > set(ROLES)


def test_reading_changes_nothing():
    reading = [route for route in ROUTES if RULES[route] in ("read", "any caller", "audit", "metrics")]

    assert [route for route in reading if not route.startswith("GET ") and not READS_BY_POST.search(route)] == []


@pytest.mark.parametrize("routes", [router("new"), APIRouter()], ids=["with no rule", "past the door"])
def test_a_route_that_nothing_guards_stops_the_start(routes):
    routes.get("/new" if routes.tags else "/health")(lambda: None)

    with pytest.raises(UsageError, match="has no access rule"):
        with_rule(*routes.routes)


@pytest.mark.parametrize("headers", [{}, {"X-Api-Key": "lgk_0_0"}, {"Cookie": "lockgate_login=lgs_0_0"}])
def test_nobody_gets_in(shared, things, headers):
    client = shared.client(headers=headers)

    statuses = {route: things.call(client, route).status_code for route in set(ROUTES) - OPEN}

    assert {route: status for route, status in statuses.items() if status != 401} == {}


def refused(things, client):
    """The routes that turn a client away at the door. It asks for what is not there, so that nothing changes."""
    routes = [route for route in ROUTES if route not in OPEN and route != "POST /auth/logout"]
    replies = {route: things.call(client, route, unknown=True) for route in routes}
    assert [route for route, reply in replies.items() if reply.status_code >= 500] == []
    return {route for route, reply in replies.items() if reply.status_code == 403 and "This needs" in reply.text}


def needing_more_than(permissions):
    allowed = {*permissions, "anyone", "any caller"}
    return {route for route in ROUTES if RULES[route] not in allowed} - {"POST /auth/logout"}


@pytest.mark.parametrize("role", MAY)
def test_a_role_opens_its_routes_and_no_others(shared, things, role):
    person = shared.person(role, scopes=["read"]) if MAY[role] else shared.person(role, "viewer")
    with shared.accounts() as accounts:
        accounts.change(person.user, by=person.user, roles=[role])

    assert refused(things, person.browser()) == needing_more_than({*MAY[role], "account"})


@pytest.mark.parametrize("scope", SCOPES)
def test_a_scope_narrows_even_an_admins_key(shared, things, scope):
    assert refused(things, shared.person("admin", scopes=[scope]).http) == needing_more_than({scope})


@pytest.mark.parametrize(
    ("roles", "tenant"), [(["editor"], "default"), (["admin"], "default"), (["admin"], "other")], ids=str
)
def test_another_user_finds_nothing_and_changes_nothing(shared, things, roles, tenant):
    client, before = shared.person(*roles, tenant=tenant).browser(), things.snapshot()
    is_in_charge = (roles, tenant) == (["admin"], "default")
    routes = [
        route
        for route in ROUTES
        if route not in {*OPEN, "POST /auth/logout"} and not (is_in_charge and RULES[route] in ("admin", "audit"))
    ]

    replies = {route: things.call(client, route) for route in routes}
    unknown = {route: things.call(client, route, unknown=True) for route in routes if "{" in route}

    assert [route for route, reply in replies.items() if MARK in reply.text] == []
    assert {route: replies[route].status_code for route in unknown} == {r: v.status_code for r, v in unknown.items()}
    assert [route for route in unknown if replies[route].is_success and "{name}" not in route] == []
    assert things.snapshot() == before
    assert all(MARK in str(part) for part in before if part != before[1] and "permissions" not in part)


def test_the_owner_does_find_all_of_it(things):
    client = things.owner.browser()
    routes = [route for route in ROUTES if route.startswith("GET ") and "{" in route and RULES[route] == "read"]

    assert [route for route in routes if not things.call(client, route).is_success and "/v1/" not in route] == []
