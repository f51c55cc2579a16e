"""What was shared passes to no stranger, and a graph that a hook bars is reached by no other way."""

import uuid

import pytest

from lockgate import User
from lockgate.server import Auth
from lockgate.server.access.hooks import hooks_of
from lockgate.server.running.assistants import MOST_VERSIONS
from lockgate.server.site import Site

from support.sites import USER

ID = str(uuid.UUID(int=1))
OWN = {"graph_id": "echo", "assistant_id": ID}


def share(http, path, *audiences):
    return http.put(f"{path}/shares", json={"audiences": audiences}).status_code


def test_a_shared_id_stays_its_owners(fronts):
    server, path = fronts(), f"/assistants/{ID}"
    first, second = (server.client(User(name, ["editor"])) for name in ("first", "second"))
    for http in (first, second):
        http.post("/assistants", json=OWN).raise_for_status()
    assert share(first, path, "role:runner") == 200

    first.delete(path).raise_for_status()
    assert share(second, path, "role:runner") == 409
    first.post("/assistants", json=OWN).raise_for_status()
    assert server.http.get(path).status_code == 404
    assert share(first, path, "role:runner") == 200

    server.admin().delete("/users/first").raise_for_status()
    assert share(second, path, "role:runner") == 409


def test_the_next_account_of_a_name_inherits_no_share(fronts):
    server, paths = fronts(), ("/threads/t", f"/assistants/{ID}")
    owner = server.client(User("owner", ["editor"]))
    owner.post("/threads", json={"thread_id": "t"})
    owner.post("/assistants", json=OWN)
    for path in paths:
        assert share(owner, path, f"user:{USER.id}", "user:other") == 200

    server.admin().delete(f"/users/{USER.id}").raise_for_status()

    for user, status in ((USER, 404), (User("other", ["runner"]), 200)):
        assert [server.client(user).get(path).status_code for path in paths] == [status, status]


def test_old_versions_are_kept_apart_and_go_with_their_assistant(fronts):
    server = fronts()
    http, journal = server.http, server.site.journal
    http.post("/assistants", json=OWN)
    for number in range(2, MOST_VERSIONS + 3):
        http.patch(f"/assistants/{ID}", json={"name": f"name {number}."}).raise_for_status()

    assert http.post(f"/assistants/{ID}/latest", json={"version": 2}).status_code == 404
    assert http.post(f"/assistants/{ID}/latest", json={"version": 3}).json()["name"] == "name 3."
    assert str(journal.cards("assistants").of()).count("name ") == 1
    assert len(journal.cards("assistant_versions").of()) == MOST_VERSIONS
    http.delete(f"/assistants/{ID}")
    assert journal.cards("assistant_versions").of() == []


@pytest.fixture
def barring(fronts, monkeypatch):
    auth = Auth()
    auth.on.threads.create_run(lambda ctx, value: value["graph_id"] != "steps")
    monkeypatch.setattr(Site, "load_auth", lambda self: hooks_of(auth))
    return fronts()


def test_a_barred_graph_is_not_reached_through_ones_own_assistant(barring):
    http, cron = barring.http, {"assistant_id": ID, "schedule": "0 0 1 1 *"}
    http.post("/assistants", json=OWN | {"graph_id": "steps"}).raise_for_status()
    assert http.post("/runs", json={"assistant_id": ID}).status_code == 403
    assert http.post("/runs/crons", json=cron).status_code == 403

    http.patch(f"/assistants/{ID}", json={"graph_id": "echo"}).raise_for_status()
    http.post("/runs/crons", json=cron).raise_for_status()

    assert http.patch(f"/assistants/{ID}", json={"graph_id": "steps"}).status_code == 403
    assert http.post(f"/assistants/{ID}/latest", json={"version": 1}).status_code == 403


def test_a_hook_on_an_answer_is_told_the_graph(barring):
    barring.site.submit("ask", {})
    barring.site.work()
    [request] = barring.http.get("/approvals").json()

    assert barring.http.post(f"/approvals/{request['id']}", json={"type": "answer", "value": 1}).status_code == 200
