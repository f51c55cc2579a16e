"""What a graph promises about approvals, crashes and mistakes."""

import signal
import threading
from contextlib import suppress

import pytest
from agent.office import MAIL, PATIENCE, scripted
from graph.kit import OTHER, THREAD, Log, One, asks, fan, inc, line, questions

from lockgate import (
    Approve,
    Command,
    EmptyInputError,
    Happened,
    InvalidAnswer,
    Journal,
    LockgateWarning,
    MessagesState,
    NodeTimeoutError,
    Send,
    ThreadBusy,
    ThreadNotFound,
    interrupt,
)

from support.drivers import DRIVERS
from support.killed_graph import approve_and_die, payer
from support.processes import Child


def approval(result):
    return Command(resume={asked.id: Approve() for asked in result["__interrupt__"]})


@pytest.fixture
def mailer(drive, journal, office):
    return drive(line(Log, lambda state: {"log": [office.mail("ada")]}).compile(journal))


@pytest.mark.parametrize("durability", ["sync", "exit"])
@pytest.mark.parametrize("driver", DRIVERS)
def test_an_action_is_not_repeated_after_a_kill_just_after_it(tmp_path, driver, durability):
    ledger = tmp_path / "ledger"
    with Child(approve_and_die, ledger, driver, durability) as child:
        assert child.exit_code() == -signal.SIGKILL
    with Journal() as journal:
        graph = DRIVERS[driver](payer(journal, ledger))
        (request,) = questions(graph.invoke(None, THREAD))
        assert request.kind == "unknown_outcome"
        assert graph.invoke(Command(resume={request.id: Happened("seen")}), THREAD) == {"receipt": "seen"}
    assert ledger.read_text() == "paid\n"


def test_of_two_approvals_at_once_one_wins_and_the_other_is_refused(mailer, office, elsewhere):
    command, start = approval(mailer.invoke({}, THREAD)), threading.Barrier(2, timeout=PATIENCE)

    def approve():
        start.wait()
        return mailer.invoke(command, THREAD)

    errors = [future.exception() for future in [elsewhere(approve), elsewhere(approve)]]
    (refusal,) = filter(None, errors)
    assert isinstance(refusal, ThreadBusy | InvalidAnswer)
    assert office.did == ["mail ada"]


def test_a_bare_answer_is_told_that_the_gate_is_what_waits(mailer):
    mailer.invoke({}, THREAD)
    with pytest.raises(InvalidAnswer, match="The gate waits for approval of a call to mail"):
        mailer.invoke(Command(resume={"type": "accept"}), THREAD)


def test_an_approval_is_no_good_for_the_same_call_in_another_thread(mailer, office):
    command = approval(mailer.invoke({}, THREAD))
    mailer.invoke({}, OTHER)
    with pytest.raises(InvalidAnswer):
        mailer.invoke(command, OTHER)
    mailer.invoke(command, THREAD)
    assert (len(mailer.get_state(OTHER).interrupts), office.did) == (1, ["mail ada"])


def test_a_replay_from_where_a_call_was_approved_asks_again(mailer, office):
    first = mailer.invoke({}, THREAD)
    there = mailer.get_state(THREAD).config
    mailer.invoke(approval(first), THREAD)
    again = mailer.invoke(None, there)
    with pytest.raises(InvalidAnswer):
        mailer.invoke(approval(first), THREAD)
    assert ([request.tool for request in questions(again)], office.did) == (["mail"], ["mail ada"])


def test_a_sub_agents_call_asks(drive, journal, office):
    helper = office.agent(MAIL, "Sent.", name="helper").as_tool()
    graph = drive(line(Log, lambda state: {"log": [helper(task="Mail Ada")]}).compile(journal))
    paused = graph.invoke({}, THREAD)
    assert ([request.tool for request in questions(paused)], office.did) == (["mail"], [])
    assert (graph.invoke(approval(paused), THREAD), office.did) == ({"log": ["Sent."]}, ["mail ada"])


@pytest.mark.parametrize(
    "resume",
    [
        lambda id: True,
        lambda id: Approve(),
        lambda id: {id: "yes"},
        lambda id: {id: Happened()},
        lambda id: {"0" * 12: Approve()},
    ],
    ids=["bare", "no id", "untyped", "wrong kind", "unknown id"],
)
def test_a_malformed_resume_is_refused_and_the_thread_stays_resumable(mailer, office, resume):
    paused = mailer.invoke({}, THREAD)
    with pytest.raises(InvalidAnswer):
        mailer.invoke(Command(resume=resume(paused["__interrupt__"][0].id), update={"log": ["no"]}), THREAD)
    assert office.did == []
    assert mailer.invoke(approval(paused), THREAD) == {"log": ["sent"]}


def test_a_bare_answer_to_two_questions_is_refused(drive, journal):
    graph = drive(fan(Log, a=asks("a"), b=asks("b")).compile(journal))
    graph.invoke({}, THREAD)
    with pytest.raises(InvalidAnswer, match="must name its request"):
        graph.invoke(Command(resume="yes"), THREAD)
    assert len(graph.get_state(THREAD).interrupts) == 2


def test_a_new_message_closes_the_waiting_call_as_rejected(drive, journal, office):
    agent = scripted(MAIL, "As you wish.", tools=[office.mail])
    graph = drive(line(MessagesState, agent).compile(journal))
    graph.invoke({"messages": ["Mail Ada"]}, THREAD)
    messages = graph.invoke({"messages": ["Never mind"]}, THREAD)["messages"]
    assert [message.role for message in messages] == ["user", "assistant", "tool", "user", "assistant"]
    assert "reject" in messages[2].content.lower()
    assert (journal.pending(), office.did) == ([], [])


@pytest.mark.parametrize(
    ("input", "returned", "nearest"),
    [
        ({"lgo": [1]}, None, "log"),
        ({}, {"lgo": [1]}, "log"),
        ({}, Command(update={"lgo": [1]}), "log"),
        ({}, Command(goto="reveiw"), "review"),
        ({}, Send("reveiw", {}), "review"),
    ],
)
def test_a_misspelt_key_or_target_draws_a_warning_with_the_nearest_match(drive, input, returned, nearest):
    graph = line(Log, lambda state: returned).add_node("review", inc).compile()
    with pytest.warns(LockgateWarning, match=f"Did you mean '{nearest}'"):
        drive(graph).invoke(input)


@pytest.mark.parametrize("caught", [Exception, BaseException])
def test_catching_the_pause_does_not_swallow_it(drive, journal, caught):
    def node(state):
        with suppress(caught):
            return {"log": [interrupt("Sure?")]}
        return {"log": ["swallowed"]}

    graph = drive(line(Log, node).compile(journal))
    assert questions(graph.invoke({}, THREAD)) == ["Sure?"]
    assert graph.invoke(Command(resume="yes"), THREAD) == {"log": ["yes"]}


@pytest.mark.parametrize("input", [None, Command(resume="yes")])
def test_resuming_an_unknown_thread_is_an_error_and_starts_nothing(mailer, journal, input):
    with pytest.raises(ThreadNotFound) as caught:
        mailer.invoke(input, THREAD)
    assert isinstance(caught.value, EmptyInputError)
    assert journal.threads() == []


@pytest.mark.parametrize("url", ["sqlite:///{}/journal.db", "memory://"])
def test_one_journal_serves_both_drivers_in_one_thread(tmp_path, url):
    with Journal(url.format(tmp_path)) as journal:
        graph = line(Log, asks("first"), asks("second")).compile(journal)
        DRIVERS["async"](graph).invoke({}, THREAD)
        graph.invoke(Command(resume=1), THREAD)
        assert DRIVERS["async"](graph).invoke(Command(resume=2), THREAD) == {"log": [1, 2]}


def test_a_sync_node_times_out_and_can_start_no_action_afterwards(drive, office, hold):
    over = threading.Event()

    def node(state):
        try:
            hold()
            office.note("too late")
        finally:
            over.set()

    with pytest.raises(NodeTimeoutError):
        drive(line(One, node, timeout=0.05).compile()).invoke({})
    assert not over.is_set()
    hold.released.set()
    assert (over.wait(PATIENCE), office.did) == (True, [])
