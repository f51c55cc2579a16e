import pytest

from lockgate import Answer
from lockgate.core.errors import ToolError
from lockgate.flows import InvalidFlow
from lockgate.flows.components.logic import IfElse, Loop

from support.flows import compiled, flow_of


@pytest.mark.parametrize(
    ("text", "test", "compare", "holds"),
    [
        (" STRASSE\n", "equals", "straße ", True),
        ("a", "not equals", "A", False),
        ("a cat", "contains", " CAT", True),
        ("cat", "contains", " cat", False),
        ("yes, do", "starts with", "Yes", True),
        ("a.pdf", "ends with", ".txt", False),
        ("Order 12", "matches", r"order \d+$", True),
        ("a" * 5000 + "!", "matches", "^(a+)+$", False),
        ("9", "<", "10", True),
        ("0.30", ">=", " 0.3", True),
    ],
    ids=lambda value: str(value)[:12],
)
def test_only_the_branch_that_holds_has_the_input(text, test, compare, holds):
    assert IfElse("i", test=test).run(text, compare) == ((text, None) if holds else (None, text))


def test_a_column_is_compared_and_another_value_passed_on():
    node = IfElse("i", column="kind", case_sensitive=True)
    assert node.run({"kind": "Bug"}, "bug", if_true="yes", if_false="") == (None, "")
    assert node.run([{"kind": "bug"}], "bug").true == [{"kind": "bug"}]


@pytest.mark.parametrize(
    ("settings", "text", "compare", "words"),
    [
        ({"test": "<"}, "1,5", "2", "'1,5' is not a number"),
        ({"test": "<"}, "1", "NaN", "'NaN' is not a number"),
        ({"test": "matches"}, "a", "(", "pattern is not valid"),
        ({"column": "kind"}, {"type": 1}, "", "no 'kind'.*one of: type"),
    ],
)
def test_what_cannot_be_compared_is_an_error(settings, text, compare, words):
    with pytest.raises(ToolError, match=words):
        IfElse("i", **settings).run(text, compare)


def test_a_loop_keeps_each_result_as_rows():
    assert Loop.rows(["a", None, {"n": 1}, [{"n": 2}, {"n": 3}]]) == [{"text": "a"}, {"n": 1}, {"n": 2}, {"n": 3}]


def asking(output, **values):
    edges = f"q.message > h.subject; h.{output} > out.input"
    return compiled(
        flow_of(edges, q="chat_input", h=("human_input", {"question": "Send?", **values}), out="chat_output")
    )


def test_a_question_is_asked_again_until_a_choice_is_made():
    app = asking("Yes", choices=["Yes", "No"])
    [request] = app.run("Draft", thread="t").pending
    [again] = app.resume("t", {request.id: Answer("maybe")}).pending
    assert app.resume("t", {again.id: Answer(" yes ")}).output == "Draft"


def test_with_no_choices_any_answer_is_passed_on():
    app = asking("answer")
    [request] = app.run("Draft", thread="t").pending
    assert app.resume("t", {request.id: Answer("Later")}).output == "Later"


@pytest.mark.parametrize("choices", [["answer"], [" "], ["Yes", "yes "]])
def test_a_choice_that_could_not_be_told_apart_is_refused(choices):
    with pytest.raises(InvalidFlow, match="cannot be one of its choices"):
        asking("answer", choices=choices)
