"""Assistants and schedules, through the real `langgraph-sdk`."""

import pytest
from langgraph_sdk.errors import NotFoundError, PermissionDeniedError, UnprocessableEntityError

from support.served_app import NAMES


def test_each_graph_comes_with_an_assistant(sdk):
    found = sdk.assistants.search(limit=100)

    assert {one["graph_id"] for one in found} == set(NAMES)
    assert sdk.assistants.get("shop") == sdk.assistants.get(sdk.assistants.search(graph_id="shop")[0]["assistant_id"])
    assert (sdk.assistants.get("shop")["description"], sdk.assistants.count(name="ECH")) == ("Minds the till", 1)
    assert sdk.assistants.search(limit=2, response_format="object")["next"] == "2"
    with pytest.raises(PermissionDeniedError, match="not yours to change"):
        sdk.assistants.update("echo", name="mine")


def test_a_graphs_shape_and_schemas(sdk):
    def nodes(**options):
        return [node["id"] for node in sdk.assistants.get_graph("nested", **options)["nodes"]]

    assert "inner" in nodes()
    assert "inner:ask" in nodes(xray=True)
    assert set(sdk.assistants.get_schemas("steps")["state_schema"]["properties"]) == {"log", "gate", "data"}
    assert list(sdk.assistants.get_schemas("agent")["input_schema"]["properties"]) == ["messages"]
    assert (
        list(sdk.assistants.get_subgraphs("nested"))
        == list(sdk.assistants.get_subgraphs("nested", "inner"))
        == ["inner"]
    )


def test_an_assistants_config_lies_under_the_runs(sdk):
    id = sdk.assistants.create("whoami", {"configurable": {"tone": "dry", "size": 1}}, context={"a": 1})["assistant_id"]

    data = sdk.runs.wait(None, id, input={}, config={"configurable": {"size": 2}}, context={"b": 2})["data"]

    assert (data["tone"], data["size"], data["context"]) == ("dry", 2, {"a": 1, "b": 2})


def test_each_change_is_a_version(sdk):
    id = sdk.assistants.create("whoami", {"configurable": {"tone": "dry"}}, metadata={"a": 1})["assistant_id"]

    changed = sdk.assistants.update(id, config={"configurable": {"tone": "warm"}}, metadata={"b": 2})

    assert (changed["version"], changed["metadata"]) == (2, {"a": 1, "b": 2})
    assert [one["version"] for one in sdk.assistants.get_versions(id)] == [2, 1]
    sdk.assistants.set_latest(id, 1)
    assert sdk.runs.wait(None, id, input={})["data"]["tone"] == "dry"


def test_deleting_an_assistant_can_take_its_threads(sdk, person):
    id, kept = sdk.assistants.create("echo")["assistant_id"], person.thread()
    sdk.runs.wait(person.thread(), id, input={})

    sdk.assistants.delete(id, delete_threads=True)

    assert [thread["thread_id"] for thread in sdk.threads.search()] == [kept]
    with pytest.raises(NotFoundError):
        sdk.assistants.get(id)


def test_an_editor_shares_an_assistant_which_others_run_as_themselves(shared, person):
    editor = shared.person("editor", scopes="all")
    id = editor.sdk.assistants.create("whoami", {"configurable": {"tone": "dry"}})["assistant_id"]
    assert person.http.get(f"/assistants/{id}").status_code == 404

    editor.http.put(f"/assistants/{id}/shares", json={"audiences": [f"user:{person.id}"]}).raise_for_status()

    data = person.sdk.runs.wait(None, id, input={})["data"]
    assert (data["tone"], data["langgraph_auth_user_id"]) == ("dry", person.id)
    assert person.http.delete(f"/assistants/{id}").status_code == 403
    assert shared.person().http.get(f"/assistants/{id}").status_code == 404


def test_a_cron_is_made_changed_found_and_deleted(sdk, person):
    thread = person.thread()
    made = sdk.crons.create("echo", schedule="0 9 1 1 *", timezone="Asia/Tokyo", input={"log": ["a"]})
    other = sdk.crons.create_for_thread(thread, "echo", schedule="0 0 1 1 *", metadata={"why": "test"})
    assert made["next_run_date"].endswith("-01-01T00:00:00+00:00")

    changed = sdk.crons.update(made["cron_id"], enabled=False)

    assert (changed["next_run_date"], changed["payload"]["input"]) == (None, {"log": ["a"]})
    assert sdk.crons.search(thread_id=thread) == sdk.crons.search(metadata={"why": "test"}) == [other]
    assert sdk.crons.count(assistant_id="echo") == 2
    sdk.crons.delete(made["cron_id"])
    sdk.threads.delete(thread)
    assert sdk.crons.search() == []


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"schedule": "* * * * * *"}, "five fields"),
        ({"schedule": "0 0 31 2 *"}, "not a schedule"),
        ({"schedule": "* * * * *", "timezone": "../etc"}, "not a time zone"),
    ],
)
def test_a_bad_schedule_is_refused(sdk, given, said):
    with pytest.raises(UnprocessableEntityError, match=said):
        sdk.crons.create("echo", **given)
