"""Threads and their checkpoints, through the real `langgraph-sdk`."""

import pytest
from langgraph_sdk.errors import ConflictError, NotFoundError, PermissionDeniedError, UnprocessableEntityError

from support.serving import says


def test_a_thread_is_made_changed_and_found(sdk):
    made = sdk.threads.create(metadata={"topic": "tea", "tags": ["a", "b"]})
    id, other = made["thread_id"], sdk.threads.create(metadata={"topic": "jam"})["thread_id"]
    assert (made["status"], made["values"]) == ("idle", None)

    assert sdk.threads.update(id, metadata={"size": 2})["metadata"] == {"topic": "tea", "tags": ["a", "b"], "size": 2}
    sdk.runs.wait(other, "echo", input={"data": {"n": 1}})

    def found(**search):
        return [thread["thread_id"] for thread in sdk.threads.search(**search)]

    assert found() == [other, id]
    assert found(sort_order="asc", limit=1) == found(offset=1) == found(metadata={"tags": ["b"]}) == [id]
    assert found(values={"data": {"n": 1}}) == found(metadata={"graph_id": "echo"}) == found(ids=[other]) == [other]
    assert (found(status="busy"), sdk.threads.count(), sdk.threads.count(metadata={"size": 2})) == ([], 2, 1)
    picked = sdk.threads.search(ids=[other], select=["status"], extract={"last": "values.log[-1]"})
    assert picked == [{"status": "idle", "extracted": {"last": "echo"}}]


def test_an_id_is_taken_once(sdk):
    sdk.threads.create(thread_id="mine", metadata={"n": 1})

    with pytest.raises(ConflictError, match="already"):
        sdk.threads.create(thread_id="mine")
    assert sdk.threads.create(thread_id="mine", if_exists="do_nothing")["metadata"] == {"n": 1}


def test_state_and_history(sdk, person):
    thread = person.thread()
    assert (sdk.threads.get_state(thread)["values"], sdk.threads.get_history(thread)) == ({}, [])
    sdk.runs.wait(thread, "steps", input={})

    history = sdk.threads.get_history(thread)

    assert [state["next"] for state in history] == [[], ["third"], ["second"], ["first"], ["__start__"]]
    assert history[0] == sdk.threads.get_state(thread)
    assert history[0]["parent_checkpoint"] == history[1]["checkpoint"]
    assert sdk.threads.get_state(thread, checkpoint=history[2]["checkpoint"])["values"] == {"log": ["first"]}
    assert sdk.threads.get_state(thread, checkpoint_id=history[2]["checkpoint_id"])["next"] == ["second"]
    assert sdk.threads.get_history(thread, before=history[1]["checkpoint"], limit=2) == history[2:4]
    assert sdk.threads.get_history(thread, metadata={"step": 1}) == [history[2]]


def test_a_subgraphs_state_is_shown_when_asked_for(sdk, person):
    thread = person.thread()
    sdk.runs.wait(thread, "nested", input={})

    [task] = sdk.threads.get_state(thread, subgraphs=True)["tasks"]

    assert (task["name"], task["state"]["next"]) == ("inner", ["ask"])


def test_state_is_updated_as_a_node(sdk, person):
    thread = person.thread()
    sdk.runs.wait(thread, "steps", input={}, interrupt_before=["second"])

    updated = sdk.threads.update_state(thread, {"log": ["by hand"]}, as_node="second")

    assert updated["checkpoint"]["checkpoint_id"] == sdk.threads.get_state(thread)["checkpoint_id"]
    assert sdk.runs.wait(thread, "steps") == {"log": ["first", "by hand", "third"]}
    with pytest.raises(UnprocessableEntityError, match="cannot take these values"):
        sdk.threads.update_state(thread, {"log": 5})


def test_a_thread_can_begin_with_a_history(sdk):
    steps = [{"updates": [{"values": {"log": ["given"]}, "as_node": "first"}]}]

    thread = sdk.threads.create(graph_id="steps", supersteps=steps)

    assert thread["values"] == {"log": ["given"]}
    assert sdk.runs.wait(thread["thread_id"], "steps")["log"] == ["given", "second", "third"]


def test_a_busy_thread_cannot_be_edited(shared, sdk, person):
    gate, thread = shared.gate(), person.thread()
    sdk.runs.create(thread, "steps", input={"gate": gate.name})

    with pytest.raises(ConflictError, match="is busy"):
        sdk.threads.update_state(thread, {"log": ["x"]})
    gate.open()


@pytest.mark.parametrize("is_pruned", [False, True])
def test_a_copy_goes_its_own_way(sdk, person, is_pruned):
    thread = person.thread(metadata={"topic": "tea"})
    sdk.runs.wait(thread, "steps", input={})
    if is_pruned:
        assert sdk.threads.prune([thread], strategy="keep_latest") == {"pruned_count": 1}

    copy = sdk.threads.copy(thread)

    assert (copy["metadata"]["topic"], len(sdk.threads.get_history(copy["thread_id"]))) == (
        "tea",
        1 if is_pruned else 5,
    )
    assert len(sdk.runs.wait(copy["thread_id"], "steps", input={})["log"]) == 6
    assert len(sdk.threads.get(thread)["values"]["log"]) == 3


def test_a_copy_is_as_tainted_as_the_original(shared, sdk, person):
    thread = person.thread()
    person.http.post(
        f"/threads/{thread}/runs/wait", json={"assistant_id": "agent", "input": says("hi"), "untrusted": True}
    )

    result = sdk.runs.wait(sdk.threads.copy(thread)["thread_id"], "agent", input=says("note copied"))

    assert result["__interrupt__"][0]["value"]["tool"] == "note"
    assert "__interrupt__" not in sdk.runs.wait(person.thread(), "agent", input=says("note clean"))


def test_deleting_a_thread_stops_its_run_and_destroys_its_key(shared, sdk, person):
    gate, thread = shared.gate(), person.thread(metadata={"topic": "private"})
    sdk.runs.create(thread, "steps", input={"gate": gate.name})
    gate.reached()

    sdk.threads.delete(thread)

    with pytest.raises(NotFoundError):
        sdk.threads.get(thread)
    with shared.journal() as journal:
        assert [info.id for info in journal.threads(user=person.user, status="erased")] == [thread]
    assert sdk.threads.create(thread_id=thread)["metadata"] == {}
    assert sdk.runs.list(thread) == []


def test_a_thread_that_never_ran_can_be_deleted(sdk, person):
    assert sdk.threads.prune([person.thread(), "unknown"]) == {"pruned_count": 1}
    assert sdk.threads.search() == []


def test_a_ttl_becomes_the_threads_expiry(shared, sdk, person):
    thread = person.thread(ttl=90)
    sdk.runs.wait(thread, "echo", input={})

    with shared.journal() as journal:
        assert journal.read(thread, person.user)[1].expiry.seconds == 90 * 60


def test_a_shared_thread_can_be_read_and_copied_but_not_changed(shared, person):
    reader, outsider = shared.person("runner", "auditors"), shared.person("auditors", "runner", tenant="other")
    thread = person.thread()
    person.sdk.runs.wait(thread, "agent", input=says("hello"))

    person.http.put(f"/threads/{thread}/shares", json={"audiences": ["role:auditors"]}).raise_for_status()

    assert reader.sdk.threads.get(thread) == person.sdk.threads.get(thread)
    assert [(one["thread_id"], one["owner"]) for one in reader.http.get("/shared-threads").json()] == [
        (thread, person.id)
    ]
    assert outsider.http.get(f"/threads/{thread}").status_code == 404
    with pytest.raises(PermissionDeniedError, match="shared with you to read"):
        reader.sdk.threads.delete(thread)
    copy = reader.sdk.threads.copy(thread)["thread_id"]
    [asked] = reader.sdk.runs.wait(copy, "agent", input=says("note x"))["__interrupt__"]
    assert "another user's thread" in asked["value"]["why"]

    person.http.put(f"/threads/{thread}/shares", json={"audiences": []})
    assert reader.http.get(f"/threads/{thread}").status_code == 404


@pytest.mark.parametrize("graph", ["steps", "agent"])
def test_anothers_copy_has_none_of_the_owners_secrets(shared, person, graph):
    reader, thread, secret = shared.person(), person.thread(), "Zq8-v1x7-Lm3p-Rt5w"
    input = says(f"key {secret}") if graph == "agent" else {"data": f"key {secret}"}
    person.sdk.runs.wait(thread, graph, input=input)
    if graph == "steps":
        person.sdk.runs.wait(
            thread, graph, command={"goto": {"node": "third", "input": input}}, interrupt_before=["third"]
        )
    with shared.journal() as journal:
        journal.vault.set("token", secret, user=person.user)
    person.http.put(f"/threads/{thread}/shares", json={"audiences": [f"user:{reader.id}"]})

    copy = reader.sdk.threads.copy(thread)

    assert copy["values"] == reader.sdk.threads.get(thread)["values"]
    assert "key " in str(copy["values"])
    with shared.journal() as journal:
        assert secret not in repr(list(journal.records(copy["thread_id"], user=reader.user)))
    assert reader.sdk.threads.get_state(copy["thread_id"])["next"] == person.sdk.threads.get_state(thread)["next"]


@pytest.mark.parametrize("marked", [None, "update", "step", "thread", "state"])
def test_an_untrusted_update_taints(sdk, person, marked):
    def mark(place):
        return {"untrusted": True} if marked == place else {}

    update = {"values": says("hi"), "as_node": "__start__"}
    steps = [{"updates": [update | mark("update")], **mark("step")}]
    body = {"metadata": {"graph_id": "agent"}, "supersteps": steps, **mark("thread")}
    thread = person.http.post("/threads", json=body).raise_for_status().json()["thread_id"]
    person.http.post(f"/threads/{thread}/state", json=update | mark("state")).raise_for_status()

    assert ("__interrupt__" in sdk.runs.wait(thread, "agent", input=says("note x"))) == bool(marked)


def test_a_users_secrets_are_not_shown(shared, sdk, person):
    with shared.journal() as journal:
        journal.vault.set("token", secret := "Zq8-v1x7-Lm3p-Rt5w", user=person.user)
    thread = person.thread()

    shown = [
        list(sdk.runs.stream(thread, "echo", input={"data": secret})),
        sdk.runs.wait(thread, "echo", input={}),
        sdk.threads.get(thread),
        sdk.threads.get_history(thread),
    ]

    assert [secret in repr(one) for one in shown] == [False] * 4
