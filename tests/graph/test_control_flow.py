"""What runs next: edges, commands, sends, joins and deferred nodes, and the limits on steps and width."""

import asyncio
import threading

import pytest
from agent.office import PATIENCE
from graph.kit import THREAD, Log, One, boom, fan, inc, line, says

from lockgate import (
    END,
    START,
    Command,
    GraphRecursionError,
    InvalidUpdateError,
    IsLastStep,
    Limits,
    RemainingSteps,
    Send,
    StateGraph,
    UsageError,
)


def echo(arg):
    return {"log": [arg]}


def routed(choice, path_map=None):
    builder = line(Log, says("a")).add_node("b", says("b")).add_node("echo", echo)
    return builder.add_conditional_edges("a", lambda state: choice, path_map).compile()


@pytest.mark.parametrize(
    ("choice", "path_map", "log"),
    [
        ("b", None, ["a", "b"]),
        (END, None, ["a"]),
        ([], None, ["a"]),
        (["b", "b"], ["b"], ["a", "b"]),
        (True, {True: "b", False: END}, ["a", "b"]),
        ((Send("echo", 2), "b", Send("echo", 1)), ["b"], ["a", "b", 2, 1]),
    ],
)
def test_a_conditional_edge_leads_to_what_it_returns(drive, choice, path_map, log):
    assert drive(routed(choice, path_map)).invoke({"log": []}) == {"log": log}


@pytest.mark.parametrize(
    ("choice", "path_map", "kind", "message"),
    [
        (None, None, ValueError, "^Node 'a' leads to None"),
        (START, None, ValueError, "leads to '__start__'"),
        (Send(END, 1), None, InvalidUpdateError, "leads to Send"),
        ("eco", ["echo"], KeyError, "^The edge .* returned 'eco'.*Did you mean 'echo'"),
    ],
)
def test_a_route_that_cannot_be_one_is_an_error(drive, choice, path_map, kind, message):
    with pytest.raises(kind, match=message):
        drive(routed(choice, path_map)).invoke({"log": []})


def test_an_edge_may_be_async_and_may_leave_start(drive):
    async def choose(state):
        return state["log"][0]

    builder = StateGraph(Log).add_node("a", says("ran a")).add_node("b", says("ran b"))
    assert drive(builder.set_conditional_entry_point(choose).compile()).invoke({"log": ["b"]})["log"] == ["b", "ran b"]


def test_an_edge_sees_its_own_nodes_writes_and_not_its_siblings(drive):
    seen = []
    builder = fan(Log, a=says("a"), b=says("b")).add_conditional_edges("b", lambda state: seen.append(state) or END)
    assert drive(builder.compile()).invoke({"log": []}) == {"log": ["a", "b"]}
    assert seen == [{"log": ["b"]}]


def test_a_command_updates_and_adds_to_the_static_edges(drive):
    command = Command(update={"log": ["a"]}, goto=["c", Send("echo", 1)])
    graph = line(Log, lambda state: command, says("b")).add_node("c", says("c")).add_node(echo).compile()
    assert drive(graph).invoke({"log": []}) == {"log": ["a", "b", "c", 1]}
    assert repr(Command(goto="c", resume=0)) == "Command(resume=0, goto='c')"


def test_several_commands_from_one_node_all_apply(drive):
    graph = drive(line(Log, lambda state: [Command(update={"log": [1]}), {"log": [2]}]).compile())
    assert graph.stream({"log": []}) == [{"a": [{"log": [1]}, {"log": [2]}]}]


def test_a_command_to_the_parent_ends_the_subgraph_and_acts_there(drive, journal):
    leave = Command(graph=Command.PARENT, update={"log": ["up"]}, goto="aside")
    inner = line(Log, says("dropped"), lambda state: leave, boom).compile()
    graph = line(Log, inner).add_node("aside", says("aside")).compile(journal)
    assert drive(graph).invoke({"log": []}, THREAD) == {"log": ["up", "aside"]}
    with pytest.raises(InvalidUpdateError, match="no parent"):
        drive(inner).invoke({"log": []})


def test_a_command_as_input_starts_a_finished_thread_at_a_node(drive, journal):
    graph = drive(line(Log, says("a"), says("b")).compile(journal))
    graph.invoke({"log": []}, THREAD)
    assert graph.invoke(Command(update={"log": ["you"]}, goto="b"), THREAD) == {"log": ["a", "b", "you", "b"]}


@pytest.mark.parametrize(
    ("defer", "join", "log"),
    [
        (False, False, ["a", "b", "b2", "d", "d"]),
        (True, False, ["a", "b", "b2", "d"]),
        (False, True, ["a", "b", "b2", "d"]),
    ],
)
def test_uneven_branches_meet_twice_unless_deferred_or_joined(drive, defer, join, log):
    builder = fan(Log, a=says("a"), b=says("b")).add_node("b2", says("b2")).add_edge("b", "b2")
    builder.add_node("d", says("d"), defer=defer)
    builder.add_edge(["a", "b2"], "d") if join else builder.add_edge("a", "d").add_edge("b2", "d")
    assert drive(builder.compile()).invoke({"log": []}) == {"log": log}


def counting_to(last):
    return line(One, inc).add_conditional_edges("a", lambda state: END if state["x"] >= last else "a")


def test_the_recursion_limit_stops_a_loop_and_the_thread_can_go_on(drive, journal):
    graph = drive(counting_to(5).compile(journal))
    with pytest.raises(GraphRecursionError, match="Recursion limit of 3"):
        graph.invoke({"x": 0}, THREAD | {"recursion_limit": 3})
    assert graph.get_state(THREAD)[:2] == ({"x": 3}, ("a",))
    assert graph.invoke(None, THREAD) == {"x": 5}
    with pytest.raises(UsageError, match="at least 1"):
        graph.invoke({"x": 0}, THREAD | {"recursion_limit": 0})


def test_a_thousand_steps_is_the_default_and_either_limit_raises_it(drive):
    async def step(state):
        return inc(state)

    graph = line(One, step).add_conditional_edges("a", lambda state: END if state["x"] > 1000 else "a").compile()
    with pytest.raises(GraphRecursionError, match="steps=1000"):
        drive(graph).invoke({"x": 0})
    assert drive(graph).invoke({"x": 0}, {"recursion_limit": 1002}) == {"x": 1001}
    assert drive(graph).invoke({"x": 0}, limits=Limits(steps=1001)) == {"x": 1001}


def test_a_node_can_see_how_many_steps_are_left_and_they_are_not_stored(drive, journal):
    class State(Log):
        left: RemainingSteps
        last: IsLastStep

    builder = line(State, lambda state: {"log": [(state["left"], state["last"])]})
    graph = drive(builder.add_conditional_edges("a", lambda state: END if state["last"] else "a").compile(journal))
    assert graph.invoke({"log": []}, THREAD | {"recursion_limit": 4}) == {"log": [(3, False), (2, False), (1, True)]}
    assert list(graph.get_state(THREAD).values) == ["log"]


def test_sync_nodes_of_one_step_run_at_the_same_time(drive):
    both = threading.Barrier(2, timeout=PATIENCE)
    graph = fan(Log, a=lambda state: echo(both.wait()), b=lambda state: echo(both.wait())).compile()
    assert sorted(drive(graph).invoke({"log": []})["log"]) == [0, 1]


def test_max_concurrency_bounds_a_step(drive):
    running, pair = set(), asyncio.Barrier(2)

    async def work(number):
        running.add(number)
        await pair.wait()
        width = len(running)
        await pair.wait()
        running.remove(number)
        return echo(width)

    builder = (
        StateGraph(Log).add_node(work).set_conditional_entry_point(lambda state: [Send("work", n) for n in range(6)])
    )
    assert drive(builder.compile()).invoke({"log": []}, {"max_concurrency": 2}) == {"log": [2] * 6}


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        ("t1", "The config is 't1'. Give a dict"),
        ({"configurable": "t1"}, "configurable is 't1'"),
        ({"metadata": 3}, "metadata is 3"),
        ({"tags": "urgent"}, "a list of texts"),
        ({"max_concurrency": -1}, "max_concurrency must be a whole number"),
    ],
)
def test_a_config_of_the_wrong_shape_is_refused(config, complaint):
    graph = StateGraph(dict).add_node("a", lambda state: {}).add_edge(START, "a").compile()
    for use in (lambda: graph.invoke({}, config), lambda: graph.batch([{}], config)):
        with pytest.raises(UsageError, match=complaint):
            use()
