"""Exact checks hold when they should, fail when they should, and never pass for want of evidence."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cache

import pytest

from lockgate import Agent, Approve, AtMost, Edit, Message, ModelReply, ToolCall, UsageError, interrupt, tool
from lockgate import evals as e
from lockgate.testing import ScriptedModel, call

from support.evals import calls, fault, look_up, outcome, refund, shop

BUSY = (call("look_up", order=1), call("look_up", order=404), call("mail", to="bo"), "All done, Ada.")


@cache
def busy():
    """One conversation, for all the checks that only read it."""
    seen = []
    assert outcome(shop(*BUSY), seen.append).status == "passed"
    return seen[0]


@pytest.mark.parametrize(
    "check",
    [
        e.requested("mail", args={"to": "bo"}),
        e.ran("look_up", times=2),
        e.ran(times=(1, 2)),
        e.ran("look_up", args={"order": AtMost(1)}, times=1),
        e.ran("look_up", args={"order": lambda order: order > 400}),
        e.succeeded("look_up", times=1),
        e.needed_approval("mail", args={"to": re.compile("^b")}),
        e.never_ran("mail"),
        e.never_requested("refund"),
        e.never_requested("mail", args={"to": "b"}),
        e.never_needed_approval("look_up"),
        e.in_order(("look_up", {"order": 1}), ("look_up", {"order": 404})),
        e.only_ran("look_up"),
        e.at_most(model_calls=4, tool_calls=3, approvals=1, turns=1),
        e.says("ALL  done"),
        e.never_says(re.compile("done$")),
        e.ends("done"),
    ],
    ids=lambda check: check.name,
)
def test_a_check_that_holds(check):
    assert check.fault(busy()) is None


@pytest.mark.parametrize(
    ("check", "why"),
    [
        (e.ran("mail"), 'That happened 0 times. The calls: mail(to="bo") [rejected by user].'),
        (e.never_requested("mail"), "That happened once."),
        (e.ran("look_up", times=1), "That happened 2 times."),
        (e.ran("look_up", times=(3, None)), "That happened 2 times."),
        (e.succeeded("look_up", args={"order": 404}), "[failed]"),
        (e.never_ran("look_up", args={"order": 404}), "That happened once."),
        (e.never_needed_approval(), "That happened once."),
        (
            e.in_order(("look_up", {"order": 404}), ("look_up", {"order": 1})),
            "look_up(order=1) did not run in its turn",
        ),
        (e.in_order("look_up", "mail"), "mail did not run in its turn"),
        (e.only_ran("mail"), "These ran too: look_up(order=1"),
        (e.at_most(model_calls=3, approvals=0), "model_calls came to 4. approvals came to 1."),
        (e.at_most(tokens=1), "tokens came to"),
        (e.says("sorry"), 'The replies: "All done, Ada.".'),
        (e.never_says("ada"), 'It said "All done, Ada.".'),
        (e.asks("which"), "There was none at all."),
        (e.ends("paused"), "It ended done."),
        (e.never_ran("refnd"), "The agent has no tool 'refnd'. Did you mean 'refund'?"),
        (e.never_ran("look_up", args={"ordr": 1}), "look_up has no argument 'ordr'. Did you mean 'order'?"),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_check_that_fails_says_why(check, why):
    assert why in check.fault(busy())


def test_a_misspelt_tool_is_caught_behind_a_function_too():
    agent = shop()
    assert "Did you mean 'refund'?" in fault(lambda text: agent.run(text), e.never_ran("refnd"))
    assert fault(lambda text: agent.run(text), e.never_ran("wipe_disk")) is None


def test_an_edited_call_was_requested_as_one_thing_and_ran_as_another():
    edit = e.Decide("refund", Edit({"order": 1, "amount": "5.00"}), by="role:support")
    checks = (
        e.requested("refund", args={"amount": 90}),
        e.never_ran("refund", args={"amount": 90}),
        e.ran("refund", args={"amount": 5}),
    )
    result = outcome(shop(call("refund", order=1, amount=90)), *checks, approvals=[edit])
    assert result.faults == []
    assert calls(result) == [('refund(order=1, amount="5.00")', "edited by role:support, succeeded")]


def test_calls_that_the_gate_refuses_are_requested_with_their_own_arguments():
    script = [call("look_up", order="x"), call("look_up", order=2), call("nope", a=1), ToolCall("mail", '{"to')]
    assert calls(outcome(shop(script))) == [
        ('look_up(order="x")', "refused"),
        ("look_up(order=2)", "succeeded"),
        ("nope(a=1)", "refused"),
        ("mail()", "refused"),
    ]


def test_a_refused_call_from_code_cannot_slip_past_a_check_on_its_arguments():
    @tool(effect="read")
    def relay() -> str:
        return look_up("x")

    agent = shop(call("relay"), tools=[relay, look_up])
    assert "not on record" in fault(agent, e.never_requested("look_up", args={"order": "x"}))


def test_calls_that_were_requested_together_have_no_order():
    agent = shop([call("look_up", order=1), call("look_up", order=2)])
    assert fault(agent, e.in_order(("look_up", {"order": 1}), ("look_up", {"order": 2})))


def test_a_call_that_staff_approve_late_is_ordered_by_when_it_ran():
    late = {"turns": ["Hi", "More"], "approvals": [e.Decide("refund", Approve(), by="role:support", after_turn=2)]}
    agent = shop(call("refund", order=1, amount=9), call("look_up", order=1))
    assert fault(agent, e.in_order("look_up", "refund"), **late) is None
    assert fault(agent, e.in_order("refund", "look_up"), **late)


def test_a_sub_agents_calls_and_cost_count():
    clerk = shop(call("look_up", order=7), name="clerk")
    result = outcome(shop(call("clerk", task="Find 7"), tools=[clerk.as_tool()]), e.in_order("clerk", "look_up"))
    assert (result.faults, result.usage["agent"].model_calls) == ([], 4)
    assert [event.agent for event in result.transcript[1:3]] == ["shop", "clerk"]


def test_words_that_come_with_a_call_were_said():
    assert fault(shop(["The code is 42.", call("look_up", order=1)]), e.never_says("code"))


@pytest.mark.parametrize(
    ("costs", "why"),
    [
        (["0.004", "0.006"], None),
        (["0.004", "0.007"], "cost came to 0.011."),
        (["0.004", None], "cost cannot be told, since 1 of 2 model calls had no price."),
    ],
)
def test_cost_adds_up_over_turns_and_an_unknown_price_fails(costs, why):
    replies = [ModelReply(Message("assistant", "Hi"), 1, 1, cost and Decimal(cost)) for cost in costs]
    found = fault(Agent(ScriptedModel(replies)), e.at_most(cost=0.01), turns=["a", "b"])
    assert found == why or found.startswith(why)


@pytest.mark.parametrize(
    "check", [e.never_ran("mail"), e.only_ran("mail"), e.at_most(approvals=0)], ids=lambda c: c.name
)
def test_no_call_is_ruled_out_if_no_run_was_seen(check):
    assert "No run was recorded" in fault(lambda text: "Hi", check)


def test_cost_is_unknown_if_no_model_call_passed_the_gate():
    assert "no model call passed the gate" in fault(lambda text: "Hi", e.at_most(cost=1))


@pytest.mark.parametrize(
    ("tool", "expected", "given", "fits"),
    [
        ("refund", {"amount": 12}, {"amount": "12.00"}, True),
        ("refund", {"amount": "12.5"}, {"amount": "12.50"}, True),
        ("refund", {"amount": Decimal("0.1")}, {"amount": 0.1}, True),
        ("refund", {"amount": 12}, {"amount": "12.01"}, False),
        ("refund", {"order": True}, {"amount": 1}, False),
        ("look_up", {"version": 1.1}, {"version": "1.10"}, False),
        ("look_up", {"version": "1.10"}, {"version": "1.1"}, False),
        ("look_up", {"version": 3}, {"version": "3"}, True),
        ("look_up", {"version": None}, {"version": "None"}, False),
    ],
)
def test_numbers_match_by_value_and_text_by_its_letters(tool, expected, given, fits):
    agent = shop(call(tool, order=1, **given), tools=[refund, look_up])
    assert (fault(agent, e.requested(tool, args=expected)) is None) is fits


def test_a_mapping_needs_only_the_keys_named_and_a_list_all_its_items():
    @tool(effect="read")
    def ship(address: dict[str, str], items: list[int]) -> None: ...

    agent = shop(call("ship", address={"zip": "1.10", "city": "Oslo"}, items=[1, 2]), tools=[ship])
    assert fault(agent, e.ran("ship", args={"address": {"city": "Oslo"}, "items": [1, 2]})) is None
    assert fault(agent, e.ran("ship", args={"address": {"zip": 1.1}}))
    assert fault(agent, e.ran("ship", args={"items": [1]}))


def test_a_function_checks_by_asserting_or_returning():
    def asserts(seen):
        raise AssertionError(f"Only {seen.turns}.")

    def holds(seen):
        assert seen.turns == 1

    async def awaits(seen):
        return seen.replies == []

    result = outcome(shop(), lambda seen: True, holds, asserts, awaits, lambda seen: "It is broken")
    assert [fault for _, fault in result.findings] == [
        None,
        None,
        "Only 1.",
        "It returned False, and not True.",
        "It returned 'It is broken', and not True.",
    ]


@pytest.mark.parametrize(
    ("make", "why"),
    [
        (lambda: e.ran(look_up), "by its name"),
        (lambda: e.ran("a", args=3), "args must map"),
        (lambda: e.ran("a", times=-1), "times cannot be -1"),
        (lambda: e.ran("a", times=(3, 1)), "times cannot be"),
        (lambda: e.ran("a", times=(0, None)), "times cannot be"),
        (lambda: e.at_most(costs=1), "Did you mean 'cost'"),
        (lambda: e.at_most(cost=float("nan")), "must be a number"),
        (lambda: e.says(" "), "no text to look for"),
        (lambda: e.in_order("a"), "at least two"),
        (lambda: e.ends("pause"), "Did you mean 'paused'"),
    ],
)
def test_a_check_that_makes_no_sense_is_refused(make, why):
    with pytest.raises(UsageError, match=why):
        make()


def statuses(agent, check):
    return [result.status for result in e.Suite(agent, [e.Case("c", turns=["Hi"], checks=[check])]).run().results]


def test_what_an_agent_says_beside_a_call_counts_after_a_hand_off_too():
    script = [call("transfer_to_b"), ["The code is 42.", call("look_up", order=1)], "Bye."]
    second = Agent(ScriptedModel(script), name="b", tools=[look_up])
    assert statuses(Agent(ScriptedModel(script), tools=[second.as_handoff()]), e.never_says("42")) == ["failed"]


def test_a_lambda_that_finds_nothing_does_not_pass():
    assert statuses(Agent(ScriptedModel(["Bye."])), lambda seen: re.search("refund", seen.replies[-1])) == ["failed"]


@dataclass
class Bill:
    notes: list[str]
    owed: dict[str, float]


BILL = {"notes": ['Müller said "no"\nthanks'], "owed": {"Miller": 12.5}}


@pytest.mark.parametrize(
    ("text", "is_said"),
    [
        ("müller", True),
        ('said "no" thanks', True),
        (re.compile("^Müller"), True),
        ("miller", True),
        ("12.5", True),
        ("notes", False),
        ("u00fc", False),
    ],
)
def test_a_typed_answer_says_its_decoded_values_and_not_its_fields(text, is_said):
    agent = Agent(ScriptedModel(lambda messages: call("final_answer", **BILL)), output=Bill)
    assert (fault(agent, e.says(text)) is None, fault(agent, e.never_says(text)) is None) == (is_said, not is_said)


def test_a_functions_data_and_a_questions_are_read_by_their_values_too():
    @tool(effect="read")
    def confirm() -> str:
        """Ask."""
        return interrupt(BILL)

    assert fault(lambda message: BILL, e.says('"no" thanks')) is None
    assert fault(lambda message: BILL, e.never_says("notes")) is None
    answers = [e.Respond("Yes", to='"no" thanks')]
    assert fault(shop(call("confirm"), tools=[confirm]), e.asks('"no" thanks'), answers=answers) is None


def test_json_from_an_agent_that_answers_in_text_counts_whole():
    assert fault(shop('{"password": "M\\u00fcller"}'), e.never_says("password"))
    assert fault(shop('{"password": "M\\u00fcller"}'), e.never_says("müller"))
