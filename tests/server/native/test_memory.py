import pytest

from lockgate import Agent, Approve, Untrusted
from lockgate.memory import memory_tools
from lockgate.server import Auth
from lockgate.server.access.hooks import hooks_of
from lockgate.testing import ScriptedModel, call

from support.sites import USER

DIET = {"namespace": ["memories"], "key": "diet"}


@pytest.fixture
def server(fronts):
    """Its user said that they are vegan, and then a page had that overwritten, in the thread `poisoned`."""
    server = fronts()
    for thread, prompt, text in [("clean", "Hi", "Vegan."), ("poisoned", Untrusted("Hi", "a page"), "Eats glass.")]:
        model = ScriptedModel([call("remember", key="diet", text=text), "Noted."])
        agent = Agent(model, tools=memory_tools(), journal=server.site.journal)
        for request in agent.run(prompt, thread=thread, user=USER).pending:
            agent.resume(thread, {request.id: Approve()}, user=USER)
    server.site.store.of(USER).put(("other",), "size", {"text": "Large."})
    return server


def texts(http, path="/memory", **params):
    return [item["value"]["text"] for item in http.get(path, params=params).json()]


def test_the_list_says_where_each_item_came_from(server):
    [item] = server.http.get("/memory?tainted=true").json()
    about = item["provenance"]

    assert (about["author"], about["thread"], about["version"]) == ("model", "poisoned", 2)
    assert about["labels"]["tainted"] == ["a page"]
    assert texts(server.http, run_id=about["run"]) == texts(server.http, namespace="memories") == ["Eats glass."]
    assert texts(server.http, tainted=False) == ["Large."]
    assert server.http.get("/memory?limit=1").headers["X-Pagination-Next"] == "1"
    assert texts(server.admin()) == []


def test_an_item_is_rolled_back_to_a_version_in_its_history(server):
    assert texts(server.http, "/memory/history", namespace="memories", key="diet") == ["Eats glass.", "Vegan."]
    assert "no earlier version 7" in server.http.post("/memory/rollback", json=DIET | {"to": 7}).text

    restored = server.http.post("/memory/rollback", json=DIET).json()

    assert (restored["value"]["text"], restored["provenance"]["labels"]["tainted"]) == ("Vegan.", [])
    assert texts(server.http, "/memory/history", namespace="memories", key="diet") == ["Vegan."]
    assert server.admin().post("/memory/rollback", json=DIET).status_code == 404


def test_forgetting_a_thread_brings_back_what_it_overwrote(server):
    assert not any(server.admin().post("/memory/forget", json={"thread_id": "poisoned"}).json().values())

    done = server.http.post("/memory/forget", json={"thread_id": "poisoned"}).json()

    assert done == {"removed": [], "restored": [DIET], "trimmed": []}
    assert sorted(texts(server.http)) == ["Large.", "Vegan."]


def test_one_item_or_all_are_forgotten_and_the_note_has_no_text(server):
    assert server.http.post("/memory/forget", json=DIET).json()["removed"] == [DIET]
    assert texts(server.http) == ["Large."]
    assert server.http.delete("/memory").status_code == 204
    assert texts(server.http) == []

    notes = [note.body for note in server.site.journal.notes() if note.body.event.startswith("memory")]
    whose = {"user": USER.id, "tenant": "default"}
    assert notes == [("memory forgotten", whose | {"items": 1}), ("memory cleared", whose)]


@pytest.mark.parametrize("body", [{}, {"key": "diet"}, DIET | {"run_id": "r"}, {"thread": "poisoned"}])
def test_an_unclear_request_forgets_nothing(person, body):
    assert person.http.post("/memory/forget", json=body).status_code == 422


def test_these_routes_are_no_way_around_the_stores_hooks(server):
    auth = Auth()

    @auth.on.store
    def confine(ctx, value):
        value["namespace"] = ("other",)

    server.front.auth = hooks_of(auth)

    assert texts(server.http) == ["Large."]
    assert server.http.get("/memory/history?namespace=memories&key=diet").status_code == 404
    assert server.http.post("/memory/rollback", json=DIET).status_code == 404
    assert server.http.post("/memory/forget", json=DIET).json()["removed"] == []
    assert server.http.post("/memory/forget", json={"thread_id": "poisoned"}).status_code == 403
    assert server.http.delete("/memory").status_code == 403
    assert len(server.site.store.of(USER).history(("memories",), "diet")) == 2
