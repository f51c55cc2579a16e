"""Each kind of state schema, what nodes and callers see of it, and its JSON Schema."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple, NotRequired, TypedDict

import pytest
from graph.kit import THREAD, Log, One, fan, inc, line, says
from pydantic import BaseModel, Field, ValidationError

from lockgate import END, Command, GraphOutput, InvalidUpdateError, Overwrite, RemainingSteps, StateGraph


@dataclass
class Order:
    count: int
    note: str | None = None
    tags: Annotated[list[str], operator.add] = field(default_factory=list)


class Model(BaseModel):
    count: int
    note: str | None = None
    tags: Annotated[list[str], operator.add] = Field(default_factory=list)


class Question(TypedDict):
    """What is asked."""

    question: str
    hint: NotRequired[str]


class Reply(TypedDict):
    answer: str


class Whole(Question, Reply):
    draft: str


class Private(TypedDict):
    secret: str


@pytest.mark.parametrize("schema", [Order, Model])
def test_a_node_gets_an_instance_and_the_caller_a_dict_of_what_was_written(drive, journal, schema):
    seen = []
    graph = drive(line(schema, seen.append, lambda state: {"tags": ["b"]}).compile(journal))
    assert graph.invoke({"count": 1, "tags": ["a"]}, THREAD) == {"count": 1, "tags": ["a", "b"]}
    assert seen == [schema(count=1, tags=["a"])]


@pytest.mark.parametrize("schema", [Order, Model])
def test_an_instance_serves_as_input_and_as_update_and_is_the_output_of_version_2(drive, schema):
    graph = drive(line(schema, lambda state: schema(count=state.count + 1, tags=["b"])).compile())
    assert graph.invoke(schema(count=1, tags=["a"]), version="v2") == GraphOutput(schema(count=2, tags=["a", "b"]))


def test_a_models_unset_none_is_not_written(drive):
    for update, note in ((Model(count=2), "kept"), (Model(count=2, note=None), None)):
        graph = drive(line(Model, lambda state, update=update: update).compile())
        assert graph.invoke({"count": 1, "note": "kept"})["note"] == note


def test_a_model_validates_what_a_node_gets_and_bad_input_does_not_wedge_the_thread(drive, journal):
    graph = drive(line(Model, lambda state: {"count": state.count + 1}).compile(journal))
    with pytest.raises(ValidationError, match="count"):
        graph.invoke({"count": "many"}, THREAD)
    assert graph.invoke({"count": "1"}, THREAD)["count"] == 2


def test_a_named_tuple_is_a_schema_an_input_and_an_update(drive):
    class Point(NamedTuple):
        x: int

    assert drive(line(Point, lambda state: Point(state.x + 1)).compile()).invoke(Point(1)) == {"x": 2}


def test_input_output_private_and_node_schemas_each_show_their_own_keys(drive, journal):
    seen = []

    def first(state: Question):
        seen.append(state)
        return {"secret": "s", "draft": "d"}

    def second(state: Private):
        seen.append(state)
        return {"answer": "a"}

    builder = line(StateGraph(Whole, input_schema=Question, output_schema=Reply), first, second, seen.append)
    graph = drive(builder.add_node("d", seen.append, input_schema=Reply).add_edge("c", "d").compile(journal))
    assert graph.invoke({"question": "q", "draft": "not an input"}, THREAD) == {"answer": "a"}
    whole = {"question": "q", "draft": "d", "answer": "a"}
    assert seen == [{"question": "q"}, {"secret": "s"}, whole, {"answer": "a"}]
    assert graph.get_state(THREAD).values == whole | {"secret": "s"}


def test_an_edge_sees_a_key_that_its_node_writes_and_does_not_read(drive):
    def narrow(state: Question):
        return {"draft": "b"}

    builder = line(Whole, narrow).add_node("b", lambda state: {"answer": "routed"})
    graph = builder.add_conditional_edges("a", lambda state: state.get("draft", END)).compile()
    assert drive(graph).invoke({"question": "q"})["answer"] == "routed"


def test_a_run_that_leaves_no_output_gives_none(drive):
    assert drive(line(StateGraph(Whole, output_schema=Reply), lambda s: None).compile()).invoke({"draft": "d"}) is None


@pytest.mark.parametrize(
    ("schema", "given", "returned", "result"),
    [
        (int, 1, 0, 0),
        (int, 0, None, 0),
        (str, "a", Command(update="b"), "b"),
        (dict, {"a": 1}, {}, {}),
        (Annotated[list, operator.add], [1], [2], [1, 2]),
    ],
)
def test_any_other_type_is_a_state_of_one_value(drive, journal, schema, given, returned, result):
    graph = drive(line(schema, lambda state: returned).compile(journal))
    assert graph.invoke(given, THREAD) == result == graph.get_state(THREAD).values


def test_a_reducer_starts_from_its_types_empty_value_or_else_from_the_first_write(drive):
    class State(TypedDict):
        total: Annotated[int, operator.add]
        words: NotRequired[Annotated[Sequence[str], operator.add]]
        pair: Annotated[list | None, lambda old, new: [old, new]]
        plain: Annotated[str, "only a note"]

    graph = drive(line(State, lambda state: {"pair": 2}).compile())
    assert graph.stream({"pair": 1}, stream_mode="values") == [
        {"total": 0, "words": [], "pair": 1},
        {"total": 0, "words": [], "pair": [1, 2]},
    ]


@pytest.mark.parametrize("write", [Overwrite([9]), {"__overwrite__": [9]}, {"type": "__overwrite__", "value": [9]}])
def test_an_overwrite_passes_over_the_reducer_and_the_steps_other_writes(drive, journal, write):
    graph = drive(fan(Log, a=says(1), b=lambda state: {"log": write}, c=says(2)).compile(journal))
    assert graph.invoke({"log": [0]}, THREAD) == {"log": [9]}
    graph.update_state(THREAD, {"log": [1]}, "a")
    graph.update_state(THREAD, {"log": write}, "a")
    assert [snapshot.values["log"] for snapshot in graph.get_state_history(THREAD, limit=2)] == [[9], [9, 1]]


@pytest.mark.parametrize(("schema", "update"), [(One, {"x": 1}), (Log, {"log": Overwrite([])})])
def test_two_values_for_one_key_in_a_step_are_refused(drive, schema, update):
    with pytest.raises(InvalidUpdateError, match="only one value in a step"):
        drive(fan(schema, a=lambda state: update, b=lambda state: update).compile()).invoke({})


@pytest.mark.parametrize("value", [3, "text", [{"x": 1}]])
def test_what_is_no_update_is_refused_as_input_and_from_a_node(drive, value):
    with pytest.raises(InvalidUpdateError, match="The input is a"):
        drive(line(One, inc).compile()).invoke(value)
    with pytest.raises(InvalidUpdateError, match="Node 'a' returned a"):
        drive(line(One, lambda state: value).compile()).invoke({})


def test_json_schemas_describe_the_input_the_output_and_the_context():
    graph = line(StateGraph(Whole, Order, input_schema=Question, output_schema=Model), inc).compile()
    assert graph.get_input_jsonschema() == {
        "title": "Question",
        "description": "What is asked.",
        "type": "object",
        "properties": {
            "question": {"title": "Question", "type": "string"},
            "hint": {"title": "Hint", "type": "string"},
        },
        "required": ["question"],
    }
    assert graph.get_output_schema() is Model
    assert graph.get_output_jsonschema() == Model.model_json_schema()
    assert graph.get_context_jsonschema() == Model.model_json_schema() | {"title": "Order"}


def test_a_json_schema_leaves_out_what_the_engine_fills_in_and_may_be_of_one_value():
    class State(One):
        left: RemainingSteps

    assert list(line(State, inc).compile().get_input_jsonschema()["properties"]) == ["x"]
    graph = line(int, inc).compile(name="Sum")
    assert (graph.get_input_jsonschema(), graph.get_context_jsonschema()) == (
        {"title": "SumInput", "type": "integer"},
        None,
    )


def test_adding_the_lists_of_many_tasks_changes_none_of_them(drive):
    class State(TypedDict):
        known: Annotated[list, operator.add]
        open: Annotated[object | None, operator.add]

    one = [1]
    builder = fan(State, **dict.fromkeys("abc", lambda state: {"known": one, "open": one}))

    chunks = drive(builder.compile()).stream({"known": [0]}, stream_mode="values")

    assert (chunks, one) == ([{"known": [0]}, {"known": [0, 1, 1, 1], "open": [1, 1, 1]}], [1])
