"""The operator's retention."""

import pytest

from lockgate import Agent, Approve, StateGraph, interrupt
from lockgate.testing import ScriptedModel

from support.stored import Count, mailer, sql

DAY = 24 * 3600


@pytest.fixture
def chat(monkeypatch):
    monkeypatch.setenv("LOCKGATE_RETENTION_PRUNE_AFTER_DAYS", "10")
    monkeypatch.setenv("LOCKGATE_RETENTION_ERASE_AFTER_DAYS", "30")
    agent = Agent(ScriptedModel(lambda messages: "Hi."))
    return lambda thread: agent.run("Go", thread=thread)


def names(done):
    return [[name for _, name in threads] for threads in (done.pruned, done.erased, done.damaged)]


def test_threads_are_pruned_once_and_then_erased(journal, chat, lockgate_clock):
    chat("old")
    lockgate_clock.advance(9 * DAY)
    chat("young")
    lockgate_clock.advance(2 * DAY)
    assert names(journal.retain(dry_run=True)) == names(journal.retain(by="olga")) == [["old"], [], []]
    assert names(journal.retain()) == [[], [], []]
    lockgate_clock.advance(20 * DAY)
    assert names(journal.retain(dry_run=True)) == names(journal.retain(by="olga")) == [["young"], ["old"], []]
    assert journal.verify().ok
    assert [(d.thread, d.event) for d in journal.trail() if d.actor == "user:olga"] == [
        *[(None, "retention applied")] * 2,
        ("old", "erased"),
        ("young", "pruned"),
    ]


def test_runs_apply_it_a_little_at_a_time_and_spare_their_own_thread(journal, chat, lockgate_clock):
    for number in range(13):
        chat(str(number))
    lockgate_clock.advance(31 * DAY)
    assert len(chat("0").messages) == 4
    assert len(journal.threads()) == 3
    chat("0")
    assert [info.id for info in journal.threads()] == ["0"]


def test_only_an_approval_that_expired_lets_an_unfinished_thread_go(journal, chat, lockgate_clock):
    builder = StateGraph(Count).add_node("ask", lambda state: {"n": interrupt("?")}).set_entry_point("ask")
    builder.compile(checkpointer=journal).invoke({"n": 0}, {"configurable": {"thread_id": "question"}})
    journal.answer(mailer().run("Go", thread="answered").pending[0], Approve())
    mailer().run("Go", thread="expired")
    chat("held")
    log = journal.open("held", journal.user())
    lockgate_clock.advance(31 * DAY)
    assert names(journal.retain()) == [[], ["expired"], []]
    log.close()


def test_a_thread_cannot_be_aged_without_the_key(journal, chat):
    chat("t")
    sql(journal, "UPDATE lockgate_threads SET updated = 0")
    assert names(journal.retain()) == [[], [], ["t"]]
