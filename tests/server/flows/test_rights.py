"""A right to one flow gives nothing more, and is gone on every server once it is taken away."""

import pytest

from lockgate import Journal, User
from lockgate.journal.copying import copy_journal
from lockgate.server.running import crons

from support.flows import flow_of
from support.serving import OPERATOR, says
from support.studios import (
    Studio,
    answer,
    greeter,
    mailing,
    ok,
    outer,
    reader,
    refusal,
    run,
    save,
    share,
    store,
    upload,
)


def test_an_editor_of_one_flow_cannot_name_it_into_another(studio):
    http, other = studio.editor, studio.user("other", "editor")
    inner, id, theirs = (store(http, one) for one in (greeter(name="inner"), outer("inner"), greeter("{name}!")))
    share(http, f"/flows/{theirs}", other="edit")

    assert "calls a sub-flow" in refusal(other.patch(f"/flows/{theirs}", json={"endpoint_name": "inner"}), 409)
    assert answer(http, id) == "Hello, you"
    ok(http.delete(f"/flows/{inner}"), 204)
    assert "calls a sub-flow" in refusal(other.patch(f"/flows/{theirs}", json={"name": "inner"}), 409)
    ok(http.patch(f"/flows/{theirs}", json={"name": "inner"}))
    assert answer(http, id) == "you!"


def test_a_sub_flows_name_means_the_same_flow_for_every_caller(studios):
    studio = studios()
    http, runner = studio.editor, studio.user("runner")
    store(http, greeter(), endpoint_name="inner")
    for id in (store(http, greeter(name="inner")), store(http, outer("inner"))):
        share(http, f"/flows/{id}", runner="run")

    assert "no flow 'inner' that you may run" in refusal(run(runner, id), 422)


def test_only_its_owner_gives_an_endpoint_name_to_another_flow(studios):
    studio = studios()
    http, other = studio.editor, studio.user("other", "editor")
    ok(http.delete(f"/flows/{store(http, greeter(), endpoint_name='billing')}"), 204)
    share(http, path := f"/flows/{store(http, greeter())}", other="edit")

    assert [one.patch(path, json={"endpoint_name": "billing"}).status_code for one in (other, http)] == [409, 200]


def test_a_file_is_lent_only_by_its_owner_typing_it_in(studio):
    http, other = studio.editor, studio.user("other", "editor")
    once_lent, private = upload(http, b"once lent"), upload(http, b"private")
    id = store(http, reader(once_lent))
    share(http, f"/flows/{id}", other="edit")

    save(other, id, reader(private))
    save(http, id, reader(private).but(description="An unrelated change"))
    assert "You have no file" in refusal(run(other, id), 422)
    ok(other.post(f"/flows/{id}/versions/1/restore"))
    assert "You have no file" in refusal(run(other, id), 422)
    ok(http.post(f"/flows/{id}/versions/2/restore"))
    assert answer(other, id) == "private"


def test_another_server_heeds_a_save_a_revoked_grant_an_unshare_and_a_deletion_at_once(studios):
    one, other = studios(), studios().start_worker()
    http, runner, id = one.editor, other.user("runner"), store(one.editor, mailing())
    share(http, f"/flows/{id}", runner="run")
    ok(http.put(f"/flows/{id}/grants/mail", json={"version": 1}))
    assert answer(runner, id) == "Done: Sent."

    save(http, id, mailing(done="{result}"))
    assert answer(runner, id) == "Sent."
    ok(http.delete(f"/flows/{id}/grants/mail"), 204)
    assert run(runner, id).status_code == 202
    share(http, f"/flows/{id}")
    assert run(runner, id).status_code == 404
    ok(http.delete(f"/flows/{id}"), 204)
    assert other.editor.get(f"/flows/{id}/versions/2").status_code == 404


@pytest.mark.parametrize("lost", ["share", "role"])
def test_a_schedule_starts_nothing_once_its_user_may_not_run_the_flow(studios, lost):
    studio = studios()
    timed = flow_of("clock.time > say.input", clock=("schedule", {"cron": "* * * * *"}), say="chat_output")
    http, id = studio.editor, store(studio.editor, timed)
    share(http, f"/flows/{id}", other="edit")
    ok(studio.user("other", "editor").put(f"/flows/{id}/schedules/clock"))

    if lost == "share":
        share(http, f"/flows/{id}", other="view")
    else:
        studio.site.accounts.change(User("other"), by=OPERATOR, roles=["viewer"])
    studio.site.journal.clock.advance(60)
    crons.fire_due(studio.site)

    assert ok(http.get(f"/flows/{id}/schedules"))[0]["error"]
    assert not any(studio.site.runs.census().values())


@pytest.mark.parametrize("path", ["/runs", "/runs/crons"])
def test_guarded_and_misshapen_tweaks_are_refused_in_langgraphs_protocol_too(studios, path):
    http = studios().editor
    body = {"assistant_id": f"flow:{store(http, mailing())}"} | ({"schedule": "* * * * *"} if "crons" in path else {})

    for tweaks in ({"mail": {"to": "else@example.com"}}, ["mail"], "mail", 1, {"mail": 1}, {"mail": ["to"]}):
        assert http.post(path, json=body | {"input": says("hi") | {"tweaks": tweaks}}).status_code == 422, tweaks


def test_a_tweak_ends_with_its_run_and_so_never_meets_a_grant(studio):
    flow = flow_of("mail.text > say.input", mail=("mail", {"to": "a@example.com", "body": "Hi"}), say="chat_output")
    http, id = studio.editor, store(studio.editor, flow)
    ok(http.put(f"/flows/{id}/grants/mail", json={"version": 1}))
    thread = ok(run(http, id, tweaks={"mail": {"body": "Other words"}}), 202)["lockgate"]["thread_id"]
    copy = ok(http.post(f"/threads/{thread}/copy"))["thread_id"]

    for name, input in ((copy, None), (thread, None), (copy, {"messages": []}), (thread, {})):
        http.post(f"/threads/{name}/runs/wait", json={"assistant_id": f"flow:{id}", "input": input})

    assert studio.sent == [("a@example.com", "Hi")] * 2


@pytest.mark.postgres
def test_flows_outlast_a_new_key_and_a_copy_of_the_journal(studios, journal, postgres):
    old = studios()
    id = store(old.editor, mailing(doc=("file", {"path": upload(old.editor, b"lent")})), endpoint_name="desk")
    share(old.editor, f"/flows/{id}", runner="run")
    ok(old.editor.put(f"/flows/{id}/grants/mail", json={"version": 1}))

    old.site.journal.rotate_key(key := "7a" * 32, by=OPERATOR)
    old.stack.close()
    journal.close()
    copy_journal(old.site.journal.url, postgres, keys=key)

    new = Studio(old.stack, Journal(postgres, keys=key)).start_worker()
    assert answer(new.user("runner"), "desk") == "Done: Sent."
    assert save(new.editor, id, greeter())["ungranted"] == ["mail"]
