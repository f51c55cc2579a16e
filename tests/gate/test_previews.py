"""What a preview found reaches the body, and previews are bounded."""

import pytest
from agent.office import approve_all, results, scripted

from lockgate import Approve, Edit, Limits, Retry, Tool, User, tool
from lockgate.gate.previews import Approval, Preview, approval
from lockgate.gate.traits import Traits
from lockgate.testing import call

PAY = call("pay", amount=5)


def payer(seen, lost=0, **options):
    @tool(effect="send", preview=lambda amount: Preview("Pays.", {"fee": amount * 2}), **options)
    def pay(amount: int) -> None:
        seen.append(approval())
        if len(seen) <= lost:
            raise ConnectionResetError

    return scripted(PAY, "Done.", "Done.", "Done.", tools=[pay])


@pytest.mark.parametrize("answer", [Approve(), Edit({"amount": 1})])
def test_every_attempt_gets_the_fact(drive, answer):
    agent = drive(payer(seen := [], lost=1))
    [request] = agent.run("Go", thread="t").pending
    [unknown] = agent.resume("t", {request.id: answer}).pending
    agent.resume("t", {unknown.id: Retry()})
    assert (request.preview, seen) == ("Pays.", [Approval({"fee": 10}, isinstance(answer, Edit))] * 2)


def test_a_deferred_call_gets_the_fact():
    agent = payer(seen := [], approvers="role:lead")
    run = agent.run("Go", thread="t")
    agent.run("Meanwhile", thread="t")
    agent.resume("t", approve_all(run), by=User("sam", ["lead"]))
    assert seen == [Approval({"fee": 10}, False)]


def test_a_call_that_ran_unasked_has_no_approval():
    look = tool(lambda: approval() is None, name="look", effect="read")
    assert results(scripted(call("look"), "Done.", tools=[look]).run("Go")) == ["true"]


@pytest.mark.parametrize(("is_needed", "status"), [(True, "done"), (False, "paused")])
def test_nobody_is_asked_without_a_preview_that_is_needed(drive, is_needed, status):
    pay = Tool(
        lambda amount: None, name="pay", effect="send", preview=lambda: 1 / 0, traits=Traits(needs_preview=is_needed)
    )
    run = drive(scripted(PAY, "Done.", tools=[pay])).run("Go")
    assert (run.status, "nobody can approve it unseen" in run.messages[-2].content) == (status, is_needed)


def counting(previews, *script, **options):
    pay = tool(
        lambda amount: None, name="pay", effect="send", preview=lambda amount: previews.append(amount) or "Pays."
    )
    return scripted(*script, "Done.", tools=[pay], **options)


def test_a_run_has_no_more_previews_than_tool_calls(drive):
    calls = [call("pay", amount=n) for n in range(5)]
    agent = drive(counting(previews := [], calls, limits=Limits(tool_calls=2)))
    run = agent.resume("t", approve_all(agent.run("Go", thread="t")))
    assert (run.status, run.reason, len(previews)) == ("stopped", "tool_calls", 2)


@pytest.mark.parametrize(("approver", "made"), [(None, []), (lambda request: Approve(), [5])])
def test_no_preview_runs_that_nobody_would_see(drive, approver, made):
    run = drive(counting(previews := [], PAY, approver=approver)).run("Go", on_ask="deny")
    assert (run.status, previews) == ("done", made)
