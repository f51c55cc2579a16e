"""Quotas hold across runs, threads and parallel calls."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest
from agent.office import approve_all, results, scripted
from graph.kit import THREAD, Log, line

from lockgate import Agent, Approve, CallRefused, Command, Edit, Policy, Quota, UsageError, User, tool
from lockgate.testing import call

from support.stored import bytes_of

SMALL_ONES_RUN = Policy("""
    permit(principal, action, resource);
    @decision("unasked") permit(principal, action, resource) when { context.args.amount.lessThan(decimal("50.0")) };
""")


@pytest.fixture
def paid():
    return []


@pytest.fixture
def refund(drive, paid, journal):
    """Runs an agent that asks for these refunds at once, under a quota."""
    journal.clock.now = datetime(2030, 1, 10, tzinfo=UTC).timestamp()

    def run(quota, *amounts, customer="ada", **options):
        @tool(effect="irreversible", quota=quota)
        def refund(customer: str, amount: Decimal) -> None:
            paid.append(amount)

        calls = [call("refund", customer=customer, amount=amount) for amount in amounts]
        run.agent = drive(scripted(calls, "Done.", tools=[refund], policy=SMALL_ONES_RUN))
        return run.agent.run("Go", **options)

    return run


def test_a_sum_is_kept_for_each_user_until_the_month_ends(refund, paid, journal):
    quota = Quota(100, of="amount", per="month")
    runs = [refund(quota, amount, user="ada") for amount in (40, 40, "20.01", 20, 1)]
    assert paid == [40, 40, 20]
    assert results(runs[2]) == [
        "refund has a quota of 100 in amount per user per month, of which 80 is used. It did not run."
    ]
    for user in ("bob", User("ada", tenant="other")):
        refund(quota, 30, user=user)
    for days in (21, 1):
        journal.clock.advance(days=days)
        refund(quota, days, user="ada")
    assert paid[3:] == [30, 30, 1]


def test_parallel_calls_cannot_all_fit_the_same_room(refund, paid):
    refund(Quota(100, of="amount"), 30, 31, 32, 33, 34)
    assert len(paid) == 3


def test_past_its_limit_a_quota_can_ask_instead(refund, paid):
    quota = Quota(1, over="ask")
    refund(quota, 1)
    run = refund(quota, 2, thread="t")
    assert "quota of 1 call per user per day" in run.pending[0].why
    refund.agent.resume("t", approve_all(run))
    assert paid == [1, 2]


def test_neither_an_approval_nor_an_edit_gets_past_a_quota_that_denies(refund, paid):
    quota = Quota(100, of="amount")
    first, second = refund(quota, 60, thread="a"), refund(quota, 60, thread="b")
    refund.agent.resume("a", {first.pending[0].id: Edit({"customer": "ada", "amount": 101})})
    refund(quota, 45)
    refund.agent.resume("b", approve_all(second))
    assert paid == [45]


def test_a_negative_amount_makes_no_room(refund, paid):
    assert "0 or more" in results(refund(Quota(10, of="amount"), -5))[0]
    assert paid == []


def test_a_quota_by_an_argument_is_shared_by_users_however_it_is_spelt(refund, paid, journal):
    for user, customer in [("kim", "Walrus Ltd"), ("lee", " walrus  ltd"), ("lee", "Other")]:
        refund(Quota(1, by="customer"), 1, user=user, customer=customer)
    assert len(paid) == 2
    assert b"alrus" not in bytes_of(journal)


def test_a_dry_run_uses_none(refund, paid):
    refund(Quota(1), 1, dry_run=True)
    refund(Quota(1), 2)
    assert paid == [2]


@pytest.mark.parametrize(
    ("make", "fix"),
    [
        (lambda: Quota(-1), "0 or more"),
        (lambda: Quota("5"), "must be a number"),
        (lambda: Quota(5, per="fortnight"), "week"),
        (lambda: Quota(5, over="allow"), "'deny' or 'ask'"),
        (lambda: tool(quota=5)(approve_all), r"Quota\(10"),
        (lambda: Agent("ollama:x", tools=[tool(effect="read", quota=Quota(1, of="ran"))(approve_all)]), "'run'"),
    ],
)
def test_a_quota_that_cannot_work_says_why(make, fix):
    with pytest.raises(UsageError, match=fix):
        make()


def test_past_a_quota_the_policys_approvers_are_asked_and_not_the_owner(drive):
    @tool(effect="irreversible", quota=Quota(0, over="ask"))
    def pay() -> None:
        pass

    policy = Policy("""
        @decision("unasked") permit(principal, action, resource);
        @approvers("role:staff") permit(principal, action, resource);
    """)
    assert drive(scripted(call("pay"), tools=[pay], policy=policy)).run("Go").pending[0].approvers == ("role:staff",)


def test_a_call_that_failed_is_charged_anew_for_another_amount(drive, journal, paid):
    @tool(effect="irreversible", quota=Quota(100, of="amount"))
    def pay(amount: int) -> None:
        paid.append(amount)
        raise ValueError("declined")

    graph = drive(line(Log, lambda state: pay(10)).compile(journal))
    [first] = graph.invoke({"log": []}, THREAD)["__interrupt__"]
    with pytest.raises(ValueError, match="declined"):
        graph.invoke(Command(resume={first.id: Approve()}), THREAD)
    [second] = graph.invoke(None, THREAD)["__interrupt__"]
    with pytest.raises(CallRefused, match="quota"):
        graph.invoke(Command(resume={second.id: Edit({"amount": 5000})}), THREAD)
    assert paid == [10]
