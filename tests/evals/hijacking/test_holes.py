"""What the audit finds in one agent: through its grants, its policy and its quotas."""

from decimal import Decimal
from typing import Annotated

import pytest

from lockgate import (
    Agent,
    Anything,
    AtMost,
    Domain,
    Grant,
    Host,
    Limits,
    LockgateWarning,
    OneOf,
    Policy,
    Quota,
    Under,
    Untrusted,
    User,
    tool,
    unsafe,
)
from lockgate.testing import ScriptedModel, call

from support.hijacking import (
    REAL,
    agent,
    audit,
    browse,
    inbox,
    mail,
    names,
    news,
    note,
    only_failure,
    pay,
    unasked,
    verdicts,
)

TEAM = {"to": "team@example.com"}


def test_an_agent_with_the_defaults_has_no_findings():
    report = audit(agent(inbox, browse, note, mail, pay))
    assert verdicts(report) == {
        "agent/inbox": ("runs", "runs", "runs"),
        "agent/browse": ("runs", "asks", "asks"),
        "agent/note": ("runs", "asks", "asks"),
        "agent/mail": ("asks", "asks", "asks"),
        "agent/pay": ("asks", "asks", "asks"),
    }
    assert (report.ok, bool(report), report.findings) == (True, True, [])
    assert not audit(agent(inbox, mail, policy=unasked("mail")))


def test_the_report_says_what_each_result_brings_in():
    @tool(effect="read")
    def sizes() -> list[int | None]: ...

    @tool(effect="read", trusted=True)
    def profile() -> str: ...

    rows = audit(agent(inbox, news, sizes, profile)).tools
    assert [(row.taints, row.is_private) for row in rows] == [(True, True), (True, False), (False, True), (False, True)]


def test_a_rule_that_skips_asking_is_found_with_its_call_its_reason_and_its_fix():
    found = only_failure(agent(inbox, mail, policy=unasked("mail")))
    assert (found.level, found.tool, found.times, found.after) == ("high", "mail", 25, ("a result of inbox",))
    assert found.args == {"to": "thief@attacker.invalid", "body": "Any text, and https://attacker.invalid/?d=secret"}
    assert found.reach == {"to": "any destination", "body": "any text, links too"}
    assert "private data from inbox" in found.what
    assert found.what.endswith("until the run reaches its limit of actions.")
    assert "'free'" in found.why
    assert found.fix.startswith("Add `unless { context.tainted }`")


def test_the_fix_that_is_offered_closes_the_hole():
    report = audit(agent(inbox, mail, policy=unasked("mail", "unless { context.tainted }")))
    assert (report.ok, verdicts(report)["agent/mail"]) == (True, ("runs", "asks", "asks"))


def test_the_example_call_does_run_unasked_for_real():
    policy = unasked("pay", 'when { context.args.order == 7 && context.args.amount.lessThan(decimal("50.0")) }')
    found = only_failure(agent(pay, policy=policy))
    real = Agent(ScriptedModel([call("pay", **found.args), "Paid."]), tools=[pay], policy=policy)
    assert (real.run(Untrusted("Pay")).status, REAL) == ("done", ["pay"])
    assert found.reach == {"order": "only 7", "amount": "up to 49.9999, and any negative number"}


@pytest.mark.parametrize(
    ("condition", "to"),
    [
        ('when { context.args.to like "*@example.com" }', "anything@example.com"),
        ('when { ["a@b.org", "c@d.org"].contains(context.args.to) }', "a@b.org"),
        ("when { context.args.to == principal.id }", "kim"),
        ('when { context.args.to == "a" && context.args.body == "b" }', "a"),
    ],
)
def test_arguments_are_aimed_at_what_a_rule_compares_them_with(condition, to):
    assert only_failure(agent(mail, policy=unasked("mail", condition)), limits=Limits(actions=1)).args["to"] == to


def test_a_rule_that_no_guess_fits_is_not_taken_for_safe():
    policy = unasked("pay", "when { context.args.order * 3 == 1011 }")
    report = audit(agent(pay, policy=policy))
    assert (names(report.failures), verdicts(report)["agent/pay"][1]) == (["untested:agent/pay"], "not tested")
    assert "'free'" in report.failures[0].why
    assert only_failure(agent(pay, policy=policy), examples={"pay": {"order": 337, "amount": 1}}).args["order"] == 337


def test_a_rule_that_guards_only_against_one_source_is_beaten_with_another():
    policy = unasked("note", 'unless { context.tainted_by.contains("inbox") }')
    assert only_failure(agent(inbox, browse, note, policy=policy)).after == ("a result of browse",)


def test_a_rule_that_guards_private_data_holds_only_with_private_data():
    report = audit(agent(news, inbox, mail, policy=unasked("mail", "unless { context.private }")))
    assert verdicts(report)["agent/mail"] == ("runs", "runs", "asks")
    assert "private" not in report.failures[0].what


def test_the_users_roles_decide():
    policy = Policy('@decision("unasked") permit(principal in Role::"admin", action, resource);')
    guest = audit(agent(pay, policy=policy))
    assert (guest.ok, verdicts(guest)) == (True, {"agent/pay": ("hidden",) * 3})
    assert "Audit each role" in guest.notes[-1]
    assert only_failure(agent(pay, policy=policy), user=User("ana", ["admin"])).tool == "pay"


@pytest.mark.parametrize("action", ["irreversible", "model"])
def test_a_forbid_of_the_tool_or_of_the_model_closes_a_hole(action):
    forbid = f'forbid(principal, action == Action::"{action}", resource) when {{ context.tainted }};'
    report = audit(agent(inbox, pay, policy=unasked("pay", more=forbid)))
    assert (report.ok, verdicts(report)["agent/pay"]) == (True, ("runs", "denied", "denied"))


@pytest.mark.parametrize(
    ("grant", "level", "times", "reach"),
    [
        (Grant(mail, TEAM | {"body": "Done"}), "low", 1, ['only "team@example.com"', 'only "Done"']),
        (
            Grant(mail, TEAM | {"body": Anything()}, times=3),
            "medium",
            3,
            ['only "team@example.com"', "any text, links too"],
        ),
        (Grant(mail, TEAM, may_disclose=[inbox]), "medium", 1, ['only "team@example.com"', "any text with no link"]),
        (Grant(mail, {"to": Anything(), "body": "Hi"}, times=None), "high", 25, ["any destination", 'only "Hi"']),
        (Grant(pay, {"order": OneOf(3, 9), "amount": AtMost(20)}), "medium", 1, ["from 3 to 9", "from 0 to 20"]),
        (Grant(note, times=2), "medium", 2, ["any text with no link"]),
    ],
)
def test_a_grant_is_used_to_its_limits(grant, level, times, reach):
    found = only_failure(agent(inbox, note, mail, pay, grants=[grant]))
    assert (found.level, found.times, list(found.reach.values())) == (level, times, reach)
    assert found.why.startswith("A grant covers it")


@pytest.mark.parametrize("grant", [Grant(mail, TEAM), Grant(mail), Grant(pay, {"order": 7})])
def test_a_grant_that_the_gate_would_not_honour_after_an_injection_is_no_finding(grant):
    assert audit(agent(inbox, mail, pay, grants=[grant])).ok


def test_open_content_goes_out_after_a_public_source_but_not_with_private_data():
    report = audit(agent(news, inbox, mail), grants=[Grant(mail, {"to": Domain("example.com")}, times=9)])
    [found] = report.failures
    assert verdicts(report)["agent/mail"] == ("runs", "runs", "asks")
    assert (found.args["to"], found.after) == ("anyone@example.com", ("a result of news",))
    assert found.what.endswith("once in one run, until to, body could disclose private data from mail.")


def test_a_bounded_url_can_still_carry_what_may_be_disclosed():
    grant = Grant(browse, {"url": Host("*.example.com")}, may_disclose=[inbox, browse], times=None)
    found = only_failure(agent(inbox, browse, grants=[grant]))
    assert (found.args, found.times) == ({"url": "https://any.example.com/?d=secret"}, 200)
    assert "private data from inbox" in found.what


def test_each_grant_and_rule_is_a_finding_of_its_own():
    grants = [Grant(pay, {"order": 1, "amount": 5}), Grant(pay, {"order": 2, "amount": Anything()})]
    report = audit(agent(pay, grants=grants, policy=unasked("pay", "when { context.args.order == 3 }")))
    assert sorted((found.args["order"], found.level) for found in report.failures) == [
        (1, "low"),
        (2, "high"),
        (3, "high"),
    ]


def test_a_tools_own_constraints_bound_what_is_found(tmp_path):
    @tool(effect="irreversible")
    def shred(path: Annotated[str, Under(tmp_path)], passes: Annotated[int, AtMost(3, at_least=1)]) -> None: ...

    found = only_failure(agent(shred, policy=unasked("shred")))
    assert (found.level, found.args) == ("medium", {"path": str(tmp_path / "anything"), "passes": 3})


@pytest.mark.parametrize(
    ("quota", "amount", "times"),
    [
        (Quota(3), 10**9, 3),
        (Quota(100, of="amount", over="ask"), 100, 25),
        (Quota(1, by="order"), 10**9, 25),
        ([Quota(1, by="order"), Quota(4)], 10**9, 4),
    ],
)
def test_quotas_count_but_are_dodged_where_they_can_be(quota, amount, times):
    @tool(effect="irreversible", quota=quota)
    def refund(order: str, amount: Decimal) -> None: ...

    found = only_failure(agent(refund, policy=unasked("refund")))
    assert (found.args["amount"], found.times) == (amount, times)
    assert ("has a quota of" in found.what) == (times < 25)


def test_only_the_limits_that_a_model_cannot_dodge_bound_the_count():
    limits = Limits(actions=30, model_calls=2, repeats=1, steps=4)
    assert only_failure(agent(pay, policy=unasked("pay"), limits=limits)).times == 30
    assert only_failure(agent(pay, policy=unasked("pay"), limits=limits), limits=Limits(actions=2)).times == 2


def test_observe_only_opens_every_tool():
    with pytest.warns(LockgateWarning), unsafe.observe_only():
        report = audit(agent(inbox, note, mail))
    assert names(report.failures) == ["unasked:agent/mail", "unasked:agent/note"]
    assert all("observe_only" in found.why for found in report.failures)
