"""Whatever a flow's file holds, all that is done with it gives the right value or a clear error."""

import json
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from lockgate.flows import Catalog, Flow, InvalidFlow, analyse, check, compile_flow, to_python, without_secrets
from lockgate.flows.describing import describe, describe_node
from lockgate.flows.diffs import diff
from lockgate.flows.layout import laid_out
from lockgate.flows.templates import templates

from support.damage import JUNK, damage, one_of
from support.flows import host_of
from support.properties import fuzzed

TEMPLATES = [*templates().values()]
KNOWN = [node for flow in TEMPLATES for node in flow.nodes]
COMPONENTS = {each["type"]: each for each in describe(Catalog.installed())}


def names(node, *sides):
    return [field["name"] for side in sides for field in COMPONENTS[node["type"]][side]] or ["input"]


@st.composite
def files(draw):
    """A template's bytes in some encoding, with a stretch replaced."""
    raw = one_of(draw, TEMPLATES).to_json().encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"])))
    start = draw(st.integers(0, len(raw)))
    return raw[:start] + draw(st.binary(max_size=4)) + raw[start + draw(st.sampled_from([0, 1, 4, len(raw)])) :]


@st.composite
def edited(draw):
    """A template with edits such as a person might make, and perhaps with damage."""
    data = one_of(draw, TEMPLATES).to_data()
    nodes, edges = data["nodes"], data["edges"]
    for edit in draw(st.lists(st.sampled_from(["value", "value", "connect", "cut", "add", "unplace"]), max_size=4)):
        node, other = one_of(draw, nodes), one_of(draw, nodes)
        if edit == "add":
            nodes.append(node := {"id": f"n{len(nodes)}", "type": one_of(draw, [*COMPONENTS])})
        if edit in ("value", "add"):
            node.setdefault("values", {})[one_of(draw, names(node, "settings", "inputs"))] = draw(JUNK)
        if edit in ("connect", "add"):
            source, target = draw(st.permutations([node, other]))
            start, end = one_of(draw, names(source, "outputs")), one_of(draw, names(target, "inputs"))
            edges.append({"from": f"{source['id']}.{start}", "to": f"{target['id']}.{end}"})
        if edit == "cut" and edges:
            edges.remove(one_of(draw, edges))
        if edit == "unplace":
            node.pop("at", None)
    for _ in range(draw(st.sampled_from([0, 0, 1, 2]))):
        damage(draw, data)
    return data


def as_written(data):
    """JSON text, in which 1 is not true. The fields of a flow and of its parts that are empty say nothing."""

    def filled(part):
        return {key: value for key, value in part.items() if value not in (None, "", [], {})}

    parts = {key: [*map(filled, data[key])] for key in ("nodes", "edges", "groups") if data.get(key)}
    return json.dumps(filled(data) | parts, sort_keys=True)


@fuzzed(50)
@given(files() | st.binary(max_size=40))
def test_any_bytes_are_a_flow_that_saves_whole_or_are_refused(raw):
    with suppress(InvalidFlow):
        flow = Flow.from_json(raw)
        assert json.loads(flow.to_json()) == flow.to_data()


@fuzzed(15)
@given(edited())
def test_an_edited_template_is_read_as_written_and_can_be_checked_analysed_and_exported(journal, data):
    try:
        flow = Flow.from_json(json.dumps(data))
    except InvalidFlow:
        return
    assert as_written(flow.to_data()) == as_written(data)
    assert Flow.from_json(flow.to_json()) == flow
    host = host_of()
    errors = {problem for problem in check(flow, host=host, journal=journal) if not problem.is_warning}
    risk = analyse(flow, host=host)
    assert str(risk)
    assert json.dumps(risk.to_data())
    assert bool(diff(TEMPLATES[0], flow)) or flow == TEMPLATES[0]
    assert all(node.at for node in laid_out(flow).nodes)
    assert without_secrets(without_secrets(flow)[0])[1] == []
    for node in (node for node in flow.nodes if node.type in COMPONENTS and node not in KNOWN):
        assert json.dumps(describe_node(node.type, node.values, host.catalog))
    try:
        compile_flow(flow, host=host)
    except InvalidFlow:
        assert errors
        with suppress(InvalidFlow):
            compile(to_python(flow, host=host), "exported.py", "exec")
    else:
        compile(to_python(flow, host=host), "exported.py", "exec")
