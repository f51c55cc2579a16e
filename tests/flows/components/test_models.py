import json

import pytest

from lockgate.flows import InvalidFlow, NodeFailed
from lockgate.testing import ScriptedModel, call

from support.flows import compiled, echo, flow_of

COLUMNS = [
    {"name": "model_config", "type": "integer"},
    {"name": "kind of", "choices": ["bug", "idea"]},
    {"name": "tags", "is_list": True, "is_optional": True},
]
ROW = {"model_config": 1, "kind of": "bug"}


def chat(type, output="text", **values):
    return flow_of(f"q.message > n.input; n.{output} > out.input", q="chat_input", n=(type, values), out="chat_output")


@pytest.fixture
def filling(monkeypatch):
    """Has the model give these answers in turn, through the tool that it is offered for them."""

    def give(*answers):
        complete, rest = ScriptedModel.complete, list(answers)
        script = lambda request: ScriptedModel(lambda _: call(request.tools[0].name, **rest.pop(0)))  # noqa: E731
        monkeypatch.setattr(ScriptedModel, "complete", lambda self, request: complete(script(request), request))

    return give


def contents(messages):
    return "|".join(message.content for message in messages)


def test_a_model_sees_its_instructions_and_no_history():
    app = compiled(chat("model", instructions="Be brief."), contents)
    app.run("One", thread="t")
    assert app.run("Two", thread="t").output == "Be brief.|Two"


@pytest.mark.parametrize(("history", "seen"), [(0, ["Two"]), (1, ["Two"]), (2, ["One", "Yes", "Two"])])
def test_an_agents_history_starts_with_a_question(history, seen):
    requests = []
    app = compiled(chat("agent", history=history), lambda messages: requests.append(messages) or "Yes")
    app.run("One", thread="t")
    app.run("Two", thread="t")
    assert [message.content for message in requests[1]] == seen


def test_an_empty_input_is_not_sent():
    with pytest.raises(NodeFailed, match=r"^n: Its input is empty"):
        compiled(chat("model"), []).run(" ")


@pytest.mark.parametrize("type", ["agent", "structured_output"])
def test_columns_of_any_name_are_filled_and_a_wrong_value_is_asked_for_again(filling, type):
    filling(ROW | {"kind of": "other"}, ROW)
    assert json.loads(compiled(chat(type, "data", columns=COLUMNS)).run("Text").output) == ROW | {"tags": None}


def test_many_rows_are_a_table(filling):
    filling({"rows": [ROW, ROW]})
    output = compiled(chat("structured_output", "table", columns=COLUMNS[:2], many=True)).run("Text").output
    assert output.splitlines()[2:] == ["| 1 | bug |"] * 2


@pytest.mark.parametrize(("columns", "words"), [([], "at least 1"), (COLUMNS[:1] * 2, "Two columns are called")])
def test_columns_are_checked_before_a_run(columns, words):
    with pytest.raises(InvalidFlow, match=words):
        compiled(chat("structured_output", "data", columns=columns))


def batch(**values):
    node = ("batch_run", {"table": [{"q": "a"}, {"q": 2}], **values})
    return compiled(flow_of("b.table > out.input", b=node, out="text_output"), echo)


def test_a_batch_adds_an_answer_to_each_row_in_order():
    assert batch(column="q", into="said").run().output == "| q | said |\n|---|---|\n| a | <a> |\n| 2 | <2> |"
    assert '<{"q": 2}>' in batch().run().output
    with pytest.raises(NodeFailed, match="one of: q"):
        batch(column="text").run()


def test_a_batch_asks_no_model_about_a_blank_cell():
    run = batch(table=[{"q": " "}, {"q": None}, {"q": 0}], column="q").run()
    assert (run.usage.model_calls, run.output.count("<"), "<0>" in run.output) == (1, 1, True)


def test_history_gives_the_newest_messages_of_a_role():
    edges = "q.message > out.input; h.text > log.input"
    nodes = {"h": ("history", {"count": 2, "role": "user"}), "log": "text_output"}
    app = compiled(flow_of(edges, q="chat_input", out="chat_output", **nodes))
    *_, last = (app.run(text, thread="t") for text in "abcd")
    assert last.outputs["log"] == "User: b\nUser: c"
