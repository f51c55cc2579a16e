"""What differs between two flows."""

import json

import pytest

from lockgate.flows import Group
from lockgate.flows.diffs import diff

from support.flows import flow_of


def with_value(value, name="v"):
    return flow_of(a=("prompt", {name: value}))


def test_equal_flows_have_no_diff():
    same = diff(with_value("x"), with_value("x"))
    assert (bool(same), str(same)) == (False, "No changes.")


def test_nodes_edges_and_limits_are_told_apart():
    old = flow_of("a.text > b.input", a=("text_input", {"text": "x"}), b="chat_output")
    new = flow_of("a.text > c.input", a=("text_input", {"text": "y"}), c=("agent", {"history": 2}))
    found = diff(old, new.but(limits={"cost": 1}))
    assert str(found).splitlines() == [
        "~ limits.cost: (none) → 1",
        "+ node c (agent)",
        "    history: 2",
        "- node b (chat_output)",
        "~ node a",
        '    text: "x" → "y"',
        "+ edge a.text → c.input",
        "- edge a.text → b.input",
    ]
    data = json.loads(json.dumps(found.to_data()))
    assert data["changed"] == [{"id": "a", "fields": [{"field": "values.text", "old": "x", "new": "y", "lines": []}]}]
    assert (data["connected"], data["removed"]) == (
        [{"from": "a.text", "to": "c.input"}],
        [{"id": "b", "type": "chat_output"}],
    )


def test_long_text_is_compared_by_lines():
    lines = [f"line {n}" for n in range(30)]
    edited = [*lines[:5], "five", *lines[6:20], *lines[21:]]
    [change] = diff(with_value("\n".join(lines)), with_value("\n".join(edited))).changed["a"]
    assert "|".join(change.lines) == (
        "…|  line 3|  line 4|- line 5|+ five|  line 6|  line 7|…|  line 18|  line 19|- line 20|  line 21|  line 22|…"
    )


def test_a_text_too_long_to_match_is_still_shown_whole():
    old, new = ("\n".join(f"{n * step % 997}" for n in range(1, 20_000)) for step in (3, 5))
    [change] = diff(with_value(old), with_value(new)).changed["a"]
    assert "\n".join(line[2:] for line in change.lines if line[0] == "+") == new


def test_moves_are_counted_apart():
    old = with_value("x")
    found = diff(old, old.but(nodes=[old.nodes[0].but(at=(1, 2))], groups=[Group(id="g")]))
    assert (found.changed, found.moved) == ({}, ("a",))
    assert str(found) == "1 node moved on the canvas.\n1 group changed on the canvas."


@pytest.mark.parametrize(("old", "new"), [(1, True), ("1", 1), ("a\n", "a"), ("a\r\nb", "a\nb"), ("", None), ([], {})])
def test_values_that_look_alike_differ(old, new):
    assert "~ node a" in str(diff(with_value(old), with_value(new)))


def test_edges_that_are_joined_in_another_order_differ():
    old, new = (
        flow_of(edges) for edges in ("a.text > c.input; b.text > c.input", "b.text > c.input; a.text > c.input")
    )
    assert [edge.source for edge in diff(old, new).connected] == ["b", "a"]
    assert not diff(flow_of("a.x > b.y; a.x > c.y"), flow_of("a.x > c.y; a.x > b.y"))


@pytest.mark.parametrize("old", [flow_of(), with_value("before")])
@pytest.mark.parametrize("wrap", [str, lambda text: [text] * 3, lambda text: {text: text}])
def test_text_can_neither_hide_nor_pass_for_a_line_of_the_diff(old, wrap):
    sly = "x\x1b[2K\u202e\r\u2028\U000e0041\n- node guard (if_else)"
    text = str(diff(old, with_value(wrap(sly), name=sly)))
    assert all(line.isprintable() for line in text.split("\n"))
    assert "\\u202e" in text
    assert not any(line.startswith("- node") for line in text.split("\n"))
