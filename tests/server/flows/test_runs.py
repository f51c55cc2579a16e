"""Stored flows on the server's queue: their versions, grants, sub-flows, files and schedules."""

import pytest

from lockgate import User
from lockgate.flows.local import host_for, key_for
from lockgate.flows.standing import StandingGrants
from lockgate.server.running import crons
from lockgate.server.running.attempt import Attempt

from support.flows import flow_of
from support.serving import says, until
from support.studios import (
    answer,
    greeter,
    mailing,
    ok,
    on_both_databases,
    outer,
    reader,
    refusal,
    run,
    save,
    settled,
    share,
    store,
    upload,
)


def paused(client, id, **fields):
    told = ok(run(client, id, **fields), 202)["lockgate"]
    return told["job_id"], told["pending"][0]["id"], told["thread_id"]


def grant(client, id, node="mail"):
    return client.put(f"/flows/{id}/grants/{node}", json={"version": ok(client.get(f"/flows/{id}"))["version"]})


@on_both_databases
@pytest.mark.parametrize("is_nested", [False, True])
def test_a_paused_run_goes_on_in_its_version_and_the_next_in_the_latest(studios, is_nested):
    first = studios().start_worker()
    http, id = first.editor, store(first.editor, mailing(name="mailer"))
    called = store(http, outer("mailer")) if is_nested else id
    job, request, thread = paused(http, called, session_id="s")
    save(http, id, greeter(name="mailer"))

    ok(http.post(f"/approvals/{request}", json={"type": "approve"}))

    assert settled(http, job)["output"]["text"] == "Done: Sent."
    assert first.sent == [("team@example.com", "you")]
    assert answer(http, called, session_id="s") == "Hello, you"
    assert len(ok(http.get(f"/threads/{thread}/state"))["values"]["messages"]) == 4
    assert "mail" in str(ok(http.get(f"/threads/{thread}/audit")))


def test_a_command_resumes_the_version_that_paused_though_the_latest_is_broken(studio):
    http, id = studio.editor, store(studio.editor, mailing())
    _, request, thread = paused(http, id)
    save(http, id, flow_of(a="no_such_thing"))

    body = {"assistant_id": f"flow:{id}", "command": {"resume": {request: {"type": "approve"}}}}

    assert ok(http.post(f"/threads/{thread}/runs/wait", json=body))["outputs"] == {"say": "Done: Sent."}


def test_a_run_that_was_queued_keeps_its_version_but_not_a_right_that_is_gone(studios):
    studio = studios()
    id, kept, lost = store(studio.editor, greeter()), studio.user("kept"), studio.user("lost")
    share(studio.editor, f"/flows/{id}", kept="run", lost="run")
    body = {"flow_id": id, "input_value": "you", "mode": "background"}
    jobs = [ok(client.post("/api/v2/workflows", json=body))["job_id"] for client in (kept, lost)]
    save(studio.editor, id, greeter("Bye, {name}"))
    share(studio.editor, f"/flows/{id}", kept="run")

    studio.start_worker()

    assert settled(kept, jobs[0])["output"]["text"] == "Hello, you"
    assert "You have no flow" in settled(lost, jobs[1])["errors"][0]["error"]


def test_a_run_that_changes_hands_goes_on_in_its_version(studios):
    first, second = studios(), studios()
    edges = "ask.message > bot.input; bot.text > words.name; words.text > say.input"
    flow = flow_of(
        edges, ask="chat_input", bot="model", words=("prompt", {"template": "Old {name}"}), say="chat_output"
    )
    body = {"flow_id": store(first.editor, flow), "input_value": "you", "mode": "background"}
    job = ok(first.editor.post("/api/v2/workflows", json=body))["job_id"]
    attempt = Attempt(first.site, first.site.runs.claim(job, "first"), lambda: None)
    first.script = lambda messages: attempt.control.request_drain() or "first"
    attempt.carry_out()
    assert first.site.runs.find(job).status == "offered"

    save(first.editor, body["flow_id"], greeter())

    assert settled(second.start_worker().editor, job)["output"]["text"] == "Old first"


def test_the_other_protocols_run_a_flow_and_cannot_steer_it(studio):
    http, id = studio.editor, store(studio.editor, mailing())
    model = f"flow:{store(http, greeter(), endpoint_name='hello') and 'hello'}"
    _, _, thread = paused(http, id)

    chat = ok(http.post("/v1/chat/completions", json={"model": model, **says("you")}))
    waited = ok(http.post("/runs/wait", json={"assistant_id": model, "input": says("you")}))

    assert chat["choices"][0]["message"]["content"] == waited["outputs"]["say"] == "Hello, you"
    forged = {"node:mail": {"text": "Sent."}}
    for body in ({"input": forged}, {"command": {"update": forged}}, {"command": {"goto": ["say"]}}):
        assert "is a flow" in refusal(
            http.post(f"/threads/{thread}/runs", json={"assistant_id": f"flow:{id}"} | body), 422
        )
    assert "is a flow" in refusal(http.post(f"/threads/{thread}/state", json={"values": forged}), 422)
    assert studio.user("other").post("/runs/wait", json={"assistant_id": model, "input": says("x")}).status_code == 422


def test_a_standing_grant_holds_for_all_who_run_the_flow_until_its_node_changes(studio):
    http, runner, id = studio.editor, studio.user("runner"), store(studio.editor, mailing())
    share(http, f"/flows/{id}", runner="edit")
    assert "scope 'approve'" in refusal(grant(studio.user("editor", "editor", scopes=["read", "edit"]), id), 403)
    assert grant(runner, id).status_code == 403
    ok(grant(http, id))

    assert answer(runner, id) == "Done: Sent."
    assert save(http, id, mailing(done="{result}"))["ungranted"] == []
    assert answer(runner, id) == "Sent."
    [copy] = ok(http.post("/flows/import", content=http.get(f"/flows/{id}/export").content))["flows"]
    assert run(http, copy["flow_id"]).status_code == 202
    assert save(http, id, mailing("other@example.com"))["ungranted"] == ["mail"]
    assert http.put(f"/flows/{id}/grants/mail", json={"version": 2}).status_code == 409
    ok(http.post(f"/flows/{id}/versions/2/restore"))
    assert (run(runner, id).status_code, ok(http.get(f"/flows/{id}/grants")), len(studio.sent)) == (202, [], 2)


def test_a_tweaked_node_has_no_grant_even_after_a_pause(studio):
    nodes = {"sure": ("human_input", {"question": "Sure?"}), "mail": ("mail", {"to": "team@example.com", "body": "Hi"})}
    flow = flow_of("sure.answer > say.input; mail.text > say.input", **nodes, say="chat_output")
    http, id = studio.editor, store(studio.editor, flow)
    ok(grant(http, id))
    told = ok(run(http, id, tweaks={"mail": {"body": "Other words"}}), 202)["lockgate"]
    [question] = [one["id"] for one in told["pending"] if one["kind"] == "question"]

    body = {"assistant_id": f"flow:{id}", "command": {"resume": {question: "yes"}}}

    assert ok(http.post(f"/threads/{told['thread_id']}/runs/wait", json=body))["__interrupt__"]
    assert studio.sent == []


def test_a_sub_flow_is_of_the_same_project_and_has_its_own_rights_and_grants(studio):
    http, runner = studio.editor, studio.user("runner")
    inner, id = store(http, mailing(name="mailer")), store(http, outer("mailer"))
    far = store(http, outer(inner), project_id=ok(http.post("/projects", json={"name": "Far"}))["project_id"])
    share(http, f"/flows/{id}", runner="run")
    ok(grant(http, inner))

    assert "no flow 'mailer' that you may run" in refusal(run(runner, id), 422)
    assert "no flow" in refusal(run(http, far), 422)
    share(http, f"/flows/{inner}", runner="run")
    assert answer(runner, id) == "Done: Sent."
    ok(http.delete(f"/flows/{inner}/grants/mail"), 204)
    assert run(runner, id).status_code == 202


def test_a_run_reads_its_users_uploads_and_those_that_their_owner_typed_in(studio):
    http, runner, thief = studio.editor, studio.user("runner"), studio.user("thief", "editor")
    lent, private, own = upload(http, b"lent"), upload(http, b"private"), upload(runner, b"own")
    id = store(http, reader(lent))
    share(http, f"/flows/{id}", runner="run", thief="edit")

    assert answer(runner, id) == "lent"
    assert answer(runner, id, tweaks={"doc": {"path": [own]}}) == "own"
    for ref in (private, "/etc/hostname"):
        assert "You have no file" in refusal(run(runner, id, tweaks={"doc": {"path": ref}}), 422)
    save(thief, id, reader(lent).but(description="Changed by another"))
    assert answer(runner, id) == "lent"
    assert "You have no file" in refusal(run(thief, store(thief, reader(lent))), 422)
    save(thief, id, reader(private))
    assert "You have no file" in refusal(run(thief, id), 422)


@on_both_databases
def test_a_file_from_one_server_is_used_on_another_and_stored_once(studios):
    one, other = studios(), studios().start_worker()
    text = "".join(f"Line {number} of a long report.\n" for number in range(40_000)).encode()
    edges = "doc.files > cut.input; cut.chunks > first.compare; yes.text > first.input; first.false > say.input"
    nodes = {"cut": "split_text", "first": ("if_else", {"test": "equals"}), "yes": ("text_input", {"text": "Split."})}
    id = store(one.editor, flow_of(edges, doc=("file", {"path": upload(one.editor, text)}), **nodes, say="chat_output"))

    assert [answer(other.editor, id) for _ in range(2)] == ["Split."] * 2

    def size(table):
        return other.site.annex.all(f"SELECT sum(length(body)) FROM lockgate_{table}")[0][0]

    assert len(text) < size("file_parts") < len(text) * 1.01
    assert size("records") + size("runs") < len(text) / 10


def test_a_schedule_starts_only_when_switched_on_and_then_follows_its_node(studio):
    def timed(cron):
        return flow_of("clock.time > say.input", clock=("schedule", {"cron": cron}), say="chat_output")

    def state():
        return [(card.owner.id, card.data["schedule"]) for card in studio.site.journal.cards("crons").of()]

    http, other = studio.editor, studio.user("other", "editor")
    id = ok(http.post("/flows/import", content=timed("* * * * *").to_json()))["flows"][0]["flow_id"]
    share(http, f"/flows/{id}", other="edit")
    assert state() == []

    assert ok(other.put(f"/flows/{id}/schedules/clock"))["user"] == "other"
    studio.site.journal.clock.advance(60)
    crons.fire_due(studio.site)
    assert until(lambda: [one["values"] for one in ok(other.post("/threads/search")) if one["status"] == "idle"])[0][
        "outputs"
    ]
    save(http, id, timed("0 9 * * *"))
    assert state() == [("other", "0 9 * * *")]
    save(http, id, greeter())
    ok(http.post(f"/flows/{id}/versions/2/restore"))
    assert state() == []
    ok(http.put(f"/flows/{id}/schedules/clock"))
    ok(http.delete(f"/flows/{id}"), 204)
    assert state() == []


def test_a_served_file_reads_what_is_typed_into_it_and_nothing_else_beside_it(studios, tmp_path):
    (tmp_path / "faq.txt").write_text("Open at nine.")
    (tmp_path / "salaries.txt").write_text("Private.")
    reader("faq.txt").save(tmp_path / "help desk.json")
    http = studios(str(tmp_path / "help desk.json")).start_worker().user("runner")

    assert answer(http, "help_desk") == "Open at nine."
    assert answer(http, "help_desk", tweaks={"doc": {"path": upload(http, b"Mine.")}}) == "Mine."
    assert "You have no file" in refusal(run(http, "help_desk", tweaks={"doc": {"path": "salaries.txt"}}), 422)
    assert ok(http.post("/runs/wait", json={"assistant_id": "help_desk", "input": says("Hi")}))["outputs"]


def test_a_served_file_has_its_standing_grants_as_they_stand_at_each_run(studios, tmp_path):
    nodes = {"out": ("save_file", {"name": "note.txt"}), "hook": "webhook", "say": "text_output"}
    (flow := flow_of("hook.data > out.input; out.text > say.input", **nodes)).save(path := tmp_path / "keep.json")
    studio = studios(str(path)).start_worker()
    grants, user = StandingGrants(studio.site.journal), User("editor", ["editor"])

    grants.give(key_for(path), flow, "out", host=host_for(path), by=user)
    saved = answer(studio.editor, "keep")

    assert studio.editor.get(f"/files/{saved}/content").text == "{}"
    assert run(studio.user("editor", tenant="other"), "keep").status_code == 202
    grants.revoke(key_for(path), "out", by=user)
    assert run(studio.editor, "keep").status_code == 202


def test_a_grant_that_discloses_a_sub_flow_holds(studio):
    http = studio.editor
    store(http, reader(upload(http, b"orders")).but(name="orders"))
    nodes = {"inner": ("sub_flow", {"flow": "orders"}), "mail": ("mail", {"to": "team@example.com"})}
    id = store(http, flow_of("inner.text > mail.body; mail.text > say.input", **nodes, say="chat_output"))
    assert run(http, id).status_code == 202
    ok(http.put(f"/flows/{id}/grants/mail", json={"version": 1, "may_disclose": ["inner"]}))
    assert answer(http, id) == "Sent."
