"""The Assistant on the server: who may ask it, what its approver is shown, and what an approval saves."""

import pytest

from lockgate import Approve, User
from lockgate.flows.format import Flow
from lockgate.flows.host import FlowHost
from lockgate.testing import call

from support.chat_server import ChatServer, Reply, tool_call
from support.serving import OPERATOR, says, until
from support.studios import answer, greeter, mailing, ok, refusal, run, save, share, store

BYE = [{"op": "set_values", "id": "words", "values": {"template": "Bye, {name}"}}]


def proposing(studio, operations):
    """The model makes this edit, and then says what came of it."""
    studio.script = lambda said: (
        call("edit_flow", operations=operations) if said[-1].role == "user" else said[-1].content
    )


def ask(client, id, thread="t"):
    body = {"assistant_id": f"flow:{id}:assistant", "input": says("Change it"), "if_not_exists": "create"}
    return client.post(f"/threads/{thread}/runs/wait", json=body)


def asked(client, id):
    return ok(ask(client, id))["__interrupt__"][0]["id"]


def approve(client, request):
    going = ok(client.post(f"/approvals/{request}", json={"type": "approve"}))
    return ok(client.get(f"/threads/t/runs/{going['run_id']}/join"))


def history(studio, id):
    return [(line.by, line.note) for line in studio.site.versions.history(id)]


def test_an_edit_waits_with_its_diff_and_once_approved_is_a_version_that_can_be_taken_back(studio):
    http, id = studio.user("other", "editor"), store(studio.editor, greeter())
    share(studio.editor, f"/flows/{id}", other="edit")
    proposing(studio, BYE)

    request = asked(http, id)

    assert "Bye, {name}" in ok(http.get("/approvals"))[0]["preview"]
    proposal = ok(http.get(f"/flows/{id}/proposals/{request}"))
    assert (proposal["base_version"], proposal["is_current"], proposal["diff"]["changed"][0]["id"]) == (
        1,
        True,
        "words",
    )
    assert studio.editor.get(f"/flows/{id}/proposals/{request}").status_code == 404
    assert http.get(f"/flows/{store(http, greeter())}/proposals/{request}").status_code == 404
    assert answer(http, id) == "Hello, you"

    approve(http, request)

    assert ok(http.get(f"/flows/{id}"))["flow"] == proposal["flow"]
    assert (answer(http, id), history(studio, id)[1:]) == ("Bye, you", [("other", "Edited by the Assistant")])
    user = User("other", ["editor"])
    agent = studio.site.target_for(f"flow:{id}:assistant", user).agent
    agent.resume("t", {agent.undo("t", user=user).pending[0].id: Approve()}, user=user)
    assert Flow.from_data(ok(http.get(f"/flows/{id}"))["flow"]) == greeter()


def test_it_runs_on_the_model_key_of_whoever_asks(studio, monkeypatch):
    studio.site.editions.base = FlowHost(is_shared=True, model="openai:gpt-5.4-mini")
    http, id = studio.user("other", "editor"), store(studio.editor, greeter())
    share(studio.editor, f"/flows/{id}", other="edit")
    ok(studio.editor.put("/secrets/OPENAI_API_KEY", json={"value": "the-owners-key-0123"}), 204)
    assert "no key for openai" in refusal(ask(http, id), 422)
    ok(http.put("/secrets/OPENAI_API_KEY", json={"value": "the-askers-key-4567"}), 204)

    with ChatServer(Reply(calls=[tool_call("edit_flow", operations=BYE)]), "Done.") as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        assert approve(http, asked(http, id))["messages"][-1]["content"] == "Done."

    assert {request.headers["authorization"] for request in server.requests} == {"Bearer the-askers-key-4567"}
    assert answer(http, id) == "Bye, you"


def test_an_edit_ends_the_grant_of_the_node_that_it_changes(studio):
    http, id = studio.editor, store(studio.editor, mailing())
    ok(http.put(f"/flows/{id}/grants/mail", json={"version": 1}))
    proposing(studio, [{"op": "set_values", "id": "mail", "values": {"to": "else@example.com"}}])
    request = asked(http, id)
    assert "Standing grants that end:\n* mail" in ok(http.get(f"/approvals/{request}"))["preview"]

    approve(http, request)
    ok(http.post(f"/flows/{id}/versions/1/restore"))

    assert (run(http, id).status_code, studio.sent) == (202, [])


def test_an_edit_may_call_a_flow_of_the_project_that_was_not_called_before(studio):
    http, id = studio.editor, store(studio.editor, greeter())
    store(http, greeter("Inner {name}", name="inner"))
    operations = [
        {"op": "remove_node", "id": "words"},
        {"op": "add_node", "id": "sub", "type": "sub_flow", "values": {"flow": "inner"}},
        {"op": "connect", "output": "ask.message", "input": "sub.input"},
        {"op": "connect", "output": "sub.text", "input": "say.input"},
    ]
    proposing(studio, operations)
    request = asked(http, id)
    assert "Still to do" not in ok(http.get(f"/approvals/{request}"))["preview"]

    approve(http, request)

    assert answer(http, id) == "Inner you"


def test_an_approval_changes_nothing_once_another_has_saved(studio):
    http, id = studio.editor, store(studio.editor, greeter())
    proposing(studio, BYE)
    request = asked(http, id)
    save(http, id, greeter("Mine, {name}"))

    assert not ok(http.get(f"/flows/{id}/proposals/{request}"))["is_current"]
    assert "has changed meanwhile" in approve(http, request)["messages"][-1]["content"]
    assert answer(http, id) == "Mine, you"


def test_only_those_who_may_edit_the_flow_have_its_assistant_and_a_thread_keeps_to_one_flow(studio):
    http, id = studio.editor, store(studio.editor, greeter())
    share(http, f"/flows/{id}", user="run", runner="edit")
    proposing(studio, BYE)

    assert ask(studio.user("user", "editor"), id).status_code == 403
    assert ask(studio.user("runner"), id).status_code == 403
    assert ask(studio.user("stranger", "admin"), id).status_code == 422
    assert ask(studio.user("editor", "editor", tenant="other"), id).status_code == 422
    assert run(http, f"{id}:assistant").status_code == 404
    asked(http, id)
    assert "belongs to" in refusal(ask(http, store(http, greeter())), 409)


def test_an_editors_key_without_the_scope_can_neither_ask_nor_answer_nor_write_its_thread(studio):
    http, id = studio.editor, store(studio.editor, greeter())
    plain, name = studio.user("editor", "editor", scopes=["read", "run", "approve"]), f"flow:{id}:assistant"
    proposing(studio, BYE)
    request = asked(http, id)

    for path, body in [
        ("/runs", {"assistant_id": name, "input": says("Change it")}),
        ("/v1/chat/completions", {"model": name, **says("Change it")}),
        ("/runs/crons", {"assistant_id": name, "input": says("Change it"), "schedule": "* * * * *"}),
        ("/threads/t/runs", {"assistant_id": name, "command": {"resume": {request: {"type": "approve"}}}}),
        ("/threads/t/state", {"values": says("Change it")}),
        (f"/approvals/{request}", {"type": "approve"}),
    ]:
        reply = plain.post(path, json=body)
        assert (path, reply.status_code, "scope 'edit'" in reply.text) == (path, 403, True)
    assert plain.post("/assistants", json={"graph_id": name}).status_code == 422
    assert len(history(studio, id)) == 1


@pytest.mark.parametrize("lost", ["share", "role"])
def test_the_right_to_edit_is_checked_again_when_the_edit_is_made(studio, monkeypatch, lost):
    http, id = studio.user("other", "editor"), store(studio.editor, greeter())
    share(studio.editor, f"/flows/{id}", other="edit")
    proposing(studio, BYE)
    request, to_run = asked(http, id), studio.site.target_to_run

    def lose_it_in_the_run(*args):
        target = to_run(*args)
        if lost == "share":
            share(studio.editor, f"/flows/{id}", other="run")
        else:
            studio.site.accounts.change(User("other"), by=OPERATOR, roles=["runner"])
        return target

    monkeypatch.setattr(studio.site, "target_to_run", lose_it_in_the_run)
    ok(http.post(f"/approvals/{request}", json={"type": "approve"}))

    until(lambda: "not enough for this" in http.get("/threads/t/state").text)
    assert len(history(studio, id)) == 1
