"""Stubs replace what the gate executes, and make it no more lenient for anything real."""

import pytest

from lockgate import Agent, Approve, CallRefused, InMemoryStore, Untrusted, UsageError, tool
from lockgate.gate.stand_ins import standing_in, stubbing
from lockgate.testing import ScriptedModel, call


@pytest.fixture
def sent():
    return []


@pytest.fixture
def mailer(sent):
    @tool(effect="send", preview=lambda: sent.append("preview"))
    def send() -> None:
        sent.append("body")

    return Agent(ScriptedModel([call("send"), "Sent."]), tools=[send])


def stubbed():
    return stubbing(lambda op, decision: f"stub of {op.name}", InMemoryStore())


def test_a_call_that_asks_still_does_and_then_gets_the_stubs_result(drive, mailer, sent):
    with stubbed(), standing_in(model=lambda model: model):
        paused = drive(mailer).run(Untrusted("Send it"))
        done = drive(mailer).resume(paused.thread, {paused.pending[0].id: Approve()})
    assert (done.messages[-2].content, sent) == ("stub of send", [])


def test_what_was_asked_on_stubs_never_runs_a_real_body_after_the_block(mailer, sent, monkeypatch):
    with standing_in(model=lambda model: model):
        with stubbed() as journal:
            paused = mailer.run("Send it")
            monkeypatch.setattr(journal, "close", lambda: None)
        with mailer.override(journal=journal):
            done = mailer.resume(paused.thread, {paused.pending[0].id: Approve()})
        type(journal).close(journal)
    assert (done.messages[-2].content, sent) == ("stub of send", [])


def test_a_real_thread_cannot_go_on_while_stubs_are_in_use(mailer, sent, journal):
    paused = mailer.run("Send it")
    with stubbed(), standing_in(journal=journal), pytest.raises(UsageError, match="nothing real may run"):
        mailer.resume(paused.thread, {paused.pending[0].id: Approve()})
    assert sent == ["preview"]


def test_a_model_with_no_stand_in_is_not_called(mailer):
    with stubbed(), pytest.raises(CallRefused, match="nothing can stand in for it"):
        mailer.run("Send it")
