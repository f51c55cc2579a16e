"""Where nodes go on the canvas."""

import itertools
import random

from hypothesis import given
from hypothesis import strategies as st

from lockgate.flows import Node
from lockgate.flows.layout import SIZE, laid_out

from support.flows import flow_of
from support.properties import fuzzed


def places(flow):
    return {node.id: node.at for node in flow.nodes}


def overlapping(flow):
    def meet(a, b):
        return all(a.at[i] < b.at[i] + (b.size or SIZE)[i] and b.at[i] < a.at[i] + (a.size or SIZE)[i] for i in (0, 1))

    return [(a.id, b.id) for a, b in itertools.combinations(flow.nodes, 2) if meet(a, b)]


def linked(edges, **types):
    ids = dict.fromkeys(end.strip().partition(".")[0] for end in edges.replace(">", ";").split(";"))
    return flow_of(edges, **dict.fromkeys(ids, "prompt") | types)


def test_a_chain_is_a_row_and_a_tool_stands_just_before_its_agent():
    at = places(laid_out(linked("a.o > b.i; b.o > c.i; tool.o > c.tools", about="note")))
    assert at == {"a": (0, 0), "b": (360, 0), "c": (720, 120), "tool": (360, 240), "about": (0, -240)}


def test_the_edge_that_closes_a_loop_does_not_count():
    at = places(laid_out(linked("body.o > each.result; rows.o > each.items; each.item > body.i", each="loop")))
    assert sorted(at, key=at.get) == ["rows", "each", "body"]


def test_new_nodes_go_beside_their_neighbours_and_no_other_moves():
    flow = linked("a.o > b.i; a.o > new.i; tool.o > b.tools")
    flow = flow.but(nodes=[n.but(at={"a": (1000, 500), "b": (1360, 500)}.get(n.id)) for n in flow.nodes])
    assert places(laid_out(flow)) == {"a": (1000, 500), "b": (1360, 500), "new": (1360, 740), "tool": (1000, 740)}
    assert places(laid_out(flow, afresh=True))["a"] == (0, 0)


def test_a_new_node_goes_up_if_that_is_nearer():
    flow = linked("a.o > b.i; tool.o > b.tools")
    flow = flow.but(nodes=[n.but(at={"a": (0, 100), "b": (360, 0)}.get(n.id)) for n in flow.nodes])
    assert places(laid_out(flow))["tool"] == (0, -140)


@fuzzed(30)
@given(st.integers())
def test_no_two_nodes_overlap_whatever_the_edges_and_sizes(seed):
    dice, ids = random.Random(seed), [f"n{n}" for n in range(14)]
    edges = ";".join(f"{dice.choice(ids)}.o > {dice.choice([*ids, 'gone'])}.i" for _ in range(16))
    nodes = [Node(id=id, type="prompt", size=dice.choice([None, None, (500, 330)])) for id in ids]
    nodes[:3] = [node.but(at=dice.choice([None, (333 * n, 400 * n - 70)])) for n, node in enumerate(nodes[:3])]
    assert overlapping(laid_out(flow_of(edges).but(nodes=nodes))) == []


def test_absurd_positions_do_not_break_it():
    flow = linked("a.o > b.i", about="note")
    flow = flow.but(nodes=[flow.nodes[0].but(at=(1.7e308, -1.7e308), size=(1.7e308, 10**400)), *flow.nodes[1:]])
    assert all(places(laid_out(flow)).values())
