import pytest

from lockgate import Approve, Policy
from lockgate.flows import NodeFailed
from lockgate.flows.components.smart_transform import SAMPLE_CHARS, sample_of

from support.coding import warm_workers  # noqa: F401
from support.flows import compiled, flow_of

ROWS = [{"n": n, "name": f"row {n}"} for n in range(1000)]
TOTAL = "Here:\n```python\ndef transform(rows):\n    return sum(row['n'] for row in rows)\n```\nThat adds them."
BROKEN = "def transform(input):\n    return input[0]['m']"
ASKING = """permit(principal, action, resource); @decision("ask") permit(principal, action, resource == Tool::"s");"""


def transforming(*answers, options=None, **values):
    """A flow whose model gives these answers in turn, and the requests that the model has had."""
    seen = []

    def script(messages):
        seen.append(messages)
        return answers[sum(message.role == "assistant" for message in messages)]

    node = ("smart_transform", {"input": ROWS, "instruction": "Add up n."} | values)
    return compiled(flow_of("s.text > out.input", s=node, out="text_output"), script, **options or {}), seen


def test_the_model_sees_a_sample_and_its_function_the_whole(drive):
    app, seen = transforming(TOTAL)
    assert drive(app).run().output == "499500"
    asked = seen[0][-1].content
    assert all(part in asked for part in ("Add up n.", "length 1,000", "row 2"))
    assert "row 3" not in asked


@pytest.mark.parametrize(
    ("first", "told"),
    [
        (BROKEN, "KeyError"),
        ("Sorry, I can't.", "not valid Python"),
        ("", "does not define `transform(input)`"),
        ("def transform(input):\n    print(1)", "returned None"),
    ],
)
def test_the_model_is_told_what_went_wrong_and_tries_again(first, told):
    app, seen = transforming(first, TOTAL)
    assert app.run().output == "499500"
    assert told in seen[1][-1].content


def test_its_retries_are_bounded():
    app, seen = transforming(BROKEN, BROKEN, TOTAL, retries=1)
    with pytest.raises(NodeFailed, match=r"(?s)^s: The model wrote no function that works.*Line 2.*KeyError"):
        app.run()
    assert len(seen) == 2


def test_after_a_pause_the_model_is_not_asked_again(drive):
    app, seen = transforming(BROKEN, TOTAL, options={"policy": Policy(ASKING)})
    run = drive(app).run(thread="t")
    for code in ("['m']", "sum("):
        assert code in run.pending[0].args["code"]
        run = drive(app).resume("t", {run.pending[0].id: Approve()})
    assert (run.output, len(seen)) == ("499500", 2)


def test_a_refusal_is_not_the_models_to_correct():
    app, seen = transforming(TOTAL, TOTAL, options={"policy": Policy(ASKING)})
    with pytest.raises(NodeFailed):
        app.run(on_ask="deny")
    assert len(seen) == 1


def test_it_runs_in_a_dry_run():
    assert transforming(TOTAL)[0].run(dry_run=True).output == "499500"


def test_an_empty_instruction_asks_no_model():
    app, seen = transforming(TOTAL, instruction=" ")
    with pytest.raises(NodeFailed, match="Its instruction is empty"):
        app.run()
    assert seen == []


def test_a_sample_gives_the_types_of_all_the_rows():
    assert "'n': NoneType | int, 'name': missing | str" in sample_of([*ROWS, {"n": None}])


@pytest.mark.parametrize("value", ["x" * 10**6, [{f"{n}" * 500: "y" * 500 for n in range(500)}]], ids=["text", "wide"])
def test_a_sample_is_bounded(value):
    assert len(sample_of(value)) <= SAMPLE_CHARS
