"""Taking actions back, and dry runs."""

import os
from typing import Annotated

import pytest
from agent.office import INBOX, MAIL, NOTE, approve_all, asked, results, scripted

from lockgate import (
    START,
    CachePolicy,
    Context,
    InMemoryCache,
    InMemoryStore,
    Limits,
    MessagesState,
    Policy,
    Reject,
    Secret,
    StateGraph,
    ThreadNotFound,
    UsageError,
    tool,
)
from lockgate.testing import call

THREAD = {"configurable": {"thread_id": "t"}}


def take_down(ctx: Context[list], text: str, result: str):
    if text == "stuck":
        raise OSError("it is glued on")
    ctx.deps.append(f"took down {text} ({result})")


@tool(effect="write", trusted=True, undo=take_down)
def pin(ctx: Context[list], text: str) -> str:
    return f"pin {text}"


@tool(effect="send", trusted=True, undo=take_down)
def post(ctx: Context[list], text: str) -> str:
    return f"post {text}"


def pins(*texts):
    return [call("pin", text=text) for text in texts]


def standing(agent):
    return [(action.args.get("text"), action.status) for action in agent.actions("t")]


def test_hooks_run_in_reverse_once_and_the_conversation_is_told(drive, office):
    agent, did = office.agent(*pins("a"), NOTE, "Done.", *pins("b"), "Done.", tools=[pin]), []
    for prompt in ("One", "Two"):
        agent.run(prompt, thread="t", context=did)
    assert standing(agent) == [("b", "stands"), ("milk", "no_hook"), ("a", "stands")]
    for _ in range(2):
        run = drive(agent).undo("t", context=did)
    assert (run.status, did) == ("done", ["took down b (pin b)", "took down a (pin a)"])
    assert standing(agent) == [("b", "undone"), ("milk", "no_hook"), ("a", "undone")]
    assert ['undoing of pin(text="a")' in message.content for message in run.messages[-2:]] == [False, True]


@pytest.mark.parametrize("approved", [True, False])
def test_an_undoing_asks_as_its_tool_would_and_holds_up_the_earlier_ones(drive, approved):
    plain, did = scripted(*pins("a"), call("post", text="b"), "Done.", tools=[pin, post]), []
    agent = drive(plain)
    agent.resume("t", approve_all(agent.run("Go", thread="t", context=did)), context=did)
    run = agent.undo("t", context=did)
    assert (run.status, asked(run), did) == ("paused", [("approval", "undo_post")], [])
    assert agent.resume("t").status == "paused"
    run = agent.resume("t", approve_all(run) if approved else {run.pending[0].id: Reject()}, context=did)
    assert (run.status, len(did)) == ("done", 2 * approved)
    assert {status for _, status in standing(plain)} == {"undone" if approved else "stands"}


def test_a_hook_that_fails_stops_the_rest(drive):
    agent, did = scripted(*pins("a", "stuck", "c"), "Done.", tools=[pin]), []
    agent.run("Go", thread="t", context=did)
    assert "glued on" in drive(agent).undo("t", context=did).messages[-1].content
    assert standing(agent) == [("c", "undone"), ("stuck", "stands"), ("a", "stands")]


def test_the_policy_decides_on_an_undoing(drive):
    did = []
    scripted(*pins("a"), "Done.", tools=[pin]).run("Go", thread="t", context=did)
    drive(scripted("Hi", tools=[pin], policy=Policy("forbid(principal, action, resource);"))).undo("t", context=did)
    assert did == []


def test_undoing_a_paused_thread_drops_what_it_waited_for(drive, office, journal):
    agent, did = drive(office.agent(*pins("a"), MAIL, "Done.", tools=[pin])), []
    agent.run("Go", thread="t", context=did)
    run = agent.undo("t", context=did)
    assert (run.status, len(results(run)), len(did), office.did, journal.pending()) == ("done", 2, 1, [], [])


def test_only_the_owner_can_undo(drive):
    agent = drive(scripted(*pins("a"), "Done.", tools=[pin]))
    agent.run("Go", thread="t", user="ada", context=[])
    with pytest.raises(ThreadNotFound):
        agent.undo("t", user="eve", context=[])


def test_a_graph_undoes_the_calls_of_its_nodes(drive, journal):
    def node(state):
        pin(text="a")

    graph, did = drive(StateGraph(MessagesState).add_node(node).add_edge(START, "node").compile(journal)), []
    graph.invoke({"messages": []}, THREAD, context=did)
    graph.undo(THREAD, context=did)
    assert did == ["took down a (pin a)"]


def test_a_read_has_nothing_to_undo():
    with pytest.raises(UsageError, match="changes nothing"):
        tool(effect="read", undo=take_down)(take_down)


def test_a_dry_run_only_reads_and_lists_the_rest_also_in_sub_agents(drive, office):
    child = office.agent(MAIL, "Done.", name="child").as_tool()
    script = NOTE, call("browse", url="https://example.com"), INBOX, call("child", task="Mail"), "Done.", NOTE, "Done."
    agent = drive(office.agent(*script, tools=[child]))
    run = agent.run("Go", thread="t", dry_run=True)
    assert (run.status, office.did, run.usage.actions) == ("done", ["inbox"], 0)
    assert [(c.tool, bool(c.would_ask)) for c in run.skipped] == [("note", False), ("browse", False), ("mail", True)]
    assert (run.skipped[0].args, agent.get("t").skipped) == ({"text": "milk"}, run.skipped)
    assert "dry run" in results(run)[0]
    assert asked(agent.run("For real", thread="t")) == [("approval", "note")]


def test_a_graphs_dry_run_gives_none_for_each_call_and_lists_them(drive, office):
    builder = StateGraph(MessagesState).add_node("n", lambda state: office.mail("ada")).add_edge(START, "n")
    result = drive(builder.compile()).invoke({"messages": []}, dry_run=True)
    assert ([call.args for call in result["__skipped__"]], office.did) == ([{"to": "ada"}], [])


@pytest.mark.parametrize("isolate", [False, True])
def test_a_hook_gets_its_tools_secret_and_its_isolation(drive, journal, isolate):
    here = os.getpid()

    def revoke(key):
        return f"{len(key)} characters, {'here' if os.getpid() == here else 'apart'}"

    @tool(effect="write", trusted=True, undo=revoke, isolate=isolate)
    def share(key: Annotated[str, Secret("drive")]) -> None:
        pass

    journal.vault.set("drive", "a-long-enough-value")
    agent = drive(scripted(call("share"), "Done.", tools=[share]))
    agent.run("Go", thread="t")
    assert agent.undo("t").messages[-1].content.endswith(f"19 characters, {'apart' if isolate else 'here'}")


def test_a_hook_that_was_cut_short_is_not_run_again(drive):
    tries = []

    def hang_up():
        tries.append(1)
        raise ConnectionResetError

    plain = scripted(*pins("a"), "Done.", tools=[tool(pin.fn, effect="write", trusted=True, undo=hang_up)])
    agent = drive(plain)
    agent.run("Go", thread="t")
    agent.resume("t", {agent.undo("t").pending[0].id: Reject()})
    agent.undo("t")
    assert (tries, standing(plain)) == ([1], [("a", "unknown")])


def test_what_a_hook_calls_is_not_undone_in_turn(drive):
    balance = []

    @tool(effect="write", undo=lambda amount: add(-amount))
    def add(amount: int) -> None:
        balance.append(amount)

    agent = drive(scripted(call("add", amount=5), "Done.", tools=[add]))
    agent.run("Go", thread="t")
    for _ in range(2):
        agent.undo("t")
    assert balance == [5, -5]


def test_an_undo_that_was_stopped_does_not_go_on_with_the_next_message(drive):
    agent, did = drive(scripted(*pins("a", "b"), "Done.", "Hello.", tools=[pin])), []
    agent.run("Go", thread="t", context=did)
    assert agent.undo("t", context=did, limits=Limits(actions=1)).status == "stopped"
    agent.run("Hi", thread="t", context=did)
    assert len(did) == 1


def test_a_dry_run_fills_no_cache(drive, office):
    builder = StateGraph(MessagesState).add_node("n", lambda state: office.note("x"), cache_policy=CachePolicy())
    graph = drive(builder.add_edge(START, "n").compile(cache=InMemoryCache()))
    for dry_run in (True, False):
        graph.invoke({"messages": []}, dry_run=dry_run)
    assert office.did == ["note x"]


def test_a_dry_run_does_not_use_up_its_request_id(drive, office):
    agent = drive(office.agent(NOTE, "Done."))
    for dry_run in (True, False, False):
        agent.run("Go", request_id="r1", dry_run=dry_run)
    assert office.did == ["note milk"]


def test_a_dry_run_writes_nothing_to_the_store(drive):
    store = InMemoryStore()
    builder = StateGraph(MessagesState).add_node("n", lambda state, store: store.put(("a",), "k", {}))
    drive(builder.add_edge(START, "n").compile(store=store)).invoke({"messages": []}, dry_run=True)
    assert store.search(()) == []
