"""An action runs at most once. When nobody can tell whether it did, a person decides."""

import asyncio
from concurrent.futures import Future

import pytest
from agent.office import MAIL, NOTE, approve_all, asked, results, scripted

from lockgate import Approve, Context, Edit, Happened, InvalidAnswer, JournalError, Limits, Reject, Retry, tool
from lockgate.gate.uncertainty import is_uncertain
from lockgate.journal.thread import Thread
from lockgate.testing import call

CHARGE = call("charge", amount=5)


class Bank:
    """Its tool raises each of `faults` in turn, and then succeeds."""

    def __init__(self, *faults, effect="write", **options):
        self.amounts, self.keys, remaining = [], [], list(faults)

        @tool(effect=effect, **options)
        def charge(ctx: Context, amount: int) -> int:
            self.amounts.append(amount)
            self.keys.append(ctx.idempotency_key)
            if remaining:
                raise remaining.pop(0)
            return amount

        self.charge = charge

    def agent(self, *script):
        return scripted(*(script or (CHARGE, "Done.")), tools=[self.charge])


@pytest.mark.parametrize(
    ("answer", "attempts", "told"),
    [
        (Happened("receipt 7"), 1, "receipt 7"),
        (Retry(), 2, "5"),
        (Reject("leave it"), 1, "running it again was rejected: leave it. Its outcome is unknown"),
    ],
)
def test_a_lost_connection_waits_for_a_person(drive, answer, attempts, told):
    bank = Bank(ConnectionResetError("reset"))
    agent = drive(bank.agent())
    run = agent.run("Go")
    (request,) = run.pending
    assert (request.kind, request.args, request.expires) == ("unknown_outcome", {"amount": 5}, None)
    assert agent.resume(run.thread).pending == [request]
    with pytest.raises(InvalidAnswer, match=r"takes Happened\(result\), Retry\(\) or Reject"):
        agent.resume(run.thread, {request.id: Approve()})
    run = agent.resume(run.thread, {request.id: answer})
    assert told in results(run)[0]
    assert (len(bank.keys), len(set(bank.keys)), run.usage.actions) == (attempts, 1, 1)


def test_a_retry_is_good_for_one_attempt_with_the_edited_arguments(drive):
    bank = Bank(TimeoutError(), TimeoutError(), effect="irreversible")
    agent = drive(bank.agent())
    run = agent.run("Go")
    run = agent.resume(run.thread, {run.pending[0].id: Edit({"amount": 3})})
    again = agent.resume(run.thread, {run.pending[0].id: Retry()})
    assert (asked(again), again.pending[0].args, bank.amounts) == (
        [("unknown_outcome", "charge")],
        {"amount": 3},
        [3, 3],
    )
    assert again.pending[0].id != run.pending[0].id


@pytest.mark.parametrize("is_async", [False, True], ids=["sync tool", "async tool"])
@pytest.mark.parametrize(("effect", "status"), [("write", "paused"), ("read", "done")])
def test_a_timeout_is_an_unknown_outcome_for_an_action_and_an_error_for_a_read(drive, hold, is_async, effect, status):
    async def forever():
        await asyncio.Event().wait()

    slow = tool(forever if is_async else lambda: hold(), name="slow", effect=effect, timeout=0.02)
    run = drive(scripted(call("slow"), "Done.", tools=[slow])).run("Go")
    told = run.pending[0].why if run.pending else results(run)[0]
    assert (run.status, told.startswith("slow timed out after 0.02 seconds.")) == (status, True)


def test_a_tool_that_outlives_its_timeout_can_start_nothing_more(drive, office, hold):
    late = Future()

    @tool(effect="read", timeout=0.02)
    def slow() -> None:
        hold()
        try:
            late.set_result(office.note("late"))
        except BaseException as refusal:
            late.set_result(type(refusal).__name__)

    def script(messages):
        if len(messages) == 1:
            return call("slow")
        hold.released.set()
        return late.result(20)

    assert (drive(office.agent(script, tools=[slow])).run("Go").output, office.did) == ("Halted", [])


def test_an_idempotent_action_is_retried_under_one_key_and_the_next_call_has_another(drive):
    bank = Bank(TimeoutError(), ConnectionResetError(), idempotent=True)
    agent = drive(bank.agent(CHARGE, CHARGE, "Done."))
    run = agent.run("Go")
    assert (results(run), run.usage.actions) == (["5", "5"], 2)
    assert bank.keys[0] == bank.keys[1] == bank.keys[2] != bank.keys[3]
    agent.run("Go")
    assert len(set(bank.keys)) == 4


def test_idempotent_retries_are_bounded(drive):
    bank = Bank(*[TimeoutError()] * 9, idempotent=True)
    assert (asked(drive(bank.agent()).run("Go")), len(bank.keys)) == ([("unknown_outcome", "charge")], 3)


@pytest.mark.parametrize("fault", [ValueError("no funds"), ConnectionRefusedError("no funds")])
def test_a_plain_failure_goes_to_the_model_and_is_not_repeated_on_resuming(drive, office, fault):
    bank = Bank(fault)
    agent = drive(office.agent([CHARGE, MAIL], "Done.", tools=[bank.charge]))
    run = agent.run("Go")
    failed, sent = results(agent.resume(run.thread, approve_all(run)))
    assert (failed.partition(" It may")[0], sent) == (f"charge failed ({type(fault).__name__}: no funds).", "sent")
    assert bank.amounts == [5]


def test_new_input_tells_the_model_that_the_outcome_is_unknown(drive, journal):
    bank = Bank(TimeoutError())
    agent = drive(bank.agent())
    agent.run("Go", thread="t")
    assert "it may have happened" in results(agent.run("Well?", thread="t"))[0]
    assert (bank.amounts, journal.pending()) == ([5], [])


def test_denying_every_approval_does_not_settle_an_unknown_outcome(drive):
    assert asked(drive(Bank(TimeoutError()).agent()).run("Go", on_ask="deny")) == [("unknown_outcome", "charge")]


def test_a_call_that_hit_a_limit_after_its_approval_runs_once_when_the_limit_is_raised(drive, office):
    agent = drive(office.agent(MAIL, "Done.", limits=Limits(actions=0)))
    run = agent.run("Go")
    assert (agent.resume(run.thread, approve_all(run)).reason, office.did) == ("actions", [])
    assert (agent.resume(run.thread, limits=Limits(actions=1)).status, office.did) == ("done", ["mail ada"])


def test_an_action_runs_only_after_its_intent_is_synced(drive, office, monkeypatch):
    write = Thread.write

    def refuse_to_sync(thread, records, *, durable):
        if durable:
            assert (records[-1].kind, records[-1].body.name) == ("intent", "note")
            raise JournalError("The disk is full.")
        write(thread, records, durable=durable)

    agent = drive(office.agent(NOTE, "Done."))
    with monkeypatch.context() as patch:
        patch.setattr(Thread, "write", refuse_to_sync)
        with pytest.raises(JournalError, match="disk is full"):
            agent.run("Go", thread="t")
    assert office.did == []
    assert (agent.resume("t").status, office.did) == ("done", ["note milk"])


def chained(outer, *, cause=None, context=None):
    outer.__cause__, outer.__context__ = cause, context
    return outer


@pytest.mark.parametrize(
    ("error", "uncertain"),
    [
        (BrokenPipeError(), True),
        (chained(RuntimeError(), cause=TimeoutError()), True),
        (ExceptionGroup("", [ValueError(), TimeoutError()]), True),
        (chained(ConnectionRefusedError(), context=TimeoutError()), True),
        (chained(ConnectionError(), cause=ConnectionRefusedError()), False),
        (PermissionError(), False),
    ],
)
def test_an_error_is_uncertain_if_a_request_may_have_left(error, uncertain):
    assert is_uncertain(error) is uncertain
