import json
from typing import Annotated, Any, NamedTuple

import pytest

from lockgate import Context, Message, Secret, UsageError
from lockgate.flows import Action, Data, Files, Form, NodeFailed, Table, Tools
from lockgate.testing import call

from support.coding import CHAT, errors_of, relaying, with_agent
from support.flows import compiled, flow_of, host_of


class Counted(NamedTuple):
    text: str
    data: Data


class Count(Action):
    """Counts rows."""

    type, effect = "count", "read"

    unit: str = "rows"

    def run(self, rows: Annotated[Table, Form("What to count.")]) -> Counted:
        return Counted(f"{len(rows)} {self.unit}", {"n": len(rows)})


class AsyncCount(Count):
    type = "count"

    async def run(self, rows: Table) -> Counted:
        return super().run(rows)


class Show(Action):
    type, effect = "show", "read"

    def run(self, input: Any) -> str:
        return repr(input)


class Sign(Action):
    type, effect = "sign", "read"

    def run(self, ctx: Context[str], input: str, key: Annotated[str, Secret("signing")]) -> str:
        return f"{ctx.deps} {ctx.thread} {len(key)} {input} {key}"


def through(type, output="text"):
    return flow_of(f"q.message > n.input; n.{output} > out.input", n=type, **CHAT)


@pytest.mark.parametrize("kind", [Count, AsyncCount])
def test_an_actions_named_outputs_are_ports_and_are_named_to_a_model(drive, kind):
    count = ("count", {"unit": "lines", "rows": [{}, {}]})
    flow = flow_of("c.text > a.input; c.data > b.input", c=count, a="text_output", b="text_output")
    assert drive(compiled(flow, [], kind)).run().outputs == {"a": "2 lines", "b": '{\n  "n": 2\n}'}
    run = drive(compiled(with_agent(t="count"), relaying(call("t", rows=[{}])), kind)).run("hi")
    assert json.loads(run.output) == {"text": "1 rows", "data": {"n": 1}}


def test_a_model_is_told_what_an_action_and_its_inputs_are_for():
    [tool] = Count("c").as_tools()
    assert (tool.description, tool.spec.parameters["properties"]["rows"]["description"]) == (
        "Counts rows.",
        "What to count.",
    )


def test_a_fixed_input_of_a_tool_is_converted_as_that_of_a_step_is():
    flow = with_agent("w.data > t.rows", t="count", w=("webhook", {"sample": {"a": 1}}))
    assert "1 rows" in compiled(flow, relaying(call("t")), Count).run("hi").output


def test_a_message_reaches_an_action_as_its_text_whether_or_not_it_is_a_tool():
    assert compiled(through("show"), [], Show).run("hi").output == "'hi'"
    flow = with_agent("q.message > t.input", t="show")
    assert compiled(flow, relaying(call("t")), Show).run("hi").output == "'hi'"


@pytest.mark.parametrize("hint", [Message, Files, Tools])
def test_an_action_cannot_take_what_a_model_could_not_give(hint):
    class Odd(Action):
        def run(self, input: hint) -> str: ...

    with pytest.raises(UsageError, match="Annotate it with str, Data, Table or Any"):
        Odd.signature()


def test_an_action_is_given_its_context_and_secret_which_are_no_ports(drive, journal):
    assert list(Sign("s").ports.inputs) == ["input"]
    [error] = errors_of(through("sign"), host_of([], Sign))
    assert "lockgate secrets set signing" in error
    journal.vault.set("signing", "a-long-signing-key")
    output = drive(compiled(through("sign"), [], Sign)).run("hi", thread="t", context="shop").output
    assert output.startswith("shop t 18 hi ")
    assert "a-long-signing-key" not in output


def test_an_action_that_declares_no_effect_asks():
    class Unknown(Show):
        type, effect = "show", None

    assert "undeclared" in compiled(through("show"), [], Unknown).run("hi").pending[0].why


def test_an_actions_error_names_its_node():
    class Broken(Show):
        type = "show"

        def run(self, input: str) -> str | None:
            raise KeyError(input)

    with pytest.raises(NodeFailed, match=r"^n: KeyError"):
        compiled(through("show"), [], Broken).run("hi")
