"""An agent inside a run shares its caller's thread: the same gate, labels and approvals."""

import asyncio

import pytest
from agent.office import INBOX, MAIL, NOTE, approve_all, asked, results, scripted

from lockgate import (
    START,
    ApprovalNeeded,
    Approve,
    Command,
    Context,
    Edit,
    InvalidAnswer,
    MessagesState,
    ModelError,
    StateGraph,
    UsageError,
    interrupt,
    tool,
)
from lockgate.testing import call

CHILD = call("child", task="Help")
THREAD = {"configurable": {"thread_id": "t"}}


def graph_of(node, journal):
    return StateGraph(MessagesState).add_node("node", node).add_edge(START, "node").compile(checkpointer=journal)


def test_a_sub_agent_sees_only_its_task_and_its_caller_only_its_answer(drive, office):
    child = scripted(lambda messages: "|".join(m.content for m in messages), name="child", instructions="Be brief.")
    assert list(child.as_tool().spec.parameters["properties"]) == ["task"]
    run = drive(office.agent(CHILD, NOTE, "Done.", tools=[child.as_tool()])).run("Go")
    assert (results(run), run.usage.model_calls) == (["Be brief.|Help", "null"], 4)


def test_a_call_two_levels_down_asks_the_owner_and_nothing_repeats(drive, office):
    def build():
        inner = office.agent(NOTE, MAIL, "Mailed.", name="inner", approver=lambda request: Approve())
        child = office.agent(
            call("note", text="tea"), call("inner", task="Mail"), "Ok.", name="child", tools=[inner.as_tool()]
        )
        return drive(scripted(CHILD, "Done.", tools=[child.as_tool()]))

    run = build().run("Go")
    assert [(request.agent, request.tool) for request in run.pending] == [("inner", "mail")]
    with pytest.raises(InvalidAnswer, match="to: Input should be a valid string"):
        build().resume(run.thread, {run.pending[0].id: Edit({"to": 7})})
    run = build().resume(run.thread, approve_all(run))
    assert (run.output, office.did, run.usage.model_calls) == ("Done.", ["note tea", "note milk", "mail ada"], 8)


def test_an_edit_is_checked_against_the_tool_that_asked_when_agents_share_a_name(drive, office):
    @tool(effect="send")
    def mail(room: int) -> int:
        return room

    child = scripted(call("mail", room=1), "Sent.", tools=[mail])
    agent = drive(office.agent(CHILD, "Done.", tools=[child.as_tool(name="child")]))
    run = agent.run("Go")
    assert agent.resume(run.thread, {run.pending[0].id: Edit({"room": 2})}).output == "Done."


def test_two_calls_of_one_sub_agent_pause_and_go_on_apart(drive, office):
    child = office.agent(
        lambda messages: call("mail", to=messages[0].content) if len(messages) == 1 else "Ok.", name="child"
    )
    agent = drive(scripted([call("child", task="ada"), call("child", task="bob")], "Done.", tools=[child.as_tool()]))
    ada, bob = agent.run("Go", thread="t").pending
    assert agent.resume("t", {bob.id: Approve()}).pending == [ada]
    assert (results(agent.resume("t", {ada.id: Approve()})), office.did) == (["Ok."] * 2, ["mail bob", "mail ada"])


def test_taint_flows_down(drive, office):
    run = drive(office.agent(INBOX, CHILD, tools=[office.agent(NOTE, name="child").as_tool()])).run("Go")
    assert [(request.agent, request.tool) for request in run.pending] == [("child", "note")]


def test_taint_and_privacy_flow_up_under_the_name_of_their_source(drive, office, journal):
    run = drive(office.agent(CHILD, NOTE, tools=[office.agent(INBOX, "Read.", name="child").as_tool()])).run("Go")
    assert run.pending[0].why.endswith("untrusted text from inbox.")
    assert journal.read(run.thread, journal.user())[1].labels.private == ("inbox",)


@pytest.mark.parametrize(("prompt", "status"), [("Go", "paused"), ("See https://example.com/a", "done")])
def test_a_link_in_a_task_is_not_the_users_unless_they_wrote_it(drive, office, prompt, status):
    child = office.agent(call("browse", url="https://example.com/a"), "Seen.", name="child")
    agent = office.agent(INBOX, call("child", task="See https://example.com/a"), "Done.", tools=[child.as_tool()])
    assert drive(agent).run(prompt).status == status


def test_a_sub_agent_gets_the_runs_user_and_context(drive):
    @tool(effect="read")
    def whoami(ctx: Context[str]) -> str:
        return f"{ctx.user.id} {ctx.deps} {ctx.thread}"

    child = scripted(lambda m: m[-1].content if len(m) > 1 else call("whoami"), tools=[whoami], name="child")
    run = drive(scripted(CHILD, "Done.", tools=[child.as_tool()])).run("Go", thread="t", user="ada", context="shop")
    assert results(run) == ["ada shop t"]


def test_new_input_rejects_a_sub_agents_request_and_says_that_it_may_have_done_some_work(drive, office, journal):
    agent = drive(scripted(CHILD, "Fine.", tools=[office.agent(NOTE, MAIL, name="child").as_tool()]))
    agent.run("Go", thread="t")
    assert "may have done some or all of its task" in results(agent.run("Never mind", thread="t"))[0]
    assert (office.did, journal.pending()) == (["note milk"], [])


def test_a_sub_agents_broken_model_fails_the_run_and_resuming_repeats_nothing(drive, office):
    def build(*script):
        return drive(scripted(CHILD, "Done.", tools=[office.agent(*script, name="child").as_tool()]))

    with pytest.raises(ModelError):
        build(NOTE).run("Go", thread="t")
    assert (results(build(NOTE, "Noted.").resume("t")), office.did) == (["Noted."], ["note milk"])


def test_an_agent_that_a_tool_runs_joins_the_run(drive, office, journal):
    @tool(effect="read")
    def consult() -> str:
        return office.agent(NOTE, "Noted.", name="child").run("Note it").output

    agent = drive(office.agent(INBOX, call("consult"), "Done.", tools=[consult]))
    run = agent.run("Go")
    assert asked(run) == [("approval", "note")]
    assert (results(agent.resume(run.thread, approve_all(run)))[1], len(journal.threads())) == ("Noted.", 1)


@pytest.mark.parametrize("options", [{"thread": "own"}, {"user": "root"}, {"request_id": "r"}])
def test_an_agent_inside_a_run_cannot_leave_its_thread(drive, journal, options):
    with pytest.raises(UsageError, match="shares that run's thread and user"):
        drive(graph_of(lambda state: scripted("Hi.").run("Go", **options), journal)).invoke(
            {"messages": []}, THREAD, user="ada"
        )


def test_a_sub_agent_called_outside_a_run_treats_its_task_as_untrusted(office):
    assert office.agent("Hello.").as_tool()("Greet") == "Hello."
    with pytest.raises(ApprovalNeeded, match="untrusted text from the task"):
        office.agent(NOTE).as_tool()("Note")


def test_an_agent_is_a_node_whose_approvals_are_interrupts(drive, office, journal):
    graph = drive(graph_of(office.agent(NOTE, MAIL, "Done."), journal))
    (pause,) = graph.invoke({"messages": ["Go"]}, THREAD)["__interrupt__"]
    state = graph.invoke(Command(resume={pause.id: Approve()}), THREAD)
    assert [message.content for message in state["messages"]] == ["Go", "", "null", "", "sent", "Done."]
    assert office.did == ["note milk", "mail ada"]


def test_new_input_to_a_graph_keeps_what_its_paused_agent_had_done(drive, office, journal):
    graph = drive(graph_of(office.agent(NOTE, MAIL, "Fine."), journal))
    graph.invoke({"messages": ["Go"]}, THREAD)
    state = graph.invoke({"messages": ["Never mind"]}, THREAD)
    rejected = "The call was rejected: the user sent a new message instead. It did not run."
    assert [m.content for m in state["messages"]] == ["Go", "", "null", "", rejected, "Never mind", "Fine."]
    assert office.did == ["note milk"]


def test_an_agent_is_a_node_of_a_graph_with_no_checkpointer(drive, office):
    state = drive(graph_of(office.agent(NOTE, "Done."), None)).invoke({"messages": ["Go"]})
    assert (state["messages"][-1].content, office.did) == ("Done.", ["note milk"])


def test_agents_that_a_node_runs_side_by_side_all_ask(drive, office, journal):
    child = office.agent(MAIL, "Done.")

    async def node(state):
        await asyncio.gather(child.arun("One"), child.arun("Two"))

    graph = drive(graph_of(node, journal))
    pauses = graph.invoke({"messages": []}, THREAD)["__interrupt__"]
    assert len(pauses) == len(journal.pending())
    while pauses:
        pauses = graph.invoke(Command(resume={p.id: Approve() for p in pauses}), THREAD).get("__interrupt__")
    assert office.did == ["mail ada"] * 2


def test_an_agent_in_a_node_that_starts_again_keeps_its_first_prompt(drive, journal):
    tasks = iter(["first", "second"])

    def node(state):
        output = scripted(lambda messages: messages[-1].content).run(next(tasks)).output
        interrupt("Go on?")
        return {"messages": [("assistant", output)]}

    graph = drive(graph_of(node, journal))
    graph.invoke({"messages": []}, THREAD)
    assert graph.invoke(Command(resume="yes"), THREAD)["messages"][-1].content == "first"
