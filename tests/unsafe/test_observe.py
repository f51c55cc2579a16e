from concurrent.futures import ThreadPoolExecutor

import pytest

from lockgate import Agent, Limits, LockgateWarning, tool, unsafe
from lockgate.cli.trail import trail
from lockgate.gate import switches
from lockgate.testing import ScriptedModel, call
from lockgate.unsafe.switch import Switch


@pytest.fixture
def sent():
    return []


@pytest.fixture
def agent(sent):
    @tool(effect="send")
    def mail(to: str) -> None:
        sent.append(to)
        if to == "slow":
            raise TimeoutError

    return Agent(ScriptedModel(lambda seen: "ok" if seen[1:] else call("mail", to=seen[0].content)), tools=[mail])


def observe_only():
    with pytest.warns(LockgateWarning, match="run unasked"):
        return unsafe.observe_only()


def test_a_call_runs_and_the_journal_says_why_it_would_have_asked(drive, agent, sent, journal):
    with observe_only():
        assert drive(agent).run("bob", thread="t").status == "done"
    (ran,) = [deed for deed in trail(journal.records("t")) if deed.event == "ran"]
    assert (sent, ran.note) == (["bob"], "unasked, under observe_only(). It reaches other people.")
    assert drive(agent).run("eve").status == "paused"


def test_a_block_leaves_other_threads_protected_and_a_plain_call_does_not(agent):
    with ThreadPoolExecutor(1) as elsewhere:
        with observe_only():
            assert elsewhere.submit(agent.run, "bob").result().status == "paused"
        observation = observe_only()
        try:
            assert elsewhere.submit(agent.run, "bob").result().status == "done"
        finally:
            observation.stop()
    assert agent.run("bob").status == "paused"


def test_a_block_is_never_off_elsewhere_not_even_before_it_is_entered(monkeypatch):
    seen, enter = [], Switch.__enter__
    monkeypatch.setattr(Switch, "__enter__", lambda self: seen.append(switches.opt_outs()) or enter(self))
    with pytest.warns(LockgateWarning), unsafe.observe_only():
        assert (seen, switches.opt_outs()) == ([set()], {"observe_only"})


def test_limits_and_once_only_still_hold(drive, agent, sent):
    with observe_only():
        assert drive(agent).run("bob", limits=Limits(actions=0)).reason == "actions"
        drive(agent).run("slow", thread="t")
        assert [request.kind for request in drive(agent).resume("t").pending] == ["unknown_outcome"]
    assert sent == ["slow"]
