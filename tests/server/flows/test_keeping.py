"""Projects, versions, sharing, and files of flows."""

import json

import jsonschema_rs
import pytest

from lockgate import User
from lockgate.flows import Flow
from lockgate.server.flows import editing, versions
from lockgate.server.refusals import Forbidden

from support.flows import flow_of
from support.studios import answer, greeter, mailing, ok, refusal, run, save, share, store

KEY = "sk-proj-Zq8v1x7Lm3pRt5wYb2Nc4Kd6Hf9Jg0Ts1Ue3Vx5Wz7Aa"
LANGFLOWS = {
    "name": "Écho",
    "endpoint_name": "echo",
    "data": {
        "nodes": [{"id": "Odd-1", "data": {"id": "Odd-1", "type": "Odd", "node": {"template": {}, "outputs": []}}}],
        "edges": [],
    },
}


def test_a_save_from_a_stale_version_is_refused_and_a_restore_loses_nothing(studio):
    http, id = studio.editor, store(studio.editor, greeter())
    assert save(http, id, greeter("Bye, {name}"), note="Shorter")["version"] == 2
    assert save(http, id, greeter("Bye, {name}"))["version"] == 2

    stale = http.put(f"/flows/{id}", json={"flow": greeter("Lost, {name}").to_data(), "base_version": 1})

    assert "version 2, which 'editor' saved" in refusal(stale, 409)
    assert answer(http, id) == "Bye, you"
    assert '"Hello, {name}" → "Bye, {name}"' in ok(http.get(f"/flows/{id}/versions/2/diff"))["text"].replace("'", '"')
    assert ok(http.post(f"/flows/{id}/versions/1/restore"))["version"] == 3
    assert answer(http, id) == "Hello, you"
    assert [one["note"] for one in ok(http.get(f"/flows/{id}/versions"))] == ["Restored version 1", "Shorter", ""]
    assert Flow.from_data(ok(http.get(f"/flows/{id}/versions/2"))["flow"]) == greeter("Bye, {name}")


def test_old_versions_are_dropped_but_not_from_under_a_paused_run(studio, monkeypatch):
    monkeypatch.setattr(versions, "MOST_VERSIONS", 2)
    http, id = studio.editor, store(studio.editor, mailing())
    job = ok(run(http, id), 202)["lockgate"]["job_id"]

    def kept_after(*texts):
        for text in texts:
            save(http, id, mailing(done=text + "{result}"))
        return [line.version for line in studio.site.versions.history(id)]

    assert kept_after("a", "b") == [1, 2, 3]
    assert kept_after("c") == [1, 3, 4]
    ok(http.post("/api/v2/workflows/stop", json={"job_id": job}))
    assert kept_after("d") == [4, 5]


def test_a_flow_with_errors_is_saved_and_checked_but_not_run(studio):
    http, broken = studio.editor, flow_of("a.text > say.input", a="no_such_thing", say="chat_output")
    id = store(http, broken)

    assert "a: There is no component" in refusal(run(http, id), 422)
    checked = ok(http.get(f"/flows/{id}/check"))
    assert (checked["can_run"], checked["problems"][0]["node"]) == (False, "a")
    draft = ok(http.post("/flows/check", json={"flow": mailing().to_data(), "flow_id": id}))
    assert (draft["can_run"], draft["risk"]["actions"][0]["when_clean"]["verdict"]) == (True, "asks")
    assert "later version" in refusal(http.post("/flows", json={"flow": {"lockgate_flow": 99}}), 422)


def test_a_credential_is_taken_out_before_a_flow_is_stored(studio):
    http, leaky = studio.editor, greeter(f"Use {KEY} for {{name}}")

    made = ok(http.post("/flows", json={"flow": leaky.to_data(), "note": f"with {KEY}"}))

    assert [(one["node"], one["field"]) for one in made["removed"]] == [("words", "template")]
    for path in ("", "/versions", "/versions/1", "/export", "/export?format=python"):
        assert KEY not in http.get(f"/flows/{made['flow_id']}{path}").raise_for_status().text


@pytest.mark.parametrize("scope", ["flows", "projects"])
def test_a_share_opens_its_level_as_far_as_the_role_permits(studio, scope):
    http, id = studio.editor, store(studio.editor, greeter())
    path = f"/flows/{id}" if scope == "flows" else f"/projects/{ok(http.get(f'/flows/{id}'))['project_id']}"
    people = {name: studio.user(name, "editor") for name in ("none", "views", "runs", "edits")}
    people |= {"runner": studio.user("runner"), "foreign": studio.user("edits", "admin", tenant="other")}
    share(http, path, views="view", runs="run", edits="edit", runner="edit")

    def statuses(client):
        saving = client.put(f"/flows/{id}", json={"flow": greeter().to_data(), "base_version": 1})
        replies = client.get(f"/flows/{id}"), run(client, id), saving, client.put(f"{path}/shares", json={"shares": []})
        return [reply.status_code for reply in replies], [one["access"] for one in ok(client.get("/flows"))]

    assert {name: statuses(client) for name, client in people.items()} == {
        "none": ([404, 404, 404, 404], []),
        "foreign": ([404, 404, 404, 404], []),
        "views": ([200, 403, 403, 403], ["view"]),
        "runs": ([200, 200, 403, 403], ["run"]),
        "runner": ([200, 200, 403, 403], ["run"]),
        "edits": ([200, 200, 200, 403], ["edit"]),
    }


def test_an_endpoint_name_calls_its_flow_and_never_becomes_another_users(studio):
    http, other = studio.editor, studio.user("other", "editor")
    id = store(http, greeter(), endpoint_name="hello")

    assert ok(http.patch("/flows/hello", json={"name": "Greeter"}))["version"] == 2
    assert answer(http, "hello") == "Hello, you"
    ok(http.delete(f"/flows/{id}"), 204)
    assert run(http, "hello").status_code == 404
    taken = other.post("/flows", json={"flow": greeter().to_data(), "endpoint_name": "hello"})
    assert "once another user's" in refusal(taken, 409)
    assert ok(other.get("/flows")) == []
    assert answer(http, store(http, greeter("Hi, {name}"), endpoint_name="hello") and "hello") == "Hi, you"


def test_a_project_with_flows_is_deleted_only_on_purpose(studio):
    http, project = studio.editor, ok(studio.editor.post("/projects", json={"name": "Sales"}))["project_id"]
    id = store(http, greeter())
    assert ok(http.patch(f"/flows/{id}", json={"project_id": project}))["project_id"] == project

    assert "has flows" in refusal(http.delete(f"/projects/{project}"), 409)
    ok(http.delete(f"/projects/{project}?delete_flows=true"), 204)

    assert [one["name"] for one in ok(http.get("/projects"))] == ["My flows"]
    assert studio.site.journal.cards("flow_versions").of() == ok(http.get("/flows")) == []


def test_an_erased_user_leaves_no_flows_and_no_shares(studio):
    leaver, id = studio.user("leaver", "editor"), store(studio.editor, greeter())
    share(leaver, f"/flows/{store(leaver, greeter())}", editor="run")
    share(studio.editor, f"/flows/{id}", leaver="edit")

    ok(studio.user("boss", "admin").delete("/users/leaver"), 204)

    assert [one["flow_id"] for one in ok(studio.editor.get("/flows"))] == [id]
    assert ok(studio.user("leaver", "editor").get("/flows")) == []


def test_code_in_a_worker_saves_as_a_user_and_within_their_rights(studio):
    id = store(studio.editor, greeter())
    share(studio.editor, f"/flows/{id}", runner="edit")

    editing.save(studio.site, User("editor", ["editor"]), id, greeter("Hi, {name}"), base=1, note="As asked")

    assert ok(studio.editor.get(f"/flows/{id}/versions"))[0]["note"] == "As asked"
    with pytest.raises(Forbidden):
        editing.save(studio.site, User("runner", ["runner"]), id, greeter(), base=2)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_of_ours_or_langflows_is_imported_as_it_was_saved(studio, encoding):
    http = studio.editor
    exported = http.get(f"/flows/{store(http, greeter('Grüß {name}'))}/export").text.replace("\n", "\r\n")

    [ours] = ok(http.post("/flows/import", content=exported.encode(encoding)))["flows"]
    [theirs] = ok(http.post("/flows/import", content=json.dumps(LANGFLOWS).encode(encoding)))["flows"]

    assert (answer(http, ours["flow_id"]), ours["report"]) == ("Grüß you", None)
    assert (theirs["name"], theirs["endpoint_name"]) == ("Écho", "echo")
    assert [one["id"] for one in theirs["report"]["placeholders"]] == ["Odd-1"]
    assert "truncated" in refusal(http.post("/flows/import", content=exported[:-20].encode(encoding)), 422)


def test_the_replies_are_as_the_description_says(studio):
    http, described = studio.editor, ok(studio.editor.get("/openapi.json"))
    id = store(http, greeter(clock=("schedule", {"cron": "0 9 * * *"})))
    saved = save(http, id, mailing(clock=("schedule", {"cron": "0 9 * * *"}), hook="webhook"))
    calls = [("put", "/flows/{flow_id}/grants/mail", {"json": {"version": 2}})]
    calls += [("put", "/flows/{flow_id}/schedules/clock", {}), ("post", "/flows/import", {"json": LANGFLOWS})]
    calls += [("post", "/components/describe", {"json": {"type": "prompt", "values": {"template": "{a}"}}})]
    paths = ("", "/versions", "/versions/2", "/versions/2/diff", "/check", "/grants", "/schedules", "/shares")
    calls += [("get", "/flows/{flow_id}" + path, {}) for path in paths]
    calls += [("get", path, {}) for path in ("/flows", "/projects", "/components", "/templates")]
    for schema in described["components"]["schemas"].values():
        if "properties" in schema:
            schema.setdefault("additionalProperties", False)

    def faults(method, path, reply):
        for value, name in (("/mail", "/{node_id}"), ("/clock", "/{node_id}"), ("/2", "/{version}")):
            path = path.replace(value, name)
        schema = described["paths"][path][method]["responses"]["200"]["content"]["application/json"]["schema"]
        validator = jsonschema_rs.validator_for(schema | {"components": described["components"]})
        return [f"{path}: {fault.message[:200]}" for fault in validator.iter_errors(reply)]

    replies = [(how, path, ok(http.request(how, path.format(flow_id=id), **sent))) for how, path, sent in calls]

    assert [fault for one in [*replies, ("put", "/flows/{flow_id}", saved)] for fault in faults(*one)] == []


def test_a_share_with_a_bare_name_is_told_how_to_write_it(studio):
    project = ok(studio.editor.post("/projects", json={"name": "Ours"}))["project_id"]
    reply = studio.editor.put(f"/projects/{project}/shares", json={"shares": [{"audience": "bob", "level": "run"}]})
    assert "user:NAME or role:NAME" in refusal(reply, 422)
