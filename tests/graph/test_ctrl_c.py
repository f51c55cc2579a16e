"""Ctrl-C can come between any two lines of the runtime, and must lose nothing there."""

import pytest
from graph.kit import THREAD

from lockgate import END, START, Limits, StateGraph, tool
from lockgate.gate.scope import current
from lockgate.graph import saver
from lockgate.isolation.drivers import finish
from lockgate.journal import changes

from support.stored import Count, drop_bookmark

LAST = 150


def interrupt_at(monkeypatch, owner, name, call):
    real, calls = getattr(owner, name), iter(range(1, 10**9))

    def interrupted(*args):
        if next(calls) == call:
            raise KeyboardInterrupt
        return real(*args)

    monkeypatch.setattr(owner, name, interrupted)


@pytest.mark.parametrize(
    ("durability", "owner", "name", "call"),
    [("sync", changes, "apply", 250), ("sync", changes, "apply", 251), ("exit", saver, "Step", 30)],
    ids=["one key folded", "the other", "a step encoded"],
)
def test_a_step_that_was_being_stored_is_stored_whole_or_run_again(journal, monkeypatch, durability, owner, name, call):
    look = tool(lambda: None, name="look", effect="read")

    def count(state):
        if durability == "exit" and state["n"] % 4 == 0:  # An effect has the steps before it stored.
            look()
        return {"n": state["n"] + 1, "lines": [str(state["n"])]}

    builder = StateGraph(Count).add_node(count).add_edge(START, "count")
    graph = builder.add_conditional_edges("count", lambda s: "count" if s["n"] < LAST else END).compile(journal)
    options = {"durability": durability, "limits": Limits(repeats=LAST)}
    interrupt_at(monkeypatch, owner, name, call)
    with pytest.raises(KeyboardInterrupt):
        graph.invoke({"n": 0}, THREAD, **options)
    whole = {"n": LAST, "lines": [str(n) for n in range(LAST)]}
    assert graph.invoke(None, THREAD, **options) == whole
    drop_bookmark(journal)
    assert graph.get_state(THREAD).values == whole
    assert journal.verify().ok


def test_a_run_that_is_cut_off_does_not_leave_its_caller_inside_it():
    async def cut_off():
        current.set("a task")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        finish(cut_off())
    assert current.get() is None
