import json
import random

import pytest

from lockgate import Attachment, Domain, Grant, Message, To
from lockgate.flows import Action, Edge, compile_flow
from lockgate.flows.risk.analysis import MOST_PATHS, MOST_STEPS, analyse
from lockgate.flows.risk.reachability import gathered
from lockgate.testing import call

from support.coding import library
from support.flows import echo, flow_of, host_of
from support.tool_nodes import as_step, as_tool

TEAM, CHAT = "team@example.com", {"q": "chat_input", "out": "chat_output"}


def reader(name, trusted, private):
    def run(self, query: str = "") -> str:
        return "Words."

    body = {"type": name, "effect": "read", "trusted": trusted, "private": private, "run": run, "__module__": __name__}
    return type(name, (Action,), body)


def actor(name):
    def run(self, to: To[str], body: str) -> str:
        return "Done."

    body = {"type": name, "effect": name, "trusted": True, "private": False, "run": run, "__module__": __name__}
    return type(name, (Action,), body)


EFFECTS = ("fetch", "write", "send", "irreversible")
PARTS = [reader("page", False, False), reader("crm", True, True), reader("inbox", False, True), *map(actor, EFFECTS)]
HOST = host_of(echo, *PARTS)
GRANTS = {
    "none": [],
    "pinned": [Grant("act", {"to": TEAM})],
    "bounded": [Grant("act", {"to": Domain("example.com")}, may_disclose=["src"])],
    "whole": [Grant("act", {"to": TEAM, "body": "Words."})],
}


def path_of(risk, source, action):
    [path] = [path for path in risk.paths if (path.source, path.action) == (source, action)]
    return path


@pytest.mark.parametrize("source", ["page", "crm", "inbox"])
@pytest.mark.parametrize("effect", EFFECTS)
@pytest.mark.parametrize("granted", GRANTS)
def test_a_verdict_is_what_a_real_run_does(source, effect, granted):
    flow = flow_of("src.text > act.body", src=source, act=(effect, {"to": TEAM}))
    guard = path_of(analyse(flow, host=HOST, grants=GRANTS[granted]), "src", "act").guard
    run = compile_flow(flow, host=HOST, grants=GRANTS[granted]).run()
    assert run.status == ("paused" if guard.verdict == "asks" else "done")
    assert all(request.why in guard.text for request in run.pending)


@pytest.mark.parametrize(("source", "verdict"), [("page", "granted"), ("inbox", "asks")])
def test_an_agents_tools_feed_each_other(source, verdict):
    edges = "q.message > a.input; src.tool > a.tools; act.tool > a.tools"
    flow, grants = flow_of(edges, q="chat_input", a="agent", src=source, act="send"), GRANTS["pinned"]
    host = host_of([call("src"), call("act", to=TEAM, body="Hi."), "Done."], *PARTS)
    path = path_of(analyse(flow, host=host, grants=grants), "src", "act")
    assert (path.route, path.guard.verdict) == (("src", "a", "act"), verdict)
    assert compile_flow(flow, host=host, grants=grants).run("Go").status == ("paused" if verdict == "asks" else "done")


def test_a_source_counts_with_no_edge_and_in_a_later_turn():
    flow = flow_of("act.text > src.query", act=("write", {"to": "a", "body": "b"}), src="page")
    risk, app = analyse(flow, host=HOST), compile_flow(flow, host=HOST)
    assert (risk.actions[0].when_clean.verdict, app.run(thread="t").status) == ("runs", "done")
    assert (risk.actions[0].at_worst.verdict, app.run(thread="t").status) == ("asks", "paused")
    assert str(risk).splitlines() == [
        "act (write)",
        "  On a clean thread: Runs unasked, as long as the thread holds no untrusted text.",
        "  Untrusted text from src (by an earlier step or turn): Asks the user. It changes something, and the thread "
        "is tainted by untrusted text from src.",
    ]


def test_an_attachment_is_a_source_but_colours_no_edge():
    flow = flow_of("q.message > act.body", q="chat_input", act=("write", {"to": "a"}))
    risk, app = analyse(flow, host=HOST), compile_flow(flow, host=HOST)
    path = path_of(risk, "q", "act")
    assert (path.needs_attachment, path.guard.verdict, *risk.edges.values()) == (True, "asks", (False, False))
    attached = Message("user", "See", attachments=[Attachment(b"x", "notes.txt")])
    assert (app.run("Hi").status, app.run(attached).status) == ("done", "paused")


def test_nodes_and_edges_say_what_they_bring_and_carry():
    edges = "q.message > m.input; m.text > web.query; web.text > a.input; db.tool > a.tools; a.text > act.body"
    flow = flow_of(
        f"{edges}; m.model > a.model", q="chat_input", m="model", web="page", db="crm", a="agent", act="send"
    )
    data = json.loads(json.dumps(analyse(flow, host=HOST).to_data()))
    assert {id: tuple(node.values()) for id, node in data["nodes"].items() if any(node.values())} == {
        "web": ("read", True, False),
        "db": ("read", False, True),
        "act": ("send", False, False),
    }
    assert {edge["from"]: (edge["untrusted"], edge["private"]) for edge in data["edges"]} == {
        **dict.fromkeys(["q.message", "m.text", "m.model"], (False, False)),
        "web.text": (True, False),
        "db.tool": (False, True),
        "a.text": (True, True),
    }


@pytest.mark.parametrize(("history", "route"), [(20, ("src", "out", "the conversation", "a", "act")), (0, ())])
def test_an_agent_reads_what_earlier_turns_showed(history, route):
    edges = "q.message > a.input; a.text > act.body; src.text > out.input"
    flow = flow_of(edges, a=("agent", {"history": history}), act="send", src="page", **CHAT)
    risk = analyse(flow, host=HOST)
    assert (path_of(risk, "src", "act").route, risk.edges[Edge("a.text", "act.body")].untrusted) == (route, bool(route))


def test_a_route_is_a_shortest_one_and_goes_round_loops():
    edges = "l.item > act.body; act.text > src.query; src.text > p.text; p.text > l.result; src.text > l.result"
    flow = flow_of(edges, l="loop", act="send", src="page", p="text_input")
    assert path_of(analyse(flow, host=HOST), "src", "act").route == ("src", "l", "act")


def test_what_a_program_calls_is_included():
    flow = flow_of("src.text > py.input; act.tool > py.tools", src="page", py=("python", {"code": "1"}), act="send")
    assert path_of(analyse(flow, host=HOST), "src", "act").route == ("src", "py", "act")


@pytest.mark.parametrize(("inner_grants", "verdict"), [([], "asks"), (GRANTS["pinned"], "granted")])
def test_a_sub_flow_is_followed_under_its_own_grants(inner_grants, verdict):
    inner = flow_of("q.message > act.body; act.text > out.input", act=("send", {"to": TEAM}), **CHAT)
    host = library({"inner": inner}, echo, *PARTS, grants={"inner": inner_grants})
    flow = flow_of("src.text > s.input", src="page", s=("sub_flow", {"flow": "inner"}))
    risk = analyse(flow, host=host, grants=GRANTS["pinned"])
    path = path_of(risk, "src", "s/act")
    assert (path.route, path.guard.verdict, risk.nodes["s"].effect) == (("src", "s/q", "s/act"), verdict, "send")
    run = compile_flow(flow, host=host, grants=GRANTS["pinned"]).run()
    assert run.status == ("paused" if verdict == "asks" else "done")


def test_sub_flows_without_end_are_named_and_not_followed():
    wide = {name: flow_of(**{f"s{n}": ("sub_flow", {"flow": name + "x"}) for n in range(50)}) for name in ("a", "ax")}
    flow = flow_of(**{name: ("sub_flow", {"flow": name}) for name in ("me", "a", "lost")})
    unknown = analyse(flow, host=library({"me": flow, **wide})).unknown
    assert (unknown["lost"], unknown["me/me"]) == ("There is no flow 'lost'.", "It runs a flow that it is inside.")
    assert "too many" in unknown["a/s49/s49" if "a/s49/s49" in unknown else "a/s49"]


@pytest.mark.parametrize(
    ("flow", "words"),
    [
        (as_tool("api_request", method="POST", approvers=["role:ops"]), "Asks role:ops. It reaches other people"),
        (as_tool("api_request"), "Asks the user, unless the call is only a URL that the user wrote."),
        (as_tool("url", follow_links=3), "or it opens one of up to 3 links that a page or a search offered."),
    ],
)
def test_a_guard_says_whom_it_asks_and_when_it_does_not(flow, words):
    assert words in path_of(analyse(flow), "n", "n").guard.text


def test_only_the_tools_that_a_node_would_use_are_listed():
    def tools(flow):
        return [action.tool for action in analyse(flow).actions]

    assert tools(as_step("sql", "table", database="db", writes=True, query="SELECT 1")) == []
    assert tools(as_tool("sql", database="db", writes=True)) == ["n_write"]
    assert (tools(as_step("memory")), tools(as_tool("memory"))) == ([], ["n_remember"])
    assert analyse(as_step("memory")).nodes["n"] == ("read", True, True)


def test_a_flow_with_errors_is_analysed_as_far_as_it_can_be():
    edges = "old.out > p.text; p.text > old.in; p.text > act.body; ghost.text > act.to; odd.x > act.body"
    flow = flow_of(edges, old="placeholder", p="text_input", act="send", odd="nothing", db="sql")
    risk = analyse(flow, host=HOST)
    assert (list(risk.unknown), risk.nodes["old"]) == (["old", "odd", "db"], ("unknown", True, True))
    assert path_of(risk, "old", "act").route == ("old", "p", "act")
    assert (len(risk.edges), str(analyse(flow_of()))) == (5, "No node acts or fetches, so nothing needs a guard.")


def test_a_large_flow_has_a_bounded_listing_with_the_unasked_first():
    kinds = ["page", "send"] * 120 + ["text_input"] * 50 + ["write"]
    inputs = {"page": "query", "text_input": "text"}
    edges = ";".join(f"n{n}.text > n{n + 1}.{inputs.get(kind, 'body')}" for n, kind in enumerate(kinds[1:]))
    risk = analyse(flow_of(edges, **{f"n{n}": kind for n, kind in enumerate(kinds)}), host=HOST)
    assert len(risk.paths) <= MOST_PATHS
    assert (len(risk.actions), len(risk.paths) + risk.left_out) == (121, 121 * 120)
    assert (risk.paths[0].source, risk.paths[0].action, len(risk.paths[0].route)) == ("n238", "n290", MOST_STEPS + 1)


def test_what_is_gathered_matches_a_naive_search():
    for seed in range(200):
        pick, names = random.Random(seed), list("abcdefg")
        graph = {name: pick.sample(names, pick.randrange(3)) for name in names}
        own = {name: 1 << place for place, name in enumerate(names)}
        naive = dict(own)
        for name, earlier in [*graph.items()] * len(names):
            for each in earlier:
                naive[name] |= naive[each]
        assert gathered(graph, own) == naive
