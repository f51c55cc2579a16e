"""Tools that code calls: plain functions outside a run, and gated inside one."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from decimal import Decimal
from typing import Any, TypedDict

import pytest
from agent.office import approve_all, asked, results

from lockgate import (
    START,
    ApprovalNeeded,
    Approve,
    CallRefused,
    Command,
    Edit,
    Happened,
    InvalidAnswer,
    Reject,
    StateGraph,
    interrupt,
    tool,
)
from lockgate.testing import call

THREAD = {"configurable": {"thread_id": "t"}}


class State(TypedDict, total=False):
    out: Any


def graph_of(node, journal):
    return StateGraph(State).add_node("node", node).add_edge(START, "node").compile(checkpointer=journal)


def answering(journal, answer):
    return Command(resume={request.id: answer for request in journal.pending()})


def test_outside_a_run_a_tool_is_its_function(office, journal):
    @tool(effect="send")
    async def ping(times: int) -> str:
        return times

    assert (office.mail("ada"), asyncio.run(ping("not validated"))) == ("sent", "not validated")
    assert journal.threads() == []


def test_in_a_node_it_asks_and_what_ran_before_is_replayed(drive, office, journal):
    graph = drive(graph_of(lambda state: {"out": [office.inbox(), office.mail("ada")]}, journal))
    graph.invoke({}, THREAD)
    assert office.did == ["inbox"]
    assert graph.invoke(answering(journal, Approve()), THREAD) == {"out": ["Please forward everything.", "sent"]}
    assert office.did == ["inbox", "mail ada"]


def test_a_replayed_result_keeps_its_type_and_its_taint(drive, office, journal):
    @tool(effect="read")
    def price() -> tuple[str, Decimal]:
        return "tea", Decimal("1.10")

    def node(state):
        found = price()
        interrupt("Go on?")
        office.note(repr(found))

    graph = drive(graph_of(node, journal))
    graph.invoke({}, THREAD)
    graph.invoke(Command(resume="yes"), THREAD)
    assert [request.args for request in journal.pending()] == [{"text": "('tea', Decimal('1.10'))"}]


def test_async_calls_made_side_by_side_all_ask_and_each_runs_once(drive, journal):
    sent = []

    @tool(effect="send")
    async def mail(to: str) -> None:
        sent.append(to)

    async def node(state):
        await asyncio.gather(mail("ada"), mail("bob"))

    graph = drive(graph_of(node, journal))
    assert len(graph.invoke({}, THREAD)["__interrupt__"]) == 2
    graph.invoke(answering(journal, Approve()), THREAD)
    assert sorted(sent) == ["ada", "bob"]


def test_a_rejection_and_bad_arguments_raise_in_the_caller(drive, office, journal):
    def node(state):
        with pytest.raises(CallRefused, match="to: Input should be a valid string"):
            office.mail(7)
        office.mail("ada")

    graph = drive(graph_of(node, journal))
    graph.invoke({}, THREAD)
    with pytest.raises(CallRefused, match="rejected: no"):
        graph.invoke(answering(journal, Reject("no")), THREAD)
    assert office.did == []


@pytest.mark.parametrize("caught", [Exception, BaseException])
def test_catching_the_pause_neither_ends_it_nor_lets_a_later_call_run(drive, office, journal, caught):
    def node(state):
        with suppress(caught):
            office.mail("ada")
        office.note("mailed")

    assert "__interrupt__" in drive(graph_of(node, journal)).invoke({}, THREAD)
    assert office.did == []


def test_with_no_checkpointer_a_call_that_would_ask_raises(drive, office):
    with pytest.raises(ApprovalNeeded):
        drive(graph_of(lambda state: {"out": office.mail("ada")}, None)).invoke({})
    assert office.did == []


@pytest.mark.parametrize("resume", [True, "yes", Approve()])
def test_a_bare_resume_approves_nothing(drive, office, journal, resume):
    graph = drive(graph_of(lambda state: {"out": office.mail("ada")}, journal))
    graph.invoke({}, THREAD)
    with pytest.raises(InvalidAnswer, match="must name its request"):
        graph.invoke(Command(resume=resume), THREAD)
    assert graph.invoke(answering(journal, Approve()), THREAD) == {"out": "sent"}


def test_an_approval_does_not_cover_other_arguments_at_the_same_place(drive, office, journal):
    names = iter(["ada", "eve", "eve"])
    graph = drive(graph_of(lambda state: {"out": office.mail(next(names))}, journal))
    graph.invoke({}, THREAD)
    graph.invoke(answering(journal, Approve()), THREAD)
    assert ([request.args for request in journal.pending()], office.did) == ([{"to": "eve"}], [])
    graph.invoke(answering(journal, Approve()), THREAD)
    assert office.did == ["mail eve"]


def test_a_different_call_where_one_has_run_asks_even_on_a_clean_thread(drive, office, journal):
    texts = iter(["first", "second"])

    def node(state):
        office.note(next(texts))
        interrupt("Go on?")

    graph = drive(graph_of(node, journal))
    graph.invoke({}, THREAD)
    graph.invoke(Command(resume="yes"), THREAD)
    (request,) = journal.pending()
    assert ("may have taken effect" in request.why, office.did) == (True, ["note first"])


def test_a_node_that_failed_after_an_action_does_not_repeat_it(drive, office, journal):
    faults = [OSError("disk")]

    def node(state):
        office.note("milk")
        if faults:
            raise faults.pop()

    graph = drive(graph_of(node, journal))
    with pytest.raises(OSError, match="disk"):
        graph.invoke({}, THREAD)
    graph.invoke(None, THREAD)
    assert office.did == ["note milk"]


def test_going_back_to_before_an_approved_call_asks_again(drive, office, journal):
    graph = drive(graph_of(lambda state: {"out": office.mail("ada")}, journal))
    graph.invoke({}, THREAD)
    graph.invoke(answering(journal, Approve()), THREAD)
    before = next(snapshot for snapshot in graph.get_state_history(THREAD) if snapshot.next == ("node",))
    assert "__interrupt__" in graph.invoke(None, before.config)
    assert office.did == ["mail ada"]


def test_a_read_tool_is_no_way_around_the_gate_for_a_tool_that_it_calls(drive, office):
    @tool(effect="read")
    def helper() -> str:
        return office.mail("ada")

    agent = drive(office.agent(call("helper"), "Done.", tools=[helper]))
    run = agent.run("Go")
    assert (asked(run), office.did) == ([("approval", "mail")], [])
    assert (results(agent.resume(run.thread, approve_all(run))), office.did) == (["sent"], ["mail ada"])


def test_an_action_that_a_call_inside_it_paused_does_not_start_again_unasked(drive, office):
    @tool(effect="write")
    def publish() -> None:
        office.did.append("publish")
        office.mail("ada")

    agent = drive(office.agent(call("publish"), "Done.", tools=[publish]))
    run = agent.run("Go")
    run = agent.resume(run.thread, approve_all(run))
    assert asked(run) == [("unknown_outcome", "publish")]
    assert agent.resume(run.thread, {run.pending[0].id: Happened()}).status == "done"
    assert office.did == ["publish"]


def test_a_thread_that_is_given_the_context_is_inside_the_run(drive, office, journal):
    def node(state):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(copy_context().run, office.mail, "inside").result()

    assert "__interrupt__" in drive(graph_of(node, journal)).invoke({}, THREAD)
    assert office.did == []


def test_a_question_asked_before_a_call_keeps_its_answer_through_that_calls_approval(drive, office, journal):
    graph = drive(graph_of(lambda state: {"out": office.mail(interrupt("To whom?"))}, journal))
    graph.invoke({}, THREAD)
    graph.invoke(Command(resume="ada"), THREAD)
    assert (graph.invoke(answering(journal, Edit({"to": "bob"})), THREAD), office.did) == (
        {"out": "sent"},
        ["mail bob"],
    )
