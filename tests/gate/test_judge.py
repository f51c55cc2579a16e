"""Grants, and the whole decision against a reference that shares no code with it."""

import random
from collections import Counter
from copy import deepcopy
from decimal import Decimal

import msgpack
import pytest

from lockgate import To, Tool, User, tool
from lockgate.core.errors import UsageError
from lockgate.core.labels import Labels
from lockgate.gate.constraints import Anything, AtMost, Domain, Host, MaxItems, OneOf
from lockgate.gate.decision import Case, judge
from lockgate.gate.grants import Grant
from lockgate.gate.policy import Policy
from lockgate.gate.traits import Traits

KIM = User("kim")
MINE, OTHER = "https://example.com/mine", "https://evil.test/x"
TAINTED = Labels(("inbox",), ("inbox",))


def act(to: To[str] = "desk@example.com", body: str = "", amount: Decimal = Decimal(99)) -> None: ...


def undirected(to: str = "desk@example.com", body: str = "", amount: Decimal = Decimal(99)) -> None: ...


EFFECTS = ["read", "fetch", "write", "send", "irreversible", None]
TOOLS = [tool(fn, effect=effect) for fn in (act, undirected) for effect in EFFECTS]
TOOLS += [Tool(act, effect=effect, traits=Traits(always_asks="It must.")) for effect in ("read", "fetch", "write")]
LINK = Grant("link")
SEND = tool(act, effect="send")
DEFAULTS = {"to": "desk@example.com", "body": "", "amount": "99"}
VALUES = {"to": ["a@example.com", "b@evil.test"], "body": ["Hi", MINE, f"See {OTHER}"], "amount": ["5", "50.01", "-1"]}
# By argument: a pin, its kind, and the values that satisfy it.
PINS = {
    "to": [
        ("a@example.com", "exact", ["a@example.com"]),
        (Domain("example.com"), "bound", ["a@example.com", "desk@example.com"]),
        (Anything(), "any", [*VALUES["to"], "desk@example.com"]),
    ],
    "body": [(OneOf("Hi", ""), "exact", ["Hi", ""]), (Anything(), "any", [*VALUES["body"], ""])],
    "amount": [(AtMost(50), "exact", ["5"]), (AtMost(100), "exact", ["5", "50.01", "99"])],
}
# A condition in Cedar, and the same in Python.
TESTS = [
    ("true", lambda c: True),
    ('principal in Role::"staff"', lambda c: "staff" in c.user.roles),
    ('principal.tenant == "acme" && !context.private', lambda c: c.user.tenant == "acme" and not c.labels.private),
    ('action == Action::"irreversible"', lambda c: c.tool.effect in ("irreversible", None)),
    ('resource == Tool::"act" || context.tainted', lambda c: c.tool.name == "act" or bool(c.labels.tainted)),
    ('context.args.amount.lessThan(decimal("50.0"))', lambda c: Decimal(c.args.get("amount", 99)) < 50),
    ('context.agent == "helper" && context.args.gone == 1', lambda c: c.agent == "helper" and c.args["gone"]),
]
KINDS = {"forbid": "forbid", "permit": "permit"} | {k: f'@decision("{k}") permit' for k in ("ask", "unasked")}


def random_policy(rng):
    rules = [(rng.choice([*KINDS, "unasked"]), *rng.choice(TESTS)) for _ in range(rng.randint(1, 2))]
    rules += [("permit", *TESTS[0])] * (rng.random() < 0.8)
    text = "".join(f"{KINDS[kind]}(principal, action, resource) when {{ {cedar} }};\n" for kind, cedar, _ in rules)
    return Policy(text), rules


def random_grant(rng):
    pins = {name: rng.choice(options) for name, options in PINS.items() if rng.random() < 0.6}
    name, disclose = rng.choice(["act", "undirected"]), rng.choice([[], ["inbox"]])
    return Grant(name, {key: pin[0] for key, pin in pins.items()}, may_disclose=disclose), (name, pins, disclose)


def naive_ruling(rules, case):
    try:
        matched = [kind for kind, _, holds in rules if holds(case)]
    except KeyError:
        return "forbid"
    return next((kind for kind in ("forbid", "ask", "unasked", "permit") if kind in matched), "forbid")


def naive_covers(grant, case):
    name, pins, disclose = grant
    if name != case.tool.name or any((DEFAULTS | case.args)[key] not in pin[2] for key, pin in pins.items()):
        return False
    kinds = {key: pins[key][1] if key in pins else "open" for key in case.args}
    if set(kinds.values()) <= {"exact", "any"}:
        return True
    no_link = kinds.get("body") != "open" or OTHER not in case.args["body"]
    directed = name == "act" and kinds.get("to", "exact") in ("exact", "bound")
    outward = no_link and directed and set(case.labels.private) <= set(disclose)
    return {"write": no_link, "send": outward, "fetch": outward}.get(case.tool.effect, False)


def naive(case, policies, levels):
    verdict = naive_by_rules(case, policies, levels)
    return "ask" if verdict != "deny" and case.tool.traits.always_asks and not case.is_undoing else verdict


def naive_by_rules(case, policies, levels):
    said = [naive_ruling(rules, case) for rules in policies if rules]
    if "forbid" in said:
        return "deny"
    if "ask" in said:
        return "ask"
    if policies and policies[0] and set(said) == {"unasked"}:
        return "run"
    if case.tool.effect == "read" or (case.tool.effect in ("fetch", "write") and not case.labels.tainted):
        return "run"
    if case.tool.effect == "fetch" and list(case.args.values()) == [MINE]:
        return "run"
    if case.tool.effect == "fetch" and case.link and not case.labels.private:
        return "followed"
    return "granted" if all(any(naive_covers(grant, case) for grant in level) for level in levels) else "ask"


def test_the_decision_agrees_with_a_naive_reference():
    rng, seen = random.Random(4), Counter()
    all_policies = [random_policy(rng) for _ in range(40)] + [(None, None)] * 15
    all_grants = [random_grant(rng) for _ in range(200)]
    for _ in range(6000):
        policies = rng.sample(all_policies, rng.randint(0, 3))
        levels = [rng.sample(all_grants, rng.randint(0, 6)) for _ in range(rng.choice([1, 1, 2, 3]))]
        grants, *narrowing = [[grant for grant, _ in level] for level in levels]
        user = User("kim", rng.choice([[], ["staff"]]), rng.choice(["acme", "other"]))
        args = {name: rng.choice(values) for name, values in VALUES.items() if rng.random() < 0.7}
        labels = Labels(rng.choice([(), ("web",)]), rng.choice([(), ("inbox",), ("inbox", "files")]))
        chain, agent = [policy for policy, _ in policies], rng.choice(["main", "helper"])
        link, is_undoing = rng.choice([None, LINK]), rng.random() < 0.2
        case = Case(user, rng.choice(TOOLS), args, labels, {MINE}, grants, narrowing, chain, agent, link, is_undoing)
        expected = naive(case, [rules for _, rules in policies], [[plain for _, plain in level] for level in levels])
        decision = judge(case)
        assert {None: decision.verdict, LINK: "followed"}.get(decision.grant, "granted") == expected, case
        assert bool(decision.why) == (decision.verdict != "run")
        if any(policy and policy.hides(user, case.tool) for policy in chain):
            assert expected == "deny"
            seen["hidden"] += 1
        seen[expected] += 1
    assert min(seen[kind] for kind in ("run", "ask", "deny", "granted", "hidden")) > 100
    assert seen["followed"] > 20


@pytest.mark.parametrize(
    ("pins", "args", "why"),
    [
        ({"amount": AtMost(50)}, {"amount": "51"}, "amount must be a number from 0 to 50"),
        ({"amount": AtMost(50)}, {}, "amount is left out, and must be a number from 0 to 50"),
        ({"to": Anything()}, {"to": "a@b.com", "body": "Hi"}, "it does not bound the destination to"),
        ({"to": "a@b.com"}, {"to": "a@b.com", "body": "Hi"}, "body could disclose private data from inbox"),
    ],
)
def test_a_grant_that_nearly_fits_says_why_it_does_not(pins, args, why):
    decision = judge(Case(KIM, SEND, args, TAINTED, (), [Grant(SEND, pins)]))
    assert decision.why.endswith(f"Its grant does not apply: {why}.")


@pytest.mark.parametrize(
    ("pin", "is_covered"),
    [
        *[(pin, False) for pin in ("a", OneOf("a", "b"), AtMost(5), OneOf("a") & Anything(), OneOf("a") & MaxItems(2))],
        *[(pin, True) for pin in ([], Anything(), OneOf("a") | OneOf([[]]), Anything() & MaxItems(2))],
    ],
)
def test_an_empty_list_fits_only_a_pin_that_names_it(pin, is_covered):
    @tool(effect="irreversible")
    def purge(ids: To[list[str]] = []): ...  # noqa: B006

    for args in ({"ids": []}, {}):
        assert (not Grant(purge, {"ids": pin}).objection(purge, args, TAINTED, ())) is is_covered


def test_an_empty_list_fits_the_pin_of_an_address_but_no_other_at_any_depth():
    @tool(effect="send")
    def tell(to: To[list[str]], groups: list[list[str]]): ...

    grant = Grant(tell, {"to": "ops@example.com", "groups": OneOf("a", "b")})
    assert not grant.objection(tell, {"to": [], "groups": [["a"]]}, TAINTED, ())
    assert grant.objection(tell, {"to": [], "groups": [["a"], []]}, TAINTED, ()).startswith("groups must be")


def test_a_source_that_seems_misspelt_is_pointed_out():
    grant = Grant(SEND, {"to": "a@b.com"}, may_disclose=["inbx", "files"])
    why = grant.objection(SEND, {"to": "a@b.com", "body": "Hi"}, TAINTED, ())
    assert why.endswith("private data from inbox (may_disclose names 'inbx', which may be misspelt)")


def test_open_text_may_hold_only_the_users_links():
    plain = ["See report.txt, and/or 1.5/2.", f"({MINE})."]
    linked = [f"{MINE}?d=1", "www.evil.test", "[a](//evil.test)", "evil.test/x", "ftp://evil", "mailto:a@evil.test"]
    grant = Grant(SEND, may_disclose="inbox")
    assert [text for text in plain + linked if not grant.objection(SEND, {"body": text}, TAINTED, {MINE})] == plain


def test_a_host_bounds_a_fetch_and_leaves_its_path_open():
    fetch, grant, public = tool(act, effect="fetch"), Grant("act", {"to": Host("example.com")}), Labels(("web",))
    assert grant.objection(fetch, {"to": "https://example.com/a/b.html?q=1"}, public, ()) == ""
    assert "private data" in grant.objection(fetch, {"to": "https://example.com/a"}, TAINTED, ())
    assert "link" in grant.objection(fetch, {"to": "https://example.com/go?u=https%3A%2F%2Fevil.test"}, public, ())


def test_a_sub_agents_policy_cannot_replace_the_approvers():
    def naming(who):
        return Policy(f'@approvers("{who}") permit(principal, action, resource);')

    def approvers(called, *policies):
        return judge(Case(KIM, called, {}, TAINTED, (), policies=policies)).approvers

    assert approvers(SEND, naming("role:a"), naming("role:b")) == ("role:a",)
    assert approvers(SEND, None, naming("role:b")) == ("role:b",)
    assert approvers(tool(act, effect="send", approvers="role:own"), None, naming("role:b")) == ()


def test_a_grant_is_a_value_that_survives_storage():
    grant = Grant(SEND, {"to": Domain("example.com"), "amount": Decimal("9.5")}, times=None, may_disclose=[SEND, "b"])
    stored = Grant.from_data(msgpack.unpackb(msgpack.packb(grant.to_data())))
    assert {stored, deepcopy(grant)} == {grant}
    assert len({Grant("a").id, Grant("a", times=2).id, Grant("a", {"b": 1}).id, Grant("a", {"b": True}).id}) == 4


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Grant(act), "by a @tool"),
        (lambda: Grant("act", ["to"]), "dict by argument"),
        (lambda: Grant("act", times=0), "above 0"),
        (lambda: Grant("act", {"to": Anything}), r"Anything\(\)"),
        (lambda: Grant("act", {"amont": 1}).check(SEND), "Did you mean 'amount'"),
        (lambda: Grant.from_data({"tool": "act"}), "to_data"),
        (lambda: Grant.from_data(Grant("act").to_data() | {"pins": {"to": ["_Pair", *[["Anything"]] * 2]}}), "to_data"),
        (lambda: tool(act, approvers="role: support"), "role:NAME"),
    ],
)
def test_a_grant_that_cannot_work_is_refused(make, words):
    with pytest.raises(UsageError, match=words):
        make()
