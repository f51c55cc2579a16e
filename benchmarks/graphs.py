"""The graphs that both libraries run, from the same code. Each checks its result."""

import asyncio
import operator
from collections.abc import Callable
from typing import Annotated, Any, TypedDict

Work = Callable[[str], None]
"""Does the work once, on the thread of this name."""

SIZE = 1000
RESULT = "x" * 100
START, END = "__start__", "__end__"


class Counter(TypedDict):
    count: int


class Gathered(TypedDict):
    squares: Annotated[list[int], operator.add]


def loop(library: Any, checkpointer: Any, options: dict[str, Any], nodes: int = 1) -> Work:
    """A node that adds one, and an edge that leads back to it. Any further nodes are never reached."""
    builder = library.StateGraph(Counter)
    for number in range(nodes):
        builder.add_node(f"add{number}", lambda state: {"count": state["count"] + 1})
        builder.add_conditional_edges(f"add{number}", lambda state: "add0" if state["count"] < SIZE else END)
    graph = builder.add_edge(START, "add0").compile(checkpointer)

    def work(thread: str) -> None:
        config = {"configurable": {"thread_id": thread}, "recursion_limit": 2 * SIZE}
        assert graph.invoke({"count": 0}, config, **options) == {"count": SIZE}

    return work


def fan_out(library: Any) -> Work:
    """One step of many tasks, whose results a reducer gathers."""
    builder = library.StateGraph(Gathered).add_node("square", lambda number: {"squares": [number**2]})
    builder.add_conditional_edges(START, lambda state: [library.Send("square", number) for number in range(SIZE)])
    graph = builder.compile()

    def work(thread: str) -> None:
        assert graph.invoke({"squares": []})["squares"] == [number**2 for number in range(SIZE)]

    return work


def concurrent(library: Any) -> Work:
    """Many runs of ten steps on one event loop. Each step gives way to the others."""

    async def add(state: Counter) -> Counter:
        await asyncio.sleep(0)
        return {"count": state["count"] + 1}

    async def onward(state: Counter) -> str:
        return "add" if state["count"] < 10 else END

    builder = library.StateGraph(Counter).add_node(add).add_edge(START, "add")
    graph = builder.add_conditional_edges("add", onward).compile()

    async def run_all() -> None:
        assert await asyncio.gather(*(graph.ainvoke({"count": 0}) for _ in range(SIZE))) == [{"count": 10}] * SIZE

    return lambda thread: asyncio.run(run_all())
