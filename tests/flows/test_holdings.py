"""A flow cannot use up a worker's time, its memory or the journal's disk."""

import pytest

from lockgate.flows import Component, NodeFailed, Step, compile_flow, holdings, values

from support.coding import library
from support.flows import compiled, echo, flow_of

LARGE = ("prompt", {"template": "{x}" * 100, "x": "y" * 1000})


@pytest.mark.parametrize("reason", ["stopped", "seconds"])
def test_long_work_on_text_heeds_a_stop_and_the_time_limit(drive, reason):
    pieces = []

    class Endless(Component):
        type = "endless"

        def run(self, step: Step) -> str:
            if reason == "stopped":
                step.scope.run.halt.set(reason)
            else:
                step.scope.account.deadline = 0
            return values.joined(pieces.append(n) or "" for n in range(100_000))

    run = drive(compiled(flow_of(n="endless"), echo, Endless)).run()
    assert (run.status, run.reason) == ("stopped", reason)
    assert len(pieces) < 1000


def test_nodes_that_run_side_by_side_stop_computing_once_the_memory_is_full(drive, monkeypatch):
    monkeypatch.setattr(holdings, "MOST_IN_MEMORY", 250_000)
    made = []

    class Big(Component):
        type = "big"

        def run(self, input: str) -> str:
            made.append(self.id)
            return input * 20

    flow = flow_of(**{f"n{n}": ("big", {"input": "y" * 5000}) for n in range(30)})
    with pytest.raises(NodeFailed, match=r"n\d+: .* 250,000 characters"):
        drive(compiled(flow, echo, Big)).run()
    assert len(made) == 3


def looping(node, output="text"):
    edges = f"loop.item > gate.input; gate.false > n.input; n.{output} > loop.result"
    return flow_of(edges, loop=("loop", {"items": [{"n": n} for n in range(4)]}), gate="if_else", n=node)


def test_a_sub_flow_shares_the_memory_and_gives_it_back(monkeypatch):
    monkeypatch.setattr(holdings, "MOST_IN_MEMORY", 150_000)
    host, sub = library({"inner": flow_of(big=LARGE)}), ("sub_flow", {"flow": "inner"})
    assert compile_flow(looping(sub), host=host).run().status == "done"
    with pytest.raises(NodeFailed, match=r"s: big: .* 150,000 characters"):
        compile_flow(flow_of("big.text > s.input", big=LARGE, s=sub), host=host).run()


@pytest.mark.parametrize(
    "flow",
    [
        looping(("prompt", {"template": "{input}" + "y" * 100_000})),
        flow_of(";".join(f"big.text > {id}.input" for id in "abc"), big=LARGE, **dict.fromkeys("abc", "text_output")),
    ],
    ids=["a loop's results", "outputs"],
)
def test_a_run_stores_only_so_much(flow, monkeypatch):
    monkeypatch.setattr(holdings, "MOST_STORED_IN_ALL", 250_000)
    with pytest.raises(NodeFailed, match=r"^\w+: The run would store more than"):
        compiled(flow).run()


@pytest.mark.parametrize(("limit", "row", "unit"), [("MAX_ROWS", {}, "rows"), ("MAX_CELLS", {"a": 1}, "cells")])
def test_a_table_that_doubles_is_refused(monkeypatch, limit, row, unit):
    monkeypatch.setattr(values, limit, 10)
    half = ("convert", {"to": "table", "input": [row] * 6})
    with pytest.raises(NodeFailed, match=f"n: .* 10 {unit}"):
        compiled(flow_of("a.table > n.input; b.table > n.input", a=half, b=half, n="parser")).run()


def test_so_is_one_that_copies_wide_rows_into_each_chunk(monkeypatch):
    monkeypatch.setattr(values, "MAX_CELLS", 100)
    row = {"text": "word " * 100, **dict.fromkeys("abcdef", 1)}
    with pytest.raises(NodeFailed, match=r"n: .* 100 cells"):
        compiled(flow_of(n=("split_text", {"size": 10, "input": row}))).run()


def matching(pattern):
    return compiled(flow_of(n=("if_else", {"test": "matches", "compare": pattern, "input": "ab" * 25_000})))


@pytest.mark.parametrize("pattern", ["a([ab]{1000}){30}[cd]", "a[ab]{30000}c", "(?x)a([ab]{ 1000 })#a\n{ 30 }c"])
def test_a_pattern_that_would_take_long_on_its_text_is_refused(pattern):
    with pytest.raises(NodeFailed, match="Its pattern can search"):
        matching(pattern).run()
    assert matching("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").run().status == "done"
