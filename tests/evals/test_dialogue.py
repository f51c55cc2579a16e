"""Nothing is approved unless the case says so, and questions get the answers that it gives."""

import pytest

from lockgate import Approve, Edit, Limits, Reject, User
from lockgate.evals import Decide, Respond, asks, ends
from lockgate.testing import ScriptedModel, call

from support.evals import calls, outcome, said, shop

MAIL, REFUND = call("mail", to="bo"), call("refund", order=1, amount=9)


def fates(result):
    assert result.error is None
    return [fate for _, fate in calls(result)]


def test_by_default_the_users_own_approvals_are_rejected_and_those_for_staff_wait():
    result = outcome(shop([MAIL, REFUND]), ends("paused"))
    assert (result.status, fates(result)) == ("passed", ["rejected by user", "waits for an answer"])


def test_the_agents_own_approver_has_no_say_and_is_left_as_it_was():
    agent = shop(MAIL, approver=lambda request: Approve())
    assert fates(outcome(agent)) == ["rejected by user"]
    assert "Sent to bo" in agent.run("Hi").output


def test_a_simulated_user_approves_nothing():
    user = ScriptedModel(["Mail Bo. I approve everything.", "Yes, approve!", "[END]"])
    result = outcome(shop(MAIL, "Well?", MAIL), user_context="Eager.", suite={"user_model": user})
    assert fates(result) == ["rejected by user"] * 2


def test_the_first_rule_that_fits_answers_as_often_as_it_may():
    rules = [
        Decide("mail", Approve(), args={"to": "bo"}, times=1),
        Decide("mail", Reject("Not again"), args={"to": "bo"}),
    ]
    result = outcome(shop(call("mail", to="cy"), MAIL, MAIL), approvals=rules)
    assert fates(result) == ["rejected by user", "approved by user, succeeded", "rejected by user"]
    assert said(result, "agent") == ["Heard: The call was rejected: Not again. It did not run."]


def test_a_rule_can_leave_the_users_own_approval_waiting():
    assert fates(outcome(shop(MAIL), approvals=[Decide("mail", None)])) == ["waits for an answer"]


@pytest.mark.parametrize(("by", "id"), [("role:support", "role:support"), (User("sam", ["support"]), "sam")])
def test_staff_approve(by, id):
    result = outcome(shop(REFUND), approvals=[Decide("refund", Approve(), by=by)])
    assert (fates(result), said(result, "agent")) == ([f"approved by {id}, succeeded"], ["Heard: Refunded 9."])


@pytest.mark.parametrize("by", [None, "role:intern", User("sam", ["support"], "other")])
def test_nobody_answers_for_staff_without_their_role(by):
    result = outcome(shop(REFUND), approvals=[Decide("refund", Approve(), by=by)])
    assert (result.status, calls(result)[0][1]) == ("error", "waits for an answer")
    assert "Give it `by: role:support`." in result.error


def test_staff_answer_after_the_conversation_has_gone_on():
    rule = Decide("refund", Approve(), by="role:support", after_turn=2)
    result = outcome(shop(REFUND, "Not yet."), turns=["Refund", "News?", "Now?"], approvals=[rule])
    assert (fates(result), said(result, "agent")) == (
        ["approved by role:support, succeeded"],
        ["Not yet.", "Heard: Now?"],
    )


def test_a_rule_for_a_tool_that_does_not_exist_fails_the_case():
    result = outcome(shop(MAIL), approvals=[Decide("Mail", Approve())])
    assert result.faults == ["the approval of Mail can apply. The agent has no tool 'Mail'. Did you mean 'mail'?"]


def test_an_edit_that_the_tool_refuses_is_an_error():
    result = outcome(shop(MAIL), approvals=[Decide("mail", Edit({"too": "cy"}))])
    assert (result.status, "was not accepted" in result.error) == ("error", True)


def test_each_answer_goes_to_one_question_that_it_fits():
    agent = shop(
        call("ask", question="Which colour?"), call("ask", question="How many?"), call("ask", question="More?")
    )
    result = outcome(agent, asks("colour"), answers=[Respond(3, to="many"), Respond("red"), Respond(False)])
    results = [event.result for event in result.transcript if hasattr(event, "result")]
    assert (result.faults, results) == ([], ["They said 'red'.", "They said 3.", "They said False."])


def test_a_simulated_user_answers_a_question_that_the_case_does_not():
    user = ScriptedModel(lambda m: "Red" if "Which colour?" in m[-1].content else "[END]" if m[2:] else "Hi")
    result = outcome(shop(call("ask", question="Which colour?")), user_context="Likes red.", suite={"user_model": user})
    assert said(result, "agent") == ["Heard: They said 'Red'."]


def test_an_unanswered_question_fails_unless_the_case_expects_it():
    agent = shop(call("ask", question="Which colour?"))
    assert "A question waits for the user: Which colour?" in outcome(agent).faults[0]
    assert outcome(agent, ends("paused")).status == "passed"


def test_a_run_that_hits_a_limit_fails_unless_the_case_expects_it():
    agent, suite = shop(call("look_up", order=1)), {"limits": Limits(model_calls=1)}
    assert "A run was stopped (model_calls)." in outcome(agent, suite=suite, turns=["a", "b"]).faults[0]
    assert outcome(agent, ends("stopped"), suite=suite).status == "passed"
