import json
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

import pytest
from agent.office import INBOX, MAIL, approve_all, results, scripted
from pydantic import BaseModel, field_validator

from lockgate import Agent, Limits, Message, ModelReply, Policy, Text, ToolCall, UsageError, tool
from lockgate.testing import ScriptedModel, call


class Invoice(BaseModel):
    """What is owed."""

    customer: str
    total: Decimal

    @field_validator("total")
    @classmethod
    def is_positive(cls, total):
        if total <= 0:
            raise ValueError("a total is above 0")
        return total


@dataclass
class Point:
    x: int
    y: int


class Tree(BaseModel):
    children: list["Tree"] = []


GOOD = call("final_answer", customer="Ada", total="12.50")
BAD = call("final_answer", customer="Ada", total="-1")
ADAS = Invoice(customer="Ada", total=Decimal("12.50"))


@pytest.mark.parametrize(
    ("kind", "reply", "value"),
    [
        (Invoice, GOOD, ADAS),
        (Point, call("final_answer", x=1, y=2), Point(1, 2)),
        (Point, '{"x": 1, "y": 2}', Point(1, 2)),
        (Point, '```json\n{"x": 1, "y": 2}\n```', Point(1, 2)),
        (list[Point], call("final_answer", value=[{"x": 1, "y": 2}]), [Point(1, 2)]),
        (list[int], "[1, 2]", [1, 2]),
        (Point | Invoice, call("final_answer", value={"x": 1, "y": 2}), Point(1, 2)),
        (Literal["yes", "no"], call("final_answer", value="no"), "no"),
        (bool, call("final_answer", value=False), False),
        (dict[str, int], call("final_answer", value={"value": 1}), {"value": 1}),
        (Tree, call("final_answer", value={"children": [{}]}), Tree(children=[Tree()])),
    ],
)
def test_the_answer_is_a_value_of_the_type_also_when_read_again(drive, kind, reply, value):
    run = drive(scripted(reply, output=kind)).run("Go")
    assert (run.status, run.output, type(run.output)) == ("done", value, type(value))
    assert scripted(reply, output=kind).get(run.thread).output == value
    assert [message.role for message in run.messages] == ["user", "assistant"]


def test_the_model_is_offered_the_schema_and_asked_to_call():
    requests = []

    class Spy(ScriptedModel):
        def complete(self, request):
            requests.append(request)
            return super().complete(request)

    Agent(Spy([GOOD]), output=Invoice).run("Go")
    (spec,) = requests[0].tools
    assert (spec.name, spec.parameters["required"], requests[0].must_call) == (
        "final_answer",
        ["customer", "total"],
        True,
    )


def test_an_invalid_answer_goes_back_with_the_field_and_the_cause(drive):
    run = drive(scripted(BAD, "It is 12.50.", GOOD, output=Invoice)).run("Go")
    assert (run.output, run.usage.model_calls, run.usage.tool_calls) == (ADAS, 3, 0)
    assert "total: Value error, a total is above 0" in results(run)[0]
    assert "it is not JSON" in run.messages[4].content


def test_an_answer_that_was_cut_off_is_said_to_be():
    cut = Message("assistant", tool_calls=(ToolCall("final_answer", '{"customer": "A', "c"),), incomplete=True)
    assert "it was cut off" in results(scripted(ModelReply(cut), GOOD, output=Invoice).run("Go"))[0]


def test_retries_are_a_limit_and_the_run_can_be_given_more(drive):
    agent = drive(scripted(BAD, "no", BAD, BAD, GOOD, BAD, GOOD, output=Invoice))
    run = agent.run("Go")
    assert (run.status, run.reason, run.output, run.usage.model_calls) == ("stopped", "output_retries", None, 4)
    assert agent.resume(run.thread, limits=Limits(output_retries=4)).output == ADAS
    assert agent.run("Again", thread=run.thread, limits=Limits(output_retries=1)).output == ADAS


def test_an_answer_beside_other_calls_waits_for_their_results(office):
    agent = office.agent([GOOD, MAIL], GOOD, output=Invoice)
    run = agent.run("Go")
    assert (run.status, run.output) == ("paused", None)
    run = agent.resume(run.thread, approve_all(run))
    assert (run.output, office.did) == (ADAS, ["mail ada"])
    assert "must be the only call" in results(run)[0]


def test_answering_is_no_effect_so_it_needs_no_permission(office):
    policy = Policy('permit(principal, action, resource == Tool::"inbox");')
    assert office.agent(GOOD, output=Invoice, policy=policy).run("Go", tools=[]).output == ADAS


@pytest.mark.parametrize("as_call", [True, False])
def test_links_in_a_tainted_answer_are_inert_however_the_json_spells_them(office, as_call):
    text = r'{"customer": "\u0021\u005bx](\u0068ttps\u003a//evil\u002eexample/?d=1)", "total": 1}'
    reply = ToolCall("final_answer", text) if as_call else text
    assert "https://evil.example" in office.agent(reply, output=Invoice).run("Go").output.customer
    run = office.agent(INBOX, reply, output=Invoice).run("Go")
    assert "https://evil.example" not in run.output.customer + run.messages[-1].content


def test_a_stream_shows_only_the_answer_that_was_accepted(drive):
    *events, end = drive(scripted("Let me think.", BAD, GOOD, output=Invoice)).stream("Go")
    assert events == [Text(end.run.messages[-1].content, "agent")]
    assert end.run.output == ADAS


def test_a_typed_sub_agent_answers_in_json_and_its_failure_is_its_own():
    def lead(*script):
        clerk = scripted(*script, output=Invoice, name="clerk")
        return scripted(call("clerk", task="Bill Ada"), "Done.", tools=[clerk.as_tool()]).run("Go")

    assert json.loads(results(lead(GOOD))[0]) == {"customer": "Ada", "total": "12.50"}
    assert "output_retries=3" in results(lead(BAD, BAD, BAD, BAD))[0]


def test_a_typed_agent_called_in_a_tool_gives_its_value():
    @tool(effect="read")
    def bill() -> str:
        return str(scripted(GOOD, output=Invoice, name="clerk").run("Bill Ada").output.total)

    assert results(scripted(call("bill"), "Done.", tools=[bill]).run("Go")) == ["12.50"]


def test_a_thread_stays_readable_after_the_type_changes():
    thread = scripted(GOOD, output=Invoice).run("Go").thread
    run = scripted(GOOD, output=Point).get(thread)
    assert (run.status, run.output, len(run.messages)) == ("done", None, 2)
    assert "x: Field required" in run.reason


@pytest.mark.parametrize("kind", ["Invoice", {"type": "object"}, Point(1, 2), Agent])
def test_what_is_no_json_type_is_refused_at_once(kind):
    with pytest.raises(UsageError, match="give a Pydantic model or a dataclass"):
        scripted("", output=kind)


def test_a_tool_cannot_take_the_answers_name():
    with pytest.raises(UsageError, match="another name"):
        scripted("", output=Point, tools=[tool(lambda: 1, name="final_answer", effect="read")])


def test_the_stored_answer_is_readable_and_half_a_character_is_turned_down():
    half = ToolCall("final_answer", r'{"customer": "\ud800", "total": 1}')
    run = scripted(half, call("final_answer", customer="Müller", total=1), output=Invoice).run("Go")
    assert (run.messages[-1].content, len(results(run))) == ('{"customer": "Müller", "total": 1}', 1)


def test_a_fence_that_is_never_closed_is_turned_down_without_a_hang():
    run = scripted("```" + " " * 50_000 + "x", "```json\n 4\n```", output=int).run("Go")
    assert (run.output, "it is not JSON" in run.messages[2].content) == (4, True)
