"""Requests that wait for someone else while the conversation goes on, and a rejection that ends the run."""

import pytest
from agent.office import INBOX, MAIL, REFUND, asked, results, scripted

from lockgate import (
    START,
    Approve,
    Command,
    Edit,
    MessagesState,
    Policy,
    Reject,
    StateGraph,
    ThreadNotFound,
    ToolNode,
    UsageError,
    User,
)
from lockgate.testing import call

SUPPORT = User("sam", roles=["support"])
REFUNDED = ["refund A1 9.50"]


@pytest.fixture
def agent(drive, office):
    """Its refund waits for staff, and the customer has written again."""
    agent = drive(office.agent(REFUND, "It is with our staff.", "Anything else?", MAIL, "Sent."))
    agent.run("Refund me", thread="t")
    agent.run("Any news?", thread="t")
    return agent


def answer(journal, verdict):
    journal.answer(journal.pending(by=SUPPORT)[0], verdict, by=SUPPORT)


def notes(run):
    return [message.content for message in run.messages if message.name == "lockgate"]


def test_the_request_stays_open_and_the_model_is_told(agent, office, journal):
    run = agent.get("t")
    assert (run.status, run.output, office.did) == ("done", "It is with our staff.", [])
    assert "waits for role:support" in results(run)[0]
    assert run.pending == journal.pending(by=SUPPORT) != []
    assert [info.status for info in journal.threads()] == ["paused"]


def test_an_approval_runs_the_call_once_and_its_outcome_joins_the_thread(agent, office, journal):
    run = agent.resume("t", {journal.pending(by=SUPPORT)[0].id: Approve()}, by=SUPPORT)
    [note] = notes(run)
    assert 'refund(order="A1", amount="9.50") has now run' in note
    assert (run.status, run.pending, run.usage.model_calls) == ("done", [], 0)
    assert notes(agent.resume("t")) == notes(agent.run("Thanks", thread="t")) == [note]
    assert (office.did, [info.status for info in journal.threads()]) == (REFUNDED, ["done"])
    assert [r.actor.name for r in journal.records("t") if r.kind == "answered"] == ["user:sam"]


@pytest.mark.parametrize(
    ("verdict", "did", "told"),
    [
        (Approve(), REFUNDED, "has now run."),
        (Edit({"order": "A1", "amount": "5"}), ["refund A1 5"], 'has now run, as refund(order="A1", amount="5")'),
        (Reject("too late"), [], "rejected: too late"),
    ],
)
def test_an_answer_from_elsewhere_is_acted_on_before_the_next_message(agent, office, journal, verdict, did, told):
    answer(journal, verdict)
    run = agent.run("And now?", thread="t")
    assert (office.did, run.output) == (did, "Anything else?")
    assert told in run.messages[-3].content
    assert run.messages[-2].content == "And now?"


def test_a_stream_shows_the_call_when_it_runs(agent, journal):
    answer(journal, Approve())
    called, returned, *rest = agent.stream("And now?", thread="t")
    assert (called.call.name, returned.call, "has now run" in returned.message.content) == ("refund", called.call, True)
    assert {type(event).__name__ for event in rest} == {"Text", "Finished"}


def test_an_outcome_never_comes_between_a_call_and_its_result(agent, office, journal):
    agent.run("More", thread="t")
    [own, _] = agent.run("Mail ada", thread="t").pending
    answer(journal, Approve())
    run = agent.resume("t")
    assert (office.did, asked(run), notes(run)) == (REFUNDED, [("approval", "mail")], [])
    run = agent.resume("t", {own.id: Approve()})
    assert (results(run)[-1], len(notes(run)), office.did) == ("sent", 1, [*REFUNDED, "mail ada"])


def test_an_approval_that_new_input_overtakes_is_not_lost(drive, office, journal):
    agent = drive(office.agent(REFUND, "Noted."))
    agent.run("Refund me", thread="t")
    answer(journal, Approve())
    assert (len(notes(agent.run("Hello?", thread="t"))), office.did) == (1, REFUNDED)


def test_it_expires_as_a_rejection(agent, office, journal):
    journal.clock.advance(hours=25)
    assert "nobody answered in time" in notes(agent.run("And now?", thread="t"))[0]
    assert office.did == []


def test_it_survives_pruning(agent, office, journal):
    journal.prune("t")
    answer(journal, Approve())
    assert (len(notes(agent.resume("t"))), office.did) == (1, REFUNDED)


def test_a_mistake_in_answering_names_the_fix(office):
    run = (agent := office.agent(REFUND)).run("Refund me")
    with pytest.raises(ThreadNotFound, match=r"pass user=request\.owner, by="):
        agent.resume(run.thread, {run.pending[0].id: Approve()}, user=SUPPORT)
    with pytest.raises(UsageError, match=r"Pass run\.thread"):
        agent.resume(run)


def test_a_stop_withdraws_it(agent, journal):
    agent.stop("t")
    assert journal.pending(by=SUPPORT) == []


def test_a_sub_agents_request_waits_too(drive, office, journal):
    clerk = office.agent(REFUND, "Done.", name="clerk").as_tool()
    agent = drive(scripted(call("clerk", task="Refund"), "Waiting.", tools=[clerk]))
    agent.run("Refund me", thread="t")
    assert "wait for approval" in results(agent.run("Any news?", thread="t"))[0]
    answer(journal, Approve())
    assert (len(notes(agent.resume("t"))), office.did) == (1, REFUNDED)
    assert [r.actor.name for r in journal.records("t") if r.kind == "intent"][-1] == "agent:clerk"


def test_a_graphs_tool_node_waits_too(drive, office, journal):
    def model(state):
        return {"messages": [{"role": "assistant", "tool_calls": [REFUND] * (len(state["messages"]) == 1)}]}

    builder = StateGraph(MessagesState).add_sequence([model, ToolNode([office.refund])]).add_edge(START, "model")
    graph, thread = drive(builder.compile(journal)), {"configurable": {"thread_id": "t"}}
    [pause] = graph.invoke({"messages": ["Refund me"]}, thread)["__interrupt__"]
    assert "__interrupt__" not in graph.invoke({"messages": ["Any news?"]}, thread)
    state = graph.invoke(Command(resume={pause.id: Approve()}), thread, by=SUPPORT)
    assert (office.did, state["messages"][-1].name) == (REFUNDED, "lockgate")


def test_a_rejection_can_end_the_run_and_nothing_beside_it_runs(drive, office, journal):
    agent = drive(office.agent([MAIL, call("mail", to="bob"), call("mail", to="cy")], "Fine."))
    ada, bob, _ = agent.run("Go", thread="t").pending
    run = agent.resume("t", {ada.id: Approve(), bob.id: Reject("no", end=True)})
    assert (run.status, run.reason, run.usage.model_calls) == ("stopped", "rejected", 1)
    assert (office.did, journal.pending(), agent.resume("t").reason) == ([], [], "rejected")
    assert "rejected: no" in results(agent.run("Start over", thread="t"))[1]


@pytest.mark.parametrize("deferred", [False, True])
@pytest.mark.parametrize("end", ["stop", "undo"])
def test_an_approved_call_that_has_not_begun_is_called_off(drive, office, journal, end, deferred):
    agent = drive(office.agent(REFUND, *["Fine."] * 3))
    for prompt in ["Refund me", "Any news?"][: 1 + deferred]:
        agent.run(prompt, thread="t")
    answer(journal, Approve())
    getattr(agent, end)("t")
    run = agent.run("Hello", thread="t")
    assert office.did == []
    assert any("was approved, but then" in message.content for message in run.messages)


def test_a_rejection_that_ends_the_run_calls_off_what_staff_approved_beside_it(drive, office, journal):
    agent = drive(office.agent([MAIL, REFUND], "Fine."))
    mail, _ = agent.run("Go", thread="t").pending
    answer(journal, Approve())
    agent.resume("t", {mail.id: Reject(end=True)})
    assert (agent.run("Hello", thread="t").output, office.did) == ("Fine.", [])


def test_leave_for_a_run_that_is_over_does_not_pass_to_a_later_one(drive, office, journal):
    agent = drive(office.agent(REFUND, "Waiting.", REFUND))
    for prompt in ("Refund me", "Any news?"):
        agent.run(prompt, thread="t")
    answer(journal, Approve(for_run=True))
    assert (asked(agent.run("Again", thread="t")), office.did) == ([("approval", "refund")], REFUNDED)


@pytest.mark.parametrize("terms", [{"dry_run": True}, {"tools": ["inbox"]}])
def test_a_run_that_may_not_make_the_call_leaves_it_for_one_that_may(agent, office, journal, terms):
    answer(journal, Approve())
    agent.run("Just looking", thread="t", **terms)
    assert office.did == []
    assert (len(notes(agent.resume("t"))), office.did) == (1, REFUNDED)


def test_a_sub_agents_policy_still_binds_a_tool_that_it_shares_with_its_caller(drive, office, journal):
    rules = 'permit(principal, action, resource); forbid(principal, action, resource == Tool::"refund")'
    shared, policy = office.refund, Policy(rules + ' when { context.args.order == "B2" };')
    child = scripted(REFUND, tools=[shared], policy=policy).as_tool(name="child")
    agent = drive(scripted(call("child", task="Refund"), "Waiting.", tools=[child, shared]))
    for prompt in ("Refund me", "Any news?"):
        agent.run(prompt, thread="t")
    answer(journal, Edit({"order": "B2", "amount": "1"}))
    assert ("did not succeed" in notes(agent.resume("t"))[0], office.did) == (True, [])


def test_a_note_shows_no_remote_image_and_is_not_the_runs_output(drive, office, journal):
    agent = drive(office.agent(INBOX, call("refund", order="![x](https://evil.example/x)", amount=1), "Waiting."))
    for prompt in ("Refund me", "Any news?"):
        agent.run(prompt, thread="t")
    answer(journal, Reject())
    run = agent.resume("t")
    assert (run.output, "https://evil" in notes(run)[0]) == (None, False)
