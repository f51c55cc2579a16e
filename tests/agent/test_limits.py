"""One ledger holds a run and all that it starts. A run that hits a limit stops cleanly, and can go on."""

import asyncio
from decimal import Decimal

import pytest
from agent.office import MAIL, NOTE, approve_all, results, scripted

from lockgate import Limits, Message, ModelError, ModelReply, ToolCall, tool
from lockgate.testing import call


def priced(reply):
    calls = () if isinstance(reply, str) else (reply,)
    return ModelReply(Message("assistant", "" if calls else reply, calls), 7, 3, Decimal("0.10"))


FOUR_NOTES = [*(priced(ToolCall("note", '{"text": "milk"}', f"c{n}")) for n in range(4)), priced("Done.")]


@pytest.mark.parametrize(
    ("limit", "value", "notes"),
    [
        ("steps", 3, 1),
        ("model_calls", 2, 2),
        ("tool_calls", 2, 2),
        ("actions", 3, 3),
        ("repeats", 2, 2),
        ("tokens", 20, 2),
        ("tokens", 25, 2),
        ("cost", Decimal("0.30"), 3),
        ("cost", 0.1, 1),
        ("cost", 0.3, 3),
        ("cost", 0.25, 2),
        ("seconds", 0, 0),
    ],
)
def test_a_limit_stops_the_run_and_a_higher_one_lets_it_finish(drive, office, limit, value, notes):
    agent = drive(office.agent(*FOUR_NOTES))
    stopped = agent.run("Go", thread="t", limits=Limits(**{limit: value}))
    assert (stopped.status, stopped.reason, stopped.output, len(office.did)) == ("stopped", limit, None, notes)
    assert results(stopped).count("null") == notes
    assert (agent.resume("t").reason, len(office.did)) == (limit, notes)
    run = agent.resume("t", limits=Limits(**{limit: 100}))
    assert (run.id, run.status, results(run), len(office.did)) == (stopped.id, "done", ["null"] * 4, 4)
    used = run.usage
    assert (used.steps, used.model_calls, used.actions, used.tokens, used.cost) == (9, 5, 4, 50, Decimal("0.50"))


@pytest.mark.parametrize(("limit", "value"), [("tokens", 20), ("cost", 0.2), ("cost", Decimal("0.2"))])
def test_no_model_is_called_once_the_budget_is_spent_exactly(drive, office, limit, value):
    assert drive(office.agent(*FOUR_NOTES)).run("Go", limits=Limits(**{limit: value})).usage.model_calls == 2


def test_a_runs_limits_adjust_the_agents(drive, office):
    agent = drive(office.agent(*FOUR_NOTES, limits=Limits(actions=1, model_calls=3)))
    assert agent.run("Go", limits=Limits(actions=9)).reason == "model_calls"


def test_the_ledger_spans_pauses_and_starts_afresh_with_new_input(drive, office):
    agent = drive(office.agent(NOTE, MAIL, NOTE, NOTE, "Done.", limits=Limits(actions=2)))
    assert agent.resume("t", approve_all(agent.run("Go", thread="t"))).reason == "actions"
    run = agent.run("Go on", thread="t")
    assert results(run) == ["null", "sent", "The call did not run, because the run ended first.", "null"]
    assert run.usage.actions == 1


def test_parallel_calls_cannot_overspend(drive, office):
    run = drive(office.agent([call("note", text=str(n)) for n in range(12)])).run("Go", limits=Limits(actions=5))
    assert (run.reason, len(office.did), results(run).count("null")) == ("actions", 5, 5)


def test_only_the_same_call_in_a_row_is_a_repeat(drive, office):
    assert (
        drive(office.agent(*[NOTE, call("note", text="tea")] * 3, "Done.")).run("Go", limits=Limits(repeats=1)).output
    )


def test_a_model_that_never_gets_its_arguments_right_is_stopped(drive, office):
    run = drive(office.agent(lambda messages: ToolCall("note", '{"text": "mi'))).run("Go")
    assert (run.reason, len(results(run)), office.did) == ("model_calls", 50, [])


def test_time_spent_paused_is_free(drive, office, lockgate_clock):
    agent = drive(office.agent(MAIL, "Done."))
    run = agent.run("Go")
    lockgate_clock.advance(hours=5)
    assert agent.resume(run.thread, approve_all(run)).status == "done"


def test_the_deadline_cuts_a_slow_call_short(drive, hold):
    slow = tool(lambda: hold(), name="slow", effect="read")
    run = drive(scripted(call("slow"), tools=[slow])).run("Go", limits=Limits(seconds=0.05))
    assert (run.status, run.reason, run.usage.seconds >= 0.05) == ("stopped", "seconds", True)


def test_the_tool_timeout_caps_a_tools_own(drive, hold):
    slow = tool(lambda: hold(), name="slow", effect="read", timeout=100)
    run = drive(scripted(call("slow"), "Done.", tools=[slow])).run("Go", limits=Limits(tool_timeout=0.02))
    assert results(run) == ["slow timed out after 0.02 seconds."]


def test_a_silent_model_fails_the_run_which_can_be_resumed(drive, hold):
    agent = drive(scripted(lambda messages: hold() or "Here."))
    with pytest.raises(ModelError, match=r"no reply within 0\.02 seconds"):
        agent.run("Go", thread="t", limits=Limits(model_timeout=0.02))
    hold.released.set()
    assert agent.resume("t", limits=Limits(model_timeout=60)).output == "Here."


def test_concurrency_bounds_the_effects_of_all_sub_agents_together(drive):
    running, most, three = set(), [], asyncio.Barrier(3)

    @tool(effect="read")
    async def work(n: int) -> None:
        running.add(token := object())
        most.append(len(running))
        await three.wait()
        running.remove(token)

    child = scripted([call("work", n=n) for n in range(3)], "Done.", tools=[work], name="child")
    parent = scripted([call("child", task="a"), call("child", task="b")], "Done.", tools=[child.as_tool()])
    run = drive(parent).run("Go", limits=Limits(concurrency=3))
    assert (results(run), len(most), max(most)) == (["Done.", "Done."], 6, 3)


def test_one_slot_is_enough_for_calls_within_calls(drive, office):
    outer = tool(lambda: office.inbox(), name="outer", effect="read")
    child = scripted(call("outer"), "Read.", tools=[outer], name="child")
    parent = scripted(call("child", task="Read"), "Done.", tools=[child.as_tool()])
    assert (drive(parent).run("Go", limits=Limits(concurrency=1)).output, office.did) == ("Done.", ["inbox"])


@pytest.mark.parametrize(
    ("limit", "value", "notes"),
    [
        ("steps", 4, 1),
        ("model_calls", 3, 2),
        ("tool_calls", 3, 2),
        ("actions", 2, 2),
        ("cost", 0.25, 1),
        ("depth", 0, 0),
    ],
)
def test_a_sub_agent_spends_from_its_callers_limits_whatever_its_own(drive, office, limit, value, notes):
    child = office.agent(*FOUR_NOTES, name="child", limits=Limits(**{limit: 100}))
    agent = drive(scripted(priced(ToolCall("child", '{"task": "Go"}', "c")), priced("Done."), tools=[child.as_tool()]))
    stopped = agent.run("Go", thread="t", limits=Limits(**{limit: value}))
    assert (stopped.reason, len(office.did), len(results(stopped))) == (limit, notes, 1)
    run = agent.resume("t", limits=Limits(**{limit: 100}))
    assert (results(run), len(office.did), run.usage.tokens, run.usage.steps) == (["Done."], 4, 70, 12)


def test_depth_counts_every_level(drive):
    agent = scripted("Bottom.", name="level")
    for _ in range(3):
        agent = scripted(call("level", task="Down"), "Up.", tools=[agent.as_tool()], name="level")
    assert [drive(agent).run("Go", limits=Limits(depth=depth)).reason for depth in (2, 3)] == ["depth", None]


@pytest.mark.parametrize(("limit", "value"), [("actions", 2), ("model_calls", 2), ("steps", 4)])
def test_a_sub_agents_own_limit_spans_pauses_and_ends_only_that_agent(drive, office, limit, value):
    child = office.agent(NOTE, MAIL, NOTE, NOTE, "Done.", name="child", limits=Limits(**{limit: value}))
    agent = drive(scripted(call("child", task="Go"), "Sorry.", tools=[child.as_tool()]))
    run = agent.resume("t", approve_all(agent.run("Go", thread="t")))
    assert results(run) == [f"The agent child reached its limit of {limit}={value}. It may have done part of its task."]
    assert (run.output, office.did) == ("Sorry.", ["note milk", "mail ada"])
