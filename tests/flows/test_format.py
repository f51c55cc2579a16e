import pytest

from lockgate.flows import Edge, Flow, Group, InvalidFlow, Node
from lockgate.flows.format import MAX_EDGES, MAX_NODES

FLOW = Flow(
    name="Thé",
    limits={"steps": 5},
    nodes=[
        Node(id="q", type="chat_input", at=(1, 2.5), group="g"),
        Node(id="p", type="acme.unknown", values={"text": "a\nb", "rows": [{"n": 1}, [2, None]], "none": {}}),
    ],
    edges=[Edge("q.message", "p.first name.x")],
    groups=[Group(id="g", title="Start")],
)


def data(**changes):
    return FLOW.to_data() | changes


def test_a_flow_saves_and_opens_whole(tmp_path):
    FLOW.save(path := tmp_path / "flow.json")
    assert Flow.load(path) == FLOW
    assert path.read_text(encoding="utf-8").startswith('{\n  "lockgate_flow": 1,\n  "name": "Thé",\n')


def test_an_edge_or_a_position_is_one_line_and_defaults_are_not_written():
    lines = [line.strip() for line in FLOW.to_json().splitlines()]
    assert {'{"from": "q.message", "to": "p.first name.x"}', '"at": [1, 2.5],'} <= {*lines}
    assert not [line for line in lines if "description" in line or "size" in line]


def test_a_ports_name_is_all_that_follows_the_first_dot():
    [edge] = FLOW.edges
    assert (edge.source, edge.output, edge.target, edge.input) == ("q", "message", "p", "first name.x")


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (data(lockgate_flow=2, nodes="of a new kind"), "later version of Lockgate.*Upgrade"),
        (data(lockgate_flow=True), "no valid format version"),
        (data(lockgate_flow="1"), "no valid format version"),
        ({"data": {"nodes": []}}, "looks like a Langflow export"),
        ([{"data": {"nodes": []}}], "looks like a Langflow export"),
        ([], "is not a flow"),
        (data(name=""), "name: "),
        (data(name="a\nb"), "A name is one line"),
        (data(grants=[]), "grants is not a field"),
        (data(nodes=[{"id": "a", "type": "x", "value": {}}]), "'value' of node 'a' is not a field.*values"),
        (data(nodes=[{"id": "a b", "type": "x"}]), "An id is up to 48"),
        (data(nodes=[{"id": "a\n", "type": "x"}]), "An id is up to 48"),
        (data(nodes=[{"id": "a", "type": "x"}] * 2), "2 nodes have the id 'a'"),
        (data(nodes=[3]), "nodes.0: "),
        (data(edges=[{"from": "q", "to": "p.x"}]), "'from' of edge 1: Write a node's id and one of its outputs"),
        (data(edges=[{"from": "q.a"}]), "'to' of edge 1: "),
        (data(edges=[{"from": "q.a", "to": "p.x", "self": 1}]), "'self' of edge 1 is not a field"),
        (data(edges=[{"start": "q.a", "end": "p.x"}]), 'each edge as "from" and "to"'),
        (data(limits={"cost": True}), "limits.cost: Write a number"),
        (data(nodes=[{"id": "a", "type": "x", "at": ["1", 2]}]), "'at' of node 'a': Write a number"),
        (data(limits={"steps": []}), "limits.steps"),
        (data(groups=[{"id": "g", "group": "h"}, {"id": "h", "group": "g"}]), "The group 'g' is inside itself"),
        (data(nodes=[{}] * (MAX_NODES + 1)), "5,001 nodes, over the limit"),
        (data(edges=[{}] * (MAX_EDGES + 1)), "20,001 edges, over the limit"),
    ],
)
def test_a_refusal_names_the_file_and_the_fault(given, words):
    with pytest.raises(InvalidFlow, match=rf"^f\.json .*{words}"):
        Flow.from_data(given, name="f.json")


def test_a_changed_copy_is_checked():
    assert FLOW.but(name="Other").nodes == FLOW.nodes
    assert FLOW.edges[0].but(end="p.y") == Edge("q.message", "p.y")
    with pytest.raises(ValueError, match="2 nodes have the id"):
        FLOW.but(nodes=FLOW.nodes * 2)


def test_a_wrong_id_gets_a_guess():
    with pytest.raises(InvalidFlow, match=r"no node 'zzz'\. It has q, p\."):
        FLOW.node("zzz")
