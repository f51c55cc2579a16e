"""A node's own writes are effects."""

import pytest

from lockgate import START, Agent, Command, Limits, RetryPolicy, StateGraph, interrupt, tool
from lockgate.memory import InMemoryStore
from lockgate.testing import ScriptedModel, call

NS, THREAD = ("notes",), {"configurable": {"thread_id": "t"}}


def graph_of(node, journal, store, **options):
    return StateGraph(dict).add_node("node", node, **options).add_edge(START, "node").compile(journal, store=store)


def test_a_write_shows_in_the_trail_without_its_value(drive, store, journal):
    def node(state, store):
        store.put(NS, "k", {"text": "likes pizza"})
        store.delete(NS, "old")

    drive(graph_of(node, journal, store)).invoke({}, THREAD)
    told = [
        (deed.event, deed.name or deed.facts["items"])
        for deed in journal.trail("t")
        if deed.event in ("ran", "store changed")
    ]
    assert told == [
        ("ran", "store.put"),
        ("store changed", ["notes/k"]),
        ("ran", "store.delete"),
        ("store changed", ["notes/old"]),
    ]
    assert "pizza" not in str(journal.export("t"))
    about = store.get(NS, "k").provenance
    assert (about.author, about.thread, about.run) == ("application", "t", journal.runs()[0].id)


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_write_is_not_repeated_when_its_node_is_entered_again(drive, store, journal, asynchronous):
    def node(state, store):
        store.put(NS, "k", {"state": "open"})
        interrupt("Go on?")

    async def anode(state, store):
        await store.aput(NS, "k", {"state": "open"})
        interrupt("Go on?")

    graph = drive(graph_of(anode if asynchronous else node, journal, store))
    graph.invoke({}, THREAD)
    store.put(NS, "k", {"state": "closed meanwhile"})
    graph.invoke(Command(resume="yes"), THREAD)
    assert [item.value["state"] for item in store.history(NS, "k")] == ["closed meanwhile", "open"]


def test_a_write_is_not_repeated_by_a_retry(drive, store, journal):
    failures = [ConnectionError()]

    def node(state, store):
        store.put(NS, "k", {})
        if failures:
            raise failures.pop()

    drive(graph_of(node, journal, store, retry_policy=RetryPolicy(initial_interval=0.001, jitter=False))).invoke(
        {}, THREAD
    )
    assert (failures, len(store.history(NS, "k"))) == ([], 1)


def test_a_write_that_is_left_out_the_second_time_disturbs_nothing_after_it(drive, store, journal):
    looks = []

    @tool(effect="read")
    def look() -> None:
        """Look."""
        looks.append(1)

    def node(state, store):
        if store.get(NS, "first") is None:
            store.put(NS, "first", {})
        look()
        store.put(NS, "answer", {"text": interrupt("Well?")})

    graph = drive(graph_of(node, journal, store))
    graph.invoke({}, THREAD)
    graph.invoke(Command(resume="yes"), THREAD)
    assert (looks, store.get(NS, "answer").value) == ([1], {"text": "yes"})


def test_a_node_that_changes_an_item_in_turns_reads_each_turn_back(drive, store, journal):
    seen = []

    def node(state, store):
        for n in (1, 2, 1):
            store.put(NS, "k", {"n": n})
            seen.append(store.get(NS, "k").value["n"])
        store.delete(NS, "k")
        interrupt("Go on?")

    graph = drive(graph_of(node, journal, store))
    graph.invoke({}, THREAD)
    graph.invoke(Command(resume="yes"), THREAD)
    assert (seen, store.get(NS, "k")) == ([1, 2, 1] * 2, None)


def test_a_store_that_died_with_its_process_is_written_again(journal):
    def node(state, store):
        store.put(NS, "k", {})
        interrupt("Go on?")

    graph_of(node, journal, InMemoryStore()).invoke({}, THREAD)
    graph_of(node, journal, fresh := InMemoryStore()).invoke(Command(resume="yes"), THREAD)
    assert fresh.get(NS, "k")


def test_writes_count_against_no_limit_of_calls(drive, journal):
    def node(state, store):
        for n in range(5):
            store.put(NS, n, {})

    store, tight = InMemoryStore(), Limits(tool_calls=1, actions=1, repeats=1, concurrency=1)
    drive(graph_of(node, None, store)).invoke({}, limits=tight)
    assert len(store.search(NS)) == 5


def test_a_dry_run_lists_a_write_and_does_not_make_it(drive, store):
    @tool(effect="read")
    def count() -> None:
        """Count a visit."""
        store.put(NS, "visits", {})

    run = drive(Agent(ScriptedModel([call("count"), "ok"]), tools=[count])).run("Go", dry_run=True)
    assert [(one.tool, one.args) for one in run.skipped] == [("store.put", {"items": ["notes/visits"]})]
    assert store.search(NS) == []
