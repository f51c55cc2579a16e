"""Pauses at any depth and of any number: what is asked, what an answer binds to, and what is not done twice."""

import pytest
from graph.kit import THREAD, Log, asks, fan, line, questions, says

from lockgate import Command, Send, StateGraph, interrupt, task, tool


def ids_in(result):
    return {asked.value: asked.id for asked in result["__interrupt__"]}


@pytest.mark.parametrize("durability", ["sync", "exit"])
@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.parametrize("called", [False, True], ids=["as node", "called"])
def test_work_in_a_subgraph_that_then_pauses_is_done_once(drive, journal, office, depth, called, durability):
    ran = []

    def act_and_ask(state):
        task(ran.append)("task").result()
        office.note("milk")
        return asks("Go on?")(state)

    builder = line(Log, lambda state: ran.append("node"), act_and_ask)
    for _ in range(depth):
        inner = builder.compile()
        builder = line(Log, (lambda state, inner=inner: inner.invoke(state)) if called else inner)
    graph = drive(builder.compile(journal))
    assert questions(graph.invoke({}, THREAD, durability=durability)) == ["Go on?"]
    assert graph.invoke(Command(resume="yes"), THREAD, durability=durability) == {"log": ["yes"]}
    assert (ran, office.did) == (["node", "task"], ["note milk"])


def test_three_pauses_keep_their_ids_and_are_answered_alone_in_any_order(drive, journal):
    entered = []

    def ask(name):
        entered.append(name)
        return {"log": [(name, interrupt(name))]}

    builder = StateGraph(Log).add_node(ask).set_conditional_entry_point(lambda state: [Send("ask", n) for n in "xyz"])
    graph = drive(builder.compile(journal))
    ids = ids_in(graph.invoke({}, THREAD))
    assert len(set(ids.values())) == 3
    assert ids_in(graph.invoke(Command(resume={ids["z"]: 3}), THREAD)) == {"x": ids["x"], "y": ids["y"]}
    assert ids_in(graph.invoke(Command(resume={ids["x"]: 1}), THREAD)) == {"y": ids["y"]}
    assert graph.invoke(Command(resume={ids["y"]: 2}), THREAD) == {"log": [("x", 1), ("y", 2), ("z", 3)]}
    assert sorted(entered) == list("xxyyzz")


def test_one_nodes_questions_are_answered_in_order_and_a_false_answer_counts(drive, journal):
    graph = drive(line(Log, lambda state: {"log": [interrupt("first"), interrupt("second")]}).compile(journal))
    graph.invoke({}, THREAD)
    assert questions(graph.invoke(Command(resume=False), THREAD)) == ["second"]
    assert graph.invoke(Command(resume={"any": "dict"}), THREAD) == {"log": [False, {"any": "dict"}]}


def test_a_node_that_finished_beside_a_pause_shows_in_the_state_and_counts_once(drive, journal):
    graph = drive(fan(Log, a=says("a"), b=asks("?")).compile(journal))
    graph.invoke({}, THREAD)
    assert graph.get_state(THREAD)[:2] == ({"log": ["a"]}, ("b",))
    assert graph.invoke(Command(resume="b"), THREAD) == {"log": ["a", "b"]}


@pytest.mark.parametrize(("checkpointer", "second"), [(None, ["inner"]), (False, ["inner"]), (True, ["inner"] * 2)])
def test_a_subgraph_keeps_its_state_between_calls_only_if_asked(drive, journal, checkpointer, second):
    inner = line(Log, says("inner")).compile(checkpointer)
    graph = drive(line(Log, lambda state: {"log": [inner.invoke({"log": []})["log"]]}).compile(journal))
    graph.invoke({}, THREAD)
    assert graph.invoke({}, THREAD) == {"log": [["inner"], second]}


def test_a_paused_subgraphs_state_can_be_read_and_edited(drive, journal):
    graph = drive(line(Log, line(Log, says("a"), asks("?")).compile()).compile(journal))
    graph.invoke({}, THREAD)
    inner = graph.get_state(THREAD, subgraphs=True).tasks[0].state
    assert inner[:2] == ({"log": ["a"]}, ("b",))
    graph.update_state(inner.config, {"log": ["edited"]}, "b")
    assert graph.invoke(None, THREAD) == {"log": ["a", "edited"]}


def test_an_answer_given_at_a_breakpoint_goes_to_the_next_steps_first_question_only(drive, journal):
    graph = drive(line(Log, asks("first?"), asks("second?")).compile(journal, interrupt_before=["a"]))
    graph.invoke({"log": []}, THREAD)
    result = graph.invoke(Command(resume="early"), THREAD)
    assert (result["log"], [i.value for i in result["__interrupt__"]]) == (["early"], ["second?"])


def test_an_early_answer_is_dropped_if_that_step_asks_nothing(drive, journal):
    graph = drive(line(Log, says("a"), asks("later?")).compile(journal, interrupt_before=["a"]))
    graph.invoke({"log": []}, THREAD)
    assert [i.value for i in graph.invoke(Command(resume="early"), THREAD)["__interrupt__"]] == ["later?"]


def test_an_early_answer_approves_nothing(drive, journal):
    @tool(effect="send")
    def ring() -> None:
        """Ring the bell."""

    graph = drive(line(Log, lambda state: {"log": [ring()]}).compile(journal, interrupt_before=["a"]))
    graph.invoke({"log": []}, THREAD)
    [asked] = graph.invoke(Command(resume=True), THREAD)["__interrupt__"]
    assert (asked.value.kind, asked.value.tool) == ("approval", "ring")


def test_a_fork_takes_a_subgraph_that_keeps_its_state_back_with_it(drive, journal):
    diary = line(Log, says("entry")).compile(checkpointer=True)
    graph = drive(line(Log, lambda state: {"log": [len(diary.invoke({"log": []})["log"])]}).compile(journal))
    for _ in range(3):
        graph.invoke({"log": []}, THREAD)
    second = [snapshot for snapshot in graph.get_state_history(THREAD) if snapshot.next == ("a",)][1]
    assert graph.invoke(None, second.config) == {"log": [1, 2]}
    assert graph.invoke({"log": []}, THREAD) == {"log": [1, 2, 3]}
