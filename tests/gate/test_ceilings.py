"""The operator's ceilings, and what parallel calls hold before they spend."""

import threading
from dataclasses import fields
from decimal import Decimal

import pytest

from lockgate import Agent, LimitReached, Limits, LockgateWarning, Message
from lockgate.core.model import ModelReply
from lockgate.gate.ledger import ROOT_CAPS, Account
from lockgate.isolation.drivers import SYNC, finish
from lockgate.isolation.halt import Halt, Halted
from lockgate.journal.records import Actor
from lockgate.models import pricing
from lockgate.testing import ScriptedModel, call

from support.stored import count_to, look

ACTOR = Actor("agent:a", "run")


def looper(**options):
    return Agent(ScriptedModel(lambda messages: call("look", text=str(len(messages)))), tools=[look], **options)


@pytest.mark.parametrize("name", [field.name for field in fields(Limits)])
def test_no_account_exceeds_a_ceiling(name):
    root = Account(ACTOR, {**ROOT_CAPS, name: 1000}, ceilings={name: 2})
    assert root.cap(name) == Account(ACTOR, {name: 5000}, root).cap(name) == 2


@pytest.mark.parametrize(("declared", "ceiling", "waited"), [(500, 100, 100), (None, 100, 60), (None, 9, 9), (5, 9, 5)])
def test_a_ceiling_caps_a_tools_own_timeout_and_does_not_raise_the_default(declared, ceiling, waited):
    assert (
        Account(ACTOR, {}, Account(ACTOR, ROOT_CAPS, ceilings={"tool_timeout": ceiling})).tool_timeout(declared)
        == waited
    )


def test_a_run_stored_under_higher_limits_stops_at_the_ceiling_and_says_so(journal, drive, monkeypatch):
    agent = drive(looper())
    assert agent.run("Go", thread="t", limits=Limits(model_calls=2, tool_calls=99)).reason == "model_calls"
    monkeypatch.setenv("LOCKGATE_CEILINGS_TOOL_CALLS", "4")
    with pytest.warns(LockgateWarning, match="operator's ceiling of tool_calls=4.*settings.toml"):
        run = agent.resume("t", limits=Limits(model_calls=99))
    assert (run.status, run.reason, run.usage.tool_calls) == ("stopped", "tool_calls", 4)
    assert [deed.facts for deed in journal.trail("t") if deed.event == "ceiling reached"] == [{"tool_calls": 4}]
    monkeypatch.delenv("LOCKGATE_CEILINGS_TOOL_CALLS")
    assert agent.resume("t", limits=Limits(model_calls=9)).usage.tool_calls == 9


def test_a_sub_agent_cannot_ask_for_more(drive, monkeypatch):
    monkeypatch.setenv("LOCKGATE_CEILINGS_MODEL_CALLS", "3")
    inner = looper(name="inner", limits=Limits(model_calls=99)).as_tool(description="Loops.")
    with pytest.warns(LockgateWarning, match="ceiling of model_calls=3"):
        run = drive(Agent(ScriptedModel([call("inner", task="Go")]), tools=[inner])).run("Go")
    assert run.usage.model_calls == 3


@pytest.mark.parametrize("stored", [False, True])
def test_a_recursion_limit_cannot_ask_for_more(journal, monkeypatch, stored):
    monkeypatch.setenv("LOCKGATE_CEILINGS_STEPS", "20")
    with pytest.raises(LimitReached, match="operator's ceiling of steps=20"):
        count_to(journal if stored else None, 5000)


@pytest.mark.parametrize(("limits", "reason"), [(Limits(tokens=250), "tokens"), (Limits(cost=2.5), "cost")])
def test_model_calls_under_way_hold_their_share_of_the_budget(drive, monkeypatch, limits, reason):
    refused, reserve = threading.Event(), Account.reserve

    def watched(*args):
        try:
            reserve(*args)
        except BaseException:
            refused.set()
            raise

    def slow(messages):
        assert refused.wait(60)
        return ModelReply(Message("assistant", "Done."), 100, 0, Decimal(1))

    monkeypatch.setattr(Account, "reserve", watched)
    calls = tuple(call("inner", task=str(number)) for number in range(6))
    first = ModelReply(Message("assistant", "", calls), 100, 0, Decimal(1))
    inner = Agent(ScriptedModel(slow), name="inner").as_tool(description="Thinks.")
    run = drive(Agent(ScriptedModel([first]), tools=[inner])).run("Go", limits=limits)
    assert (run.reason, run.usage.model_calls) == (reason, 3)


def test_a_sub_agents_slots_come_out_of_its_callers():

    root, ended = Account(ACTOR, {"concurrency": 2}), Halt()
    ended.set("stopped")  # So that having to wait raises.
    inner = Account(ACTOR, {"concurrency": 1}, root)
    for account in (inner, root):
        finish(account.slots.acquire(SYNC, ended))
        with pytest.raises(Halted):
            finish(account.slots.acquire(SYNC, ended))
    inner.slots.release()
    finish(root.slots.acquire(SYNC, ended))


def test_a_model_with_no_price_says_once_what_bounds_it(caplog):
    pricing._say_unpriced.cache_clear()
    assert [pricing.price("openai", "unheard-of", pricing.Tokens(1, 1)) for _ in range(2)] == [None, None]
    assert caplog.messages == ["openai:unheard-of has no known price, so Limits.tokens bounds it, not Limits.cost."]
