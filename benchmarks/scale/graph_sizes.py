"""Graphs that are wide, long or large."""

import asyncio
import operator
from functools import partial
from itertools import pairwise
from typing import Annotated, TypedDict

from lockgate import (
    END,
    START,
    Command,
    Journal,
    Limits,
    Message,
    MessagesState,
    Send,
    StateGraph,
    interrupt,
    task,
    tool,
)

THREAD = {"configurable": {"thread_id": "t"}}
AMPLE = Limits(steps=100_000, tool_calls=100_000, seconds=3600)


class Gathered(TypedDict):
    size: int
    found: Annotated[list[int], operator.add]


class Count(TypedDict):
    n: int


@tool(effect="read")
def look_up(n: int) -> int:
    return n


@task
def echo(n):
    return n


def journal_in(folder):
    return Journal(f"sqlite:///{folder}/journal.db")


def fan(find, journal=None):
    builder = StateGraph(Gathered).add_node("find", find)
    builder.add_conditional_edges(START, lambda state: [Send("find", n) for n in range(state["size"])])
    return builder.compile(journal, limits=AMPLE)


def fan_out(size, folder):
    async def find_async(n):
        return {"found": [n]}

    def find(n):
        return {"found": [n]}

    def finds_all(graph, thread, *, is_async=False):
        run = partial(graph.ainvoke if is_async else graph.invoke, {"size": size}, {"thread_id": thread})
        return (asyncio.run(run()) if is_async else run())["found"] == list(range(size))

    with journal_in(folder) as journal:
        yield None
        for where, saver in (("no checkpointer", None), ("SQLite", journal)):
            assert finds_all(fan(find, saver), "sync")
            yield f"{where}, sync"
            assert finds_all(fan(find_async, saver), "async", is_async=True)
            yield f"{where}, async"
        assert finds_all(fan(find), "threads", is_async=True)
        yield "async, with sync nodes"
        assert finds_all(fan(lambda n: {"found": [look_up(n)]}, journal), "tools")
        yield "each calls a read tool"
        assert finds_all(fan(lambda n: Command(update={"found": [n]}), journal), "commands")
        yield "each returns a command"
        assert len(list(fan(find).stream({"size": size}))) == size
        yield "stream updates"
        asking = fan(lambda n: {"found": [interrupt(n)]}, journal)
        asked = asking.invoke({"size": size}, THREAD)["__interrupt__"]
        yield "each interrupts"
        assert len(asking.get_state(THREAD).interrupts) == size
        yield "get_state"
        assert len(asking.invoke(Command(resume={asked[0].id: 0}), THREAD)["__interrupt__"]) == size - 1
        yield "one is answered"
        answers = {one.id: one.value for one in asked[1:]}
        assert asking.invoke(Command(resume=answers), THREAD)["found"] == list(range(size))
        yield "the rest are answered"
        calling = StateGraph(Gathered).add_node(
            "call", lambda _: {"found": [future.result() for future in [echo(n) for n in range(size)]]}
        )
        assert finds_all(calling.add_edge(START, "call").compile(journal), "tasks")
        yield "as @task calls"


def say(state):
    return {"messages": [Message("assistant", f"This is message number {len(state['messages'])}.")]}


def chat(length, journal=None):
    """A graph that adds a message in each step, until there are `length`."""
    builder = StateGraph(MessagesState).add_node(say).add_edge(START, "say")
    builder.add_conditional_edges("say", lambda state: "say" if len(state["messages"]) < length else END)
    return builder.compile(journal, limits=AMPLE)


def long_thread(size, folder):
    with journal_in(folder) as journal:
        yield None
        assert len(chat(size, journal).invoke({}, THREAD)["messages"]) == size
        yield "run"
    with journal_in(folder) as journal:
        graph = chat(size, journal)
        assert len(graph.get_state(THREAD).values["messages"]) == size
        yield "open in a new Journal"
        assert len(list(graph.get_state_history(THREAD, limit=10))) == 10
        yield "history, the latest 10"
        (middle,) = (one.config for one in graph.get_state_history(THREAD) if len(one.values["messages"]) == size // 2)
        yield "history, in full"
        assert len(graph.invoke({"messages": "More."}, THREAD)["messages"]) == size + 2
        yield "one more invoke"
        assert len(chat(0, journal).invoke(None, middle)["messages"]) == size // 2 + 1
        yield "fork from the middle"
    for mode in ("updates", "messages"):
        assert len(list(chat(size).stream({}, stream_mode=mode))) == size
        yield f"stream {mode}"


def many_invokes(size, folder):
    with journal_in(folder) as journal:
        builder = StateGraph(Count).add_node("add", lambda state: {"n": state.get("n", 0) + 1})
        graph = builder.add_edge(START, "add").compile(journal)
        yield None
        for n in range(size):
            assert graph.invoke({}, THREAD) == {"n": n + 1}
        yield "run"


def many_turns(size, folder):
    """Each invoke reads and returns the whole conversation, so the work itself grows with the square."""
    with journal_in(folder) as journal:
        graph = chat(0, journal)
        yield None
        for n in range(size):
            assert len(graph.invoke({}, THREAD)["messages"]) == n + 1
        yield "run"


def large_graph(size, folder):
    names = [f"n{n}" for n in range(size)]
    inner = StateGraph(Count).add_node("add", lambda state: {"n": state["n"] + 1}).add_edge(START, "add").compile()
    builder = StateGraph(Count)
    yield None
    for n, (before, name) in enumerate(pairwise([START, *names])):
        builder.add_node(name, (lambda state: {"n": state["n"] + 1}) if n % 10 else inner).add_edge(before, name)
    yield "build"
    graph = builder.compile(limits=AMPLE)
    yield "compile"
    assert graph.get_graph().draw_mermaid().count("-->") == size + 1
    yield "draw"
    assert graph.get_graph(xray=True).draw_mermaid().count("subgraph") == size // 10
    yield "draw, with its subgraphs"
    assert graph.invoke({"n": 0}) == {"n": size}
    yield "run"
    assert all(graph.nodes[name].name == name for name in names)
    yield "look up each node"
    builder = StateGraph(Count).add_node("last", lambda state: {"n": size}).add_edge(names, "last")
    for name in names:
        builder.add_node(name, lambda state: None).add_edge(START, name)
    yield None
    graph = builder.compile()
    assert graph.invoke({}) == {"n": size}
    assert len(graph.get_graph().edges) == 2 * size + 1
    yield "all into one join: compile, run and draw"


JOBS = {
    "Sends in one step": (1000, fan_out),
    "steps that add a message": (1000, long_thread),
    "invokes on one thread": (1000, many_invokes),
    "invokes that each add a message": (100, many_turns),
    "nodes in a graph": (1000, large_graph),
}
