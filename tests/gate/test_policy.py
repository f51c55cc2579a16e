"""Cedar policies: what they see, how they fail, and the mistakes that they refuse."""

import re
from decimal import Decimal
from typing import Any, Literal

import pytest
from pydantic import BaseModel

from lockgate import User, tool
from lockgate.core.labels import Labels
from lockgate.gate.policy import Policy, PolicyError

KIM, STAFF = User("kim"), User('a"b', ["staff"], "acme")
ALL = "permit(principal, action, resource);\n"


class Place(BaseModel):
    city: str
    floor: int = 2
    within: "Place | None" = None


@tool(effect="irreversible")
def refund(
    amount: Decimal,
    count: int = 1,
    rate: float = 0.5,
    note: str | None = None,
    tags: list[str] = [],  # noqa: B006
    place: Place | None = None,
    extra: Any = None,
    mode: Literal["a", "b"] = "a",
) -> None: ...


@tool(effect="read")
def look(query: str) -> None: ...


def when(test):
    return f'permit(principal, action, resource == Tool::"refund") when {{ {test} }};'


def forbid(test):
    return f"forbid(principal, action, resource) when {{ {test} }};"


@pytest.mark.parametrize(
    ("test", "args"),
    [
        ('context.args.amount == decimal("50.0")', {"amount": "5E+1"}),
        ('context.args.amount == decimal("0.1") && context.args.rate == decimal("2.0")', {"amount": 0.1, "rate": 2}),
        ('context.args.count == 1 && context.args.mode == "a" && context.args.tags.isEmpty()', {}),
        ("!(context.args has note)", {"note": None}),
        ('context.args has note && context.args.note == "5"', {"note": "5"}),
        ('["a", "b"].containsAll(context.args.tags)', {"tags": ["b", "b"]}),
        ("context.args has place && context.args.place.floor == 2", {"place": {"city": "Oslo"}}),
        ("context.args has place.within && context.args.place.within.floor == 3", {"place": {"within": {"floor": 3}}}),
        ("context.args has extra.n && context.args.extra.n == 2", {"extra": {"n": 2.0, "big": 2**70, "l": [None]}}),
        ('principal.tenant == "acme" && principal.roles.contains("staff") && principal.id like "a*"', {}),
        ('context.tainted_by.contains("web") && !context.private && context.agent == "desk"', {}),
    ],
)
def test_what_a_rule_sees(test, args):
    policy = Policy(when(test))
    policy.check([refund, look])
    assert policy.decide(STAFF, refund, args, tainted=["web"], agent="desk") == ("permit", "", (), ("line 1",))


@pytest.mark.parametrize("amount", ["50.00001", 50.00001, "1e30", "1e-999999", "9e999999", "NaN", "x", None, True])
def test_a_number_that_cedar_cannot_hold_is_never_rounded_and_a_failing_forbid_denies(amount):
    policy = Policy(ALL + forbid('context.args.amount.greaterThan(decimal("50.0"))'))
    assert policy.decide(KIM, refund, {"amount": "50"}).verdict == "permit"
    ruling = policy.decide(KIM, refund, {"amount": amount})
    assert (ruling.verdict, ruling.rules, "cannot be applied" in ruling.why) == ("deny", ("line 2",), True)


@pytest.mark.parametrize(
    "value", [{"__entity": {"type": "User", "id": "kim"}}, [{"__extn": {"fn": "decimal", "arg": "1.0"}}], "\ud800"]
)
def test_an_argument_cannot_pass_for_something_else(value):
    policy = Policy(ALL + when("context.args has extra && context.args.extra == principal"))
    assert policy.decide(KIM, refund, {"extra": value}).verdict == "deny"
    assert policy.decide(KIM, refund, {"note": value}).verdict == "permit"


def test_the_strictest_permit_wins_and_an_approver_must_suit_every_rule():
    def asking(approvers, above):
        return f'@decision("ask") @approvers("{approvers}") {when(f"context.args.count > {above}")}\n'

    rules = asking("role:desk, role:boss", 1) + asking("role:boss", 2) + asking("user:x", 3)
    policy = Policy(f'@decision("unasked") {ALL}{rules}')
    rulings = [policy.decide(KIM, refund, {"count": count}) for count in (1, 2, 3, 4)]
    assert [(ruling.verdict, ruling.approvers) for ruling in rulings] == [
        ("unasked", ()),
        ("ask", ("role:desk", "role:boss")),
        ("ask", ("role:boss",)),
        ("deny", ()),
    ]


@pytest.mark.parametrize(
    ("text", "hidden_from"),
    [
        (ALL, []),
        ('permit(principal, action == Action::"read", resource);', [KIM, STAFF]),
        (when('context.args.count < 3 && principal in Role::"staff"'), [KIM]),
        (when('context.args.count < 3 || principal in Role::"staff"'), []),
        (when('if principal.tenant == "acme" then false else context.tainted'), [STAFF]),
        (ALL + forbid('context.tainted || principal == User::"kim"'), [KIM]),
        (ALL + forbid('context.tainted && principal == User::"kim"'), []),
    ],
)
def test_a_tool_is_hidden_only_if_no_call_could_pass(text, hidden_from):
    assert [user for user in (KIM, STAFF) if Policy(text).hides(user, refund)] == hidden_from


def test_only_a_rule_that_names_the_model_action_stops_a_model():
    rule = (
        'forbid(principal, action == Action::"model", resource) when { context.private && resource.name like "a:*" };'
    )
    policy, private = Policy(forbid("true") + rule), Labels((), ("files",))
    calls = [("a:x", private), ("b:x", private), ("a:x", Labels())]
    assert [policy.decide_model(KIM, *call).verdict for call in calls] == ["deny", "permit", "permit"]
    assert Policy(forbid("true")).decide_model(KIM, "a:x", private).verdict == "permit"


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (forbid("context.taintd"), "Did you mean 'tainted'?"),
        (forbid("principal has role"), "Did you mean 'roles'?"),
        (forbid('principal in role::"a"'), "Did you mean 'Role'?"),
        (forbid('action == Action::"refund"'), 'resource == Tool::"refund"'),
        (forbid("context.agent > 1"), "expected Long"),
        (forbid("context.args.rate > 1.5"), 'decimal("1.5")'),
        (forbid('context.args.rate == decimal("5")'), "needs a point"),
        (forbid("context.args == {}"), "Name an argument"),
        (forbid('resource == Model::"a"'), 'Action::"model"'),
        (forbid('action == Action::"model" && context.args.n == 1'), "no arguments"),
        ('permit(principal, action == Action::"model", resource);', "need no permit"),
        ('forbid(principal == Role::"a", action, resource);', 'principal in Role::"NAME"'),
        ("permit(principal == ?principal, action, resource);", "templates"),
        ("permit(principal, action, resource)", "semicolon"),
        (f'@decison("ask") {ALL}', "Did you mean 'decision'?"),
        (f'@decision("asks") {ALL}', "Did you mean 'ask'?"),
        (f"@decision {ALL}", "no value"),
        (f'@approvers("support") {ALL}', "role:NAME"),
        (f'@decision("ask") {forbid("true")}', "always denies"),
    ],
)
def test_a_mistake_is_an_error_at_load(rule, words):
    with pytest.raises(PolicyError, match=f"line 3: .*{re.escape(words)}"):
        Policy(f'@reason("a; // b") {ALL}// A "comment;\n{rule}')


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (forbid('resource == Tool::"refnd"'), "Did you mean 'refund'?"),
        (forbid("context.args has amont"), "Did you mean 'amount'?"),
        (when("context.args has place.cty"), "Did you mean 'city'?"),
        (when("context.args.amount <= 50"), 'decimal("50.0")'),
        (when("context.args.amount == 50"), 'decimal("50.0")'),
        (when('context.args.note == "a"'), "test it first"),
        (forbid("context.args.count > 1"), "for look,"),
        (forbid('context.args.count > 1 && resource == Tool::"refund"'), "for look,"),
        ('forbid(principal, action == Action::"write", resource == Tool::"refund");', 'Action::"irreversible"'),
    ],
)
def test_a_rule_that_does_not_fit_the_tools_is_an_error(rule, words):
    policy = Policy(f'{ALL}@id("mine") {rule}')
    with pytest.raises(PolicyError, match=f"line 2, rule 'mine': .*{re.escape(words)}"):
        policy.check([refund, look])


@pytest.mark.parametrize("guard", ['resource == Tool::"refund"', "context.args has count", 'resource.name like "r*"'])
def test_a_guarded_argument_need_not_be_on_every_tool(guard):
    policy = Policy(ALL + forbid(f"{guard} && context.args.count > 1"))
    policy.check([refund, look])
    assert [policy.decide(KIM, called, {}).verdict for called in (refund, look)] == ["permit", "permit"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_means_the_same_however_it_was_saved(tmp_path, encoding, newline):
    text = f"// Café\n{ALL}"
    (tmp_path / "p").write_text(text, encoding, newline=newline)
    policy = Policy.from_file(tmp_path / "p")
    assert (policy.id, policy.decide(KIM, look, {}).rules) == (Policy(text).id, ("line 2",))


@pytest.mark.parametrize(
    ("data", "words"),
    [(b"", "no rules"), (b"// a", "no rules"), (b"\n// \xe9", "line 2.*UTF-8"), (ALL.encode("utf-16-le"), "UTF-8")],
)
def test_a_file_that_holds_no_policy_is_refused(tmp_path, data, words):
    (tmp_path / "p").write_bytes(data)
    with pytest.raises(PolicyError, match=words):
        Policy.from_file(tmp_path / "p")
