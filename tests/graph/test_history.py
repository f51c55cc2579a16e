"""A thread's checkpoints: reading them, editing them, going back to one, and how often they are stored."""

import pytest
from graph.kit import THREAD, Log, One, boom, fan, inc, line, says, steps_of

from lockgate import (
    END,
    START,
    Agent,
    Command,
    InvalidUpdateError,
    StateGraph,
    StateUpdate,
    UsageError,
    interrupt,
    tool,
)
from lockgate.testing import ScriptedModel


@pytest.fixture
def graph(drive, journal):
    return drive(line(Log, says("a"), says("b")).compile(journal))


def test_history_is_newest_first_and_each_snapshot_names_its_parent(graph):
    graph.invoke({"log": [0]}, THREAD)
    history = graph.get_state_history(THREAD)
    assert steps_of(history) == [(2, "loop", ()), (1, "loop", ("b",)), (0, "loop", ("a",)), (-1, "input", (START,))]
    assert [s.parent_config for s in history] == [*(s.config for s in history[1:]), None]
    assert [task.result for s in history for task in s.tasks] == [{"log": ["b"]}, {"log": ["a"]}, {"log": [0]}]
    assert [graph.get_state(s.config) for s in history] == history


def test_history_is_narrowed_by_filter_before_and_limit(graph):
    graph.invoke({}, THREAD | {"metadata": {"turn": "first"}})
    graph.invoke({}, THREAD)
    fourth = graph.get_state_history(THREAD)[2].config

    def steps(config=THREAD, **options):
        return [snapshot.metadata["step"] for snapshot in graph.get_state_history(config, **options)]

    assert (steps(limit=2), steps(limit=0), steps(limit=-1)) == ([6, 5], [], [])
    assert (steps(filter={"source": "input"}), steps(filter={"turn": "first"}, limit=1)) == ([3, -1], [2])
    assert (steps(before=fourth, limit=2), steps(fourth)) == ([3, 2], [4])


def test_a_thread_that_is_new_or_someone_elses_is_empty(graph):
    graph.invoke({}, THREAD, user="ada")
    assert (graph.get_state(THREAD, user="bob")[:2], graph.get_state_history(THREAD, user="bob")) == (({}, ()), [])


def test_a_breakpoint_waits_and_an_edit_goes_through_the_reducers(graph):
    assert graph.invoke({}, THREAD, interrupt_before=["b"]) == {"log": ["a"]}
    edited = graph.update_state(THREAD, {"log": ["edit"]})
    assert steps_of([graph.get_state(edited)]) == [(2, "update", ("b",))]
    assert graph.invoke(None, THREAD) == {"log": ["a", "edit", "b"]}


def test_an_edit_of_an_earlier_checkpoint_forks_and_the_old_branch_stays(graph):
    graph.invoke({}, THREAD)
    end, before_b, *_ = graph.get_state_history(THREAD)
    assert graph.invoke(None, graph.update_state(before_b.config, {"log": ["fork"]})) == {"log": ["a", "fork", "b"]}
    assert graph.get_state(end.config).values == {"log": ["a", "b"]}


def test_an_edit_follows_an_edge_that_runs_an_agent_also_in_a_new_thread(drive, journal):
    router = Agent(ScriptedModel(["b"]))
    builder = line(Log, says("a")).add_node("b", says("b"))
    graph = drive(builder.add_conditional_edges("a", lambda state: router.run("Where to?").output).compile(journal))
    for n in (1, 2):
        assert graph.get_state(graph.update_state(THREAD, {"log": [n]}, as_node="a")).next == ("b",)
    assert graph.invoke(None, THREAD) == {"log": [1, 2, "b"]}


def test_an_edits_edge_makes_calls_of_its_own_and_leaves_no_request_behind(drive, journal):
    ways = [END, "mail", "question", "b"]
    look, mail = tool(lambda: ways.pop(0), name="look", effect="read"), tool(lambda: END, name="mail", effect="send")

    def edge(state):
        return mail() if (way := look()) == "mail" else interrupt("Where to?") if way == "question" else way

    builder = StateGraph(Log).add_node("a", lambda state: look() and mail() and {}).add_node("b", says("b"))
    graph = drive(builder.add_edge(START, "a").add_conditional_edges("a", edge).compile(journal))
    [own] = graph.invoke({}, THREAD)["__interrupt__"]
    for _ in range(2):
        with pytest.raises(InvalidUpdateError, match="waits for an answer"):
            graph.update_state(THREAD, {"log": [1]}, as_node="a")
        assert [request.id for request in journal.pending()] == [own.id]
    assert graph.get_state(graph.update_state(THREAD, {"log": [1]}, as_node="a")).next == ("b",)


def test_two_edits_as_one_node_each_make_their_own_call(journal):
    seen = []
    look = tool(lambda: seen.append("looked"), name="look", effect="read")
    builder = StateGraph(Log).add_node("a", says("a")).add_edge(START, "a")
    graph = builder.add_conditional_edges("a", lambda state: look() or END).compile(journal)
    graph.bulk_update_state(THREAD, [[StateUpdate({"log": [n]}, "a") for n in (1, 2)]])
    assert seen == ["looked", "looked"]


def test_bulk_updates_rebuild_a_thread_step_by_step(graph):
    steps = [[StateUpdate({"log": [0]}, name)] for name in ("__input__", START)]
    graph.bulk_update_state(THREAD, [*steps, [StateUpdate({"log": [2]}, "b"), StateUpdate({"log": [1]}, "a")]])
    history = graph.get_state_history(THREAD)
    assert steps_of(history) == [(1, "update", ("b",)), (0, "update", ("a",)), (-1, "input", (START,))]
    assert history[0].values == {"log": [0, 2, 1]}
    assert graph.get_state(graph.update_state(THREAD, None, END)).next == ()


@pytest.mark.parametrize(
    ("last", "kind", "message"),
    [
        ([], UsageError, "no updates"),
        ([StateUpdate({}, "c")], InvalidUpdateError, "Node 'c' does not exist"),
        ([StateUpdate({}), StateUpdate({})], InvalidUpdateError, "Ambiguous"),
        ([StateUpdate(None, END), StateUpdate({}, "a")], InvalidUpdateError, "stands alone"),
        ([StateUpdate(3, "a")], InvalidUpdateError, "Use a dict"),
    ],
)
def test_a_mistake_in_any_update_leaves_the_thread_as_it_was(graph, last, kind, message):
    graph.invoke({}, THREAD)
    before = graph.get_state_history(THREAD)
    with pytest.raises(kind, match=message):
        graph.bulk_update_state(THREAD, [[StateUpdate({"log": [1]}, "a")], last])
    assert graph.get_state_history(THREAD) == before


@pytest.mark.parametrize(("durability", "steps"), [("sync", [2, 1, 0, -1]), ("async", [2, 1, 0, -1]), ("exit", [2])])
def test_durability_says_which_checkpoints_are_stored(graph, durability, steps):
    graph.invoke({}, THREAD, durability=durability)
    assert [snapshot.metadata["step"] for snapshot in graph.get_state_history(THREAD)] == steps
    assert graph.invoke({}, THREAD, durability=durability) == {"log": ["a", "b", "a", "b"]}


def test_checkpoint_during_is_durabilitys_older_name(graph):
    with pytest.warns(DeprecationWarning, match="Use `durability`"):
        graph.invoke({}, THREAD, checkpoint_during=False)
    assert len(graph.get_state_history(THREAD)) == 1
    with pytest.raises(UsageError, match="both"):
        graph.invoke({}, THREAD, checkpoint_during=False, durability="sync")


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
def test_a_pause_and_a_failure_are_stored_in_every_mode(drive, journal, durability):
    graph = drive(line(One, inc, lambda state: {"x": state["x"] + interrupt("?")}, boom).compile(journal))
    graph.invoke({"x": 0}, THREAD, durability=durability)
    with pytest.raises(ValueError, match="boom"):
        graph.invoke(Command(resume=10), THREAD, durability=durability)
    assert graph.get_state(THREAD)[:2] == ({"x": 11}, ("c",))


@pytest.mark.parametrize("durability", ["sync", "exit"])
def test_a_node_that_finished_beside_one_that_failed_does_not_run_again(drive, journal, durability):
    ran = []

    def node(name):
        return lambda state: ran.append(name) or (boom(state) if ran == ["a", "b"] else {"log": [name]})

    graph = drive(fan(Log, a=node("a"), b=node("b")).compile(journal))
    with pytest.raises(ValueError, match="boom"):
        graph.invoke({}, THREAD | {"max_concurrency": 1}, durability=durability)
    assert (graph.invoke(None, THREAD), ran) == ({"log": ["a", "b"]}, ["a", "b", "b"])


def test_with_exit_durability_an_action_first_stores_the_steps_before_it(drive, journal, office):
    def act(state):
        office.note("milk")
        return {"x": journal.export("t")["state"]}

    assert drive(line(One, inc, act).compile(journal)).invoke({"x": 0}, THREAD, durability="exit") == {"x": {"x": 1}}
