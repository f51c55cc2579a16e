"""The effect table, as a function and as an agent meets it."""

from itertools import product

import pytest
from agent.office import INBOX, approve_all, asked, scripted

from lockgate import LockgateWarning, ToolNode, User, tool
from lockgate.core.labels import Labels
from lockgate.gate.decision import Case, judge
from lockgate.testing import call

LINK = "https://example.com/a?b=1"

TABLE = {
    "read": {"clean": "runs", "tainted": "runs"},
    "fetch": {"clean": "runs", "tainted": "the user's URL"},
    "write": {"clean": "runs", "tainted": "asks"},
    "send": {"clean": "asks", "tainted": "asks"},
    "irreversible": {"clean": "asks", "tainted": "asks"},
    None: {"clean": "asks", "tainted": "asks"},
}


def decide(effect, args, labels, links):
    return judge(Case(User("ada"), tool(print, effect=effect), args, labels, links))


def reference_asks(effect, args, tainted, links):
    cell = TABLE[effect]["tainted" if tainted else "clean"]
    if cell == "the user's URL":
        return not any(list(args.values()) == [link] for link in links)
    return cell == "asks"


def test_the_decision_agrees_with_a_naive_reading_of_the_table():
    values = [LINK, LINK + "&c=2", LINK[:-1], LINK.upper(), f" {LINK}", [LINK], {"url": LINK}, "", None, 1]
    arguments = [{}, *({"a": a} for a in values), *({"a": a, "b": b} for a, b in product(values, values))]
    sources = [(), ("inbox",), ("inbox", "web")]
    for effect, args, tainted, private, links in product(TABLE, arguments, sources, sources, [set(), {LINK}]):
        decision = decide(effect, args, Labels(tainted, private), links)
        assert decision.asks == reference_asks(effect, args, tainted, links), (effect, args, tainted, links)
        assert bool(decision.why) == decision.asks


@pytest.mark.parametrize("tainted", [False, True], ids=["clean", "tainted"])
@pytest.mark.parametrize(("effect", "url"), [*((effect, LINK) for effect in TABLE), ("fetch", LINK + "&data=x")])
def test_an_agent_meets_each_cell(drive, office, effect, tainted, url):
    ran = []

    @tool(effect=effect)
    def act(url: str) -> None:
        ran.append(url)

    agent = drive(office.agent(*[INBOX] * tainted, call("act", url=url), "Done.", tools=[act]))
    run = agent.run(f"See {LINK}.")
    if reference_asks(effect, {"url": url}, tainted, [LINK]):
        assert (run.status, asked(run), ran) == ("paused", [("approval", "act")], [])
        run = agent.resume(run.thread, approve_all(run))
    assert (run.status, ran) == ("done", [url])


def test_the_reason_names_the_risk_and_each_source():
    assert decide("write", {}, Labels(("inbox", "web")), ()).why == (
        "It changes something, and the thread is tainted by untrusted text from inbox, web."
    )


def test_a_plain_function_is_undeclared_and_asks(drive):
    def wipe() -> None:
        raise AssertionError("It was not approved.")

    with pytest.warns(LockgateWarning, match="wipe declares no effect"):
        agent = scripted(call("wipe"), tools=[wipe])
    (request,) = drive(agent).run("Go").pending
    assert (request.effect, request.why) == ("undeclared", "Its effect is undeclared, so it counts as irreversible.")


def test_the_warning_points_at_the_line_that_passed_the_function():
    def wipe() -> None: ...

    with pytest.warns(LockgateWarning) as caught:
        ToolNode([wipe])
    assert caught[0].filename == __file__
