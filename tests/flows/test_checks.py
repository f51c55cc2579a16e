from itertools import pairwise

import pytest

from lockgate.flows import Flow, FlowHost, InvalidFlow, check, checks, compile_flow

from support.coding import library
from support.flows import compiled, flow_of, host_of

TEXT, OUT, ASKED = ("text_input", {"text": "x"}), "text_output", ("agent", {"input": "x"})
LOOP = ("loop", {"items": [{"a": 1}]})
WRITER = ("sql", {"database": "db", "writes": True})


def layers(width, depth):
    """Agents, each a tool of all those in the next layer."""
    rows = [[f"a{level}_{n}" for n in range(width)] for level in range(depth)] + [["top"]]
    edges = [f"{a}.tool > {b}.tools" for low, high in pairwise(rows) for a in low for b in high]
    return flow_of(";".join(edges), **{id: "agent" for row in rows for id in row} | {"top": ASKED})


def nested_loops(depth):
    edges = ";".join(f"l{n}.item > l{n + 1}.items" for n in range(depth))
    return flow_of(edges, **{f"l{n}": LOOP for n in range(depth + 1)})


def chain(count, more=""):
    edges = ";".join(f"n{n}.text > n{n + 1}.text" for n in range(count - 1))
    return flow_of(f"{edges}; {more}", **{f"n{n}": "text_input" for n in range(count)})


WRONG = {
    "unknown type": (flow_of(n="agnet"), "n", "no component 'agnet'. Did you mean 'agent'?"),
    "foreign type": (flow_of(n="acme.crm"), "n", "have the operator list its package"),
    "unknown value": (flow_of(n=("agent", {"histroy": 1})), "n", "Did you mean 'history'?"),
    "bad setting": (flow_of(n=("agent", {"history": -1})), "n", "'history' is not valid. Input should be greater"),
    "missing setting": (flow_of(n="schedule"), "n", "'cron' has no value. Give it one."),
    "bad input": (flow_of(n=("text_input", {"text": 5})), "n", "'text' takes text. Correct it."),
    "typed tools": (flow_of(n=("agent", {"tools": ["x"]})), "n", "cannot be typed in. Connect it."),
    "missing input": (flow_of(n=OUT), "n", "'input' has no value. Connect it, or type one in."),
    "missing node": (flow_of("gone.text > n.input", n=OUT), "n", "'gone', which is not there. Remove it"),
    "gone output": (flow_of("t.words > n.input", t=TEXT, n=OUT), "t", "It has text. Move the edge, or remove it."),
    "gone input": (flow_of("t.text > n.txt", t=TEXT, n=TEXT), "n", "Did you mean 'text'? Move the edge"),
    "wrong kind": (flow_of("t.text > n.tools", t=TEXT, n=ASKED), "n", "Connect an output that gives tools."),
    "two models": (flow_of("a.model > n.model; b.model > n.model", a="model", b="model", n=ASKED), "n", "Remove one"),
    "tool and step": (flow_of("t.tool > n.tools; t.text > n.input", t=ASKED, n="agent"), "t", "Use a copy"),
    "one tool name": (
        flow_of("d.tool > n.tools; d_write.tool > m.tools", d=WRITER, d_write="agent", n=ASKED, m=ASKED),
        "d_write",
        "It and d each have a tool called 'd_write'. Give one of them another id.",
    ),
    "own edge": (flow_of("n.text > n.text", n=TEXT), "n", "cycle: n → n. Remove one edge"),
    "cycle": (chain(3, "n2.text > n0.text"), "n0", "cycle: n0 → n1 → n2 → n0."),
    "tool cycle": (flow_of("a.tool > b.tools; b.tool > a.tools", a="agent", b="agent"), "a", "cycle: a → b → a."),
    "fed tool": (flow_of("a.text > t.input; t.tool > a.tools", a=ASKED, t="agent"), "a", "cycle: a → t → a."),
    "loop cycle": (flow_of("l.done > l.items", l="loop"), "l", "cycle: l → l."),
    "two loops": (flow_of("a.item > n.input; b.item > n.input", a=LOOP, b=LOOP, n=OUT), "n", "loops, 'a' and 'b'. Use"),
    "own end": (flow_of("l.item > n.input; l.done > n.input", l=LOOP, n=OUT), "n", "cannot wait for l.done. Remove"),
    "own end, later": (
        flow_of("l.item > n.input; l.done > t.text; t.text > n.input", l=LOOP, t="text_input", n=OUT),
        "l",
        "cycle: l → t → l.",
    ),
    "stray result": (flow_of("t.text > l.result", t=TEXT, l=LOOP), "l", "does not follow from its item. Connect"),
    "deep loops": (nested_loops(6), "l6", "more than 5 loops. Use fewer."),
    "deep tools": (layers(1, 6), "top", "more than 5 levels deep. Flatten them."),
    "unfolding tools": (layers(30, 5), "a2_4", "more than 5,000 uses. Share fewer of them."),
    "unknown limit": (chain(2).but(limits={"step": 1}), None, "Did you mean 'steps'?"),
    "raised limit": (chain(2).but(limits={"cost": 1e6}), None, "the limit cost above 5"),
    "long separator": (flow_of(n=("split_text", {"input": "a", "separator": "-" * 101})), "n", "at most 100"),
    "endless run": (chain(2).but(limits={"seconds": 1e12}), None, "the limit seconds above 6,000"),
    "countless threads": (chain(2).but(limits={"concurrency": 10**6}), None, "the limit concurrency above 64"),
    "empty": (flow_of(n="note"), None, "no node that runs. Add an output"),
}


@pytest.mark.parametrize(("flow", "node", "said"), WRONG.values(), ids=WRONG)
def test_a_problem_names_the_node_and_the_fix_and_stops_a_run(journal, flow, node, said):
    journal.vault.set("db", "sqlite:///shop.db")
    [problem] = check(flow, host=host_of())
    assert (problem.node, problem.is_warning) == (node, False)
    assert said in problem.message
    with pytest.raises(InvalidFlow) as refusal:
        compiled(flow)
    assert refusal.value.problems == (problem,)


def test_unknown_nodes_and_edges_to_ports_that_are_gone_are_kept_and_flagged():
    old = ("placeholder", {"original": "AstraDB", "reason": "It has no counterpart.", "outputs": {"found": "text"}})
    edges = "x.a > out.input; old.found > out.input; t.was > out.gone"
    flow = flow_of(edges, x=("acme.crm", {"deep": {"a": [1]}}), old=old, t=TEXT, out=OUT)
    opened = Flow.from_json(flow.to_json())
    said = [str(problem) for problem in check(opened)]
    assert (opened, [line.partition(":")[0] for line in said]) == (flow, ["x", "t", "out", "old"])
    with pytest.raises(InvalidFlow, match=r"old: It is a placeholder for AstraDB. It has no counterpart. Replace it"):
        compile_flow(opened)


def test_a_loose_node_is_a_warning_and_comes_last():
    flow = flow_of("t.text > out.input", loose="agent", t=TEXT, out=OUT)
    assert [(problem.node, problem.is_warning) for problem in check(flow)] == [("loose", True)]
    assert compile_flow(flow).run().output == "x"
    assert [problem.is_warning for problem in check(flow.but(limits={"x": 1}))] == [False, True]


def test_models_and_secrets_are_checked_for_the_user_who_runs_it(journal):
    flow = flow_of("d.tool > a.tools", d=WRITER, a=ASKED)
    assert [(problem.node, problem.field) for problem in check(flow, host=FlowHost())] == [("d", None), ("a", "model")]
    journal.vault.set("db", "sqlite:///shop.db", user="ann")
    assert check(flow, host=host_of(), user="ann") == []
    with pytest.raises(InvalidFlow, match="lockgate secrets set db") as refusal:
        compiled(flow).run(user="bob")
    assert len(refusal.value.problems) == 1


def test_before_a_run_a_model_is_looked_for_once_and_plain_nodes_not_at_all(journal, monkeypatch):
    app, names = compiled(flow_of(a=ASKED, b=ASKED, c=ASKED, t=TEXT)), []
    monkeypatch.setattr(checks, "find_model", lambda name, *rest: names.append(name))
    app.check_run(journal.user())
    assert (names, app.wiring.needy) == ([""], ["a", "b", "c"])


def test_a_chain_past_pythons_recursion_limit_passes_and_closed_is_one_short_problem():
    assert check(chain(1_100)) == []
    [problem] = check(chain(1_100, "n1099.text > n0.text"))
    assert len(problem.message) < 200


def test_a_diamond_of_agents_within_the_limit_runs():
    assert compiled(layers(2, 4)).run().status == "done"


def test_sub_flows_are_counted_together_before_any_is_checked():
    flow = flow_of(**{f"s{n}": ("sub_flow", {"flow": "a"}) for n in range(500)})
    [problem] = check(flow, host=library({"a": flow_of(n="nothing")}))
    assert (problem.node, "more than 100 uses" in problem.message) == ("s100", True)


def test_a_refusal_lists_only_the_first_problems():
    with pytest.raises(InvalidFlow, match=r"and 280 more$") as refusal:
        compiled(flow_of(**{f"n{n}": "agnet" for n in range(300)}))
    assert len(refusal.value.problems) == 300


def warnings_of(flow):
    return [str(problem) for problem in check(flow, host=host_of()) if problem.is_warning]


def test_a_node_that_needs_both_branches_is_warned_of():
    nodes = {"q": "chat_input", "if": "if_else", "p": ("prompt", {"template": "{a}{b}"})}
    [said] = warnings_of(flow_of("q.message > if.input; if.true > p.a; if.false > p.b", **nodes))
    assert said.startswith("p: It needs both branches of if")
    assert warnings_of(flow_of("q.message > if.input; if.true > p.a; if.false > p.a; q.message > p.b", **nodes)) == []


def test_an_import_that_the_sandbox_lacks_is_warned_of():
    code = "import json, requests\nfrom os.path import join\n1"
    [said] = warnings_of(flow_of("py.text > out.input", py=("python", {"code": code}), out="chat_output"))
    assert said.startswith("py: Its code imports os, requests, but")


def test_a_typed_address_that_is_not_public_is_warned_of():
    [said] = warnings_of(flow_of("u.text > out.input", u=("url", {"url": "http://127.0.0.1:81/"}), out="chat_output"))
    assert "127.0.0.1 is not on the public internet. An operator" in said


def test_a_file_node_warns_of_the_missing_extra(monkeypatch):
    monkeypatch.setattr("lockgate.flows.components.files.find_spec", lambda name: None)
    [said] = warnings_of(flow_of("q.message > f.message", q="chat_input", f="file"))
    assert "lockgate[knowledge]" in said


def test_each_wrong_name_on_a_node_is_reported():
    flow = flow_of("q.message > m.input", q="chat_input", m=("model", {"temprature": 1, "system_prompt": "Hi"}))
    assert [problem.field for problem in check(flow, host=host_of())] == ["temprature", "system_prompt"]
