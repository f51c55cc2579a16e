"""Who may answer what a served run asks, and what happens then."""

import secrets
import sqlite3
from contextlib import closing

import pytest
from langgraph_sdk.errors import PermissionDeniedError, UnprocessableEntityError

from lockgate import Approve, User

from support.serving import says, until


@pytest.fixture
def word():
    return secrets.token_hex(4)


def asking(person, text):
    thread = person.thread()
    [asked] = person.sdk.runs.wait(thread, "agent", input=says(text))["__interrupt__"]
    return thread, asked["id"]


def last_words(person, thread):
    until(lambda: person.sdk.threads.get(thread)["status"] == "idle")
    return person.sdk.threads.get(thread)["values"]["messages"][-1]["content"]


def test_a_usual_key_sees_a_request_but_cannot_approve_it_in_any_way(shared, person, word):
    thread, id = asking(person, f"mail {word}")

    [request] = person.http.get("/approvals").json()

    assert (request["id"], request["thread_id"], request["args"]) == (id, thread, {"to": word})
    assert "--scope approve" in person.http.post(f"/approvals/{id}", json={"type": "approve"}).text
    with pytest.raises(PermissionDeniedError, match="scope 'approve'"):
        person.sdk.runs.create(thread, "agent", command={"resume": {id: {"type": "approve"}}})
    for resume in (True, "yes", {"type": "approve"}):
        assert "__error__" in person.sdk.runs.wait(thread, "agent", command={"resume": resume}, raise_error=False)
    assert word not in shared.lines("mail")
    assert person.sdk.threads.get(thread)["status"] == "interrupted"


def test_an_approval_by_route_runs_the_call_once_and_goes_on(shared, person, word):
    thread, id = asking(person, f"mail {word}")
    browser = person.browser()

    run = browser.post(f"/approvals/{id}", json={"type": "approve"}).json()["run_id"]

    assert person.sdk.runs.join(thread, run)["messages"][-1]["content"] == "Result: sent"
    assert browser.post(f"/approvals/{id}", json={"type": "approve"}).status_code == 404
    assert (shared.lines("mail").count(word), browser.get("/approvals").json()) == (1, [])


def test_a_key_with_the_scope_answers_in_a_command(shared, word):
    person = shared.person(scopes=["read", "run", "approve"])
    thread, id = asking(person, "mail someone")

    with pytest.raises(UnprocessableEntityError, match="An answer is an object"):
        person.sdk.runs.create(thread, "agent", command={"resume": {id: True}})
    person.sdk.runs.wait(thread, "agent", command={"resume": {id: {"type": "edit", "args": {"to": word}}}})

    assert (word in shared.lines("mail"), "someone" in shared.lines("mail")) == (True, False)


def test_a_rejection_is_told_to_the_model(shared, person, word):
    thread, id = asking(person, f"mail {word}")

    assert person.browser().post(f"/approvals/{id}", json={"type": "retry"}).status_code == 422
    person.browser().post(f"/approvals/{id}", json={"type": "reject", "reason": "not today"})

    assert "not today" in last_words(person, thread)
    assert word not in shared.lines("mail")


def test_staff_see_the_request_and_not_the_thread_and_the_tool_runs_as_its_owner(shared, word):
    owner, staff = shared.person(tenant=word), shared.person("approver", "support", tenant=word).browser()
    thread, id = asking(owner, f"refund {word}")

    for other in (owner, shared.person("admin", tenant=word), shared.person("approver", "support")):
        assert other.browser().post(f"/approvals/{id}", json={"type": "approve"}).status_code == (
            403 if other is owner else 404
        )
    assert [request["owner"] for request in staff.get("/approvals").json()] == [owner.id]
    assert staff.get(f"/threads/{thread}").status_code == 404
    staff.post(f"/approvals/{id}", json={"type": "approve"}).raise_for_status()

    assert last_words(owner, thread) == "Result: refunded"
    assert f"{word} for {owner.id}" in shared.lines("refunds")


def test_a_request_for_staff_outlives_new_input(shared, word):
    owner, staff = shared.person(tenant=word), shared.person("approver", "support", tenant=word).browser()
    thread, id = asking(owner, f"refund {word}")
    owner.sdk.runs.wait(thread, "agent", input=says("any news?"))

    staff.post(f"/approvals/{id}", json={"type": "approve"}).raise_for_status()

    until(lambda: owner.sdk.threads.get(thread)["status"] == "idle")
    assert shared.lines("refunds").count(f"{word} for {owner.id}") == 1


def test_a_question_can_be_answered_by_route(person):
    thread = person.thread()
    [asked] = person.sdk.runs.wait(thread, "ask", input={})["__interrupt__"]

    run = person.browser().post(f"/approvals/{asked['id']}", json={"type": "answer", "value": "red"}).json()["run_id"]

    assert person.sdk.runs.join(thread, run) == {"log": ["red", "after"]}


def test_an_answer_from_outside_the_server_is_followed_up(shared, person, word):
    thread, id = asking(person, f"mail {word}")

    with shared.journal() as journal:
        journal.answer(id, Approve(), by=person.user)

    until(lambda: word in shared.lines("mail"))
    assert last_words(person, thread) == "Result: sent"


def test_stopping_a_thread_rejects_what_it_waits_for(shared, person, word):
    thread, id = asking(person, f"mail {word}")

    assert person.http.post(f"/threads/{thread}/stop").json() == {"cancelled": 0}

    assert person.browser().post(f"/approvals/{id}", json={"type": "approve"}).status_code == 404
    assert person.sdk.threads.get(thread)["status"] == "idle"


def test_a_run_that_is_stopped_in_a_tool_leaves_a_valid_conversation(shared, person, word):
    gate, thread = shared.gate(), person.thread()
    person.sdk.runs.create(thread, "agent", input=says(f"note {word} {gate.name}"))
    gate.reached()

    assert shared.person("admin").browser().post(f"/users/{person.id}/stop").json() == {"cancelled": 1}

    messages = person.sdk.runs.wait(thread, "agent", input=says("hello"))["messages"]
    assert [message["type"] for message in messages] == ["human", "ai", "tool", "human", "ai"]
    assert shared.lines("notes").count(word) == 1


def test_an_edit_that_does_not_fit_leaves_the_request_as_it_was(fronts):
    server = fronts()
    server.site.submit("agent", says("mail office"))
    server.site.work()
    [request] = server.http.get("/approvals").json()
    edit = {"type": "edit", "args": {"recipient": "home"}}
    run = {"assistant_id": "agent", "command": {"resume": {request["id"]: edit}}}

    for path, body in ((f"/approvals/{request['id']}", edit), ("/threads/t1/runs", run)):
        reply = server.http.post(path, json=body)
        assert (reply.status_code, "recipient" in reply.text) == (422, True)
    assert server.http.get("/approvals").json() == [request]


def test_an_owner_is_told_whom_their_request_waits_for(fronts):
    server = fronts()
    server.site.submit("agent", says("refund 7"))
    server.site.work()
    [request] = server.client(User("staff", ["approver", "support"])).get("/approvals").json()
    path, approve = f"/approvals/{request['id']}", {"type": "approve"}

    reply = server.http.post(path, json=approve)

    assert (reply.status_code, "waits for role:support" in reply.text) == (403, True)
    assert server.client(User("other", ["runner"])).post(path, json=approve).status_code == 404


def test_a_stopped_runs_question_leaves_the_inbox_until_the_run_is_resumed(fronts):
    server = fronts()
    server.site.submit("ask", {})
    server.site.work()
    [request] = server.http.get("/approvals").json()

    server.http.post("/threads/t1/stop").raise_for_status()

    assert (server.http.get("/approvals").json(), server.site.asks.count()) == ([], 0)
    assert server.http.get("/threads/t1/steps").json()["requests"] == []
    assert server.http.post(f"/approvals/{request['id']}", json={"type": "answer", "value": 1}).status_code == 404
    server.site.submit("ask")
    server.site.work()
    assert server.http.get("/approvals").json() == [request]


def test_an_answer_to_a_thread_that_is_behind_its_witness_is_refused_with_the_way_out(fronts):
    server = fronts()
    server.site.submit("agent", says("mail office"))
    server.site.work()
    [request], path = server.http.get("/approvals").json(), server.site.journal.url.removeprefix("sqlite:///")
    with closing(sqlite3.connect(path)) as live, closing(sqlite3.connect(":memory:")) as backup:
        live.backup(backup)
        server.http.post(f"/approvals/{request['id']}", json={"type": "approve"}).raise_for_status()
        server.site.work()
        backup.backup(live)

    reply = server.http.post(f"/approvals/{request['id']}", json={"type": "approve"})

    assert (reply.status_code, "behind its witness" in reply.text, server.site.work()) == (409, True, [])
