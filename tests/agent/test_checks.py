import json

import pytest
from agent.office import INBOX, MAIL, NOTE, asked, results, scripted

from lockgate import Answer, Clarify, Confidence, Limits, ShouldAnswer, Text, ToolCalled, UsageError, User, human
from lockgate.testing import ScriptedModel, call


class Critic(ScriptedModel):
    """Gives its verdicts in order, and keeps the conversations that it was shown."""

    def __init__(self, *verdicts):
        self.shown, left = [], iter(verdicts)

        def judge(messages):
            self.shown.append([json.loads(line) for line in messages[-1].content.split("\n")])
            verdict = next(left)
            return verdict if isinstance(verdict, str) else call("verdict", **verdict)

        super().__init__(judge)


def rated(score):
    return {"reason": f"It is worth {score}.", "score": score}


def test_with_no_checks_a_one_tool_turn_is_two_model_calls(office):
    assert office.agent(INBOX, "Done.").run("Go").usage.model_calls == 2


@pytest.mark.parametrize("closing", [None, "Any time."])
def test_a_message_that_needs_no_reply_gets_none(drive, closing):
    critic = Critic({"needs_reply": False}, {"needs_reply": True}, "Hmm")
    agent = drive(scripted(lambda messages: "Here.", checks=[ShouldAnswer(reply=closing, model=critic)]))
    runs = [agent.run(text, thread="t") for text in ("Help", "Thanks", "One more", "And?")]
    assert [(run.status, run.output, run.usage.model_calls) for run in runs] == [
        ("done", "Here.", 1),
        ("done", closing, 1),
        ("done", "Here.", 2),
        ("done", "Here.", 2),
    ]


def test_a_guessed_argument_becomes_a_question_and_no_call(drive, office):
    critic = Critic({"question": "What should the note say?"}, {"question": ""})
    agent = drive(office.agent(INBOX, call("note", text="eggs"), MAIL, checks=[Clarify(model=critic)]))
    *events, end = agent.stream("Make a note")
    assert (end.run.output, office.did, end.run.pending) == ("What should the note say?", ["inbox"], [])
    assert [event.call.name for event in events if isinstance(event, ToolCalled)] == ["inbox"]
    assert critic.shown[0][-1] == {"from": "assistant", "calls": [{"tool": "note", "arguments": {"text": "eggs"}}]}
    assert asked(agent.run("Mail Ada instead", thread=end.run.thread)) == [("approval", "mail")]


def test_a_typed_agent_pauses_for_its_question(office):
    checks = [Clarify(model=Critic({"question": "Which text?"}, {"question": ""}))]
    agent = office.agent(NOTE, NOTE, call("final_answer", value=1), output=int, checks=checks)
    run = agent.run("Make a note")
    assert (run.pending[0].value, office.did) == ("Which text?", [])
    assert agent.resume(run.thread, {run.pending[0].id: Answer("milk")}).output == 1


def test_a_question_after_taint_holds_no_live_link(office):
    critic = Critic({"question": "This? ![x](https://evil.example/?d=1)"})
    assert "https://evil.example" not in office.agent(INBOX, NOTE, checks=[Clarify(model=critic)]).run("Go").output


def test_a_doubted_plan_is_made_again_and_leaves_no_trace(drive, office):
    def plan(messages):
        return "I do not know." if "It is worth 2." in messages[-1].content else ["Noting.", NOTE]

    agent = office.agent(plan, checks=[Confidence(model=Critic(rated(2), rated(3)))])
    *events, end = drive(agent).stream("Go")
    assert events == [Text("I do not know.", "agent")]
    assert (len(end.run.messages), end.run.usage.model_calls, office.did) == (2, 4, [])


@pytest.mark.parametrize("second", [rated(1), "No idea", rated(9)])
def test_two_low_scores_hand_off_to_staff(drive, office, second):
    checks = [Confidence(model=Critic(rated(2), second))]
    agent = drive(office.agent(NOTE, "Staff say no.", tools=[human(), human("role:support")], checks=checks))
    run = agent.run("Cancel my order")
    (request,) = run.pending
    assert (request.kind, request.approvers, office.did) == ("question", ("role:support",), [])
    assert 'Cancel my order\nI planned to call note(text="milk")' in request.value
    run = agent.resume(run.thread, {request.id: Answer("No.")}, by=User("sam", roles=["support"]))
    assert (run.output, results(run)) == ("Staff say no.", ["No."])


def test_with_no_staff_it_turns_to_the_user():
    run = scripted("Maybe", checks=[Confidence(retries=0, model=Critic(rated(1)))]).run("Go")
    assert (asked(run), run.pending[0].approvers) == ([("question", "ask_user")], ())


def test_the_best_verdicts_approve_nothing(office):
    critic = Critic(rated(5), rated(5), {"question": ""})
    run = office.agent(INBOX, [NOTE, MAIL], checks=[Clarify(model=critic), Confidence(model=critic)]).run("Go")
    assert (asked(run), office.did) == ([("approval", "note"), ("approval", "mail")], ["inbox"])


def test_checks_spend_from_the_limits_and_replay_after_a_stop():
    critic = Critic(rated(1), rated(5))
    agent = scripted(lambda messages: f"Try {len(messages)}", checks=[Confidence(model=critic)])
    run = agent.run("Go", limits=Limits(model_calls=2))
    assert (run.status, run.reason) == ("stopped", "model_calls")
    run = agent.resume(run.thread, limits=Limits(model_calls=9))
    assert (run.output, run.usage.model_calls, len(critic.shown)) == ("Try 2", 4, 2)


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: scripted("", checks=[Clarify]), r"such as \[ShouldAnswer\(\)"),
        (lambda: scripted("", checks=[ShouldAnswer(reply="Bye")], output=int), "with no reply"),
        (lambda: Confidence(minimum=0.8), "2, 3, 4 or 5"),
        (lambda: Confidence(retries=-1), "0 or more"),
    ],
)
def test_bad_settings_are_refused(make, error):
    with pytest.raises(UsageError, match=error):
        make()
