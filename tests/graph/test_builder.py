"""Building a graph, and the mistakes that show before it runs."""

from functools import partial
from typing import Annotated, Literal, TypedDict, get_origin

import pytest
from graph.kit import THREAD, Log, One, inc, line, quickly, says

from lockgate import (
    END,
    START,
    Command,
    CompiledStateGraph,
    Interrupt,
    StateGraph,
    TimeoutPolicy,
    UsageError,
    entrypoint,
    task,
)


def to_typo(state) -> Command[Literal["chek"]]: ...


def picks_typo(state) -> Literal["chek"]: ...


def started():
    return StateGraph(One).add_node("check", inc).add_edge(START, "check")


MISTAKES = {
    "no entry": (lambda b: StateGraph(One).add_node("a", inc), "must have an entrypoint"),
    "edge": (lambda b: b.add_edge("check", "chek"), "unknown node 'chek'.*Did you mean 'check'"),
    "source": (lambda b: b.add_conditional_edges("chek", inc), "unknown node 'chek'"),
    "join": (lambda b: b.add_edge(["check", "chek"], END), "unknown node 'chek'"),
    "path map": (lambda b: b.add_conditional_edges("check", inc, {1: "chek"}), "unknown node 'chek'"),
    "literal path": (lambda b: b.add_conditional_edges("check", picks_typo), "unknown node 'chek'"),
    "literal goto": (lambda b: b.add_node(to_typo), "from 'to_typo' to 'chek'"),
    "destinations": (lambda b: b.add_node("a", inc, destinations={"chek": "label"}), "unknown node 'chek'"),
    "one destination": (lambda b: b.add_node("a", inc, destinations="chek"), "unknown node 'chek'"),
    "out of END": (lambda b: b.add_edge(END, "check"), "cannot leave END"),
    "branch out of END": (lambda b: b.add_conditional_edges(END, inc), "cannot leave END"),
    "path into START": (lambda b: b.add_conditional_edges("check", inc, [START]), "or enter START"),
    "same branch": (lambda b: b.add_conditional_edges("check", inc).add_conditional_edges("check", inc), "already"),
    "same name": (lambda b: b.add_node("check", inc), "'check' is already present"),
    "reserved name": (lambda b: b.add_node("__interrupt__", inc), "cannot name a node"),
    "separator": (lambda b: b.add_node("a:b", inc), "cannot name a node"),
    "no parameter": (lambda b: b.add_node("a", lambda: None), "Node 'a' cannot be called"),
    "odd parameter": (lambda b: b.add_node("a", lambda state, db: None), "Node 'a' cannot be called.*'db'"),
    "empty sequence": (lambda b: b.add_sequence([]), "at least one node"),
    "retry": (lambda b: b.add_node("a", inc, retry_policy=3), "must be a RetryPolicy"),
    "cache": (lambda b: b.add_node("a", inc, cache_policy=True), "must be a CachePolicy"),
    "timeout": (lambda b: b.add_node("a", inc, timeout=0), "greater than 0"),
    "empty timeout": (lambda b: b.add_node("a", inc, timeout=TimeoutPolicy()), "bounds nothing"),
    "no schema": (lambda b: StateGraph({"x": int}), "not a state schema"),
}

WRONG_TYPES = {
    "node": (lambda b: b.add_node("a", 3), "Node 'a' must be a function"),
    "builder as node": (lambda b: b.add_node("a", started()), "not compiled"),
    "function as edge": (lambda b: b.add_edge("check", inc), "by their names"),
    "list as target": (lambda b: b.add_edge(START, ["check"]), "one edge for each target"),
    "checkpointer": (lambda b: b.compile("journal.db"), "a str is not a Journal"),
    "store": (lambda b: b.compile(store={}), "The store and the cache"),
}


@pytest.mark.parametrize(("mistake", "message"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_named_before_anything_runs(mistake, message):
    with pytest.raises(UsageError, match=message):
        mistake(started()).compile()


@pytest.mark.parametrize(("mistake", "message"), WRONG_TYPES.values(), ids=WRONG_TYPES)
def test_an_argument_of_the_wrong_type_is_also_a_type_error(mistake, message):
    with pytest.raises(TypeError, match=message) as caught:
        mistake(started())
    assert isinstance(caught.value, UsageError)


@pytest.mark.parametrize("where", ["interrupt_before", "interrupt_after"])
def test_a_breakpoint_must_name_a_node(where):
    with pytest.raises(UsageError, match=rf"{where} names 'chek'.*Did you mean 'check'"):
        started().compile(**{where: ["chek"]})


def test_a_reducer_must_take_two_arguments_and_be_the_same_in_every_schema():
    class Unary(TypedDict):
        log: Annotated[list, len]

    class Rival(TypedDict):
        log: Annotated[list, max]

    with pytest.raises(UsageError, match="reducer of state key 'log' must take two"):
        StateGraph(Unary)
    with pytest.raises(UsageError, match="'log' has different reducers"):
        StateGraph(Log, output_schema=Rival)


def test_a_node_that_no_edge_leads_to_can_still_be_gone_to(drive):
    graph = line(Log, lambda state: Command(goto="aside")).add_node("aside", says("here")).compile()
    assert drive(graph).invoke({"log": []}) == {"log": ["here"]}


def test_a_node_is_named_after_what_it_is():
    class Step:
        def __call__(self, state): ...

        def method(self, state): ...

    builder = StateGraph(One).add_node(inc).add_node(Step()).add_node(Step().method)
    assert list(builder.add_node(started().compile(name="inner")).nodes) == ["inc", "Step", "method", "inner"]


def test_a_sequence_runs_in_order_between_its_entry_and_finish_points(drive):
    builder = StateGraph(One).add_sequence([inc, ("double", lambda state: {"x": state["x"] * 2})])
    graph = builder.set_entry_point("inc").set_finish_point("double").validate().compile()
    assert drive(graph).stream({"x": 1}) == [{"inc": {"x": 2}}, {"double": {"x": 4}}]


def test_a_compiled_graph_does_not_change_with_its_builder(drive):
    builder = line(One, inc)
    graph = builder.compile()
    builder.add_node("b", inc).add_edge("a", "b")
    assert (drive(graph).invoke({"x": 0}), drive(builder.compile()).invoke({"x": 0})) == ({"x": 1}, {"x": 2})


def test_a_copy_has_its_own_settings(drive, journal):
    graph = line(One, inc).compile(name="first")
    stored = graph.copy({"checkpointer": journal, "name": "second"})
    drive(stored).invoke({"x": 0}, THREAD)
    assert (stored.get_name(), stored.get_state(THREAD).values) == ("second", {"x": 1})
    assert (graph.get_name(), graph.checkpointer) == ("first", None)


OLDER = {
    "input_schema": (partial(StateGraph, One, input=Log), lambda made: made.input_schema is Log),
    "output_schema": (partial(StateGraph, One, output=Log), lambda made: made.output_schema is Log),
    "context_schema": (partial(entrypoint, config_schema=Log), lambda made: made(inc).context_schema is Log),
    "retry_policy": (
        lambda: StateGraph(One).add_node(inc, retry=quickly()),
        lambda made: made.nodes["inc"].policies.retry == (quickly(),),
    ),
    "retry_policy` instead": (partial(task, inc, retry=quickly()), lambda made: made.func is inc),
}


@pytest.mark.parametrize("name", OLDER)
def test_an_arguments_older_name_works_and_says_the_new_one(name):
    make, took_effect = OLDER[name]
    with pytest.warns(DeprecationWarning, match=f"Use `{name}"):
        assert took_effect(make())


def test_the_classes_take_as_many_type_arguments_as_an_annotation_gives():
    assert StateGraph[One, None, One, One](One).state_schema is One
    assert get_origin(CompiledStateGraph[One, None, One, One]) is CompiledStateGraph
    assert get_origin(Interrupt[int]) is Interrupt
