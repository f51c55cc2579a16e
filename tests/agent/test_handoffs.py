import pytest
from agent.office import INBOX, MAIL, NOTE, approve_all, asked, results, scripted

from lockgate import (
    START,
    Grant,
    InMemoryStore,
    Limits,
    MessagesState,
    Policy,
    StateGraph,
    Summary,
    Text,
    ToolCalled,
    UsageError,
    User,
    memory_tools,
)
from lockgate.testing import ScriptedModel, call

TO_BILLING, BACK = call("transfer_to_billing"), call("transfer_back")


def team(office, *script, billing=None, **options):
    """Two agents that share one script, since each sees all of the conversation."""
    second = office.agent(*script, name="billing", **billing or {})
    return scripted(*script, name="triage", tools=[office.inbox, second.as_handoff()], **options)


def test_the_other_agent_sees_the_conversation_under_its_own_instructions(drive):
    billing = scripted(lambda m: f"{m[0].content}: {m[1].content}", name="billing", instructions="Bills")
    triage = scripted(TO_BILLING, name="triage", instructions="Sort", tools=[billing.as_handoff()])
    *events, end = drive(triage).stream("Charged twice")
    assert (end.run.output, end.run.agent, end.run.messages[-1].name) == ("Bills: Charged twice", "billing", "billing")
    assert {(event.agent, event.depth) for event in events if isinstance(event, Text)} == {("billing", 0)}


def test_it_keeps_the_conversation_across_restarts_until_it_hands_back(drive, office):
    script = TO_BILLING, "Which order?", "Fixed.", BACK, "What else?", "Bye."
    runs = [drive(team(office, *script)).run(text, thread="t") for text in ("Bill", "A1", "Other thing", "No")]
    assert [(run.agent, run.output, run.usage.model_calls) for run in runs] == [
        ("billing", "Which order?", 2),
        ("billing", "Fixed.", 1),
        ("triage", "What else?", 2),
        ("triage", "Bye.", 1),
    ]
    assert results(runs[-1])[1] == "The agent billing has given the conversation back."


def test_a_chain_of_hand_offs_unwinds_one_at_a_time():
    script = TO_BILLING, call("transfer_to_fraud"), "Fraud here.", "Still me.", BACK, "Billing here.", BACK, "Triage."
    fraud = scripted(*script, name="fraud")
    billing = scripted(*script, name="billing", tools=[fraud.as_handoff()])
    triage = scripted(*script, name="triage", tools=[billing.as_handoff()])
    assert [triage.run("Hi", thread="t").agent for _ in range(4)] == ["fraud", "fraud", "billing", "triage"]


def test_its_request_pauses_the_run_which_shows_what_it_has_done(drive, office):
    script = TO_BILLING, MAIL, "Sent."
    run = drive(team(office, *script)).run("Go")
    assert (run.agent, run.pending[0].agent, run.messages[-1].tool_calls[0].name) == ("billing", "billing", "mail")
    assert team(office, *script).get(run.thread).messages == run.messages
    run = drive(team(office, *script)).resume(run.thread, approve_all(run))
    assert (run.output, office.did, len(results(run))) == ("Sent.", ["mail ada"], 2)


def test_new_input_during_its_pause_leaves_a_valid_history_and_stays_with_it(office):
    agent = team(office, TO_BILLING, MAIL, "As you wish.")
    run = agent.run("Never mind", thread=agent.run("Go").thread)
    assert (run.agent, run.output, office.did) == ("billing", "As you wish.", [])
    assert "rejected" in results(run)[1]


def test_its_request_to_staff_outlives_the_turn(office):
    agent = team(office, TO_BILLING, call("refund", order="A1", amount=5), "Soon.", "It is paid.")
    first = agent.run("Refund")
    agent.run("Well?", thread=first.thread)
    agent.resume(first.thread, approve_all(first), by=User("sam", roles=["support"]))
    run = agent.run("And now?", thread=first.thread)
    assert (office.did, run.agent) == (["refund A1 5"], "billing")
    assert "has now run" in run.messages[-3].content


def test_taint_and_the_first_agents_rules_go_with_it(office):
    assert asked(team(office, INBOX, TO_BILLING, NOTE).run("Go")) == [("approval", "note")]
    wider = {"grants": [Grant("mail", {"to": "ada"})]}
    assert asked(team(office, TO_BILLING, MAIL, billing=wider).run("Go")) == [("approval", "mail")]
    policy = Policy('permit(principal, action, resource); forbid(principal, action, resource == Tool::"note");')
    assert "did not run" in results(team(office, TO_BILLING, NOTE, "No.", policy=policy).run("Go"))[1]
    assert "note milk" not in office.did


def test_a_hand_off_that_the_run_could_not_make_does_not_happen_or_hold(office):
    run = team(office, TO_BILLING, "Just me.").run("Go", tools=["inbox"])
    assert (run.agent, run.output) == ("triage", "Just me.")
    agent = team(office, TO_BILLING, "Billing.", NOTE, "I cannot.")
    run = agent.run("Note", thread=agent.run("Go").thread, tools=["inbox"])
    assert (run.agent, office.did) == ("triage", [])


def test_of_two_hand_offs_the_first_counts_and_handing_back_must_come_alone(office):
    script = [TO_BILLING, call("transfer_to_tech")], [BACK, INBOX], "Still billing."
    others = [office.agent(*script, name=name).as_handoff() for name in ("billing", "tech")]
    run = scripted(*script, tools=others).run("Go")
    assert run.agent == "billing"
    assert "only the first" in results(run)[1]
    assert "must be the only call" in results(run)[2]


def test_only_an_agent_that_was_handed_the_conversation_can_hand_it_back():
    assert "There is no tool 'transfer_back'" in results(scripted(BACK, "Oh.").run("Go"))[0]


def test_passing_to_and_fro_ends_at_a_limit_with_a_valid_history():
    billing = scripted(lambda messages: BACK, name="billing")
    agent = scripted(lambda messages: TO_BILLING, tools=[billing.as_handoff()])
    *events, end = agent.stream("Go", limits=Limits(model_calls=7))
    assert (end.run.status, end.run.reason, len(results(end.run))) == ("stopped", "model_calls", 7)
    assert len([event for event in events if isinstance(event, ToolCalled)]) == 7


def test_its_own_limit_stops_the_run(office):
    run = team(office, TO_BILLING, INBOX, "Hi", billing={"limits": Limits(model_calls=1)}).run("Go")
    assert (run.status, run.reason, len(results(run))) == ("stopped", "model_calls", 2)


def test_a_turn_stores_no_copy_of_the_conversation_and_a_summary_lasts(journal):
    sums = []
    history = Summary(tokens=3_000, model=ScriptedModel(lambda messages: sums.append(1) or "Notes"))
    billing = scripted(lambda messages: "ok", name="billing", history=history)
    agent, sizes = scripted(TO_BILLING, tools=[billing.as_handoff()]), []
    for n in range(20):
        agent.run(f"{n:02}" + "x" * 1000, thread="t")
        sizes.append(sum(len(repr(record.body)) for record in journal.read("t", journal.user(None))[0].records()))
    assert sizes[10] - sizes[9] < 1.2 * (sizes[2] - sizes[1])
    assert len(sums) == 1


def test_both_agents_answer_with_one_type():
    script = TO_BILLING, call("final_answer", value=3)
    billing = scripted(*script, name="billing", output=int)
    assert scripted(*script, tools=[billing.as_handoff()], output=int).run("Go").output == 3
    with pytest.raises(UsageError, match="the same output="):
        scripted(*script, tools=[billing.as_handoff()])


def test_a_team_is_a_node_and_a_sub_agent(office):
    graph = StateGraph(MessagesState).add_node(team(office, TO_BILLING, "Paid.")).add_edge(START, "triage").compile()
    assert [m.role for m in graph.invoke({"messages": ["Go"]})["messages"]] == [
        "user",
        "assistant",
        "tool",
        "assistant",
    ]
    lead = scripted(call("triage", task="Go"), "Fine.", tools=[team(office, TO_BILLING, "Paid.").as_tool()])
    events = list(lead.stream("Go"))
    assert results(events[-1].run) == ["Paid."]
    assert {event.depth for event in events[:-1] if event.agent == "billing"} == {1}


def test_a_hand_off_that_waits_for_staff_is_closed_by_new_input(office, journal):
    rules = 'permit(principal, action, resource); @decision("ask") @approvers("role:support") '
    policy = Policy(rules + 'permit(principal, action, resource == Tool::"transfer_to_billing");')
    agent = team(office, TO_BILLING, "Still triage.", policy=policy)
    run = agent.run("Hello?", thread=agent.run("Go").thread)
    assert (run.agent, run.messages[-1].name, journal.pending(by=User("sam", roles=["support"]))) == (
        "triage",
        None,
        [],
    )


def test_resuming_with_more_lifts_its_own_limit(office):
    agent = team(office, TO_BILLING, INBOX, "Hi", billing={"limits": Limits(model_calls=1)})
    assert agent.resume(agent.run("Go").thread, limits=Limits(model_calls=9)).output == "Hi"


def test_undoing_uses_the_store_of_the_agent_that_acted():
    script, own = (TO_BILLING, call("remember", key="k", text="Poison"), "Done."), InMemoryStore()
    billing = scripted(*script, name="billing", tools=memory_tools(), store=own)
    agent = scripted(*script, tools=[billing.as_handoff()], store=InMemoryStore())
    thread = agent.run("Go").thread
    assert len(own.search(("memories",))) == 1
    agent.undo(thread)
    assert own.search(("memories",)) == []
