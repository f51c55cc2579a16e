import json
import random
import re
from typing import Literal, TypedDict

import langgraph.graph
import langgraph.types
import pytest

from lockgate import END, START, Command, StateGraph
from lockgate.core.errors import UsageError
from lockgate.graph.drawing import draw


class State(TypedDict):
    x: int


def idle(state):
    raise AssertionError("Drawing ran a node or an edge.")


def build(builder, nodes, edges=(), branches=(), options=None, **compile_options):
    """A graph that starts at its first node, unless a branch starts it. A dict in `nodes` is a subgraph."""
    graph = builder(State)
    nodes = nodes if isinstance(nodes, dict) else dict.fromkeys(nodes)
    for name, inner in nodes.items():
        graph.add_node(name, build(builder, **inner) if inner else idle, **(options or {}).get(name, {}))
    if all(source != START for source, _ in branches):
        graph.add_edge(START, next(iter(nodes)))
    for source, target in edges:
        graph.add_edge(source, target)
    for source, targets in branches:
        graph.add_conditional_edges(source, idle, targets)
    return graph.compile(**compile_options)


def ours(xray=False, **spec):
    return draw(build(StateGraph, **spec).plan, xray)


def assert_same(mine, theirs):
    assert [(id, node.id, node.name, node.metadata) for id, node in mine.nodes.items()] == [
        (id, node.id, node.name, node.metadata) for id, node in theirs.nodes.items()
    ]
    assert [tuple(edge) for edge in mine.edges] == [tuple(edge) for edge in theirs.edges]
    for styled in (True, False):
        lines = [sorted(drawing.draw_mermaid(with_styles=styled).splitlines()) for drawing in (mine, theirs)]
        assert lines[0] == lines[1]
    expected = theirs.to_json()
    for node in expected["nodes"]:
        node.get("data", {}).pop("id", None)  # The path of one of LangGraph's classes.
    assert mine.to_json() == expected


CHAIN = {"nodes": "pq", "edges": ["pq"], "interrupt_before": ["q"]}
LOOP = {"nodes": "pq", "edges": ["qp"], "branches": [("p", ["q", END])]}
FORK = {"nodes": "pq", "branches": [(START, ["p", "q"])]}
NESTED = {"nodes": {"m": None, "inner": CHAIN}, "branches": [("m", {"go": "inner", "stop": END})]}
GRAPHS = {
    "one node": {"nodes": "a"},
    "explicit and implicit ends": {"nodes": "abc", "edges": ["ab", "ac", ("b", END)]},
    "an end beside an edge": {"nodes": "ab", "edges": ["ab", ("a", END)]},
    "agent loop": LOOP,
    "conditional entry": FORK,
    "labels": {"nodes": "abc", "branches": [("a", {"yes": "b", True: "c", "no": END})]},
    "two labels for one target": {"nodes": "ab", "branches": [("a", {"x": "b", "y": "b"})]},
    "a long label": {"nodes": "ab", "branches": [("a", {"word " * 11 + "word": "b"})]},
    "a branch beside an edge": {"nodes": "ab", "edges": ["ab"], "branches": [("a", {"x": "b"})]},
    "no path map": {"nodes": "abc", "edges": ["bc"], "branches": [("a", None)]},
    "a loop with no declared exit": {"nodes": "ab", "edges": ["ba"], "branches": [("a", ["b"])]},
    "a loop of fixed edges": {"nodes": "ab", "edges": ["ab", "ba", ("b", END)]},
    "self loop": {"nodes": "a", "branches": [("a", {"again": "a", "done": END})]},
    "destinations": {"nodes": "abc", "options": {"a": {"destinations": ("b", "c", END)}}},
    "labelled destinations": {"nodes": "abc", "options": {"a": {"destinations": {"b": "go", "c": "c", END: "stop"}}}},
    "join": {"nodes": "abcde", "edges": ["ab", "ac", "cd", (["b", "d"], "e")]},
    "join into the end": {"nodes": "abc", "edges": ["ab", "ac", (["b", "c"], END)]},
    "a join that never fires": {"nodes": "abcd", "edges": ["ab", (["b", "c"], "d")]},
    "deferred": {"nodes": "abcd", "edges": ["ab", "bc", "ad", "cd"], "options": {"d": {"defer": True}}},
    "markers": {
        "nodes": "abc",
        "edges": ["ab", "bc"],
        "options": {"a": {"metadata": {"team": "core", "version": 1.5}}},
        "interrupt_before": ["a", "b"],
        "interrupt_after": ["a", "c"],
    },
    "plain names": {"nodes": ["call model", "größe", "a-b.c", "_private", "endless", "run_tools"]},
}
SUBGRAPHS = {"chain": CHAIN, "loop": LOOP, "fork": FORK, "nested": NESTED, "single": {"nodes": "z"}}


@pytest.mark.parametrize("spec", GRAPHS.values(), ids=GRAPHS)
def test_a_graph_is_drawn_as_langgraph_draws_it(spec):
    assert_same(ours(**spec), build(langgraph.graph.StateGraph, **spec).get_graph())


@pytest.mark.parametrize("xray", [False, True, 1, 2])
@pytest.mark.parametrize("inner", SUBGRAPHS.values(), ids=SUBGRAPHS)
def test_subgraphs_are_opened_as_langgraph_opens_them(inner, xray):
    spec = {
        "nodes": {"a": None, "sub": inner, "other": LOOP},
        "edges": [("sub", "other")],
        "branches": [("a", {"in": "sub", "out": END})],
    }
    assert_same(ours(xray, **spec), build(langgraph.graph.StateGraph, **spec).get_graph(xray=xray))


@pytest.mark.parametrize("seed", range(30))
def test_random_graphs_are_drawn_as_langgraph_draws_them(seed):
    rng = random.Random(seed)
    names = "abcdefg"[: rng.randint(2, 7)]
    edges, branches = [], []
    for at, name in enumerate(names[:-1]):
        later = names[at + 1 :]
        if rng.random() < 0.5:
            edges += [(name, target) for target in {later[0], rng.choice(later)}]
        else:
            targets = dict.fromkeys([later[0], *rng.sample([*names, END], 2)])
            branches.append((name, {rng.choice([target, f"to {target.strip('_')}"]): target for target in targets}))
    spec = {"nodes": names, "edges": edges, "branches": branches, "interrupt_after": rng.sample(names, 1)}
    assert_same(ours(**spec), build(langgraph.graph.StateGraph, **spec).get_graph())


def test_return_annotations_declare_edges():
    def graph(builder, command):
        def route(state) -> Literal["b", "__end__"]: ...
        def jump(state) -> command[Literal["a", "c"]]: ...

        nodes = builder(State).add_node("a", idle).add_node("b", jump).add_node("c", idle)
        return nodes.add_edge(START, "a").add_conditional_edges("a", route).compile()

    theirs = graph(langgraph.graph.StateGraph, langgraph.types.Command)
    assert_same(draw(graph(StateGraph, Command).plan), theirs.get_graph())


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("end", r"\65nd(end)"),
        ("class room", r"\63lass\20room(class room)"),
        ('say "hi"', r"say\20\22hi\22(say #34;hi#34;)"),
        ("f(x)[0]", r"f\28x\29\5b0\5d(f#40;x#41;#91;0#93;)"),
        ("<b>", r"\3cb\3e(#60;b#62;)"),
        ("a-->b", r"a\2d\2d\3eb(a#45;#45;#62;b)"),
        ("__init__", "__init__(#95;#95;init#95;#95;)"),
        ("検索", r"\691c\7d22(検索)"),
        ("a\n```", r"a\a\60\60\60(a#10;#96;#96;#96;)"),
        ("\x1b", r"\1b(#92;u001b)"),
    ],
)
def test_a_name_stays_text(name, line):
    drawing = ours(nodes=[name])
    assert drawing.nodes[name].name == name
    assert f"\t{line}" in drawing.draw_mermaid().splitlines()


def test_labels_metadata_and_subgraph_titles_stay_text():
    spec = {"nodes": {"a": None, "end": CHAIN}, "options": {"a": {"metadata": {"<k>": "(v)"}}}}
    lines = ours(True, **spec, branches=[("a", {"x .-> <i>": "end"})]).draw_mermaid().splitlines()
    assert "\ta(a<hr/><small><em>#60;k#62; = #40;v#41;</em></small>)" in lines
    assert "\ta -. &nbsp;x #46;#45;#62; #60;i#62;&nbsp; .-> \\65nd\\3ap;" in lines
    assert "\tsubgraph \\65nd [end]" in lines


def test_names_that_escape_alike_stay_separate_nodes():
    source = ours(nodes=[" c", "\u020c"], edges=[(" c", "\u020c")]).draw_mermaid()
    assert "\t\\20c --> \\20c_;" in source.splitlines()


def test_subgraphs_of_one_name_stay_separate():
    source = ours(True, nodes={"inner": None, "a": NESTED, "b": NESTED}, edges=[("inner", "a"), "ab"]).draw_mermaid()
    assert re.findall("subgraph (.*)", source) == ["a", "inner_ [inner]", "b", "inner__ [inner]"]


def test_a_notebook_gets_the_source_to_render_itself():
    drawing = ours(**LOOP)
    bundle = json.loads(json.dumps(drawing._repr_mimebundle_(include=None, exclude=None)))
    assert bundle["text/vnd.mermaid"] == drawing.draw_mermaid()
    assert bundle["text/markdown"] == f"```mermaid\n{drawing.draw_mermaid()}```\n"


def test_other_formats_are_refused_with_the_way_to_get_a_picture():
    with pytest.raises(UsageError, match=r"display\(graph.get_graph\(\)\).*mmdc"):
        ours(**LOOP).draw_mermaid_png(output_file_path="graph.png")
    with pytest.raises(UsageError, match="draw_mermaid"):
        ours(**LOOP).draw_ascii()
