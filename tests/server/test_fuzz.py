"""Schemathesis makes requests from the server's own description, good and bad, and none may cause a 500."""

import pytest
import schemathesis
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from lockgate.server.access.rules import RULES
from lockgate.server.app import guarded_routes

from support.properties import fuzzed
from support.serving import says
from support.studios import greeter

ROUTES = sorted(route.name_in_rules for route in guarded_routes())
# The first would keep a request waiting. The others would lead the server to a made-up address.
LEFT_OUT = ("after_seconds", "webhook", "url")


@pytest.fixture(scope="module")
def schema(shared):
    """Without the ways to authenticate, for which values would be made up, and then not sent."""
    described = shared.person().http.get("/openapi.json").json()
    for operation in (operation for path in described["paths"].values() for operation in path.values()):
        del operation["security"]
    return schemathesis.openapi.from_dict(described)


@pytest.mark.parametrize("route", ROUTES)
def test_no_request_causes_a_server_error(shared, schema, route):
    method, path = route.split()
    person = shared.person("admin", tenant=f"fuzzing {route}")
    browser, real = person.browser(), {"assistant_id": "agent", "graph_id": "echo", "model": "agent"}
    if "{thread_id}" in path:
        real["thread_id"] = thread = person.thread()
        person.sdk.runs.wait(thread, "agent", input=says("hello"))
        real["run_id"] = person.sdk.runs.list(thread)[0]["run_id"]
    if "flow" in path or "project" in path:
        made = browser.post("/flows", json={"flow": greeter().to_data()}).json()
        real |= {name: made[name] for name in ("flow_id", "project_id", "version", "flow")}
        real |= {"base_version": 1, "node_id": "words"}
    operation = schema[path][method]
    cases = st.one_of(operation.as_strategy(generation_mode=mode) for mode in GenerationMode)
    statuses = []

    @settings(fuzzed(5 if operation.body else 3), phases=[Phase.generate])
    @given(cases, st.integers(0, 3))
    def send(case, is_made_up):
        for part in (case.path_parameters, case.body) if is_made_up != 3 else ():
            if isinstance(part, dict):  # Made-up ids alone would never get past a route's first line.
                part.update({name: id for name, id in real.items() if name in part})
        for body in case.body if isinstance(case.body, list) else [case.body]:
            for name in LEFT_OUT if isinstance(body, dict) else ():
                body.pop(name, None)
        reply = case.call(shared.server.url, headers=dict(browser.headers), cookies=dict(browser.cookies), timeout=60)
        statuses.append(reply.status_code)
        assert reply.status_code < 500, reply.text
        assert b"ServerError" not in reply.content
        assert b"needs the header X-CSRF-Token" not in reply.content

    send()

    assert statuses[0] != 401 or RULES[route] == "anyone"
