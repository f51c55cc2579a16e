"""Runs, as the real `langgraph-sdk` starts, follows and cancels them."""

import asyncio

import pytest
from langgraph_sdk import get_client
from langgraph_sdk.errors import ConflictError, NotFoundError, UnprocessableEntityError

from support.serving import says, until

ALL_STEPS = ["first", "second", "third"]


def held(shared, person, **options):
    """A run of `steps` that waits in its second node."""
    gate, thread = shared.gate(), options.pop("thread", None) or person.thread()
    run = person.sdk.runs.create(thread, "steps", input={"gate": gate.name}, **options)
    gate.reached()
    return gate, thread, run["run_id"]


def test_waiting_gives_the_last_state(sdk):
    assert sdk.runs.wait(None, "echo", input={"log": ["in"]}) == {"log": ["in", "echo"]}
    assert sdk.threads.search() == []


def test_the_async_client_works_too(shared, person):
    async def main():
        async with get_client(url=shared.server.url, api_key=person.key) as client:
            thread = (await client.threads.create())["thread_id"]
            events = [part.event async for part in client.runs.stream(thread, "echo", input={"log": []})]
            return events, await client.runs.wait(thread, "echo", input={"log": []})

    assert asyncio.run(main()) == (["metadata", "values", "values"], {"log": ["echo", "echo"]})


def test_a_stream_has_each_mode_in_order(sdk, person):
    created = []
    stream = sdk.runs.stream(
        person.thread(), "steps", input={"log": []}, stream_mode=["updates", "custom"], on_run_created=created.append
    )
    parts = [(part.event, part.data) for part in stream]

    assert parts == [
        ("metadata", {"run_id": created[0]["run_id"], "attempt": 1}),
        ("custom", {"at": "first"}),
        *(("updates", {name: {"log": [name]}}) for name in ALL_STEPS),
    ]


@pytest.mark.parametrize("mode", ["tasks", "checkpoints", "debug"])
def test_the_modes_for_debugging_are_json(sdk, mode):
    assert {part.event for part in sdk.runs.stream(None, "echo", input={"log": []}, stream_mode=mode)} == {
        "metadata",
        mode,
    }


def test_a_subgraphs_events_are_named_by_its_namespace(sdk):
    names = [p.event for p in sdk.runs.stream(None, "nested", input={}, stream_mode="updates", stream_subgraphs=True)]

    assert [name.partition(":")[0] for name in names] == ["metadata", "updates|inner", "updates"]


def test_an_agents_reply_comes_in_pieces_of_one_id(sdk):
    parts = list(sdk.runs.stream(None, "agent", input=says("one two three"), stream_mode="messages-tuple"))[1:]

    assert {part.event for part in parts} == {"messages"}
    assert "".join(part.data[0]["content"] for part in parts) == "You said: one two three"
    assert len({(part.data[0]["id"], part.data[0]["type"]) for part in parts}) == 1


def test_the_older_messages_mode_gives_the_reply_so_far(sdk):
    parts = list(sdk.runs.stream(None, "agent", input=says("one two"), stream_mode="messages"))

    assert [part.event for part in parts[:3]] == ["metadata", "messages/metadata", "messages/partial"]
    assert parts[-1].data[0]["content"] == "You said: one two"


def test_an_agent_shows_and_takes_only_messages(sdk):
    result = sdk.runs.wait(None, "agent", input=says("hello"))

    assert [(m["type"], m["content"]) for m in result.pop("messages")] == [
        ("human", "hello"),
        ("ai", "You said: hello"),
    ]
    assert result == {}
    with pytest.raises(UnprocessableEntityError, match="takes only messages"):
        sdk.runs.create(None, "agent", input=says("hello") | {"vetted": {}})


def test_a_background_run_can_be_got_listed_and_joined(shared, person, sdk):
    gate, thread, run = held(shared, person, metadata={"why": "test"})
    assert (sdk.runs.get(thread, run)["status"], sdk.threads.get(thread)["status"]) == ("running", "busy")

    gate.open()

    assert sdk.runs.join(thread, run)["log"] == ALL_STEPS
    assert [(r["status"], r["metadata"]) for r in sdk.runs.list(thread)] == [("success", {"why": "test"})]
    assert sdk.runs.list(thread, status="error") == []
    sdk.runs.delete(thread, run)
    assert sdk.runs.list(thread) == []


def test_a_stream_goes_on_from_any_event_with_no_gap(shared, person, sdk):
    gate, thread, run = held(shared, person, stream_mode=["updates", "custom"])
    stream = sdk.runs.join_stream(thread, run)
    early = [next(stream) for _ in range(3)]
    stream.close()
    gate.open()

    rest = list(sdk.runs.join_stream(thread, run, last_event_id=early[-1].id))

    assert [part.id for part in early + rest] == ["1", "2", "3", "4", "5"]
    assert early + rest == list(sdk.runs.join_stream(thread, run))
    assert [p.event for p in sdk.runs.join_stream(thread, run, stream_mode="custom")] == ["metadata", "custom"]


def test_an_error_reaches_the_stream_the_waiter_and_the_lists(sdk, person):
    thread, error = person.thread(), {"error": "ValueError", "message": "the node failed"}

    last = list(sdk.runs.stream(thread, "fail", input={}))[-1]

    assert (last.event, last.data) == ("error", error)
    assert sdk.runs.wait(None, "fail", input={}, raise_error=False) == {"__error__": error}
    assert (sdk.threads.get(thread)["status"], sdk.runs.list(thread)[0]["status"]) == ("error", "error")


def test_a_question_pauses_the_thread_until_a_command_answers_it(sdk, person):
    thread = person.thread()

    [asked] = sdk.runs.wait(thread, "ask", input={"log": []})["__interrupt__"]
    paused = sdk.threads.get(thread)

    assert asked["value"] == "Which colour?"
    assert (paused["status"], list(paused["interrupts"].values())) == ("interrupted", [[asked]])
    assert sdk.runs.wait(thread, "ask", command={"resume": "blue"}) == {"log": ["blue", "after"]}
    assert sdk.threads.get(thread)["status"] == "idle"


def test_a_breakpoint_a_command_and_a_fork(sdk, person):
    thread = person.thread()
    assert sdk.runs.wait(thread, "steps", input={"log": []}, interrupt_before=["second"]) == {"log": ["first"]}
    before = sdk.threads.get_state(thread)["parent_checkpoint"]

    command = {"update": {"log": ["mine"]}}
    assert sdk.runs.wait(thread, "steps", command=command)["log"] == ["first", "mine", "second", "third"]
    assert sdk.runs.wait(thread, "steps", checkpoint=before) == {"log": ALL_STEPS}


def test_config_and_context_reach_nodes_but_cannot_say_who_calls(sdk, person):
    thread = person.thread()
    config = {"configurable": {"tone": "dry", "langgraph_auth_user_id": "admin", "thread_id": "other"}}

    data = sdk.runs.wait(thread, "whoami", input={}, config=config, context={"a": 1})["data"]

    assert (data["tone"], data["context"]) == ("dry", {"a": 1})
    assert (data["langgraph_auth_user_id"], data["thread_id"]) == (person.id, thread)


def test_an_agents_context_comes_only_through_the_applications_function(sdk, person):
    answer = sdk.runs.wait(None, "shop", input=says("till"), context={"lane": 3})["messages"][-1]["content"]

    assert answer == f"Result: {{'user': '{person.id}', 'lane': 3}}"
    with pytest.raises(UnprocessableEntityError, match=r"Served\(agent, context="):
        sdk.runs.create(None, "agent", input=says("hello"), context={"is_admin": True})


def test_a_recursion_limit_stops_the_run(sdk):
    result = sdk.runs.wait(None, "steps", input={}, config={"recursion_limit": 2}, raise_error=False)

    assert result["__error__"]["error"] == "GraphRecursionError"


def test_a_second_run_waits_its_turn(shared, person, sdk):
    gate, thread, _ = held(shared, person)
    second = sdk.runs.create(thread, "steps", input={"log": ["again"], "gate": ""})
    assert sdk.runs.get(thread, second["run_id"])["status"] == "pending"

    gate.open()

    assert sdk.runs.join(thread, second["run_id"])["log"] == [*ALL_STEPS, "again", *ALL_STEPS]


def test_a_second_run_can_be_rejected(shared, person, sdk):
    gate, thread, _ = held(shared, person)

    with pytest.raises(ConflictError, match="is busy"):
        sdk.runs.create(thread, "steps", input={}, multitask_strategy="reject")
    gate.open()


@pytest.mark.parametrize(("strategy", "kept", "listed"), [("interrupt", ["first"], 2), ("rollback", [], 1)])
@pytest.mark.parametrize("earlier", [[], ALL_STEPS])
def test_a_second_run_can_take_the_firsts_place(shared, person, sdk, strategy, kept, listed, earlier):
    thread = person.thread()
    if earlier:
        sdk.runs.wait(thread, "steps", input={})
    held(shared, person, thread=thread)

    result = sdk.runs.wait(thread, "steps", input={"log": ["new"], "gate": ""}, multitask_strategy=strategy)

    assert result["log"] == [*earlier, *kept, "new", *ALL_STEPS]
    assert len(sdk.runs.list(thread)) == listed + bool(earlier)


def test_cancelling_ends_the_run_and_names_who_did(shared, person, sdk):
    _, thread, run = held(shared, person)

    sdk.runs.cancel(thread, run, wait=True)

    assert (sdk.runs.get(thread, run)["status"], sdk.threads.get(thread)["status"]) == ("interrupted", "idle")
    with shared.journal() as journal:
        end = list(journal.records(thread, user=person.user))[-1]
    assert (end.actor.name, end.body.status) == (f"user:{person.id}", "stopped")
    with pytest.raises(ConflictError, match="has ended"):
        sdk.runs.cancel(thread, run)


def test_many_runs_can_be_cancelled_before_they_begin(sdk, person):
    thread = person.thread()
    for _ in range(2):
        sdk.runs.create(thread, "echo", input={}, after_seconds=3600)

    sdk.runs.cancel_many(status="pending")

    assert [run["status"] for run in sdk.runs.list(thread)] == ["interrupted"] * 2


def test_a_delayed_run_starts_by_itself_and_holds_up_no_other(sdk, person):
    thread = person.thread()
    sdk.runs.create(thread, "echo", input={"log": ["never"]}, after_seconds=3600)
    soon = sdk.runs.create(thread, "echo", input={"log": ["soon"]}, after_seconds=0.1)

    assert sdk.runs.join(thread, soon["run_id"]) == {"log": ["soon", "echo"]}


@pytest.mark.parametrize(("on_disconnect", "status"), [("cancel", "interrupted"), ("continue", "success")])
def test_leaving_a_stream_cancels_its_run_if_asked(shared, person, sdk, on_disconnect, status):
    gate, thread = shared.gate(), person.thread()
    body = {"assistant_id": "steps", "input": {"gate": gate.name}, "on_disconnect": on_disconnect}
    with person.http.stream("POST", f"/threads/{thread}/runs/stream", json=body):
        gate.reached()
    if on_disconnect == "continue":
        gate.open()

    until(lambda: sdk.runs.list(thread)[0]["status"] == status)


def test_a_batch_is_a_run_for_each(sdk):
    runs = sdk.runs.create_batch([{"assistant_id": "echo", "input": {"log": [n]}} for n in range(3)])

    assert [sdk.runs.join(run["thread_id"], run["run_id"])["log"][0] for run in runs] == [0, 1, 2]


def test_the_same_idempotency_key_gives_the_same_run(sdk, person):
    thread, headers = person.thread(), {"Idempotency-Key": "order-7"}

    results = [sdk.runs.wait(thread, "echo", input={}, headers=headers) for _ in range(2)]

    assert results == [{"log": ["echo"]}] * 2
    assert len(sdk.runs.list(thread)) == 1


def test_what_is_missing_is_named(sdk, person):
    with pytest.raises(UnprocessableEntityError, match=r"no assistant 'ehco'\. Did you mean 'echo'"):
        sdk.runs.create(None, "ehco", input={})
    with pytest.raises(NotFoundError, match="no thread 'new'"):
        sdk.runs.create("new", "echo", input={})
    assert sdk.runs.wait("new", "echo", input={}, if_not_exists="create") == {"log": ["echo"]}
    with pytest.raises(ConflictError, match="belongs to 'echo'"):
        sdk.runs.create("new", "steps", input={})
    assert "has not run yet" in sdk.runs.wait(person.thread(), "echo", raise_error=False)["__error__"]["message"]


def test_two_users_who_stream_at_once_each_see_their_own(shared):
    gate, people = shared.gate(), [shared.person(), shared.person()]
    streams = [
        one.sdk.runs.stream("same", "steps", input={"log": [one.id], "gate": gate.name}, if_not_exists="create")
        for one in people
    ]
    for stream in streams:
        next(stream)
    gate.reached(2)
    gate.open()

    assert [list(stream)[-1].data["log"] for stream in streams] == [[one.id, *ALL_STEPS] for one in people]
